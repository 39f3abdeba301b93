//! The clock, the bus, the journal and the provider, and the promises that are checked against them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;

use super::{
    faults::{Crash, Faults, Mishap},
    play::{IDEA, Play},
    worker::{Alarm, BOUND, Calling, Output, Worker},
};
use crate::{
    budget::{Bill, Limits, Usage, Usd},
    coordinator::{Coordinator, Effect, Input, Mode, Pacer, State},
    event::{Event, Summary},
    message::Message,
    protocol::{Charter, Millis, PULSE_MS, Packet, Reason, Record, RunId, StepKey, Ticket, WorkerId},
    team::Wiring,
};

/// Packets are lost only until then, so that every run can end.
const CALM: Millis = 40_000;
/// Beyond the calls themselves, no run needs this long.
const DEADLINE: Millis = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Host {
    Coordinator(u32),
    Worker(WorkerId),
    World,
}

enum Happening {
    Packet(Packet),
    Tick,
    Written(Vec<Effect>),
    Answered(Calling, Bill, bool),
    Alarm(Alarm),
    Mishap(Mishap),
    Resume { distributed: bool },
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) writes: u64,
    pub(super) resumes: u64,
    pub(super) recalls: u64,
    /// How often a worker with a step in flight was killed, or taken for dead.
    pub(super) deaths: u64,
    /// The calls for a request that had been answered, or was being.
    pub(super) repeats: u64,
}

pub(super) struct World {
    rng: Rng,
    play: Play,
    wiring: Wiring,
    faults: Faults,
    now: Millis,
    agenda: BTreeMap<(Millis, u64), (Host, Happening)>,
    serial: u64,
    paused: BTreeMap<Host, Millis>,
    outage_until: Millis,
    /// By epoch, each with whether it has a write in flight.
    coordinators: BTreeMap<u32, (Coordinator, bool)>,
    workers: BTreeMap<WorkerId, Worker>,
    pacer: Pacer,
    journal: Vec<Record>,
    epoch: u32,
    limits: Limits,
    /// What the provider has really billed, in tokens of a tenth of a cent.
    billed: u32,
    answered: BTreeSet<u64>,
    reserved: BTreeMap<Ticket, StepKey>,
    recorded: BTreeSet<StepKey>,
    printed: Vec<Arc<Message>>,
    ending: Option<Summary>,
    tally: Tally,
}

