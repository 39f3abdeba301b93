//! A prompt as the journal keeps it: as a change to the same role's last one, which it mostly repeats.

use serde::{Deserialize, Serialize};

/// How many bytes to keep of the earlier text's start, what to put next, and how many to keep of its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Patch(usize, String, usize);

impl Patch {
    pub(crate) fn between(earlier: &str, later: &str) -> Self {
        let head = later.floor_char_boundary(earlier.bytes().zip(later.bytes()).take_while(|(a, b)| a == b).count());
        let (earlier, later) = (&earlier[head..], &later[head..]);
        let same = earlier.bytes().rev().zip(later.bytes().rev()).take_while(|(a, b)| a == b).count();
        let (middle, tail) = later.split_at(later.ceil_char_boundary(later.len() - same));
        Self(head, middle.into(), tail.len())
    }

    pub(crate) fn apply(&self, text: &mut String) {
        let head = text.floor_char_boundary(self.0);
        text.replace_range(head..text.floor_char_boundary(text.len().saturating_sub(self.2)).max(head), &self.1);
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_patch_gives_the_later_text_and_holds_only_what_is_new(parts in ["[aéè©東]{0,4}"; 4]) {
        let [head, old, new, tail] = parts;
        let (mut text, later) = (format!("{head}{old}{tail}"), format!("{head}{new}{tail}"));
        let patch = Patch::between(&text, &later);
        patch.apply(&mut text);
        assert!(text == later && patch.1.len() <= new.len());
    }
}
