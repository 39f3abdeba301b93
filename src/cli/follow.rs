//! Showing a run as it goes, and how it ended.

use std::{
    collections::HashMap,
    io::{self, Write},
    time::{Duration, Instant},
};

use callboard::{Event, Interrupter, Run, Summary};

use super::{
    Exit, Failure,
    approval::Approvals,
    args::Running,
    live::Live,
    report, screen,
    signals::{STOPPING, Signals},
};

use crate::json::Line;

/// While events pour in, they are printed in batches this far apart. Waking for each would slow the run down.
const BATCH_GAP: Duration = Duration::from_millis(1);
const BATCH_EVENTS: usize = 4096;
const REDRAW: Duration = Duration::from_millis(200);
/// Many roles meet the same trouble at the same time.
const NOTICE_REPEAT: Duration = Duration::from_secs(10);
/// The lines of a message that a terminal shows.
const MESSAGE_LINES: usize = 24;

struct View {
    json: bool,
    /// Whether a person plays against the others, and so is shown nothing but their own questions.
    has_secrets: bool,
    live: Option<Live>,
    /// What goes to standard output next.
    batch: Vec<u8>,
    noticed: HashMap<String, Instant>,
    interrupter: Interrupter,
    approvals: Approvals,
    /// Why standard output takes no more.
    broken: Option<io::Error>,
}

pub(super) async fn follow(mut run: Run, running: &Running, mut signals: Signals) -> Result<Exit, Failure> {
    let live = (!running.json && screen::is_terminal() && !run.opening().has_secrets).then(|| Live::new(run.opening()));
    let mut view = View {
        json: running.json,
        has_secrets: run.opening().has_secrets && !running.json,
        live,
        batch: Vec::new(),
        noticed: HashMap::new(),
        interrupter: run.interrupter(),
        broken: None,
        approvals: Approvals::default(),
    };
    if view.json {
        Line::started(run.opening()).write(&mut view.batch)?;
    } else {
        writeln!(view.batch, "{}\n", report::opening(run.opening()))?;
    }
    view.flush();
    let mut next_batch = Instant::now();
    loop {
        tokio::select! {
            event = run.next() => {
                let Some(first) = event else { break };
                std::thread::sleep(next_batch.saturating_duration_since(Instant::now()));
                let rest = std::iter::from_fn(|| run.try_next()).take(BATCH_EVENTS);
                let shown = std::iter::once(first).chain(rest).try_fold(0, |shown, event| view.show(event).map(|()| shown + 1))?;
                view.flush();
                if shown < BATCH_EVENTS {
                    next_batch = Instant::now() + BATCH_GAP;
                }
            }
            (question, decision) = view.approvals.decision() => run.decide(question, decision),
            () = signals.next() => {
                view.interrupter.interrupt();
                screen::say(STOPPING);
            }
            () = tokio::time::sleep(REDRAW), if view.live.is_some() => view.flush(),
        }
    }
    view.live = None;
    view.approvals.show_the_rest();
    view.close(&run.finish().await?, running)
}

impl View {
    fn show(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Message(_) | Event::Tokens(_) | Event::Busy(_) | Event::Notice(_) if self.has_secrets => Ok(()),
            Event::Message(message) if self.json => Line::message(&message).write(&mut self.batch),
            Event::Message(message) => {
                writeln!(self.batch, "{}", report::message(&message, self.live.as_ref().map(|_| MESSAGE_LINES)))
            }
            Event::Notice(notice) => self.notice(notice),
            Event::Question(question) => {
                self.json.then(|| Line::Question((&question).into()).write(&mut self.batch)).transpose()?;
                self.approvals.add(question);
                Ok(())
            }
            Event::Decided(question) => {
                self.approvals.remove(question);
                Ok(())
            }
            Event::Tokens(_) if self.json => Line::of(&event).map_or(Ok(()), |line| line.write(&mut self.batch)),
            other => {
                self.live.iter_mut().for_each(|live| live.take(&other));
                Ok(())
            }
        }
    }

    fn notice(&mut self, notice: String) -> io::Result<()> {
        self.noticed.retain(|_, when| when.elapsed() < NOTICE_REPEAT);
        if !self.noticed.contains_key(&notice) {
            screen::say(&format!("note: {notice}"));
            if self.json {
                Line::Notice { text: &notice }.write(&mut self.batch)?;
            }
            // Past this many, telling them apart would cost more than printing them.
            if self.noticed.len() < 100 {
                self.noticed.insert(notice, Instant::now());
            }
        }
        Ok(())
    }

    /// With nobody left to read it, the run stops as it does for Ctrl-C.
    fn flush(&mut self) {
        // What is being typed must not be drawn over.
        self.live.iter_mut().for_each(|live| live.redraw(self.approvals.is_asking()));
        if self.broken.is_none() && !self.batch.is_empty() {
            self.broken = screen::print(&self.batch).err().inspect(|_| self.interrupter.interrupt());
        }
        self.batch.clear();
    }

    fn close(mut self, summary: &Summary, running: &Running) -> Result<Exit, Failure> {
        let resume = report::resume_command(summary, &running.bus, &running.machine);
        let text = report::closing(summary, false, resume.as_deref());
        if self.json {
            Line::finished(summary, resume.as_deref()).write(&mut self.batch)?;
        } else {
            writeln!(self.batch, "{text}")?;
        }
        self.flush();
        if self.json || self.broken.is_some() {
            screen::say(&console::strip_ansi_codes(&text));
        }
        match (summary.reason.map_or(Exit::Failed, Exit::from), self.broken) {
            (Exit::Done, Some(error)) => Err(error.into()),
            (exit, _) => Ok(exit),
        }
    }
}
