//! OpenAI's Chat Completions, and the many services that speak it.

use serde_json::{Value, json};

use super::{Draft, Manner, Schemas, Wire, append, count, draft, extend_path, items, schema::Dialect, set, text};
use crate::{
    budget::Usage,
    model::{Finish, ModelRequest, ToolSpec},
};

pub(super) struct Chat;

impl Wire for Chat {
    fn models_path(&self) -> &'static [&'static str] {
        &["models"]
    }

    fn locate(&self, url: &mut url::Url, _: &str, _: &Manner) {
        extend_path(url, ["chat", "completions"]);
    }

    fn body(&self, request: &ModelRequest, manner: &Manner) -> Value {
        let mut body = json!({ "model": request.model.model() });
        body["messages"] = messages(request).into();
        body[if manner.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
            request.max_tokens.into();
        set(&mut body, "stream", manner.stream.then_some(true));
        set(&mut body, "stream_options", manner.stream_usage.then(|| json!({ "include_usage": true })));
        set(&mut body, "temperature", manner.temperature);
        set(&mut body, "reasoning_effort", manner.effort.clone());
        set(&mut body, "tools", tools(&request.tools));
        let schema = manner.schema(request).filter(|schema| schema["type"] == "object");
        set(&mut body, "response_format", schema.map(|schema| response_format(schema, manner.schemas)));
        body
    }

    fn embedding(&self, url: &mut url::Url, model: &str, text: &str) -> Option<(Value, &'static str)> {
        extend_path(url, ["embeddings"]);
        Some((json!({ "model": model, "input": text }), "/data/0/embedding"))
    }

    fn read(&self, chunk: &Value, draft: &mut Draft<'_>) {
        let choice = &chunk["choices"][0];
        read_choice(chunk, choice, draft);
        // Counts that come while the model is still writing are not the last. Some services put them beside the
        // choice, or under a name of their own.
        if draft.finish.is_some() || choice.get("delta").is_none() || !chunk["error"].is_null() {
            draft.usage = [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]]
                .into_iter()
                .find_map(usage)
                .or(draft.usage);
        }
    }
}

fn read_choice(chunk: &Value, choice: &Value, draft: &mut Draft<'_>) {
    let Some(said) = choice.get("delta").or(choice.get("message")) else { return };
    draft.usage = draft.usage.filter(|_| draft.finish.is_some());
    draft.understand(&chunk["model"]);
    read_reasoning(said, draft);
    draft.write(&said["content"]);
    for part in items(&said["content"]) {
        items(&part["thinking"]).iter().for_each(|thought| draft.reason(&thought["text"]));
        draft.write(&part["text"]);
    }
    items(&said["tool_calls"]).iter().for_each(|fragment| read_call(fragment, draft));
    if !text(&said["refusal"]).is_empty() {
        draft.write(&said["refusal"]);
        draft.counts["refused"] = true.into();
    }
    let finish = match text(&choice["finish_reason"]) {
        "" => return,
        _ if draft.counts["refused"] == true => Ok(Finish::Refused),
        "content_filter" | "sensitive" => Ok(Finish::Refused),
        "length" | "model_length" | "model_context_window_exceeded" => Ok(Finish::Length),
        word @ ("error" | "insufficient_system_resource" | "network_error" | "abort") => Err(word.into()),
        _ => Ok(Finish::Stop),
    };
    draft.finish = Some(finish);
}

