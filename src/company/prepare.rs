//! PrepareDocuments: for an existing project, finding the files that bear on the change.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    project::{Project, listings},
    settings::Settings,
};
use crate::{ActionError, Answer, Context, schema_for};

/// How many paths the model chooses among, and how much of the project it may then read.
const MOST_LISTED: usize = 1_500;
const MOST_READ_BYTES: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reading {
    #[schemars(length(min = 1, max = 20))]
    read: Vec<String>,
}

pub(super) async fn prepare(context: Context) -> Result<Answer, ActionError> {
    let mut project = Project { tests: context.settings::<Settings>()?.tests, ..Project::default() };
    let said: Vec<&str> = context.news().filter(|message| message.round > 0).map(|message| &*message.content).collect();
    project.request = (!said.is_empty()).then(|| said.join("\n"));
    if project.tests {
        context.report_failure("The tests have not been run.");
    }
    let files = context.files().await?;
    if files.is_empty() {
        return project.hand_on("A new project.");
    }
    let accept = |Reading { read }| match read.iter().find(|path| files.binary_search(path).is_err()) {
        Some(path) => Err(format!("{path} is not one of the project's files")),
        None => Ok(read),
    };
    let prompt =
        project.prompt(&context, json!({ "paths": likeliest(&files, project.request.as_deref().unwrap_or(context.idea())), "total": files.len() }))?;
    let chosen = context.ask(prompt).json_where(schema_for::<Reading>(), accept).await?;
    let mut bytes = 0;
    for file in listings(&context, &chosen).await? {
        if bytes + file.code.len() > MOST_READ_BYTES && project.exists() {
            context.notice(&format!("{} is left unread, as the prompt has no room for it", file.path));
            continue;
        }

        bytes += file.code.len();
        project.relevant.push(file.path);
    }
    if !project.exists() {
        return Err(ActionError::new("none of the files that it chose to read is text in UTF-8"));
    }
    project.hand_on(format!("Read {}.", project.relevant.join(", ")))
}

/// Of a project that is too large to list, the paths that share words with the request, and then those nearest the top.
fn likeliest<'a>(files: &'a [String], idea: &str) -> Vec<&'a String> {
    let idea = idea.to_lowercase();
    let words: Vec<&str> = idea.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).collect();
    let mut paths: Vec<&String> = files.iter().collect();
    paths.sort_by_cached_key(|path| {
        let lower = path.to_lowercase();
        (
            path.contains('/'),
            std::cmp::Reverse(words.iter().filter(|word| lower.contains(**word)).count()),
            path.matches('/').count(),
        )
    });
    paths.truncate(MOST_LISTED);
    paths.sort();
    paths
}
