use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::ActionError;
use crate::{
    message::{MAX_DEPTH, Name},
    text::nests_beyond,
};

/// What an action says. One written in Rust returns an `Answer`, or an `Option` or a `Vec` of them.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) content: Arc<str>,
    pub(super) data: Value,
    pub(super) send_to: Option<Arc<[Name]>>,
}

impl Answer {
    /// A message with this content, to the action's `send_to`.
    pub fn text(content: impl Into<Arc<str>>) -> Self {
        Self { content: content.into(), data: Value::Null, send_to: None }
    }

    /// Adds typed data, which observers read with [`Message::data_as`](crate::Message::data_as).
    ///
    /// # Errors
    /// When `data` cannot be written as JSON.
    pub fn data(self, data: &impl Serialize) -> Result<Self, ActionError> {
        Ok(Self { data: to_json(data)?, ..self })
    }

    /// Sends it to these addresses instead.
    #[must_use]
    pub fn send_to<'a>(self, addresses: impl IntoIterator<Item = &'a str>) -> Self {
        Self { send_to: Some(addresses.into_iter().map(Name::from).collect()), ..self }
    }
}

impl IntoIterator for Answer {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}

/// A value as the journal will hold it, and as it can be read back from there.
pub(super) fn to_json(value: &impl Serialize) -> Result<Value, ActionError> {
    let json = serde_json::to_value(value)?;
    if nests_beyond(&json, MAX_DEPTH) {
        Err(ActionError::new(format!("its data nests more than {MAX_DEPTH} deep")))
    } else {
        Ok(json)
    }
}
