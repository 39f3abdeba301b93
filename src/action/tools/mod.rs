//! The tools that an action is granted, and answering a model's calls of them.
//!
//! Whatever goes wrong with a call is told to the model, in a bounded message, and is no error of the action.

mod built_in;
mod files;
mod outside;

use std::sync::Arc;

use serde_json::Value;

use super::{ActionError, Context, world};
use crate::{
    answer::Schema,
    message::Name,
    model::{Exchange, ModelRequest, Reply, ToolCall, ToolResult, ToolSpec},
    protocol::{Asking, Decision},
    team::{Action, covers, did_you_mean, twin_tools},
    telemetry::spans,
    text::abridged,
    world::Call,
};

const DEFAULT_STEPS: usize = 25;
/// How often in a row one call is made with the same arguments.
const MOST_REPEATS: usize = 3;
/// How many calls one reply may make.
const MOST_CALLS: usize = 32;
/// The bytes of a result that a model is shown.
const LONGEST_RESULT: usize = 32 << 10;
const LEFT_OUT: &str = "[This result is left out, to fit your window.]";

/// What a tool gave, or what went wrong.
type Outcome = Result<String, String>;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
enum Origin {
    BuiltIn,
    Host,
    World { writes: bool },
}

/// A tool as a run has recorded it.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Granted {
    spec: ToolSpec,
    server: Option<Name>,
    origin: Origin,
    is_repeatable: bool,
    needs_approval: bool,
}

/// One conversation's use of tools.
pub(super) struct Kit<'a> {
    context: &'a Context,
    action: &'a Action,
    tools: Vec<Granted>,
    /// The last call, and how often in a row it has been made.
    streak: (Option<(String, Option<Value>)>, usize),
}

impl<'a> Kit<'a> {
    /// Adds the action's tools, and its world's `calls`, to `request`.
    pub(super) async fn grant(
        context: &'a Context,
        action: &'a Action,
        calls: Vec<Call>,
        request: &mut ModelRequest,
    ) -> Result<Self, ActionError> {
        let built_in = built_in::specs().into_iter().filter(|spec| covers(&action.tools, &spec.name));
        let of_world = calls.into_iter().map(|Call { name, description, parameters, writes }| {
            (ToolSpec { name, description, parameters }, Origin::World { writes })
        });
        let mut tools: Vec<Granted> = built_in
            .map(|spec| (spec, Origin::BuiltIn))
            .chain(of_world)
            .map(|(spec, origin)| Granted { spec, server: None, origin, is_repeatable: true, needs_approval: false })
            .collect();
        let others: Vec<Name> = action.hosts_tools().cloned().collect();
        if !others.is_empty() {
            tools.extend(outside::listed(context, others).await?);
        }
        // The shell would otherwise be a way to write unasked.
        let guards_shell = covers(&action.tools, "write_file") && covers(&action.confirm, "write_file");
        for tool in &mut tools {
            tool.needs_approval |= covers(&action.confirm, &tool.spec.name)
                || (guards_shell && tool.spec.name == "shell")
                || tool.server.as_ref().is_some_and(|server| action.confirm.contains(server));
        }
        if let Some(why) = twin_tools(tools.iter().map(|tool| &*tool.spec.name)) {
            return Err(ActionError::blameless(why));
        }
        (request.tools, request.is_continued) = (tools.iter().map(|tool| tool.spec.clone()).collect(), true);
        Ok(Self { context, action, tools, streak: (None, 0) })
    }

    /// Answers the calls in `reply`, in their order, and adds that to `request`. False if the model had been told that
    /// it has no steps left.
    pub(super) async fn answer(&mut self, reply: &Reply, request: &mut ModelRequest) -> Result<bool, ActionError> {
        let most = self.action.max_steps.map_or(DEFAULT_STEPS, |most| most.get() as usize);
        if request.exchanges.len() >= most {
            return Ok(false);
        }
        // Summarising the history would begin the conversation again, and its calls with it.
        self.context.work.scratch.lock().has_shown_history = false;
        let mut results = Vec::new();
        for (place, call) in reply.tool_calls.iter().enumerate() {
            let outcome = if place < MOST_CALLS {
                self.call(call).await?
            } else {
                Err(format!("It was not made: a reply may make {MOST_CALLS} calls."))
            };
            let (is_error, text) = (outcome.is_err(), outcome.unwrap_or_else(|error| error));
            results.push(ToolResult {
                is_error,
                text: if text.is_empty() { "(nothing)".into() } else { abridged(text, LONGEST_RESULT) },
            });
        }
        if let Some(last) = results.last_mut().filter(|_| request.exchanges.len() + 1 == most) {
            last.text += "\n\nThat was your last step. Call no more tools, and give your answer now.";
        }
        request.exchanges.push(Arc::new(Exchange { reply: reply.clone(), results }));
        Ok(true)
    }

    async fn call(&mut self, call: &ToolCall) -> Result<Outcome, ActionError> {
        let same = Some((call.name.clone(), call.arguments.clone()));
        self.streak = (same.clone(), if self.streak.0 == same { self.streak.1 + 1 } else { 1 });
        let (context, names) = (self.context, self.tools.iter().map(|tool| &*tool.spec.name));
        let Some(tool) = self.tools.iter().find(|tool| tool.spec.name == call.name) else {
            return Ok(Err(format!(
                "There is no tool `{}`{}",
                crate::text::excerpt(&call.name, 80),
                did_you_mean(&call.name, names)
            )));
        };
        let Some(arguments) = &call.arguments else {
            return Ok(Err("Its arguments were cut off, or are not a JSON object.".into()));
        };
        // A server whose schema cannot be compiled checks the arguments itself.
        if let Ok(Err(unfit)) = Schema::compile(tool.spec.parameters.clone()).map(|schema| schema.validate(arguments)) {
            return Ok(Err(format!("The call was not made, as {unfit}")));
        } else if self.streak.1 > MOST_REPEATS {
            return Ok(Err(format!(
                "You have made this very call {MOST_REPEATS} times in a row. Do something else, or answer."
            )));
        } else if tool.needs_approval
            && let Decision::Reject(comment) =
                context.consult(Asking::ToolCall, format!("{} {arguments:#}", call.name)).await?
        {
            return Ok(Err(format!("The user did not allow this call, and said: {comment}")));
        }
        match tool.origin {
            Origin::Host => return outside::call(context, self.action, tool, call).await,
            Origin::World { writes } => return world::call(context, &call.name, writes, arguments).await,
            Origin::BuiltIn => {}
        }
        let span = context.work.tracer().tool(&context.span, call);
        let outcome = built_in::call(&Context { span: span.clone(), ..context.clone() }, &call.name, arguments).await?;
        Ok(outcome.inspect_err(|error| spans::failed(&span, "tool_error", error)))
    }

    /// Leaves out the older half of the results that are still there. False if there are none.
    pub(super) fn make_room(&self, request: &mut ModelRequest) -> bool {
        let whole =
            |exchange: &&mut Arc<Exchange>| exchange.results.iter().any(|result| result.text.len() > LEFT_OUT.len());
        let mut whole: Vec<_> = request.exchanges.iter_mut().filter(whole).collect();
        let count = whole.len().div_ceil(2);
        for exchange in &mut whole[..count] {
            let long = Arc::make_mut(exchange).results.iter_mut().filter(|result| result.text.len() > LEFT_OUT.len());
            long.for_each(|result| result.text = LEFT_OUT.into());
        }
        if count > 0 {
            self.context.notice("its tools' results outgrew the model's window, so the oldest are left out");
        }
        count > 0
    }
}
