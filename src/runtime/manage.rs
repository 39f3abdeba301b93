//! Changing a run from outside: cancelling it, answering it, removing it.

use std::time::Duration;

use super::{Error, RunRef, Runtime, Status, clock::now, pulses::LISTEN, site::Site, store::Found};
use crate::{
    coordinator::State,
    event::QuestionId,
    journal::{FileJournal, JournalError, frame},
    protocol::{Decision, Packet, Reason, Record, subject::Subjects},
    workspace,
};

const FIRST_PAUSE: Duration = Duration::from_millis(5);

impl Runtime {
    /// Stops a run, from any process, and waits until its calls in flight are recorded. It can still be resumed.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read or written.
    pub async fn cancel(&self, run: RunRef) -> Result<Status, Error> {
        self.on_thread(async move |site| {
            let found = site.find(&run)?;
            let record = Record::Ended { ending: Reason::Cancelled.into(), at: now() };
            site.bring_about(&found, &Packet::Cancel, &record, |state| {
                state.ending.is_some() && !state.awaits_a_server()
            })
            .await?;
            site.status(&found).await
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
            site.status(&found).await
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
                Some(_) if site.is_live(&found).await => return Err(JournalError::Busy.into()),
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
    /// Has a live coordinator act on `packet`, or else appends `record` itself, until the journal shows it `done`.
    async fn bring_about(
        &self,
        found: &Found,
        packet: &Packet,
        record: &Record,
        done: impl Fn(&State) -> bool,
    ) -> Result<(), Error> {
        let mut pause = FIRST_PAUSE;
        while !done(&self.state(found).await?) {
            if self.tell_coordinator(found, packet).await? {
                tokio::time::sleep(pause).await;
                pause = LISTEN.min(pause * 2);
                continue;
            } else if done(&self.state(found).await?) {
                break;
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

    /// Sends `packet` to the run's coordinator, in this process or another. False if there is none.
    async fn tell_coordinator(&self, found: &Found, packet: &Packet) -> Result<bool, Error> {
        let live = self.is_live(found).await;
        self.bus().publish(&Subjects::of(found.run).coordinator(), packet.clone());
        if live && self.remote().is_none() {
            FileJournal::post(&found.private(), packet)?;
        }
        Ok(live)
    }
}
