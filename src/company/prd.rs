use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{publish, size::Size};
use crate::{ActionError, Answer, Context, schema_for};

pub(super) const PATH: &str = "docs/prd.md";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Prd {
    #[schemars(length(min = 2))]
    title: String,
    #[schemars(length(min = 1), inner(length(min = 4)))]
    goals: Vec<String>,
    #[schemars(length(min = 1), inner(length(min = 4)))]
    user_stories: Vec<String>,
    open_questions: Vec<String>,
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let size = Size::of(&context)?;
    let bounds = [
        ("/properties/goals", "maxItems", json!(2)),
        ("/properties/user_stories", "maxItems", json!(2)),
        ("/properties/goals/items", "pattern", json!(r#"^[A-Z][^"\\]+$"#)),
        ("/properties/user_stories/items", "pattern", json!(r#"^As a user, I [^"\\]+$"#)),
        ("/properties/open_questions", "maxItems", json!(0)),
    ];
    let ask = size.cap(context.ask(context.prompt(&json!({ "size": size }))?), 400);
    let prd: Prd = ask.json_where(size.tighten(schema_for::<Prd>(), bounds), Ok).await?;
    publish(&context, PATH, include_str!("prd.md.jinja"), &prd)
}
