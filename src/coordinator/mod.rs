//! The rules of a run: the round barrier, the budget and the dispatch of work.
//!
//! This is a pure state machine. Input and time go in, and effects come out; nothing here waits or reads a clock.

mod chronicle;
mod files;
mod fork;
mod graph;
mod jobs;
mod notes;
mod orders;
mod questions;
mod roster;
mod rounds;
mod state;
mod steps;
mod workers;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

pub use chronicle::{Chronicle, Round, Step, Stint};
pub use files::Change;
pub(crate) use fork::Inheritance;
pub(crate) use notes::{Load, Note, TurnId};
pub(crate) use state::State;

use self::{jobs::Progress, roster::Roster, steps::Claim};
use crate::{
    budget,
    event::{Event, QuestionId, Summary},
    protocol::{
        Decision, Ending, FilePath, FromWorker, Heartbeat, Lease, Mail, Millis, PROTOCOL, Packet, Pulse, Reason,
        Record, Remark, Request, Response, StepKey, Ticket, ToWorker, WorkId, WorkerId,
    },
    team::Seat,
};

/// The rate limits that the runs of one process share.
pub(crate) type Pacer = budget::Pacer<Ticket>;

#[derive(Debug)]
pub(crate) enum Input {
    Worker(WorkerId, FromWorker),
    /// Time for a pulse.
    Tick,
    /// A pulse of this run was heard on the bus: this coordinator's own, or that of one which took over.
    Pulse(Pulse),
    Stop(Ending),
    Decide(QuestionId, Decision),
    Say(Remark),
}

impl Input {
    pub(crate) fn of(packet: Packet) -> Option<Self> {
        match packet {
            Packet::FromWorker { worker, body } => Some(Self::Worker(worker, body)),
            Packet::Pulse(pulse) => Some(Self::Pulse(pulse)),
            Packet::RollCall => Some(Self::Tick),
            Packet::Say(remark) => Some(Self::Say(remark)),
            Packet::Cancel => Some(Self::Stop(Reason::Cancelled.into())),
            Packet::Decide { work, key, decision } => Some(Self::Decide(QuestionId { work, key }, decision)),
            Packet::Census
            | Packet::Presence(_)
            | Packet::Mail(_)
            | Packet::Notice(_)
            | Packet::Tokens(_)
            | Packet::ToWorker { .. } => None,
        }
    }
}

/// Effects must be carried out in order, and none before the records that precede it are in the journal.
#[derive(Debug)]
pub(crate) enum Effect {
    Append(Record),
    Tell(WorkerId, ToWorker),
    Mail(Mail),
    Pulse(Pulse),
    Event(Event),
    Note(Box<Note>),
    /// Files that a round has committed, and the actions that wrote them.
    Files(Vec<(FilePath, Bytes)>, String),
    /// The last effect.
    Finish(Box<Summary>),
}

/// How a coordinator came to its run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    /// The workers of earlier epochs may still be alive, with calls in flight that are worth waiting for.
    pub(crate) distributed: bool,
    /// A step that is not inherited ends the run instead of being taken.
    pub(crate) replay: bool,
    /// Someone is there to answer questions, so the run stays up for them.
    pub(crate) attended: bool,
    /// Its [`Note`]s are wanted.
    pub(crate) observed: bool,
}

#[derive(Debug)]
enum Phase {
    Running,
    /// Nothing new begins. Steps in flight are waited for, and then the work that holds their answers, briefly.
    Stopping {
        ending: Ending,
        quiet_since: Option<Millis>,
    },
    Ended,
}

#[derive(Debug)]
pub(crate) struct Coordinator {
    state: State,
    mode: Mode,
    /// A budget that it shares with other runs.
    pub(crate) purse: Option<budget::Purse>,
    phase: Phase,
    now: Millis,
    effects: Vec<Effect>,
    roster: Roster,
    /// The open round's turns that have neither committed nor failed.
    turns_left: usize,
    /// The open round's failed turns. They end the run once the others are done.
    failures: BTreeMap<Seat, String>,
    /// By seat, the attempt that last committed a turn.
    committed: Vec<Option<Lease>>,
    /// By number, the graphs that have been started in this epoch.
    graphs: HashMap<u32, Progress>,
    /// The turns and jobs that wait for a person.
    askers: BTreeMap<WorkId, (Lease, Ticket)>,
    /// Steps that wait for money, oldest first.
    claims: VecDeque<Claim>,
    /// The latest attempt at each step of the open round.
    attempts: HashMap<(WorkId, StepKey), Ticket>,
    /// Each role's last prompt in this epoch.
    prompts: HashMap<Seat, Arc<str>>,
    /// When this coordinator last heard its own pulse, which shows that it was connected.
    echo: Millis,
    /// Whether the user has been told of a worker of another version.
    has_refused: bool,
    /// The lanes that had no worker at the last pulse, and whether the user has been told.
    unserved: (BTreeSet<Seat>, bool),
}

impl Coordinator {
    /// Takes up a run whose journal ends with the record that began this epoch.
    pub(crate) fn new(state: State, mode: Mode, now: Millis) -> Self {
        let seats = state.memories.len();
        let mut coordinator = Self {
            mode,
            purse: None,
            phase: Phase::Running,
            now,
            effects: Vec::new(),
            roster: Roster::new(state.epoch, seats, state.charter.team.guest_code().into_iter().cloned().collect()),
            turns_left: 0,
            failures: BTreeMap::new(),
            committed: vec![None; seats],
            graphs: HashMap::new(),
            claims: VecDeque::new(),
            askers: BTreeMap::new(),
            attempts: HashMap::new(),
            prompts: HashMap::new(),
            echo: now,
            has_refused: false,
            unserved: (BTreeSet::new(), false),
            state,
        };
        for reservation in coordinator.state.unsettled.values().filter(|_| mode.distributed) {
            coordinator.roster.hear(reservation.ticket.worker, now);
            coordinator.attempts.insert((reservation.work, reservation.key), reservation.ticket);
        }
        coordinator.pulse(false);
        coordinator.open_round();
        coordinator.advance();
        coordinator
    }

