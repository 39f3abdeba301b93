//! Runs and messages in words, for people.

use std::path::Path;

use callboard::{ALL, Asking, Limits, Message, Question, Reason, Spend, Summary, Usd};
use console::{Alignment, pad_str, style};
use indicatif::HumanCount;

use super::{
    args::{Bus, Machine},
    screen::{inert, inert_line},
};

/// The most names or rows that a report lists.
const LISTED: usize = 12;

pub(super) fn opening(summary: &Summary) -> String {
    let folder = summary.out.as_deref().map(|out| format!(", into {}", folder(out))).unwrap_or_default();
    let trace = crate::json::trace_id(summary.run).map(|id| format!("\nTrace {id}")).unwrap_or_default();
    style(inert(&format!("Run {} of {}{folder}{trace}", summary.run, summary.team))).dim().to_string()
}

pub(super) fn message(message: &Message, most_lines: Option<usize>) -> String {
    let to = if message.send_to.iter().all(|address| *address == ALL) {
        String::new()
    } else {
        format!(" to {}", list(&message.send_to))
    };
    let about = inert_line(&format!("{}{to}, round {}", message.cause_by, message.round), 200);
    let mut text =
        format!("{} {}\n", style(inert_line(&message.sent_from, 200)).bold().cyan(), style(format!("({about})")).dim());
    let content = inert(message.content.trim_end());
    let mut lines = content.lines();
    for line in lines.by_ref().take(most_lines.unwrap_or(usize::MAX)) {
        let line = if most_lines.is_some() { console::truncate_str(line, 2_000, "…") } else { line.into() };
        text.extend([if line.is_empty() { "" } else { "  " }, &line, "\n"]);
    }
    match lines.count() {
        0 => text,
        more => {
            format!("{text}  {}\n", style(format!("… and {more} more lines, which `callboard history` prints")).dim())
        }
    }
}

pub(super) fn question(Question { kind, role, action, content, .. }: &Question) -> String {
    let asks = match kind {
        Asking::Text => "asks you, in",
        Asking::ToolCall => "asks you to allow this call, in",
        _ => "asks you to approve this result of",
    };
    format!("{role} {asks} {action}:\n\n{}\n", content.trim_end())
}

