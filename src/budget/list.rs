use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::Price;

/// The built-in prices and windows, which `scripts/refresh_prices.py` writes.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct PriceList {
    /// Where they are from.
    pub source: String,
    /// The day on which they were read there.
    pub date: String,
    /// By `PROVIDER/MODEL`, the most input tokens that it takes, and its price.
    pub models: BTreeMap<String, (Option<u32>, Price)>,
}

impl PriceList {
    /// The list.
    #[must_use]
    pub fn built_in() -> &'static Self {
        static LIST: LazyLock<PriceList> =
            LazyLock::new(|| serde_json::from_str(include_str!("prices.json")).expect("the built-in prices are valid"));
        &LIST
    }

    /// A dated snapshot is as its family is, unless it is listed itself.
    pub(crate) fn find(&self, model: &str) -> Option<&(Option<u32>, Price)> {
        let family = |date: &str| {
            let (family, end) = model.split_at_checked(model.len().checked_sub(date.len())?)?;
            let is_date = end
                .chars()
                .zip(date.chars())
                .all(|(found, form)| if form == '-' { found == '-' } else { found.is_ascii_digit() });
            self.models.get(family).filter(|_| is_date)
        };
        self.models.get(model).or_else(|| family("-YYYY-MM-DD")).or_else(|| family("-YYYYMMDD"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_takes_its_familys_price_unless_listed() {
        let find = |model| PriceList::built_in().find(model);
        assert_eq!(find("openai/gpt-4o-mini-2031-07-18").unwrap(), find("openai/gpt-4o-mini").unwrap());
        assert_eq!(find("anthropic/claude-haiku-4-5-20310101").unwrap(), find("anthropic/claude-haiku-4-5").unwrap());
        assert_ne!(find("openai/gpt-4o-2024-05-13"), find("openai/gpt-4o"));
        assert_eq!(find("openai/gpt-4o-mini-transcribe"), None);
    }
}
