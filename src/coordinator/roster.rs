//! Who is there, who holds what, and what goes to whom next.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::Load;
use crate::{
    message::Name,
    protocol::{Lease, Millis, WorkId, WorkerId},
    team::Seat,
};

/// What a worker serves or does not: a role, by its seat, or after the seats one piece of guest code.
pub(super) type Lane = Seat;

/// Work that has been in this many crashes runs alone, so that one more can be laid at its door.
const SUSPECT_STRIKES: u32 = 2;

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) heard: Millis,
    pub(super) ready: bool,
    pub(super) draining: bool,
    /// Why it does not serve some role that it was asked to.
    pub(super) excuse: Option<String>,
    /// The slots that it last reported in use by other runs.
    pub(super) foreign: u32,
    /// The slots that this run's work holds.
    pub(super) load: u32,
    slots: u32,
    serves: Vec<bool>,
    /// Its one slot in use holds a suspect.
    isolated: bool,
    /// The lanes that it serves and that had work when no worker had room. May hold lanes that have none any more.
    backlog: VecDeque<Lane>,
}

impl Member {
    fn serves(&self, lane: Lane) -> bool {
        self.ready && !self.draining && self.serves.get(lane as usize) == Some(&true)
    }

    /// A run may fill every slot, even those that other runs use. The worker then takes the runs' work in turn.
    fn has_room(&self) -> bool {
        self.ready && !self.draining && !self.isolated && self.load < self.slots
    }

    fn idle_slots(&self) -> i64 {
        i64::from(self.slots) - i64::from(self.load) - i64::from(self.foreign)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wait {
    Jobs(u32),
    Person,
    RateLimit,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub(super) work: WorkId,
    pub(super) worker: WorkerId,
    /// When its order was first sent, and last.
    pub(super) began: Millis,
    pub(super) sent: Millis,
    /// The requests to begin a step that were granted or wait for money, so that a repeat reserves nothing.
    pub(super) claims: BTreeSet<u64>,
    /// Whether it waited for a slot, behind the work of other runs, at its worker's last heartbeat.
    pub(super) is_queued: bool,
    /// What it waits for. While there is anything, it holds no slot.
    awaiting: BTreeSet<Wait>,
}

impl Assignment {
    pub(super) fn is_parked(&self) -> bool {
        !self.awaiting.is_empty()
    }
}

#[derive(Debug)]
pub(super) struct Roster {
    pub(super) members: BTreeMap<WorkerId, Member>,
    pub(super) leases: BTreeMap<Lease, Assignment>,
    next: Lease,
    /// Work that has not been offered to anyone yet.
    fresh: VecDeque<WorkId>,
    /// By lane, the work for which no worker had room.
    queues: Vec<VecDeque<WorkId>>,
    queued: usize,
    suspects: Vec<WorkId>,
    strikes: HashMap<WorkId, u32>,
    /// By seat, the worker that took its last turn, and so has its memory.
    homes: Vec<Option<WorkerId>>,
    /// The team's guest code, in order, and the lanes of the open round's graphs that are for it.
    guests: Vec<Name>,
    guest_graphs: HashMap<u32, Lane>,
}

impl Roster {
    pub(super) fn new(epoch: u32, seats: usize, guests: Vec<Name>) -> Self {
        Self {
            members: BTreeMap::new(),
            leases: BTreeMap::new(),
            next: Lease { epoch, number: 0 },
            fresh: VecDeque::new(),
            queues: vec![VecDeque::new(); seats + guests.len()],
            queued: 0,
            suspects: Vec::new(),
            strikes: HashMap::new(),
            homes: vec![None; seats],
            guests,
            guest_graphs: HashMap::new(),
        }
    }

    fn guest_lane(&self, code: &Name) -> Option<Lane> {
        self.guests.binary_search(code).ok().map(|place| (self.homes.len() + place) as Lane)
    }

    pub(super) fn guest_of(&self, lane: Lane) -> Option<&Name> {
        self.guests.get((lane as usize).checked_sub(self.homes.len())?)
    }

    /// Has the jobs of a graph go to workers with the code `kind`, if that is a guest's.
    pub(super) fn route(&mut self, graph: u32, kind: Option<&Name>) {
        self.guest_graphs.extend(kind.and_then(|kind| self.guest_lane(kind)).map(|lane| (graph, lane)));
    }

    fn lane(&self, work: WorkId) -> Lane {
        work.job.and_then(|job| self.guest_graphs.get(&job.graph).copied()).unwrap_or(work.seat)
    }

    pub(super) fn hear(&mut self, worker: WorkerId, now: Millis) -> &mut Member {
        let member = self.members.entry(worker).or_default();
        member.heard = now;
        member
    }

    pub(super) fn admit(&mut self, worker: WorkerId, seats: &[Seat], code: &[Name], slots: u32) {
        let seats = seats.iter().copied().filter(|seat| (*seat as usize) < self.homes.len());
        let lanes: Vec<Lane> = seats.chain(code.iter().filter_map(|code| self.guest_lane(code))).collect();
        let Some(member) = self.members.get_mut(&worker) else { return };
        (member.ready, member.slots, member.serves) = (true, slots, vec![false; self.queues.len()]);
        member.backlog.clear();
        for lane in lanes {
            member.serves[lane as usize] = true;
            member.backlog.extend((!self.queues[lane as usize].is_empty()).then_some(lane));
        }
    }

    pub(super) fn enqueue(&mut self, work: WorkId) {
        if self.is_suspect(work) { self.suspects.push(work) } else { self.fresh.push_back(work) }
    }

    /// Forgets all work that no worker holds.
    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.queued) > 0 {
            self.queues.iter_mut().for_each(VecDeque::clear);
        }
        self.fresh.clear();
        self.suspects.clear();
        self.strikes.clear();
        self.guest_graphs.clear();
    }

