//! One model call, with its retries. Each try is reserved and settled by itself.

use std::{sync::Arc, time::Duration};

use super::{
    ActionError, Signal,
    error::Trouble,
    work::{Attempt, Work, stale},
};
use crate::{
    answer::Reply,
    budget::Bill,
    message::Name,
    model::{ModelError, ModelRequest},
    protocol::{Call, Ending, Reason, StepKey, StepValue},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait is as good as down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

/// How many tries may end in this error. A lost answer is paid for; a wait that the provider names is likely to help.
fn tries_allowed(error: &ModelError) -> u32 {
    match error {
        ModelError::Lost(_) => 3,
        ModelError::Busy { retry_after: None, .. } => 6,
        ModelError::Busy { retry_after: Some(wait), .. } if *wait <= LONGEST_RETRY_AFTER => 12,
        _ => 1,
    }
}

pub(super) async fn call(
    work: &Arc<Work>,
    key: StepKey,
    action: &Name,
    request: ModelRequest,
) -> Result<Reply, ActionError> {
    let (call, request) = (Call { model: request.model.clone(), bound: request.bound() }, Arc::new(request));
    let (mut tries, mut lost) = (0, 0);
    loop {
        let error =
            match work.step(key, action.clone(), Some(call.clone()), attempt(work.clone(), request.clone())).await? {
                Ok(StepValue::Reply(reply)) => return Ok(reply),
                Ok(_) => return Err(stale()),
                Err(error) => error,
            };
        let count = if matches!(error, ModelError::Lost(_)) { &mut lost } else { &mut tries };
        *count += 1;
        let detail = format!("{}: {error}", call.model);
        if *count >= tries_allowed(&error) {
            let reason = match error {
                ModelError::Rejected(_) => return Err(ActionError::blameless(detail)),
                ModelError::Configuration(_) => Reason::Configuration,
                _ => Reason::Provider,
            };
            return Err(ActionError(Trouble::Halted(Ending::because(reason, detail))));
        }
        (work.stage.signal)(Signal::Notice(format!("{detail}; trying again")));
        // A longer wait that the provider named is kept by the coordinator, for every worker.
        let backoff = FIRST_BACKOFF.mul_f64(f64::from(1 << (*count - 1).min(4)) * (0.75 + fastrand::f64() / 2.0));
        work.rest(tokio::time::sleep(backoff)).await;
    }
}

async fn attempt(work: Arc<Work>, request: Arc<ModelRequest>) -> Attempt<ModelError> {
    let completion = match work.stage.toolkit.provider(&request.model) {
        Ok(provider) => provider.complete(&request).await,
        Err(missing) => Err(ModelError::Configuration(missing)),
    };
    let (bill, retry_after) = match &completion {
        Ok(completion) => (completion.usage.map_or(Bill::Unknown, Bill::Used), None),
        Err(ModelError::Lost(_)) => (Bill::Unknown, None),
        Err(ModelError::Busy { retry_after, .. }) => {
            (Bill::Free, retry_after.filter(|wait| *wait <= LONGEST_RETRY_AFTER))
        }
        Err(_) => (Bill::Free, None),
    };
    let result = completion.map(|completion| StepValue::Reply(completion.reply));
    Attempt { result, bill, retry_after: retry_after.map(|wait| wait.as_millis() as u64) }
}