/// Why the run stopped, what it cost, where its files are, who still has news, and how to go on.
pub(super) fn closing(summary: &Summary, live: bool, resume: Option<&str>) -> String {
    if summary.has_secrets && summary.reason != Some(Reason::Idle) {
        return discreet_closing(summary, live, resume);
    }
    let rounds = count(summary.rounds.into(), "round");
    let headline = match summary.reason {
        None if live => format!("Running, with {rounds} complete."),
        None => format!("Its process was ended at once or crashed, after {rounds}."),
        Some(Reason::Idle) => format!("Finished after {rounds}: no role has news."),
        Some(Reason::Rounds) => format!("Stopped at the round limit, after {rounds}."),
        Some(Reason::Budget) => format!("Stopped by the budget, after {rounds}."),
        Some(Reason::Interrupted) => format!("Interrupted after {rounds}."),
        Some(Reason::Cancelled) => format!("Cancelled after {rounds}."),
        Some(Reason::Provider) => format!("Stopped after {rounds}: a provider is down or out of credit."),
        Some(Reason::Configuration) => format!("Stopped after {rounds}: a model is not configured rightly."),
        Some(Reason::Storage) => format!("Stopped after {rounds}: the run could not be stored."),
        Some(Reason::TakenOver) => format!("Another process took the run over, after {rounds}."),
        Some(Reason::Waiting) => format!("Stopped to wait for you, after {rounds}."),
        Some(_) if summary.detail.is_none() => format!("Failed after {rounds}."),
        Some(_) => format!("Failed in round {}.", summary.rounds + 1),
    };
    let mut lines: Vec<String> = summary.detail.iter().cloned().chain(spending(summary)).collect();
    lines.extend(
        (summary.reused > 0).then(|| format!("Reused {} for nothing.", count(summary.reused, "recorded step"))),
    );
    let place = summary.out.as_deref().map(|out| format!(" in {}", folder(out))).unwrap_or_default();
    lines.push(if summary.files.is_empty() {
        "No files were written.".into()
    } else {
        format!("Files{place}: {}", list(&summary.files))
    });
    lines.extend(summary.report.clone());
    lines.extend(summary.has_secrets.then(|| "`callboard history` tells the whole game.".into()));
    if !summary.kept_by_hand.is_empty() {
        lines.push(format!(
            "That is about the team's versions. The folder holds yours of: {}",
            list(&summary.kept_by_hand)
        ));
    }
    lines.extend((!summary.waiting.is_empty()).then(|| format!("Still with news: {}", list(&summary.waiting))));
    lines.extend(summary.questions.iter().map(|question| match question.kind {
        Asking::Result => format!(
            "{} waits for approval of {}: {}",
            question.role,
            question.action,
            inert_line(&question.content, 300)
        ),

        _ => format!("{} asks: {}", question.role, inert_line(&question.content, 300)),
    }));
    lines.extend(resume.map(|command| format!("To go on: {command}")));
    if summary.reason == Some(Reason::Failed) && summary.detail.is_some() {
        lines.push("A run keeps its team. After editing that, use `callboard fork` with --team instead.".into());
    }
    let diff = summary
        .diff
        .as_deref()
        .filter(|diff| !diff.is_empty())
        .map(|diff| format!("{}\n", inert(diff)))
        .unwrap_or_default();
    format!("{diff}{}\n{}", style(headline).bold(), inert(&lines.join("\n")))
}

/// For a person who is still playing. Who was acting, and how many rounds and calls the night took, would tell the cards.
fn discreet_closing(summary: &Summary, live: bool, resume: Option<&str>) -> String {
    let why = match summary.reason {
        Some(Reason::Provider | Reason::Configuration | Reason::Storage) => summary.detail.clone(),
        Some(Reason::Failed) => Some("`callboard status --json` says why, and may give a card away.".into()),
        _ => None,
    };
    let state = summary.reason.map_or(if live { "running" } else { "crashed" }, Reason::name);
    let parts = why
        .into_iter()
        .chain(summary.questions.iter().map(question))
        .chain(resume.map(|command| format!("To go on: {command}")));
    inert(&parts.fold(format!("The game is not over ({state})."), |text, part| format!("{text}\n{part}"))).into_owned()
}

fn spending(summary: &Summary) -> Vec<String> {
    let spend = &summary.spend;
    let mut rows: Vec<_> = summary.spend_by.iter().filter(|(.., spend)| *spend != Spend::default()).collect();
    if rows.is_empty() {
        return vec!["Nothing was spent.".into()];
    }
    let total = match spend.cost() {
        Some(cost) => format!("Spent {cost} of {}", summary.limits.most_usd()),
        None if spend.confirmed == Usd::ZERO => "Spent an unknown amount, as a model has no price,".into(),
        None => format!("Spent {} and an unknown amount more, as a model has no price,", spend.confirmed),
    };
    let mut lines = vec![format!("{total} on {} ({}).", count(spend.calls, "call"), tokens(spend))];

    rows.sort_by_key(|(.., spend)| std::cmp::Reverse((spend.cost(), spend.usage.output)));
    let cells = rows
        .iter()
        .take(LISTED)
        .map(|(role, model, spend)| [role.to_string(), model.to_string(), tokens(spend), cost(spend)]);
    lines.extend(table(&cells.collect::<Vec<_>>()).into_iter().map(|row| format!("  {row}")));
    if let Some(rest) = rows.get(LISTED..).filter(|rest| !rest.is_empty()) {
        let sum = rest.iter().fold(Spend::default(), |sum, (.., spend)| sum + *spend);
        lines.push(format!("  and {} in {} more rows, which `callboard status --json` lists", cost(&sum), rest.len()));
    }
    lines.extend(unconfirmed(spend));
    lines
}

