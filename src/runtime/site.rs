use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::Arc,
};

use actix::Addr;

use super::{Error, Host, list::Known, pulses::Pulses, store::Found, worker::WorkerActor};
use crate::{
    action::Capacity,
    bus::{Bus, MemoryBus, Nats, NatsBus},
    coordinator::Pacer,
    journal::{FileJournal, Index, Streams},
    memory::Memories,
    protocol::RunId,
    shelf::{JetStream, Sqlite, Store},
};

/// What the runs and workers on a runtime's thread share.
pub(super) struct Site {
    pub(super) host: Arc<Host>,
    pub(super) index: Index,
    pub(super) capacity: Arc<Capacity>,
    pub(super) pacer: Rc<RefCell<Pacer>>,
    /// What was last read of each run, so that listing them reads only those that have changed.
    pub(super) known: RefCell<HashMap<RunId, Known>>,
    shelves: OnceCell<(Arc<dyn Store>, Memories)>,
    remote: OnceCell<Remote>,
    local: OnceCell<(Arc<dyn Bus>, Addr<WorkerActor>)>,
}

pub(super) struct Remote {
    pub(super) bus: Arc<dyn Bus>,
    pub(super) streams: Streams,
    shelves: Arc<dyn Store>,
    pub(super) client: async_nats::Client,
    /// From when it is first asked whether a run is live.
    pulses: OnceCell<Pulses>,
}

impl Remote {
    pub(super) fn is_connected(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }
}

impl Site {
    pub(super) fn new(host: Arc<Host>) -> Self {
        Self {
            index: Index::under(&host.state_folder),
            capacity: Arc::new(Capacity::new(host.concurrency.get())),
            pacer: Rc::default(),
            known: RefCell::default(),
            shelves: OnceCell::new(),
            remote: OnceCell::new(),
            local: OnceCell::new(),
            host,
        }
    }

    pub(super) async fn connect(&self, nats: &Nats) -> Result<(), Error> {
        let client = nats.connect().await?;
        self.remote.get_or_init(|| Remote {
            bus: Arc::new(NatsBus::new(client.clone())),
            streams: Streams::new(client.clone(), nats.replicas),
            shelves: Arc::new(JetStream::new(client.clone(), nats.replicas)),
            client,
            pulses: OnceCell::new(),
        });
        Ok(())
    }

    pub(super) fn remote(&self) -> Option<&Remote> {
        self.remote.get()
    }

    pub(super) fn shelves(&self) -> &(Arc<dyn Store>, Memories) {
        self.shelves.get_or_init(|| {
            let file = || Arc::new(Sqlite::at(self.host.state_folder.join("shelves.db"))) as Arc<dyn Store>;
            let store = self.remote().map_or_else(file, |remote| remote.shelves.clone());
            (store.clone(), Memories::on(store))
        })
    }

    pub(super) fn bus(&self) -> Arc<dyn Bus> {
        self.remote().map_or_else(|| self.local_bus(), |remote| remote.bus.clone())
    }

    /// Whether some process coordinates the run.
    pub(super) async fn is_live(&self, found: &Found) -> bool {
        match self.remote() {
            Some(remote) => remote.pulses.get_or_init(|| Pulses::listen(&*remote.bus)).is_live(found.run).await,
            None => FileJournal::is_live(&found.private()),
        }
    }

    pub(super) fn expect_pulses(&self, run: RunId) {
        self.remote().and_then(|remote| remote.pulses.get()).inspect(|pulses| pulses.expect(run));
    }

    /// The in-process bus, with one worker on it that serves every role.
    pub(super) fn local_bus(&self) -> Arc<dyn Bus> {
        let start = || {
            let bus: Arc<dyn Bus> = Arc::new(MemoryBus::default());
            (bus.clone(), WorkerActor::start_on(self, bus, Vec::new(), Vec::new()))
        };
        self.local.get_or_init(start).0.clone()
    }
}
