use std::{fmt, ops, str::FromStr};

use serde::{Deserialize, Serialize};

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;
const MOST_DOLLARS: f64 = 1e9;

/// An amount of US dollars, held as a whole number of billionths so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Usd(u64);

/// A number that is negative, too large, or no number at all.
#[derive(Debug, thiserror::Error)]
#[error("expected an amount of dollars from 0 to a billion, such as 2.50")]
pub struct InvalidAmount;

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// A whole number of dollars.
    #[must_use]
    pub const fn dollars(dollars: u32) -> Self {
        Self(dollars as u64 * NANOS_PER_DOLLAR)
    }

    /// A whole number of cents.
    #[must_use]
    pub const fn cents(cents: u32) -> Self {
        Self(cents as u64 * (NANOS_PER_DOLLAR / 100))
    }

    /// The amount in dollars, for display.
    #[must_use]
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR as f64
    }

    /// The cost of several counts of tokens, each at its own rate for a million, rounded up once.
    pub(super) fn for_tokens<const N: usize>(parts: [(u64, Self); N]) -> Self {
        let products = parts.map(|(tokens, rate)| u128::from(tokens) * u128::from(rate.0));
        let nanos = products.into_iter().fold(0, u128::saturating_add).div_ceil(1_000_000);
        Self(u64::try_from(nanos).unwrap_or(u64::MAX))
    }
}

impl TryFrom<f64> for Usd {
    type Error = InvalidAmount;

    fn try_from(dollars: f64) -> Result<Self, InvalidAmount> {
        if (0.0..=MOST_DOLLARS).contains(&dollars) {
            Ok(Self((dollars * NANOS_PER_DOLLAR as f64).round() as u64))
        } else {
            Err(InvalidAmount)
        }
    }
}

impl FromStr for Usd {
    type Err = InvalidAmount;

    fn from_str(text: &str) -> Result<Self, InvalidAmount> {
        let dollars: f64 = text.trim().trim_start_matches('$').parse().map_err(|_| InvalidAmount)?;
        dollars.try_into()
    }
}

impl ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl ops::Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Cents, and as many further digits as keep a small amount from reading as nothing.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.0 {
            nanos if nanos % 10_000_000 == 0 || nanos >= 10 * NANOS_PER_DOLLAR => 2,
            1_000_000.. => 4,
            1_000.. => 6,
            _ => 9,
        };
        f.pad(&format!("${:.digits$}", self.as_f64()))
    }
}

/// Serde for amounts that people write, which are in dollars.
pub(crate) mod dollars {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::Usd;

    pub(crate) fn serialize<S: Serializer>(amount: &Usd, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(amount.as_f64())
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Usd, D::Error> {
        f64::deserialize(deserializer)?.try_into().map_err(D::Error::custom)
    }

    pub(crate) mod optional {
        use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

        use super::Usd;

        pub(crate) fn serialize<S: Serializer>(amount: &Option<Usd>, serializer: S) -> Result<S::Ok, S::Error> {
            amount.map(Usd::as_f64).serialize(serializer)
        }

        pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Usd>, D::Error> {
            Option::<f64>::deserialize(deserializer)?.map(Usd::try_from).transpose().map_err(D::Error::custom)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_amounts_as_people_type_them() {
        assert_eq!("$2.50".parse::<Usd>().unwrap(), Usd::cents(250));
        for bad in ["-1", "NaN", "inf", "1,5", ""] {
            assert!(bad.parse::<Usd>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_small_amount_never_shows_as_zero() {
        let shown = [0, 7, 12_000, 12_300_000, 5_000_000_000].map(|nanos| Usd(nanos).to_string());
        assert_eq!(shown, ["$0.00", "$0.000000007", "$0.000012", "$0.0123", "$5.00"]);
    }
}
