//! Language models, behind one trait. Endpoints and keys belong to the process, never to a team or the bus.

mod emulated;
mod listener;
#[cfg(feature = "local")]
mod local;
mod remote;
mod request;
mod scripted;

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};

pub use listener::{Listener, Piece};
#[cfg(feature = "local")]
pub use local::{Local, Progress};
pub use remote::{Api, Remote, Schemas, Service};
pub use request::{Exchange, Image, ModelRequest, Shape, ToolResult, ToolSpec};
pub use scripted::Scripted;

pub use crate::answer::{Finish, Reply, ToolCall};
use crate::budget::Usage;

/// A reply, and what it used. Without a usage, the request is charged its worst case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    /// What the model wrote.
    pub reply: Reply,
    /// The tokens that the provider bills for it.
    pub usage: Option<Usage>,
}

/// Why a request gave no reply, by what is to be done about it. No text here may hold a key.
///
/// It costs nothing, unless it is [`Lost`](Self::Lost) or the [`Listener`] has been told of output or of usage.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// It was turned away for now. It is tried again.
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
    /// It does not fit the model's window. The role's history is summarised, if that can help.
    #[error("{0}")]
    Overflow(String),
    /// It will never be accepted. Its action fails.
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
            Self::Overflow(_) => "overflow",
            Self::Rejected(_) => "rejected",
        }
    }
}

/// A text's meaning, in numbers.
#[derive(Clone, Debug)]
pub struct Embedding {
    /// Of any length, which is the same for all of one model's.
    pub vector: Vec<f32>,
    /// The input tokens that it is billed for, if the provider says.
    pub tokens: Option<u64>,
}

/// A source of models: the `PROVIDER` in `PROVIDER/MODEL`. Only [`complete`](Self::complete) has to be written.
pub trait Provider: Send + Sync {
    /// Makes one request, and tells `listener` of the reply as it comes. Retries are the caller's, since each needs
    /// its own reservation.
    fn complete<'a>(
        &'a self,
        request: &'a ModelRequest,
        listener: &'a Listener,
    ) -> BoxFuture<'a, Result<Completion, ModelError>>;

    /// Gives the embedding of `text`, for a role's long-term memory.
    fn embed<'a>(&'a self, model: &'a str, text: &'a str) -> BoxFuture<'a, Result<Embedding, ModelError>> {
        let _ = text;
        async move {
            Err(ModelError::Configuration(format!("its provider has no embeddings, so {model} cannot serve a memory")))
        }
        .boxed()
    }

    /// Whether this process can call `model`, as far as that shows at once. A worker takes only such roles.
    ///
    /// # Errors
    /// With what is missing, such as the variable for a key.
    fn check(&self, model: &str) -> Result<(), String> {
        let _ = model;
        Ok(())
    }

    /// Does what a first call to `model` would otherwise have to, such as a download.
    fn prepare<'a>(&'a self, model: &'a str) -> BoxFuture<'a, Result<(), ModelError>> {
        let _ = model;
        async { Ok(()) }.boxed()
    }

    /// Whether `model` runs on the user's own machines, and so costs nothing.
    fn is_free(&self, model: &str) -> bool {
        let _ = model;
        false
    }

    /// Whether it reads a request's tools and exchanges. If not, it is asked in words and for JSON instead.
    fn takes_tools(&self, model: &str) -> bool {
        let _ = model;
        false
    }

    /// How many tokens a call is to reserve beyond its `max_tokens`, where that does not bound all that is billed.
    fn uncapped_tokens(&self) -> u64 {
        0
    }

    /// The host that its calls go to, for traces.
    fn server(&self) -> Option<String> {
        None
    }
}

/// Makes one request of any kind, with tools whether or not the provider takes them.
pub(crate) async fn complete(
    provider: &dyn Provider,
    request: &ModelRequest,
    listener: &Listener,
) -> Result<Completion, ModelError> {
    let model = request.model.model();
    if request.shape == Shape::Embedding {
        let Embedding { vector, tokens } = provider.embed(model, &request.prompt).await?;
        if !vector.iter().any(|number| number.is_normal()) || !vector.iter().all(|number| number.is_finite()) {
            return Err(ModelError::Lost("its answer holds no embedding".into()));
        }
        let reply = Reply { embedding: vector.into_iter().flat_map(f32::to_le_bytes).collect(), ..Reply::whole("") };
        Ok(Completion { reply, usage: tokens.map(|input| Usage { input, ..Usage::default() }) })
    } else if request.tools.is_empty() || provider.takes_tools(model) {
        provider.complete(request, listener).await
    } else {
        emulated::complete(provider, request, listener).await
    }
}
