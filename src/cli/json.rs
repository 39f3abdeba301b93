//! The lines of `--json`.

use std::io;

use callboard::{Message, Question, Replay, RunId, Spend, Status, Summary, Usd};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Line<'a, T> {
    event: &'a str,
    #[serde(flatten)]
    fields: T,
}

fn line(event: &str, fields: impl Serialize, out: &mut Vec<u8>) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Line { event, fields })?;
    out.push(b'\n');
    Ok(())
}

pub(super) fn started(opening: &Summary, out: &mut Vec<u8>) -> io::Result<()> {
    line("started", json!({ "run": opening.run, "team": opening.team, "out": folder(opening) }), out)
}

pub(super) fn message(message: &Message, out: &mut Vec<u8>) -> io::Result<()> {
    line("message", message, out)
}

pub(super) fn notice(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    line("notice", json!({ "text": text }), out)
}

pub(super) fn question(question: &Question, out: &mut Vec<u8>) -> io::Result<()> {
    line("question", asked(question), out)
}

fn asked(question: &Question) -> Value {
    json!({ "role": question.role, "action": question.action, "content": question.content, "editable": question.editable })
}

pub(super) fn finished(summary: &Summary, resume: Option<&str>, out: &mut Vec<u8>) -> io::Result<()> {
    line("finished", with(standing(summary), json!({ "resume": resume })), out)
}

pub(super) fn status(status: &Status, out: &mut Vec<u8>) -> io::Result<()> {
    let summary = &status.summary;
    line(
        "status",
        with(json!({ "state": state(status), "team": summary.team, "idea": summary.idea }), standing(summary)),
        out,
    )
}

pub(super) fn unreadable(run: RunId, error: &str, out: &mut Vec<u8>) -> io::Result<()> {
    line("status", json!({ "state": "unreadable", "run": run, "detail": error }), out)
}

pub(super) fn replayed(replay: &Replay, out: &mut Vec<u8>) -> io::Result<()> {
    line(
        "replayed",
        json!({ "rounds": replay.rounds, "matching": replay.matching, "divergence": replay.divergence }),
        out,
    )
}

pub(super) fn removed(run: &str, out: &mut Vec<u8>) -> io::Result<()> {
    line("removed", json!({ "run": run }), out)
}

/// `running`, `crashed`, or the reason for which it stopped.
pub(super) fn state(status: &Status) -> String {
    json!(status.summary.reason).as_str().unwrap_or(if status.live { "running" } else { "crashed" }).to_owned()
}

fn standing(summary: &Summary) -> Value {
    let spend_by =
        summary.spend_by.iter().map(|(role, model, spent)| with(json!({ "role": role, "model": model }), spend(spent)));
    let rest = json!({
        "run": summary.run,
        "detail": summary.detail,
        "report": summary.report,
        "budget_usd": summary.limits.most_usd().as_f64(),
        "reused_steps": summary.reused,
        "waiting": summary.waiting,
        "out": folder(summary),
        "files": summary.files,
        "kept_by_hand": summary.kept_by_hand,
        "diff": summary.diff,
        "questions": summary.questions.iter().map(asked).collect::<Value>(),
        "spend": spend_by.collect::<Value>(),
    });
    with(with(json!({ "reason": summary.reason, "rounds": summary.rounds }), spend(&summary.spend)), rest)
}

fn spend(spend: &Spend) -> Value {
    json!({
        "cost_usd": spend.cost().map(Usd::as_f64),
        "input_tokens": spend.usage.input,
        "output_tokens": spend.usage.output,
        "cached_tokens": spend.usage.cache_read,
        "reasoning_tokens": spend.usage.reasoning,
        "calls": spend.calls,
        "unconfirmed_usd": spend.unconfirmed.as_f64(),
    })
}

fn folder(summary: &Summary) -> Option<String> {
    summary.out.as_ref().map(|out| out.display().to_string())
}

/// One object with the fields of two.
fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}
