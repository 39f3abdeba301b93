//! The host's own tools. They act on the world, so each call is a step that is taken at most once unasked.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;

use super::{Granted, LONGEST_RESULT, Origin, Outcome};
use crate::{
    action::{
        ActionError, Context, on_pool,
        work::{Attempt, Stakes, stale},
    },
    budget::Bill,
    message::Name,
    model::ToolCall,
    protocol::{Asking, Decision, StepValue},
    team::Action,
    telemetry::spans,
    text::abridged,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// The tools with these names or servers. They are recorded, so that the work asks the same on any worker.
pub(super) async fn listed(context: &Context, names: Vec<Name>) -> Result<Vec<Granted>, ActionError> {
    let (toolkit, request) = (context.work.stage.toolkit.clone(), ("tools", names.clone()));
    let list = async move {
        let wanted = toolkit.tools.iter().filter(|tool| names.iter().any(|name| tool.names().goes_by(name)));
        let granted = wanted.map(|tool| Granted {
            spec: tool.spec.clone(),
            server: tool.server.clone(),
            origin: Origin::Host,
            is_repeatable: tool.is_repeatable,
            needs_approval: tool.needs_approval,
        });
        Ok(granted.collect())
    };
    context.step(&request, list).await
}

pub(super) async fn call(
    context: &Context,
    action: &Action,
    tool: &Granted,
    call: &ToolCall,
) -> Result<Outcome, ActionError> {
    let (work, arguments) = (&context.work, call.arguments.clone().unwrap_or_default());
    let stakes = if tool.is_repeatable { Stakes::None } else { Stakes::Once };
    for doubts in 0u32.. {
        let key = work.lasting_key(&("tool", &tool.server, &call.name, &arguments, &context.feedback, doubts));
        let attempt = attempt(
            context.clone(),
            tool.server.clone(),
            call.clone(),
            action.timeout_s.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64),
        );
        let value = work.step(key, action.name.clone(), stakes.clone(), attempt).await??;
        if !tool.is_repeatable {
            let end = if let StepValue::Data(outcome) = &value {
                format!("gave {outcome}")
            } else {
                "a crash interrupted".into()
            };
            work.scratch.lock().deeds.push(abridged(format!("{} {arguments}, which {end}", call.name), 1_000));
        }
        match value {
            StepValue::Data(outcome) => return Ok(serde_json::from_value(outcome)?),
            StepValue::InDoubt => {}
            _ => break,
        }
        let question = format!(
            "A crash interrupted this call, which may have taken effect. Accept to make it again.\n\n{} {arguments:#}",
            call.name
        );
        if let Decision::Reject(comment) = context.consult(Asking::ToolCall, question).await? {
            return Ok(Err(format!(
                "A crash interrupted this call, and the user chose not to repeat it, and said: {comment}"
            )));
        }
    }
    Err(stale())
}

async fn attempt(context: Context, server: Option<Name>, call: ToolCall, timeout: Duration) -> Attempt<ActionError> {
    let (span, tools) = (context.work.tracer().tool(&context.span, &call), &context.work.stage.toolkit.tools);
    let code =
        tools.iter().find(|tool| tool.spec.name == call.name && tool.server == server).map(|tool| tool.code.clone());
    let result = async {
        let code = code.ok_or_else(|| ActionError::blameless(format!("its worker has no tool `{}`", call.name)))?;
        let running =
            on_pool(AssertUnwindSafe(async move { code(call.arguments.unwrap_or_default()).await }).catch_unwind());
        let outcome = match tokio::time::timeout(timeout, running).await {
            Ok(finished) => finished?.unwrap_or_else(|_| Err("The tool crashed, and may have taken effect.".into())),
            Err(_) => {
                Err(format!("The tool did not answer within {} s, and may still take effect.", timeout.as_secs_f64()))
            }
        };
        // Only what the model will be shown is journalled, with room for the note of what is left out.
        let bounded = |text| abridged(text, LONGEST_RESULT - 64);
        let outcome: Outcome = outcome.map(bounded).map_err(bounded);
        Ok(StepValue::Data(serde_json::to_value(
            outcome.inspect_err(|error| spans::failed(&span, "tool_error", error)),
        )?))
    };
    Attempt { result: result.await, bill: Bill::Free, retry_after: None }
}
