use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

use actix::Addr;

use super::{Error, Host, worker::WorkerActor};
use crate::{
    action::Capacity,
    bus::{Bus, MemoryBus, Nats, NatsBus},
    coordinator::Pacer,
    journal::{Index, Streams},
};

/// What the runs and workers on a runtime's thread share.
pub(super) struct Site {
    pub(super) host: Arc<Host>,
    pub(super) index: Index,
    pub(super) capacity: Arc<Capacity>,
    pub(super) pacer: Rc<RefCell<Pacer>>,
    remote: OnceCell<Remote>,
    local: OnceCell<(Arc<dyn Bus>, Addr<WorkerActor>)>,
}

pub(super) struct Remote {
    pub(super) bus: Arc<dyn Bus>,
    pub(super) streams: Streams,
}

impl Site {
    pub(super) fn new(host: Arc<Host>) -> Self {
        Self {
            index: Index::under(&host.state_folder),
            capacity: Arc::new(Capacity::new(host.concurrency.get())),
            pacer: Rc::default(),
            remote: OnceCell::new(),
            local: OnceCell::new(),
            host,
        }
    }

    pub(super) async fn connect(&self, nats: &Nats) -> Result<(), Error> {
        let client = nats.connect().await?;
        self.remote.get_or_init(|| Remote {
            bus: Arc::new(NatsBus::new(client.clone())),
            streams: Streams::new(client, nats.replicas),
        });
        Ok(())
    }

    pub(super) fn remote(&self) -> Option<&Remote> {
        self.remote.get()
    }

    /// The in-process bus, with one worker on it that serves every role.
    pub(super) fn local_bus(&self) -> Arc<dyn Bus> {
        let start = || {
            let bus: Arc<dyn Bus> = Arc::new(MemoryBus::default());
            (bus.clone(), WorkerActor::start_on(self, bus, Vec::new()))
        };
        self.local.get_or_init(start).0.clone()
    }
}