    /// Counts a crash against `work`, and says whether that was one too many.
    pub(super) fn strike(&mut self, work: WorkId) -> Option<u32> {
        let strikes = self.strikes.entry(work).or_default();
        *strikes += 1;
        (*strikes > SUSPECT_STRIKES).then_some(*strikes)
    }

    /// Work that finishes a step is getting somewhere, whatever happens to its workers.
    pub(super) fn pardon(&mut self, work: WorkId) {
        self.strikes.remove(&work);
    }

    fn is_suspect(&self, work: WorkId) -> bool {
        self.strikes.get(&work).is_some_and(|strikes| *strikes >= SUSPECT_STRIKES)
    }

    /// Gives one piece of work to a worker that has room for it. Work that has waited goes first.
    pub(super) fn assign(&mut self, now: Millis) -> Option<Lease> {
        let (work, worker) = self.next_suspect().or_else(|| self.next_queued()).or_else(|| self.next_fresh())?;
        let isolated = self.is_suspect(work);
        let member = self.members.get_mut(&worker)?;
        (member.load, member.isolated) = (member.load + 1, isolated);
        if work.job.is_none() {
            self.homes[work.seat as usize] = Some(worker);
        }
        self.next.number += 1;
        let assignment = Assignment {
            work,
            worker,
            began: now,
            sent: now,
            claims: BTreeSet::new(),
            is_queued: false,
            awaiting: BTreeSet::new(),
        };
        self.leases.insert(self.next, assignment);
        Some(self.next)
    }

    fn next_suspect(&mut self) -> Option<(WorkId, WorkerId)> {
        let (index, worker) = self.suspects.iter().enumerate().find_map(|(index, work)| {
            let free = self.members.iter().find(|(_, member)| member.serves(self.lane(*work)) && member.load == 0)?;
            Some((index, *free.0))
        })?;
        Some((self.suspects.remove(index), worker))
    }

    fn next_queued(&mut self) -> Option<(WorkId, WorkerId)> {
        for (worker, member) in self.members.iter_mut().filter(|(_, member)| member.has_room()) {
            while let Some(lane) = member.backlog.pop_front() {
                let queue = &mut self.queues[lane as usize];
                let Some(work) = queue.pop_front() else { continue };
                // To the back, so that one role's many jobs do not keep another role waiting.
                member.backlog.extend((!queue.is_empty()).then_some(lane));
                self.queued -= 1;
                return Some((work, *worker));
            }
        }
        None
    }

