//! WriteTest: tests from the requirements and the interfaces, written while the code is.

use serde_json::{Value, json};

use super::{
    code::{save, with_line_ends_of},
    conventions,
    design::TestFile,
    project::{Project, listings},
    size::Size,
};
use crate::{ActionError, Answer, Context, Job};

pub(super) const JOB: &str = "company.tests.file";

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let project = Project::of(&context)?;
    let jobs: Vec<Job> =
        project.design.tests.iter().map(|test| Job::new(JOB, test.path.as_str(), test)).collect::<Result<_, _>>()?;
    Ok(Answer::text(context.jobs::<String>(jobs).await?.join("\n")))
}

/// What anyone who works on `test` is shown. Of the files that the run writes, that is the interface and not the code.
pub(super) async fn view(context: &Context, project: &Project, test: &TestFile) -> Result<Value, ActionError> {
    let (planned, untouched): (Vec<String>, Vec<String>) =
        test.covers.iter().cloned().partition(|path| project.design.file(path).is_some());
    Ok(json!({
        "file": test,
        "current": context.read(&test.path).await?,
        "covered": planned.iter().map(|path| project.design.file(path)).collect::<Vec<_>>(),
        "dependencies": listings(context, &untouched).await?,
    }))
}

pub(super) async fn write_file(context: Context, test: TestFile) -> Result<String, ActionError> {
    let project = Project::of(&context)?;
    let prompt = project.prompt(&context, view(&context, &project, &test).await?)?;
    save(&context, &test.path, &ask(&context, &project, &test, prompt).await?)
}

/// Asks for a version of `test` that checks the real code, and no less than the version that is there.
pub(super) async fn ask(
    context: &Context,
    project: &Project,
    test: &TestFile,
    prompt: String,
) -> Result<String, ActionError> {
    let before = context.read(&test.path).await?.unwrap_or_default();
    let interfaces = test.covers.iter().filter_map(|path| project.design.file(path)).flat_map(|file| &file.interface);
    let definitions: Vec<&str> = interfaces.filter_map(|line| conventions::definition(line)).collect();
    let accept = |code: &str| match definitions
        .iter()
        .find(|definition| code.lines().any(|line| line.starts_with(**definition)))
    {
        Some(copied) => Err(format!("it has its own `{copied})`; import the real one instead")),
        None if !conventions::is_helper(&test.path) && conventions::assertions(code) == 0 => {
            Err("it asserts nothing".into())
        }
        None if !conventions::is_helper(&test.path)
            && conventions::declares_tests(&test.path)
            && conventions::tests_in(code) == 0 =>
        {
            Err("it declares no test for the runner to find".into())
        }
        None if project.testing.blamed.is_empty() => conventions::no_weaker(code, &before),
        None => conventions::no_weaker(code, &before).and_then(|()| conventions::no_escape(code, &before)),
    };
    let ask = Size::ask_for_file(context, project, prompt)?;
    match project.sketch_for(context)? {
        Some(sketch) => sketch.tests(context, ask, accept).await,
        None => Ok(with_line_ends_of(&before, ask.code_where(&test.path, accept).await?)),
    }
}
