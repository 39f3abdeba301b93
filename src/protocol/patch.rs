//! A prompt as the journal keeps it: as a change to the same role's last one, which it mostly repeats.

use serde::{Deserialize, Serialize};

/// A repeat is looked for by this many of its bytes, so a shorter one is found only at the start or the end.
const ANCHOR: usize = 256;
/// Each search is a pass over the earlier text.
const MOST_SEARCHES: usize = 64;

/// The later text, in parts: some new text, and then so many bytes of the earlier text from such a place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Patch(Vec<(String, usize, usize)>);

fn same_start(one: &str, other: &str) -> usize {
    let blocks = one.as_bytes().chunks_exact(64).zip(other.as_bytes().chunks_exact(64));
    let skipped = 64 * blocks.take_while(|(a, b)| a == b).count();
    one.floor_char_boundary(skipped + one.bytes().zip(other.bytes()).skip(skipped).take_while(|(a, b)| a == b).count())
}

fn same_end(one: &str, other: &str) -> usize {
    let same = one.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
    one.len() - one.ceil_char_boundary(one.len() - same)
}

impl Patch {
    pub(crate) fn between(earlier: &str, later: &str) -> Self {
        let head = same_start(earlier, later);
        let (mut parts, mut rest, mut skipped) = (vec![(String::new(), head, 0)], &later[head..], 0);
        // What is new, and then a repeat that holds `ahead` bytes from `at` in the earlier text and from `place` in the rest.
        let mut take = |rest: &str, place: usize, at: usize, ahead: usize| {
            let behind = same_end(&earlier[..at], &rest[..place]);
            parts.push((rest[..place - behind].into(), behind + ahead, at - behind));
        };
        for _ in 0..MOST_SEARCHES {
            let place = rest.ceil_char_boundary(skipped);
            let Some(anchor) =
                rest.get(place..rest.floor_char_boundary(place + ANCHOR)).filter(|_| place + ANCHOR <= rest.len())
            else {
                break;
            };
            match earlier.find(anchor) {
                Some(at) => {
                    let ahead = same_start(&earlier[at..], &rest[place..]);
                    take(rest, place, at, ahead);
                    (rest, skipped) = (&rest[place + ahead..], 0);
                }
                None => skipped += ANCHOR.max(skipped / 2),
            }
        }
        take(rest, rest.len(), earlier.len(), 0);
        parts.retain(|(new, length, _)| !new.is_empty() || *length > 0);
        Self(parts)
    }

    pub(crate) fn apply(&self, earlier: &str) -> String {
        let repeated = |length: usize, at: usize| earlier.get(at..at.saturating_add(length)).unwrap_or_default();
        let mut room = 2 * crate::message::MAX_TEXT;
        let pieces = self.0.iter().flat_map(|(new, length, at)| [new, repeated(*length, *at)]);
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
        assert_eq!(patch.apply(&earlier), later);
        assert!(patch.0.iter().map(|part| part.0.len()).sum::<usize>() <= new.len() + new_end.len());
        assert_eq!(Patch::between(&head, &history).apply(&head), history);
    }
}
