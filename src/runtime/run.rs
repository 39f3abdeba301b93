use std::fmt;

use actix::Addr;
use tokio::sync::{mpsc, oneshot};

use super::{
    Error, Runtime,
    coordinator::{CoordinatorActor, Launched},
};
use crate::{
    coordinator::Input,
    event::{Event, QuestionId, Summary},
    protocol::{Decision, Reason, RunId},
    team::Problems,
};

/// A run that is under way. It goes on whether or not its events are read.
pub struct Run {
    pub(super) opening: Summary,
    pub(super) warnings: Problems,
    pub(super) interrupter: Interrupter,
    events: mpsc::UnboundedReceiver<Vec<Event>>,
    unread: std::vec::IntoIter<Event>,
    pub(super) closing: oneshot::Receiver<Summary>,
    pub(super) _runtime: Runtime,
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// Stops a [`Run`] from another task or thread.
#[derive(Clone, Debug)]
pub struct Interrupter(Addr<CoordinatorActor>);

impl Interrupter {
    /// Begins nothing more, records the calls in flight as they finish, and ends the run so that it can be resumed.
    pub fn interrupt(&self) {
        self.0.do_send(Input::Stop(Reason::Interrupted.into()));
    }
}

impl Run {
    pub(super) fn new(runtime: Runtime, Launched { opening, actor, events, closing }: Launched) -> Self {
        Self {
            opening,
            warnings: Problems::default(),
            interrupter: Interrupter(actor),
            events,
            unread: Default::default(),
            closing,
            _runtime: runtime,
        }
    }

    /// The run's id.
    #[must_use]
    pub fn id(&self) -> RunId {
        self.opening.run
    }

    /// Where the run stood when this process took it up.
    #[must_use]
    pub fn opening(&self) -> &Summary {
        &self.opening
    }

    /// What looked wrong in the team of a new run.
    #[must_use]
    pub fn warnings(&self) -> &Problems {
        &self.warnings
    }

    /// A handle that stops the run.
    #[must_use]
    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// Answers a question. One that has been answered already stays as it was.
    pub fn decide(&self, question: QuestionId, decision: Decision) {
        self.interrupter.0.do_send(Input::Decide(question, decision));
    }

    /// The next event, or `None` once the run has stopped.
    pub async fn next(&mut self) -> Option<Event> {
        if self.unread.as_slice().is_empty() {
            self.unread = self.events.recv().await?.into_iter();
        }
        self.unread.next()
    }

    /// The next event, if there is one already.
    pub fn try_next(&mut self) -> Option<Event> {
        if self.unread.as_slice().is_empty() {
            self.unread = self.events.try_recv().ok()?.into_iter();
        }
        self.unread.next()
    }

    /// Waits for the run to stop, passing over the events that have not been read.
    ///
    /// # Errors
    /// When the runtime's thread has died. A run that failed is no error: its summary says so.
    pub async fn finish(self) -> Result<Summary, Error> {
        drop(self.events);
        self.closing.await.map_err(|_| Error::Stopped)
    }
}