fn messages(request: &ModelRequest) -> Vec<Value> {
    let image = |image: &crate::model::Image| json!({ "type": "image_url", "image_url": { "url": format!("data:{};base64,{}", image.media_type(), image.base64()) } });
    let content: Value = if request.images.is_empty() {
        request.prompt.as_str().into()
    } else {
        request.images.iter().map(image).chain([json!({ "type": "text", "text": request.prompt })]).collect()
    };
    let mut messages = vec![json!({ "role": "system", "content": Manner::system(request) }), json!({ "role": "user" })];
    messages[1]["content"] = content;
    for (number, exchange) in request.exchanges.iter().enumerate() {
        let (reply, mut results) = (&exchange.reply, Vec::new());
        let calls = reply.tool_calls.iter().zip(&exchange.results).enumerate().map(|(place, (call, result))| {
            let id = draft::id(call, number, place);
            results.push(json!({ "role": "tool", "tool_call_id": id, "content": result.text }));
            json!({ "id": id, "type": "function", "function": { "name": call.name, "arguments": draft::arguments(call).to_string() } })
        });
        let mut said = json!({ "role": "assistant", "content": reply.text, "tool_calls": calls.collect::<Value>() });
        match draft::echo(request, reply) {
            [] => {}
            [Value::String(field)] => said[field] = reply.reasoning.as_str().into(),
            details => said["reasoning_details"] = details.into(),
        }
        messages.extend([said].into_iter().chain(results));
    }
    messages
}

pub(super) fn tools(tools: &[ToolSpec]) -> Option<Value> {
    (!tools.is_empty()).then(|| tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect())
}

fn response_format(schema: &Value, schemas: Schemas) -> Value {
    let format = match (schemas == Schemas::Strict).then(|| Dialect::OpenAiStrict.reduce(schema)).flatten() {
        _ if schemas == Schemas::JsonObject => return json!({ "type": "json_object" }),
        Some(strict) => json!({ "name": "answer", "schema": strict, "strict": true }),
        None => json!({ "name": "answer", "schema": schema }),
    };
    json!({ "type": "json_schema", "json_schema": format })
}

/// DeepSeek and its like want `reasoning_content` back, and OpenRouter its `reasoning_details`. The echo is the name of
/// the first, or the list of the second.
fn read_reasoning(said: &Value, draft: &mut Draft<'_>) {
    if let Some(reasoning) = said.get("reasoning_content").filter(|reasoning| reasoning.is_string()) {
        draft.reason(reasoning);
        draft.echo = vec!["reasoning_content".into()];
        return;
    }
    draft.reason(&said["reasoning"]);
    for detail in items(&said["reasoning_details"]).iter().filter(|detail| detail.is_object()) {
        let is_rest = |last: &&mut Value| {
            detail["type"] == "reasoning.text" && last["type"] == detail["type"] && last["index"] == detail["index"]
        };
        match draft.echo.last_mut().filter(is_rest) {
            Some(last) => {
                append(last, "text", &detail["text"]);
                set(last, "signature", detail["signature"].as_str().filter(|signature| !signature.is_empty()));
            }
            None => draft.echo.push(detail.clone()),
        }
    }
}

/// Only a call's first fragment has its id and name. Some services number every call 0, or none.
fn read_call(fragment: &Value, draft: &mut Draft<'_>) {
    let (index, id, function) = (fragment["index"].as_u64(), text(&fragment["id"]), &fragment["function"]);
    let is_first = index.is_none() && !text(&function["name"]).is_empty();
    match draft.calls.iter_mut().rfind(|call| !is_first && call.index == index && (id.is_empty() || call.id == id)) {
        Some(call) => call.arguments += text(&function["arguments"]),
        None => draft.call(index, &fragment["id"], &function["name"], &function["arguments"]),
    }
}

/// Every request has input, so a server that reports none is not counting.
fn usage(counts: &Value) -> Option<Usage> {
    let input = counts["prompt_tokens"].as_u64().filter(|tokens| *tokens > 0)?;
    let cached = [
        &counts["prompt_tokens_details"]["cached_tokens"],
        &counts["prompt_cache_hit_tokens"],
        &counts["cached_tokens"],
    ];
    Some(Usage {
        input,
        // Some leave reasoning out of the completion's count, but not out of the total.
        output: counts["completion_tokens"].as_u64()?.max(count(&counts["total_tokens"]).saturating_sub(input)),
        cache_read: cached.into_iter().find_map(Value::as_u64).unwrap_or(0),
        cache_write: count(&counts["prompt_tokens_details"]["cache_write_tokens"]),
        reasoning: count(&counts["completion_tokens_details"]["reasoning_tokens"]),
    })
}
