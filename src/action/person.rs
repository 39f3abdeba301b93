//! Putting a question to a person. The wait is journalled, and holds no slot.

use super::{ActionError, Context, work::stale};
use crate::protocol::{Asking, Decision, Proposal, Request, Response, StepKey, StepValue};

impl Context {
    /// Asks the user, at the terminal or through the API, and waits for the answer for as long as it takes.
    ///
    /// # Errors
    /// When the run is stopping.
    pub async fn ask_user(&self, question: impl Into<String>) -> Result<String, ActionError> {
        match self.consult(Asking::Text, question.into()).await? {
            Decision::Reply(text) => Ok(text),
            _ => Err(stale()),
        }
    }

    pub(super) async fn consult(&self, kind: Asking, content: String) -> Result<Decision, ActionError> {
        let proposal = Proposal { kind, action: self.action_name(), content, editable: None };
        self.propose(self.work.lasting_key(&("question", &proposal, &self.feedback)), proposal).await
    }

    /// A turn or job has one question open at a time.
    pub(super) async fn propose(&self, key: StepKey, proposal: Proposal) -> Result<Decision, ActionError> {
        let work = &self.work;
        let asking = async {
            let _floor = work.floor.lock().await;
            work.stage.request(Request::Ask { lease: work.lease, key, proposal }).await
        };
        match work.rest(asking).await.1 {
            Response::Recorded(StepValue::Decision(decision)) => Ok(decision),
            _ => Err(stale()),
        }
    }
}
