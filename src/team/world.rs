//! A team's world. It is played by a role of its own, so all that holds for roles holds for it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::Value;

use super::{Action, React, Role, Team, did_you_mean};
use crate::message::{NONE, Name, OBSERVE, USER_REQUIREMENT};

/// What the world's role `uses`. No host can register it.
const REFEREE: &str = "<world>";
/// The usual limit of a run in a world. A move takes two rounds, one for the player and one for the world.
pub(crate) const WORLD_ROUNDS: u32 = 20_000;

/// The world that a team acts in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WorldRef {
    /// As a host knows it.
    pub name: Name,
    /// The name of the role that plays it, to which moves are sent.
    #[serde(default = "usual_role")]
    pub role: Name,
    /// What it is reset with.
    #[serde(default)]
    pub seed: u64,
    /// Its settings.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub with: Value,
}

fn usual_role() -> Name {
    "World".into()
}

impl WorldRef {
    /// The world of this name, played by `World`, with seed 0.
    #[must_use]
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), role: usual_role(), seed: 0, with: Value::Null }
    }
}

/// A world's name alone, or all its keys.
pub(super) fn spelling<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<WorldRef>, D::Error> {
    struct Either;

    impl<'de> Visitor<'de> for Either {
        type Value = WorldRef;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a world's name, or a mapping with its `name`")
        }

        fn visit_str<E: Error>(self, name: &str) -> Result<WorldRef, E> {
            Ok(WorldRef::new(name))
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<WorldRef, A::Error> {
            WorldRef::deserialize(MapAccessDeserializer::new(keys))
        }
    }

    deserializer.deserialize_any(Either).map(Some)
}

impl Action {
    pub(crate) fn is_referee(&self) -> bool {
        self.uses.as_ref().is_some_and(|code| *code == REFEREE)
    }
}

impl Team {
    /// Sets its world. An action that is sent to the world's role is a move, and a role that has one is a player.
    #[must_use]
    pub fn world(self, world: WorldRef) -> Self {
        Self { world: Some(world), ..self }
    }

    /// Whether it acts in a world.
    #[must_use]
    pub fn has_world(&self) -> bool {
        self.world.is_some()
    }

    /// Sets the seed of its world.
    ///
    /// # Errors
    /// When it has none.
    pub fn seed(mut self, seed: u64) -> Result<Self, String> {
        self.world.as_mut().ok_or("the team has no world, so there is nothing to seed")?.seed = seed;
        Ok(self)
    }

    /// Has a person make the moves of the player with this name.
    ///
    /// # Errors
    /// When there is no such player.
    pub fn seat(mut self, name: &str) -> Result<Self, String> {
        let players: Vec<Name> = self.players().map(|role| role.name.clone()).collect();
        let role = self.roles.iter_mut().find(|role| role.name == name && players.contains(&role.name));
        let (Some(role), Some(world)) = (role, &self.world) else {
            let hint = did_you_mean(name, players.iter().map(|name| &**name));
            return Err(format!("the team has no player `{name}`{hint}"));
        };
        role.actions = vec![Action::human("Move", "{{ view.text }}").send_to([&*world.role])];
        (role.react, role.max_react_loop, role.memory) = (React::default(), None, None);
        Ok(self)
    }

    pub(crate) fn is_move(&self, action: &Action) -> bool {
        self.world.as_ref().is_some_and(|world| action.send_to.contains(&world.role))
    }

    pub(crate) fn is_player(&self, role: &Role) -> bool {
        role.actions.iter().any(|action| self.is_move(action))
    }

    pub(crate) fn players(&self) -> impl Iterator<Item = &Role> {
        self.roles.iter().filter(|role| self.is_player(role))
    }

    /// Whether a person plays against others, and so is not to see all that is said.
    pub(crate) fn has_secrets(&self) -> bool {
        let is_persons = |action: &Action| action.human.is_some() && self.is_move(action);
        self.world.is_some()
            && self.players().nth(1).is_some()
            && self.players().flat_map(|role| &role.actions).any(is_persons)
    }

    /// The team with its world's role, which comes last. The idea wakes the world, and the world wakes the players.
    pub(crate) fn with_referee(mut self) -> Self {
        let Some(world) = self.world.clone() else { return self };
        self.roles.retain(|role| !role.actions.iter().any(Action::is_referee));
        for seat in 0..self.roles.len() {
            if self.is_player(&self.roles[seat]) {
                self.roles[seat].watch.retain(|cause| *cause != USER_REQUIREMENT);
            }
        }
        self.hire(Role::new(world.role).action(Action::uses(OBSERVE, REFEREE).send_to([NONE])))
    }

    /// What is wrong with how the team and its world fit together.
    pub(super) fn world_flaw(&self) -> Option<String> {
        let role = &self.world.as_ref()?.role;
        let is_too_much = |action: &Action| {
            let others =
                [action.run.is_some(), action.for_each.is_some(), action.file.is_some(), action.output.is_some()];
            self.is_move(action) && others.contains(&true)
        };
        if self.players().next().is_none() {
            return Some(format!("nobody plays in the world; a move is an action with `send_to: {role}`"));
        }
        let action = self.players().flat_map(|role| &role.actions).find(|action| is_too_much(action))?;
        Some(format!(
            "`{}` is a move, whose form the world sets, so it takes no `run`, `for_each`, `file` or `output`",
            action.name
        ))
    }
}
