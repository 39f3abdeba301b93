//! A worker: it listens for runs, and keeps a session for each.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
    time::Duration,
};

use actix::{Actor, Addr, AsyncContext, Context, Handler};
use tokio::sync::watch;

use super::{
    Error, Runtime,
    session::{Session, ToSession},
    site::Site,
};
use crate::{
    action::{Capacity, Toolkit},
    bus::{Bus, Subscription},
    memory::Memories,
    message::Name,
    protocol::{PROTOCOL, Packet, Presence, Pulse, RunId, subject},
};

const CENSUS_PATIENCE: Duration = Duration::from_millis(300);

/// What all of a worker's sessions share.
pub(super) struct Post {
    pub(super) name: u32,
    pub(super) bus: Arc<dyn Bus>,
    pub(super) toolkit: Arc<Toolkit>,
    pub(super) capacity: Arc<Capacity>,
    pub(super) memories: Memories,
    /// The names and profiles that it serves. Empty for all.
    pub(super) roles: Vec<Name>,
    /// Those that it leaves to others.
    pub(super) except: Vec<Name>,
}

pub(super) struct WorkerActor {
    post: Arc<Post>,
    sessions: HashMap<RunId, Addr<Session>>,
    /// False once it is leaving.
    joining: bool,
    _subscriptions: [Subscription; 2],
    idle: watch::Sender<bool>,
}

pub(super) enum ToWorkerActor {
    Pulse(Pulse),
    Closed(RunId),
    Census,
    /// Passed on to every session. The sender is told whenever there are none.
    Leave(fn() -> ToSession, watch::Sender<bool>),
}

impl actix::Message for ToWorkerActor {
    type Result = ();
}

impl WorkerActor {
    pub(super) fn start_on(site: &Site, bus: Arc<dyn Bus>, roles: Vec<Name>, except: Vec<Name>) -> Addr<Self> {
        Self::create(|context| {
            let actor = context.address();
            let deliver = move |packet| match packet {
                Packet::Pulse(pulse) => actor.do_send(ToWorkerActor::Pulse(pulse)),
                Packet::Census => actor.do_send(ToWorkerActor::Census),
                _ => {}
            };
            let subscriptions = [subject::CENSUS, subject::PULSES]
                .map(|subject| bus.subscribe(subject.into(), Box::new(deliver.clone())));
            bus.publish(subject::ROLL_CALL, Packet::RollCall);
            let post = Arc::new(Post {
                name: ulid::Ulid::new().random() as u32,
                bus,
                toolkit: site.host.toolkit.clone(),
                capacity: site.capacity.clone(),
                memories: site.shelves().1.clone(),
                roles,
                except,
            });
            Self {
                post,
                sessions: HashMap::new(),
                joining: true,
                _subscriptions: subscriptions,
                idle: watch::Sender::new(true),
            }
        })
    }
}

impl Actor for WorkerActor {
    type Context = Context<Self>;
}

impl Handler<ToWorkerActor> for WorkerActor {
    type Result = ();

    fn handle(&mut self, message: ToWorkerActor, context: &mut Context<Self>) {
        match message {
            ToWorkerActor::Pulse(pulse) => {
                if self.joining && !pulse.ended {
                    self.sessions
                        .entry(pulse.run)
                        .or_insert_with(|| {
if pulse.protocol != PROTOCOL { tracing::error!(run = %pulse.run, "the run is refused: it speaks protocol {}, and this worker speaks {PROTOCOL}", pulse.protocol); }
Session::join(pulse.run, self.post.clone(), context.address()) });
                }
                self.sessions.get(&pulse.run).inspect(|session| session.do_send(ToSession::Pulse(pulse)));
            }
            ToWorkerActor::Census => {
                let Post { name, bus, capacity, roles, except, .. } = &*self.post;
                let presence = Presence {
                    name: *name,
                    host: gethostname::gethostname().to_string_lossy().into(),
                    roles: roles.clone(),
                    except: except.clone(),
                    busy: capacity.busy(),
                    slots: capacity.size,
                    is_leaving: !self.joining,
                };
                bus.publish(subject::PRESENCE, Packet::Presence(presence.into()));
            }
            ToWorkerActor::Closed(run) => drop(self.sessions.remove(&run)),
            ToWorkerActor::Leave(how, idle) => {
                (self.joining, self.idle) = (false, idle);
                self.sessions.values().for_each(|session| session.do_send(how()));
            }
        }
        self.idle.send_replace(self.sessions.is_empty());
    }
}

