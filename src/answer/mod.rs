//! Reading a model's reply: finding the JSON, the code or the choice in it, or saying why there is none.
//!
//! Nothing here guesses. A reply that is cut off is never completed, and reasoning is never the answer.

mod choice;
mod code;
mod fence;
mod json;
mod reasoning;
mod schema;

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use choice::choice_schema;
pub(crate) use code::language_of;
pub(crate) use schema::Schema;
pub use schema::schema_for;

/// The code for the file at `path` in a model's answer. Where no fenced block holds it, that is the whole of `text`.
#[must_use]
pub fn code_in(text: &str, path: &str) -> String {
    text.contains("```").then(|| code::find(text, path).ok()).flatten().unwrap_or_else(|| text.into())
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// It was done.
    Stop,
    /// It reached the token limit.
    Length,
    /// It declined, or a content filter stopped it.
    Refused,
}

impl Finish {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Length => "length",
            Self::Refused => "content_filter",
        }
    }
}

/// A model's reply, before it is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reply {
    /// What it wrote.
    pub text: Arc<str>,
    /// Why it stopped.
    pub finish: Finish,
    /// Its reasoning, where the provider gives that apart.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The tools that it calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What its provider wants back with the tools' results, such as signed reasoning.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub echo: Value,
    /// The input tokens that this can add to the next request, beyond its own bytes.
    #[serde(default, skip_serializing_if = "crate::message::is_default")]
    pub sealed_tokens: u64,
    /// For an embedding, its numbers, each in four bytes from the lowest.
    #[serde(default, skip_serializing_if = "Bytes::is_empty")]
    #[cfg_attr(test, schemars(with = "crate::published::Binary"))]
    pub(crate) embedding: Bytes,
}

/// A model's wish to use a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ToolCall {
    /// The provider's id for it, which may be empty.
    pub id: String,
    /// The tool.
    pub name: String,
    /// `None` where they were cut off or are not an object. They are never repaired.
    pub arguments: Option<Value>,
}

/// Why a reply is no answer. The text is written for the model, which is asked again with it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("it was empty")]
    Empty,
    #[error("it was cut off at the token limit")]
    TokenLimit,
    #[error("it was refused or filtered ({0:?})")]
    Refused(String),
    #[error("it ended in the middle of its reasoning")]
    OnlyReasoning,
    #[error("its {0} was not closed")]
    Unclosed(&'static str),
    #[error("it held no JSON value")]
    NoJson,
    #[error("its JSON did not parse: {0}")]
    BadJson(String),
    #[error("its JSON did not fit the schema: {0}")]
    Schema(String),
    #[error("it held no fenced code block for {0}")]
    NoCode(String),
    #[error("it did not name one of the actions, by name or by number")]
    NoChoice,
    #[error("{0}")]
    Rejected(String),
}

impl Reply {
    /// Its text and its calls of tools, for people to read.
    pub(crate) fn transcript(&self) -> String {
        let call = |call: &ToolCall| format!("\n→ {} {}", call.name, call.arguments.as_ref().unwrap_or_default());
        self.tool_calls.iter().map(call).fold(self.text.to_string(), |text, call| text + &call).trim_start().into()
    }

    /// A reply of this text alone, which the model finished.
    pub fn whole(text: impl Into<Arc<str>>) -> Self {
        let (text, finish) = (text.into(), Finish::Stop);
        Self {
            text,
            finish,
            reasoning: String::new(),
            tool_calls: Vec::new(),
            echo: Value::Null,
            sealed_tokens: 0,
            embedding: Bytes::new(),
        }
    }

    /// The reply without its reasoning. Text that reached the token limit is still text, unless there is none.
    pub(crate) fn text(&self) -> Result<&str, Unfit> {
        if self.finish == Finish::Refused {
            return Err(Unfit::Refused(crate::text::excerpt(&self.text, 200)));
        }
        match reasoning::set_aside(self.text.trim_start_matches('\u{feff}')) {
            Some(text) if self.finish == Finish::Stop || !text.trim().is_empty() => Ok(text),
            None if self.finish == Finish::Stop => Err(Unfit::OnlyReasoning),
            _ => Err(Unfit::TokenLimit),
        }
    }

    /// The JSON value in the reply that fits `schema`.
    pub(crate) fn json(&self, schema: &Schema) -> Result<Value, Unfit> {
        let text = self.complete_text()?;
        json::find(text, schema).or_else(|unfit| schema.words(text).ok_or(unfit))
    }

    /// The text of the file at `path`, from the reply's code block for it.
    pub(crate) fn code(&self, path: &str) -> Result<String, Unfit> {
        code::find(self.complete_text()?, path)
    }

    /// The index in `names` that the reply chose, or `None` where it chose to stop.
    pub(crate) fn choice(&self, names: &[&str]) -> Result<Option<usize>, Unfit> {
        choice::find(self.complete_text()?, names)
    }

    pub(crate) fn complete_text(&self) -> Result<&str, Unfit> {
        match self.text()? {
            _ if self.finish == Finish::Length => Err(Unfit::TokenLimit),
            text if text.trim().is_empty() => Err(Unfit::Empty),
            text => Ok(text),
        }
    }
}

#[cfg(test)]
mod tests;
