//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Draft, Manner, Wire, append, count, draft, extend_path, items, schema::Dialect, set, text};
use crate::{
    budget::Usage,
    model::{Finish, ModelRequest},
};

/// The cache is matched at the ends of blocks, so a prompt that grows is cut at the first line end after each such length.
const BLOCK: usize = 8 << 10;

pub(super) struct Messages;

impl Wire for Messages {
    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-api-key", "")
    }

    fn models_path(&self) -> &'static [&'static str] {
        &["v1", "models"]
    }

    fn locate(&self, url: &mut url::Url, _: &str, _: &Manner) {
        extend_path(url, ["v1", "messages"]);
    }

    fn body(&self, request: &ModelRequest, manner: &Manner) -> Value {
        let mut body = json!({
            "model": request.model.model(),
            "max_tokens": request.max_tokens,
            "stream": manner.stream,
            "system": [cached(text_block(&Manner::system(request)))],
        });
        body["messages"] = messages(request).into();
        let tools = request
            .tools
            .iter()
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }));
        set(&mut body, "tools", (!request.tools.is_empty()).then(|| tools.collect::<Value>()));
        set(&mut body, "temperature", manner.temperature);
        if let Some(schema) = manner.schema(request).and_then(|schema| Dialect::Anthropic.reduce(schema)) {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        if let Some(effort) = &manner.effort {
            body["output_config"]["effort"] = effort.as_str().into();
        }
        body
    }

    fn read(&self, event: &Value, draft: &mut Draft<'_>) {
        match text(&event["type"]) {
            "message" => {
                draft.understand(&event["model"]);
                items(&event["content"]).iter().for_each(|block| begin(block, false, draft));
                conclude(&event["stop_reason"], &event["usage"], draft);
            }
            "message_start" => {
                draft.understand(&event["message"]["model"]);
                add_counts(&event["message"]["usage"], draft);
                // The input is billed from here on.
                draft.listener.hear(crate::model::Piece::Text(""));
            }
            "content_block_start" => begin(&event["content_block"], true, draft),
            "content_block_delta" => extend(&event["delta"], draft),
            "message_delta" => conclude(&event["delta"]["stop_reason"], &event["usage"], draft),
            "message_stop" => draft.end(false),
            _ => {}
        }
    }
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn cached(mut block: Value) -> Value {
    block["cache_control"] = json!({ "type": "ephemeral" });
    block
}

/// Writing to the cache costs more than plain input, so only what a later request will repeat is marked.
fn messages(request: &ModelRequest) -> Vec<Value> {
    let image = |image: &crate::model::Image| json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type(), "data": image.base64() } });
    let (mut content, mut rest): (Vec<Value>, &str) = (request.images.iter().map(image).collect(), &request.prompt);
    let next_cut = |rest: &str| Some(BLOCK + rest.as_bytes().get(BLOCK..)?.iter().position(|byte| *byte == b'\n')?);
    let is_text = |part: &str| !part.trim().is_empty();
    while let Some((block, after)) = next_cut(rest).filter(|_| request.is_continued).map(|cut| rest.split_at(cut))
        && is_text(block)
        && is_text(after)
    {
        content.push(text_block(block));
        rest = after;
    }
    if rest.len() < request.prompt.len() {
        let last = content.pop().map(cached);
        content.extend(last);
    }
    content.push(text_block(rest));
    let mut messages = vec![json!({ "role": "user", "content": content })];
    for (number, exchange) in request.exchanges.iter().enumerate() {
        let (reply, mut results) = (&exchange.reply, Vec::new());
        let mut said = draft::echo(request, reply).to_vec();
        said.extend(is_text(&reply.text).then(|| text_block(&reply.text)));
        for (place, (call, result)) in reply.tool_calls.iter().zip(&exchange.results).enumerate() {
            let id = draft::id(call, number, place).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            said.push(json!({ "type": "tool_use", "id": id, "name": call.name, "input": draft::arguments(call) }));
            results.push(json!({ "type": "tool_result", "tool_use_id": id, "content": result.text, "is_error": result.is_error }));
        }
        messages
            .extend([json!({ "role": "assistant", "content": said }), json!({ "role": "user", "content": results })]);
    }
    let last = messages.last_mut().and_then(|message| message["content"].as_array_mut()?.last_mut());
    if let Some(last) = last.filter(|_| !request.tools.is_empty()) {
        *last = cached(last.take());
    }
    messages
}

/// Thinking must come back as it was signed.
fn begin(block: &Value, is_streamed: bool, draft: &mut Draft<'_>) {
    match text(&block["type"]) {
        "text" => draft.write(&block["text"]),
        "thinking" | "redacted_thinking" => {
            draft.reason(&block["thinking"]);
            draft.echo.push(block.clone());
        }
        "tool_use" => {
            let is_to_come = is_streamed && block["input"] == json!({});
            draft.call(None, &block["id"], &block["name"], if is_to_come { &Value::Null } else { &block["input"] });
        }
        _ => {}
    }
}

fn extend(delta: &Value, draft: &mut Draft<'_>) {
    draft.write(&delta["text"]);
    draft.reason(&delta["thinking"]);
    if let Some(call) = draft.calls.last_mut() {
        call.arguments += text(&delta["partial_json"]);
    }
    if let Some(thought) = draft.echo.last_mut() {
        for key in ["thinking", "signature"].into_iter().filter(|key| delta[key].is_string()) {
            append(thought, key, &delta[key]);
        }
    }
}

/// Later counts replace earlier ones, and may leave some out.
fn add_counts(counts: &Value, draft: &mut Draft<'_>) {
    for (key, value) in counts.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        draft.counts[key] = value.clone();
    }
}

fn conclude(reason: &Value, last_counts: &Value, draft: &mut Draft<'_>) {
    add_counts(last_counts, draft);
    draft.finish = Some(match text(reason) {
        "" => return,
        "max_tokens" | "model_context_window_exceeded" => Ok(Finish::Length),
        "refusal" => Ok(Finish::Refused),
        word @ ("schema_enforcement_failed" | "pause_turn") => Err(word.into()),
        _ => Ok(Finish::Stop),
    });
    let counts = &draft.counts;
    let (cache_read, cache_write) =
        (count(&counts["cache_read_input_tokens"]), count(&counts["cache_creation_input_tokens"]));
    let input = count(&counts["input_tokens"]).saturating_add(cache_read).saturating_add(cache_write);
    let reasoning = count(&counts["output_tokens_details"]["thinking_tokens"]);
    let output = last_counts["output_tokens"].as_u64().filter(|_| input > 0);
    draft.usage = output.map(|output| Usage { input, output, cache_read, cache_write, reasoning });
}
