use std::ops::Range;

use serde_json::Value;

use super::{Schema, Unfit, fence};
use crate::{
    message::MAX_DEPTH,
    text::{excerpt, nests_beyond},
};

/// A bracketed stretch of a reply that may be its answer.
pub(super) struct Candidate {
    pub(super) span: Range<usize>,
    pub(super) value: Result<Value, Unfit>,
}

/// How much a value looks like the answer, by where it stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    InOtherCode,
    InASentence,
    OnItsOwn,
    Fenced,
}

/// The value in `reply` that fits `schema`. Of several, the one in the best place wins, and then the last, since models
/// correct themselves. A later attempt at the same thing that is cut off or does not fit discredits what came before.
pub(super) fn find(reply: &str, schema: &Schema) -> Result<Value, Unfit> {
    let fitting = |value: Value| schema.validate(&value).map(|()| value);
    if let Ok(value) = parse(reply) {
        return fitting(value);
    }
    let blocks = fence::blocks(reply, false);
    let place = |span: &Range<usize>| match blocks.get(blocks.partition_point(|block| block.body.end <= span.start)) {
        Some(block) if block.body.contains(&span.start) => {
            if block.info.is_empty() || block.info.to_lowercase().starts_with("json") {
                Place::Fenced
            } else {
                Place::InOtherCode
            }
        }
        _ if reply[..span.start]
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|before| before == '\n') =>
        {
            Place::OnItsOwn
        }
        _ => Place::InASentence,
    };
    let (mut best, mut complaint) = (None::<((Place, usize), Value)>, (0, Unfit::NoJson));
    for Candidate { span, value } in candidates(reply) {
        // Within sentences, a short list is more likely a citation than a correction.
        let rank = (
            place(&span),
            if place(&span) == Place::InASentence && reply[span.start..].starts_with('[') { span.len() } else { 0 },
        );
        let rival = best.as_ref().filter(|(best, _)| rank >= *best).map(|(_, best)| best);
        let is_attempt = rival.zip(value.as_ref().ok()).is_some_and(|(best, value)| is_like(value, best));
        match value.and_then(fitting) {
            Ok(value) if best.is_none() || rival.is_some() => best = Some((rank, value)),
            Err(unfit @ Unfit::Unclosed(_)) => return Err(unfit),
            Err(unfit) if is_attempt => (best, complaint) = (None, (span.len(), unfit)),
            Err(unfit) if span.len() >= complaint.0 => complaint = (span.len(), unfit),
            _ => {}
        }
    }
    // A string, number or truth value has no brackets to be found by.
    let scalar =
        || blocks.iter().filter(|b| b.closed).find_map(|b| parse(&reply[b.body.clone()]).and_then(fitting).ok());
    best.map(|(_, value)| value).or_else(scalar).ok_or(complaint.1)
}

fn is_like(value: &Value, other: &Value) -> bool {
    value
        .as_object()
        .zip(other.as_object())
        .is_some_and(|(value, other)| other.keys().all(|key| value.contains_key(key)))
}

/// The outermost bracketed stretches that begin as JSON does. What is inside one is never a candidate itself.
pub(super) fn candidates(text: &str) -> impl Iterator<Item = Candidate> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let openings = text[from..].match_indices(['{', '[']);
        let start = openings.map(|(at, _)| from + at).find(|&at| begins_value(&text[at..]))?;
        let (length, value) = match normalise(&text[start..]) {
            Ok((length, json5)) => (length, parse_json5(&json5)),
            Err(unfit) => (text.len() - start, Err(unfit)),
        };
        from = start + length;
        Some(Candidate { span: start..from, value })
    })
}

