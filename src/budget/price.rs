use std::ops;

use serde::{Deserialize, Serialize};

use super::{Bound, Usd, dollars};
use crate::message::is_default;

/// The tokens of one call or many, as the provider reported them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    /// All input, with the cached parts.
    pub input: u64,
    /// All output, with the reasoning.
    pub output: u64,
    /// The part of the input that was read from the provider's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read: u64,
    /// The part of the input that was written to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// The part of the output that was reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning: u64,
}

impl ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}

/// What a million tokens of a model cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Input.
    #[serde(with = "dollars")]
    #[cfg_attr(test, schemars(with = "f64"))]
    pub input: Usd,
    /// Output.
    #[serde(with = "dollars")]
    #[cfg_attr(test, schemars(with = "f64"))]
    pub output: Usd,
    /// Input read from the cache, where that differs from `input`.
    #[serde(default, with = "dollars::optional")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub cache_read: Option<Usd>,
    /// Input written to the cache, where that differs from `input`.
    #[serde(default, with = "dollars::optional")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub cache_write: Option<Usd>,
    /// Reasoning, where that differs from `output`.
    #[serde(default, with = "dollars::optional")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub reasoning: Option<Usd>,
    /// The longest answer that the model can give, which caps `max_tokens`.
    #[serde(default)]
    pub max_tokens: Option<u32>,
    /// The prices of requests with more input, each with its [`above`](Self::above).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Self>,
    /// In a tier: it is the price of a whole request whose input has more tokens than this.
    #[serde(default)]
    pub above: u64,
}

impl Price {
    /// One rate for all input and one for all output.
    #[must_use]
    pub fn new(input: Usd, output: Usd) -> Self {
        Self { input, output, ..Self::default() }
    }

    pub(crate) fn cost(&self, usage: &Usage) -> Usd {
        if let Some(tier) = self.tiers.iter().filter(|tier| usage.input > tier.above).max_by_key(|tier| tier.above) {
            return tier.cost(usage);
        }
        let cache_read = usage.cache_read.min(usage.input);
        let cache_write = usage.cache_write.min(usage.input - cache_read);
        let reasoning = usage.reasoning.min(usage.output);
        Usd::for_tokens([
            (usage.input - cache_read - cache_write, self.input),
            (cache_read, self.cache_read.unwrap_or(self.input)),
            (cache_write, self.cache_write.unwrap_or(self.input)),
            (usage.output - reasoning, self.output),
            (reasoning, self.reasoning.unwrap_or(self.output)),
        ])
    }

    /// No usage within `bound` costs more than this.
    pub(crate) fn worst_case(&self, bound: Bound) -> Usd {
        let input = self.input.max(self.cache_read.max(self.cache_write).unwrap_or_default());
        let output = self.output.max(self.reasoning.unwrap_or_default());
        let tiers = self.tiers.iter().filter(|tier| bound.input > tier.above).map(|tier| tier.worst_case(bound));
        tiers.fold(Usd::for_tokens([(bound.input, input), (bound.output, output)]), Usd::max)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn cached_and_reasoning_tokens_have_their_own_rates() {
        let price = Price {
            cache_read: Some(Usd::cents(10)),
            cache_write: Some(Usd::dollars(2)),
            reasoning: Some(Usd::dollars(5)),
            ..Price::new(Usd::dollars(1), Usd::dollars(4))
        };
        let million = 1_000_000;
        let usage = Usage {
            input: 3 * million,
            cache_read: million,
            cache_write: million,
            output: 2 * million,
            reasoning: million,
        };
        assert_eq!(price.cost(&usage), Usd::cents(100 + 10 + 200 + 400 + 500));
    }

    #[test]
    fn a_long_request_has_its_tiers_price_throughout() {
        let tiers = vec![Price { above: 1_000_000, ..Price::new(Usd::dollars(2), Usd::dollars(8)) }];
        let price = Price { tiers, ..Price::new(Usd::dollars(1), Usd::dollars(4)) };
        let cost = |input| price.cost(&Usage { input, output: 1_000_000, ..Usage::default() });
        assert_eq!([cost(1_000_000), cost(2_000_000)], [Usd::dollars(5), Usd::dollars(12)]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_usage_within_the_bound_beats_the_worst_case(rates in any::<[u16; 5]>(), tokens in any::<[u16; 5]>()) {
            let [input, output, read, write, think] = rates.map(|rate| Usd::try_from(f64::from(rate) / 7e3).unwrap());
            let tiers = vec![Price { above: tokens[4].into(), ..Price::new(think, read) }];
            let price = Price { cache_read: Some(read), cache_write: Some(write), reasoning: Some(think), tiers, ..Price::new(input, output) };
            let [input, output, cache_read, cache_write, reasoning] = tokens.map(u64::from);
            let usage = Usage { input, output, cache_read, cache_write, reasoning };
            let bound = Bound { input: input + cache_read, output };
            prop_assert!(price.cost(&usage) <= price.worst_case(bound));
        }
    }
}
