use std::{collections::BTreeMap, ops};

use serde::{Deserialize, Serialize};

use super::{Price, Usage, Usd};
use crate::message::{Name, is_default};

/// Where a run stops. Each is a total for the run, however often it is resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Limits {
    /// The budget that the user set. Without one, [`Limits::DEFAULT_BUDGET`] holds and unpriced models are allowed.
    pub budget: Option<Usd>,
    /// The last round.
    pub rounds: u32,
    /// The most tokens that models with no known price may use.
    pub unpriced_tokens: u64,
}

impl Limits {
    /// The budget of a run that was given none.
    pub const DEFAULT_BUDGET: Usd = Usd::dollars(5);

    /// The most that the run may spend.
    #[must_use]
    pub fn most_usd(&self) -> Usd {
        self.budget.unwrap_or(Self::DEFAULT_BUDGET)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { budget: None, rounds: 100, unpriced_tokens: 2_000_000 }
    }
}

/// The most tokens that a request can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Bound {
    pub(crate) input: u64,
    pub(crate) output: u64,
}

impl Bound {
    pub(crate) fn tokens(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

/// What became of a request, as far as money goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bill {
    /// It was never sent, or the provider refused it.
    Free,
    Used(Usage),
    /// It may have been served, so its whole reservation stays charged.
    Unknown,
}

impl Bill {
    pub(crate) fn usage(self) -> Usage {
        if let Self::Used(usage) = self { usage } else { Usage::default() }
    }

    pub(crate) fn charge(self, price: Option<&Price>, reserved: Charge) -> Charge {
        let usage = self.usage();
        if self == Self::Unknown {
            reserved
        } else {
            Charge::either(price.map(|price| price.cost(&usage)), usage.input.saturating_add(usage.output))
        }
    }
}

/// An amount that counts against [`Limits`]: money, or tokens where the price is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Charge {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) usd: Usd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unpriced_tokens: u64,
}

impl Charge {
    pub(crate) fn worst_case(price: Option<&Price>, bound: Bound) -> Self {
        Self::either(price.map(|price| price.worst_case(bound)), bound.tokens())
    }

    fn either(cost: Option<Usd>, tokens: u64) -> Self {
        Self { usd: cost.unwrap_or_default(), unpriced_tokens: if cost.is_some() { 0 } else { tokens } }
    }
}

/// What some calls have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spend {
    /// The calls whose usage was reported.
    pub calls: u64,
    /// Their tokens.
    pub usage: Usage,
    /// Their cost, for the models that have a price.
    pub confirmed: Usd,
    /// The worst case of the requests that are in flight, or whose outcome nobody saw.
    pub unconfirmed: Usd,
    /// The tokens charged to models with no price, worst cases included.
    pub unpriced_tokens: u64,
}

impl Spend {
    /// A free request always fits, even in a run whose limit has been lowered below its spend.
    pub(crate) fn admits(&self, charge: Charge, limits: &Limits) -> bool {
        let Spend { confirmed, unconfirmed, unpriced_tokens, .. } = *self;
        let money = charge.usd == Usd::ZERO || confirmed + unconfirmed + charge.usd <= limits.most_usd();
        let tokens = unpriced_tokens.saturating_add(charge.unpriced_tokens) <= limits.unpriced_tokens;
        money && (tokens || charge.unpriced_tokens == 0)
    }

    /// All that counts against the budget, or `None` where a model with no price makes that unknown.
    #[must_use]
    pub fn cost(&self) -> Option<Usd> {
        (self.unpriced_tokens == 0).then(|| self.confirmed + self.unconfirmed)
    }
}

impl ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            usage: self.usage + other.usage,
            confirmed: self.confirmed + other.confirmed,
            unconfirmed: self.unconfirmed + other.unconfirmed,
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }
}

/// For taking out what was added.
impl ops::Sub for Spend {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        let (all, used) = (self.usage, part.usage);
        Self {
            calls: self.calls - part.calls,
            usage: Usage {
                input: all.input.saturating_sub(used.input),
                output: all.output.saturating_sub(used.output),
                cache_read: all.cache_read.saturating_sub(used.cache_read),
                cache_write: all.cache_write.saturating_sub(used.cache_write),
                reasoning: all.reasoning.saturating_sub(used.reasoning),
            },
            confirmed: self.confirmed - part.confirmed,
            unconfirmed: self.unconfirmed - part.unconfirmed,
            unpriced_tokens: self.unpriced_tokens.saturating_sub(part.unpriced_tokens),
        }
    }
}

/// What a finished step cost the run that took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Worth {
    usd: Usd,
    input: u64,
    output: u64,
    unpriced_tokens: u64,
}

impl Worth {
    pub(crate) fn of(bill: Bill, Charge { usd, unpriced_tokens }: Charge) -> Self {
        Self { usd, input: bill.usage().input, output: bill.usage().output, unpriced_tokens }
    }

    pub(crate) fn as_spend(self) -> Spend {
        let usage = Usage { input: self.input, output: self.output, ..Usage::default() };
        Spend {
            calls: (self != Self::default()).into(),
            usage,
            confirmed: self.usd,
            unconfirmed: Usd::ZERO,
            unpriced_tokens: self.unpriced_tokens,
        }
    }
}

/// A run's spend, in all and by role and model. A request is charged its worst case until it is confirmed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) total: Spend,
    pub(crate) lines: BTreeMap<(Name, Name), Spend>,
}

impl Ledger {
    pub(crate) fn reserve(&mut self, account: (Name, Name), charge: Charge) {
        let reserved = Spend { unconfirmed: charge.usd, unpriced_tokens: charge.unpriced_tokens, ..Spend::default() };
        self.update(account, |spend| spend + reserved);
    }

    /// Replaces what was `reserved` by what was `charged`, unless the bill is unknown.
    pub(crate) fn settle(&mut self, account: (Name, Name), reserved: Charge, bill: Bill, charged: Charge) {
        let (calls, usage) = match bill {
            Bill::Unknown => return,
            Bill::Free => (0, Usage::default()),
            Bill::Used(usage) => (1, usage),
        };
        let Charge { usd: confirmed, unpriced_tokens } = charged;
        let used = Spend { calls, usage, confirmed, unconfirmed: Usd::ZERO, unpriced_tokens };
        self.update(account, |mut spend| {
            spend.unconfirmed = spend.unconfirmed - reserved.usd;
            spend.unpriced_tokens = spend.unpriced_tokens.saturating_sub(reserved.unpriced_tokens);
            spend + used
        });
    }

    fn update(&mut self, account: (Name, Name), change: impl Fn(Spend) -> Spend) {
        let line = self.lines.entry(account).or_default();
        *line = change(*line);
        self.total = change(self.total);
    }
}
