use std::cmp::Reverse;

use super::{Unfit, fence};

/// The tags that a block may carry for each kind of file. The first is its usual one; the extension is among them.
const LANGUAGES: &[&[&str]] = &[
    &["python", "py", "python3"],
    &["rust", "rs"],
    &["javascript", "js", "jsx", "mjs", "cjs", "node"],
    &["typescript", "ts", "tsx"],
    &["bash", "sh", "shell", "zsh", "console"],
    &["markdown", "md"],
    &["yaml", "yml"],
    &["mermaid", "mmd"],
    &["cpp", "c++", "cc", "hpp"],
    &["c", "h"],
    &["csharp", "cs"],
    &["go", "golang"],
    &["ruby", "rb"],
    &["kotlin", "kt"],
    &["bat", "batch", "cmd"],
    &["powershell", "ps1"],
    &["text", "txt", "plaintext"],
    &["html", "htm"],
    &["json"],
    &["toml"],
    &["css"],
    &["sql"],
    &["java"],
];

fn known(tag: &str) -> Option<&'static str> {
    LANGUAGES.iter().find(|tags| tags.iter().any(|known| known.eq_ignore_ascii_case(tag))).map(|tags| tags[0])
}

/// The usual fence tag for the file at `path`, or nothing if it is of no known kind.
pub(crate) fn language_of(path: &str) -> &'static str {
    path.rsplit_once('.').and_then(|(_, extension)| known(extension)).unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Against,
    None,
    For,
}

/// What a caption, a fence or a first-line comment says about which file a block is.
fn names(label: &str, path: &str) -> Evidence {
    let words =
        label.split(|c: char| !(c.is_alphanumeric() || "._-/".contains(c))).map(|word| word.trim_end_matches('.'));
    let ends_in =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
    let extension = path.rfind('.').map(|dot| &path[dot..]);
    if words.clone().any(|word| !word.is_empty() && (ends_in(word, path) || ends_in(path, word))) {
        Evidence::For
    } else if words.clone().any(|word| extension.is_some_and(|extension| word.ends_with(extension))) {
        Evidence::Against
    } else {
        Evidence::None
    }
}

/// Short enough to be a label. A sentence that mentions a file is as likely to be about using it.
fn is_label(line: &str) -> bool {
    line.split_whitespace().count() <= 4
}

/// What the words before a block say of it: that it corrects an earlier one, or only shows how to use it.
fn standing(caption: &str) -> Evidence {
    let caption = caption.to_lowercase();
    let says = |words: &[&str]| caption.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
    if says(&["corrected", "fixed", "updated", "revised", "final"]) {
        Evidence::For
    } else if says(&["usage", "example", "output", "run"]) {
        Evidence::Against
    } else {
        Evidence::None
    }
}

/// Of several blocks, the file is the one in its language, then the one labelled with its name, then a correction
/// rather than an example, and then the longest.
pub(super) fn find(reply: &str, path: &str) -> Result<String, Unfit> {
    let language = language_of(path);
    let blocks = fence::blocks(reply, language == "markdown");
    let tag = |block: &fence::Block<'_>| block.info.split([' ', ':', ',']).next().and_then(known);
    let rank = |block: &fence::Block<'_>| {
        let body = &reply[block.body.clone()];
        let tagged = match tag(block) {
            Some(tag) if tag == language => Evidence::For,
            Some(_) if !language.is_empty() => Evidence::Against,
            _ => Evidence::None,
        };
        let comment = body.lines().next().filter(|line| line.starts_with(['#', '/', '<', '-'])).unwrap_or_default();
        let labels = [block.info, comment, block.caption]
            .map(|label| if is_label(label) { names(label, path) } else { Evidence::None });
        let named = labels.into_iter().find(|evidence| *evidence != Evidence::None).unwrap_or(Evidence::None);
        let mentioned = names(block.caption, path);
        let plausible = (tagged != Evidence::Against, named != Evidence::Against);
        // A block that was cut off may have been going to be the longest.
        (
            plausible,
            tagged,
            named,
            standing(block.caption),
            mentioned != Evidence::Against,
            !block.closed,
            body.len(),
            Reverse(block.body.start),
        )
    };
    // A command is not the program, and a block inside an unfenced document is not the document.
    let is_beside_the_point = |block: &fence::Block<'_>| match (language, tag(block)) {
        ("markdown", tag) => tag != Some("markdown") && 2 * block.body.len() < reply.len().saturating_sub(20),
        ("" | "bash" | "bat" | "powershell" | "text", _) => false,
        (_, tag) => tag == Some("bash"),
    };
    // A stray fence after the last block opens nothing.
    let stray = |block: &fence::Block<'_>| !block.closed && block.info.is_empty() && blocks.len() > 1;
    let best =
        blocks.iter().filter(|block| !stray(block) && !is_beside_the_point(block)).max_by_key(|block| rank(block));
    let block = best.ok_or_else(|| Unfit::NoCode(path.to_owned()))?;
    if !block.closed {
        return Err(Unfit::Unclosed("code block"));
    }
    let lines = reply[block.body.clone()].split_inclusive('\n');
    let unindented =
        |line: &'_ str| line.bytes().take(block.indent).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let text: String = lines.map(|line| &line[unindented(line)..]).collect();
    let may_be_empty = path.ends_with("__init__.py") || path.ends_with(".gitkeep") || language == "text";
    if text.trim().is_empty() && !may_be_empty { Err(Unfit::Empty) } else { Ok(text) }
}
