//! Tool calls for a model that has none of its own: it is told of the tools in words, and held to JSON that names one.

use std::{fmt::Write, sync::Arc};

use serde_json::{Value, json};

use super::{Completion, Finish, Listener, ModelError, ModelRequest, Provider, Shape, ToolCall};
use crate::answer::Schema;

pub(super) async fn complete(
    provider: &dyn Provider,
    request: &ModelRequest,
    listener: &Listener,
) -> Result<Completion, ModelError> {
    let mut completion = provider.complete(&in_words(request), listener).await?;
    let (reply, any_object) = (&mut completion.reply, Schema::compile(json!({ "type": "object" })));
    // A reply that is neither a call nor an answer stays as it is, and is taken for the answer.
    if let Some(mut choice) =
        any_object.ok().and_then(|schema| reply.json(&schema).ok()).filter(|_| reply.finish == Finish::Stop)
    {
        match (choice["tool"].take(), choice["answer"].take()) {
            (Value::String(name), _) => {
                let arguments = Some(choice["arguments"].take()).filter(|given| !given.is_null()).or(Some(json!({})));
                (reply.text, reply.tool_calls) = ("".into(), vec![ToolCall { id: String::new(), name, arguments }]);
            }
            (_, Value::Null) => {}
            (_, Value::String(text)) if request.schema().is_none() => reply.text = text.into(),
            (_, answer) => reply.text = answer.to_string().into(),
        }
    }
    // Half of a call or of an answer is only JSON.
    if reply.finish == Finish::Length && reply.text.trim_start().starts_with('{') {
        reply.text = "".into();
    }
    Ok(completion)
}

fn in_words(request: &ModelRequest) -> ModelRequest {
    let object = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flatten().map(|(name, _)| name).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let (mut system, mut prompt) = (request.system.clone() + "\nYou have these tools:", request.prompt.clone());
    let mut choices = Vec::new();
    for (index, tool) in request.tools.iter().enumerate() {
        let _ = write!(system, "\n- {}: {}", tool.name, tool.description);
        let arguments = moved(&tool.parameters, &format!("#/anyOf/{index}/properties/arguments"));
        choices.push(object(json!({ "tool": { "enum": [tool.name] }, "arguments": arguments })));
    }
    let place = format!("#/anyOf/{}/properties/answer", choices.len());
    choices.push(object(
        json!({ "answer": request.schema().map_or(json!({ "type": "string" }), |schema| moved(schema, &place)) }),
    ));
    system += "\nTo use one, reply {\"tool\": NAME, \"arguments\": {…}}. When you are done, reply {\"answer\": …}.";
    for (call, result) in
        request.exchanges.iter().flat_map(|exchange| exchange.reply.tool_calls.iter().zip(&exchange.results))
    {
        let (arguments, outcome) =
            (call.arguments.as_ref().unwrap_or_default(), if result.is_error { "It failed" } else { "It gave" });
        let _ = write!(prompt, "\n\nYou used {} with {arguments}. {outcome}:\n{}", call.name, result.text);
    }
    let shape = Shape::Json(Arc::new(json!({ "anyOf": choices })));
    ModelRequest { system, prompt, shape, tools: Arc::default(), exchanges: Vec::new(), ..request.clone() }
}

/// `schema` as it must be at `place` in another, with its references following it there.
fn moved(schema: &Value, place: &str) -> Value {
    match schema {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "$schema")
            .map(|(key, value)| match value.as_str().and_then(|target| target.strip_prefix('#')) {
                Some(pointer) if key == "$ref" => (key, format!("{place}{pointer}").into()),
                _ => (key, moved(value, place)),
            })
            .collect(),
        Value::Array(items) => items.iter().map(|item| moved(item, place)).collect(),
        other => other.clone(),
    }
}