/// The flag for twice the limit that ran out.
pub(super) fn higher_limit(limits: &Limits, spend: &Spend, short_of_tokens: bool) -> Vec<String> {
    if short_of_tokens {
        return vec!["--unpriced-tokens".into(), limits.unpriced_tokens.max(1_000_000).saturating_mul(2).to_string()];
    }
    let cents = (2.0 * limits.most_usd().max(spend.confirmed + spend.unconfirmed).as_f64() * 100.0).ceil();
    vec!["--budget".into(), format!("{:.2}", cents.max(100.0) / 100.0)]
}

/// The command that carries on with a run, with twice the limit that stopped it.
pub(super) fn resume_command(summary: &Summary, bus: &Bus, machine: &Machine) -> Option<String> {
    let (limits, flags) = (&summary.limits, bus.flags());

    let more = match summary.reason {
        Some(Reason::Idle | Reason::TakenOver) => return None,
        _ if summary.questions.first().is_some_and(|question| question.kind == Asking::Text) => {
            vec!["YOUR ANSWER".into()]
        }
        _ if !summary.questions.is_empty() => vec!["--accept".into()],
        Some(Reason::Failed) if summary.waiting.is_empty() => return None,
        Some(Reason::Rounds | Reason::Failed) if summary.rounds >= limits.rounds => {
            vec!["--rounds".into(), limits.rounds.max(summary.rounds).max(1).saturating_mul(2).to_string()]
        }
        Some(Reason::Budget) => higher_limit(limits, &summary.spend, summary.short_of_tokens),
        _ => Vec::new(),
    };
    let which = (summary.questions.len() > 1).then(|| ["--role".into(), summary.questions[0].id.to_string()]);
    let run = summary.out.as_deref().filter(|_| flags.is_empty()).map_or_else(|| summary.run.to_string(), folder);
    let words: Vec<String> =
        ["callboard".into(), if summary.questions.is_empty() { "resume" } else { "answer" }.into(), run]
            .into_iter()
            .chain(more)
            .chain(which.into_iter().flatten())
            .chain(flags)
            .chain(machine.flags().into_iter().filter(|_| summary.questions.is_empty()))
            .collect();
    shlex::try_join(words.iter().map(String::as_str)).ok()
}

/// Rows with their columns lined up.
pub(super) fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let rows: Vec<[String; N]> = rows.iter().map(|row| row.each_ref().map(|cell| inert_line(cell, 60))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect::<Vec<_>>()
            .join("  ")
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

pub(super) fn unconfirmed(spend: &Spend) -> Option<String> {
    let what = "the worst case of calls that are in flight, or whose usage was never seen";
    (spend.unconfirmed > Usd::ZERO)
        .then(|| format!("{} of that is an estimate, and unconfirmed: {what}.", spend.unconfirmed))
}

pub(super) fn cost(spend: &Spend) -> String {
    spend.cost().map_or_else(|| "unknown".into(), |cost| cost.to_string())
}

pub(super) fn tokens(spend: &Spend) -> String {
    format!("{} tokens in, {} out", HumanCount(spend.usage.input), HumanCount(spend.usage.output))
}

pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

fn list(items: &[impl std::fmt::Display]) -> String {
    let shown = items.iter().take(LISTED).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > LISTED { format!("{shown} and {} more", items.len() - LISTED) } else { shown }
}

/// Relative where it is below the current folder, and never mistakable for a flag.
pub(super) fn folder(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    Path::new(".")
        .join(
            path.strip_prefix(here)
                .unwrap_or(path)
                .components()
                .filter(|part| part.as_os_str() != ".")
                .collect::<std::path::PathBuf>(),
        )
        .display()
        .to_string()
}
