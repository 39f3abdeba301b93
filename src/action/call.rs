//! One model call, with its retries. Each try is reserved and settled by itself.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::Span;

use super::{
    ActionError, Context,
    error::Trouble,
    work::{Attempt, Work, stale},
};
use crate::{
    answer::Reply,
    budget::{Bill, Bound, Charge},
    model::{ModelError, ModelRequest},
    protocol::{Call, Ending, Reason, StepKey, StepValue},
    telemetry::spans,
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

pub(super) async fn call(context: &Context, key: StepKey, request: ModelRequest) -> Result<Reply, ActionError> {
    let (call, request) = (Call { model: request.model.clone(), bound: request.bound() }, Arc::new(request));
    let (work, mut tries, mut lost) = (&context.work, 0, 0);
    loop {
        let attempt = attempt(work.clone(), context.span.clone(), request.clone(), call.bound, tries + lost + 1);
        let error = match work.step(key, context.action_name(), Some(call.clone()), attempt).await? {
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
        work.notice(format!("{detail}; trying again"));
        // A longer wait that the provider named is kept by the coordinator, for every worker.
        let backoff = FIRST_BACKOFF.mul_f64(f64::from(1 << (*count - 1).min(4)) * (0.75 + fastrand::f64() / 2.0));
        work.rest(tokio::time::sleep(backoff)).await;
    }
}

async fn attempt(
    work: Arc<Work>,
    parent: Span,
    request: Arc<ModelRequest>,
    bound: Bound,
    number: u32,
) -> Attempt<ModelError> {
    let (provider, began) = (work.stage.toolkit.provider(&request.model), Instant::now());
    let server = provider.as_ref().ok().filter(|_| !parent.is_disabled()).and_then(|provider| provider.server());
    let span = work.tracer().chat(&parent, &request, number, server);
    let completion = match provider {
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
    let price = work.stage.charter.team.prices.get(&request.model);
    let cost = bill.charge(price, Charge::worst_case(price, bound)).usd;
    spans::answered(&span, &completion, price.map(|_| cost));
    work.slot.meter.call(&request.model, began.elapsed(), bill.usage(), cost);
    let result = completion.map(|completion| StepValue::Reply(completion.reply));
    Attempt { result, bill, retry_after: retry_after.map(|wait| wait.as_millis() as u64) }
}
