//! FixBug: the owner of a fault rewrites the files that were blamed, with the real output before it.

use serde::Deserialize;

use super::{
    code,
    project::{Project, listings},
    size::Size,
    test_writing,
};
use crate::{ActionError, Answer, Context, Job};

pub(super) const JOB: &str = "company.repair.file";

/// Which files a repairer may touch. Nobody owns both, so no repair of the code can bend a test to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Owns {
    #[default]
    Code,
    Tests,
}

pub(super) async fn repair(context: Context) -> Result<Answer, ActionError> {
    let (mut project, owns) = (Project::of(&context)?, context.settings::<super::size::Settings>()?.owns);
    let own = |path: &&String| project.design.test(path).is_some() == (owns == Owns::Tests);
    let files = listings(&context, &project.testing.blamed.iter().filter(own).cloned().collect::<Vec<_>>()).await?;
    let jobs: Vec<Job> =
        files.iter().map(|file| Job::new(JOB, file.path.as_str(), &file.path)).collect::<Result<_, _>>()?;
    let lines: Vec<String> = context.jobs(jobs).await?;
    project.testing.replaced = files.into_iter().map(|file| (file.path, file.code)).collect();
    project.hand_on(lines.join("\n"))
}

/// A repair that the model cannot make acceptably is no failure of the run. It is a repair that brought no gain.
pub(super) async fn repair_file(context: Context, path: String) -> Result<String, ActionError> {
    let project = Project::of(&context)?;
    let repaired = match (project.design.test(&path), project.design.file(&path)) {
        (Some(test), _) => {
            let prompt = project.prompt(&context, test_writing::view(&context, &project, test).await?)?;
            test_writing::ask(&context, &project, test, prompt).await
        }
        (_, Some(file)) => {
            let prompt = project.prompt(&context, code::view(&context, &project, file).await?)?;
            Size::ask_for_file(&context, &project, prompt)?.code(&path).await
        }
        _ => return Err(ActionError::new("it is not one of the design's files")),
    };
    match repaired {
        Err(error) if error.is_bad_answer() => Ok(format!("{path} is unchanged: {error}")),
        repaired => code::save(&context, &path, &repaired?),
    }
}
