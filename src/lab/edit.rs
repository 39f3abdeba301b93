//! Changing a team as data, with a model's words in it.

use serde_json::Value;

use crate::{Error, Team};

pub(super) fn team(json: Value) -> Result<Team, Error> {
    serde_json::from_value(json).map_err(|error| Error::Usage(format!("the changed team is not one: {error}")))
}

/// Each action of a team's JSON, with its role and a pointer to it.
pub(super) fn actions(team: &Value) -> impl Iterator<Item = (&Value, &Value, String)> {
    team["roles"].as_array().into_iter().flatten().enumerate().flat_map(|(seat, role)| {
        let actions = role["actions"].as_array().into_iter().flatten().enumerate();
        actions.map(move |(place, action)| (role, action, format!("/roles/{seat}/actions/{place}")))
    })
}

/// The last action that has a prompt, with its role.
pub(super) fn last_call(team: &Value) -> Option<(&Value, &Value)> {
    actions(team).filter(|(_, action, _)| action["prompt"].is_string()).last().map(|(role, action, _)| (role, action))
}

/// `text` with nothing in it that a template would take for a tag, whatever follows it.
pub(super) fn inert(text: &str) -> String {
    let (mut plain, mut letters) = (String::new(), text.chars().peekable());
    while let Some(letter) = letters.next() {
        plain.push(letter);
        plain.extend((letter == '{' && letters.peek().is_none_or(|next| "{%#".contains(*next))).then_some(' '));
    }
    plain
}
