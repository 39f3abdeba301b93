//! The journal's records. A run's whole state is a fold over them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Call, Decision, Digest, Graph, JobId, JobResult, Millis, Patch, Proposal, RunId, StepKey, StepValue, Ticket,
    TurnResult, WorkId, Writes,
};
use crate::{
    budget::{Bill, Charge, Limits, Worth},
    message::{Name, is_default},
    team::Team,
};

/// What is fixed when a run starts. The team names all its models, and holds their prices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Charter {
    pub(crate) run: RunId,
    pub(crate) idea: Arc<str>,
    pub(crate) team: Arc<Team>,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// No role had news.
    Idle,
    /// The last round was taken.
    Rounds,
    /// The next call did not fit the budget.
    Budget,
    /// An action failed, or the team reports that its result is no good.
    Failed,
    /// It was asked to stop by its own process, as with Ctrl-C.
    Interrupted,
    /// It was asked to stop from elsewhere.
    Cancelled,
    /// A provider is down, or its account is out of credit.
    Provider,
    /// A key, an endpoint or a model's name is wrong.
    Configuration,
    /// The journal or the run's files could not be written.
    Storage,
    /// Another process resumed it.
    TakenOver,
    /// A replay needed a step that the journal does not hold.
    Diverged,
    /// It waits for a person.
    Waiting,
}

impl Reason {
    /// Its name in JSON.
    #[must_use]
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Rounds => "rounds",
            Self::Budget => "budget",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Cancelled => "cancelled",
            Self::Provider => "provider",
            Self::Configuration => "configuration",
            Self::Storage => "storage",
            Self::TakenOver => "taken_over",
            Self::Diverged => "diverged",
            Self::Waiting => "waiting",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) detail: Option<String>,
    /// For the budget: what ran out was the allowance of tokens on models with no price, and not the money.
    #[serde(default)]
    pub(crate) short_of_tokens: bool,
}

impl Ending {
    pub(crate) fn because(reason: Reason, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..reason.into() }
    }
}

impl From<Reason> for Ending {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: None, short_of_tokens: false }
    }
}

/// A message from the user to a run that has begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Remark {
    /// Tells a repeat from the same words said again.
    pub(crate) id: u64,
    pub(crate) to: Name,
    pub(crate) text: Arc<str>,
}

/// Leave for a worker to take a step, and the worst case that is charged meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Reservation {
    pub(crate) ticket: Ticket,
    pub(crate) work: WorkId,
    pub(crate) key: StepKey,
    pub(crate) call: Option<Call>,
    pub(crate) charge: Charge,
    pub(crate) at: Millis,
    pub(crate) action: Name,
    /// Whether it may not simply be taken again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) once: bool,
    /// A change to the role's last prompt in this epoch.
    pub(crate) prompt: Option<Patch>,
}

/// The name of the worker that did a turn or job, when it was ordered to, and how long that took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Shift(pub(crate) u32, pub(crate) Millis, pub(crate) Millis);

/// Where a step stood in the run that it is inherited from. The order puts equal requests together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Origin {
    pub(crate) request: Digest,
    pub(crate) round: u32,
    pub(crate) job: Option<u32>,
    pub(crate) occurrence: u32,
    /// Tells apart the steps that agree in all the rest.
    pub(crate) serial: u64,
    #[serde(default)]
    pub(crate) worth: Worth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    /// Always first. Opens round 1.
    Started {
        charter: Arc<Charter>,
        limits: Limits,
        served: bool,
    },
    /// Begins the next epoch.
    Resumed {
        limits: Limits,
        served: bool,
        at: Millis,
    },
    Reserved(Reservation),
    /// Closes a reservation. `value` is absent where the attempt gave nothing.
    Settled {
        ticket: Ticket,
        bill: Bill,
        charge: Charge,
        value: Option<StepValue>,
        at: Millis,
    },
    /// The project that the run is to change.
    Imported(Writes),
    Asked {
        work: WorkId,
        key: StepKey,
        proposal: Proposal,
    },
    Decided {
        work: WorkId,
        key: StepKey,
        decision: Decision,
    },
    /// It is published at the barrier of this round.
    Said {
        round: u32,
        remark: Remark,
    },
    /// A step behind a round that a fork keeps. Only a replay, or a fork of the fork, has a use for it.
    Kept {
        origin: Origin,
        value: StepValue,
    },
    /// A step of an earlier run, which this one may use once.
    Inherited {
        origin: Origin,
        value: StepValue,
    },
    Reused {
        work: WorkId,
        key: StepKey,
        origin: Origin,
    },
    /// Graphs are numbered within their round, in the order of these records.
    Submitted {
        owner: WorkId,
        key: StepKey,
        graph: Arc<Graph>,
    },
    JobDone {
        job: JobId,
        result: JobResult,
        shift: Shift,
    },
    TurnDone {
        role: Name,
        result: Arc<TurnResult>,
        /// A turn that a fork keeps has none.
        shift: Option<Shift>,
    },
    /// The steps that led to a failure are dropped, so that the next attempt asks afresh.
    Forgot {
        work: WorkId,
        steps: Vec<StepKey>,
    },
    /// It is being cancelled, so no server is to take it up if this coordinator dies before the end.
    Released,
    /// The barrier: the round's files commit, and its messages become news.
    RoundClosed {
        at: Millis,
    },
    Ended {
        ending: Ending,
        at: Millis,
    },
}

impl Record {
    /// Whether it must be on disk before anything that follows it is revealed. The rest can be recomputed for nothing.
    pub(crate) fn needs_sync(&self) -> bool {
        matches!(
            self,
            Self::Reserved(_)
                | Self::Settled { .. }
                | Self::Decided { .. }
                | Self::Released
                | Self::Said { .. }
                | Self::Ended { .. }
        )
    }
}
