use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    answer::{Finish, Reply},
    budget::Usage,
    message::excerpt,
    model::{Completion, ModelError},
};

#[derive(Deserialize)]
struct Body {
    choices: Vec<Choice>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Choice {
    message: Said,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Said {
    /// Text, or from some servers a list of parts.
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Counts {
    /// Every request has input, so a server that reports none is not counting.
    fn usage(self) -> Option<Usage> {
        let input = self.prompt_tokens.filter(|tokens| *tokens > 0)?;
        let (cache, output) =
            (self.prompt_tokens_details.unwrap_or_default(), self.completion_tokens_details.unwrap_or_default());
        Some(Usage {
            input,
            // Some servers leave reasoning out of the completion's count, but not out of the total.
            output: self.completion_tokens?.max(self.total_tokens.unwrap_or(0).saturating_sub(input)),
            cache_read: cache.cached_tokens.unwrap_or(0),
            cache_write: cache.cache_write_tokens.unwrap_or(0),
            reasoning: output.reasoning_tokens.unwrap_or(0),
        })
    }
}

/// `key` is struck out of whatever the server says.
pub(super) fn read(
    host: &str,
    status: u16,
    headers: &HeaderMap,
    bytes: &[u8],
    key: Option<&str>,
) -> Result<Completion, ModelError> {
    if status == 200
        && let Ok(Body { choices, usage }) = serde_json::from_slice(bytes)
        && let Some(Choice { message, finish_reason }) = choices.into_iter().next()
    {
        let refusal = message.refusal.filter(|refusal| !refusal.is_empty());
        let finish = match finish_reason.as_deref() {
            _ if refusal.is_some() => Finish::Refused,
            Some("content_filter") => Finish::Refused,
            Some("length") => Finish::Length,
            Some(reason @ ("error" | "insufficient_system_resource")) => {
                return Err(ModelError::Lost(format!("{host} broke off its answer ({reason})")));
            }
            _ => Finish::Stop,
        };
        let text = match (refusal, message.content) {
            (Some(text), _) | (_, Value::String(text)) => text.into(),
            (_, parts) => parts
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|part| part["text"].as_str())
                .collect::<String>()
                .into(),
        };
        return Ok(Completion { reply: Reply { text, finish }, usage: usage.and_then(Counts::usage) });
    }
    let body: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let error = &body["error"];
    let mut said = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| String::from_utf8_lossy(bytes).into_owned(), Into::into);
    // A short key is a placeholder such as `none`, and striking it out would garble the message.
    if let Some(key) = key.filter(|key| key.len() >= 8) {
        said = said.replace(key, "[key]");
    }
    // A router may send an error under status 200, with the real status inside.
    let status = if status == 200 { error["code"].as_u64().unwrap_or(200) } else { status.into() };
    let message = format!("{host} answered {status}: {}", excerpt(said.trim(), 400));
    let retry_after = retry_after(headers);
    Err(match status {
        _ if error["type"] == "insufficient_quota" => ModelError::OutOfCredit(message),
        402 if retry_after.is_none() => ModelError::OutOfCredit(message),
        401 | 403 => ModelError::Configuration(format!("{message} (check OPENAI_API_KEY)")),
        300..=399 | 404 | 405 => {
            ModelError::Configuration(format!("{message} (check the model's name and OPENAI_BASE_URL)"))
        }
        // A gateway that gave up waiting does not know whether the model went on.
        200..=299 | 504 | 524 => ModelError::Lost(message),
        402 | 408 | 409 | 429 | 500.. => ModelError::Busy { message, retry_after },
        _ => ModelError::Rejected(message),
    })
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let amount = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    amount("retry-after-ms", 0.001).or_else(|| amount("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    //! The bodies here are model-written, after the provider's documented format.

    use serde_json::json;

    use super::*;

    fn answer(status: u16, headers: &[(&'static str, &str)], body: &Value) -> Result<Completion, ModelError> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        read("host", status, &headers, body.to_string().as_bytes(), Some("sk-secret-key"))
    }

    #[test]
    fn cached_and_reasoning_tokens_are_read() {
        let usage = json!({
            "prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 145,
            "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 40},
        });
        let body = json!({"choices": [{"message": {"content": null}, "finish_reason": "length"}], "usage": usage});
        let completion = answer(200, &[], &body).unwrap();
        assert_eq!(completion.reply, Reply { text: "".into(), finish: Finish::Length });
        assert_eq!(
            completion.usage,
            Some(Usage { input: 100, output: 45, cache_read: 60, cache_write: 0, reasoning: 40 })
        );
    }

    #[test]
    fn errors_are_sorted_by_what_to_do() {
        let error = |kind: &str| json!({"error": {"message": "no", "type": kind}});
        let busy = answer(429, &[("retry-after", "1.5")], &error("rate_limit"));
        assert!(matches!(busy, Err(ModelError::Busy { retry_after: Some(wait), .. }) if wait.as_millis() == 1_500));
        assert!(matches!(answer(429, &[], &error("insufficient_quota")), Err(ModelError::OutOfCredit(_))));
        assert!(matches!(answer(404, &[], &error("")), Err(ModelError::Configuration(_))));
        assert!(matches!(answer(400, &[], &error("")), Err(ModelError::Rejected(_))));
        assert!(matches!(answer(200, &[], &json!({"error": {"code": 503}})), Err(ModelError::Busy { .. })));
        assert!(matches!(answer(200, &[], &json!("rubbish")), Err(ModelError::Lost(_))));
    }

    #[test]
    fn a_key_that_the_server_repeats_is_struck_out() {
        let error = answer(401, &[], &json!({"error": {"message": "sk-secret-key is wrong"}})).unwrap_err();
        assert_eq!(error.to_string(), "host answered 401: [key] is wrong (check OPENAI_API_KEY)");
    }
}
