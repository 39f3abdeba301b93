//! One attempt at a turn or job, and the recording of its steps.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::task::JoinError;

use super::{ActionError, Signal, Stage, slot::Slot};
use crate::{
    budget::Bill,
    message::{Message, Name},
    protocol::{
        Call, Digest, Lease, Millis, Report, Request, Response, StepKey, StepValue, TraceParent, WorkId, Writes,
    },
    team::Role,
    telemetry::spans::Tracer,
};

const NOTICEABLE_MS: Millis = 2_000;

pub(super) struct Work {
    pub(super) stage: Arc<Stage>,
    pub(super) lease: Lease,
    pub(super) id: WorkId,
    pub(super) turn_span: Option<TraceParent>,
    pub(super) slot: Slot,
    pub(super) scratch: Mutex<Scratch>,
    /// Held while a question is open.
    pub(super) floor: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
pub(super) struct Scratch {
    occurrences: HashMap<Digest, u32>,
    /// The steps of the action that is running.
    pub(super) steps: Vec<StepKey>,
    pub(super) files: Writes,
    pub(super) report: Option<Report>,
    /// Whether the action has rendered a template that may print the history, and the summary that it has made of that.
    pub(super) has_shown_history: bool,
    pub(super) summary: Option<Arc<Message>>,
    /// The working memory.
    pub(super) notes: Vec<String>,
    /// The calls of tools that changed the world, which nothing takes back.
    pub(super) deeds: Vec<String>,
    /// The messages that the action's model has sent with a tool.
    pub(super) outbox: Vec<Letter>,
    /// Under an approval gate: what `remember` is to store once the result is accepted.
    pub(super) memories: Vec<String>,
    /// Under an approval gate: the model's last usable answer, and a person's text to use in its place.
    pub(super) draft: Option<Draft>,
    pub(super) edit: Option<Draft>,
}

impl Scratch {
    /// Goes back to `before` but for the summary, so that an action which runs again finds its finished steps.
    pub(super) fn rewind(&mut self, before: &Self) {
        *self = Self { summary: self.summary.take(), has_shown_history: false, ..before.clone() };
    }

    /// What a model that tries again must know.
    pub(super) fn deeds_in_words(&self) -> String {
        self.deeds
            .iter()
            .fold(String::new(), |text, deed| format!("{text}\nThis was already called, and stands: {deed}"))
    }
}

/// An answer as a person would edit it, with the first step of the question that it answers.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) question: StepKey,
    pub(super) text: String,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Letter {
    pub(super) to: Name,
    pub(super) text: String,
    /// For a write to a world, its name and arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) call: Option<serde_json::Value>,
}

/// What a step may cost, and what a second attempt may do to the world.
#[derive(Clone)]
pub(super) enum Stakes {
    None,
    Money(Call),
    /// It must not be taken again after an attempt whose outcome is unknown.
    Once,
}

/// What came of one attempt at a step.
pub(super) struct Attempt<E> {
    pub(super) result: Result<StepValue, E>,
    pub(super) bill: Bill,
    pub(super) retry_after: Option<Millis>,
}

impl Work {
    pub(super) fn role(&self) -> &Role {
        &self.stage.charter.team.roles[self.id.seat as usize]
    }

    pub(super) fn tracer(&self) -> Tracer<'_> {
        Tracer { turn: self.turn_span, team: &self.stage.charter.team, role: self.role() }
    }

    /// Tells whoever follows the run. It may quote a prompt or an answer, so it is not logged.
    pub(super) fn notice(&self, notice: String) {
        (self.stage.signal)(Signal::Notice(notice));
    }

    pub(super) fn log(&self, text: &str) {
        let run = self.stage.charter.run;
        tracing::info!(%run, role = &*self.role().name, round = self.id.round, trace_id = run.trace_id(), "{text}");
    }

    /// The key of the next step that asks for `request`.
    pub(super) fn key(&self, request: &impl serde::Serialize) -> StepKey {
        let request = Digest::of(&(&self.role().name, request));
        let mut scratch = self.scratch.lock();
        let count = scratch.occurrences.entry(request).or_default();
        let key = StepKey { request, occurrence: std::mem::replace(count, *count + 1) };
        scratch.steps.push(key);
        key
    }

    /// The key of a step that takes effect. That is a fact, and no failure of its action makes it worth taking again.
    pub(super) fn lasting_key(&self, request: &impl serde::Serialize) -> StepKey {
        let key = self.key(request);
        self.scratch.lock().steps.retain(|step| *step != key);
        key
    }

    pub(super) async fn rest<T>(&self, wait: impl Future<Output = T>) -> T {
        self.slot.rest(&self.stage, self.lease, wait).await
    }

    /// Gives the step's recorded value, or else makes one `attempt` at it and has that recorded.
    ///
    /// It runs as a task of its own. What has been granted is then always settled, even if the work is taken away.
    pub(super) async fn step<E: Send + 'static>(
        self: &Arc<Self>,
        key: StepKey,
        action: Name,
        stakes: Stakes,
        attempt: impl Future<Output = Attempt<E>> + Send + 'static,
    ) -> Result<Result<StepValue, E>, ActionError> {
        self.slot.take(&self.stage, self.lease).await;
        let (work, once) = (self.clone(), matches!(stakes, Stakes::Once));
        let call = if let Stakes::Money(call) = stakes { Some(call) } else { None };
        let task = async move {
            let (stage, lease) = (&work.stage, work.lease);
            let (begin, _permit) = loop {
                let permit = if call.is_some() { stage.capacity.calls.acquire().await.ok() } else { None };
                match stage
                    .request(Request::Begin { lease, key, action: action.clone(), call: call.clone(), once })
                    .await
                {
                    (_, Response::Recorded(value)) => return Ok(Ok(value)),
                    (id, Response::Granted) => break (id, permit),
                    (_, Response::Later(wait)) => {
                        drop(permit);
                        if let Some(call) = call.as_ref().filter(|_| wait >= NOTICEABLE_MS) {
                            work.notice(format!("{}: waiting for its rate limit", call.model));
                        }
                        work.rest(tokio::time::sleep(Duration::from_millis(wait))).await;
                    }
                    _ => return Err(stale()),
                }
            };
            let attempt = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(attempt)).await;
            let (bill, retry_after) =
                attempt.as_ref().map_or((Bill::Unknown, None), |attempt| (attempt.bill, attempt.retry_after));
            let own = attempt.map(|attempt| attempt.result).map_err(|panic| ActionError::panicked(&*panic));
            let result = own.as_ref().ok().and_then(|own| own.as_ref().ok()).map(|value| (lease, key, value.clone()));
            match stage.request(Request::Settle { begin, bill, retry_after, result }).await.1 {
                Response::Settled(Some(first)) => Ok(Ok(first)),
                Response::Settled(None) => own,
                _ => Err(stale()),
            }
        };
        tokio::spawn(task).await.unwrap_or_else(|error| Err(lost_task(error)))
    }
}

/// The work is no longer this attempt's, so nobody will read the error.
pub(super) fn stale() -> ActionError {
    ActionError::blameless("the work was taken away")
}

pub(super) fn lost_task(error: JoinError) -> ActionError {
    error.try_into_panic().map_or_else(|_| stale(), |panic| ActionError::panicked(&*panic))
}
