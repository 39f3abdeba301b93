//! Which model a run gets, and what is known of it. A run keeps what was known when it started.

use std::num::NonZeroU32;

use super::{Error, Host};
use crate::{
    budget::{Price, PriceList, Usd},
    team::{InvalidModelName, ModelName, Team},
};

/// For a run that names no model, the first of these whose provider has a key.
const USUAL: [(&str, &str); 3] = [
    ("OPENAI_API_KEY", "openai/gpt-5.4-mini"),
    ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"),
    ("GEMINI_API_KEY", "gemini/gemini-3.8-flash"),
];

impl Host {
    /// The model in `CALLBOARD_MODEL`.
    ///
    /// # Errors
    /// When that is not a model's name.
    pub fn named_model(&self) -> Result<Option<ModelName>, Error> {
        let invalid = |error: InvalidModelName| Error::Usage(format!("in CALLBOARD_MODEL, {error}"));
        self.settings.model().map(str::parse).transpose().map_err(invalid)
    }

    /// The model of an embedded run for which none is named: one of OpenAI, Anthropic or Gemini if that has a key, or
    /// else the local one.
    #[must_use]
    pub fn default_model(&self) -> Option<ModelName> {
        #[cfg(feature = "local")]
        let local = Some(crate::model::Local::DEFAULT_MODEL);
        #[cfg(not(feature = "local"))]
        let local = None;
        let keyed = USUAL.into_iter().find_map(|(key, model)| self.settings.get(key).map(|_| model));
        keyed.or(local)?.parse().ok()
    }

    /// A model's price where a team gives none: the user's, nothing if it runs locally, or the built-in one.
    #[must_use]
    pub fn price(&self, model: &ModelName) -> Option<Price> {
        let is_free =
            model.is_local() || self.toolkit.provider(model).is_ok_and(|provider| provider.is_free(model.model()));
        let listed = || PriceList::built_in().find(model).map(|(_, price)| price.clone());
        self.settings.file.prices.get(model).cloned().or_else(|| is_free.then(Price::default)).or_else(listed)
    }

    /// A model's window where a team gives none: the user's, or the built-in one.
    #[must_use]
    pub fn window(&self, model: &ModelName) -> Option<NonZeroU32> {
        self.settings
            .file
            .windows
            .get(model)
            .copied()
            .or_else(|| NonZeroU32::new(PriceList::built_in().find(model)?.0?))
    }

    /// A model's fallbacks where a team gives none.
    #[must_use]
    pub fn fallbacks(&self, model: &ModelName) -> &[ModelName] {
        self.settings.file.fallbacks.get(model).map_or(&[], Vec::as_slice)
    }

    /// The models that have a price or a window, the user's or built in.
    #[must_use]
    pub fn known_models(&self) -> std::collections::BTreeSet<ModelName> {
        let (own, listed) = (&self.settings.file, PriceList::built_in().models.keys());
        own.prices
            .keys()
            .chain(own.windows.keys())
            .cloned()
            .chain(listed.filter_map(|name| name.parse().ok()))
            .collect()
    }

    /// Copies into `team` what it does not say of its models.
    pub(super) fn describe_models(&self, team: &mut Team) {
        let models = |team: &Team| team.models().into_iter().cloned().collect::<Vec<_>>();
        for model in models(team) {
            if let Some(fallbacks) = self.settings.file.fallbacks.get(&model) {
                team.fallbacks.entry(model).or_insert_with(|| fallbacks.clone());
            }
        }
        for model in models(team) {
            let price = team.prices.remove(&model).or_else(|| self.price(&model)).map(|price| completed(price, &model));
            let window = team.windows.remove(&model).or_else(|| self.window(&model));
            team.prices.extend(price.map(|price| (model.clone(), price)));
            team.windows.extend(window.map(|window| (model, window)));
        }
    }
}

/// A price that is overridden keeps the model's longest answer, and Anthropic's surcharge for writing to its cache.
fn completed(price: Price, model: &ModelName) -> Price {
    let listed = PriceList::built_in().find(model).and_then(|(_, listed)| listed.max_tokens);
    let surcharged = || Usd::try_from(price.input.as_f64() * 1.25).ok().filter(|_| model.provider() == "anthropic");
    Price { max_tokens: price.max_tokens.or(listed), cache_write: price.cache_write.or_else(surcharged), ..price }
}
