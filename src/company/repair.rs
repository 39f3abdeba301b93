//! FixBug: the owner of a fault proposes new versions of the files that were blamed, with the real output before it.

use serde::Deserialize;

use super::{code, project::Project, settings::Settings, test_writing};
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
    let (mut project, owns) = (Project::of(&context)?, context.settings::<Settings>()?.owns);
    let own = |path: &&String| project.design.test(path).is_some() == (owns == Owns::Tests);
    let paths: Vec<String> = project.testing.blamed.iter().filter(own).cloned().collect();
    let jobs: Vec<Job> = paths.iter().map(|path| Job::new(JOB, path.as_str(), path)).collect::<Result<_, _>>()?;
    let mut lines = Vec::new();
    for (path, repair) in paths.into_iter().zip(context.jobs::<Result<String, String>>(jobs).await?) {
        lines.push(repair.as_ref().map_or_else(
            |why| format!("{path} is unchanged: {why}"),
            |_| format!("{path}: a new version, to be tried"),
        ));
        project.testing.proposed.extend(repair.map(|code| (path, code)));
    }
    project.hand_on(lines.join("\n"))
}

/// The file's new text, or why there is none. A repair that the model cannot make acceptably does not fail the run: it
/// is a repair that brought no gain.
pub(super) async fn repair_file(context: Context, path: String) -> Result<Result<String, String>, ActionError> {
    let project = Project::of(&context)?;
    let repaired = match (project.design.test(&path), project.design.file(&path)) {
        (Some(test), _) => {
            let prompt = project.prompt(&context, test_writing::view(&context, &project, test).await?)?;
            test_writing::ask(&context, &project, test, prompt).await
        }
        (_, Some(file)) => {
            let prompt = project.prompt(&context, code::view(&context, &project, file).await?)?;
            code::ask(&context, &project, file, prompt).await
        }
        _ => Err(ActionError::new("it is not one of the design's files")),
    };
    match repaired {
        Err(error) if error.is_bad_answer() => Ok(Err(error.to_string())),
        repaired => repaired.map(Ok),
    }
}
