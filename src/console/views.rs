//! The values that each view is made from.

use std::ops::Range;

use callboard::{Chronicle, Error, Inspection, Presence, Round, RunId, Status, Usd};
use minijinja::Value;
use serde::Deserialize;
use serde_json::json;

use super::{ASSETS, Rendered, figure, render};
use crate::json::RunState;

/// A larger team's roles are drawn in groups.
const MOST_NODES: usize = 24;
/// A round shows the stints that finished last, and a run its latest rounds that wrote files.
const MOST_STINTS: usize = 16;
const MOST_CHANGES: usize = 200;

/// What is drawn again whenever it changes.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Head,
    Graph,
    Spend,
    Files,
}

/// What only grows, and is drawn a page at a time.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum List {
    Conversation,
    Timeline,
    Calls,
}

fn show(template: &str, values: &serde_json::Value) -> Rendered {
    render(template, Value::from(minijinja::value::Serde(values)))
}

pub(crate) fn runs(runs: &[(RunId, Result<Status, Error>)], has_more: bool) -> Rendered {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let row = |run: &(RunId, _)| json!({ "run": RunState::from(run), "age": now.saturating_sub(run.0.began()) });
    show("runs.html", &json!({ "rows": runs.iter().rev().map(row).collect::<Vec<_>>(), "has_more": has_more }))
}

pub(crate) fn workers(workers: &[Presence]) -> Rendered {
    show("workers.html", &json!({ "workers": workers }))
}

/// `jaeger` is where traces are looked at. In a view that is `whole`, nothing is left to load or to press.
pub(crate) fn part(part: Part, run: &Inspection, status: &Status, jaeger: &str, whole: bool) -> Rendered {
    let mut values = json!({ "run": RunState::from(status), "whole": whole });
    let template = run.read(|chronicle| match part {
        Part::Head => {
            let Chronicle { messages, rounds, steps, .. } = chronicle;
            values["counts"] =
                json!({ "conversation": messages.len(), "timeline": rounds.len(), "calls": steps.len(), "scenes": chronicle.scenes().len() });
            (values["jaeger"], values["short_of_tokens"]) =
                (jaeger.trim_end_matches('/').into(), status.summary.short_of_tokens.into());
            values["limits"] =
                json!({ "rounds": status.summary.limits.rounds, "tokens": status.summary.limits.unpriced_tokens });
            "head.html"
        }
        Part::Graph => {
            let live = status.live.then_some((status.summary.rounds, &status.summary.waiting[..]));
            values["figure"] = figure::draw(&run.team().diagram(chronicle.traffic(), MOST_NODES), live);
            "graph.html"
        }
        Part::Spend => "spend.html",
        Part::Files => {
            let of_round = |round: &Round| {
                let paths: Vec<_> = round.changes.iter().map(|change| &change.path).collect();
                json!({ "number": round.number, "paths": paths, "diff": whole.then(|| diff(round)) })
            };
            let mut writing = chronicle.rounds.iter().rev().filter(|round| !round.changes.is_empty());
            values["rounds"] =
                writing.by_ref().take(if whole { usize::MAX } else { MOST_CHANGES }).map(of_round).collect();
            values["earlier"] = writing.count().into();
            "files.html"
        }
    });
    show(template, &values)
}

fn diff(round: &Round) -> Vec<String> {
    round.changes.iter().map(callboard::Change::diff).collect()
}

fn page<T>(all: &[T], places: Range<usize>, item: impl Fn(&T) -> serde_json::Value) -> serde_json::Value {
    let numbered = all.iter().enumerate().take(places.end).skip(places.start);
    numbered.map(|(place, one)| json!([place, item(one)])).collect()
}

pub(crate) fn list(list: List, id: RunId, run: &Inspection, places: Range<usize>, whole: bool) -> Rendered {
    let (template, items) = run.read(|chronicle| match list {
        List::Conversation => ("conversation.html", page(&chronicle.messages, places, |message| json!(message))),
        List::Calls => ("calls.html", page(&chronicle.steps, places, |step| json!([step, step.cost.map(Usd::as_f64)]))),
        List::Timeline => ("timeline.html", page(&chronicle.rounds, places, timeline)),
    });
    show(template, &json!({ "items": items, "base": format!("/views/runs/{id}"), "whole": whole }))
}

fn timeline(Round { number, stints, .. }: &Round) -> serde_json::Value {
    let (hidden, began) = (stints.len().saturating_sub(MOST_STINTS), stints.iter().map(|stint| stint.began).min());
    let mut shown: Vec<_> = stints[hidden..].iter().collect();
    shown.sort_by_key(|stint| (stint.worker, &stint.role, stint.began, stint.job.is_some()));
    json!({ "number": number, "began": began, "last": stints.last(), "stints": shown, "hidden": hidden })
}

/// What opens below one item: for a message who observed it, for a step its prompt, and for a round its diff.
pub(crate) fn detail(list: List, run: &Inspection, place: usize) -> Option<Rendered> {
    let (template, detail) = run.read(|chronicle| {
        Some(match list {
            List::Conversation => {
                let message = chronicle.messages.get(place)?;
                ("conversation.html", json!({ "message": message, "roles": run.team().reception(message) }))
            }
            List::Calls => {
                let step = chronicle.steps.get(place)?;
                ("calls.html", json!({ "prompt": chronicle.prompt(step), "answer": step.answer() }))
            }
            List::Timeline => ("files.html", json!({ "diff": diff(chronicle.rounds.get(place)?) })),
        })
    })?;
    Some(show(template, &json!({ "detail": detail })))
}

pub(crate) fn scene(run: &Inspection, place: usize) -> Option<Rendered> {
    let detail = run.read(|chronicle| super::scene::draw(chronicle, place))?;
    Some(show("scene.html", &json!({ "detail": detail })))
}

/// One file, with no script. It holds no prompt.
pub(crate) fn report(run: &Inspection, status: &Status) -> Rendered {
    let part = |name| part(name, run, status, "", true);
    let list = |name| list(name, status.summary.run, run, 0..usize::MAX, true);
    let style = ASSETS.iter().find(|(name, _)| *name == "console.css").map_or("", |(_, text)| text);
    let last_scene = run.read(|chronicle| chronicle.scenes().len()).checked_sub(1).and_then(|last| scene(run, last));
    let markup = json!({
        "head": part(Part::Head)?, "graph": part(Part::Graph)?, "spend": part(Part::Spend)?, "files": part(Part::Files)?,
        "conversation": list(List::Conversation)?, "timeline": list(List::Timeline)?, "style": style,
        "world": last_scene.transpose()?,
    });
    show("report.html", &json!({ "idea": status.summary.idea, "markup": markup }))
}
