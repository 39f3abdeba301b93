//! A prompt as the journal keeps it: by what it repeats of the same role's last one, and of its history.

use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::message::{MAX_TEXT, Message};

/// A repeat is looked for by this many of its bytes, so a shorter one is found only at the start or the end.
const ANCHOR: usize = 256;
/// Each search is a pass over the earlier text.
const MOST_SEARCHES: usize = 64;
/// A message is looked for by this many bytes from its middle.
const QUOTE: usize = 48;
/// The search back through a history ends when this many messages in a row are not quoted.
const MOST_MISSES: usize = 16;

/// The later text, in parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Patch(Vec<Part>);

/// Some new text, and then so many bytes from such a place: of the earlier text, or of the message with that place in the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("minItems" = 3)))]
struct Part(String, usize, usize, #[serde(default, skip_serializing_if = "Option::is_none")] Option<usize>);

fn same_start(one: &str, other: &str) -> usize {
    let blocks = one.as_bytes().chunks_exact(64).zip(other.as_bytes().chunks_exact(64));
    let skipped = 64 * blocks.take_while(|(a, b)| a == b).count();
    one.floor_char_boundary(skipped + one.bytes().zip(other.bytes()).skip(skipped).take_while(|(a, b)| a == b).count())
}

fn same_end(one: &str, other: &str) -> usize {
    let same = one.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
    one.len() - one.ceil_char_boundary(one.len() - same)
}

/// Where `text` last has most of `content`: the place in each, and the length.
fn quotation(text: &str, content: &str) -> Option<(usize, usize, usize)> {
    let middle = content.floor_char_boundary(content.len().checked_sub(QUOTE)? / 2);
    let place = text.rfind(&content[middle..content.floor_char_boundary(middle + QUOTE)])?;
    let behind = same_end(&content[..middle], &text[..place]);
    let length = behind + same_start(&content[middle..], &text[place..]);
    (length > content.len() / 2).then_some((place - behind, middle - behind, length))
}

impl Patch {
    pub(crate) fn between(earlier: &str, later: &str) -> Self {
        let head = same_start(earlier, later);
        let (mut parts, mut rest, mut skipped) = (vec![Part(String::new(), head, 0, None)], &later[head..], 0);
        // What is new, and then a repeat that holds `ahead` bytes from `at` in the earlier text and from `place` in the rest.
        let mut take = |rest: &str, place: usize, at: usize, ahead: usize| {
            let behind = same_end(&earlier[..at], &rest[..place]);
            parts.push(Part(rest[..place - behind].into(), behind + ahead, at - behind, None));
        };
        for _ in 0..MOST_SEARCHES {
            let place = rest.ceil_char_boundary(skipped);
            let Some(anchor) =
                rest.get(place..rest.floor_char_boundary(place + ANCHOR)).filter(|_| place + ANCHOR <= rest.len())
            else {
                break;
            };
            match memmem::find(earlier.as_bytes(), anchor.as_bytes()) {
                Some(at) => {
                    let ahead = same_start(&earlier[at..], &rest[place..]);
                    take(rest, place, at, ahead);
                    (rest, skipped) = (&rest[place + ahead..], 0);
                }
                None => skipped += ANCHOR.max(skipped / 2),
            }
        }
        take(rest, rest.len(), earlier.len(), 0);
        parts.retain(|Part(new, length, ..)| !new.is_empty() || *length > 0);
        Self(parts)
    }

    /// The same, without the new text that is in `history`. Prompts print that in order.
    pub(crate) fn quoting(self, mut history: &[Arc<Message>]) -> Self {
        let mut parts = Vec::new();
        for mut part in self.0.into_iter().rev() {
            while part.0.len() >= QUOTE
                && let Some((index, (place, at, length))) = (0..history.len())
                    .rev()
                    .take(MOST_MISSES)
                    .find_map(|index| Some((index, quotation(&part.0, &history[index].content)?)))
            {
                let mut before = std::mem::take(&mut part.0);
                part.0 = before.split_off(place + length);
                before.truncate(place);
                parts.push(std::mem::replace(&mut part, Part(before, length, at, Some(index))));
                history = &history[..index];
            }
            parts.push(part);
        }
        parts.reverse();
        Self(parts)
    }

    /// The texts that it quotes, in order.
    pub(crate) fn quoted(&self, history: &[Arc<Message>]) -> Vec<Arc<str>> {
        let content = |index: usize| history.get(index).map(|message| message.content.clone()).unwrap_or_default();
        self.0.iter().filter_map(|part| part.3).map(content).collect()
    }

    pub(crate) fn apply(&self, earlier: &str, quoted: &[Arc<str>]) -> String {
        let mut quoted = quoted.iter();
        let mut room = 2 * MAX_TEXT;
        let pieces = self.0.iter().flat_map(|Part(new, length, at, message)| {
            let source = message.and_then(|_| quoted.next()).map_or(earlier, |content| &**content);
            [new, source.get(*at..at.saturating_add(*length)).unwrap_or_default()]
        });
        pieces.take_while(|piece| room.checked_sub(piece.len()).inspect(|left| room = *left).is_some()).collect()
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_patch_gives_the_later_text_and_holds_only_what_is_new(edges in ["[aéè©東]{0,4}"; 6], history in "[aéè©東]{600,900}") {
        let [head, old, new, old_end, new_end, tail] = edges;
        let (earlier, later) = (format!("{head}{old}{history}{old_end}{tail}"), format!("{head}{new}{history}{new_end}{tail}"));
        let patch = Patch::between(&earlier, &later);
        assert_eq!(patch.apply(&earlier, &[]), later);
        assert!(patch.0.iter().map(|part| part.0.len()).sum::<usize>() <= new.len() + new_end.len());
        assert_eq!(Patch::between(&head, &history).apply(&head, &[]), history);
    }

    #[test]
    fn messages_that_a_prompt_prints_are_not_held_again(texts in proptest::collection::vec("[aéè©東]{60,200}", 1..40), shown in 0..40usize) {
        let history: Vec<_> = texts.iter().map(|text| Arc::new(Message::from_user(0, "A".into(), text.as_str().into()))).collect();
        let prompt = |count: usize| format!("So far:\n{}\nGo on.", texts[..count.min(texts.len())].join("\n"));
        let (earlier, later) = (prompt(shown), prompt(40));
        let patch = Patch::between(&earlier, &later).quoting(&history);
        assert_eq!(patch.apply(&earlier, &patch.quoted(&history)), later);
        assert!(patch.0.iter().map(|part| part.0.len()).sum::<usize>() <= texts.len() + 16, "{patch:?}");
    }
}
