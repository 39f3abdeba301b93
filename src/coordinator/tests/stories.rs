//! The coordinator's rules, one at a time, with the workers played by the test.

use std::{collections::BTreeMap, num::NonZeroU64, sync::Arc};

use crate::{
    budget::{Bill, Bound, Limits, Price, RateLimit, Usage, Usd},
    coordinator::{Coordinator, Effect, Input, Mode, Pacer, State},
    event::{Event, Summary},
    protocol::*,
    team::{Action, ModelName, Role, Team},
};

struct Story {
    rules: Coordinator,
    pacer: Pacer,
    now: Millis,
    /// What each live worker holds, by role.
    held: BTreeMap<u64, BTreeMap<String, Lease>>,
    responses: BTreeMap<u64, Response>,
    notices: Vec<String>,
    ending: Option<Summary>,
}

fn model() -> ModelName {
    "openai/m".parse().unwrap()
}

impl Story {
    /// Every role watches the idea. The budget is ten dollars, and a token costs one.
    fn start(roles: &[&str], limit: RateLimit) -> Self {
        let team = Team::new("story")
            .price(model(), Price::new(Usd::dollars(1_000_000), Usd::ZERO))
            .rate_limit(model(), limit);
        let team = roles.iter().fold(team, |team, name| team.hire(Role::new(*name).action(Action::reply("Act", ""))));
        let charter = Arc::new(Charter { run: RunId(ulid::Ulid::nil()), idea: "idea".into(), team: Arc::new(team) });
        let limits = Limits { budget: Some(Usd::dollars(10)), ..Limits::default() };
        let rules = Coordinator::new(
            State::begin(&Record::Started { charter, limits, served: false }).unwrap(),
            Mode::default(),
            0,
        );
        Self {
            rules,
            pacer: Pacer::default(),
            now: 0,
            held: BTreeMap::new(),
            responses: BTreeMap::new(),
            notices: Vec::new(),
            ending: None,
        }
    }

    fn input(&mut self, input: Input) {
        self.rules.handle(input, self.now, &mut self.pacer);
        for effect in self.rules.effects(Vec::new()) {
            match effect {
                Effect::Tell(WorkerId(worker), ToWorker::Order(order)) => {
                    let role = self.rules.state.role(order.work.seat).name.to_string();
                    self.held.entry(worker).and_modify(|held| held.extend([(role, order.lease)]));
                }
                Effect::Tell(WorkerId(worker), ToWorker::Revoke(lease)) => {
                    self.held.entry(worker).and_modify(|held| held.retain(|_, own| *own != lease));
                }
                Effect::Tell(_, ToWorker::Response { id, response }) => drop(self.responses.insert(id, response)),
                Effect::Event(Event::Notice(notice)) => self.notices.push(notice),
                Effect::Finish(summary) => self.ending = Some(*summary),
                _ => {}
            }
        }
    }

    fn from(&mut self, worker: u64, body: FromWorker) {
        self.input(Input::Worker(WorkerId(worker), body));
    }

    fn join(&mut self, worker: u64, slots: u32) {
        self.held.insert(worker, BTreeMap::new());
        let seats = (0..self.rules.state.memories.len() as u32).collect();
        self.from(worker, FromWorker::Ready { epoch: 0, seats, code: Vec::new(), slots, excuse: None });
    }

    fn roles_of(&self, worker: u64) -> Vec<&str> {
        self.held[&worker].keys().map(String::as_str).collect()
    }

    fn heartbeat(&self, worker: u64) -> Heartbeat {
        let leases: Vec<Lease> = self.held[&worker].values().copied().collect();
        Heartbeat {
            protocol: crate::protocol::PROTOCOL,
            pulse: self.now,
            briefed: true,
            busy: leases.len() as u32,
            leases,
            steps: (0..100).collect(),
            ..Heartbeat::default()
        }
    }

    fn wait(&mut self, time: Millis) {
        for _ in 0..time / PULSE_MS {
            self.now += PULSE_MS;
            self.input(Input::Pulse(Pulse {
                protocol: crate::protocol::PROTOCOL,
                run: RunId(ulid::Ulid::nil()),
                epoch: 0,
                at: self.now,
                ended: false,
            }));
            for worker in self.held.keys().copied().collect::<Vec<_>>() {
                self.from(worker, FromWorker::Heartbeat(self.heartbeat(worker)));
            }
        }
    }

    fn report(&mut self, worker: u64, role: &str, outcome: Outcome) {
        let lease = self.held.get_mut(&worker).unwrap().remove(role).unwrap();
        self.from(worker, FromWorker::Report { lease, outcome });
    }

    fn finish(&mut self, worker: u64, role: &str) {
        self.report(worker, role, Outcome::Turn(Arc::default()));
    }

    fn begin(&mut self, worker: u64, role: &str, id: u64, tokens: u64) -> Option<&Response> {
        let (key, call) = (
            StepKey { request: Digest::of(&id), occurrence: 0 },
            Call { model: model(), bound: Bound { input: tokens, output: 0 }, prompt: None },
        );
        let request = Request::Begin {
            once: false,
            lease: self.held[&worker][role],
            key,
            action: "Act".into(),
            call: Some(call),
        };
        self.from(worker, FromWorker::Request { id, request });
        self.responses.get(&id)
    }

    fn settle(&mut self, worker: u64, begin: u64, tokens: u64) {
        let bill = Bill::Used(Usage { input: tokens, ..Usage::default() });
        self.from(
            worker,
            FromWorker::Request {
                id: begin + 1_000,
                request: Request::Settle { begin, bill, retry_after: None, result: None },
            },
        );
    }

