//! OpenAI's Chat Completions, and the many servers that speak it.

mod response;

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use reqwest::{Client, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{Completion, ModelError, ModelRequest, Provider, Shape};
use crate::http::{self, root_cause};
use crate::message::MAX_TEXT;

const OFFICIAL: &str = "https://api.openai.com/v1";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The `openai` provider.
#[derive(Debug)]
pub struct OpenAi {
    base: Option<String>,
    key: Option<SecretString>,
    timeout: Result<Duration, String>,
    endpoint: OnceLock<Result<Endpoint, String>>,
}

#[derive(Debug)]
struct Endpoint {
    client: Client,
    url: Url,
    /// OpenAI's own models refuse `max_tokens`. Other servers may ignore `max_completion_tokens`, which would let a
    /// call pass its reservation, so they get the old name until they object to it.
    new_cap_name: AtomicBool,
    takes_schemas: AtomicBool,
}

impl OpenAi {
    /// An endpoint such as `http://localhost:11434/v1`, or OpenAI's own. Only OpenAI's own must have a key.
    #[must_use]
    pub fn new(base_url: Option<String>, key: Option<String>) -> Self {
        Self { base: base_url, key: key.map(Into::into), timeout: Ok(DEFAULT_TIMEOUT), endpoint: OnceLock::new() }
    }

    /// Reads `OPENAI_BASE_URL`, `OPENAI_API_KEY` and `CALLBOARD_MODEL_TIMEOUT`, which is in seconds.
    #[must_use]
    pub fn from_env() -> Self {
        let variable =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let timeout = variable("CALLBOARD_MODEL_TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |text| {
            let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            seconds
                .filter(|timeout| !timeout.is_zero())
                .ok_or(format!("CALLBOARD_MODEL_TIMEOUT is `{text}`, not a number of seconds"))
        });
        Self { timeout, ..Self::new(variable("OPENAI_BASE_URL"), variable("OPENAI_API_KEY")) }
    }

    /// Whether it has a key.
    #[must_use]
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    fn endpoint(&self) -> Result<&Endpoint, String> {
        self.endpoint.get_or_init(|| self.connect()).as_ref().map_err(Clone::clone)
    }

    fn connect(&self) -> Result<Endpoint, String> {
        let url = Url::parse(self.base.as_deref().unwrap_or(OFFICIAL))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("OPENAI_BASE_URL is not a URL such as http://localhost:11434/v1")?;
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
        let host = url.host_str().unwrap_or_default();
        let official = host == "api.openai.com" || host.ends_with(".api.openai.com");
        match &self.key {
            None if official => return Err("OPENAI_API_KEY is not set".into()),
            Some(key) if !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err("OPENAI_API_KEY holds a space or a character that no key has".into());
            }
            _ => {}
        }
        // A key goes to this endpoint and nowhere else.
        let mut client = http::client().redirect(redirect::Policy::none()).timeout(self.timeout.clone()?);
        if url.scheme() == "http" {
            // Reading the system's certificates would take longer than the rest of a run's start.
            client = client.tls_certs_only([]);
        }
        Ok(Endpoint {
            client: client.build().map_err(root_cause)?,
            url,
            new_cap_name: official.into(),
            takes_schemas: true.into(),
        })
    }

    async fn post(&self, endpoint: &Endpoint, body: &Value) -> Result<Completion, ModelError> {
        let host = &endpoint.url[url::Position::BeforeHost..url::Position::AfterPort];
        let mut request = endpoint.client.post(endpoint.url.clone()).json(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let failed = |error: reqwest::Error| match (error.is_connect(), root_cause(error)) {
            (true, cause) => ModelError::Busy { message: format!("cannot reach {host}: {cause}"), retry_after: None },
            (false, cause) => ModelError::Lost(format!("the answer from {host} was lost: {cause}")),
        };
        let mut response = request.send().await.map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_TEXT {
                return Err(ModelError::Lost(format!("the answer from {host} is larger than {} MiB", MAX_TEXT >> 20)));
            }
        }
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        response::read(host, response.status().as_u16(), response.headers(), &bytes, key)
    }
}

impl Endpoint {
    fn body(&self, request: &ModelRequest) -> Value {
        let mut system = request.system.clone();
        let mut body = json!({ "model": request.model.model() });
        if let Shape::Json(schema) = &request.shape {
            // A server may take the constraint without showing it to the model, or ignore it.
            system = format!("{system}\nAnswer with JSON that fits this JSON Schema: {schema}");
            if schema["type"] == "object" && self.takes_schemas.load(Ordering::Relaxed) {
                body["response_format"] =
                    json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
            }
        }
        body["messages"] =
            json!([{ "role": "system", "content": system }, { "role": "user", "content": request.prompt }]);
        body[if self.new_cap_name.load(Ordering::Relaxed) { "max_completion_tokens" } else { "max_tokens" }] =
            request.max_tokens.into();
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    /// Learns from a server's objection to an optional part of `body`. True if the next request will differ.
    fn adapt(&self, body: &Value, objection: &str) -> bool {
        if body.get("max_tokens").is_some() && objection.contains("max_completion_tokens") {
            self.new_cap_name.store(true, Ordering::Relaxed);
        } else if body.get("response_format").is_some()
            && (objection.contains("response_format") || objection.contains("schema"))
        {
            self.takes_schemas.store(false, Ordering::Relaxed);
        } else {
            return false;
        }
        true
    }
}

impl Provider for OpenAi {
    fn check(&self, _: &str) -> Result<(), String> {
        self.endpoint().map(drop)
    }

    fn server(&self) -> Option<String> {
        self.endpoint().ok()?.url.host_str().map(Into::into)
    }

    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<Completion, ModelError>> {
        async move {
            let endpoint = self.endpoint().map_err(ModelError::Configuration)?;
            let body = endpoint.body(request);
            match self.post(endpoint, &body).await {
                Err(ModelError::Rejected(message)) if endpoint.adapt(&body, &message) => {
                    Err(ModelError::Busy { message, retry_after: Some(Duration::ZERO) })
                }
                result => result,
            }
        }
        .boxed()
    }
}
