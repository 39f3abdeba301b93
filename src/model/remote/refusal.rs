//! Sorting a service's errors by what is to be done about them.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Service, items, text};
use crate::{model::ModelError, text::excerpt};

/// What errors say, in lower case, where the status alone does not tell.
const OVERFLOW: &[&str] = &[
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "range of input length",
    "exceeded model token limit",
];
const BAD_KEY: &[&str] = &["api_key_invalid", "incorrect api key"];
const UNKNOWN_MODEL: &[&str] =
    &["model_not_found", "model not exist", "invalid model", "not a valid model", "unknown model"];

pub(super) struct Refusal<'a> {
    pub(super) service: &'a Service,
    pub(super) host: &'a str,
    /// It is struck out of whatever the server says.
    pub(super) key: Option<&'a str>,
    pub(super) status: u16,
    /// None within a stream, where they were about its start.
    pub(super) headers: Option<&'a HeaderMap>,
}

impl Refusal<'_> {
    pub(super) fn sort(&self, body: &Value) -> ModelError {
        let error = body.get("error").or_else(|| body[0].get("error")).unwrap_or(body);
        let (whole, status) = (error.to_string(), self.real_status(error));
        let (lower, retry_after) = (whole.to_lowercase(), self.retry_after(error));
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let mut said = error["message"].as_str().or(error.as_str()).unwrap_or(&whole).to_owned();
        // A short key is a placeholder such as `none`, and striking it out would garble the message.
        if let Some(key) = self.key.filter(|key| key.len() >= 8) {
            said = said.replace(key, "[key]");
        }
        let message = format!("{} answered {status}: {}", self.host, excerpt(said.trim(), 400));
        let Service { key_variable, url_variable, out_of_credit, .. } = self.service;
        match (status, self.header("x-should-retry")) {
            _ if out_of_credit.iter().any(|word| whole.contains(word)) => ModelError::OutOfCredit(message),
            (402, _) if retry_after.is_none() => ModelError::OutOfCredit(message),
            (401 | 403, _) => ModelError::Configuration(format!("{message} (check {key_variable})")),
            (400, _) if says(BAD_KEY) => ModelError::Configuration(format!("{message} (check {key_variable})")),
            (200 | 400 | 413 | 422 | 500, _) if says(OVERFLOW) => ModelError::Overflow(message),
            // A router says this of a model that has no host which takes tools.
            (404, _) if says(&["support tool"]) => ModelError::Rejected(message),
            _ if matches!(status, 300..=399 | 404 | 405) || (status == 400 && says(UNKNOWN_MODEL)) => {
                ModelError::Configuration(format!("{message} (check the model's name and {url_variable})"))
            }
            // A gateway that gave up waiting does not know whether the model went on.
            (200 | 504 | 524, _) => ModelError::Lost(message),
            (_, Some("false")) => ModelError::Rejected(message),
            (402 | 408 | 409 | 429 | 500.., _) | (_, Some("true")) => ModelError::Busy { message, retry_after },
            _ => ModelError::Rejected(message),
        }
    }

    /// An error that comes after status 200 has its own inside, as a number or as a type.
    fn real_status(&self, error: &Value) -> u64 {
        match (self.status, error["code"].as_u64(), text(&error["type"])) {
            (200, Some(status @ 400..600), _) => status,
            (200, _, "invalid_request_error") => 400,
            (200, _, "rate_limit_error") => 429,
            (200, _, "overloaded_error") => 529,
            (status, ..) => status.into(),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers?.get(name)?.to_str().ok()
    }

    fn retry_after(&self, error: &Value) -> Option<Duration> {
        let time = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
        let date =
            || httpdate::parse_http_date(self.header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
        let in_body = || {
            items(&error["details"]).iter().find_map(|detail| time(text(&detail["retryDelay"]).strip_suffix('s')?, 1.0))
        };
        let in_header = |name, unit| time(self.header(name)?, unit);
        in_header("retry-after-ms", 0.001).or_else(|| in_header("retry-after", 1.0)).or_else(date).or_else(in_body)
    }
}

#[cfg(test)]
mod tests {
    //! The bodies here are model-written, after what each provider documents.

    use serde_json::json;

    use super::*;

    fn sort(service: &str, status: u16, headers: &[(&'static str, &str)], error: Value) -> ModelError {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let service = Service::built_in().find(|(name, _)| **name == service).unwrap().1;
        Refusal { service, host: "host", key: Some("sk-secret-key"), status, headers: Some(&headers) }
            .sort(&json!({ "error": error }))
    }

    #[test]
    fn the_same_words_mean_what_each_service_means_by_them() {
        let quota = |id: &str| json!({"details": [{"violations": [{"quotaId": id}]}]});
        for (service, status, error, kind) in [
            ("openai", 429, json!({"type": "insufficient_quota"}), "out_of_credit"),
            ("dashscope", 429, json!({"type": "insufficient_quota"}), "busy"),
            ("anthropic", 429, json!({"details": {"error_code": "enforced_spend_limit_reached"}}), "out_of_credit"),
            ("anthropic", 400, json!({"message": "Your credit balance is too low"}), "out_of_credit"),
            ("anthropic", 529, json!({"type": "overloaded_error"}), "busy"),
            ("anthropic", 200, json!({"type": "overloaded_error"}), "busy"),
            ("anthropic", 400, json!({"message": "prompt is too long: 9 tokens > 8 maximum"}), "overflow"),
            ("gemini", 429, quota("GenerateRequestsPerDayPerProjectPerModel"), "out_of_credit"),
            ("gemini", 429, quota("GenerateRequestsPerMinutePerProjectPerModel"), "busy"),
            ("zhipu", 429, json!({"code": "1113"}), "out_of_credit"),
            ("zhipu", 429, json!({"code": "1302"}), "busy"),
            ("deepseek", 402, json!({}), "out_of_credit"),
            ("deepseek", 400, json!({"message": "Model Not Exist"}), "configuration"),
            ("ollama", 200, json!("the runner has stopped"), "lost"),
            ("openai", 400, json!({}), "rejected"),
        ] {
            assert_eq!(sort(service, status, &[], error.clone()).kind(), kind, "{service} {status} {error}");
        }
        assert_eq!(sort("openai", 500, &[("x-should-retry", "false")], json!({})).kind(), "rejected");
    }

    #[test]
    fn a_wait_is_read_from_a_header_or_from_the_body() {
        for error in [
            sort("openrouter", 402, &[("retry-after", "1.5")], json!({})),
            sort("openai", 429, &[("retry-after", "2"), ("retry-after-ms", "1500")], json!({})),
            sort("gemini", 429, &[], json!({"details": [{}, {"retryDelay": "1.5s"}]})),
        ] {
            assert!(
                matches!(error, ModelError::Busy { retry_after: Some(wait), .. } if wait.as_millis() == 1_500),
                "{error:?}"
            );
        }
    }

    #[test]
    fn a_key_that_the_server_repeats_is_struck_out() {
        let error = sort("groq", 401, &[], json!({"message": "sk-secret-key is wrong"}));
        assert_eq!(error.to_string(), "host answered 401: [key] is wrong (check GROQ_API_KEY)");
    }
}
