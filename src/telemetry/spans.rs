//! The spans that a worker adds under a turn, named by OpenTelemetry's conventions for generative AI (1.41).

use opentelemetry::{
    Array, Context, SpanId, TraceFlags, TraceId,
    trace::{SpanContext, Status, TraceContextExt, TraceState},
};
use serde_json::json;
use tracing::{Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{SPANS, content};
use crate::{
    budget::{Bill, Usage, Usd},
    model::{Completion, ModelError, ModelRequest, Shape},
    protocol::{JobSpec, TraceParent},
    team::{Role, Team},
};

pub(super) const OPERATION: &str = "gen_ai.operation.name";
pub(super) const ERROR: &str = "error.type";
/// The role that a span is exported as the service of.
pub(super) const LANE: &str = "callboard.lane";
/// A lane is an export of its own, and an entry in Jaeger's list of services.
const MOST_LANES: usize = 32;

pub(super) fn lane<'a>(team: &Team, role: &'a Role) -> Option<&'a str> {
    (team.roles.len() <= MOST_LANES).then_some(&role.name)
}

pub(super) fn failure(kind: &'static str, words: Option<String>) -> Status {
    Status::error(words.unwrap_or_else(|| kind.into()))
}

/// Where a piece of work stands in a trace. Without a turn it opens no spans.
#[derive(Clone, Copy)]
pub(crate) struct Tracer<'a> {
    pub(crate) turn: Option<TraceParent>,
    pub(crate) team: &'a Team,
    pub(crate) role: &'a Role,
}

impl Tracer<'_> {
    pub(crate) fn action(self, name: &str) -> Span {
        self.under_turn(|| format!("action {name}"))
    }

    /// An item of a `for_each`, or a task of a plan, is a user's or a model's text, so it goes by its place.
    pub(crate) fn job(self, action: &str, job: &JobSpec, index: u32) -> Span {
        let span = self.under_turn(|| format!("job {action}"));
        if !span.is_disabled() {
            let id = job
                .kind
                .as_ref()
                .filter(|kind| !kind.starts_with('<'))
                .map(|_| job.id.to_string())
                .or_else(|| content(|| job.id.to_string()));
            span.set_attribute("callboard.job.id", id.unwrap_or_else(|| index.to_string()));
        }
        span
    }

    fn under_turn(self, name: impl FnOnce() -> String) -> Span {
        let Some(TraceParent { trace, span: turn }) = self.turn else { return Span::none() };
        let span = info_span!(target: SPANS, parent: None, "work", otel.name = name(), callboard.lane = lane(self.team, self.role));
        let turn =
            SpanContext::new(TraceId::from(trace), SpanId::from(turn), TraceFlags::SAMPLED, true, TraceState::NONE);
        // This fails only where no layer exports the span.
        let _ = span.set_parent(Context::new().with_remote_span_context(turn));
        span
    }

    /// One try at a model call, from 1. `server` is the host that it goes to.
    pub(crate) fn chat(self, parent: &Span, request: &ModelRequest, attempt: u32, server: Option<String>) -> Span {
        if parent.is_disabled() {
            return Span::none();
        }
        let operation = if request.shape == Shape::Embedding { "embeddings" } else { "chat" };
        let text = |text: &str| json!([{ "type": "text", "content": text }]);
        info_span!(
            target: SPANS,
            parent: parent,
            "chat",
            otel.name = format!("{operation} {}", request.model.model()),
            otel.kind = "client",
            gen_ai.operation.name = operation,
            gen_ai.provider.name = provider_name(request.model.provider()),
            gen_ai.request.model = request.model.model(),
            gen_ai.request.max_tokens = i64::from(request.max_tokens),
            gen_ai.request.temperature = request.temperature,
            gen_ai.system_instructions = content(|| text(&request.system).to_string()),
            gen_ai.input.messages = content(|| json!([{ "role": "user", "parts": text(&request.prompt) }]).to_string()),
            server.address = server,
            callboard.attempt = i64::from(attempt),
            callboard.lane = lane(self.team, self.role),
        )
    }

    pub(crate) fn tool(self, parent: &Span, call: &crate::model::ToolCall) -> Span {
        if parent.is_disabled() {
            return Span::none();
        }
        info_span!(
            target: SPANS,
            parent: parent,
            "execute_tool",
            otel.name = format!("execute_tool {}", call.name),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            gen_ai.tool.call.id = call.id,
            gen_ai.tool.call.arguments = content(|| json!(call.arguments).to_string()),
            callboard.lane = lane(self.team, self.role),
        )
    }

    pub(crate) fn command(self, parent: &Span, program: &str) -> Span {
        if parent.is_disabled() {
            return Span::none();
        }
        info_span!(target: SPANS, parent: parent, "execute_command", process.executable.name = program, callboard.lane = lane(self.team, self.role))
    }
}

fn provider_name(provider: &str) -> &str {
    match provider {
        "gemini" => "gcp.gemini",
        "azure" => "azure.ai.openai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    }
}

pub(crate) fn answered(
    span: &Span,
    completion: &Result<Completion, ModelError>,
    model: Option<String>,
    bill: Bill,
    cost: Option<Usd>,
) {
    if span.is_disabled() {
        return;
    }
    model.into_iter().for_each(|model| span.set_attribute("gen_ai.response.model", model));
    cost.inspect(|cost| span.set_attribute("callboard.cost_usd", cost.as_f64()));
    match bill {
        Bill::Used(usage) => used(span, usage),
        Bill::Unknown => span.set_attribute("callboard.cost_is_estimated", true),
        Bill::Free => {}
    }
    match completion {
        Ok(Completion { reply, .. }) => {
            let finish = if reply.tool_calls.is_empty() { reply.finish.name() } else { "tool_call" };
            span.set_attribute(
                "gen_ai.response.finish_reasons",
                opentelemetry::Value::Array(Array::String(vec![finish.into()])),
            );
            let said = || json!([{ "role": "assistant", "parts": [{ "type": "text", "content": reply.text }], "finish_reason": finish }]);
            content(|| span.set_attribute("gen_ai.output.messages", said().to_string()));
        }
        Err(error) => failed(span, error.kind(), error),
    }
}

fn used(span: &Span, usage: Usage) {
    span.set_attribute("gen_ai.usage.input_tokens", usage.input.cast_signed());
    span.set_attribute("gen_ai.usage.output_tokens", usage.output.cast_signed());
    let parts = [
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read),
        ("gen_ai.usage.cache_creation.input_tokens", usage.cache_write),
        ("gen_ai.usage.reasoning.output_tokens", usage.reasoning),
    ];
    for (key, tokens) in parts.into_iter().filter(|(_, tokens)| *tokens > 0) {
        span.set_attribute(key, tokens.cast_signed());
    }
}

pub(crate) fn exited(span: &Span, code: i64, timed_out: bool) {
    span.set_attribute("process.exit.code", code);
    if code != 0 {
        failed(span, if timed_out { "timeout" } else { "exit_status" }, &code);
    }
}

/// Marks a span as failed. The words are kept only where content may be exported.
pub(crate) fn failed(span: &Span, kind: &'static str, words: &impl ToString) {
    span.set_attribute(ERROR, kind);
    span.set_status(failure(kind, content(|| words.to_string())));
}
