//! A worker's end of the exchange with one run's coordinator.
//!
//! It sends only in answer to a pulse or because work asked it to, so a worker whose coordinator is gone is quiet.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{
    budget::Bill,
    protocol::{
        Brief, FromWorker, Heartbeat, Lease, Millis, Order, Outcome, PROTOCOL, PULSE_MS, Pulse, Request, Response,
        ToWorker,
    },
    team::Seat,
};

/// After this long without a pulse, the run's work gives up its slots. Steps in flight carry on.
const DORMANT_MS: Millis = 10 * PULSE_MS;
/// After this long the run is forgotten, unless there are answers here that a resumed run would otherwise pay for again.
const FORGET_MS: Millis = 60_000;
const KEEP_ANSWERS_MS: Millis = 3_600_000;
const MOST_PATIENCE_MS: Millis = 8 * PULSE_MS;

#[derive(Debug)]
pub(crate) enum Effect {
    Send(FromWorker),
    /// Start the roles, subscribe to their mail, and then call [`Link::ready`].
    Hire(Brief),
    /// Drop the roles and all their work.
    Dismiss,
    Start(Order),
    Abort(Seat, Lease),
    /// The one answer to a [`Link::request`].
    Respond(u64, Response),
    /// Nothing is left of the run here.
    Close,
}

#[derive(Debug)]
struct Pending {
    request: Request,
    due: Millis,
    patience: Millis,
}

#[derive(Debug, Default)]
pub(crate) struct Link {
    epoch: u32,
    /// The answer to the brief, once the roles are hired.
    ready: Option<FromWorker>,
    draining: bool,
    /// The epoch's last pulse has been heard.
    ended: bool,
    /// The coordinator speaks another version, so it gets heartbeats, which tell it so, and no more.
    is_foreign: bool,
    heard: Millis,
    pulse: Millis,
    leases: BTreeMap<Lease, Seat>,
    queued: BTreeSet<Lease>,
    pending: BTreeMap<u64, Pending>,
    /// The steps that were granted, until their settlement is acknowledged.
    steps: BTreeSet<u64>,
    last_id: u64,
    effects: VecDeque<Effect>,
}

impl Link {
    pub(crate) fn new(now: Millis) -> Self {
        Self { heard: now, ..Self::default() }
    }

    pub(crate) fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// `busy` is the worker's load over all its runs.
    pub(crate) fn hear_pulse(&mut self, pulse: Pulse, busy: u32, now: Millis) {
        if !self.is_current(pulse.epoch) {
            return;
        }
        (self.heard, self.pulse, self.is_foreign) = (now, pulse.at, pulse.protocol != PROTOCOL);
        if pulse.ended {
            self.ended = true;
            self.dismiss();
            return self.tick(now);
        }
        self.heartbeat(busy);
        for (&id, pending) in self.pending.iter_mut().filter(|(_, pending)| pending.due <= now) {
            pending.patience = MOST_PATIENCE_MS.min(pending.patience * 2);
            pending.due = now + pending.patience;
            self.effects.push_back(Effect::Send(FromWorker::Request { id, request: pending.request.clone() }));
        }
    }

    pub(crate) fn hear(&mut self, epoch: u32, body: ToWorker, now: Millis) {
        if self.is_foreign || !self.is_current(epoch) {
            return;
        }
        self.heard = now;
        match body {
            ToWorker::Brief(brief) => {
                self.effects.push_back(self.ready.clone().map_or(Effect::Hire(brief), Effect::Send));
            }
            ToWorker::Order(order)
                if self.ready.is_some() && self.leases.insert(order.lease, order.work.seat).is_none() =>
            {
                self.effects.push_back(Effect::Start(order));
            }
            // A repeat, or one that overtook the brief and will be sent again.
            ToWorker::Order(_) => {}
            ToWorker::Response { id, response } => self.resolve(id, response, now),
            ToWorker::Revoke(lease) => self.abort(lease),
        }
    }

    /// A later epoch voids every lease. Its coordinator knows the unsettled steps from the journal.
    fn is_current(&mut self, epoch: u32) -> bool {
        if epoch > self.epoch {
            (self.epoch, self.ended) = (epoch, false);
            self.dismiss();
            self.pending.values_mut().for_each(|pending| pending.due = 0);
        }
        epoch == self.epoch && !self.ended
    }

