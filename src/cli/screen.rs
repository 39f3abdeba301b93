//! The terminal. Everything that is printed goes through here, above whatever is drawn live.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use indicatif::MultiProgress;

use super::{Exit, Failure};
pub(super) use crate::inert::inert;

/// Draws on standard error, and only if that is a terminal.
pub(super) static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(super) fn is_terminal() -> bool {
    io::stdout().is_terminal() && !LIVE.is_hidden()
}

/// [`inert`] text on one line, and of at most `width` columns.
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

/// Prints `for_programs` under `--json`, and otherwise `for_people`.
pub(super) fn answer(
    json: bool,
    for_programs: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
    for_people: impl FnOnce() -> String,
) -> Result<Exit, Failure> {
    let mut out = Vec::new();
    if json {
        for_programs(&mut out)?;
    } else {
        writeln!(out, "{}", for_people())?;
    }
    print(&out)?;
    Ok(Exit::Done)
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
