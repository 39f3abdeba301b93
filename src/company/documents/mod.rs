//! The documents, as Markdown for people. Their diagrams are drawn from the design's data, so they always agree with it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::project::Project;
use crate::{ActionError, Answer, Context};

#[derive(Clone, Copy)]
pub(super) struct Document {
    pub(super) path: &'static str,
    template: &'static str,
}

pub(super) const PRD: Document = Document { path: "docs/prd.md", template: include_str!("prd.md.jinja") };
pub(super) const DESIGN: Document = Document { path: "docs/design.md", template: include_str!("design.md.jinja") };
pub(super) const TASKS: Document = Document { path: "docs/tasks.md", template: include_str!("tasks.md.jinja") };
pub(super) const TESTS: Document = Document { path: "docs/tests.md", template: include_str!("tests.md.jinja") };
pub(super) const ALL: [Document; 4] = [PRD, DESIGN, TASKS, TESTS];

/// The documents' headings in the user's language.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Headings {
    goals: String,
    user_stories: String,
    competitors: String,
    requirements: String,
    open_questions: String,
    design: String,
    commands: String,
    tasks: String,
    tests: String,
}

impl Default for Headings {
    fn default() -> Self {
        let english = [
            "Goals",
            "User stories",
            "Competitors",
            "Requirements",
            "Open questions",
            "Design",
            "Commands",
            "Tasks",
            "Tests",
        ];
        let [goals, user_stories, competitors, requirements, open_questions, design, commands, tasks, tests] =
            english.map(String::from);
        Self { goals, user_stories, competitors, requirements, open_questions, design, commands, tasks, tests }
    }
}

pub(super) fn render(context: &Context, document: Document, project: &Project) -> Result<String, ActionError> {
    Ok(format!("{}\n", context.render(document.template, &json!(project))?.trim_end()))
}

/// An existing project gets no files that it did not ask for. Its documents are in the run's history.
pub(super) fn save(context: &Context, document: Document, project: &Project) -> Result<String, ActionError> {
    let markdown = render(context, document, project)?;
    if !project.exists() {
        context.write(document.path, markdown.as_str())?;
    }
    Ok(markdown)
}

pub(super) fn publish(context: &Context, document: Document, project: &Project) -> Result<Answer, ActionError> {
    project.hand_on(save(context, document, project)?)
}
