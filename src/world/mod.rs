//! Worlds: something outside the conversation that roles act in, such as a game, a simulation or a device.
//!
//! A team names its world, and a role of that world's own takes every other round. It applies the players' moves in team
//! order, and sends an [`Observation`] to each player whose turn it then is. So the moves are in the journal, and a world that
//! has been lost is brought back by resetting it and making them again.

mod program;
pub(crate) mod referee;
mod scene;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use program::WorldConfig;
pub use scene::{Map, Piece, Scene, Sitter};

use crate::message::Name;

pub(crate) type Opener = Arc<dyn Fn(&Setup) -> Result<Box<dyn World>, WorldError> + Send + Sync>;

/// Something that roles act in. Its methods may block, and are called one at a time.
///
/// Unless it says that it does not [rewind](Self::rewinds), the same seed and calls must give the same answers.
#[expect(clippy::missing_errors_doc, reason = "`WorldError` says what each error does")]
pub trait World: Send {
    /// Begins afresh.
    fn reset(&mut self, seed: u64) -> Result<(), WorldError>;

    /// The players whose turn it is, who then move at the same time. When there are none, the run is over.
    fn turn(&mut self) -> Result<Vec<Name>, WorldError>;

    /// All that a player whose turn it is may know, and what it may do.
    fn observe(&mut self, role: &str) -> Result<View, WorldError>;

    /// Makes a move. It is from a player whose turn it was, and is in the space that the player was shown.
    fn step(&mut self, role: &str, action: &Value) -> Result<Transition, WorldError>;

    /// The calls that players get as tools.
    fn calls(&self) -> Vec<Call> {
        Vec::new()
    }

    /// Makes one of the [`calls`](Self::calls). One that does not write must change nothing.
    fn call(&mut self, role: &str, name: &str, arguments: &Value) -> Result<Value, WorldError> {
        let _ = (role, arguments);
        Err(WorldError::Refused(format!("there is no call `{name}`")))
    }

    /// What has happened since this was last asked, for whoever follows the run. No player is shown it.
    fn narrate(&mut self) -> Result<Narration, WorldError> {
        Ok(Narration::default())
    }

    /// False for a world that goes on by itself, such as a phone. It is then reset only once, and no move is made twice
    /// unless a person says so.
    fn rewinds(&self) -> bool {
        true
    }

    /// Called when it is over, and not when its run stops before that.
    fn close(&mut self) {}
}

/// Why a world did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorldError {
    /// The move or call is against the rules, and has changed nothing. The player is told why.
    #[error("{0}")]
    Refused(String),
    /// The world cannot go on. The run fails, and can be resumed.
    #[error("{0}")]
    Broken(String),
}

/// What a world is opened with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// In team order.
    pub players: Vec<Name>,
    /// The team's `with`, or an empty object.
    pub settings: Value,
    /// The run's idea, if it was given one.
    pub idea: Option<Arc<str>>,
}

impl Setup {
    /// For these players, with no settings and no idea.
    pub fn new(players: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { players: players.into_iter().map(Into::into).collect(), settings: serde_json::json!({}), idea: None }
    }
}

/// One player's view of a world.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// For code and templates.
    #[serde(default)]
    pub observation: Value,
    /// The same in words. Without any, the player is shown the observation's JSON.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// A PNG, JPEG, GIF or WebP image, in Base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// A JSON Schema of the moves that it may make now.
    pub space: Value,
    /// A JSON Schema of its observations.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub observation_space: Value,
    /// The move that is made for it after three that are not allowed. Without one, the run fails then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<Value>,
}

/// What came of a move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transition {
    /// The mover's, after the move.
    pub observation: Value,
    /// The mover's.
    pub reward: f64,
    /// Whether it has reached an end by the rules.
    pub terminated: bool,
    /// Whether it was cut short, as by a limit of time.
    pub truncated: bool,
    /// What other players gain by it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rewards: BTreeMap<Name, f64>,
}

/// Something beside its move that a player can do in a world.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, for a model.
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for the object of its arguments.
    pub parameters: Value,
    /// A read is answered at once. A write is made at the barrier, before its player's move.
    #[serde(default)]
    pub writes: bool,
}

/// What has happened in a world, with its secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Narration {
    /// In words. The last is the run's report.
    pub text: String,
    /// For the console to draw.
    pub scenes: Vec<Scene>,
}

/// The data of the message that tells a player that it is its turn. A move's templates see it as `view`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observation {
    /// What the world shows it.
    #[serde(flatten)]
    pub view: View,
    /// What it has gained since it was last told.
    pub reward: f64,
    /// What its writes gave, and why any of them was refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<String>,
    /// Why its latest moves were refused, if they were.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// The calls that it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
}
