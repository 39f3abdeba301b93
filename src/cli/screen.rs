//! The terminal. Everything that is printed goes through here, above whatever is drawn live.

use std::{
    borrow::Cow,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use indicatif::MultiProgress;

/// Draws on standard error, and only if that is a terminal.
pub(super) static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(super) fn is_terminal() -> bool {
    io::stdout().is_terminal() && !LIVE.is_hidden()
}

/// Text from a user or a model, with whatever a terminal would obey spelt out instead.
pub(super) fn inert(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(obeyed) {
        return text.into();
    }
    let spell = |c: char| if obeyed(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spell).collect::<String>().into()
}

/// The same on one line, and of at most `width` columns.
pub(super) fn inert_line(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(width * 8)];
    console::truncate_str(&inert(start).replace(['\n', '\t'], " "), width, "…").into_owned()
}

/// Writes to standard output.
pub(super) fn print(bytes: &[u8]) -> io::Result<()> {
    LIVE.suspend(|| {
        let mut output = io::stdout().lock();
        output.write_all(bytes).and_then(|()| output.flush())
    })
}

/// Writes a line to standard error.
pub(super) fn say(text: &str) {
    LIVE.suspend(|| drop(io::stderr().write_all(format!("{}\n", inert(text)).as_bytes())));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelt_out() {
        assert_eq!(inert("a\u{1b}[2J\rb\r\n\tc\u{202e}"), "a\\u{1b}[2J\\rb\n\tc\\u{202e}");
    }
}
