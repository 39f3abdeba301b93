use serde_json::json;

use super::{
    design, prd,
    size::Size,
    tasks::{Plan, Task},
};
use crate::{ActionError, Answer, Context, Job};

pub(super) const FILE_JOB: &str = "company.file";

pub(super) fn jobs(tasks: &[Task]) -> Result<Vec<Job>, ActionError> {
    let job = |task: &Task| {
        Ok(Job::new(FILE_JOB, task.path.as_str(), task)?.after(task.depends_on.iter().map(String::as_str)))
    };
    tasks.iter().map(job).collect()
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let plan: Plan = context.latest("WriteTasks")?;
    let lines: Vec<usize> = context.jobs(jobs(&plan.tasks)?).await?;
    let files: Vec<_> =
        plan.tasks.iter().zip(lines).map(|(task, lines)| json!({ "path": task.path, "lines": lines })).collect();
    context.report(format!(
        "The code has not been run or tested. Read it first; the design says to start it with: {}",
        plan.run_command
    ));
    let list = "{% for file in files %}{{ file.path }}: {{ file.lines }} lines\n{% endfor %}";
    let written = json!({ "files": files });
    Answer::text(context.render(list, &written)?).data(&written)
}

/// Writes one file, and gives its number of lines.
pub(super) async fn write_file(context: Context, task: Task) -> Result<usize, ActionError> {
    let size = Size::of(&context)?;
    let mut dependencies = Vec::new();
    for path in &task.depends_on {
        dependencies.push(json!({ "path": path, "code": context.read(path).await? }));
    }
    let (prd, design) = (context.read(prd::PATH).await?, context.read(design::PATH).await?);
    let prompt = context
        .prompt(&json!({ "size": size, "task": task, "prd": prd, "design": design, "dependencies": dependencies }))?;
    let code = size.cap(context.ask(prompt), 1_200).code(&task.path).await?;
    context.write(&task.path, code.as_str())?;
    Ok(code.lines().count())
}
