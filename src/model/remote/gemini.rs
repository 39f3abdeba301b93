//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Draft, Manner, Wire, count, draft, extend_path, items, schema::Dialect, set, text};
use crate::{
    budget::Usage,
    model::{Finish, ModelRequest},
};

/// What Gemini takes in place of a signature, for a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) struct Generate;

fn point_at(url: &mut url::Url, model: &str, method: &str) {
    extend_path(url, ["v1beta", "models", &format!("{}:{method}", model.trim_start_matches("models/"))]);
}

impl Wire for Generate {
    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-goog-api-key", "")
    }

    fn models_path(&self) -> &'static [&'static str] {
        &["v1beta", "models"]
    }

    fn locate(&self, url: &mut url::Url, model: &str, manner: &Manner) {
        let method = if manner.stream { "streamGenerateContent" } else { "generateContent" };
        point_at(url, model, method);
        if manner.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
    }

    fn body(&self, request: &ModelRequest, manner: &Manner) -> Value {
        let mut settings = json!({ "maxOutputTokens": request.max_tokens });
        set(&mut settings, "temperature", manner.temperature);
        set(
            &mut settings,
            "thinkingConfig",
            manner
                .effort
                .as_ref()
                .map(|level| json!({ "thinkingLevel": level.to_uppercase(), "includeThoughts": true })),
        );
        if let Some(schema) = manner.schema(request) {
            settings["responseMimeType"] = "application/json".into();
            set(&mut settings, "responseJsonSchema", Dialect::Gemini.reduce(schema));
        }
        let mut body = json!({ "systemInstruction": { "parts": [{ "text": Manner::system(request) }] }, "generationConfig": settings });
        body["contents"] = contents(request).into();
        let tools = request.tools.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters }));
        set(
            &mut body,
            "tools",
            (!request.tools.is_empty()).then(|| json!([{ "functionDeclarations": tools.collect::<Value>() }])),
        );
        body
    }

    fn embedding(&self, url: &mut url::Url, model: &str, text: &str) -> Option<(Value, &'static str)> {
        point_at(url, model, "embedContent");
        Some((json!({ "content": { "parts": [{ "text": text }] } }), "/embedding/values"))
    }

    fn read(&self, chunk: &Value, draft: &mut Draft<'_>) {
        let (candidate, is_blocked) = (&chunk["candidates"][0], chunk["promptFeedback"]["blockReason"].is_string());
        if candidate.is_object() || is_blocked {
            draft.understand(&chunk["modelVersion"]);
        }
        for part in items(&candidate["content"]["parts"]) {
            if part["thought"] == true {
                draft.reason(&part["text"]);
            } else {
                draft.write(&part["text"]);
            }
            if let Some(call) = part.get("functionCall") {
                draft.call(None, &call["id"], &call["name"], &call["args"]);
                draft.echo.push(part["thoughtSignature"].clone());
            }
        }
        let finish = match text(&candidate["finishReason"]) {
            _ if is_blocked => Some(Ok(Finish::Refused)),
            "" | "FINISH_REASON_UNSPECIFIED" => None,
            "STOP" => Some(Ok(Finish::Stop)),
            "MAX_TOKENS" | "CONTINUATION" => Some(Ok(Finish::Length)),
            word if word == "OTHER"
                || ["MALFORMED", "TOOL_CALL", "SIGNATURE"].iter().any(|part| word.contains(part)) =>
            {
                Some(Err(word.into()))
            }
            _ => Some(Ok(Finish::Refused)),
        };
        draft.finish = finish.or(draft.finish.take());
        // Any chunk may have counts, and only those at the end are whole.
        if draft.finish.is_some() {
            (draft.has_ended, draft.usage) = (true, usage(&chunk["usageMetadata"]).or(draft.usage));
        }
    }
}

/// The echo is each call's signature.
fn contents(request: &ModelRequest) -> Vec<Value> {
    let images = request
        .images
        .iter()
        .map(|image| json!({ "inlineData": { "mimeType": image.media_type(), "data": image.base64() } }));
    let mut contents =
        vec![json!({ "role": "user", "parts": images.chain([json!({ "text": request.prompt })]).collect::<Value>() })];
    for exchange in &request.exchanges {
        let (reply, mut results) = (&exchange.reply, Vec::new());
        let mut said: Vec<Value> =
            (!reply.text.is_empty()).then(|| json!({ "text": reply.text })).into_iter().collect();
        for (place, (call, result)) in reply.tool_calls.iter().zip(&exchange.results).enumerate() {
            let mut part = json!({ "functionCall": { "name": call.name, "args": draft::arguments(call) } });
            let mut response = json!({ "name": call.name, "response": { if result.is_error { "error" } else { "output" }: result.text } });
            for object in [&mut part["functionCall"], &mut response] {
                set(object, "id", Some(call.id.as_str()).filter(|id| !id.is_empty()));
            }
            set(
                &mut part,
                "thoughtSignature",
                draft::echo(request, reply).get(place).map_or(Some(UNSIGNED), Value::as_str),
            );
            said.push(part);
            results.push(json!({ "functionResponse": response }));
        }
        contents.extend([json!({ "role": "model", "parts": said }), json!({ "role": "user", "parts": results })]);
    }
    contents
}

fn usage(counts: &Value) -> Option<Usage> {
    let reasoning = count(&counts["thoughtsTokenCount"]);
    Some(Usage {
        input: counts["promptTokenCount"]
            .as_u64()
            .filter(|tokens| *tokens > 0)?
            .saturating_add(count(&counts["toolUsePromptTokenCount"])),
        output: count(&counts["candidatesTokenCount"]).saturating_add(reasoning),
        cache_read: count(&counts["cachedContentTokenCount"]),
        cache_write: 0,
        reasoning,
    })
}
