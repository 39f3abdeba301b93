use std::{fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::message::Name;

/// A provider and one of its models, written `PROVIDER/MODEL`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct ModelName(Name);

/// Text that is not of the form `PROVIDER/MODEL`.
#[derive(Debug, thiserror::Error)]
#[error("the model `{0}` is not written as PROVIDER/MODEL, such as openai/gpt-4.1-mini")]
pub struct InvalidModelName(String);

impl ModelName {
    pub(crate) const LOCAL: &str = "local";

    /// What stands before the first slash.
    #[must_use]
    pub fn provider(&self) -> &str {
        self.parts().0
    }

    /// The provider's own name for the model.
    #[must_use]
    pub fn model(&self) -> &str {
        self.parts().1
    }

    /// Whether the model runs in the process that calls it, and so costs nothing.
    #[must_use]
    pub fn is_local(&self) -> bool {
        self.provider() == Self::LOCAL
    }

    pub(crate) fn as_name(&self) -> &Name {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }
}

impl FromStr for ModelName {
    type Err = InvalidModelName;

    fn from_str(text: &str) -> Result<Self, InvalidModelName> {
        let name = Self(text.trim().into());
        if name.provider().is_empty() || name.model().is_empty() {
            Err(InvalidModelName(text.into()))
        } else {
            Ok(name)
        }
    }
}

impl TryFrom<String> for ModelName {
    type Error = InvalidModelName;

    fn try_from(text: String) -> Result<Self, InvalidModelName> {
        text.parse()
    }
}

impl Deref for ModelName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
