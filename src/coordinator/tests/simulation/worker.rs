//! A simulated worker: the real link and replicas, with scripted work in place of actors and actions.

use std::{collections::BTreeMap, sync::Arc};

use super::play::{Move, Play, answer, digest, mix};
use crate::{
    budget::{Bill, Bound},
    message::Message,
    protocol::{
        Call, Digest, FromWorker, Graph, JobResult, JobSpec, Lease, Mail, Millis, Order, Outcome, Request, Response,
        StepKey, StepValue, TurnResult, Writes,
    },
    role::{Link, Next, Observation, Replica, link::Effect},
    team::{Seat, Wiring},
};

pub(super) const BOUND: Bound = Bound { input: 4, output: 6 };

/// What a worker asks of the world.
pub(super) enum Output {
    Send(FromWorker),
    Call(Calling),
    Wake(Millis, Alarm),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Calling {
    task: u64,
    begin: u64,
    lease: Lease,
    pub(super) request: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Alarm {
    Retry(u64),
    Mail(Seat),
}

struct Task {
    order: Order,
    state: u64,
    moves: Vec<Move>,
    answers: Vec<Arc<Message>>,
}

enum Asker {
    Task(u64),
    /// A step runs on even if its task is dropped.
    Begin(Calling),
    Replica(Seat),
}

#[derive(Default)]
pub(super) struct Worker {
    pub(super) link: Link,
    pub(super) outputs: Vec<Output>,
    pub(super) closed: bool,
    pub(super) recalls: u64,
    replicas: BTreeMap<Seat, Replica>,
    tasks: BTreeMap<u64, Task>,
    askers: BTreeMap<u64, Asker>,
    last_task: u64,
}

pub(super) fn key_of(request: u64) -> StepKey {
    StepKey { request: Digest::of(&request), occurrence: 0 }
}

impl Worker {
    pub(super) fn new(now: Millis) -> Self {
        Self { link: Link::new(now), ..Self::default() }
    }

    pub(super) fn deliver(&mut self, mail: &Mail, wiring: &Wiring) {
        for seat in wiring.observers(&mail.message.cause_by, &mail.message.send_to) {
            self.replicas.entry(seat).and_modify(|replica| replica.deliver(mail.clone()));
        }
    }

    pub(super) fn wake(&mut self, alarm: Alarm, play: &Play, now: Millis) {
        match alarm {
            Alarm::Retry(task) => self.go_on(task, play, now),
            Alarm::Mail(seat) => drop(self.replicas.entry(seat).and_modify(Replica::give_up_on_mail)),
        }
    }

    pub(super) fn finish_call(&mut self, calling: Calling, bill: Bill, answered: bool, now: Millis) {
        let Calling { task, begin, lease, request } = calling;
        let result = answered.then(|| (lease, key_of(request), StepValue::Data(answer(request).into())));
        let id = self.link.request(Request::Settle { begin, bill, retry_after: None, result }, now);
        // Without an answer, the task is woken at the same move, and tries it again.
        self.askers.insert(id, Asker::Task(task));
        self.tasks.entry(task).and_modify(|task| {
            if answered {
                task.take(answer(request));
            }
        });
    }

    /// Carries out all that the link and the replicas have to do.
    pub(super) fn settle(&mut self, play: &Play, now: Millis) {
        loop {
            if let Some(effect) = self.link.next_effect() {
                self.carry_out(effect, play, now);
                continue;
            }
            let Some((seat, next)) =
                self.replicas.iter_mut().find_map(|(seat, replica)| Some((*seat, replica.next()?)))
            else {
                return;
            };
            match next {
                Next::Run(order, observation) => self.start(order, &observation, play, now),
                Next::AwaitMail => self.outputs.push(Output::Wake(200, Alarm::Mail(seat))),
                Next::Recall(recall) => {
                    self.recalls += 1;
                    self.askers.insert(self.link.request(Request::Recall(recall), now), Asker::Replica(seat));
                }
            }
        }
    }

    fn carry_out(&mut self, effect: Effect, play: &Play, now: Millis) {
        match effect {
            Effect::Send(body) => self.outputs.push(Output::Send(body)),
            Effect::Hire(brief) => {
                self.replicas =
                    (0..brief.charter.team.roles.len() as Seat).map(|seat| (seat, Replica::new(seat))).collect();
                self.link.ready(self.replicas.keys().copied().collect(), 2, None);
            }
            Effect::Dismiss => {
                self.replicas.clear();
                self.tasks.clear();
                self.askers.retain(|_, asker| !matches!(asker, Asker::Replica(_)));
            }
            Effect::Start(order) => self.replicas.get_mut(&order.work.seat).unwrap().order(order),
            Effect::Abort(seat, lease) => {
                self.replicas.get_mut(&seat).unwrap().withdraw(lease);
                self.tasks.retain(|_, task| task.order.lease != lease);
            }
            Effect::Respond(id, response) => self.take_response(id, response, play, now),
            Effect::Close => self.closed = true,
        }
    }

    fn start(&mut self, order: Order, observation: &Observation, play: &Play, now: Millis) {
        let (seat, round) = (order.work.seat as usize, order.work.round);
        let seen = mix((seat, round, digest(observation.news.iter()), digest(observation.history.iter())));
        let (state, moves) = match &order.job {
            None => (seen, play.moves[seat].iter().rev().cloned().collect()),
            Some(job) => {
                let priors: Vec<u64> = job.after.iter().map(|prior| prior.output.as_u64().unwrap()).collect();
                (mix((seen, job.spec.input.as_u64().unwrap(), priors)), vec![Move::Call])
            }
        };
        self.last_task += 1;
        self.tasks.insert(self.last_task, Task { order, state, moves, answers: Vec::new() });
        self.go_on(self.last_task, play, now);
    }

    fn go_on(&mut self, id: u64, play: &Play, now: Millis) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let (lease, work, state) = (task.order.lease, task.order.work, task.state);
        let (request, asker) = match task.moves.last() {
            Some(Move::Call) => {
                let call = Some(Call { model: play.model.clone(), bound: BOUND, prompt: None });
                let calling = Calling { task: id, begin: 0, lease, request: state };
                (
                    Request::Begin { once: false, lease, key: key_of(state), action: "Act".into(), call },
                    Asker::Begin(calling),
                )
            }
            Some(Move::Jobs(jobs)) => {
                let spec = |(index, after): (usize, &Vec<u32>)| JobSpec {
                    seat: None,
                    kind: None,
                    id: "job".into(),
                    input: mix((state, index)).into(),
                    after: after.clone(),
                };
                let jobs = jobs.iter().enumerate().map(spec).collect();
                let graph = Graph {
                    action: 0,
                    earlier: Arc::new(task.answers.clone()),
                    files: Writes::default(),
                    jobs,
                    feedback: None,
                };
                (Request::Submit { lease, key: key_of(mix(("jobs", state))), graph: Arc::new(graph) }, Asker::Task(id))
            }
            Some(Move::Note) => {
                task.answers.push(play.message(work.seat as usize, work.round, state));
                task.take(state);
                return self.go_on(id, play, now);
            }
            None => return self.report(id, play),
        };
        self.askers.insert(self.link.request(request, now), asker);
    }

    fn report(&mut self, id: u64, play: &Play) {
        let Task { order: Order { lease, work, .. }, state, mut answers, .. } = self.tasks.remove(&id).unwrap();
        if work.job.is_some() {
            return self
                .link
                .report(lease, Outcome::Job(JobResult { output: Arc::new(state.into()), files: Writes::default() }));
        }
        let private = answers.len() as u32;
        answers.push(play.message(work.seat as usize, work.round, state));
        self.replicas.get_mut(&work.seat).unwrap().answered(lease, answers.clone());
        self.link.report(lease, Outcome::Turn(Arc::new(TurnResult { answers, private, ..TurnResult::default() })));
    }

    fn take_response(&mut self, request: u64, response: Response, play: &Play, now: Millis) {
        let id = match (self.askers.remove(&request), &response) {
            (None, _) => return,
            (Some(Asker::Replica(seat)), _) => {
                let recalled = if let Response::Recalled(recalled) = response { Some(recalled) } else { None };
                return self.replicas.get_mut(&seat).unwrap().recalled(recalled);
            }
            (Some(Asker::Begin(calling)), Response::Granted) => {
                return self.outputs.push(Output::Call(Calling { begin: request, ..calling }));
            }
            (Some(Asker::Begin(Calling { task, .. }) | Asker::Task(task)), _) => task,
        };
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let lease = task.order.lease;
        match response {
            Response::Later(wait) => return self.outputs.push(Output::Wake(wait, Alarm::Retry(id))),
            Response::Submitted(graph) => {
                self.askers.insert(self.link.request(Request::Await { lease, graph }, now), Asker::Task(id));
                return;
            }
            Response::Recorded(StepValue::Data(value)) => task.take(value.as_u64().unwrap()),
            Response::JobsDone { outputs, .. } => {
                task.take(mix((task.state, outputs.iter().map(|output| output.as_u64().unwrap()).collect::<Vec<_>>())));
            }
            Response::Settled(None) => {}
            Response::Stale | Response::JobsFailed(_) => {
                self.tasks.remove(&id);
                return self.link.report(lease, Outcome::Failed { error: "gave up".into(), forget: Vec::new() });
            }
            other => panic!("unexpected {other:?}"),
        }
        self.go_on(id, play, now);
    }
}

impl Task {
    fn take(&mut self, state: u64) {
        self.state = state;
        self.moves.pop();
    }
}