    fn resolve(&mut self, id: u64, response: Response, now: Millis) {
        match (self.pending.remove(&id).map(|pending| pending.request), &response) {
            (Some(Request::Begin { .. }), Response::Granted) => drop(self.steps.insert(id)),
            (Some(Request::Settle { begin, .. }), _) => drop(self.steps.remove(&begin)),
            (Some(_), _) => {}
            // Granted to work that has gone meanwhile, so nothing was sent: the reservation can be freed.
            (None, Response::Granted) if self.steps.insert(id) => {
                self.request(Request::Settle { begin: id, bill: Bill::Free, retry_after: None, result: None }, now);
                return;
            }
            (None, _) => return,
        }
        self.effects.push_back(Effect::Respond(id, response));
    }

    pub(crate) fn ready(&mut self, seats: Vec<Seat>, slots: u32, excuse: Option<String>) {
        let ready = FromWorker::Ready { epoch: self.epoch, seats, code: Vec::new(), slots, excuse };
        self.effects.push_back(Effect::Send(self.ready.insert(ready).clone()));
    }

    /// Sends `request` until it is answered. Work that was granted a step must settle it, whatever else happens.
    pub(crate) fn request(&mut self, request: Request, now: Millis) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        if request.lease().is_some_and(|lease| !self.leases.contains_key(&lease)) {
            self.effects.push_back(Effect::Respond(id, Response::Stale));
        } else {
            self.effects.push_back(Effect::Send(FromWorker::Request { id, request: request.clone() }));
            self.pending.insert(id, Pending { request, due: now + PULSE_MS, patience: PULSE_MS });
        }
        id
    }

    /// A report is sent once. If it is lost, the next heartbeat lacks the lease, and the order comes again.
    pub(crate) fn report(&mut self, lease: Lease, outcome: Outcome) {
        if self.leases.remove(&lease).is_some() {
            self.effects.push_back(Effect::Send(FromWorker::Report { lease, outcome }));
        }
    }

    /// Notes that work has begun or ceased to wait for a slot.
    pub(crate) fn set_queued(&mut self, lease: Lease, queued: bool) {
        if queued && self.leases.contains_key(&lease) {
            self.queued.insert(lease);
        } else {
            self.queued.remove(&lease);
        }
    }

    /// Asks for no more work. The link closes on the first [`Link::tick`] at which it holds none.
    pub(crate) fn drain(&mut self, busy: u32) {
        self.draining = true;
        self.heartbeat(busy);
    }

    /// Gives up everything at once.
    pub(crate) fn leave(&mut self) {
        self.dismiss();
        self.effects.extend([Effect::Send(FromWorker::Leave), Effect::Close]);
    }

    pub(crate) fn tick(&mut self, now: Millis) {
        let silence = now.saturating_sub(self.heard);
        if silence > DORMANT_MS {
            self.dismiss();
        }
        if self.draining && self.leases.is_empty() && self.steps.is_empty() {
            self.leave();
        } else if silence > KEEP_ANSWERS_MS || (self.steps.is_empty() && (self.ended || silence > FORGET_MS)) {
            self.effects.push_back(Effect::Close);
        }
    }

    fn heartbeat(&mut self, busy: u32) {
        self.effects.push_back(Effect::Send(FromWorker::Heartbeat(Heartbeat {
            protocol: PROTOCOL,
            epoch: self.epoch,
            pulse: self.pulse,
            briefed: self.ready.is_some(),
            draining: self.draining,
            busy,
            leases: self.leases.keys().copied().collect(),
            queued: self.queued.iter().copied().collect(),
            steps: self.steps.iter().copied().collect(),
        })));
    }

    fn abort(&mut self, lease: Lease) {
        if let Some(seat) = self.leases.remove(&lease) {
            self.queued.remove(&lease);
            self.effects.push_back(Effect::Abort(seat, lease));
            self.drop_requests(|request| request.lease() == Some(lease));
        }
    }

    fn dismiss(&mut self) {
        if self.ready.take().is_some() {
            self.leases.clear();
            self.queued.clear();
            self.effects.push_back(Effect::Dismiss);
            self.drop_requests(|request| !matches!(request, Request::Settle { .. }));
        }
    }

    fn drop_requests(&mut self, unwanted: impl Fn(&Request) -> bool) {
        let dropped = self.pending.extract_if(.., |_, pending| unwanted(&pending.request));
        self.effects.extend(dropped.map(|(id, _)| Effect::Respond(id, Response::Stale)));
    }
}
