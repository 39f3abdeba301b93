//! The tools that every host has. What they do is either recorded already or part of the turn's result.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Outcome, files};
use crate::{
    action::{ActionError, Context, work::Letter},
    model::ToolSpec,
    sandbox::Command,
    team::covers,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    command: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Send {
    /// A role's name.
    to: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Text {
    #[schemars(length(min = 1, max = 4_000))]
    text: String,
}

pub(super) fn specs() -> Vec<ToolSpec> {
    let others = [
        ToolSpec::of::<Shell>(
            "shell",
            "Runs a POSIX shell command in a copy of the files, with no network. Text files that it writes are kept only if you have write_file too. Deleting one has no effect.",
        ),
        ToolSpec::of::<Send>(
            "send_message",
            "Sends a message to another role, which reads it after you have given your answer.",
        ),
        ToolSpec::of::<Text>("ask_user", "Puts a question to the user, and waits for the answer."),
        ToolSpec::of::<Text>("remember", "Stores one fact for later runs. Write it so that it makes sense alone."),
        ToolSpec::of::<Text>("recall", "Finds the stored facts that are nearest in meaning to a text."),
    ];
    files::specs().into_iter().chain(others).collect()
}

/// The arguments fit the tool's schema.
pub(super) async fn call(context: &Context, name: &str, arguments: &Value) -> Result<Outcome, ActionError> {
    let text = || Text::deserialize(arguments).map(|given| given.text);
    Ok(match name {
        "shell" => return shell(context, Shell::deserialize(arguments)?).await,
        "send_message" => send(context, Send::deserialize(arguments)?),
        "ask_user" => Ok(context.ask_user(text()?).await?),
        "remember" => context.remember(&text()?).await.map(|()| Ok("It is stored.".into()))?,
        "recall" => Ok(context.recall(&text()?).await?.join("\n")),
        _ => return files::call(context, name, arguments).await,
    })
}

async fn shell(context: &Context, Shell { command }: Shell) -> Result<Outcome, ActionError> {
    // No program can be given such an argument.
    if command.contains('\0') || command.len() > 100_000 {
        return Ok(Err("The command is too long, or holds a null byte. Write it to a file, and run that.".into()));
    }
    let keeps_changes = context.action().is_some_and(|action| covers(&action.tools, "write_file"));
    let mut output = context.run(Command { keeps_changes, ..Command::new(["sh", "-c", &command]) }).await?;
    let (mut changes, mut text) = (output.changes.take().unwrap_or_default(), output.in_words());
    for (path, content) in changes.written {
        if files::write(context, &path, content).await?.is_err() {
            changes.dropped.push(path.to_string());
        }
    }
    if !changes.dropped.is_empty() {
        text += &format!("\nWhat it did to these is not kept: {}", changes.dropped.join(", "));
    }
    Ok(if output.exit_code == 0 { Ok(text) } else { Err(text) })
}

fn send(context: &Context, Send { to, text }: Send) -> Outcome {
    context.check_address(&to)?;
    if !context.work.stage.charter.team.would_observe(&context.action_name(), &to) {
        return Err(format!("Nobody would read a message to `{to}`. Send it to a role's name."));
    }
    context.work.scratch.lock().outbox.push(Letter { to: to.into(), text, call: None });
    Ok("It will be delivered after your answer. Any reply comes in a later turn.".into())
}
