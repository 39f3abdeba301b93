//! Tools for the run's files. They work on what the turn sees, and their writes commit with it.

use std::fmt::Write;

use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{LONGEST_RESULT, Outcome};
use crate::{
    action::{ActionError, Context},
    message::MAX_TEXT,
    model::ToolSpec,
    protocol::FilePath,
    text::excerpt,
};

const MOST_MATCHES: usize = 200;
const READS_AT_ONCE: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    path: String,
    /// The first line to read, from 1.
    from_line: Option<u32>,
    /// How many bytes of that line to pass over.
    skip: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Only the files in this folder and below it.
    folder: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A regular expression.
    pattern: String,
    folder: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Put {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    /// Text that is in the file exactly once.
    #[schemars(length(min = 1))]
    old: String,
    new: String,
}

pub(super) fn specs() -> [ToolSpec; 5] {
    [
        ToolSpec::of::<Read>("read_file", "Reads a text file."),
        ToolSpec::of::<List>("list_files", "Lists the paths of the files."),
        ToolSpec::of::<Search>("search_files", "Finds the lines that match a pattern, with their paths and numbers."),
        ToolSpec::of::<Put>("write_file", "Creates a text file, or replaces all of one."),
        ToolSpec::of::<Edit>("edit_file", "Replaces one passage of a text file."),
    ]
}

pub(super) async fn call(context: &Context, name: &str, arguments: &Value) -> Result<Outcome, ActionError> {
    // A number that fits the schema can still be too large for its field.
    macro_rules! given {
        ($kind:ident) => {
            match $kind::deserialize(arguments) {
                Ok(given) => given,
                Err(error) => return Ok(Err(error.to_string())),
            }
        };
    }
    match name {
        "read_file" => {
            let Read { path, from_line, skip } = given!(Read);
            Ok(text_of(context, &path)
                .await?
                .map(|text| page(&text, from_line.unwrap_or(1).max(1) as usize, skip.unwrap_or(0))))
        }
        "list_files" => Ok(paths_in(context, given!(List).folder).await?.map(|paths| paths.join("\n"))),
        "search_files" => search(context, given!(Search)).await,
        "write_file" => {
            let Put { path, content } = given!(Put);
            write(context, &path, content).await
        }
        _ => edit(context, given!(Edit)).await,
    }
}

async fn text_of(context: &Context, path: &str) -> Result<Outcome, ActionError> {
    let file = match FilePath::new(path) {
        Ok(file) => file,
        Err(why) => return Ok(Err(why)),
    };
    let content = context.fetch(file).await?.ok_or_else(|| format!("There is no file {path}."));
    Ok(content
        .and_then(|content| String::from_utf8(content.into()).map_err(|_| format!("{path} is not text in UTF-8."))))
}

/// As many lines as a result holds, and where to go on.
fn page(text: &str, first: usize, skip: usize) -> String {
    let (mut page, room) = (String::new(), LONGEST_RESULT - 100);
    for (number, line) in (1..).zip(text.split_inclusive('\n')).skip(first - 1) {
        let line = &line[if number == first { line.floor_char_boundary(skip) } else { 0 }..];
        if number == first && line.len() > room {
            let part = &line[..line.floor_char_boundary(room)];
            return format!("{part}\n[There is more, from line {number} with skip {}.]", skip + part.len());
        } else if page.len() + line.len() > room {
            return format!("{page}[There is more, from line {number}.]");
        }
        page += line;
    }
    page
}

async fn paths_in(context: &Context, folder: Option<String>) -> Result<Result<Vec<String>, String>, ActionError> {
    let folder = folder.as_deref().map(|folder| folder.trim_matches('/')).filter(|folder| !["", "."].contains(folder));
    let folder = match folder.map(FilePath::new).transpose() {
        Ok(folder) => folder,
        Err(why) => return Ok(Err(why)),
    };
    let is_inside = |path: &String| {
        folder.as_ref().is_none_or(|folder| {
            path.strip_prefix(&**folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    };
    Ok(Ok(context.files().await?.into_iter().filter(is_inside).collect()))
}

async fn search(context: &Context, Search { pattern, folder }: Search) -> Result<Outcome, ActionError> {
    let (pattern, paths) =
        match (regex::Regex::new(&pattern).map_err(|error| error.to_string()), paths_in(context, folder).await?) {
            (Ok(pattern), Ok(paths)) => (pattern, paths),
            (Err(why), _) | (_, Err(why)) => return Ok(Err(why)),
        };
    let read = |path: String| {
        let context = context.clone();
        async move { text_of(&context, &path).await.map(|text| (path, text.unwrap_or_default())) }
    };
    let mut files = futures::stream::iter(paths).map(read).buffered(READS_AT_ONCE);
    let (mut found, mut count) = (String::new(), 0);
    while let Some((path, text)) = files.next().await.transpose()? {
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)) {
            count += 1;
            if count > MOST_MATCHES {
                return Ok(Ok(found + "[There are more matches.]"));
            }
            let _ = writeln!(found, "{path}:{number}: {}", excerpt(line, 200));
        }
    }
    Ok(Ok(found))
}

pub(super) async fn write(context: &Context, path: &str, content: String) -> Result<Outcome, ActionError> {
    let manifest = context.manifest().await?;
    Ok(FilePath::new(path).and_then(|path| match path.clash_in(&manifest) {
        Some(other) => Err(format!("{path} and {other} cannot both be files.")),
        None if content.len() > MAX_TEXT => Err(format!("A file is at most {} MiB.", MAX_TEXT >> 20)),
        None => {
            context.write(&path, content).map(|()| format!("{path} is written.")).map_err(|error| error.to_string())
        }
    }))
}

async fn edit(context: &Context, Edit { path, old, new }: Edit) -> Result<Outcome, ActionError> {
    let text = match text_of(context, &path).await? {
        Ok(text) => text,
        missing => return Ok(missing),
    };
    // A model writes line feeds whatever it is shown.
    let is_crlf = text.contains("\r\n") && !(old.contains('\n') && text.contains(&old));
    let [old, new] =
        [old, new].map(|part| if is_crlf && !part.contains('\r') { part.replace('\n', "\r\n") } else { part });
    match text.matches(&old).count() {
        1 => write(context, &path, text.replacen(&old, &new, 1)).await,
        0 => Ok(Err(format!("{path} does not hold that text. Read it again, and copy the passage exactly."))),
        count => Ok(Err(format!("{path} holds that text {count} times. Give more of the passage."))),
    }
}
