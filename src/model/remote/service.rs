//! A service is a row of data: which API it speaks, where it is, and how it differs.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::message::Name;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// Chat Completions.
    OpenAi,
    /// Messages.
    Anthropic,
    /// `generateContent`.
    Gemini,
    /// `/api/chat`.
    Ollama,
}

/// How a service is held to a schema. It is shown the whole schema in words too, and answers are validated against that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Schemas {
    /// As its API does it.
    #[default]
    Native,
    /// By OpenAI's strict mode, where the schema can be put so.
    Strict,
    /// It can only be told to write a JSON object.
    JsonObject,
    /// Not at all.
    None,
}

/// A source of models over HTTP.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Service {
    /// The API that it speaks.
    pub api: Api,
    /// Where it is, unless its variable says otherwise.
    pub url: Option<String>,
    /// The variable for its URL. The default is `NAME_BASE_URL`.
    #[serde(default)]
    pub url_variable: String,
    /// What is added to the URL, unless that ends so.
    #[serde(default)]
    pub path: String,
    /// The variable for its key. The default is `NAME_API_KEY`.
    #[serde(default)]
    pub key_variable: String,
    /// The header that holds the key, where it is not the API's usual one.
    pub key_header: Option<String>,
    /// Whether it runs on the user's own machines, so that it costs nothing and needs no key.
    #[serde(default)]
    pub free: bool,
    /// How it is held to a schema.
    #[serde(default)]
    pub schemas: Schemas,
    /// Whether its models make tool calls of their own.
    #[serde(default = "yes")]
    pub tools: bool,
    /// Whether its answers are asked for as streams.
    #[serde(default = "yes")]
    pub stream: bool,
    /// Whether it wants the newer name for `max_tokens`.
    #[serde(default)]
    pub max_completion_tokens: bool,
    /// Whether its token cap leaves reasoning out, so that a call must reserve for that besides.
    #[serde(default)]
    pub uncapped_reasoning: bool,
    /// What its errors hold when the account is out of credit.
    #[serde(default = "insufficient_quota")]
    pub out_of_credit: Vec<String>,
}

fn yes() -> bool {
    true
}

fn insufficient_quota() -> Vec<String> {
    vec!["insufficient_quota".into()]
}

static BUILT_IN: LazyLock<IndexMap<Name, Service>> = LazyLock::new(|| {
    let rows: IndexMap<Name, Service> =
        serde_json::from_str(include_str!("services.json")).expect("the services are valid");
    rows.into_iter().map(|(name, service)| (name.clone(), service.named(&name))).collect()
});

impl Service {
    /// The services that callboard knows, by name.
    pub fn built_in() -> impl Iterator<Item = (&'static Name, &'static Self)> {
        BUILT_IN.iter()
    }

    /// With the variables that its name implies.
    pub(crate) fn named(mut self, name: &str) -> Self {
        let stem = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for (variable, end) in [(&mut self.url_variable, "BASE_URL"), (&mut self.key_variable, "API_KEY")] {
            if variable.is_empty() {
                *variable = format!("{stem}_{end}");
            }
        }
        self
    }
}
