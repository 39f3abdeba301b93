//! What is asked of a model, and how large that can be.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{answer::Reply, budget::Bound, team::ModelName};

/// The tokens that a provider's chat template and our own framing can add: to a request, to each tool and each call of
/// one, and once for having tools at all.
const OVERHEAD: u64 = 192;
const OVERHEAD_OF_A_TOOL: u64 = 160;
const OVERHEAD_OF_TOOLS: u64 = 768;
/// The most that any known model counts for an image, which is gpt-4o-mini's figure.
const MOST_FOR_AN_IMAGE: u64 = 50_000;
const USUAL_FOR_AN_IMAGE: u64 = 1_500;

/// The form that an answer must have. A provider may enforce it; the reply is checked either way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum Shape {
    /// Any text.
    Text,
    /// JSON that fits this schema.
    Json(Arc<Value>),
    /// One fenced code block, with this tag if it is not empty.
    Code(&'static str),
    /// The prompt's embedding, which [`Provider::embed`](super::Provider::embed) is asked for.
    Embedding,
}

/// A picture for a model to look at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Image {
    media_type: &'static str,
    bytes: Bytes,
}

impl Image {
    /// The image in a file's bytes, or `None` if they are not PNG, JPEG, GIF or WebP.
    #[must_use]
    pub fn new(bytes: impl Into<Bytes>) -> Option<Self> {
        let bytes = bytes.into();
        let media_type = match &bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        };
        Some(Self { media_type, bytes })
    }

    /// Such as `image/png`.
    #[must_use]
    pub fn media_type(&self) -> &'static str {
        self.media_type
    }

    /// Its bytes in Base64.
    #[must_use]
    pub fn base64(&self) -> String {
        data_encoding::BASE64.encode(&self.bytes)
    }
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// A JSON Schema for the object of its arguments.
    pub parameters: Value,
}

/// What a tool gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// Its output, or what went wrong.
    pub text: String,
    /// Which of the two that is.
    pub is_error: bool,
}

/// A reply that called tools, and their results in the order of its calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exchange {
    /// The reply.
    pub reply: Reply,
    /// The results.
    pub results: Vec<ToolResult>,
}

/// One request to a model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The model.
    pub model: ModelName,
    /// Who the role is.
    pub system: String,
    /// The user message.
    pub prompt: String,
    /// The images in that message.
    pub images: Vec<Image>,
    /// The tools that it may call.
    pub tools: Arc<[ToolSpec]>,
    /// What has followed the user message so far.
    pub exchanges: Vec<Arc<Exchange>>,
    /// The form of the answer.
    pub shape: Shape,
    /// The longest answer, with its reasoning. A provider must hold to it: the budget depends on that.
    pub max_tokens: u32,
    /// The sampling temperature, if the team set one.
    pub temperature: Option<f64>,
    /// How hard to reason, in the provider's own word, if the team set that.
    pub effort: Option<String>,
    /// The model's window, if it is known.
    pub window: Option<u32>,
    /// Whether later requests will begin as this one does, so that caching it pays.
    pub is_continued: bool,
}

impl ModelRequest {
    /// The longest answer of a request that sets none.
    pub const DEFAULT_MAX_TOKENS: u32 = 8192;

    /// A request for text.
    #[must_use]
    pub fn new(model: ModelName, system: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self {
            model,
            system: system.into(),
            prompt: prompt.into(),
            images: Vec::new(),
            tools: Arc::default(),
            exchanges: Vec::new(),
            shape: Shape::Text,
            max_tokens: Self::DEFAULT_MAX_TOKENS,
            temperature: None,
            effort: None,
            window: None,
            is_continued: false,
        }
    }

    pub(super) fn schema(&self) -> Option<&Value> {
        if let Shape::Json(schema) = &self.shape { Some(schema) } else { None }
    }

    /// Its messages as one text.
    pub(crate) fn transcript(&self) -> String {
        let mut text = [&*self.system, "\n\n", &self.prompt].concat();
        for Exchange { reply, results } in self.exchanges.iter().map(|exchange| &**exchange) {
            text.extend(["\n\n", &reply.transcript()]);
            results.iter().for_each(|result| text.extend(["\n\n← ", &result.text]));
        }
        text
    }

    /// The sum of `measure` over all the text that a model reads. A schema may be sent twice, as a constraint and in
    /// words, and so may the tools'.
    fn measure(&self, measure: fn(&str) -> u64) -> u64 {
        let json = |value: &Value| measure(&value.to_string());
        let tool = |tool: &ToolSpec| measure(&tool.name) + measure(&tool.description) + json(&tool.parameters);
        let exchange = |exchange: &Arc<Exchange>| {
            let Exchange { reply, results } = &**exchange;
            let calls =
                reply.tool_calls.iter().map(|call| measure(&call.name) + call.arguments.as_ref().map_or(0, json));
            let results = results.iter().map(|result| measure(&result.text));
            measure(&reply.text) + measure(&reply.reasoning) + json(&reply.echo) + calls.chain(results).sum::<u64>()
        };
        let twice = self.schema().map_or(0, json) + self.tools.iter().map(tool).sum::<u64>();
        measure(&self.system) + measure(&self.prompt) + 2 * twice + self.exchanges.iter().map(exchange).sum::<u64>()
    }

    /// No tokeniser makes more tokens than there are bytes. Reasoning that comes back sealed is billed as it was made,
    /// which was within the `max_tokens` of its own request.
    pub(crate) fn bound(&self) -> Bound {
        let parts = self.tools.len() + self.exchanges.iter().map(|exchange| exchange.results.len()).sum::<usize>();
        let tools = if parts == 0 { 0 } else { OVERHEAD_OF_TOOLS + OVERHEAD_OF_A_TOOL * parts as u64 };
        let sealed = self.exchanges.iter().map(|exchange| exchange.reply.sealed_tokens).sum::<u64>();
        let images = MOST_FOR_AN_IMAGE * self.images.len() as u64;
        Bound {
            input: self.measure(|text| text.len() as u64) + OVERHEAD + tools + sealed + images,
            output: self.max_tokens.into(),
        }
    }

    /// A guess at its input tokens that is seldom too low: one for three bytes, in any script.
    pub(crate) fn likely_tokens(&self) -> u64 {
        self.measure(|text| text.len() as u64 / 3) + OVERHEAD + USUAL_FOR_AN_IMAGE * self.images.len() as u64
    }

    /// Its prompt has at least a token for each word.
    pub(crate) fn fewest_tokens(&self) -> u64 {
        self.prompt.split_ascii_whitespace().count() as u64
    }
}