    fn next_fresh(&mut self) -> Option<(WorkId, WorkerId)> {
        while let Some(work) = self.fresh.pop_front() {
            let (home, lane) = (self.homes[work.seat as usize].filter(|_| work.job.is_none()), self.lane(work));
            let able = self.members.iter().filter(|(_, member)| member.serves(lane) && member.has_room());
            let rank = |(worker, member): &(&WorkerId, &Member)| {
                (Some(**worker) == home && member.idle_slots() > 0, member.idle_slots())
            };
            if let Some((worker, _)) = able.max_by_key(rank) {
                return Some((work, *worker));
            }
            let queue = &mut self.queues[lane as usize];
            queue.push_back(work);
            self.queued += 1;
            if queue.len() == 1 {
                for (worker, member) in self.members.iter_mut().filter(|(_, member)| member.serves(lane)) {
                    if Some(*worker) == home {
                        member.backlog.push_front(lane);
                    } else {
                        member.backlog.push_back(lane);
                    }
                }
            }
        }
        None
    }

    /// Whether a worker other than the one that holds it could start `assignment` now.
    pub(super) fn could_start_elsewhere(&self, assignment: &Assignment) -> bool {
        let idle =
            |member: &Member| member.serves(self.lane(assignment.work)) && member.has_room() && member.idle_slots() > 0;
        self.members.iter().any(|(worker, member)| *worker != assignment.worker && idle(member))
    }

    pub(super) fn release(&mut self, lease: Lease) -> Option<Assignment> {
        let assignment = self.leases.remove(&lease)?;
        if let Some(member) = self.members.get_mut(&assignment.worker).filter(|_| !assignment.is_parked()) {
            (member.load, member.isolated) = (member.load - 1, false);
        }
        Some(assignment)
    }

    /// Notes that `lease` has begun or ceased to wait.
    pub(super) fn set_awaiting(&mut self, lease: Lease, wait: Wait, awaiting: bool) {
        let Some(assignment) = self.leases.get_mut(&lease) else { return };
        let was_parked = assignment.is_parked();
        if awaiting {
            assignment.awaiting.insert(wait);
        } else {
            assignment.awaiting.remove(&wait);
        }
        match (self.members.get_mut(&assignment.worker), was_parked, assignment.is_parked()) {
            (Some(member), false, true) => (member.load, member.isolated) = (member.load - 1, false),
            (Some(member), true, false) => member.load += 1,
            _ => {}
        }
    }

    pub(super) fn leases_where(&self, wanted: impl Fn(&Assignment) -> bool) -> Vec<Lease> {
        self.leases.iter().filter(|(_, assignment)| wanted(assignment)).map(|(lease, _)| *lease).collect()
    }

    /// Whether all that is left waits for a person, or for jobs that do.
    pub(super) fn is_held_up(&self) -> bool {
        let is_held =
            |assignment: &Assignment| assignment.is_parked() && !assignment.awaiting.contains(&Wait::RateLimit);
        self.queued == 0 && self.fresh.is_empty() && self.suspects.is_empty() && self.leases.values().all(is_held)
    }

    pub(super) fn loads(&self) -> BTreeMap<Seat, Load> {
        let mut loads: BTreeMap<Seat, Load> = BTreeMap::new();
        for queue in self.queues.iter().filter(|queue| !queue.is_empty()) {
            loads.entry(queue[0].seat).or_default().waiting += queue.len();
        }
        for work in self.fresh.iter().chain(&self.suspects) {
            loads.entry(work.seat).or_default().waiting += 1;
        }
        for assignment in self.leases.values().filter(|assignment| !assignment.is_parked()) {
            let load = loads.entry(assignment.work.seat).or_default();
            *(if assignment.is_queued { &mut load.waiting } else { &mut load.running }) += 1;
        }
        loads
    }

    /// The lanes that have work waiting and no worker to take it.
    pub(super) fn unserved(&self) -> BTreeSet<Lane> {
        let queued = (0..).zip(&self.queues).filter(|(_, queue)| !queue.is_empty()).map(|(lane, _)| lane);
        let waiting = queued.chain(self.suspects.iter().map(|work| self.lane(*work)));
        waiting.filter(|lane| !self.members.values().any(|member| member.serves(*lane))).collect()
    }
}
