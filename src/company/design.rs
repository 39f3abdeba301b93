//! WriteDesign.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    code, conventions, documents,
    project::{Project, listings},
    size::Size,
    sketch::Sketch,
};
use crate::{ActionError, Answer, Context, schema_for};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Design {
    pub(super) language: String,
    pub(super) approach: String,
    #[schemars(length(min = 1))]
    pub(super) files: Vec<SourceFile>,
    pub(super) tests: Vec<TestFile>,
    pub(super) calls: Vec<Call>,
    pub(super) commands: Commands,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceFile {
    pub(super) path: String,
    pub(super) purpose: String,
    pub(super) interface: Vec<String>,
    pub(super) depends_on: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TestFile {
    pub(super) path: String,
    pub(super) purpose: String,
    pub(super) covers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub(super) from: String,
    pub(super) to: String,
    pub(super) call: String,
}

/// Shell commands. One that is empty is not needed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Commands {
    #[serde(default)]
    pub(super) setup: String,
    #[serde(default)]
    pub(super) setup_reads: Vec<String>,
    #[serde(default)]
    pub(super) build: String,
    pub(super) test: String,
    pub(super) run: String,
}

impl Design {
    pub(super) fn file(&self, path: &str) -> Option<&SourceFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// The paths of its files, without the tests.
    pub(super) fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    pub(super) fn test(&self, path: &str) -> Option<&TestFile> {
        self.tests.iter().find(|test| test.path == path)
    }

    /// The design with its paths in one spelling, or why it cannot be built.
    fn checked(mut self, project: &Project, existing: &[String]) -> Result<Self, String> {
        let mut taken: HashSet<String> =
            documents::ALL.iter().filter(|_| !project.exists()).map(|document| document.path.into()).collect();
        for path in
            self.files.iter_mut().map(|file| &mut file.path).chain(self.tests.iter_mut().map(|test| &mut test.path))
        {
            *path = Context::check_path(path)?;
            if !taken.insert(path.to_lowercase()) {
                return Err(format!("the path {path} is taken already"));
            }
        }
        let planned = self.paths();
        for path in self
            .files
            .iter_mut()
            .flat_map(|file| &mut file.depends_on)
            .chain(self.tests.iter_mut().flat_map(|test| &mut test.covers))
        {
            *path = Context::check_path(path)?;
            if !planned.contains(path) && existing.binary_search(path).is_err() {
                return Err(format!("{path} is depended on or covered, and is not one of the files"));
            }
        }
        if project.tests
            && (self.tests.iter().all(|test| conventions::is_helper(&test.path))
                || self.commands.test.trim().is_empty())
        {
            return Err("it needs at least one test file, and a command that runs the tests".into());
        }
        code::check_order(&self).map(|()| self)
    }
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let mut project = Project::of(&context)?;
    let prompt = project.prompt(&context, json!({ "files": listings(&context, &project.relevant).await? }))?;
    project.design = if Size::of(&context)? == Size::Small && !project.exists() {
        project.sketch.insert(Sketch::ask(context.ask(prompt)).await?).design(&context)?
    } else {
        let existing = project.existing_files(&context).await?;
        context
            .ask(prompt)
            .json_where(schema_for::<Design>(), |design: Design| design.checked(&project, &existing))
            .await?
    };
    for file in &project.design.files {
        let stubs = context.read(&file.path).await?.map(|code| conventions::stubs(file, &code).len());
        project.old_stubs.extend(stubs.map(|stubs| (file.path.clone(), stubs)));
    }
    if !project.tests {
        project.design.tests.clear();
    }
    documents::publish(&context, documents::DESIGN, &project)
}
