//! Putting questions to the person at the terminal.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
    process::Command,
};

use callboard::{Asking, Decision, Question, QuestionId};
use tokio::sync::oneshot;

use super::{report, screen};

/// The open questions, of which the first is on the screen.
#[derive(Default)]
pub(super) struct Approvals {
    open: VecDeque<Question>,
    shown: bool,
    /// A line that is being typed.
    line: Option<oneshot::Receiver<io::Result<String>>>,
}

pub(super) fn someone_is_there() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

impl Approvals {
    pub(super) fn add(&mut self, question: Question) {
        self.open.push_back(question);
    }

    pub(super) fn remove(&mut self, id: QuestionId) {
        self.shown &= self.open.front().is_none_or(|first| first.id != id);
        self.open.retain(|question| question.id != id);
    }

    pub(super) fn is_asking(&self) -> bool {
        !self.open.is_empty()
    }

    /// A run that only waits may stop before its questions have been put.
    pub(super) fn show_the_rest(&self) {
        self.open.iter().skip(self.shown.into()).for_each(|question| screen::say(&report::question(question)));
    }

    /// Waits until the first question is decided here. It may be dropped and called again at any time.
    pub(super) async fn decision(&mut self) -> (QuestionId, Decision) {
        while let Some(question) = self.open.front() {
            if !std::mem::replace(&mut self.shown, true) {
                // A line that is complete already was meant for a question that was answered elsewhere.
                self.line.take_if(|line| line.try_recv().is_ok());
                screen::say(&report::question(question));
                screen::say(if someone_is_there() { choices(question) } else { "Answer with `callboard answer`." });
            }
            if !someone_is_there() {
                break;
            }
            let typed = self.line.get_or_insert_with(read_line).await;
            self.line = None;
            let Ok(Ok(typed)) = typed else { break };
            match understand(&typed, question) {
                Ok(decision) => {
                    let id = question.id;
                    self.remove(id);
                    return (id, decision);
                }
                Err(why) => screen::say(&format!("{why}{}", choices(question))),
            }
        }
        std::future::pending().await
    }
}

fn choices(question: &Question) -> &'static str {
    match question.kind {
        Asking::Text => "Type your answer.",
        Asking::ToolCall => "Type a to allow it, or r and a comment to refuse.",
        _ => "Type a to accept, e to edit, or r and a comment to send it back.",
    }
}

fn read_line() -> oneshot::Receiver<io::Result<String>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        sender.send(io::stdin().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into())))
    });
    receiver
}

fn understand(typed: &str, question: &Question) -> Result<Decision, String> {
    if question.kind == Asking::Text {
        return Some(typed.trim())
            .filter(|text| !text.is_empty())
            .map(|text| Decision::Reply(text.into()))
            .ok_or_else(String::new);
    }
    let (word, comment) = typed.trim().split_once(' ').unwrap_or((typed.trim(), ""));
    match (word.to_lowercase().as_str(), comment.trim()) {
        ("a" | "accept" | "y" | "yes", "") => Ok(Decision::Accept),
        ("e" | "edit", "") => edit(question).map(Decision::Edit).map_err(|error| format!("{error}. ")),
        ("r" | "reject", comment) if !comment.is_empty() => Ok(Decision::Reject(comment.into())),
        _ => Err(String::new()),
    }
}

pub(super) fn editable(question: &Question) -> Result<&str, String> {
    question.editable.as_deref().ok_or_else(|| {
        format!("{} has no single answer of a model to edit; send it back with a comment", question.action)
    })
}

/// The model's answer, after the user's editor has had it.
pub(super) fn edit(question: &Question) -> Result<String, String> {
    let text = editable(question)?;
    let editor =
        ["VISUAL", "EDITOR"].into_iter().find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()));
    let edited = || {
        let file = tempfile::Builder::new().suffix(if text.starts_with('{') { ".json" } else { ".md" }).tempfile()?;
        std::fs::write(&file, text)?;
        // The variable may hold arguments, as in `code --wait`.
        let status = Command::new("sh")
            .args(["-c", &format!("{} \"$1\"", editor.as_deref().unwrap_or("vi")), "sh"])
            .arg(file.path())
            .status()?;
        if status.success() {
            std::fs::read_to_string(&file)
        } else {
            Err(io::Error::other(format!("it ended with {status}")))
        }
    };
    edited().map_err(|error| format!("the editor gave nothing: {error}"))
}