/// Takes turns and jobs for every run on its NATS server. Start several for the same roles, and they share the work.
pub struct Worker {
    actor: Addr<WorkerActor>,
    bus: Arc<dyn Bus>,
    runtime: Runtime,
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

impl Runtime {
    /// The workers that answer within 300 ms, by host. An embedded runtime is its own only one.
    ///
    /// # Errors
    /// When the runtime's thread has died.
    pub async fn workers(&self) -> Result<Vec<Presence>, Error> {
        self.on_thread(async |site| {
            let (bus, (sender, answers)) = (site.bus(), std::sync::mpsc::channel());
            let deliver = move |packet| {
                if let Packet::Presence(presence) = packet {
                    drop(sender.send(*presence));
                }
            };
            let _listening = bus.subscribe(subject::PRESENCE.into(), Box::new(deliver));
            bus.publish(subject::CENSUS, Packet::Census);
            tokio::time::sleep(CENSUS_PATIENCE).await;
            let by_host: BTreeMap<_, _> =
                answers.try_iter().map(|worker| ((worker.host.clone(), worker.name), worker)).collect();
            Ok(by_host.into_values().collect())
        })
        .await
    }

    /// Starts a worker for the roles with these names or profiles, or for all if there are none. It takes only those
    /// whose models its host can call and whose code its host has.
    ///
    /// # Errors
    /// When the runtime is embedded, and so takes its own turns.
    pub async fn worker<'a>(&self, roles: impl IntoIterator<Item = &'a str>) -> Result<Worker, Error> {
        self.worker_except(roles, []).await
    }

    /// The same, for a worker that leaves the roles with the names or profiles in `except` to others.
    ///
    /// # Errors
    /// As [`worker`](Self::worker).
    pub async fn worker_except<'a>(
        &self,
        roles: impl IntoIterator<Item = &'a str>,
        except: impl IntoIterator<Item = &'a str>,
    ) -> Result<Worker, Error> {
        let (roles, except) =
            (roles.into_iter().map(Name::from).collect(), except.into_iter().map(Name::from).collect());
        let runtime = self.clone();
        self.on_thread(async move |site| {
            let bus = site.remote().ok_or_else(|| Error::Usage("a worker needs a NATS server".into()))?.bus.clone();
            // This builds the providers' clients now, so that the first run does not wait for them.
            site.host.toolkit.providers.values().for_each(|provider| drop(provider.check("")));
            let actor = WorkerActor::start_on(&site, bus.clone(), roles, except);
            bus.flush().await;
            Ok(Worker { actor, bus, runtime })
        })
        .await
    }
}

impl Worker {
    /// Takes no more work, and finishes and reports what it holds. Whatever is left after `grace` goes to other
    /// workers. Returns whether nothing was left.
    ///
    /// # Errors
    /// When the runtime's thread has died.
    pub async fn drain(self, grace: Duration) -> Result<bool, Error> {
        let Self { actor, bus, runtime } = self;
        runtime
            .on_thread(async move |_| {
                let leave = async |how| {
                    let (idle, mut is_idle) = watch::channel(false);
                    actor.do_send(ToWorkerActor::Leave(how, idle));
                    drop(is_idle.wait_for(|idle| *idle).await);
                };
                let finished = tokio::time::timeout(grace, leave(|| ToSession::Drain)).await.is_ok();
                leave(|| ToSession::Leave).await;
                bus.flush().await;
                Ok(finished)
            })
            .await
    }
}
