//! The lines at the foot of a terminal: who is doing what, for how long, and at what cost.

use std::{collections::BTreeMap, fmt::Write, time::Instant};

use callboard::{Activity, ActivityId, Event, Limits, Spend, Summary};
use console::{Term, style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{report, screen};

const MOST_SHOWN: usize = 8;

pub(super) struct Live {
    lines: ProgressBar,
    began: Instant,
    round: u32,
    limits: Limits,
    spend: Spend,
    busy: BTreeMap<ActivityId, (Activity, Instant)>,
    /// The end of what each is writing.
    writing: BTreeMap<ActivityId, String>,
}

impl Live {
    pub(super) fn new(opening: &Summary) -> Self {
        let look = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let lines = screen::LIVE.add(ProgressBar::no_length().with_style(look).with_finish(ProgressFinish::AndClear));
        Self {
            lines,
            began: Instant::now(),
            round: opening.rounds + 1,
            limits: opening.limits,
            spend: opening.spend,
            busy: BTreeMap::new(),
            writing: BTreeMap::new(),
        }
    }

    pub(super) fn take(&mut self, event: &Event) {
        match event {
            Event::Busy(activity) => {
                self.round = activity.round;
                let since = self.busy.get(&activity.id).map_or_else(Instant::now, |(_, since)| *since);
                self.busy.insert(activity.id, (activity.clone(), since));
            }
            Event::Tokens(tokens) if self.busy.contains_key(&tokens.activity) => {
                let text = self.writing.entry(tokens.activity).or_default();
                text.extend([&*tokens.reasoning, &tokens.text]);
                text.drain(..text.floor_char_boundary(text.len().saturating_sub(400)));
            }
            Event::Rested(id) => drop((self.busy.remove(id), self.writing.remove(id))),
            Event::Spent(spend) => self.spend = *spend,
            _ => {}
        }
    }

    pub(super) fn redraw(&mut self, hidden: bool) {
        if hidden {
            if !self.lines.message().is_empty() {
                self.lines.set_message("");
            }
            return;
        }
        let (mut text, width) = (String::new(), usize::from(Term::stderr().size().1));
        let spinner = ['⠋', '⠙', '⠸', '⠴', '⠦', '⠇'][self.began.elapsed().as_millis() as usize / 200 % 6];
        for (Activity { id, role, action, job, .. }, since) in self.busy.values().take(MOST_SHOWN) {
            let what = [Some(role), action.as_ref(), job.as_ref()]
                .into_iter()
                .flatten()
                .map(|name| &**name)
                .collect::<Vec<_>>()
                .join(" · ");
            let what = screen::inert_line(&what, width.saturating_sub(12));
            let room = width.saturating_sub(console::measure_text_width(&what) + 14);
            let written = self.writing.get(id).map(|text| end_of(text, room)).unwrap_or_default();
            let _ = writeln!(
                text,
                "{} {what} {}",
                style(spinner).cyan(),
                style(format!("{}  {written}", clock(*since))).dim()
            );
        }
        if self.busy.len() > MOST_SHOWN {
            let _ = writeln!(text, "  and {} more", self.busy.len() - MOST_SHOWN);
        }
        let cost = if self.spend.cost().is_some() {
            format!("{} of {}", self.spend.confirmed, self.limits.most_usd())
        } else {
            "cost unknown".into()
        };
        let totals = format!("round {} · {} · {} · {cost}", self.round, clock(self.began), report::tokens(&self.spend));
        self.lines.set_message(format!("{text}{}", style(totals).dim()));
        // At the end of the line, an echoed ^C would wrap, and leave a stale line behind.
        let _ = Term::stderr().write_str("\r");
    }
}

/// As many of the last words of `text` as fit.
fn end_of(text: &str, width: usize) -> String {
    let words = screen::inert(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let start = words.char_indices().map(|(at, _)| at).find(|at| console::measure_text_width(&words[*at..]) <= width);
    words[start.unwrap_or(words.len())..].into()
}

fn clock(since: Instant) -> String {
    let seconds = since.elapsed().as_secs();
    format!("{}:{:02}", seconds / 60, seconds % 60)
}
