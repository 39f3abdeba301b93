//! What travels on the bus. Any packet may be lost, repeated or late; `proto/README.md` says how each side copes.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Call, Charter, Decision, Digest, Ending, FilePath, Graph, JobResult, JobSpec, Lease, Millis, Proposal, Remark,
    RunId, StepKey, StepValue, TraceParent, TurnResult, WorkId, WorkerId,
};
use crate::{
    budget::Bill,
    event::Tokens,
    message::{Message, Name},
    team::Seat,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Packet {
    Mail(Mail),
    Pulse(Pulse),
    /// Asks every coordinator for a pulse now.
    RollCall,
    /// Asks every worker for its `Presence`.
    Census,
    Presence(Box<Presence>),
    /// Asks a run's coordinator to stop.
    Cancel,
    Say(Remark),
    /// A person's answer to an open question.
    Decide {
        work: WorkId,
        key: StepKey,
        decision: Decision,
    },
    /// For whoever follows the run. It is not journalled.
    Notice(String),
    /// The same.
    Tokens(Arc<Tokens>),
    FromWorker {
        worker: WorkerId,
        body: FromWorker,
    },
    ToWorker {
        epoch: u32,
        body: ToWorker,
    },
}

impl Packet {
    pub(crate) fn order(&mut self) -> Option<&mut Order> {
        if let Self::ToWorker { body: ToWorker::Order(order), .. } = self { Some(order) } else { None }
    }
}

/// What a worker says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Presence {
    /// As a [`Stint`](crate::Stint) gives it. It lasts as long as the worker's process.
    pub name: u32,
    /// The name of its host or pod.
    pub host: String,
    /// The names and profiles that it serves. Empty for all.
    pub roles: Vec<Name>,
    /// Those that it leaves to others.
    pub except: Vec<Name>,
    /// Its turns and jobs, running or waiting for a slot.
    pub busy: u32,
    /// How many it runs at once.
    pub slots: u32,
    /// Whether it is shutting down.
    pub is_leaving: bool,
}

/// A message on its way to the roles that observe it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Mail {
    /// Its place among the messages of its round.
    pub(crate) place: u32,
    /// The seat that sent it, whose history holds it already.
    pub(crate) author: Option<Seat>,
    pub(crate) message: Arc<Message>,
}

/// A coordinator's sign of life, by which workers also find its run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Pulse {
    /// The major version of the wire.
    pub(crate) protocol: u32,
    pub(crate) run: RunId,
    pub(crate) epoch: u32,
    pub(crate) at: Millis,
    /// The last pulse of its epoch.
    pub(crate) ended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum FromWorker {
    Heartbeat(Heartbeat),
    /// The answer to a brief, sent once the worker has subscribed to the mail of `seats`.
    Ready {
        epoch: u32,
        seats: Vec<Seat>,
        /// The guest code that it has, each as `LANGUAGE/NAME`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        code: Vec<Name>,
        slots: u32,
        excuse: Option<String>,
    },
    /// Repeated until it is answered.
    Request {
        id: u64,
        request: Request,
    },
    Report {
        lease: Lease,
        outcome: Outcome,
    },
    /// Something that the user should know.
    Notice(String),
    Leave,
}

/// The answer to a pulse: all that the worker holds, so that the coordinator can repair whatever was lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Heartbeat {
    /// The major version of the wire.
    pub(crate) protocol: u32,
    pub(crate) epoch: u32,
    /// The time on the pulse that it answers.
    pub(crate) pulse: Millis,
    pub(crate) briefed: bool,
    /// The worker is leaving, and wants no more work.
    pub(crate) draining: bool,
    /// Its work in all runs, running or waiting for a slot.
    pub(crate) busy: u32,
    pub(crate) leases: Vec<Lease>,
    /// Those of `leases` that wait for a slot.
    pub(crate) queued: Vec<Lease>,
    /// The requests that were granted and are not yet settled.
    pub(crate) steps: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// May I take this step? One that is `once` is not granted again after an attempt whose outcome is unknown.
    /// Answered by `Recorded`, `Granted` or `Later`.
    Begin { lease: Lease, key: StepKey, action: Name, call: Option<Call>, once: bool },
    /// What came of the step that request `begin` was granted. Answered by `Settled`, also after the lease is gone.
    Settle { begin: u64, bill: Bill, retry_after: Option<Millis>, result: Option<(Lease, StepKey, StepValue)> },
    /// Answered by `Submitted`.
    Submit { lease: Lease, key: StepKey, graph: Arc<Graph> },
    /// Answered by `JobsDone` or `JobsFailed`, whenever that is. Meanwhile the work holds no slot.
    Await { lease: Lease, graph: u32 },
    /// The file as the work sees it, or the content with the given digest. Answered by `File`.
    Read { lease: Lease, path: FilePath, digest: Option<Digest> },
    /// Answered by `Files`, with all that the work sees but has not written itself.
    List { lease: Lease },
    /// Answered by `Recorded` once a person has decided. Meanwhile the work holds no slot.
    Ask { lease: Lease, key: StepKey, proposal: Proposal },
    /// Answered by `Recalled`.
    Recall(Recall),
}

