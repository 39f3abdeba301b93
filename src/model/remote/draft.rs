//! A reply while it is being read.

use serde_json::{Value, json};

use super::text;
use crate::{
    budget::Usage,
    message::{MAX_DEPTH, MAX_TEXT},
    model::{Completion, Finish, Listener, ModelRequest, Piece, Reply, ToolCall},
    text::nests_beyond,
};

#[derive(Default)]
pub(super) struct Call {
    /// The number by which its later fragments name it.
    pub(super) index: Option<u64>,
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
}

pub(super) struct Draft<'a> {
    request: &'a ModelRequest,
    pub(super) listener: &'a Listener,
    text: String,
    pub(super) reasoning: String,
    pub(super) calls: Vec<Call>,
    /// What the provider wants back with the results of the calls, in its own form.
    pub(super) echo: Vec<Value>,
    /// Why the model stopped, or the provider's word for having broken off.
    pub(super) finish: Option<Result<Finish, String>>,
    /// The request's whole usage.
    pub(super) usage: Option<Usage>,
    /// Counts that a later event completes.
    pub(super) counts: Value,
    /// Whether the last event has come.
    pub(super) has_ended: bool,
    /// Whether any event had the API's form.
    pub(super) is_understood: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(request: &'a ModelRequest, listener: &'a Listener) -> Self {
        Self {
            request,
            listener,
            text: String::new(),
            reasoning: String::new(),
            calls: Vec::new(),
            echo: Vec::new(),
            finish: None,
            usage: None,
            counts: json!({}),
            has_ended: false,
            is_understood: false,
        }
    }

    /// Notes an event that has the API's form, and the model that it names.
    pub(super) fn understand(&mut self, model: &Value) {
        self.is_understood = true;
        model.as_str().inspect(|model| self.listener.answered_by(model));
    }

    pub(super) fn write(&mut self, more: &Value) {
        if !text(more).is_empty() {
            self.text += text(more);
            self.listener.hear(Piece::Text(text(more)));
        }
    }

    pub(super) fn reason(&mut self, more: &Value) {
        if !text(more).is_empty() {
            self.reasoning += text(more);
            self.listener.hear(Piece::Reasoning(text(more)));
        }
    }

    /// Begins a call. `arguments` is an object, or the first of its text.
    pub(super) fn call(&mut self, index: Option<u64>, id: &Value, name: &Value, arguments: &Value) {
        let arguments = if arguments.is_object() { arguments.to_string() } else { text(arguments).into() };
        self.calls.push(Call { index, id: text(id).into(), name: text(name).into(), arguments });
        self.listener.hear(Piece::Text(""));
    }

    /// Notes that the last event has come. A stream that gave no reason for stopping, and no usage, was cut.
    pub(super) fn end(&mut self, is_whole: bool) {
        self.has_ended = true;
        if self.is_understood && (is_whole || self.usage.is_some()) {
            self.finish.get_or_insert(Ok(Finish::Stop));
        }
    }

    /// A provider that counts no output where there is some is not counting.
    pub(super) fn credible_usage(&self) -> Option<Usage> {
        self.usage.filter(|usage| usage.output > 0 || (self.text.is_empty() && self.calls.is_empty()))
    }

    /// The reply, if the model had stopped before the reading did, for the reason `trouble`.
    pub(super) fn finish(self, trouble: &str) -> Result<Completion, String> {
        let usage = self.credible_usage();
        let finish = match self.finish {
            Some(Ok(_)) if self.text.len() + self.reasoning.len() > MAX_TEXT => {
                Err(format!("it is larger than {} MiB", MAX_TEXT >> 20))
            }
            Some(finish) => {
                finish.map_err(|word| format!("the provider broke it off ({})", crate::text::excerpt(&word, 60)))
            }
            None if self.has_ended && !self.is_understood => return Err("it is not in this API's form".into()),
            None => return Err(trouble.into()),
        };
        let finish = finish.inspect_err(|_| usage.into_iter().for_each(|usage| self.listener.bill(usage)))?;
        let call = |Call { id, name, arguments, .. }| {
            // No arguments at all are an empty object, unless the limit was reached before they began.
            let arguments = if arguments.trim().is_empty() && finish == Finish::Stop { "{}" } else { &arguments };
            let arguments = serde_json::from_str(arguments)
                .ok()
                .filter(|value: &Value| value.is_object() && !nests_beyond(value, MAX_DEPTH));
            ToolCall { id, name, arguments }
        };

        let mut reply = Reply { finish, reasoning: self.reasoning, ..Reply::whole(self.text) };
        reply.tool_calls = self.calls.into_iter().map(call).collect();
        let echo = json!({ self.request.model.provider(): self.echo });
        if !reply.tool_calls.is_empty() && !nests_beyond(&echo, MAX_DEPTH) {
            reply.echo = echo;
            reply.sealed_tokens = usage.map_or(self.request.max_tokens.into(), |usage| usage.reasoning);
        }
        Ok(Completion { reply, usage })
    }
}

/// What the provider of `request` gave to be sent back with `reply`. After a fallback, another may have given it.
pub(super) fn echo<'a>(request: &ModelRequest, reply: &'a Reply) -> &'a [Value] {
    super::items(&reply.echo[request.model.provider()])
}

/// The id of a call. Where its provider gave none, it is nine letters and digits, which every service takes.
pub(super) fn id(call: &ToolCall, exchange: usize, place: usize) -> String {
    if call.id.is_empty() { format!("c{exchange:05}{place:03}") } else { call.id.clone() }
}

/// A call's arguments as they are sent back. Those that could not be read were never used.
pub(super) fn arguments(call: &ToolCall) -> Value {
    call.arguments.clone().unwrap_or_else(|| json!({}))
}
