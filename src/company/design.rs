use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{prd, publish, size::Size, tasks};
use crate::{ActionError, Answer, Context, schema_for};

pub(super) const PATH: &str = "docs/design.md";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Design {
    #[schemars(length(min = 1))]
    language: String,
    #[schemars(length(min = 4))]
    approach: String,
    #[schemars(length(min = 1))]
    pub(super) files: Vec<SourceFile>,
    #[schemars(length(min = 1))]
    pub(super) run_command: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceFile {
    pub(super) path: String,
    #[schemars(length(min = 4))]
    purpose: String,
    /// The exact signatures that other files may use.
    interface: Vec<String>,
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let size = Size::of(&context)?;
    let bounds = [
        ("/properties/language", "enum", json!(["Python", "JavaScript", "Rust", "Go", "C", "Bash"])),
        ("/properties/approach", "pattern", json!(r#"^The program [^"\\]+$"#)),
        ("/properties/files", "maxItems", json!(1)),
        ("/properties/files/items/properties/path", "pattern", json!(r"^[a-z][a-z0-9_]{0,24}\.(py|js|rs|go|c|sh)$")),
        ("/properties/files/items/properties/interface", "maxItems", json!(0)),
    ];
    let ask = size.cap(context.ask(context.prompt(&json!({ "size": size }))?), 400);
    let design = ask.json_where(size.tighten(schema_for::<Design>(), bounds), with_sound_paths).await?;
    publish(&context, PATH, include_str!("design.md.jinja"), &design)
}

fn with_sound_paths(mut design: Design) -> Result<Design, String> {
    let mut taken: HashSet<String> = [prd::PATH, PATH, tasks::PATH].map(String::from).into();
    for file in &mut design.files {
        file.path = Context::check_path(&file.path)?;
        if !taken.insert(file.path.to_lowercase()) {
            return Err(format!("the path {} is taken already", file.path));
        }
    }
    Ok(design)
}
