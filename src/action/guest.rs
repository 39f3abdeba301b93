//! Code in another language. Its action is one job for a worker that has the code, and each of its model calls is a job
//! back, so providers, retries and the budget stay here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ActionError, Answer, Context, Job, work::stale};
use crate::message::Name;

/// The input of a guest's job.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct GuestInput<'a> {
    role: &'a str,
    action: &'a str,
    /// The action's `with`.
    settings: Value,
}

/// The output of a guest's job.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct GuestOutput {
    answers: Vec<GuestAnswer>,
    /// What it has written, by path, in Base64.
    #[serde(default)]
    files: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct GuestAnswer {
    content: String,
    #[serde(default)]
    data: Value,
    /// In place of the action's.
    send_to: Option<Vec<Name>>,
}

/// The input of a job of the kind `<ask>`. Its output is the answer: text, or a value that fits the schema.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct AskInput {
    prompt: String,
    schema: Option<Value>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
}

pub(super) async fn act(context: &Context, code: &Name) -> Result<Vec<Answer>, ActionError> {
    let action = context.action_name();
    let input = GuestInput { role: &context.role().name, action: &action, settings: context.settings()? };
    let output: GuestOutput =
        context.jobs([Job::new(code.clone(), code.clone(), &input)?]).await?.pop().ok_or_else(stale)?;
    for (path, base64) in output.files {
        context.write(&path, data_encoding::BASE64.decode(base64.as_bytes())?)?;
    }
    let answer = |GuestAnswer { content, data, send_to }| {
        Answer { send_to: send_to.map(Into::into), ..Answer::text(content) }.data(&data)
    };
    output.answers.into_iter().map(answer).collect()
}

pub(super) async fn ask(context: &Context, input: Value) -> Result<Value, ActionError> {
    let AskInput { prompt, schema, max_tokens, temperature } = serde_json::from_value(input)?;
    let ask = max_tokens.into_iter().fold(context.ask(prompt), super::Ask::max_tokens);
    let ask = temperature.into_iter().fold(ask, super::Ask::temperature);
    match schema {
        Some(schema) => ask.json_where(schema, Ok).await,
        None => ask.text().await.map(Value::from),
    }
}
