//! What a template sees. Everything is a view: rendering costs what the template reads, not what the role knows.

use std::{fmt, sync::Arc};

use minijinja::{
    Value,
    value::{Enumerator, Object, ObjectRepr, Serde},
};
use serde_json::Value as Json;

use super::{Seat, Team};
use crate::message::Message;

/// The variables of templates. Those from `item` on are defined only in a job, a task or a move, after `recall` or in `remember`.
pub(super) const NAMES: &[&str] = &[
    "idea", "round", "role", "news", "history", "notes", "item", "after", "task", "view", "memories", "answer", "data",
];

/// A list of messages in two shared parts, so that a long history is never copied to add a few.
#[derive(Clone, Debug, Default)]
pub(crate) struct Messages {
    pub(crate) head: Arc<Vec<Arc<Message>>>,
    pub(crate) tail: Option<Arc<Vec<Arc<Message>>>>,
}

impl Messages {
    pub(crate) fn tail(&self) -> &[Arc<Message>] {
        self.tail.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.head.iter().chain(self.tail()).map(|message| &**message)
    }

    /// The messages that `summary` does not stand for, each with its place.
    pub(crate) fn after(&self, summary: Option<&Message>) -> impl Iterator<Item = (usize, &Arc<Message>)> {
        let rest = self.head.iter().chain(self.tail()).enumerate().skip(summary.and_then(Message::covers).unwrap_or(0));
        rest.filter(|(_, message)| message.covers().is_none())
    }
}

impl Object for Messages {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let index = key.as_usize()?;
        let message = self.head.get(index).or_else(|| self.tail().get(index - self.head.len()))?;
        Some(Value::from_dyn_object(message.clone()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.head.len() + self.tail().len())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Variables {
    pub(crate) team: Arc<Team>,
    pub(crate) seat: Seat,
    pub(crate) idea: Arc<str>,
    pub(crate) round: u32,
    pub(crate) news: Messages,
    pub(crate) history: Messages,
    /// What a template sees in place of the oldest part of the history.
    pub(crate) summary: Option<Arc<Message>>,
    /// The working memory.
    pub(crate) notes: Vec<String>,
    /// An object whose fields are further variables.
    pub(crate) extra: Json,
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        Some(match key {
            _ if let Some(value) = self.extra.get(key) => Serde(value).into(),
            "idea" => self.idea.clone().into(),
            "round" => self.round.into(),
            "notes" => self.notes.iter().map(String::as_str).collect(),
            "role" => Value::from_object(RoleView(self.clone())),
            "news" => Value::from_object(self.news.clone()),
            "history" => Value::from_object(self.summary.as_ref().map_or_else(
                || self.history.clone(),
                |summary| {
                    let rest = self.history.after(Some(summary)).map(|(_, message)| message);
                    Messages { head: Arc::new([summary].into_iter().chain(rest).cloned().collect()), tail: None }
                },
            )),
            _ => return None,
        })
    }
}

/// Has a role's fields, and prints as its name.
#[derive(Debug)]
struct RoleView(Arc<Variables>);

impl Object for RoleView {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let role = &self.0.team.roles[self.0.seat as usize];
        let text = match key.as_str()? {
            "name" => Some(&*role.name),
            "profile" => role.profile.as_deref(),
            "goal" => role.goal.as_deref(),
            "constraints" => role.constraints.as_deref(),
            _ => return None,
        };
        Some(text.unwrap_or_default().into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&["name", "profile", "goal", "constraints"])
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.team.roles[self.0.seat as usize].name)
    }
}

impl Object for Message {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "content" => self.content.clone().into(),
            "data" => DataView { message: self.clone(), path: Vec::new() }.into_value()?,
            "cause_by" => (*self.cause_by).into(),
            "sent_from" => (*self.sent_from).into(),
            "send_to" => self.send_to.iter().map(|address| &**address).collect(),
            "round" => self.round.into(),
            _ => return None,
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&["round", "sent_from", "cause_by", "send_to", "content", "data"])
    }
}

/// A list or object somewhere inside a message's data.
#[derive(Debug)]
struct DataView {
    message: Arc<Message>,
    path: Vec<Value>,
}

impl DataView {
    fn json(&self) -> Option<&Json> {
        self.path.iter().try_fold(&self.message.data, |json, key| match key.as_str() {
            Some(field) => json.get(field),
            None => json.get(key.as_usize()?),
        })
    }

    fn into_value(self) -> Option<Value> {
        match self.json()? {
            Json::Array(_) | Json::Object(_) => Some(Value::from_object(self)),
            scalar => Some(Serde(scalar).into()),
        }
    }
}

impl Object for DataView {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.json().is_some_and(Json::is_array) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let path = self.path.iter().chain([key]).cloned().collect();
        Self { message: self.message.clone(), path }.into_value()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.json() {
            Some(Json::Array(items)) => Enumerator::Seq(items.len()),
            Some(Json::Object(fields)) => Enumerator::Values(fields.keys().map(Value::from).collect()),
            _ => Enumerator::Empty,
        }
    }
}
