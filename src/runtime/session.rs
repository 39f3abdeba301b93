//! A worker's part in one run: it hosts the run's roles, and carries their words to the coordinator and back.

use std::{sync::Arc, time::Duration};

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler};
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{
    clock::now,
    pigeonhole::{Key, Pigeonhole},
    role::{RoleActor, ToRole},
    worker::{Post, ToWorkerActor, WorkerActor},
};
use crate::{
    action::{Signal, Stage},
    bus::Subscription,
    message::Name,
    protocol::{
        Brief, FromWorker, Lease, Outcome, PULSE_MS, Packet, Pulse, Response, RunId, ToWorker, WorkerId,
        subject::Subjects,
    },
    role::{Link, link::Effect},
    team::{Role, Route, Seat, did_you_mean},
};

pub(super) enum ToSession {
    Pulse(Pulse),
    Coordinator(u32, ToWorker),
    Signal(Signal),
    Report(Lease, Outcome),
    Drain,
    Leave,
}

impl actix::Message for ToSession {
    type Result = ();
}

pub(super) struct Session {
    run: RunId,
    id: WorkerId,
    post: Arc<Post>,
    worker: Addr<WorkerActor>,
    link: Link,
    coordinator: String,
    tokens: String,
    _orders: Subscription,
    /// By seat. Those that it does not serve have none.
    roles: Vec<Option<Hired>>,
    mail: Vec<Subscription>,
    waiting: HashMap<u64, oneshot::Sender<(u64, Response)>>,
}

/// A role's actor starts with its first order, which may well go to another worker.
enum Hired {
    Idle(Box<RoleActor>),
    Started(Addr<RoleActor>),
}

impl Session {
    pub(super) fn join(run: RunId, post: Arc<Post>, worker: Addr<WorkerActor>) -> Addr<Self> {
        let (id, subjects) =
            (WorkerId(u64::from(post.name) << 32 | u64::from(ulid::Ulid::new().random() as u32)), Subjects::of(run));
        Self::create(|context| {
            let session = context.address();
            let deliver = move |packet| {
                if let Packet::ToWorker { epoch, body } = packet {
                    session.do_send(ToSession::Coordinator(epoch, body));
                }
            };
            Self {
                _orders: post.bus.subscribe(subjects.worker(id), Box::new(deliver)),
                coordinator: subjects.coordinator(),
                tokens: subjects.live("tokens"),
                link: Link::new(now()),
                roles: Vec::new(),
                mail: Vec::new(),
                waiting: HashMap::default(),
                run,
                id,
                post,
                worker,
            }
        })
    }

    fn carry_out(&mut self, context: &mut Context<Self>) {
        while let Some(effect) = self.link.next_effect() {
            match effect {
                Effect::Send(body) => self.send(body),
                Effect::Hire(brief) => self.hire(&brief, &context.address()),
                Effect::Dismiss => self.dismiss(),
                Effect::Start(order) => self.tell(order.work.seat, ToRole::Order(order)),
                Effect::Abort(seat, lease) => self.tell(seat, ToRole::Abort(lease)),
                Effect::Respond(id, response) => {
                    if let Some(waiter) = self.waiting.remove(&id) {
                        drop(waiter.send((id, response)));
                    }
                }
                Effect::Close => context.terminate(),
            }
        }
    }

    fn send(&self, body: FromWorker) {
        self.post.bus.publish(&self.coordinator, Packet::FromWorker { worker: self.id, body });
    }

    fn tell(&mut self, seat: Seat, message: ToRole) {
        let Some(place) = self.roles.get_mut(seat as usize) else { return };
        let role = match place.take() {
            Some(Hired::Idle(role)) => role.start(),
            Some(Hired::Started(role)) => role,
            None => return,
        };
        role.do_send(message);
        *place = Some(Hired::Started(role));
    }

