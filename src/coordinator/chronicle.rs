//! A second fold of the journal, for people: it keeps what the run's state has no more use for.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::{Change, State};
use crate::{
    budget::{Usage, Usd},
    message::{Message, NARRATE, Name},
    protocol::{JobId, Patch, Record, Reservation, Shift, StepValue, Ticket, WorkId},
    team::Seat,
};

/// A message's sender, cause and addresses.
type Kind = (Name, Name, Arc<[Name]>);

/// All that a run has done. Its lists only ever grow at their ends. Times are in milliseconds since 1970.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Chronicle {
    /// The published messages. Those of one round are in the order in which their turns finished.
    pub messages: Vec<Arc<Message>>,
    /// The complete rounds.
    pub rounds: Vec<Round>,
    /// Each try at a step, in the order in which they ended.
    pub steps: Vec<Step>,
    /// Each scene of its world: the message that holds it, and its place there.
    scenes: Vec<(Arc<Message>, usize)>,
    open_stints: Vec<Stint>,
    open_steps: HashMap<Ticket, Step>,
    prompts: Vec<Prompt>,
    last_prompts: HashMap<Seat, usize>,
    kinds: IndexMap<Kind, Arc<Message>>,
}

#[derive(Debug)]
struct Prompt {
    /// The place of the one that it changes.
    earlier: Option<usize>,
    patch: Patch,
    quoted: Vec<Arc<str>>,
}

/// A complete round.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Round {
    /// From 1.
    pub number: u32,
    /// Its turns and jobs, in the order in which they finished. The barrier waited for the last.
    pub stints: Vec<Stint>,
    /// The files that it wrote.
    pub changes: Vec<Change>,
}

/// A turn or job, as a worker did it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stint {
    /// The role's name.
    pub role: Name,
    /// For a job, its id.
    pub job: Option<Name>,
    /// The worker's [name](crate::Presence::name).
    pub worker: u32,
    /// When it was handed out.
    pub began: u64,
    /// When it was reported.
    pub ended: u64,
}

/// One try at a model call, a command or a tool.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The round.
    pub round: u32,
    /// The role's name.
    pub role: Name,
    /// The action's name.
    pub action: Name,
    /// For a job, its id.
    pub job: Option<Name>,
    /// For a model call, the model.
    pub model: Option<Name>,
    /// When it was granted.
    pub began: u64,
    /// When it was settled.
    pub ended: u64,
    /// Its tokens.
    pub usage: Usage,
    /// What it was charged, where its model has a price.
    #[serde(skip)]
    pub cost: Option<Usd>,
    #[serde(skip)]
    prompt: Option<usize>,
    #[serde(skip)]
    value: Option<StepValue>,
}

impl Step {
    /// What it gave, in words. A try that failed has none.
    #[must_use]
    pub fn answer(&self) -> Option<String> {
        match self.value.as_ref()? {
            StepValue::Reply(reply) => Some(reply.transcript()),
            StepValue::Data(data) => Some(format!("{data:#}")),
            _ => None,
        }
    }
}

impl Chronicle {
    /// What one of its steps showed to a model.
    #[must_use]
    pub fn prompt(&self, step: &Step) -> Option<String> {
        let chain: Vec<usize> =
            std::iter::successors(Some(step.prompt?), |place| self.prompts[*place].earlier).collect();
        let prompts = chain.into_iter().rev().map(|place| &self.prompts[place]);
        Some(prompts.fold(String::new(), |text, prompt| prompt.patch.apply(&text, &prompt.quoted)))
    }

    /// The [`Scene`](crate::world::Scene)s that its world has shown, in order.
    pub fn scenes(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.scenes.iter().map(|(message, place)| &message.data["scenes"][place])
    }

    /// The latest message for each sender, cause and set of addresses.
    pub fn traffic(&self) -> impl Iterator<Item = &Message> {
        self.kinds.values().map(|message| &**message)
    }

    /// `state` does not have `record` in it yet.
    pub(crate) fn before(&mut self, state: &State, record: &Record) {
        let job_id = |job: JobId| Some(state.graphs.get(job.graph as usize)?.job(job.index).id.clone());
        let names = |work: WorkId| (state.role(work.seat).name.clone(), work.job.and_then(job_id));
        let stint = |(role, job), &Shift(worker, began, took)| Stint {
            role,
            job,
            worker,
            began,
            ended: began.saturating_add(took),
        };
        match record {
            Record::Resumed { .. } => self.last_prompts.clear(),
            Record::Reserved(Reservation { ticket, work, call, at, action, prompt, .. }) => {
                let ((role, job), model) = (names(*work), call.as_ref().map(|call| &call.model));
                let prompt = prompt.clone().map(|patch| {
                    let earlier = self.last_prompts.insert(work.seat, self.prompts.len());
                    self.prompts.push(Prompt {
                        earlier,
                        quoted: patch.quoted(&state.memories[work.seat as usize].history),
                        patch,
                    });
                    self.prompts.len() - 1
                });
                let cost = model.and_then(|model| state.charter.team.prices.get(model)).map(|_| Usd::ZERO);
                let (round, action, model) = (work.round, action.clone(), model.map(|model| model.as_name().clone()));
                let step = Step {
                    round,
                    role,
                    action,
                    job,
                    model,
                    began: *at,
                    ended: *at,
                    usage: Usage::default(),
                    cost,
                    prompt,
                    value: None,
                };
                self.open_steps.insert(*ticket, step);
            }
            Record::Settled { ticket, bill, charge, value, at } => {
                let Some(step) = self.open_steps.remove(ticket) else { return };
                let cost = step.cost.map(|_| charge.usd);
                self.steps.push(Step { ended: *at, usage: bill.usage(), cost, value: value.clone(), ..step });
            }
            Record::JobDone { job, shift, .. } => {
                let work = state.graphs.get(job.graph as usize).map(|graph| graph.work(*job));
                self.open_stints.extend(work.map(|work| stint(names(work), shift)));
            }
            Record::TurnDone { role, shift, .. } => {
                self.open_stints.extend(shift.iter().map(|shift| stint((role.clone(), None), shift)));
            }
            Record::RoundClosed { .. } => {
                let stints = self.open_stints.drain(..).collect();
                self.rounds.push(Round { number: state.round, stints, changes: state.files.changes() });
            }
            _ => {}
        }
    }

    /// `state` has `record` in it.
    pub(crate) fn after(&mut self, state: &State, record: &Record) {
        for message in state.published_by(record) {
            self.kinds.insert(
                (message.sent_from.clone(), message.cause_by.clone(), message.send_to.clone()),
                message.clone(),
            );
            if message.cause_by == NARRATE
                && state.charter.team.world.as_ref().is_some_and(|world| world.role == message.sent_from)
            {
                let count = message.data["scenes"].as_array().map_or(0, Vec::len);
                self.scenes.extend((0..count).map(|place| (message.clone(), place)));
            }
            self.messages.push(message);
        }
    }
}
