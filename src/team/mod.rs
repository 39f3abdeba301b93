//! A team is data: roles, what each watches, and its actions. YAML and the builder make the same value.

mod action;
mod check;
mod diagram;
mod doubts;
mod memory;
mod model_name;
mod problem;
mod reach;
mod role;
mod spelling;
mod template;
mod tools;
mod variables;
mod wiring;
mod world;
mod yaml;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use serde::{Deserialize, Serialize};

pub use action::Action;
pub(crate) use check::Known;
pub use diagram::{Diagram, Link, Reception};
pub use memory::Memory;
pub use model_name::{InvalidModelName, ModelName};
pub use problem::did_you_mean;
pub use problem::{Problem, Problems, Severity};
pub use role::{React, Role};
pub(crate) use spelling::{lists, names};
pub(crate) use template::Templates;
pub(crate) use tools::{HostTool, covers, missing_tool, twin_tools};
pub(crate) use variables::{Messages, Variables};
pub(crate) use wiring::{Route, Seat, Wiring};
pub(crate) use world::WORLD_ROUNDS;
pub use world::WorldRef;
pub use yaml::TeamFile;
pub(crate) use yaml::parse_settings;

use crate::{
    budget::{Price, RateLimit, Usd, dollars},
    message::Name,
};

/// Roles that work on one idea, under one budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Team {
    #[serde(default = "Team::unnamed")]
    pub(crate) name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<ModelName>,
    #[serde(default, with = "dollars::optional", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub(crate) budget: Option<Usd>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rounds: Option<u32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) prices: BTreeMap<ModelName, Price>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) rate_limits: BTreeMap<ModelName, RateLimit>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) windows: BTreeMap<ModelName, NonZeroU32>,
    #[serde(default, deserialize_with = "spelling::lists", skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) fallbacks: BTreeMap<ModelName, Vec<ModelName>>,
    #[serde(default, deserialize_with = "spelling::names", skip_serializing_if = "Vec::is_empty")]
    pub(crate) approve: Vec<Name>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) git: bool,
    #[serde(default, deserialize_with = "world::spelling", skip_serializing_if = "Option::is_none")]
    pub(crate) world: Option<WorldRef>,
    pub(crate) roles: Vec<Role>,
}

impl Team {
    /// A team with no roles yet.
    #[must_use]
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds a role. The order of hiring is the order of a round's messages.
    #[must_use]
    pub fn hire(mut self, role: impl Into<Role>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// Sets the budget, which a run never passes. Every model then needs a known price.
    #[must_use]
    pub fn invest(mut self, budget: Usd) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Sets the last round.
    #[must_use]
    pub fn rounds(mut self, rounds: u32) -> Self {
        self.rounds = Some(rounds);
        self
    }

    /// Sets the model of every role and action that names none.
    #[must_use]
    pub fn model(mut self, model: ModelName) -> Self {
        self.model = Some(model);
        self
    }

    /// Adds to the built-in prices, or overrides one.
    #[must_use]
    pub fn price(mut self, model: ModelName, price: Price) -> Self {
        self.prices.insert(model, price);
        self
    }

    /// Limits how fast a model is called.
    #[must_use]
    pub fn rate_limit(mut self, model: ModelName, limit: RateLimit) -> Self {
        self.rate_limits.insert(model, limit);
        self
    }

    /// Says how many tokens a model's window holds.
    #[must_use]
    pub fn window(mut self, model: ModelName, tokens: NonZeroU32) -> Self {
        self.windows.insert(model, tokens);
        self
    }

    /// Adds a model to call when `model`, and the fallbacks before this one, are down or out of credit.
    #[must_use]
    pub fn fallback(mut self, model: ModelName, fallback: ModelName) -> Self {
        self.fallbacks.entry(model).or_default().push(fallback);
        self
    }

    /// Has a person approve each result of the actions with this name before it is published.
    #[must_use]
    pub fn approve(mut self, action: impl Into<Name>) -> Self {
        self.approve.push(action.into());
        self
    }

    /// Makes a new run's folder a git repository, with a commit for each round that writes files.
    #[must_use]
    pub fn git(self) -> Self {
        Self { git: true, ..self }
    }

    /// The team's name.
    #[must_use]
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The roles, in team order.
    #[must_use]
    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    fn unnamed() -> Name {
        "team".into()
    }

    /// The model of `action`, or the one with which `role` chooses among its actions.
    pub(crate) fn model_of<'a>(&'a self, role: &'a Role, action: Option<&'a Action>) -> Option<&'a ModelName> {
        action.and_then(|action| action.model.as_ref()).or(role.model.as_ref()).or(self.model.as_ref())
    }

    /// Each model that `role` may call, and `None` where it certainly needs one and none is named.
    pub(crate) fn models_of<'a>(&'a self, role: &'a Role) -> impl Iterator<Item = Option<&'a ModelName>> {
        let acting = role
            .actions
            .iter()
            .filter(|action| action.reply.is_none() && action.run.is_none() && action.human.is_none())
            .filter(|action| !action.is_referee())
            .filter_map(move |action| {
                let model = self.model_of(role, Some(action));
                (model.is_some() || action.prompt.is_some()).then_some(model)
            });
        let own = acting.chain((role.chooses() || role.plans()).then(|| self.model_of(role, None)));
        own.chain(role.memory.iter().map(|memory| Some(&memory.model))).flat_map(|model| {
            [model].into_iter().chain(model.into_iter().flat_map(|model| self.fallbacks_of(model)).map(Some))
        })
    }

    pub(crate) fn fallbacks_of(&self, model: &ModelName) -> &[ModelName] {
        self.fallbacks.get(model).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn models(&self) -> BTreeSet<&ModelName> {
        self.roles.iter().flat_map(|role| self.models_of(role)).flatten().collect()
    }

    pub(crate) fn guest_code(&self) -> BTreeSet<&Name> {
        self.roles.iter().flat_map(|role| &role.actions).filter_map(Action::guest_code).collect()
    }

    /// Whether some role needs a model and the team names none for it.
    #[must_use]
    pub fn lacks_model(&self) -> bool {
        self.roles.iter().flat_map(|role| self.models_of(role)).any(|model| model.is_none())
    }
}

#[cfg(test)]
mod tests;