    /// Takes on each role that this worker serves, and subscribes once to each subject that any of them needs.
    fn hire(&mut self, brief: &Brief, session: &Addr<Self>) {
        let (post, team, signals) = (&self.post, &brief.charter.team, session.clone());
        let signal = move |signal| signals.do_send(ToSession::Signal(signal));
        let stage = Arc::new(Stage::new(
            brief.charter.clone(),
            post.toolkit.clone(),
            post.capacity.clone(),
            post.memories.clone(),
            signal,
        ));
        let is_among = |names: &[Name], role: &Role| {
            names.iter().any(|name| *name == role.name || Some(name) == role.profile.as_ref())
        };
        let asked_for =
            |role: &Role| (post.roles.is_empty() || is_among(&post.roles, role)) && !is_among(&post.except, role);
        let mut pigeonholes: HashMap<Route, Arc<Pigeonhole>> = HashMap::default();
        let (mut seats, mut excuse) = (Vec::new(), None);
        self.roles.resize_with(team.roles.len(), || None);
        for (seat, role) in (0..).zip(&team.roles).filter(|(_, role)| asked_for(role)) {
            if let Some(obstacle) = post.toolkit.obstacle(team, role, brief.replay) {
                excuse.get_or_insert_with(|| format!("{}: {obstacle}", role.name));
                continue;
            }
            let keys =
                Route::to_role(role).into_iter().map(|route| Key::to(pigeonholes.entry(route).or_default().clone()));
            let actor = RoleActor::new(seat, keys.collect(), stage.clone(), session.clone());
            self.roles[seat as usize] = Some(Hired::Idle(actor.into()));
            seats.push(seat);
        }
        let subjects = Subjects::of(self.run);
        self.mail.extend(pigeonholes.into_iter().map(|(route, pigeonhole)| {
            let deliver = move |packet| {
                if let Packet::Mail(mail) = packet {
                    pigeonhole.put(mail);
                }
            };
            post.bus.subscribe(subjects.route(&route), Box::new(deliver))
        }));
        for name in post.roles.iter().filter(|_| seats.is_empty()) {
            let hint = did_you_mean(name, team.roles.iter().flat_map(Role::all_addresses).map(|address| &**address));
            excuse = excuse.or((!hint.is_empty()).then(|| format!("any role, as it was started for `{name}`{hint}")));
        }
        let run = self.run;
        excuse.iter().for_each(
            |excuse| tracing::warn!(%run, trace_id = run.trace_id(), "cannot serve {}", excuse.escape_debug()),
        );
        tracing::info!(%run, trace_id = run.trace_id(), "serving {} of the {} roles", seats.len(), team.roles.len());
        self.link.ready(seats, post.capacity.size, excuse);
    }

    fn dismiss(&mut self) {
        self.mail.clear();
        for role in self.roles.drain(..) {
            if let Some(Hired::Started(role)) = role {
                role.do_send(ToRole::Stop);
            }
        }
    }
}

impl Actor for Session {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(Duration::from_millis(PULSE_MS), |session, context| {
            session.link.tick(now());
            session.carry_out(context);
        });
    }
}

/// In `Drop`, so that the worker hears of the end also after a panic.
impl Drop for Session {
    fn drop(&mut self) {
        self.dismiss();
        self.worker.do_send(ToWorkerActor::Closed(self.run));
    }
}

impl Handler<ToSession> for Session {
    type Result = ();

    fn handle(&mut self, message: ToSession, context: &mut Context<Self>) {
        match message {
            ToSession::Pulse(pulse) => self.link.hear_pulse(pulse, self.post.capacity.busy(), now()),
            ToSession::Coordinator(epoch, body) => self.link.hear(epoch, body, now()),
            ToSession::Signal(Signal::Request(request, waiter)) => {
                drop(self.waiting.insert(self.link.request(request, now()), waiter));
            }
            ToSession::Signal(Signal::Queued(lease, queued)) => self.link.set_queued(lease, queued),
            ToSession::Signal(Signal::Notice(notice)) => self.send(FromWorker::Notice(notice)),
            ToSession::Signal(Signal::Tokens(tokens)) => {
                self.post.bus.publish(&self.tokens, Packet::Tokens(tokens.into()));
            }
            ToSession::Report(lease, outcome) => self.link.report(lease, outcome),
            ToSession::Drain => self.link.drain(self.post.capacity.busy()),
            ToSession::Leave => self.link.leave(),
        }
        self.carry_out(context);
    }
}