    fn reason(&self) -> Option<Reason> {
        self.ending.as_ref()?.reason
    }
}

#[test]
fn a_round_waits_for_its_slowest_role() {
    let mut story = Story::start(&["A", "B"], RateLimit::default());
    story.join(1, 2);
    story.finish(1, "A");
    story.wait(600_000);
    assert_eq!(story.reason(), None);
    story.finish(1, "B");
    assert_eq!(story.reason(), Some(Reason::Idle));
}

#[test]
fn a_call_that_does_not_fit_waits_for_those_in_flight_and_only_then_stops_the_run() {
    let mut story = Story::start(&["A", "B"], RateLimit::default());
    story.join(1, 2);
    assert_eq!(story.begin(1, "A", 1, 7), Some(&Response::Granted));
    assert_eq!(story.begin(1, "B", 2, 7), None);
    story.settle(1, 1, 3);
    assert_eq!(story.responses[&2], Response::Granted);
    story.finish(1, "A");
    story.settle(1, 2, 6);
    assert_eq!(story.begin(1, "B", 3, 2), None);
    assert_eq!(story.reason(), Some(Reason::Budget));
    assert_eq!(story.ending.unwrap().spend.cost(), Some(Usd::dollars(9)));
}

#[test]
fn a_rate_limit_holds_across_workers() {
    let mut story =
        Story::start(&["A", "B"], RateLimit { requests_per_minute: NonZeroU64::new(1), tokens_per_minute: None });
    story.join(1, 1);
    story.join(2, 1);
    assert_eq!(story.begin(1, "A", 1, 1), Some(&Response::Granted));
    assert_eq!(story.begin(2, "B", 2, 1), Some(&Response::Later(61_000)));
    story.wait(61_000);
    assert_eq!(story.begin(2, "B", 3, 1), Some(&Response::Granted));
}

#[test]
fn work_that_waits_for_a_rate_limit_makes_room_for_other_work() {
    let mut story =
        Story::start(&["A", "B"], RateLimit { requests_per_minute: NonZeroU64::new(1), tokens_per_minute: None });
    story.join(1, 1);
    story.begin(1, "A", 1, 1);
    assert_eq!(story.roles_of(1), ["A"]);
    story.begin(1, "A", 2, 1);
    assert_eq!(story.roles_of(1), ["A", "B"]);
}

#[test]
fn a_dead_workers_turn_moves_within_four_seconds_and_its_call_stays_charged() {
    let mut story = Story::start(&["A"], RateLimit::default());
    story.join(1, 1);
    story.join(2, 1);
    story.begin(1, "A", 1, 4);
    story.held.remove(&1);
    story.wait(4_000);
    story.finish(2, "A");
    assert_eq!(story.ending.unwrap().spend.unconfirmed, Usd::dollars(4));
}

#[test]
fn silence_is_not_held_against_workers_while_the_coordinator_is_cut_off() {
    let mut story = Story::start(&["A"], RateLimit::default());
    story.join(1, 1);
    story.join(2, 1);
    story.now += 60_000;
    story.wait(10_000);
    assert_eq!((story.roles_of(1), story.roles_of(2)), (vec!["A"], vec![]));
}

#[test]
fn work_that_keeps_killing_its_worker_is_named_and_its_bystander_is_not() {
    let mut story = Story::start(&["Bystander", "Poison"], RateLimit::default());
    for worker in 1..=3 {
        story.join(worker, 2);
        if story.roles_of(worker) == ["Bystander"] {
            story.finish(worker, "Bystander");
        }
        assert!(story.roles_of(worker).contains(&"Poison"));
        story.held.remove(&worker);
        story.wait(4_000);
    }
    let ending = story.ending.unwrap();
    assert_eq!(ending.detail.unwrap(), "Poison: it was tried 3 times, and each time it lost its worker");
    assert_eq!(ending.waiting, ["Poison"]);
}

#[test]
fn work_that_waits_behind_another_run_moves_to_an_idle_worker() {
    let mut story = Story::start(&["A"], RateLimit::default());
    story.join(1, 1);
    story.join(2, 1);
    let crowded = story.heartbeat(1);
    story.from(1, FromWorker::Heartbeat(Heartbeat { queued: crowded.leases.clone(), busy: 5, ..crowded }));
    assert_eq!((story.roles_of(1), story.roles_of(2)), (vec![], vec!["A"]));
}

#[test]
fn a_role_with_no_worker_is_named_once() {
    let mut story = Story::start(&["A"], RateLimit::default());
    story.wait(10_000);
    assert_eq!(story.notices, ["waiting for a worker that serves A; start one with `callboard worker --nats …`"]);
}

#[test]
fn a_failure_ends_the_run_only_when_the_rounds_other_work_is_in() {
    let mut story = Story::start(&["A", "B"], RateLimit::default());
    story.join(1, 1);
    story.report(1, "A", Outcome::Failed { error: "no".into(), forget: Vec::new() });
    assert_eq!(story.reason(), None);
    story.finish(1, "B");
    assert_eq!(story.reason(), Some(Reason::Failed));
    assert_eq!(story.ending.unwrap().waiting, ["A"]);
}

#[test]
fn a_worker_of_another_version_is_refused_and_the_user_is_told_once() {
    let mut story = Story::start(&["Alice"], RateLimit::default());
    for _ in 0..2 {
        story.from(1, FromWorker::Heartbeat(Heartbeat { protocol: 7, ..Heartbeat::default() }));
    }
    assert_eq!(story.notices, ["a worker is refused: it speaks protocol 7, and this run speaks 1"]);
    assert!(story.rules.roster.members.is_empty());
}
