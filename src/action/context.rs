use std::{fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    ActionError, Ask,
    answer::to_json,
    work::{Attempt, Stakes, Work, stale},
};
use crate::{
    budget::Bill,
    message::{ALL, Message, NONE, Name, PLAN},
    protocol::{JobOrder, Report, StepValue},
    role::Observation,
    team::{Action, ModelName, Role, Variables, did_you_mean},
};

/// What an action or job written in Rust can see and do. Cheap to clone.
///
/// The function may be run again from its start, on any worker. Given the same answers it must ask the same things,
/// so whatever is random, timed or done to the outside world belongs in a [`step`](Self::step).
#[derive(Clone)]
pub struct Context {
    pub(super) work: Arc<Work>,
    /// The action's place among its role's. None while the role chooses one.
    pub(super) action: Option<usize>,
    pub(super) observation: Observation,
    pub(super) job: Option<Arc<JobOrder>>,
    /// What a person said against earlier results of the action. It ends every prompt.
    pub(super) feedback: Option<Arc<str>>,
    /// Within a plan, the task at hand.
    pub(super) task: Option<Arc<Value>>,
    /// The span of the action or job.
    pub(super) span: tracing::Span,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("role", self.role().name())
            .field("round", &self.round())
            .finish_non_exhaustive()
    }
}

impl Context {
    /// The run's idea.
    #[must_use]
    pub fn idea(&self) -> &str {
        &self.work.stage.charter.idea
    }

    /// The round, from 1.
    #[must_use]
    pub fn round(&self) -> u32 {
        self.work.id.round
    }

    /// The role that is acting.
    #[must_use]
    pub fn role(&self) -> &Role {
        self.work.role()
    }

    /// The model that [`ask`](Self::ask) calls.
    #[must_use]
    pub fn model(&self) -> Option<&ModelName> {
        self.work.stage.charter.team.model_of(self.role(), self.action())
    }

    /// What this turn observed, in team order.
    pub fn news(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.observation.news.iter()
    }

