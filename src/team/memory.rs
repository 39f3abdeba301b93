use serde::{Deserialize, Serialize};

use super::ModelName;

/// A role's long-term memory, which lasts across runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Memory {
    /// Roles and runs that name the same one share their memories.
    pub namespace: String,
    /// The embedding model. Only the memories that it embedded are recalled.
    #[serde(default = "in_process")]
    pub model: ModelName,
    /// The least cosine similarity of a memory that is recalled.
    #[serde(default = "threshold")]
    pub threshold: f32,
    /// The most memories that are recalled at once.
    #[serde(default = "limit")]
    pub limit: u16,
    /// How long a memory lasts after it was last stored. Without one, until it is forgotten.
    #[serde(default)]
    pub ttl_days: Option<f64>,
}

fn in_process() -> ModelName {
    "local/sentence-transformers/all-MiniLM-L6-v2".parse().expect("it is a model's name")
}

fn threshold() -> f32 {
    0.3
}

fn limit() -> u16 {
    5
}

impl Memory {
    /// One that is embedded in process, by all-MiniLM-L6-v2.
    #[must_use]
    pub fn new(namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            model: in_process(),
            threshold: threshold(),
            limit: limit(),
            ttl_days: None,
        }
    }

    /// A namespace is part of a stream's name, and of its subjects.
    pub(crate) fn check_namespace(name: &str) -> Result<(), &'static str> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
        if is_plain && (1..=64).contains(&name.len()) {
            Ok(())
        } else {
            Err("a namespace is 1 to 64 of a-z, 0-9, `_` and `-`")
        }
    }

    pub(super) fn flaw(&self) -> Option<&'static str> {
        let rules = [
            (!(-1.0..=1.0).contains(&self.threshold), "`threshold` goes from -1 to 1"),
            (self.limit == 0, "`limit` is at least 1"),
            (self.ttl_days.is_some_and(|days| days.is_nan() || days <= 0.0), "`ttl_days` is more than 0"),
        ];
        Self::check_namespace(&self.namespace)
            .err()
            .or(rules.into_iter().find_map(|(is_broken, why)| is_broken.then_some(why)))
    }
}
