//! One model call, with its retries and fallbacks. Each try is reserved and settled by itself.

use std::{
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::Span;

use super::{
    ActionError, Context,
    error::Trouble,
    live,
    work::{Attempt, Stakes, Work, stale},
};
use crate::{
    answer::Reply,
    budget::{Bill, Bound, Charge},
    model::{self, Listener, ModelError, ModelRequest, Shape},
    protocol::{Call, Ending, Reason, StepKey, StepValue},
    team::{ModelName, Team},
    telemetry::spans,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait is as good as down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// How many tries a model gets where another can take its place.
const TRIES_BEFORE_A_FALLBACK: u32 = 2;

/// How many tries may end in this error. A lost answer is paid for; a wait that the provider names is likely to help.
fn tries_allowed(error: &ModelError) -> u32 {
    match error {
        ModelError::Lost(_) => 3,
        ModelError::Busy { retry_after: None, .. } => 6,
        ModelError::Busy { retry_after: Some(wait), .. } if *wait <= LONGEST_RETRY_AFTER => 12,
        _ => 1,
    }
}

/// `request` as it is sent to `model`. An answer takes at most half of a window, so that a prompt has room.
fn addressed(request: &ModelRequest, model: &ModelName, team: &Team, is_capped: bool) -> ModelRequest {
    let window = team.windows.get(model).copied().map(NonZeroU32::get);
    let limits = [
        team.prices.get(model).and_then(|price| price.max_tokens),
        window.filter(|_| !is_capped).map(|window| window.div_ceil(2)),
    ];
    let max_tokens = limits.into_iter().flatten().fold(request.max_tokens, u32::min);
    ModelRequest { model: model.clone(), window, max_tokens, ..request.clone() }
}

/// The step is the same whichever model answers it.
pub(super) async fn call(context: &Context, key: StepKey, request: &ModelRequest) -> Result<Arc<Reply>, ActionError> {
    let team = &context.work.stage.charter.team;
    let is_capped =
        context.action().and_then(|action| action.max_tokens).is_some_and(|own| own.get() == request.max_tokens);
    // No other model's embedding can stand in for one.
    let (mut model, mut fallbacks) =
        (&request.model, team.fallbacks_of(&request.model).iter().filter(|_| request.shape != Shape::Embedding));
    loop {
        let (request, fallback) = (addressed(request, model, team, is_capped), fallbacks.next());
        let error = match overflow(context, &request) {
            Some(overflow) => overflow,
            None => match insist(context, key, Arc::new(request), fallback.is_some()).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            },
        };
        let detail = format!("{model}: {error}");
        let halt = |reason| ActionError(Trouble::Halted(Ending::because(reason, &detail)));
        model = match (error, fallback) {
            (ModelError::Overflow(_), _) => return Err(ActionError(Trouble::Overflow(detail, key))),
            (ModelError::Rejected(_), _) => return Err(ActionError::blameless(detail)),
            (ModelError::Configuration(_), _) => return Err(halt(Reason::Configuration)),
            (_, None) => return Err(halt(Reason::Provider)),
            (_, Some(fallback)) => fallback,
        };
        context.work.notice(format!("{detail}; falling back to {model}"));
    }
}

/// A prompt that probably does not fit is shortened if it can be. Otherwise only a certain overflow is not sent, since
/// the provider knows best, and some would cut the prompt without a word.
fn overflow(context: &Context, request: &ModelRequest) -> Option<ModelError> {
    let window = u64::from(request.window?);
    let is_near = request.likely_tokens() + u64::from(request.max_tokens) > window;
    let is_over = is_near && ((request.is_continued && context.can_summarise()) || request.fewest_tokens() > window);
    is_over.then(|| ModelError::Overflow(format!("the prompt does not fit its window of {window} tokens")))
}

/// Tries one model for as long as its errors allow.
async fn insist(
    context: &Context,
    key: StepKey,
    request: Arc<ModelRequest>,
    has_fallback: bool,
) -> Result<Result<Arc<Reply>, ModelError>, ActionError> {
    let (work, mut call) = (
        &context.work,
        Call { model: request.model.clone(), bound: request.bound(), prompt: Some(request.transcript().into()) },
    );
    call.bound.output += work.stage.toolkit.provider(&request.model).map_or(0, |provider| provider.uncapped_tokens());
    let (mut refused, mut lost) = (0, 0);
    loop {
        let attempt = Try {
            span: context.span.clone(),
            listener: live::listener(context),
            request: request.clone(),
            bound: call.bound,
            number: refused + lost + 1,
        };
        let error =
            match work.step(key, context.action_name(), Stakes::Money(call.clone()), attempt.make(work.clone())).await?
            {
                Ok(StepValue::Reply(reply)) => return Ok(Ok(reply)),
                Ok(StepValue::Overflow(message)) => return Ok(Err(ModelError::Overflow(message))),
                Ok(_) => return Err(stale()),
                Err(error) => error,
            };
        work.log(&format!("a call to {} failed: {}", call.model, error.kind()));
        let count = if matches!(error, ModelError::Lost(_)) { &mut lost } else { &mut refused };
        *count += 1;
        let is_mended = matches!(error, ModelError::Busy { retry_after: Some(Duration::ZERO), .. });
        let most = if has_fallback && !is_mended { TRIES_BEFORE_A_FALLBACK } else { u32::MAX };
        if *count >= tries_allowed(&error).min(most) {
            return Ok(Err(error));
        }
        work.notice(format!("{}: {error}; trying again", call.model));
        // A longer wait that the provider named is kept by the coordinator, for every worker.
        let backoff = FIRST_BACKOFF.mul_f64(f64::from(1 << (*count - 1).min(4)) * (0.75 + fastrand::f64() / 2.0));
        work.rest(tokio::time::sleep(backoff)).await;
    }
}

struct Try {
    /// The action's.
    span: Span,
    listener: Listener,
    request: Arc<ModelRequest>,
    bound: Bound,
    /// From 1.
    number: u32,
}

impl Try {
    async fn make(self, work: Arc<Work>) -> Attempt<ModelError> {
        let Self { span: parent, listener, request, bound, number } = self;
        let (provider, began) = (work.stage.toolkit.provider(&request.model), Instant::now());
        let server = provider.as_ref().ok().filter(|_| !parent.is_disabled()).and_then(|provider| provider.server());
        let span = work.tracer().chat(&parent, &request, number, server);
        let completion = match provider {
            Ok(provider) => model::complete(&**provider, &request, &listener).await,
            Err(missing) => Err(ModelError::Configuration(missing)),
        };
        let bill = match &completion {
            Ok(completion) => completion.usage.map_or(Bill::Unknown, Bill::Used),
            Err(error) => listener.bill_of_failure(matches!(error, ModelError::Lost(_))),
        };
        let price = work.stage.charter.team.prices.get(&request.model);
        let cost = bill.charge(price, Charge::worst_case(price, bound)).usd;
        spans::answered(&span, &completion, listener.model(), bill, price.map(|_| cost));
        work.slot.meter.call(&request.model, began.elapsed(), bill.usage(), cost);
        let retry_after = match &completion {
            Err(ModelError::Busy { retry_after, .. }) => retry_after.filter(|wait| *wait <= LONGEST_RETRY_AFTER),
            _ => None,
        };
        let result = match completion {
            Ok(completion) => Ok(StepValue::Reply(completion.reply.into())),
            // What the action does next depends on this, so it is recorded like a reply.
            Err(ModelError::Overflow(message)) => Ok(StepValue::Overflow(message)),
            Err(error) => Err(error),
        };
        Attempt { result, bill, retry_after: retry_after.map(|wait| wait.as_millis() as u64) }
    }
}
