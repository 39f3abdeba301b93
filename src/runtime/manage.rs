//! Changing a run from outside: cancelling it, answering it, speaking to it, removing it.

use std::time::Duration;

use super::{
    Error, RunRef, Runtime, Status,
    clock::now,
    pulses::LISTEN,
    site::Site,
    store::{Found, aside, fold},
};
use crate::{
    coordinator::State,
    event::QuestionId,
    journal::{FileJournal, JournalError, frame},
    message::{ALL, Name, USER_REQUIREMENT},
    protocol::{Decision, Packet, Reason, Record, Remark, RunId, subject::Subjects},
    team::did_you_mean,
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
            site.bring_about(
                &found,
                &Packet::Cancel,
                |_| record.clone(),
                |state| state.ending.is_some() && !state.awaits_a_server(),
            )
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
            let asked = site.state(&found).await?.questions().find(|asked| asked.id == question);
            asked.map(|asked| asked.admits(&decision)).transpose().map_err(|why| Error::Usage(why.into()))?;
            let (packet, record) =
                (Packet::Decide { work, key, decision: decision.clone() }, Record::Decided { work, key, decision });
            site.bring_about(&found, &packet, |_| record.clone(), |state| !state.is_open(question)).await?;
            let bytes = site.bytes(&found).await?;
            aside(move || {
                let mut stands = false;
                fold(&bytes, |_, recorded| stands |= *recorded == record)?;
                if stands { Ok(()) } else { Err(Error::Answered) }
            })
            .await?;
            site.status(&found).await
        })
        .await
    }

    /// Adds a message from the user, for `to` or else for the roles that watch the idea. It is published at the next
    /// barrier, so a run that is not live must then be resumed.
    ///
    /// # Errors
    /// When the run is not there, the text is empty, or no role would observe it.
    pub async fn say(&self, run: RunRef, text: &str, to: Option<&str>) -> Result<Status, Error> {
        let (text, to) = (super::launch::users_text("message", text)?, to.map(Name::from));
        self.on_thread(async move |site| {
            let found = site.find(&run)?;
            let team = site.state(&found).await?.charter.team.clone();
            let (to, id) = (to.unwrap_or(ALL.into()), RunId::generate().0.random() as u64);
            if !team.would_observe(&USER_REQUIREMENT.into(), &to) {
                let hint = did_you_mean(&to, team.roles.iter().map(|role| &*role.name));
                return Err(Error::Usage(format!(
                    "no role would observe a message to `{to}`; send it to a role's name{hint}"
                )));
            }
            let remark = Remark { id, to, text };
            let record = |state: &State| Record::Said { round: state.round, remark: remark.clone() };
            site.bring_about(&found, &Packet::Say(remark.clone()), record, |state| state.remark_ids.contains(&id))
                .await?;
            site.status(&found).await
        })
        .await
    }

    /// Deletes a run's journal for good. The files that it made stay, unless they are in a server's own folder.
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
            match &found.folder {
                Some(folder) if *folder == site.served_folder(found.run) => workspace::discard(folder)?,
                Some(_) => workspace::release(&found.private())?,
                None => {}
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
        record: impl Fn(&State) -> Record,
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
                    frame::push(&record(&state), &mut frames);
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