    pub(crate) fn handle(&mut self, input: Input, now: Millis, pacer: &mut Pacer) {
        if matches!(self.phase, Phase::Ended) {
            return;
        }
        self.now = now;
        match input {
            Input::Worker(worker, body) => self.hear(worker, body, pacer),
            Input::Tick => {
                self.pulse(false);
                self.note(|run| Note::Load(run.roster.loads()));
            }
            Input::Pulse(pulse) if pulse.epoch > self.state.epoch => return self.abandon(Reason::TakenOver.into()),
            Input::Pulse(pulse) if pulse.epoch == self.state.epoch => self.hear_echo(),
            // A deposed coordinator that has not noticed yet.
            Input::Pulse(_) => {}
            Input::Say(remark) => self.hear_user(remark),
            Input::Stop(ending) => self.stop(ending),
            Input::Decide(question, decision) => self.decide(question, decision),
        }
        self.admit_claims(pacer);
        self.advance();
    }

    /// Ends at once and without a record, because the journal is no longer this coordinator's to write.
    pub(crate) fn abandon(&mut self, ending: Ending) {
        self.phase = Phase::Ended;
        self.state.ending = Some(ending);
        self.effects.clear();
        self.effects.push(Effect::Finish(Box::new(self.state.summary())));
    }

    /// Gives those that have gathered, and gathers the next in `empty`.
    pub(crate) fn effects(&mut self, empty: Vec<Effect>) -> Vec<Effect> {
        std::mem::replace(&mut self.effects, empty)
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    pub(crate) fn epoch(&self) -> u32 {
        self.state.epoch
    }

    fn hear(&mut self, worker: WorkerId, body: FromWorker, pacer: &mut Pacer) {
        if let Some(member) = self.roster.members.get_mut(&worker) {
            member.heard = self.now;
        }
        match body {
            FromWorker::Heartbeat(Heartbeat { protocol, .. }) if protocol != PROTOCOL => self.refuse(protocol),
            FromWorker::Heartbeat(heartbeat) if heartbeat.epoch == self.state.epoch => {
                self.reconcile(worker, &heartbeat);
            }
            FromWorker::Ready { epoch, seats, code, slots, excuse } if epoch == self.state.epoch => {
                self.welcome(worker, &seats, &code, slots, excuse);
            }
            FromWorker::Heartbeat(_) | FromWorker::Ready { .. } => {}
            FromWorker::Request { id, request } => {
                if let Some(response) = self.answer(Ticket { worker, request: id }, request, pacer) {
                    self.tell(worker, ToWorker::Response { id, response });
                }
            }
            FromWorker::Report { lease, outcome } => self.accept(lease, outcome),
            FromWorker::Notice(notice) => self.emit(Event::Notice(notice)),
            FromWorker::Leave => self.dismiss(worker, false),
        }
    }

    /// The response to a request, or `None` where it will be sent later.
    fn answer(&mut self, ticket: Ticket, request: Request, pacer: &mut Pacer) -> Option<Response> {
        let work = request.lease().and_then(|lease| self.roster.leases.get(&lease)).map(|assignment| assignment.work);
        match (request, work) {
            (Request::Settle { begin, bill, retry_after, result }, _) => {
                Some(self.settle(Ticket { request: begin, ..ticket }, bill, retry_after, result, pacer))
            }
            (Request::Recall(recall), _) => Some(self.recall(recall)),
            (_, None) => Some(Response::Stale),
            (Request::Begin { lease, key, action, call, once }, Some(work)) => {
                self.begin(Claim { ticket, lease, work, key, action, call, once }, pacer)
            }
            (Request::Submit { key, graph, .. }, Some(work)) => Some(self.submit(work, key, graph)),
            (Request::Await { lease, graph }, Some(_)) => self.await_graph(lease, ticket, graph),
            (Request::List { .. }, Some(work)) => Some(Response::Files(self.list(work))),
            (Request::Ask { lease, key, proposal }, Some(work)) => self.ask(lease, ticket, work, key, proposal),
            (Request::Read { path, digest, .. }, Some(work)) => Some(self.read(work, &path, digest)),
        }
    }

    fn append(&mut self, record: Record) {
        self.state.apply(&record);
        self.effects.push(Effect::Append(record));
    }

    fn tell(&mut self, worker: WorkerId, body: ToWorker) {
        self.effects.push(Effect::Tell(worker, body));
    }

    fn respond(&mut self, ticket: Ticket, response: Response) {
        self.tell(ticket.worker, ToWorker::Response { id: ticket.request, response });
    }

    fn emit(&mut self, event: Event) {
        self.effects.push(Effect::Event(event));
    }

    fn notify(&mut self, notice: String) {
        self.note(|_| Note::Notice(notice.clone()));
        self.emit(Event::Notice(notice));
    }

    fn pulse(&mut self, ended: bool) {
        let pulse =
            Pulse { protocol: PROTOCOL, run: self.state.charter.run, epoch: self.state.epoch, at: self.now, ended };
        self.effects.push(Effect::Pulse(pulse));
    }
}

#[cfg(test)]
mod tests;
