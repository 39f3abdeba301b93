//! Bounding and shortening text and JSON, which may be of any size.

use serde_json::Value;

/// Whether `value` nests more than `levels` deep. Recurses no further than that.
pub(crate) fn nests_beyond(value: &Value, levels: usize) -> bool {
    let deeper = |child| nests_beyond(child, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(deeper),
        Value::Object(fields) => levels == 0 || fields.values().any(deeper),
        _ => false,
    }
}

/// `text`, or about `limit` bytes of its start and its end.
pub(crate) fn abridged(text: String, limit: usize) -> String {
    let (start, end) =
        (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len().saturating_sub(limit / 2)));
    if start < end {
        format!("{}\n[{} bytes are left out here]\n{}", &text[..start], end - start, &text[end..])
    } else {
        text
    }
}

/// At most `limit` characters of `text`, ending in an ellipsis where some were left out.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A string as it is, and any other value as JSON.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