    /// All that the role has observed or produced, oldest first, with this turn's news and earlier actions.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.observation.history.iter().filter(|message| message.covers().is_none())
    }

    /// The messages in the history that `action` caused.
    pub fn caused_by<'a>(&'a self, action: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        self.history().filter(move |message| message.cause_by == action)
    }

    /// The messages in the history that `role` sent.
    pub fn sent_by<'a>(&'a self, role: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        self.history().filter(move |message| message.sent_from == role)
    }

    /// The last `count` messages of the history, oldest first.
    pub fn recent(&self, count: usize) -> impl DoubleEndedIterator<Item = &Message> {
        self.history().rev().take(count).collect::<Vec<_>>().into_iter().rev()
    }

    /// The data of the latest message in the history that `action` caused.
    ///
    /// # Errors
    /// When there is none, or its data is no `T`.
    pub fn latest<T: DeserializeOwned>(&self, action: &str) -> Result<T, ActionError> {
        let message = self.history().rfind(|message| message.cause_by == action);
        Ok(message.ok_or_else(|| ActionError::new(format!("the role has observed no {action}")))?.data_as()?)
    }

    /// The action's `with`. Where it has none, this reads an empty object.
    ///
    /// # Errors
    /// When that is no `T`.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, ActionError> {
        let empty = Value::Object(serde_json::Map::new());
        let settings =
            self.action().map(|action| &action.with).filter(|settings| !settings.is_null()).unwrap_or(&empty);
        T::deserialize(settings).map_err(|error| ActionError::blameless(format!("in `with`, {error}")))
    }

    /// Renders a Jinja template with the usual variables, and the fields of `extra` as further ones.
    ///
    /// # Errors
    /// When the template is wrong, prints a value that is not there, or runs away.
    pub fn render(&self, template: &str, extra: &impl Serialize) -> Result<String, ActionError> {
        self.render_key("a template", template, to_json(extra)?)
    }

    /// Renders the action's own `prompt`, which lets a team file word what the code asks.
    ///
    /// # Errors
    /// When it has none, or as [`render`](Self::render) fails.
    pub fn prompt(&self, extra: &impl Serialize) -> Result<String, ActionError> {
        let template = self.action().and_then(|action| action.prompt.as_deref());
        self.render_key(
            "`prompt`",
            template.ok_or_else(|| ActionError::blameless("it has no `prompt`"))?,
            to_json(extra)?,
        )
    }

    /// Begins a question for the model. Questions may be awaited one after another or all at once.
    pub fn ask(&self, prompt: impl Into<String>) -> Ask<'_> {
        Ask::new(self, prompt.into())
    }

    /// Runs `effect` and records its result, or gives the result recorded for the same `request` in this turn or job.
    ///
    /// An effect that has finished is never repeated. One that is under way when its process dies is.
    ///
    /// # Errors
    /// When `effect` fails, which is not recorded.
    pub async fn step<T>(
        &self,
        request: &impl Serialize,
        effect: impl Future<Output = Result<T, ActionError>> + Send + 'static,
    ) -> Result<T, ActionError>
    where
        T: Serialize + DeserializeOwned,
    {
        let key = self.work.lasting_key(&("step", to_json(request)?));
        let attempt = async move {
            let result = effect.await.and_then(|value| to_json(&value)).map(StepValue::Data);
            Attempt { result, bill: Bill::Free, retry_after: None }
        };
        match self.work.step(key, self.action_name(), Stakes::None, attempt).await?? {
            StepValue::Data(value) => Ok(serde_json::from_value(value)?),
            _ => Err(stale()),
        }
    }

    /// Sets what the user is told about the result when the run ends. The last action to do so wins; a job cannot.
    pub fn report(&self, report: impl Into<String>) {
        self.work.scratch.lock().report = Some(Report { text: report.into(), failing: false });
    }

    /// The same, for a result that is no good. Unless a later report replaces this one, the run ends as failed.
    pub fn report_failure(&self, report: impl Into<String>) {
        self.work.scratch.lock().report = Some(Report { text: report.into(), failing: true });
    }

    pub(super) fn is_gated(&self) -> bool {
        let approve = &self.work.stage.charter.team.approve;
        !approve.is_empty() && approve.contains(&self.action_name())
    }

    /// Tells whoever follows the run. It is not recorded.
    pub fn notice(&self, notice: &str) {
        self.work.notice(format!("{}, {}: {notice}", self.role().name, self.action_name()));
    }

    /// Why `address` is none that a message can be sent to.
    pub(super) fn check_address(&self, address: &str) -> Result<(), String> {
        let roles = &self.work.stage.charter.team.roles;
        let known = || roles.iter().flat_map(Role::all_addresses).map(|address| &**address).chain([ALL, NONE]);
        if known().any(|known| known == address) {
            Ok(())
        } else {
            Err(format!("no role has the address `{address}`{}", did_you_mean(address, known())))
        }
    }

    /// A message from this role, in this round.
    pub(super) fn message(&self, cause_by: Name, send_to: Arc<[Name]>, content: Arc<str>, data: Value) -> Arc<Message> {
        Arc::new(Message { round: self.round(), sent_from: self.role().name.clone(), cause_by, send_to, content, data })
    }

    pub(super) fn action(&self) -> Option<&Action> {
        self.role().actions.get(self.action?)
    }

    pub(super) fn action_name(&self) -> Name {
        let thinking = if self.role().plans() { PLAN } else { "choosing an action" };
        self.action().map_or_else(|| thinking.into(), |action| action.name.clone())
    }

    pub(super) fn variables(&self, mut extra: Value) -> Variables {
        if let Some(task) = self.task.as_ref().filter(|_| extra.is_null() || extra.is_object()) {
            extra["task"] = Value::clone(task);
        }
        if let Some(told) = self.open_observation().filter(|_| extra.is_null() || extra.is_object()) {
            extra["view"] = told.data.clone();
        }
        let (charter, Observation { news, history, .. }) = (&self.work.stage.charter, self.observation.clone());
        Variables {
            team: charter.team.clone(),
            seat: self.work.id.seat,
            idea: charter.idea.clone(),
            round: self.round(),
            news,
            history,
            summary: self.summary(),
            notes: self.notes(),
            extra,
        }
    }

    pub(super) fn render_key(&self, key: &str, template: &str, extra: Value) -> Result<String, ActionError> {
        if matches!(key, "`prompt`" | "a template") && self.work.stage.templates.reads_history(template) {
            self.work.scratch.lock().has_shown_history = true;
        }
        let rendered = self.work.stage.templates.render(template, self.variables(extra));
        rendered.map_err(|error| ActionError::blameless(format!("in {key}, {error}")))
    }
}
