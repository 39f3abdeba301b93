//! Ollama's own API, which unlike its OpenAI endpoint can be told never to cut a prompt.

use serde_json::{Value, json};

use super::{Draft, Manner, Wire, count, draft, extend_path, items, openai, set};
use crate::{
    budget::Usage,
    model::{Finish, Image, ModelRequest},
};

/// Ollama's own default can be as low as 4,096. It lowers this one to what the model was trained for.
const DEFAULT_WINDOW: u32 = 16_384;

pub(super) struct Chat;

impl Wire for Chat {
    fn models_path(&self) -> &'static [&'static str] {
        &["api", "tags"]
    }

    fn locate(&self, url: &mut url::Url, _: &str, _: &Manner) {
        extend_path(url, ["api", "chat"]);
    }

    fn body(&self, request: &ModelRequest, manner: &Manner) -> Value {
        let mut asked = json!({ "role": "user", "content": request.prompt });
        set(
            &mut asked,
            "images",
            (!request.images.is_empty()).then(|| request.images.iter().map(Image::base64).collect::<Value>()),
        );
        let mut messages = vec![json!({ "role": "system", "content": Manner::system(request) }), asked];
        for exchange in &request.exchanges {
            let (reply, calls) = (&exchange.reply, &exchange.reply.tool_calls);
            let made = calls
                .iter()
                .map(|call| json!({ "function": { "name": call.name, "arguments": draft::arguments(call) } }));
            messages.push(json!({ "role": "assistant", "content": reply.text, "thinking": reply.reasoning, "tool_calls": made.collect::<Value>() }));
            let results = calls.iter().zip(&exchange.results);
            messages.extend(
                results.map(|(call, result)| json!({ "role": "tool", "tool_name": call.name, "content": result.text })),
            );
        }
        let mut body = json!({
            "model": request.model.model(),
            "stream": manner.stream,
            "truncate": false,
            "shift": false,
            "options": { "num_predict": request.max_tokens, "num_ctx": request.window.unwrap_or(DEFAULT_WINDOW) },
        });
        body["messages"] = messages.into();
        set(&mut body["options"], "temperature", manner.temperature);
        set(
            &mut body,
            "think",
            manner.effort.as_deref().map(|level| if level == "none" { false.into() } else { Value::from(level) }),
        );
        set(&mut body, "tools", openai::tools(&request.tools));
        set(&mut body, "format", manner.schema(request).cloned());
        body
    }

    fn embedding(&self, url: &mut url::Url, model: &str, text: &str) -> Option<(Value, &'static str)> {
        extend_path(url, ["api", "embed"]);
        Some((json!({ "model": model, "input": text, "truncate": false }), "/embeddings/0"))
    }

    fn read(&self, chunk: &Value, draft: &mut Draft<'_>) {
        let Some(said) = chunk.get("message") else { return };
        draft.understand(&chunk["model"]);
        draft.reason(&said["thinking"]);
        draft.write(&said["content"]);
        for call in items(&said["tool_calls"]) {
            draft.call(None, &call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        }
        if chunk["done"] == true {
            draft.finish = Some(Ok(if chunk["done_reason"] == "length" { Finish::Length } else { Finish::Stop }));
            let input = chunk["prompt_eval_count"].as_u64();
            draft.usage = input.map(|input| Usage { input, output: count(&chunk["eval_count"]), ..Usage::default() });
            draft.end(false);
        }
    }
}
