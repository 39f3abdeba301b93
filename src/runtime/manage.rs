//! Looking at runs, cancelling them and removing them.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    Error, RunRef, Runtime,
    clock::now,
    site::{Remote, Site},
    store::Found,
};
use crate::{
    coordinator::State,
    event::{QuestionId, Summary},
    journal::{FileJournal, JournalError, frame},
    message::Message,
    protocol::{
        Decision, PULSE_MS, Packet, Reason, Record, RunId,
        subject::{self, Subjects},
    },
    workspace,
};

/// How long to listen for coordinators. They answer a roll call at once, and pulse within this time anyway.
const LISTEN: Duration = Duration::from_millis(PULSE_MS + 200);

/// Where a run stands, and whether a process is running it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// What its journal says.
    pub summary: Summary,
    /// Whether it has a coordinator. A run that has none and has not stopped has crashed.
    pub live: bool,
}

impl Runtime {
    /// Every published message, by round and in team order. The run may be live or interrupted.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn history(&self, run: RunRef) -> Result<Vec<Arc<Message>>, Error> {
        self.on_thread(async move |site| Ok(site.state(&site.find(&run)?).await?.history().cloned().collect())).await
    }

    /// Where a run stands.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn status(&self, run: RunRef) -> Result<Status, Error> {
        self.on_thread(async move |site| site.status(&site.find(&run)?, None).await).await
    }

    /// The runs on the server, or the user's embedded runs on this host, oldest first.
    ///
    /// # Errors
    /// When the server cannot list them. A run that cannot be read comes with its own error.
    pub async fn runs(&self) -> Result<Vec<(RunId, Result<Status, Error>)>, Error> {
        self.on_thread(async move |site| {
            let (mut runs, live) = match site.remote() {
                Some(remote) => (remote.streams.runs().await?, Some(remote.live_runs().await)),
                None => (site.index.runs(), None),
            };
            runs.sort_unstable();
            let mut statuses = Vec::new();
            for found in runs.into_iter().filter_map(|run| site.find(&run.into()).ok()) {
                statuses.push((found.run, site.status(&found, live.as_ref()).await));
            }
            Ok(statuses)
        })
        .await
    }

    /// Stops a run, from any process, and waits until its calls in flight are recorded. It can still be resumed.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read or written.
    pub async fn cancel(&self, run: RunRef) -> Result<Status, Error> {
        self.on_thread(async move |site| {
            let found = site.find(&run)?;
            let record = Record::Ended { ending: Reason::Cancelled.into(), at: now() };
            site.bring_about(&found, &Packet::Cancel, &record, |state| state.ending.is_some()).await?;
            site.status(&found, None).await
        })
        .await
    }

    /// Answers a question, from any process. A run that has stopped takes the answer up when it is resumed.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read or written.
    pub async fn decide(&self, run: RunRef, question: QuestionId, decision: Decision) -> Result<Status, Error> {
        self.on_thread(async move |site| {
            let (found, QuestionId { work, key }) = (site.find(&run)?, question);
            let (packet, record) =
                (Packet::Decide { work, key, decision: decision.clone() }, Record::Decided { work, key, decision });
            site.bring_about(&found, &packet, &record, |state| !state.is_open(question)).await?;
            site.status(&found, None).await
        })
        .await
    }

    /// Deletes a run's journal for good. The files that it made stay.
    ///
    /// # Errors
    /// When the run is not there, or is live.
    pub async fn remove(&self, run: RunRef) -> Result<(), Error> {
        self.on_thread(async move |site| {
            let found = site.find(&run)?;
            let _lock = match site.remote() {
                Some(remote) if remote.live_runs().await.contains(&found.run) => return Err(JournalError::Busy.into()),
                Some(remote) => remote.streams.delete(found.run).await.map(|()| None)?,
                None => Some(FileJournal::open(&found.private()).await?),
            };
            if found.folder.is_some() {
                workspace::release(&found.private())?;
            }
            // The list may point at another copy of the run, which is still there.
            if site.find(&found.run.into()).is_err() || site.remote().is_some() {
                site.index.remove(found.run);
            }
            Ok(())
        })
        .await
    }
}

impl Site {
    async fn status(&self, found: &Found, live_runs: Option<&HashSet<RunId>>) -> Result<Status, Error> {
        let summary = Summary { out: found.folder.clone(), ..self.state(found).await?.summary() };
        let live = match (self.remote(), live_runs) {
            _ if summary.reason.is_some() => false,
            (Some(_), Some(live)) => live.contains(&found.run),
            (Some(remote), None) => remote.live_runs().await.contains(&found.run),
            (None, _) => FileJournal::is_live(&found.private()),
        };
        Ok(Status { summary, live })
    }

    /// Has a live coordinator act on `packet`, or else appends `record` itself, until the journal shows it `done`.
    async fn bring_about(
        &self,
        found: &Found,
        packet: &Packet,
        record: &Record,
        done: impl Fn(&State) -> bool,
    ) -> Result<(), Error> {
        while !done(&self.state(found).await?) {
            if self.tell_coordinator(found, packet).await? || done(&self.state(found).await?) {
                continue;
            }
            match self.take_over(found, async |_| Ok(())).await {
                Ok((mut journal, state)) if !done(&state) => {
                    let mut frames = Vec::new();
                    frame::push(record, &mut frames);
                    journal.append(frames, true).await?;
                }
                Ok(_) | Err(Error::Journal(JournalError::Busy)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends `packet` to the run's coordinator, and gives that a moment. False if there is none.
    async fn tell_coordinator(&self, found: &Found, packet: &Packet) -> Result<bool, Error> {
        if let Some(remote) = self.remote() {
            remote.bus.publish(&Subjects::of(found.run).coordinator(), packet.clone());
            return Ok(remote.live_runs().await.contains(&found.run));
        }
        let live = FileJournal::is_live(&found.private());
        if live {
            FileJournal::post(&found.private(), packet)?;
            tokio::time::sleep(LISTEN).await;
        }
        Ok(live)
    }
}

impl Remote {
    pub(super) async fn live_runs(&self) -> HashSet<RunId> {
        let live = Arc::new(Mutex::new(HashSet::new()));
        let heard = live.clone();
        let deliver = move |packet| match packet {
            Packet::Pulse(pulse) if pulse.ended => drop(heard.lock().remove(&pulse.run)),
            Packet::Pulse(pulse) => drop(heard.lock().insert(pulse.run)),
            _ => {}
        };
        let _pulses = self.bus.subscribe(subject::PULSES.into(), Box::new(deliver));
        self.bus.publish(subject::ROLL_CALL, Packet::RollCall);
        tokio::time::sleep(LISTEN).await;
        std::mem::take(&mut *live.lock())
    }
}
