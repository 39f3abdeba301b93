use serde_json::{Value, json};

use super::{Unfit, fence, json};

const KEY: &str = "action";
const STOP: &str = "-1";

/// The structured form of a choice among `names`.
pub(crate) fn choice_schema(names: &[&str]) -> Value {
    let choices: Vec<&str> = names.iter().copied().chain([STOP]).collect();
    json!({
        "type": "object",
        "properties": { KEY: { "type": "string", "enum": choices } },
        "required": [KEY],
        "additionalProperties": false,
    })
}

pub(super) fn find(reply: &str, names: &[&str]) -> Result<Option<usize>, Unfit> {
    let structured = json::candidates(reply).filter_map(|found| match found.value.ok()?.get(KEY)? {
        Value::String(word) => Some(word.clone()),
        other => Some(other.to_string()),
    });
    let fenced = || fence::blocks(reply, false).pop().map(|block| reply[block.body].to_owned());
    let word = structured.last().or_else(fenced).unwrap_or_else(|| reply.to_owned());
    let bare = word.trim().trim_matches(['"', '\'', '`', '*', '.', ' ']);
    let position = |matches: &dyn Fn(&str) -> bool| names.iter().position(|name| matches(name));
    let named = position(&|name| name == word.trim()).or_else(|| position(&|name| name.eq_ignore_ascii_case(bare)));
    match named.or_else(|| bare.parse().ok().filter(|number| *number < names.len())) {
        None if bare != STOP => Err(Unfit::NoChoice),
        chosen => Ok(chosen),
    }
}
