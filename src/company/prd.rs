//! WritePRD.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    documents::{self, Headings},
    project::{Project, listings},
    size::{SENTENCE, Size},
};
use crate::{ActionError, Answer, Context, schema_for};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Prd {
    #[schemars(length(min = 2))]
    title: String,
    #[schemars(length(min = 1))]
    goals: Vec<String>,
    #[schemars(length(min = 1))]
    user_stories: Vec<String>,
    #[serde(default)]
    competitors: Vec<Competitor>,
    #[schemars(length(min = 1))]
    features: Vec<Feature>,
    #[serde(default)]
    open_questions: Vec<String>,
    #[serde(default)]
    headings: Headings,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Competitor {
    name: String,
    strength: String,
    weakness: String,
}

/// A requirement. A small model takes that word for a list of packages.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Feature {
    priority: Priority,
    behaviour: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
enum Priority {
    P0,
    P1,
    P2,
}

pub(super) async fn write(context: Context) -> Result<Answer, ActionError> {
    let (size, mut project) = (Size::of(&context)?, Project::of(&context)?);
    let bounds = [
        ("/properties/title", "pattern", json!("^[A-Z][A-Za-z0-9 -]{2,48}$")),
        ("/properties/goals", "maxItems", json!(1)),
        ("/properties/goals/items", "pattern", json!(format!("^[A-Z]{SENTENCE}"))),
        ("/properties/user_stories", "maxItems", json!(1)),
        ("/properties/user_stories/items", "pattern", json!(format!("^As a user, I {SENTENCE}"))),
        ("/properties/features", "maxItems", json!(1)),
        ("/properties/features/items/properties/behaviour", "pattern", json!(format!("^The program {SENTENCE}"))),
    ];
    let mut schema = size.tighten(schema_for::<Prd>(), bounds);
    if let (Size::Small, Some(properties)) = (size, schema["properties"].as_object_mut()) {
        properties.retain(|key, _| !["competitors", "open_questions", "headings"].contains(&key.as_str()));
    }
    let prompt = project.prompt(&context, json!({ "files": listings(&context, &project.relevant).await? }))?;
    project.prd = size.cap(context.ask(prompt), 400).json_where(schema, Ok).await?;
    project.prd.features.sort_by_key(|feature| feature.priority);
    documents::publish(&context, documents::PRD, &project)
}
