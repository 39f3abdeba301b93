//! What a run tells whoever follows it.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    budget::{Limits, Spend},
    message::{Message, Name},
    protocol::{Asking, Decision, Digest, Reason, RunId, StepKey, WorkId},
};

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A message is in the journal. Those of one round come in the order in which their turns finish.
    Message(Arc<Message>),
    /// A turn or job has begun, or has moved on to another action.
    Busy(Activity),
    /// A turn or job has left its worker.
    Rested(ActivityId),
    /// Some of a reply that is being written. It is not journalled, and may be lost on the way.
    Tokens(Arc<Tokens>),
    /// A call was settled. Holds the run's total so far.
    Spent(Spend),
    /// Something that the user should know, such as a retry or a role that no worker serves.
    Notice(String),
    /// Something waits for a person.
    Question(Question),
    /// A question has been answered, here or from another process.
    Decided(QuestionId),
    /// The run was resumed. Only a [`Watch`](crate::Watch) tells of this.
    Resumed,
    /// The run stopped. Only a [`Watch`](crate::Watch) tells of this: a [`Run`](crate::Run) ends instead.
    Stopped(Box<Summary>),
}

/// Tells one question from every other of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuestionId {
    pub(crate) work: WorkId,
    pub(crate) key: StepKey,
}

impl fmt::Display for QuestionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", Digest::of(&(self.work, self.key)).short())
    }
}

/// What waits for a person's [`Decision`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// Which question this is.
    pub id: QuestionId,
    /// What it is about.
    pub kind: Asking,
    /// The role that asks.
    pub role: Name,
    /// The action that asks.
    pub action: Name,
    /// What would be published or called, or else the question itself.
    pub content: String,
    /// The model's last answer, which an edit replaces. Without one, the result cannot be edited.
    pub editable: Option<String>,
}

impl Question {
    /// Whether `decision` is an answer to it.
    ///
    /// # Errors
    /// With what would be.
    pub fn admits(&self, decision: &Decision) -> Result<(), &'static str> {
        match (self.kind, decision) {
            (Asking::Text, Decision::Reply(_)) => Ok(()),
            (Asking::Text, _) => Err("this question wants an answer in words"),
            (_, Decision::Reply(_)) => Err("this question is to be accepted, or rejected with a comment"),
            (_, Decision::Edit(_)) if self.editable.is_none() => {
                Err("there is no single answer of a model to edit; reject it with a comment")
            }
            _ => Ok(()),
        }
    }
}

/// Tells apart the turns and jobs that are under way at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActivityId(pub(crate) WorkId);

/// Who is doing what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// The same until [`Event::Rested`].
    pub id: ActivityId,
    /// The round.
    pub round: u32,
    /// The role's name.
    pub role: Name,
    /// The action's name, once it has taken a step.
    pub action: Option<Name>,
    /// For a job, its id.
    pub job: Option<Name>,
}

/// The next piece of a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tokens {
    /// The turn or job that asked.
    pub activity: ActivityId,
    /// The round.
    pub round: u32,
    /// The role's name.
    pub role: Name,
    /// The action's name.
    pub action: Name,
    /// For a job, its id.
    pub job: Option<Name>,
    /// The same for all the pieces of one reply. A call that is tried again begins afresh, under another.
    pub call: u32,
    /// More of the answer.
    pub text: String,
    /// More of the reasoning, which comes before the answer.
    pub reasoning: String,
}

/// Where a run stands. Its figures cover the whole run, however often it was resumed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The run's id.
    pub run: RunId,
    /// The team's name.
    pub team: Name,
    /// The idea.
    pub idea: Arc<str>,
    /// Why it stopped. `None` while it runs, and after its process died.
    pub reason: Option<Reason>,
    /// More on why, such as the action that failed and its error.
    pub detail: Option<String>,
    /// For [`Reason::Budget`]: what ran out was [`Limits::unpriced_tokens`], and not the money.
    pub short_of_tokens: bool,
    /// What the team had to say about its result.
    pub report: Option<String>,
    /// The rounds that are complete.
    pub rounds: u32,
    /// Its limits.
    pub limits: Limits,
    /// What it has spent.
    pub spend: Spend,
    /// The same by role and model.
    pub spend_by: Vec<(Name, Name, Spend)>,
    /// How many steps it took from the run that it was forked from, for nothing.
    pub reused: u64,
    /// What those steps had cost.
    pub saved: Spend,
    /// How long it has been live, counting the stretches that have come to a stop.
    pub took: Duration,
    /// The roles that have news which they have not yet acted on.
    pub waiting: Vec<Name>,
    /// Whether a person plays in its world against others, so that showing its messages would give the game away.
    pub has_secrets: bool,
    /// The questions that are open.
    pub questions: Vec<Question>,
    /// For a run on an existing project, what it has changed, as a unified diff.
    pub diff: Option<String>,
    /// The paths of the files that it has written.
    pub files: Vec<String>,
    /// Those of them that the user has changed by hand, so that the folder does not hold the team's version.
    pub kept_by_hand: Vec<String>,
    /// The folder that holds them on this host.
    pub out: Option<PathBuf>,
}
