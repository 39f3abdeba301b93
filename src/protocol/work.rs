//! Steps, jobs and their results, as both the bus and the journal carry them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Digest, Writes};
use crate::{
    answer::Reply,
    budget::Bound,
    message::{Message, Name, is_default},
    team::{ModelName, Seat},
};

/// A step within a turn or job: what was asked, and how often the same had been asked there before.
///
/// A changed request is a new step, repeated samples stay distinct, and steps may run in any order or at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct StepKey {
    pub(crate) request: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) occurrence: u32,
}

/// What a finished step gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepValue {
    Reply(Arc<Reply>),
    /// The provider's words for a prompt that did not fit.
    Overflow(String),
    /// It was under way when its worker died, and may not simply be taken again.
    InDoubt,
    Data(Value),
    Decision(Decision),
}

/// What a person says to a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// A result is published as it is, or a tool is called.
    Accept,
    /// This text takes the place of the model's answer.
    Edit(String),
    /// The action runs again with this comment in its prompts, or the model is given it in place of a tool's result.
    Reject(String),
    /// The answer to a question that asks for text.
    Reply(String),
}

/// What a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Asking {
    /// An action's result, to accept, edit or reject.
    Result,
    /// Whether to make a call of a tool, or to make it again: accept or reject.
    ToolCall,
    /// Whatever it says, to which the answer is a [`Decision::Reply`].
    Text,
}

/// A question, as it is put to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Proposal {
    pub(crate) kind: Asking,
    pub(crate) action: Name,
    pub(crate) content: String,
    pub(crate) editable: Option<String>,
}

/// What a team has to say about its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Report {
    pub(crate) text: String,
    /// A run that ends on this report has failed.
    pub(crate) failing: bool,
}

/// The part of a step that costs money.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Call {
    pub(crate) model: ModelName,
    pub(crate) bound: Bound,
    /// What the model is shown, for people to read later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prompt: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct JobSpec {
    /// The registered code that does it. Without one, it is an item of its action's `for_each`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<Name>,
    /// The role that does it, if that is not the one that submits it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seat: Option<Seat>,
    pub(crate) id: Name,
    pub(crate) input: Value,
    /// The places in the graph of the jobs that must finish first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) after: Vec<u32>,
}

impl JobSpec {
    /// The kind of the job by which code in another language calls its action's model.
    pub(crate) const ASK: &str = "<ask>";
}

/// Jobs that an action submitted together, with what its turn had done by then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Graph {
    /// The action's place among its role's.
    pub(crate) action: u32,
    pub(crate) earlier: Arc<Vec<Arc<Message>>>,
    pub(crate) files: Writes,
    pub(crate) jobs: Vec<JobSpec>,
    /// What a person said against the action's earlier results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) feedback: Option<Arc<str>>,
}

impl Graph {
    /// The kind of its first job.
    pub(crate) fn kind(&self) -> Option<&Name> {
        self.jobs.first()?.kind.as_ref()
    }

    /// Why a team of this many roles cannot run it.
    pub(crate) fn flaw(&self, roles: usize) -> Option<&'static str> {
        if Self::sorted(&self.jobs).is_err() {
            return Some("the jobs wait for each other");
        }
        let is_stray = |job: &JobSpec| job.seat.is_some_and(|seat| seat as usize >= roles);
        self.jobs.iter().any(is_stray).then_some("a job is for a role that the team does not have")
    }

    /// For each job, the jobs that name it in their `after`.
    pub(crate) fn dependents(jobs: &[JobSpec]) -> Vec<Vec<u32>> {
        let mut dependents = vec![Vec::new(); jobs.len()];
        for (index, job) in (0..).zip(jobs) {
            for &earlier in &job.after {
                if let Some(list) = dependents.get_mut(earlier as usize) {
                    list.push(index);
                }
            }
        }
        dependents
    }

    /// The jobs in an order in which each follows those that it comes after, or else the jobs that wait forever.
    pub(crate) fn sorted(jobs: &[JobSpec]) -> Result<Vec<u32>, Vec<u32>> {
        let dependents = Self::dependents(jobs);
        let mut unmet: Vec<usize> = jobs.iter().map(|job| job.after.len()).collect();
        let indexes = || (0..).take(jobs.len());
        let mut sorted: Vec<u32> = indexes().filter(|&index| unmet[index as usize] == 0).collect();
        let mut next = 0;
        while let Some(&done) = sorted.get(next) {
            next += 1;
            for &dependent in &dependents[done as usize] {
                unmet[dependent as usize] -= 1;
                sorted.extend((unmet[dependent as usize] == 0).then_some(dependent));
            }
        }
        if sorted.len() == jobs.len() {
            Ok(sorted)
        } else {
            Err(indexes().filter(|&index| unmet[index as usize] > 0).collect())
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct JobResult {
    pub(crate) output: Arc<Value>,
    #[serde(default, skip_serializing_if = "Writes::is_empty")]
    pub(crate) files: Writes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct TurnResult {
    /// Every answer of the turn, in order. All join the role's history.
    pub(crate) answers: Vec<Arc<Message>>,
    /// How many of them, from the first, came before the last action, and so are not published.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) private: u32,
    #[serde(default, skip_serializing_if = "Writes::is_empty")]
    pub(crate) files: Writes,
    /// What to tell the user when the run ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) report: Option<Report>,
}

impl TurnResult {
    pub(crate) fn published(&self) -> &[Arc<Message>] {
        self.answers.get(self.private as usize..).unwrap_or_default()
    }
}
