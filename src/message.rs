//! What roles say to each other, and the names that they say it under.

use std::{borrow::Borrow, cell::RefCell, fmt, ops::Deref, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Visitor},
};
use serde_json::Value;

/// The address of every role.
pub const ALL: &str = "<all>";
/// The address of nobody: the message is published and printed, but not observed.
pub const NONE: &str = "<none>";
/// Stands for the sender's name in `send_to`.
pub const SELF: &str = "<self>";
/// The sender of the idea.
pub const USER: &str = "User";
/// The cause of the idea.
pub const USER_REQUIREMENT: &str = "UserRequirement";

/// The name under which a `plan_and_act` role plans, and under which its plans are approved.
pub const PLAN: &str = "Plan";
/// The cause of what a world tells a player whose turn it is.
pub const OBSERVE: &str = "Observe";
/// The cause of a world's own record of each of its turns, which no player observes.
pub const NARRATE: &str = "Narrate";

/// The cause of a message that holds a call of a world's, to be made at the barrier.
pub(crate) const WORLD_CALL: &str = "<call>";
/// The cause of the message in a role's history that stands for its oldest part.
pub(crate) const SUMMARY: &str = "<summary>";

/// The largest answer, prompt or file, in bytes.
pub(crate) const MAX_TEXT: usize = 32 << 20;
/// How deeply a message's data may nest.
pub(crate) const MAX_DEPTH: usize = 64;

/// The name of a role, an action or an address. Any text; cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Name(Arc<str>);

/// Reads text, without the `String` that an `Arc<str>` is otherwise copied from.
struct Text<T>(fn(&str) -> T);

impl<T> Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(self.0(text))
    }
}

fn shared_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<str>, D::Error> {
    deserializer.deserialize_string(Text(|text| text.into()))
}

/// A journal has a few names a million times over, so one that was read lately is shared.
impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        thread_local!(static LATELY: RefCell<Vec<Name>> = RefCell::new(vec![Name::default(); 1 << 10]));
        deserializer.deserialize_string(Text(|text| {
            if text.len() > 64 {
                return text.into();
            }
            let hash = text.bytes().fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
            LATELY.with_borrow_mut(|names| {
                let name = &mut names[hash % (1 << 10)];
                if *name != text {
                    *name = text.into();
                }
                name.clone()
            })
        }))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        &*self.0 == *other
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The idea, or one answer of a role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Message {
    /// The round that produced it. The idea is in round 0.
    pub round: u32,
    /// The name of the role that produced it, or [`USER`].
    pub sent_from: Name,
    /// The name of the action that produced it, or [`USER_REQUIREMENT`].
    pub cause_by: Name,
    /// Its addresses, with [`SELF`] already replaced by the sender's name.
    pub send_to: Arc<[Name]>,
    /// The text, for people and prompts.
    #[serde(deserialize_with = "shared_text")]
    pub content: Arc<str>,
    /// The typed value, for code and templates. Null when there is none.
    pub data: Value,
}

impl Message {
    pub(crate) fn from_user(round: u32, to: Name, content: Arc<str>) -> Self {
        Self {
            round,
            sent_from: USER.into(),
            cause_by: USER_REQUIREMENT.into(),
            send_to: [to].into(),
            content,
            data: Value::Null,
        }
    }

    /// For a summary, how many messages of the history it stands for, from the first.
    pub(crate) fn covers(&self) -> Option<usize> {
        (self.cause_by == SUMMARY).then(|| self.data.as_u64())?.map(|count| count as usize)
    }

    /// Its data, or else its text.
    pub(crate) fn value(&self) -> Value {
        if self.data.is_null() { (*self.content).into() } else { self.data.clone() }
    }

    /// Reads [`data`](Self::data) as a `T`.
    ///
    /// # Errors
    /// When the data does not have the shape of a `T`.
    pub fn data_as<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        T::deserialize(&self.data)
    }
}

/// Such a field is left out of packets and records.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
