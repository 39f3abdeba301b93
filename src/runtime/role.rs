//! A role's actor: it observes its mail, and thinks and acts when the coordinator gives it a turn or a job.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler};
use futures::FutureExt;
use tokio::task::AbortHandle;

use super::{
    pigeonhole::Key,
    session::{Session, ToSession},
};
use crate::{
    action::{POOL, Stage, perform},
    protocol::{Lease, Order, Outcome, Recalled, Request, Response},
    role::{Next, Observation, Replica},
    team::Seat,
};

/// How long an order waits for mail that is on its way before that is fetched from the journal.
const MAIL_PATIENCE: Duration = Duration::from_millis(200);

const HEAVY: Duration = Duration::from_millis(50);

pub(super) enum ToRole {
    /// Mail that it waits for may have come.
    Mail,
    Order(Order),
    Abort(Lease),
    Recalled(Option<Recalled>),
    Done(Lease, Outcome),
    Stop,
}

impl actix::Message for ToRole {
    type Result = ();
}

pub(super) struct RoleActor {
    seat: Seat,
    replica: Replica,
    keys: Vec<Key>,
    stage: Arc<Stage>,
    session: Addr<Session>,
    running: HashMap<Lease, AbortHandle>,
    mail_timer: Option<actix::SpawnHandle>,
}

impl RoleActor {
    pub(super) fn new(seat: Seat, keys: Vec<Key>, stage: Arc<Stage>, session: Addr<Session>) -> Self {
        Self { seat, replica: Replica::new(seat), keys, stage, session, running: HashMap::new(), mail_timer: None }
    }

    fn advance(&mut self, context: &mut Context<Self>) {
        self.keys.iter_mut().for_each(|key| key.collect(|mail| self.replica.deliver(mail)));
        while let Some(next) = self.replica.next() {
            self.mail_timer.take().map(|timer| context.cancel_future(timer));
            match next {
                Next::Run(order, observation) => self.run(order, observation, context),
                Next::Recall(recall) => {
                    let (stage, role) = (self.stage.clone(), context.address());
                    actix::spawn(async move {
                        let (_, response) = stage.request(Request::Recall(recall)).await;
                        role.do_send(ToRole::Recalled(if let Response::Recalled(recalled) = response {
                            Some(recalled)
                        } else {
                            None
                        }));
                    });
                }
                Next::AwaitMail => {
                    self.mail_timer = Some(context.run_later(MAIL_PATIENCE, |role, context| {
                        role.mail_timer = None;
                        role.replica.give_up_on_mail();
                        role.advance(context);
                    }));
                }
            }
        }
        if self.mail_timer.is_some() {
            self.keys.iter().for_each(|key| key.expect(self.seat, context.address()));
        }
    }

    /// Work that never waits is done on the spot. The rest gets a task, since an actor polls all its futures at once.
    /// Once a run has shown slow templates, its work leaves this thread, which must be free to answer pulses.
    fn run(&mut self, order: Order, observation: Observation, context: &mut Context<Self>) {
        let lease = order.lease;
        let mut work = Box::pin(perform(self.stage.clone(), order, observation));
        let pool = self.stage.is_heavy.load(Ordering::Relaxed).then(|| POOL.as_ref().ok()).flatten();
        if pool.is_none() {
            let (began, outcome) = (Instant::now(), (&mut work).now_or_never());
            self.stage.is_heavy.fetch_or(began.elapsed() > HEAVY, Ordering::Relaxed);
            if let Some(outcome) = outcome {
                return self.report(lease, outcome);
            }
        }
        let role = context.address();
        let finish = async move { role.do_send(ToRole::Done(lease, work.await)) };
        let task = match pool {
            Some(pool) => pool.spawn(finish),
            None => actix::spawn(finish),
        };
        self.running.insert(lease, task.abort_handle());
    }

    fn report(&mut self, lease: Lease, outcome: Outcome) {
        if let Outcome::Turn(result) = &outcome {
            self.replica.answered(lease, result.answers.clone());
        }
        self.session.do_send(ToSession::Report(lease, outcome));
    }
}

impl Actor for RoleActor {
    type Context = Context<Self>;
}

impl Handler<ToRole> for RoleActor {
    type Result = ();

    fn handle(&mut self, message: ToRole, context: &mut Context<Self>) {
        match message {
            ToRole::Mail => {}
            ToRole::Order(order) => self.replica.order(order),
            ToRole::Recalled(recalled) => self.replica.recalled(recalled),
            ToRole::Abort(lease) => {
                self.replica.withdraw(lease);
                self.running.remove(&lease).inspect(AbortHandle::abort);
            }
            ToRole::Done(lease, outcome) if self.running.remove(&lease).is_some() => self.report(lease, outcome),
            // It finished just as it was aborted.
            ToRole::Done(..) => {}
            ToRole::Stop => {
                self.running.values().for_each(AbortHandle::abort);
                return context.terminate();
            }
        }
        self.advance(context);
    }
}
