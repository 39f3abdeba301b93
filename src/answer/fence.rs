//! Fenced blocks as models write them. A CommonMark parser would end a Markdown file at its first inner block, and
//! would not tell a closed block from one that was cut off.

use std::ops::Range;

/// Counting quotes anew at each fence is cheap only in a block of a usual size.
const QUOTES_COUNTED: usize = 1 << 17;

#[derive(Debug)]
pub(super) struct Block<'a> {
    /// What follows the opening fence, such as `python` or `js title=app.js`.
    pub(super) info: &'a str,
    /// The last line of prose before the block.
    pub(super) caption: &'a str,
    pub(super) body: Range<usize>,
    /// How far the fence is indented, as in a list item.
    pub(super) indent: usize,
    pub(super) closed: bool,
}

struct Fence<'a> {
    mark: char,
    length: usize,
    indent: usize,
    info: &'a str,
}

impl<'a> Fence<'a> {
    fn on(line: &'a str) -> Option<Self> {
        let text = line.trim_start_matches([' ', '\t']);
        let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let info = text.trim_start_matches(mark);
        let length = text.len() - info.len();
        (length >= 3 && !info.contains('`')).then(|| Self {
            mark,
            length,
            indent: line.len() - text.len(),
            info: info.trim(),
        })
    }

    /// Whether `other` stands at this fence's own level, where it can close it.
    fn level_with(&self, other: &Self) -> bool {
        other.mark == self.mark && other.length >= self.length && other.indent < self.indent + 4
    }
}

/// The outermost blocks of `text`.
///
/// An inner fence that names a language opens a block of its own. In `prose`, which is a file that is likely to hold
/// blocks, so does a bare fence that stands between a blank line and text, as long as a fence is left to close it.
/// In code, a fence inside a triple-quoted string closes nothing.
pub(super) fn blocks(text: &str, prose: bool) -> Vec<Block<'_>> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut fences_left = lines.iter().filter(|line| Fence::on(line).is_some()).count();
    let blank = |index: usize| lines.get(index).is_none_or(|line| line.trim().is_empty());
    let (mut found, mut caption, mut offset) = (Vec::<Block<'_>>::new(), "", 0);
    let mut open: Option<(Fence<'_>, bool)> = None;
    for (index, line) in lines.iter().enumerate() {
        let (start, end) = (offset, offset + line.len());
        offset = end;
        let Some(fence) = Fence::on(line) else {
            if open.is_none() && !blank(index) {
                caption = line.trim();
            }
            continue;
        };
        fences_left -= 1;
        match (&mut open, found.last_mut()) {
            (Some((outer, nested)), Some(block)) if outer.level_with(&fence) => {
                let introduced =
                    blank(index - 1) || lines[index - 1].trim_end().ends_with(':') || lines[index - 1].starts_with('#');
                let so_far = &text[block.body.start..start];
                let in_string = !prose
                    && so_far.len() < QUOTES_COUNTED
                    && ["\"\"\"", "'''"].iter().any(|quotes| so_far.matches(quotes).count() % 2 == 1);
                if in_string && fences_left >= 1 && !blank(index + 1) {
                    continue;
                }
                if *nested {
                    *nested = !fence.info.is_empty();
                } else if !fence.info.is_empty() || (prose && introduced && !blank(index + 1) && fences_left >= 2) {
                    *nested = true;
                } else {
                    (block.body.end, block.closed, open, caption) = (start, true, None, "");
                }
            }
            (Some(_), _) => {}
            (None, _) => {
                found.push(Block {
                    info: fence.info,
                    caption,
                    body: end..text.len(),
                    indent: fence.indent,
                    closed: false,
                });
                open = Some((fence, false));
            }
        }
    }
    found
}
