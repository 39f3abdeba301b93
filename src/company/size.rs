//! How much to ask of the model. A small one fills every list to its bound and loses its way in a long prompt, so it
//! is held to one file and short documents. A large one is not bounded at all.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{project::Project, settings::Settings};
use crate::{ActionError, Ask, Context, ModelName};

/// The most parameters, in billions, that a small model has.
const SMALL_BILLIONS: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Size {
    Small,
    Large,
}

/// The end of a pattern for one sentence. Without a bound, a small model does not find the end of a string.
pub(super) const SENTENCE: &str = r#"[^."\\]{4,200}\.$"#;

impl Size {
    /// The action's `with: {size: …}`, or else what its model's name suggests.
    pub(super) fn of(context: &Context) -> Result<Self, ActionError> {
        let by_name = || if context.model().is_some_and(is_small) { Self::Small } else { Self::Large };
        Ok(context.settings::<Settings>()?.size.unwrap_or_else(by_name))
    }

    /// Ends a small model's answer where it can only be repeating itself.
    pub(super) fn cap(self, ask: Ask<'_>, tokens: u32) -> Ask<'_> {
        if self == Self::Small { ask.max_tokens(tokens) } else { ask }
    }

    /// A question whose answer is a file. A small model repairs by writing afresh, so then it is made to vary.
    pub(super) fn ask_for_file<'a>(
        context: &'a Context,
        project: &Project,
        prompt: String,
    ) -> Result<Ask<'a>, ActionError> {
        let size = Self::of(context)?;
        let ask = size.cap(context.ask(prompt), 700);
        Ok(if size == Self::Small && !project.testing.blamed.is_empty() { ask.temperature(0.7) } else { ask })
    }

    /// For a small model, sets a keyword at each of some places in `schema`, given as JSON pointers.
    pub(super) fn tighten<const N: usize>(self, mut schema: Value, bounds: [(&str, &str, Value); N]) -> Value {
        for (place, keyword, value) in bounds.into_iter().filter(|_| self == Self::Small) {
            schema.pointer_mut(place).expect("the place is in the document's schema")[keyword] = value;
        }
        schema
    }
}

/// Open models carry their size in their names, as `qwen2.5:3b` and `SmolLM2-360M` do.
fn is_small(model: &ModelName) -> bool {
    let name = model.model().to_lowercase();
    let billions = |word: &str| match word.split_at_checked(word.len().checked_sub(1)?)? {
        (number, "b") => number.parse::<f64>().ok(),
        // A count of one or two digits is a context window, as in `-1m`.
        (number, "m") => {
            number.parse::<f64>().ok().filter(|millions| *millions >= 100.0).map(|millions| millions / 1e3)
        }
        _ => None,
    };
    model.is_local()
        || name.split(['-', '_', ':', '/']).find_map(billions).is_some_and(|billions| billions <= SMALL_BILLIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_name_tells_its_size() {
        for name in ["local/folder", "openai/smollm2:1.7b", "openai/SmolLM2-360M-Instruct"] {
            assert!(is_small(&name.parse().unwrap()), "{name}");
        }
        for name in ["openai/gpt-4.1-mini", "openai/qwen3-30b-a3b", "openai/long-1m", "openai/llama3:70b"] {
            assert!(!is_small(&name.parse().unwrap()), "{name}");
        }
    }
}