impl World {
    pub(super) fn new(seed: u64, faults: impl FnOnce(&mut Rng) -> Faults) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (play, faults) = (Play::random(&mut rng), faults(&mut rng));
        let budget = Usd::cents(if faults.tight_budget { rng.u32(0..4) } else { 10_000 });
        let limits = Limits { budget: Some(budget), rounds: play.rounds, ..Limits::default() };
        let charter = Arc::new(Charter { run: RunId(ulid::Ulid::nil()), idea: IDEA.into(), team: play.team.clone() });
        Self {
            wiring: Wiring::new(&play.team),
            journal: vec![Record::Started { charter, limits, served: false }],
            rng,
            play,
            faults,
            limits,
            now: 0,
            agenda: BTreeMap::new(),
            serial: 0,
            paused: BTreeMap::new(),
            outage_until: 0,
            coordinators: BTreeMap::new(),
            workers: BTreeMap::new(),
            pacer: Pacer::default(),
            epoch: 0,
            billed: 0,
            answered: BTreeSet::new(),
            reserved: BTreeMap::new(),
            recorded: BTreeSet::new(),
            printed: Vec::new(),
            ending: None,
            tally: Tally::default(),
        }
    }

    pub(super) fn run(mut self) -> Tally {
        (0..self.rng.u8(1..4)).for_each(|_| self.add_worker());
        for (at, mishap) in self.faults.mishaps.clone() {
            self.plan(at, Host::World, Happening::Mishap(mishap));
        }
        self.start_coordinator(true);
        while self.ending.is_none() {
            let ((at, _), (host, happening)) = self.agenda.pop_first().unwrap();
            self.now = at;
            assert!(at < DEADLINE + 100 * self.faults.slowest_call, "the run does not end");
            match (self.paused.get(&host).filter(|until| **until > at), host) {
                (Some(until), _) => self.plan(until - at, host, happening),
                (None, Host::Coordinator(epoch)) => self.at_coordinator(epoch, happening),
                (None, Host::Worker(id)) => self.at_worker(id, happening),
                (None, Host::World) => self.at_large(&happening),
            }
        }
        self.judge();
        self.tally
    }

    fn judge(&self) {
        let (expected, state) = (self.play.expected_history(), self.fold());
        assert_eq!(state.history().cloned().collect::<Vec<_>>(), expected, "the history differs");
        for message in &self.printed {
            assert!(expected.contains(message), "a message was printed that is not in the history");
            assert_eq!(self.printed.iter().filter(|other| *other == message).count(), 1, "a message was printed twice");
        }
        let charged = state.summary().spend.cost().unwrap();
        assert!(self.spent() <= charged, "the ledger holds less than was spent");
        assert!(charged <= self.limits.most_usd(), "the ledger is past the budget");
        assert!(self.tally.repeats == 0 || self.tally.deaths > 0, "a call was repeated though its worker was alive");
    }

    fn spent(&self) -> Usd {
        Usd::try_from(f64::from(self.billed) / 1e3).unwrap()
    }

    fn plan(&mut self, delay: Millis, host: Host, happening: Happening) {
        self.serial += 1;
        self.agenda.insert((self.now + delay, self.serial), (host, happening));
    }

    fn send(&mut self, to: impl IntoIterator<Item = Host>, packet: &Packet) {
        for host in to {
            let lost = self.now < self.outage_until || (self.now < CALM && self.rng.f64() < self.faults.drops);
            for _ in 0..u8::from(!lost) + u8::from(!lost && self.rng.f64() < self.faults.duplicates) {
                let slowest = if self.rng.u8(0..8) == 0 { self.faults.slowest_packet } else { 2 };
                let delay = self.rng.u64(0..=slowest);
                self.plan(delay, host, Happening::Packet(packet.clone()));
            }
        }
    }

    fn all_workers(&self) -> Vec<Host> {
        self.workers.keys().copied().map(Host::Worker).collect()
    }

    fn all_coordinators(&self) -> Vec<Host> {
        self.coordinators.keys().copied().map(Host::Coordinator).collect()
    }

    fn fold(&self) -> State {
        let mut state = State::begin(&self.journal[0]).unwrap();
        self.journal.iter().for_each(|record| state.apply(record));
        state
    }

    fn add_worker(&mut self) {
        let id = WorkerId(self.rng.u64(..));
        self.workers.insert(id, Worker::new(self.now));
        self.plan(PULSE_MS, Host::Worker(id), Happening::Tick);
    }

    fn replace_worker(&mut self, id: WorkerId) {
        self.tally.recalls += self.workers.remove(&id).map_or(0, |worker| worker.recalls);
        self.add_worker();
    }

    fn start_coordinator(&mut self, distributed: bool) {
        let coordinator = Coordinator::new(self.fold(), Mode { distributed, ..Mode::default() }, self.now);
        self.coordinators.insert(self.epoch, (coordinator, false));
        self.plan(PULSE_MS, Host::Coordinator(self.epoch), Happening::Tick);
        self.flush(self.epoch);
    }

    fn at_large(&mut self, happening: &Happening) {
        let (worker, coordinator) = (self.rng.choice(self.workers.keys().copied()).unwrap(), self.epoch);
        match *happening {
            Happening::Resume { distributed } => self.resume(distributed),
            Happening::Mishap(Mishap::TakeOver) => self.resume(true),
            Happening::Mishap(Mishap::AddWorker) => self.add_worker(),
            Happening::Mishap(Mishap::KillWorker) => {
                self.tally.deaths += 1;
                self.replace_worker(worker);
            }
            Happening::Mishap(Mishap::DrainWorker) => self.workers.get_mut(&worker).unwrap().link.drain(0),
            Happening::Mishap(Mishap::PauseWorker(time)) => self.pause(Host::Worker(worker), time),
            Happening::Mishap(Mishap::PauseCoordinator(time)) => self.pause(Host::Coordinator(coordinator), time),
            Happening::Mishap(Mishap::Outage(time)) => self.outage_until = self.now + time,
            Happening::Mishap(Mishap::Interrupt) => {
                self.plan(0, Host::Coordinator(coordinator), Happening::Packet(Packet::Cancel));
            }
            _ => unreachable!(),
        }
    }

    fn pause(&mut self, host: Host, time: Millis) {
        self.paused.insert(host, self.now + time);
    }

    fn resume(&mut self, distributed: bool) {
        self.epoch += 1;
        self.tally.resumes += 1;
        self.journal.push(Record::Resumed { limits: self.limits, served: false, at: self.now });
        self.start_coordinator(distributed);
    }

    fn at_coordinator(&mut self, epoch: u32, happening: Happening) {
        let input = match happening {
            _ if !self.coordinators.contains_key(&epoch) => return,
            Happening::Written(effects) => return self.write(epoch, effects),
            Happening::Packet(Packet::FromWorker { worker, body }) => Input::Worker(worker, body),
            Happening::Packet(Packet::Pulse(pulse)) => Input::Pulse(pulse),
            Happening::Packet(_) => Input::Stop(Reason::Interrupted.into()),
            _ => {
                self.plan(PULSE_MS, Host::Coordinator(epoch), Happening::Tick);
                Input::Tick
            }
        };
        let (coordinator, _) = self.coordinators.get_mut(&epoch).unwrap();
        let calling: Vec<WorkerId> = coordinator
            .state
            .unsettled
            .keys()
            .map(|ticket| ticket.worker)
            .filter(|id| coordinator.roster.members.contains_key(id))
            .collect();
        coordinator.handle(input, self.now, &mut self.pacer);
        let gone = |id: &&WorkerId| !coordinator.roster.members.contains_key(id) && self.workers.contains_key(id);
        self.tally.deaths += calling.iter().filter(gone).count() as u64;
        self.flush(epoch);
    }

    fn flush(&mut self, epoch: u32) {
        let Some((coordinator, writing @ false)) = self.coordinators.get_mut(&epoch) else { return };
        let effects: Vec<Effect> = coordinator.effects(Vec::new());
        *writing = effects.iter().any(|effect| matches!(effect, Effect::Append(_)));
        if *writing {
            let delay = self.rng.u64(0..4);
            self.plan(delay, Host::Coordinator(epoch), Happening::Written(effects));
        } else {
            self.carry_out(epoch, effects);
        }
    }

    fn write(&mut self, epoch: u32, effects: Vec<Effect>) {
        if epoch != self.epoch {
            return drop(self.coordinators.remove(&epoch));
        }
        let crash = self.faults.crashes.iter().find(|(write, _)| *write == self.tally.writes).map(|(_, crash)| *crash);
        self.tally.writes += 1;
        let records: Vec<&Record> = effects
            .iter()
            .filter_map(|effect| if let Effect::Append(record) = effect { Some(record) } else { None })
            .collect();
        let stored = match crash {
            Some(Crash::Lost) => 0,
            Some(Crash::Torn) => self.rng.usize(0..records.len()),
            _ => records.len(),
        };
        records[..stored].iter().for_each(|record| self.store(record));
        let Some(crash) = crash else {
            self.coordinators.get_mut(&epoch).unwrap().1 = false;
            self.carry_out(epoch, effects);
            return self.flush(epoch);
        };
        self.coordinators.remove(&epoch);
        if crash == Crash::Everything {
            self.tally.deaths += 1;
            self.workers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.replace_worker(id));
        }
        let delay = self.rng.choice([10, 1_000, 8_000]).unwrap();
        self.plan(delay, Host::World, Happening::Resume { distributed: crash != Crash::Everything });
    }

    fn store(&mut self, record: &Record) {
        match record {
            Record::Reserved(reservation) => {
                assert!(!self.recorded.contains(&reservation.key), "a finished step was granted again");
                self.reserved.insert(reservation.ticket, reservation.key);
            }
            Record::Settled { ticket, value: Some(_), .. } => drop(self.recorded.insert(self.reserved[ticket])),
            _ => {}
        }
        self.journal.push(record.clone());
    }

    fn carry_out(&mut self, epoch: u32, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Tell(id, body) => self.send([Host::Worker(id)], &Packet::ToWorker { epoch, body }),
                Effect::Mail(mail) => self.send(self.all_workers(), &Packet::Mail(mail)),
                Effect::Pulse(pulse) => {
                    self.send([self.all_workers(), self.all_coordinators()].concat(), &Packet::Pulse(pulse));
                }
                Effect::Event(Event::Message(message)) => self.printed.push(message),
                Effect::Finish(summary) => self.finish(epoch, *summary),
                Effect::Append(_) | Effect::Event(_) | Effect::Files(..) | Effect::Note(_) => {}
            }
        }
    }

    fn finish(&mut self, epoch: u32, summary: Summary) {
        self.coordinators.remove(&epoch);
        match summary.reason.unwrap() {
            Reason::TakenOver => return assert!(epoch < self.epoch),
            Reason::Idle | Reason::Rounds => return self.ending = Some(summary),
            Reason::Budget => {
                let room = summary.limits.most_usd() - summary.spend.cost().unwrap();
                // A worker that was taken for dead may settle for less than its reservation as the run ends.
                assert!(room < Usd::cents(1) || self.tally.deaths > 0, "it stopped with room for another call");
                self.limits.budget = Some(self.limits.most_usd() + Usd::cents(self.rng.u32(1..8)));
            }
            _ => {}
        }
        self.plan(100, Host::World, Happening::Resume { distributed: true });
    }

    fn at_worker(&mut self, id: WorkerId, happening: Happening) {
        let (Some(worker), now) = (self.workers.get_mut(&id), self.now) else { return };
        let ticked = matches!(happening, Happening::Tick);
        match happening {
            Happening::Packet(Packet::Pulse(pulse)) => worker.link.hear_pulse(pulse, 0, now),
            Happening::Packet(Packet::ToWorker { epoch, body }) => worker.link.hear(epoch, body, now),
            Happening::Packet(Packet::Mail(mail)) => worker.deliver(&mail, &self.wiring),
            Happening::Answered(calling, bill, answered) => worker.finish_call(calling, bill, answered, now),
            Happening::Alarm(alarm) => worker.wake(alarm, &self.play, now),
            _ => worker.link.tick(now),
        }
        worker.settle(&self.play, now);
        let closed = worker.closed;
        for output in std::mem::take(&mut worker.outputs) {
            match output {
                Output::Send(body) => self.send(self.all_coordinators(), &Packet::FromWorker { worker: id, body }),
                Output::Wake(delay, alarm) => self.plan(delay, Host::Worker(id), Happening::Alarm(alarm)),
                Output::Call(calling) => self.call(id, calling),
            }
        }
        if closed {
            self.replace_worker(id);
        } else if ticked {
            self.plan(PULSE_MS, Host::Worker(id), Happening::Tick);
        }
    }

    fn call(&mut self, id: WorkerId, calling: Calling) {
        let usage =
            Usage { input: self.rng.u64(1..=BOUND.input), output: self.rng.u64(0..=BOUND.output), ..Usage::default() };
        let answered = self.rng.f64() >= self.faults.bad_calls;
        let bill = if answered { Bill::Used(usage) } else { self.rng.choice([Bill::Free, Bill::Unknown]).unwrap() };
        self.billed += if bill == Bill::Free { 0 } else { (usage.input + usage.output) as u32 };
        assert!(self.spent() <= self.limits.most_usd(), "the budget was passed");
        self.tally.repeats += u64::from(answered && !self.answered.insert(calling.request));
        let delay = self.rng.u64(self.faults.slowest_call / 2..=self.faults.slowest_call);
        self.plan(delay, Host::Worker(id), Happening::Answered(calling, bill, answered));
    }
}
