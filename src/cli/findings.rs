//! What an evaluation or a search found, for people and as JSON.

use std::{path::Path, time::Duration};

use callboard::{
    Reason, Spend,
    lab::{Evaluation, Findings, Graded, Lab, Stop},
};
use serde_json::{Value, json};

use super::{Exit, Failure, args::Running, report, screen};
use crate::json::Spent;

const FAILURES_LISTED: usize = 20;

fn row(team: &str, Graded { line, answer, score, failure, run, .. }: &Graded) -> Value {
    json!({ "event": "row", "team": team, "line": line, "score": score, "answer": answer, "failure": failure, "run": run.to_string() })
}

fn failures(evaluation: &Evaluation) -> impl Iterator<Item = (&Graded, &str)> {
    evaluation.rows.iter().filter_map(|row| Some((row, row.failure.as_deref()?)))
}

fn seconds_a_row(evaluation: &Evaluation) -> f64 {
    evaluation.rows.iter().map(|row| row.took.as_secs_f64()).sum::<f64>() / evaluation.rows.len() as f64
}

fn scored(evaluation: &Evaluation) -> Value {
    json!({
        "team": evaluation.name, "rows": evaluation.rows.len(), "score": evaluation.score(), "interval": evaluation.interval(),
        "failed": failures(evaluation).count(), "cost": Spent::from(&evaluation.cost()), "seconds_a_row": seconds_a_row(evaluation),
    })
}

fn amount(spend: &Spend) -> String {
    spend.cost().map_or_else(|| "an unknown amount".into(), |cost| cost.to_string())
}

fn in_words(evaluation: &Evaluation) -> Vec<String> {
    let ((low, high), cost, failed) = (evaluation.interval(), evaluation.cost(), failures(evaluation).count());
    let (name, rows) = (&evaluation.name, report::count(evaluation.rows.len() as u64, "row"));
    let mut lines = vec![
        format!("{name} scores {:.3} on {rows} (95%: {low:.3} to {high:.3}).", evaluation.score()),
        format!(
            "  It costs {} ({}), and a run lasted {:.2} s.",
            amount(&cost),
            report::tokens(&cost),
            seconds_a_row(evaluation)
        ),
    ];
    let listed = failures(evaluation).take(FAILURES_LISTED);
    lines.extend(listed.map(|(row, why)| format!("  Line {} failed: {}", row.line, screen::inert_line(why, 200))));
    lines.extend(
        (failed > FAILURES_LISTED).then(|| format!("  {failed} rows failed in all, which results.jsonl lists.")),
    );
    lines
}

fn spent(spend: &Spend) -> String {
    format!("In all it spent {} on {} ({})", amount(spend), report::count(spend.calls, "call"), report::tokens(spend))
}

pub(super) fn show(found: &Findings, folder: &Path, took: Duration, json: bool) -> Result<Exit, Failure> {
    let both = || found.baseline.iter().map(|(baseline, _)| baseline).chain([&found.evaluation]);
    let mut last = json!({ "event": "scored", "seconds": took.as_secs_f64(), "spent": Spent::from(&found.spend), "saved": Spent::from(&found.saved), "out": folder.display().to_string() });
    last.as_object_mut()
        .into_iter()
        .for_each(|last| last.extend(scored(&found.evaluation).as_object().cloned().unwrap_or_default()));
    let mut lines: Vec<String> = both().flat_map(in_words).collect();
    if let Some((baseline, comparison)) = &found.baseline {
        (last["baseline"], last["comparison"]) = (scored(baseline), json!(comparison));
        let verdict = if comparison.within_noise { "within noise" } else { "more than noise" };
        lines.push(format!(
            "For {} that is {:+.3}, which is {verdict}: better on {} and worse on {} (p = {:.3}).",
            found.evaluation.name,
            comparison.gain,
            report::count(comparison.better as u64, "row"),
            comparison.worse,
            comparison.p_value
        ));
    }
    let reused = (found.saved.calls > 0).then(|| format!(", and reused {} more for nothing", found.saved.calls));
    lines.push(format!("{} in {:.1} s{}.", spent(&found.spend), took.as_secs_f64(), reused.unwrap_or_default()));
    lines.extend(report::unconfirmed(&found.spend));
    let files =
        ["team.yaml", "plot.svg"].into_iter().filter(|name| folder.join(name).exists()).chain(["results.jsonl"]);
    lines.push(format!("Files in {}: {}", report::folder(folder), files.collect::<Vec<_>>().join(", ")));
    let rows = both().flat_map(|evaluation| evaluation.rows.iter().map(|graded| row(&evaluation.name, graded)));
    let results: String = rows.chain([last]).map(|line| format!("{line}\n")).collect();
    std::fs::write(folder.join("results.jsonl"), &results)?;
    screen::answer(
        json,
        |out| std::io::Write::write_all(out, results.as_bytes()),
        || screen::inert(&lines.join("\n")).into_owned(),
    )?;
    Ok(if failures(&found.evaluation).count() == found.evaluation.rows.len() { Exit::Failed } else { Exit::Done })
}

pub(super) fn show_stop(lab: &Lab, folder: &Path, stop: &Stop, running: &Running) -> Result<Exit, Failure> {
    let (spend, limits) = (lab.purse().spend(), lab.purse().limits());
    let (reason, detail) = (stop.reason, stop.detail.as_deref());
    let more =
        if reason == Reason::Budget { report::higher_limit(&limits, &spend, stop.short_of_tokens) } else { Vec::new() };
    let words = [
        vec!["callboard".into(), "resume".into(), report::folder(folder)],
        more,
        running.bus.flags(),
        running.machine.flags(),
    ]
    .concat();
    let resume = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    screen::say(&format!("Stopped: {}.\n{}.\nTo go on: {resume}", detail.unwrap_or(reason.name()), spent(&spend)));
    if running.json {
        let line = json!({ "event": "stopped", "reason": reason.name(), "detail": detail, "spent": Spent::from(&spend), "resume": resume });
        screen::print(format!("{line}\n").as_bytes())?;
    }
    Ok(reason.into())
}