/// Tells `{"a": …`, `{a: …` and `[1, …` from prose such as `{name}`, `[CONTENT]` and `[0, 1)`.
fn begins_value(text: &str) -> bool {
    let inside = text[1..].trim_start();
    if inside.is_empty() || inside.starts_with(['"', '\'']) || inside.starts_with("//") || inside.starts_with("/*") {
        return true;
    }
    let after_word = inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_-+.".contains(c));
    let word = &inside[..inside.len() - after_word.len()];
    let next = after_word.trim_start().chars().next();
    if text.starts_with('{') {
        next == Some(if word.is_empty() { '}' } else { ':' })
    } else if word.is_empty() {
        matches!(next, Some('{' | '[')) || text.starts_with("[]")
    } else {
        let is_interval = after_word.matches([')', ']', '[', '{', '"', '\'', '/', '\n']).next() == Some(")");
        (word.parse::<f64>().is_ok() || literal(word).is_some())
            && matches!(next, None | Some(',' | ']'))
            && !is_interval
    }
}

fn literal(word: &str) -> Option<&'static str> {
    match word {
        "true" | "True" => Some("true"),
        "false" | "False" => Some("false"),
        "null" | "None" => Some("null"),
        _ => None,
    }
}

/// Reads the bracketed value at the start of `text`. Gives its length, and its text as JSON5: with Python's literals
/// translated and raw line ends in strings escaped.
fn normalise(text: &str) -> Result<(usize, String), Unfit> {
    let unclosed = Unfit::Unclosed("JSON");
    let (mut json5, mut depth, mut rest) = (String::new(), 0, text);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '"' | '\'' => {
                length = string_length(rest, first).ok_or(unclosed.clone())?;
                // JSON5 would drop the backslash of an escape that it does not know.
                json5.extend(has_unknown_escape(&rest[..length]).then_some('?'));
                json5.push_str(&rest[..length].replace('\n', "\\n").replace('\r', "\\r"));
            }
            '/' if rest.starts_with("//") => length = rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => length = rest.find("*/").ok_or(unclosed.clone())? + 2,
            _ if first.is_ascii_digit() => {
                length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c)).unwrap_or(rest.len());
                json5.push_str(if rest[..length].parse().is_ok_and(f64::is_infinite) { "?" } else { &rest[..length] });
            }
            _ if first.is_alphabetic() => {
                length = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
                // An apostrophe inside a word opens no string.
                length += usize::from(rest[length..].starts_with('\''));
                let word = &rest[..length];
                if matches!(word, "NaN" | "Infinity") {
                    // JSON5 allows these, and would hand them over as null.
                    json5.push('?');
                }
                json5.push_str(literal(word).unwrap_or(word));
            }
            _ => json5.push(first),
        }
        rest = &rest[length..];
        match first {
            '{' | '[' if depth == MAX_DEPTH => return Err(too_deep()),
            '{' | '[' => depth += 1,
            '}' | ']' if depth == 1 => return Ok((text.len() - rest.len(), json5)),
            '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    Err(unclosed)
}

fn string_length(text: &str, quote: char) -> Option<usize> {
    let mut escaped = false;
    let closes = |&(_, c): &(usize, char)| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    };
    text.char_indices().skip(1).find(closes).map(|(at, _)| at + 1)
}

fn has_unknown_escape(string: &str) -> bool {
    string
        .replace("\\\\", "")
        .split('\\')
        .skip(1)
        .any(|rest| !rest.starts_with(['"', '\'', '/', 'b', 'f', 'n', 'r', 't', 'u']))
}

fn too_deep() -> Unfit {
    Unfit::BadJson(format!("it nests more than {MAX_DEPTH} deep"))
}

fn parse(text: &str) -> Result<Value, Unfit> {
    let value = serde_json::from_str(text).map_err(|error| Unfit::BadJson(error.to_string()))?;
    if nests_beyond(&value, MAX_DEPTH) { Err(too_deep()) } else { Ok(value) }
}

fn parse_json5(text: &str) -> Result<Value, Unfit> {
    json5::from_str(text).map_err(|error| Unfit::BadJson(excerpt(&error.to_string(), 200)))
}
