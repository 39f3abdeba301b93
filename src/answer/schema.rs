use std::sync::Arc;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::Unfit;
use crate::text::excerpt;

/// A JSON Schema, compiled. A `$ref` can point only inside it.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) source: Arc<Value>,
    validator: Arc<jsonschema::Validator>,
    takes_words: bool,
}

impl Schema {
    pub(crate) fn compile(source: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&source).map_err(|error| describe(&error))?;
        Ok(Self { source: Arc::new(source), validator: Arc::new(validator), takes_words: false })
    }

    /// The same, for which a string may be given as it would be typed, with no quotes.
    pub(crate) fn of_moves(self) -> Self {
        Self { takes_words: true, ..self }
    }

    /// The string that `text` stands for. One of an `enum` may be in another case, and end as a sentence does.
    pub(super) fn words(&self, text: &str) -> Option<Value> {
        let (text, choices) = (text.trim(), self.source["enum"].as_array().into_iter().flatten());
        let bare = text.trim_matches(['.', '!', '*', '`', '"', '\'']).to_lowercase();
        let named =
            choices.into_iter().find(|choice| choice.as_str().is_some_and(|choice| choice.to_lowercase() == bare));
        Some(named.cloned().unwrap_or(text.into())).filter(|value| self.takes_words && self.validate(value).is_ok())
    }

    pub(crate) fn validate(&self, value: &Value) -> Result<(), Unfit> {
        let problems: Vec<String> = self.validator.iter_errors(value).take(5).map(|error| describe(&error)).collect();
        if problems.is_empty() { Ok(()) } else { Err(Unfit::Schema(problems.join("; "))) }
    }
}

/// An error repeats the offending value, which can be the whole answer.
fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let problem = error.masked_with(excerpt(&error.instance().to_string(), 80)).to_string();
    match error.instance_path().as_str() {
        "" => problem,
        place => format!("at {place}, {problem}"),
    }
}

/// The JSON Schema that [`Ask::json`](crate::Ask::json) derives from `T`, as a start for one with tighter bounds.
#[must_use]
pub fn schema_for<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
