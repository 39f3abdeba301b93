//! A player's side of a world.

use serde_json::{Value, json};

use super::READ;
use crate::{
    action::{
        ActionError, Context, Job,
        work::{Letter, stale},
    },
    message::{Message, OBSERVE},
    world::{Observation, referee::Deed},
};

impl Context {
    /// What the team's world last told this role, unless the role has moved since.
    #[must_use]
    pub fn view(&self) -> Option<Observation> {
        self.open_observation()?.data_as().ok()
    }

    pub(in crate::action) fn open_observation(&self) -> Option<&Message> {
        let world = &self.work.stage.charter.team.world.as_ref()?.role;
        let is_observation = |message: &Message| message.sent_from == *world && message.cause_by == OBSERVE;
        // An earlier answer of this turn is not published, so it is no move.
        let is_move = |message: &Message| {
            message.round < self.round() && message.sent_from == self.role().name && message.send_to.contains(world)
        };
        self.history().rfind(|message| is_observation(message) || is_move(message)).filter(|last| is_observation(last))
    }

    /// The view, where the action is a move.
    pub(in crate::action) fn view_of_move(&self) -> Option<Observation> {
        self.action().filter(|action| self.work.stage.charter.team.is_move(action)).and_then(|_| self.view())
    }
}

/// A write goes to the world with the turn's move. A read is a job for the world's role, wherever that is.
pub(in crate::action) async fn call(
    context: &Context,
    name: &str,
    writes: bool,
    arguments: &Value,
) -> Result<Result<String, String>, ActionError> {
    let team = &context.work.stage.charter.team;
    let to = team.world.as_ref().ok_or_else(stale)?.role.clone();
    if writes {
        let (text, call) = (format!("{name} {arguments}"), Some(json!({ "name": name, "arguments": arguments })));
        context.work.scratch.lock().outbox.push(Letter { to, text, call });
        return Ok(Ok("It will be made just before your move. You are told what it gave on your next turn.".into()));
    }
    let deed = Deed { role: context.role().name.clone(), call: Some(name.into()), action: arguments.clone() };
    let seat = (0..).zip(&team.roles).find_map(|(seat, role)| (role.name == to).then_some(seat));
    context.jobs([Job { seat, ..Job::new(READ, name, &deed)? }]).await?.pop().ok_or_else(stale)
}