impl Request {
    /// The lease without which the request is pointless.
    pub(crate) fn lease(&self) -> Option<Lease> {
        match self {
            Self::Begin { lease, .. }
            | Self::Submit { lease, .. }
            | Self::Await { lease, .. }
            | Self::Read { lease, .. }
            | Self::List { lease }
            | Self::Ask { lease, .. } => Some(*lease),
            Self::Settle { .. } | Self::Recall(_) => None,
        }
    }
}

/// Asks for what a replica lacks of its role's memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Recall {
    pub(crate) seat: Seat,
    pub(crate) round: u32,
    /// How much of the history it has.
    pub(crate) from: u32,
    /// A graph whose turn's earlier answers it needs.
    pub(crate) graph: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Recalled {
    /// A page of the history, from where it was asked for.
    pub(crate) history: Vec<Arc<Message>>,
    /// With the last page: the round's news, and the graph's earlier answers.
    pub(crate) news: Option<Vec<Arc<Message>>>,
    pub(crate) earlier: Option<Arc<Vec<Arc<Message>>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Response {
    /// The step was finished before.
    Recorded(StepValue),
    Granted,
    /// A rate limit is reached: ask again after this long.
    Later(Millis),
    /// With the value to use instead, if another attempt finished the step first.
    Settled(Option<StepValue>),
    Submitted(u32),
    JobsDone {
        outputs: Vec<Arc<Value>>,
        files: BTreeMap<FilePath, Digest>,
    },
    JobsFailed(String),
    File(#[cfg_attr(test, schemars(with = "Option<crate::published::Binary>"))] Option<Bytes>),
    Files(BTreeMap<FilePath, Digest>),
    Recalled(Recalled),
    /// The lease or round that the request was about is over.
    Stale,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Turn(Arc<TurnResult>),
    Job(JobResult),
    Failed {
        error: String,
        forget: Vec<StepKey>,
    },
    /// Nothing is wrong with the work, but the run cannot go on.
    Halted(Ending),
    Panicked(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToWorker {
    Brief(Brief),
    Order(Order),
    Response { id: u64, response: Response },
    Revoke(Lease),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Brief {
    pub(crate) charter: Arc<Charter>,
    /// No step will be granted, so a worker needs no model to take part.
    pub(crate) replay: bool,
}

/// Work for a replica. It says how much the role knows, and never what.
///
/// Mail is published only from the journal and each piece has its own place, so having the right count of it is
/// having the right mail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Order {
    pub(crate) lease: Lease,
    pub(crate) work: WorkId,
    /// The length of the role's history, with this round's news.
    pub(crate) history: u32,
    pub(crate) news: u32,
    /// The attempt at the role's last turn that committed, if it did so in this epoch.
    pub(crate) previous: Option<Lease>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) job: Option<Arc<JobOrder>>,
    /// Its turn's span. Between processes it travels in a header.
    #[serde(skip)]
    pub(crate) trace: Option<TraceParent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct JobOrder {
    pub(crate) action: u32,
    /// Whether the turn had answers before it submitted the job.
    pub(crate) has_earlier: bool,
    pub(crate) spec: JobSpec,
    pub(crate) after: Vec<Prior>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) feedback: Option<Arc<str>>,
}

/// A job that another comes after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Prior {
    pub(crate) id: Name,
    pub(crate) output: Arc<Value>,
}
