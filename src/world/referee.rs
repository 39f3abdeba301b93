//! One turn of a world: the players' moves go in, and a record and the next observations come out.
//!
//! All that one turn hands to the next is in its [`Sitting`], and so in the journal.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Narration, Observation, Scene, Transition, World, WorldError};
use crate::{answer::Schema, message::Name, text::excerpt};

/// How many moves in a row a player has refused before it is passed.
const MOST_REFUSALS: usize = 3;

/// A move, or with a name a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Deed {
    pub(crate) role: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<String>,
    pub(crate) action: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub(crate) deed: Deed,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refused: Option<String>,
    /// Of the move or, where that is refused, of the pass that was made for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outcome: Option<Transition>,
}

/// What a player has not been told yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Unseen {
    reward: f64,
    results: Vec<String>,
    refused: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Minutes {
    pub(crate) steps: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scenes: Vec<Scene>,
    /// Each player's rewards so far.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) returns: BTreeMap<Name, f64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unseen: BTreeMap<Name, Unseen>,
    /// Why it ended before its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) forfeit: Option<String>,
    /// For a world that does not rewind, the one run that may go on from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<crate::protocol::RunId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sitting {
    pub(crate) text: String,
    pub(crate) minutes: Minutes,
    /// None once it is over.
    pub(crate) observations: IndexMap<Name, Observation>,
}

impl Sitting {
    /// The turn that follows this one. The first follows the default, on a world that has just been reset.
    pub(crate) fn next(&self, world: &mut dyn World, players: &[Name], deeds: Vec<Deed>) -> Result<Self, WorldError> {
        let (returns, unseen) = (self.minutes.returns.clone(), self.minutes.unseen.clone());
        let mut minutes = Minutes { returns, unseen, ..Minutes::default() };
        let mut asked: HashMap<&Name, &Observation> = self.observations.iter().collect();
        for deed in deeds {
            let shown = if deed.call.is_some() { asked.get(&deed.role).copied() } else { asked.remove(&deed.role) };
            let entry = match (shown, &deed.call) {
                (None, _) => Entry { deed, refused: Some("it is not this role's turn".into()), outcome: None },
                (Some(_), Some(_)) => minutes.write(world, deed)?,
                (Some(shown), None) => minutes.play(world, deed, shown)?,
            };
            minutes.steps.push(entry);
        }
        let (turn, calls) = (if minutes.forfeit.is_some() { Vec::new() } else { world.turn()? }, world.calls());
        let mut observations = IndexMap::new();
        for role in turn {
            if !players.contains(&role) {
                return Err(WorldError::Broken(format!("it gives the turn to `{role}`, who is not a player")));
            }
            let Unseen { reward, results, refused } = minutes.unseen.remove(&role).unwrap_or_default();
            let mut view = world.observe(&role)?;
            if view.text.is_empty() {
                view.text = view.observation.to_string();
            }
            view.text.extend(results.iter().map(|result| format!("\n{result}")));
            view.text.extend(refused.last().map(|why| format!("\nYour last move was refused: {why}")));
            observations.entry(role).or_insert(Observation { view, reward, results, refused, calls: calls.clone() });
        }
        let Narration { text, scenes } = world.narrate()?;
        minutes.scenes = scenes;
        Ok(Self { text: if text.is_empty() { minutes.in_words() } else { text }, minutes, observations })
    }
}

/// Sets a refusal apart from a fault.
pub(crate) fn allowed<T>(result: Result<T, WorldError>) -> Result<Result<T, String>, WorldError> {
    match result {
        Err(WorldError::Refused(why)) => Ok(Err(why)),
        other => other.map(Ok),
    }
}

pub(crate) fn space(space: &Value) -> Result<Schema, WorldError> {
    Schema::compile(space.clone()).map_err(|why| WorldError::Broken(format!("its space is not a JSON Schema: {why}")))
}

impl Minutes {
    fn write(&mut self, world: &mut dyn World, deed: Deed) -> Result<Entry, WorldError> {
        let name = deed.call.as_deref().unwrap_or_default();
        let result = allowed(world.call(&deed.role, name, &deed.action))?;
        self.unseen.entry(deed.role.clone()).or_default().results.push(match &result {
            Ok(value) => format!("Your call of {name} gave {value}"),
            Err(why) => format!("Your call of {name} was refused: {why}"),
        });
        Ok(Entry { deed, refused: result.err(), outcome: None })
    }

    fn play(&mut self, world: &mut dyn World, deed: Deed, shown: &Observation) -> Result<Entry, WorldError> {
        let role = &deed.role;
        let result = match space(&shown.view.space)?.validate(&deed.action) {
            Ok(()) => allowed(world.step(role, &deed.action))?,
            Err(unfit) => Err(unfit.to_string()),
        };
        let outcome = match (&result, &shown.view.pass) {
            (Ok(outcome), _) => Some(outcome.clone()),
            (Err(why), _) if shown.refused.len() + 1 < MOST_REFUSALS => {
                self.unseen.entry(role.clone()).or_default().refused =
                    [&shown.refused, std::slice::from_ref(why)].concat();
                None
            }
            (Err(_), Some(pass)) => Some(world.step(role, pass)?),
            (Err(why), None) => {
                self.forfeit = Some(format!("{role} made {MOST_REFUSALS} moves that were refused, the last as {why}"));
                None
            }
        };
        for (role, reward) in outcome.iter().flat_map(|it| it.rewards.iter().chain([(role, &it.reward)])) {
            if !reward.is_finite() {
                return Err(WorldError::Broken(format!("it gives a reward of {reward}")));
            } else if *reward != 0.0 {
                *self.returns.entry(role.clone()).or_default() += reward;
                self.unseen.entry(role.clone()).or_default().reward += reward;
            }
        }
        Ok(Entry { deed, refused: result.err(), outcome })
    }

    fn in_words(&self) -> String {
        let line = |Entry { deed: Deed { role, call, action }, refused, outcome }: &Entry| {
            let end = match (refused, outcome) {
                (Some(why), _) => format!(", which is refused: {why}"),
                (None, Some(outcome)) if outcome.terminated => format!(", for {}, which ends it", outcome.reward),
                (None, Some(outcome)) if outcome.truncated => format!(", for {}, and time is up", outcome.reward),
                (None, Some(outcome)) => format!(", for {}", outcome.reward),
                (None, None) => String::new(),
            };
            format!("{role}: {} {}{end}.", call.as_deref().unwrap_or("move"), excerpt(&action.to_string(), 200))
        };
        if self.steps.is_empty() {
            "It begins.".into()
        } else {
            self.steps.iter().map(line).collect::<Vec<_>>().join("\n")
        }
    }
}
