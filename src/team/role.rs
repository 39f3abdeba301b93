use std::{num::NonZeroU32, sync::Arc};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Action, Memory, ModelName, spelling};
use crate::message::{Name, SELF, USER_REQUIREMENT};

/// How a role with several actions spends a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum React {
    /// Its model chooses an action, up to [`Role::max_react_loop`] times.
    #[default]
    React,
    /// It runs every action, in order.
    ByOrder,
    /// Its model plans tasks for its actions. Independent ones run at once, and a failure revises the plan.
    PlanAndAct,
}

/// A member of a team: who it is, what wakes it, and what it can do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub(crate) name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) goal: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) constraints: Option<String>,
    #[serde(default, deserialize_with = "spelling::names", skip_serializing_if = "Vec::is_empty")]
    pub(crate) addresses: Vec<Name>,
    #[serde(default = "the_idea", deserialize_with = "spelling::names")]
    pub(crate) watch: Vec<Name>,
    #[serde(default)]
    pub(crate) react: React,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_react_loop: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<ModelName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) memory: Option<Memory>,
    pub(crate) actions: Vec<Action>,
}

fn the_idea() -> Vec<Name> {
    vec![USER_REQUIREMENT.into()]
}

impl Role {
    /// A role that watches the idea and has no actions yet. Its name is one of its addresses.
    #[must_use]
    pub fn new(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            profile: None,
            goal: None,
            constraints: None,
            addresses: Vec::new(),
            watch: the_idea(),
            react: React::default(),
            max_react_loop: None,
            model: None,
            memory: None,
            actions: Vec::new(),
        }
    }

    /// Sets its job title, which is an address too.
    #[must_use]
    pub fn profile(mut self, profile: impl Into<Name>) -> Self {
        self.profile = Some(profile.into());
        self
    }

    /// Sets the goal in its system prompt.
    #[must_use]
    pub fn goal(mut self, goal: impl Into<String>) -> Self {
        self.goal = Some(goal.into());
        self
    }

    /// Sets the constraints in its system prompt.
    #[must_use]
    pub fn constraints(mut self, constraints: impl Into<String>) -> Self {
        self.constraints = Some(constraints.into());
        self
    }

    /// Adds an address, which other roles may share.
    #[must_use]
    pub fn address(mut self, address: impl Into<Name>) -> Self {
        self.addresses.push(address.into());
        self
    }

    /// Sets the actions whose messages it observes. Mail sent to its name reaches it whatever it watches.
    #[must_use]
    pub fn watch<'a>(mut self, actions: impl IntoIterator<Item = &'a str>) -> Self {
        self.watch = actions.into_iter().map(Name::from).collect();
        self
    }

    /// Sets how it spends a turn.
    #[must_use]
    pub fn react(mut self, react: React) -> Self {
        self.react = react;
        self
    }

    /// Sets the most actions that its model may choose in one turn. The default is one.
    #[must_use]
    pub fn max_react_loop(mut self, most: NonZeroU32) -> Self {
        self.max_react_loop = Some(most);
        self
    }

    /// Sets the model of its choices, and of its actions that name none.
    #[must_use]
    pub fn model(mut self, model: ModelName) -> Self {
        self.model = Some(model);
        self
    }

    /// Gives it a long-term memory.
    #[must_use]
    pub fn memory(mut self, memory: Memory) -> Self {
        self.memory = Some(memory);
        self
    }

    /// Adds an action.
    #[must_use]
    pub fn action(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    /// The role's name.
    #[must_use]
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Its long-term memory, if it has one.
    #[must_use]
    pub fn long_term_memory(&self) -> Option<&Memory> {
        self.memory.as_ref()
    }

    /// Its name, its profile and its further addresses.
    pub(crate) fn all_addresses(&self) -> impl Iterator<Item = &Name> {
        [&self.name].into_iter().chain(&self.profile).chain(&self.addresses).filter(|address| !address.is_empty())
    }

    /// `send_to` as it stands on this role's messages: with its name for `<self>`, and no address twice.
    pub(crate) fn addressed(&self, send_to: &Arc<[Name]>) -> Arc<[Name]> {
        if matches!(&**send_to, [only] if *only != SELF) {
            return send_to.clone();
        }
        let named = send_to.iter().map(|address| if *address == SELF { &self.name } else { address });
        named.collect::<IndexSet<_>>().into_iter().cloned().collect()
    }

    pub(crate) fn chooses(&self) -> bool {
        self.react == React::React && self.actions.len() > 1
    }

    pub(crate) fn plans(&self) -> bool {
        self.react == React::PlanAndAct
    }

    /// Whether a turn can end with the action at `index`, and so publish its answer.
    pub(crate) fn publishes(&self, index: usize) -> bool {
        self.react != React::ByOrder || self.actions[index + 1..].iter().all(|later| later.when.is_some())
    }
}
