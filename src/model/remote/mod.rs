//! Models over HTTP: four wire formats, one transport, and a row of data for each service.

mod anthropic;
mod draft;
mod endpoint;
mod gemini;
mod manner;
mod ollama;
mod openai;
mod refusal;
mod schema;
mod service;
mod transport;

use std::{sync::OnceLock, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use secrecy::SecretString;
use serde_json::Value;

pub use service::{Api, Schemas, Service};

use self::{
    draft::Draft,
    endpoint::Endpoint,
    manner::{Manner, Objections},
};
use super::{Completion, Embedding, Listener, ModelError, ModelRequest, Provider};

/// What is reserved for reasoning that nothing caps.
const LONGEST_REASONING: u64 = 65_536;

/// One wire format.
trait Wire: Sync {
    /// The header for a key, and what stands before the key in it.
    fn key_header(&self) -> (&'static str, &'static str) {
        ("authorization", "Bearer ")
    }

    /// The segments of the path that lists the models.
    fn models_path(&self) -> &'static [&'static str];

    /// Completes the service's URL for a request.
    fn locate(&self, url: &mut url::Url, model: &str, manner: &Manner);

    fn body(&self, request: &ModelRequest, manner: &Manner) -> Value;

    /// Takes in one event of a stream, or the whole of an answer that is not streamed.
    fn read(&self, chunk: &Value, draft: &mut Draft<'_>);

    /// Completes the URL of a request for an embedding, and gives its body and where the vector will be in its answer.
    fn embedding(&self, url: &mut url::Url, model: &str, text: &str) -> Option<(Value, &'static str)> {
        let _ = (url, model, text);
        None
    }
}

impl Api {
    fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAi => &openai::Chat,
            Self::Anthropic => &anthropic::Messages,
            Self::Gemini => &gemini::Generate,
            Self::Ollama => &ollama::Chat,
        }
    }
}

/// The provider for a [`Service`].
#[derive(Debug)]
pub struct Remote {
    service: Service,
    /// Or why the one that is configured may not be used.
    url: Result<Option<String>, String>,
    key: Option<SecretString>,
    /// For a whole call, and for silence in the middle of one.
    timeouts: (Duration, Duration),
    endpoint: OnceLock<Result<Endpoint, String>>,
    objections: Objections,
}

impl Remote {
    pub(crate) const TIMEOUTS: (Duration, Duration) = (Duration::from_mins(30), Duration::from_mins(5));

    /// `url` replaces the service's own. The key goes there and nowhere else.
    #[must_use]
    pub fn new(service: Service, url: Option<String>, key: Option<String>) -> Self {
        Self::configured(service, Ok(url), key, Self::TIMEOUTS)
    }

    pub(crate) fn configured(
        service: Service,
        url: Result<Option<String>, String>,
        key: Option<String>,
        timeouts: (Duration, Duration),
    ) -> Self {
        Self {
            service,
            url,
            key: key.map(Into::into),
            timeouts,
            endpoint: OnceLock::new(),
            objections: Objections::default(),
        }
    }

    /// The names of the models that the service lists. This costs nothing, and shows whether it takes the key.
    ///
    /// # Errors
    /// When it is not configured, cannot be reached, or refuses.
    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let list = self.list(self.endpoint().map_err(ModelError::Configuration)?).await?;
        let name = |model: &Value| {
            Some(model["id"].as_str().or(model["name"].as_str())?.trim_start_matches("models/").to_owned())
        };
        Ok(items(list.get("data").unwrap_or(&list["models"])).iter().filter_map(name).collect())
    }

    fn endpoint(&self) -> Result<&Endpoint, String> {
        self.endpoint.get_or_init(|| Endpoint::of(self)).as_ref().map_err(Clone::clone)
    }
}

impl Provider for Remote {
    fn complete<'a>(
        &'a self,
        request: &'a ModelRequest,
        listener: &'a Listener,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        async move {
            let endpoint = self.endpoint().map_err(ModelError::Configuration)?;
            let manner = self.objections.manner(&self.service, endpoint.is_official, request);
            match self.post(endpoint, request, &manner, listener).await {
                Err(ModelError::Rejected(message)) if self.objections.learn(request, &manner, &message) => {
                    Err(ModelError::Busy { message, retry_after: Some(Duration::ZERO) })
                }
                result => result,
            }
        }
        .boxed()
    }

    fn embed<'a>(&'a self, model: &'a str, text: &'a str) -> BoxFuture<'a, Result<Embedding, ModelError>> {
        async move {
            let endpoint = self.endpoint().map_err(ModelError::Configuration)?;
            let mut url = endpoint.url.clone();
            let (body, place) = self
                .service
                .api
                .wire()
                .embedding(&mut url, model, text)
                .ok_or(ModelError::Configuration("its API has no embeddings".into()))?;
            let answer = self.json(endpoint, endpoint.client.post(url).json(&body)).await?;
            let vector = answer
                .pointer(place)
                .map_or(&[][..], items)
                .iter()
                .map(|number| number.as_f64().unwrap_or(f64::NAN) as f32);
            let counts = ["/usage/prompt_tokens", "/prompt_eval_count", "/usageMetadata/promptTokenCount"];
            Ok(Embedding {
                vector: vector.collect(),
                tokens: counts.into_iter().find_map(|place| answer.pointer(place)?.as_u64()),
            })
        }
        .boxed()
    }

    fn check(&self, _: &str) -> Result<(), String> {
        self.endpoint().map(drop)
    }

    /// Ollama passes the models whose names end in `cloud` on to a service that is paid for.
    fn is_free(&self, model: &str) -> bool {
        self.service.free && !model.ends_with("cloud")
    }

    fn takes_tools(&self, model: &str) -> bool {
        self.service.tools && self.objections.takes_tools(model)
    }

    fn uncapped_tokens(&self) -> u64 {
        if self.service.uncapped_reasoning { LONGEST_REASONING } else { 0 }
    }

    fn server(&self) -> Option<String> {
        self.endpoint().ok()?.url.host_str().map(Into::into)
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count that is left out is zero.
fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Sets the key if there is a value for it.
fn set(object: &mut Value, key: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        object[key] = value.into();
    }
}

/// Adds to the text at a key of an object.
fn append(object: &mut Value, key: &str, more: &Value) {
    match &mut object[key] {
        Value::String(so_far) => *so_far += text(more),
        absent => *absent = text(more).into(),
    }
}

fn extend_path<'a>(url: &mut url::Url, segments: impl IntoIterator<Item = &'a str>) {
    url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
}
