//! WriteTasks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    code,
    design::Design,
    documents,
    project::Project,
    size::{SENTENCE, Size},
};
use crate::{ActionError, Answer, Context, schema_for};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tasks {
    tasks: Vec<Task>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    pub(super) path: String,
    instructions: String,
    /// Files to read first that the design does not name.
    also_needs: Vec<String>,
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let (size, mut project) = (Size::of(&context)?, Project::of(&context)?);
    let paths = project.design.paths();
    let bounds = [
        ("/properties/tasks", "minItems", json!(paths.len())),
        ("/properties/tasks", "maxItems", json!(paths.len())),
        ("/properties/tasks/items/properties/path", "enum", json!(paths)),
        ("/properties/tasks/items/properties/instructions", "pattern", json!(format!("^Write {SENTENCE}"))),
        ("/properties/tasks/items/properties/also_needs", "maxItems", json!(0)),
    ];
    let design = documents::render(&context, documents::DESIGN, &project)?;
    let ask = size.cap(
        context.ask(project.prompt(&context, json!({ "paths": paths, "design": design }))?),
        200 * u32::try_from(paths.len())?,
    );
    let existing = project.existing_files(&context).await?;
    let schema = size.tighten(schema_for::<Tasks>(), bounds);
    (project.design, project.tasks) =
        ask.json_where(schema, |Tasks { tasks }| Ok((ordered(&project.design, &tasks, &existing)?, tasks))).await?;
    documents::publish(&context, documents::TASKS, &project)
}

/// The design with the tasks' further dependencies, if there is one task for each file and they can all be done.
fn ordered(design: &Design, tasks: &[Task], existing: &[String]) -> Result<Design, String> {
    let needed = tasks.iter().flat_map(|task| &task.also_needs).filter(|path| existing.binary_search(path).is_err());
    let mut named = needed.chain(tasks.iter().map(|task| &task.path));
    if let Some(stray) = named.find(|path| design.file(path).is_none()) {
        return Err(format!("{stray} is not one of the design's files"));
    }
    let mut design = design.clone();
    for file in &mut design.files {
        let [task] = tasks.iter().filter(|task| task.path == file.path).collect::<Vec<_>>()[..] else {
            return Err(format!("{} needs exactly one task", file.path));
        };
        let further: Vec<String> =
            task.also_needs.iter().filter(|path| !file.depends_on.contains(path)).cloned().collect();
        file.depends_on.extend(further);
    }
    code::check_order(&design).map(|()| design)
}
