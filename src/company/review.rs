//! WriteCodeReview: every file at once, each against its interface, its task and what it depends on.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{code, design::SourceFile, project::Project, size::Size};
use crate::{ActionError, Answer, Context, Job};

pub(super) const JOB: &str = "company.review.file";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Review {
    faults: Vec<String>,
}

pub(super) async fn review(context: Context) -> Result<Answer, ActionError> {
    let project = Project::of(&context)?;
    if Size::of(&context)? == Size::Small {
        return project.hand_on("Not reviewed: a small model finds faults in any code.");
    }
    let jobs: Vec<Job> =
        project.design.files.iter().map(|file| Job::new(JOB, file.path.as_str(), file)).collect::<Result<_, _>>()?;
    project.hand_on(context.jobs::<String>(jobs).await?.join("\n"))
}

pub(super) async fn review_file(context: Context, file: SourceFile) -> Result<String, ActionError> {
    let project = Project::of(&context)?;
    let mut view = code::view(&context, &project, &file).await?;
    let Review { faults } = context.ask(project.prompt(&context, view.clone())?).json().await?;
    if faults.is_empty() {
        return Ok(format!("{}: no faults found", file.path));
    }
    view["faults"] = faults.as_slice().into();
    context.write(&file.path, code::ask(&context, &project, &file, project.prompt(&context, view)?).await?)?;
    Ok(format!("{}: rewritten. {}", file.path, faults.join(" ")))
}
