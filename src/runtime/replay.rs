//! Running a run again from its recorded steps alone, to see whether today's code and team still give the same.

use std::sync::Arc;

use super::{
    Error, Run, RunRef, Runtime,
    coordinator::{CoordinatorActor, Launch},
    launch::successor,
    opening::open_journal,
};
use crate::{
    budget::Limits,
    coordinator::Mode,
    event::{Event, Summary},
    journal::Discard,
    message::Message,
    protocol::{Charter, Reason, RunId},
    team::{Severity, Team, Wiring},
    text::excerpt,
};

/// What a replay found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The rounds that the run had completed, which are those that were replayed.
    pub rounds: u32,
    /// How many messages were the same, from the first.
    pub matching: usize,
    /// The first thing that was not the same.
    pub divergence: Option<String>,
}

impl Runtime {
    /// Takes a run's completed rounds again, in this process, with its own team or with `team`. No model is called,
    /// no step is taken, and nothing is written.
    ///
    /// # Errors
    /// When the run cannot be read, or the team has mistakes or needs code that this host lacks.
    pub async fn replay(&self, source: RunRef, team: Option<Team>) -> Result<Replay, Error> {
        let (old, inherited) = self.inherit(source, 1).await?;
        let team = successor(team, &old);
        if let Some(code) = team.guest_code().first() {
            return Err(Error::Usage(format!("`{code}` is code in another language, which cannot be replayed")));
        }
        let problems = team.problems(&self.host.toolkit.known([Severity::Warning, Severity::Error, Severity::Warning]));
        let lacking = team.roles.iter().find_map(|role| self.host.toolkit.obstacle(&team, role, true));
        if problems.has_errors() {
            return Err(problems.into());
        } else if let Some(obstacle) = lacking {
            return Err(Error::Usage(format!("this process cannot replay the run: {obstacle}")));
        }
        let (wiring, rounds) = (Wiring::new(&team), old.round - 1);
        let charter =
            Arc::new(Charter { run: RunId::generate(), idea: old.charter.idea.clone(), team: Arc::new(team) });
        let launched = self.on_thread(async move |site| {
            let (_, state) = open_journal(charter, Limits { rounds, ..Limits::default() }, false, &inherited);
            let (mode, bus) = (Mode { replay: true, ..Mode::default() }, site.local_bus());
            Ok(CoordinatorActor::launch(
                &site,
                Launch { state, mode, purse: None, journal: Box::new(Discard), bus, workspace: None, private: None },
            ))
        });
        let (mut run, mut again) = (Run::new(self.clone(), launched.await?), Vec::new());
        while let Some(event) = run.next().await {
            if let Event::Message(message) = event {
                again.push(message);
            }
        }
        let summary = run.finish().await?;
        again.retain(|message| message.round <= summary.rounds);
        again.sort_by_key(|message| (message.round, wiring.seat(&message.sent_from).unwrap_or(u32::MAX)));
        let before: Vec<&Arc<Message>> = old.history().filter(|message| message.round <= summary.rounds).collect();
        let matching = before.iter().zip(&again).take_while(|(before, again)| **before == *again).count();
        let divergence = match (before.get(matching), again.get(matching)) {
            (None, None) => other_ending(&old.summary(), &summary),
            (before, again) => {
                Some(format!("the run has {}, and the replay has {}", describe(before.copied()), describe(again)))
            }
        };
        Ok(Replay { rounds, matching, divergence })
    }
}

fn describe(message: Option<&Arc<Message>>) -> String {
    message.map_or("no further message".into(), |message| {
        let Message { round, sent_from, cause_by, send_to, content, .. } = &**message;
        format!("{cause_by} from {sent_from} to {send_to:?} in round {round} ({:?})", excerpt(content, 200))
    })
}

fn other_ending(before: &Summary, again: &Summary) -> Option<String> {
    if !matches!(again.reason, Some(Reason::Idle | Reason::Rounds)) {
        again.detail.clone()
    } else if again.rounds < before.rounds {
        Some(format!("the replay fell idle after round {}, and the run did not", again.rounds))
    } else if before.reason == Some(Reason::Idle) && again.reason != before.reason {
        Some(format!(
            "the run fell idle after round {}, and in the replay {:?} have news",
            before.rounds, again.waiting
        ))
    } else {
        (before.files != again.files).then(|| "the replay wrote files of other names".into())
    }
}
