use super::{fence, json};

const TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thinking>", "</thinking>")];

/// What follows the reasoning in `reply`, or `None` if the reasoning never ends.
///
/// Some servers put the opening tag in the prompt, so a closing tag alone ends reasoning too. A tag inside a code
/// block, a code span, a JSON value or a sentence is data.
pub(super) fn set_aside(reply: &str) -> Option<&str> {
    TAGS.into_iter().try_fold(reply, after_reasoning)
}

fn after_reasoning<'a>(mut rest: &'a str, (open, close): (&str, &str)) -> Option<&'a str> {
    while let Some(reasoning) = rest.trim_start().strip_prefix(open) {
        rest = reasoning.split_once(close)?.1.trim_start();
    }
    if !rest.contains(close) && !rest.contains(open) {
        return Some(rest);
    }
    let blocks = fence::blocks(rest, false).into_iter().filter(|block| block.closed).map(|block| block.body);
    let values = json::candidates(rest).filter(|found| found.value.is_ok()).map(|found| found.span);
    let data: Vec<_> = blocks.chain(values).collect();
    let last = |tag: &str| {
        let is_word = |at: usize| {
            let after = &rest[at + tag.len()..];
            rest[..at].ends_with(' ')
                && (after.trim_start_matches(' ').starts_with(char::is_lowercase)
                    || after.starts_with(['.', ',', ';', ':', ')']))
        };
        let places = rest.rmatch_indices(tag).map(|(at, _)| at);
        places
            .take(64)
            .find(|at| !rest[..*at].ends_with('`') && !is_word(*at) && !data.iter().any(|span| span.contains(at)))
    };
    let opens_line = |at: &usize| rest[..*at].trim_end_matches([' ', '\t']).ends_with('\n');
    match (last(open).filter(opens_line), last(close)) {
        (Some(opened), closed) if closed < Some(opened) => None,
        (_, Some(closed)) => Some(rest[closed + close.len()..].trim_start()),
        (_, None) => Some(rest),
    }
}
