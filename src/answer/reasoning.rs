use super::{fence, json};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// What follows the reasoning in `reply`, or `None` if the reasoning never ends.
///
/// Some servers put the opening tag in the prompt, so a closing tag alone ends reasoning too. A tag inside a code
/// block, a code span or a JSON value is data.
pub(super) fn set_aside(reply: &str) -> Option<&str> {
    let mut rest = reply;
    while let Some(reasoning) = rest.trim_start().strip_prefix(OPEN) {
        rest = reasoning.split_once(CLOSE)?.1.trim_start();
    }
    if !rest.contains(CLOSE) && !rest.contains(OPEN) {
        return Some(rest);
    }
    let blocks = fence::blocks(rest, false).into_iter().filter(|block| block.closed).map(|block| block.body);
    let values = json::candidates(rest).filter(|found| found.value.is_ok()).map(|found| found.span);
    let data: Vec<_> = blocks.chain(values).collect();
    let last = |tag| {
        let places = rest.rmatch_indices(tag).map(|(at, _)| at);
        places.take(64).find(|at| !rest[..*at].ends_with('`') && !data.iter().any(|span| span.contains(at)))
    };
    let opens_line = |at: &usize| rest[..*at].trim_end_matches([' ', '\t']).ends_with('\n');
    match (last(OPEN).filter(opens_line), last(CLOSE)) {
        (Some(open), close) if close < Some(open) => None,
        (_, Some(close)) => Some(rest[close + CLOSE.len()..].trim_start()),
        (_, None) => Some(rest),
    }
}
