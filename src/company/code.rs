//! WriteCode: a job for each file, which starts when the files that it depends on exist.

use serde_json::{Value, json};

use super::{
    conventions,
    design::{Design, SourceFile},
    project::{Project, listings},
    size::Size,
};
use crate::{ActionError, Answer, Context, Job};

pub(super) const JOB: &str = "company.code.file";

fn jobs(design: &Design) -> Result<Vec<Job>, ActionError> {
    let job = |file: &SourceFile| {
        let unwritten = file.depends_on.iter().map(String::as_str).filter(|path| design.file(path).is_some());
        Ok(Job::new(JOB, file.path.as_str(), file)?.after(unwritten))
    };
    design.files.iter().map(job).collect()
}

pub(super) fn check_order(design: &Design) -> Result<(), String> {
    Job::check(&jobs(design).map_err(|error| error.to_string())?)
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let project = Project::of(&context)?;
    let written: Vec<String> = context.jobs(jobs(&project.design)?).await?;
    if !project.tests {
        context.report(format!(
            "The code has not been run or tested. The design says to start it with: {}",
            project.design.commands.run
        ));
    }
    project.hand_on(written.join("\n"))
}

/// What anyone who works on `file` is shown: its part of the design, its task, its text so far, what it depends
/// on and, in a repair, its tests.
pub(super) async fn view(context: &Context, project: &Project, file: &SourceFile) -> Result<Value, ActionError> {
    let covering = project
        .design
        .tests
        .iter()
        .filter(|test| test.covers.contains(&file.path) && !project.testing.blamed.is_empty());
    Ok(
        json!({ "tests": listings(context, &covering.map(|test| test.path.clone()).collect::<Vec<_>>()).await?, "file": file,
            "task": project.tasks.iter().find(|task| task.path == file.path),
            "current": context.read(&file.path).await?,
            "dependencies": listings(context, &file.depends_on).await?,
        }),
    )
}

pub(super) async fn write_file(context: Context, file: SourceFile) -> Result<String, ActionError> {
    let project = Project::of(&context)?;
    let prompt = project.prompt(&context, view(&context, &project, &file).await?)?;
    save(&context, &file.path, &ask(&context, &project, &file, prompt).await?)
}

/// Asks for a version of `file`. Tests that it holds, as Rust's files often do, are not an engineer's to weaken.
pub(super) async fn ask(
    context: &Context,
    project: &Project,
    file: &SourceFile,
    prompt: String,
) -> Result<String, ActionError> {
    let before = context.read(&file.path).await?.unwrap_or_default();
    // A small model that has tests on its mind puts them where the program's start should be.
    let sketch = project.sketch_for(context)?;
    let accept = |code: &str| {
        if sketch.is_some() && conventions::tests_in(code) > 0 && conventions::declares_tests(&file.path) {
            return Err("it holds tests, where the program was asked for".into());
        }
        if sketch.is_some() { Ok(()) } else { conventions::no_weaker(code, &before) }
    };
    let code = Size::ask_for_file(context, project, prompt)?.code_where(&file.path, accept).await?;
    match sketch {
        Some(sketch) => sketch.with_entry(context, code),
        None => Ok(with_line_ends_of(&before, code)),
    }
}

/// A model writes line feeds whatever it is shown, which would make every line of a Windows file a change.
pub(super) fn with_line_ends_of(before: &str, code: String) -> String {
    if before.contains("\r\n") && !code.contains('\r') { code.replace('\n', "\r\n") } else { code }
}

/// Writes a file, and gives a line that says so.
pub(super) fn save(context: &Context, path: &str, code: &str) -> Result<String, ActionError> {
    context.write(path, code)?;
    let lines = code.lines().count();
    Ok(format!("{path}: {lines} line{}", if lines == 1 { "" } else { "s" }))
}
