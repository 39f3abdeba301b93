use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{ActionError, Capacity, Toolkit, world::Table};
use crate::{
    answer::Schema,
    event::Tokens,
    memory::Memories,
    protocol::{Charter, Lease, Request, Response},
    team::{Seat, Templates},
};

/// What work tells its worker.
#[derive(Debug)]
pub(crate) enum Signal {
    /// The answer comes with the id that the request was sent under.
    Request(Request, oneshot::Sender<(u64, Response)>),
    Queued(Lease, bool),
    Notice(String),
    Tokens(Box<Tokens>),
}

/// All that the work of one run shares on one worker.
pub(crate) struct Stage {
    pub(super) charter: Arc<Charter>,
    pub(super) templates: Templates,
    pub(super) toolkit: Arc<Toolkit>,
    pub(super) capacity: Arc<Capacity>,
    pub(super) memories: Memories,
    pub(super) signal: Box<dyn Fn(Signal) + Send + Sync>,
    /// The world, once this worker has had to open it.
    pub(super) table: Mutex<Option<Table>>,
    schemas: Mutex<HashMap<(Seat, usize), Schema>>,
    /// Whether some of the run's work has been found to compute for long without a pause.
    pub(crate) is_heavy: AtomicBool,
}

impl Stage {
    pub(crate) fn new(
        charter: Arc<Charter>,
        toolkit: Arc<Toolkit>,
        capacity: Arc<Capacity>,
        memories: Memories,
        signal: impl Fn(Signal) + Send + Sync + 'static,
    ) -> Self {
        Self {
            templates: Templates::of(&charter.team),
            charter,
            toolkit,
            capacity,
            memories,
            signal: Box::new(signal),
            schemas: Mutex::default(),
            table: Mutex::default(),
            is_heavy: AtomicBool::new(false),
        }
    }

    pub(crate) async fn request(&self, request: Request) -> (u64, Response) {
        let (sender, receiver) = oneshot::channel();
        (self.signal)(Signal::Request(request, sender));
        receiver.await.unwrap_or((0, Response::Stale))
    }

    /// The `output` of a role's action, compiled on first use.
    pub(super) fn schema(&self, seat: Seat, action: usize) -> Result<Option<Schema>, ActionError> {
        let Some(source) = &self.charter.team.roles[seat as usize].actions[action].output else { return Ok(None) };
        let mut schemas = self.schemas.lock();
        if let std::collections::hash_map::Entry::Vacant(entry) = schemas.entry((seat, action)) {
            entry.insert(Schema::compile(source.clone()).map_err(ActionError::blameless)?);
        }
        Ok(schemas.get(&(seat, action)).cloned())
    }
}
