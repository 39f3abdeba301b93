use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{code, design::Design, publish, size::Size};
use crate::{ActionError, Answer, Context, Job, schema_for};

pub(super) const PATH: &str = "docs/tasks.md";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tasks {
    tasks: Vec<Task>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    pub(super) path: String,
    #[schemars(length(min = 4))]
    instructions: String,
    pub(super) depends_on: Vec<String>,
}

/// What the engineer is handed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) tasks: Vec<Task>,
    pub(super) run_command: String,
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let (size, design) = (Size::of(&context)?, context.latest::<Design>("WriteDesign")?);
    let paths: Vec<&str> = design.files.iter().map(|file| file.path.as_str()).collect();
    let bounds = [
        ("/properties/tasks", "minItems", json!(paths.len())),
        ("/properties/tasks", "maxItems", json!(paths.len())),
        ("/properties/tasks/items/properties/path", "enum", json!(paths)),
        ("/properties/tasks/items/properties/depends_on", "maxItems", json!(paths.len().saturating_sub(1))),
    ];
    let ask = context.ask(context.prompt(&json!({ "size": size, "paths": paths }))?);
    let ask = size.cap(ask, 300 * u32::try_from(paths.len())?);
    let tasks =
        ask.json_where(size.tighten(schema_for::<Tasks>(), bounds), |Tasks { tasks }| covering(tasks, &paths)).await?;
    publish(&context, PATH, include_str!("tasks.md.jinja"), &Plan { tasks, run_command: design.run_command })
}

/// One task for each of `paths`, in an order that can be followed.
fn covering(tasks: Vec<Task>, paths: &[&str]) -> Result<Vec<Task>, String> {
    if let Some(stray) = tasks.iter().find(|task| !paths.contains(&task.path.as_str())) {
        return Err(format!("{} is not one of the design's files", stray.path));
    }
    if let Some(path) = paths.iter().find(|path| tasks.iter().filter(|task| task.path == **path).count() != 1) {
        return Err(format!("{path} needs exactly one task"));
    }
    Job::check(&code::jobs(&tasks).map_err(|error| error.to_string())?)?;
    Ok(tasks)
}
