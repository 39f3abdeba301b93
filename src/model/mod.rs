//! Language models, behind one trait. Endpoints and keys belong to the process, never to a team or the bus.

#[cfg(feature = "local")]
mod local;
mod openai;
mod scripted;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use serde::Serialize;
use serde_json::Value;

#[cfg(feature = "local")]
pub use local::{Local, Progress};
pub use openai::OpenAi;
pub use scripted::Scripted;

pub use crate::answer::{Finish, Reply};
use crate::{
    budget::{Bound, Usage},
    team::ModelName,
};

/// The tokens that a provider's chat template and our own framing can add to a request.
const OVERHEAD_TOKENS: u64 = 192;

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
    /// The form of the answer.
    pub shape: Shape,
    /// The longest answer, with its reasoning. A provider must hold to it: the budget depends on that.
    pub max_tokens: u32,
    /// The sampling temperature, if the team set one.
    pub temperature: Option<f64>,
}

impl ModelRequest {
    /// No tokeniser makes more tokens than there are bytes. A schema may be sent twice: as a constraint and as text.
    pub(crate) fn bound(&self) -> Bound {
        let schema = if let Shape::Json(schema) = &self.shape { 2 * schema.to_string().len() } else { 0 };
        Bound {
            input: (self.system.len() + self.prompt.len() + schema) as u64 + OVERHEAD_TOKENS,
            output: self.max_tokens.into(),
        }
    }
}

/// A reply, and what it used. Without a usage, the request is charged its worst case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    /// What the model wrote.
    pub reply: Reply,
    /// The tokens that the provider bills for it.
    pub usage: Option<Usage>,
}

/// Why a request gave no reply, by what is to be done about it. No text here may hold a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// It was turned away for now, and cost nothing. It is tried again.
    #[error("{message}")]
    Busy {
        /// What happened.
        message: String,
        /// How long the provider asked everyone to wait.
        retry_after: Option<Duration>,
    },
    /// It was sent, and its answer was lost. It is charged its worst case, and tried again.
    #[error("{0}")]
    Lost(String),
    /// The account has no credit. The run stops, resumably.
    #[error("{0}")]
    OutOfCredit(String),
    /// The key, the endpoint or the model's name is wrong. The run stops, resumably.
    #[error("{0}")]
    Configuration(String),
    /// This request will never be accepted, as when it is too long. Its action fails.
    #[error("{0}")]
    Rejected(String),
}

impl ModelError {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Busy { .. } => "busy",
            Self::Lost(_) => "lost",
            Self::OutOfCredit(_) => "out_of_credit",
            Self::Configuration(_) => "configuration",
            Self::Rejected(_) => "rejected",
        }
    }
}

/// A source of models: the `PROVIDER` in `PROVIDER/MODEL`.
pub trait Provider: Send + Sync {
    /// Whether this process can call `model`, as far as that shows at once. A worker takes only such roles.
    ///
    /// # Errors
    /// With what is missing, such as the variable for a key.
    fn check(&self, model: &str) -> Result<(), String> {
        let _ = model;
        Ok(())
    }

    /// The host that its calls go to, for traces.
    fn server(&self) -> Option<String> {
        None
    }

    /// Does what a first call to `model` would otherwise have to, such as a download.
    fn prepare<'a>(&'a self, model: &'a str) -> BoxFuture<'a, Result<(), ModelError>> {
        let _ = model;
        async { Ok(()) }.boxed()
    }

    /// Makes one request. Retries are the caller's, since each needs its own reservation.
    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<Completion, ModelError>>;
}
