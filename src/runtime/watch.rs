//! Following a run from any process, by reading its journal as it grows.

use std::fmt;

use tokio::sync::mpsc;

use super::{
    Error, RunRef, Runtime,
    store::{aside, fold_onto},
};
use crate::{
    bus::Subscription,
    coordinator::State,
    event::{Event, QuestionId},
    journal::Tail,
    protocol::{Packet, Record, subject::Subjects},
};

/// How many events wait for a slow reader. Those of the journal then wait there, and others are dropped.
const BACKLOG: usize = 1_024;

type Item = Result<(Option<u64>, Event), Error>;

/// A run's events, wherever its coordinator is and however often that changes.
pub struct Watch {
    events: mpsc::Receiver<Item>,
    _runtime: Runtime,
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}

impl Watch {
    /// The next event, or `None` once the run has stopped and all has been told. An event that is in the journal has
    /// its number, from 1, which is the same for every reader. The others are told once, to whoever is listening.
    pub async fn next(&mut self) -> Option<Result<(Option<u64>, Event), Error>> {
        self.events.recv().await
    }
}

impl Runtime {
    /// Follows a run, from the event after number `after`.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn watch(&self, run: RunRef, after: u64) -> Result<Watch, Error> {
        let (sender, events) = mpsc::channel(BACKLOG);
        self.on_thread(async move |site| {
            let (found, live) = (site.find(&run)?, sender.downgrade());
            let deliver = move |packet| {
                let event = match packet {
                    Packet::Notice(notice) => Event::Notice(notice),
                    Packet::Tokens(tokens) => Event::Tokens(tokens),
                    _ => return,
                };
                if let Some(live) = live.upgrade() {
                    drop(live.try_send(Ok((None, event))));
                }
            };
            let live = site.bus().subscribe(Subjects::of(found.run).live("*"), Box::new(deliver));
            let (bytes, tail) = site.tail(&found).await?;
            actix::spawn(async move {
                tokio::select! {
                    told = tell(bytes, tail, after, &sender, live) => if let Err(error) = told {
                        drop(sender.send(Err(error)).await);
                    },
                    () = sender.closed() => {}
                }
            });
            Ok(())
        })
        .await?;
        Ok(Watch { events, _runtime: self.clone() })
    }
}

async fn tell(
    mut bytes: Vec<u8>,
    mut tail: Tail,
    after: u64,
    sender: &mpsc::Sender<Item>,
    _live: Subscription,
) -> Result<(), Error> {
    let mut reader = Reader { state: None, count: 0, after };
    loop {
        let (events, sound);
        (reader, events, sound) = aside(move || reader.read(&bytes)).await?;
        for (number, event) in events {
            drop(sender.send(Ok((Some(number), event))).await);
        }
        if reader.state.as_ref().is_some_and(|state| state.ending.is_some() && !state.awaits_a_server()) {
            return Ok(());
        }
        bytes = tail.after(sound).await?;
    }
}

struct Reader {
    state: Option<State>,
    count: u64,
    after: u64,
}

type Numbered = Vec<(u64, Event)>;

impl Reader {
    fn read(mut self, bytes: &[u8]) -> Result<(Self, Numbered, usize), Error> {
        let mut events = Vec::new();
        let sound = fold_onto(
            &mut self.state,
            bytes,
            |_, _| {},
            |state, record| {
                for event in events_of(record, state) {
                    self.count += 1;
                    events.extend((self.count > self.after).then_some((self.count, event)));
                }
            },
        )?;
        Ok((self, events, sound))
    }
}

/// `state` has the record in it.
fn events_of(record: &Record, state: &State) -> Vec<Event> {
    match record {
        Record::Settled { bill, .. } if bill.usage() != Default::default() => vec![Event::Spent(state.ledger.total)],
        Record::Asked { work, .. } => {
            state.questions().filter(|asked| asked.id.work == *work).map(Event::Question).collect()
        }
        Record::Decided { work, key, .. } => vec![Event::Decided(QuestionId { work: *work, key: *key })],
        Record::Resumed { .. } => vec![Event::Resumed],
        // A handover between servers is no end.
        Record::Ended { .. } if !state.awaits_a_server() => vec![Event::Stopped(Box::new(state.summary()))],
        _ => state.published_by(record).into_iter().map(Event::Message).collect(),
    }
}
