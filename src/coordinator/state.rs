//! A run's durable state: the fold of its journal, and nothing else.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{TurnId, files::Files, graph::GraphState};
use crate::{
    budget::{Ledger, Limits, Spend, Worth},
    event::{Question, QuestionId, Summary},
    message::{ALL, Message, Name},
    protocol::{
        Charter, Ending, JobId, JobSpec, Mail, Millis, Origin, Proposal, Reason, Record, Report, Reservation, StepKey,
        StepValue, Ticket, TurnResult, WorkId,
    },
    team::{Role, Seat, Wiring},
};

/// What a role knows.
#[derive(Debug, Default)]
pub(super) struct Memory {
    /// All that it has observed or produced, each once, with its news.
    pub(super) history: Vec<Arc<Message>>,
    pub(super) news: Vec<Arc<Message>>,
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) charter: Arc<Charter>,
    pub(crate) limits: Limits,
    /// How often the run has been resumed.
    pub(crate) epoch: u32,
    /// Whether a server answers for it, and takes it up again when it is left unfinished.
    pub(crate) served: bool,
    /// When the epoch began, and when the open round did in it.
    pub(crate) began: Millis,
    pub(crate) opened: Millis,
    /// The round that is open.
    pub(crate) round: u32,
    pub(crate) files: Files,
    pub(super) wiring: Wiring,
    pub(super) memories: Vec<Memory>,
    /// The seats that have news.
    pub(super) awake: Vec<Seat>,
    /// The messages of the round before the open one.
    pub(super) mail: Vec<Mail>,
    /// The messages of all closed rounds.
    published: Vec<Arc<Message>>,
    /// The open round's finished turns, steps and graphs.
    pub(super) turns: BTreeMap<Seat, Arc<TurnResult>>,
    /// By seat, the epochs of its latest turns in an even and in an odd round.
    turn_epochs: Vec<[u32; 2]>,
    pub(super) steps: HashMap<(WorkId, StepKey), StepValue>,
    pub(super) worths: HashMap<(WorkId, StepKey), Worth>,
    pub(super) graphs: Vec<GraphState>,
    pub(super) graph_numbers: HashMap<(WorkId, StepKey), u32>,
    pub(crate) ledger: Ledger,
    pub(super) unsettled: BTreeMap<Ticket, Reservation>,
    pub(super) inherited: BTreeMap<Origin, StepValue>,
    reused: u64,
    saved: Spend,
    /// How long the epochs that have ended lasted.
    took: Millis,
    pub(super) report: Option<Report>,
    /// By the turn that asks.
    pub(super) questions: BTreeMap<WorkId, (StepKey, Proposal)>,
    /// The user's messages that wait for their barrier, and the ids of all so far.
    pub(super) remarks: Vec<Arc<Message>>,
    pub(crate) remark_ids: HashSet<u64>,
    pub(crate) ending: Option<Ending>,
}

impl State {
    /// The state after the journal's first record, or `None` if that is not a start.
    pub(crate) fn begin(first: &Record) -> Option<Self> {
        let Record::Started { charter, limits, served } = first else { return None };
        let began = charter.run.began();
        let mut state = Self {
            charter: charter.clone(),
            limits: *limits,
            epoch: 0,
            served: *served,
            began,
            opened: began,
            turn_epochs: vec![[0; 2]; charter.team.roles.len()],
            round: 1,
            files: Files::default(),
            wiring: Wiring::new(&charter.team),
            memories: charter.team.roles.iter().map(|_| Memory::default()).collect(),
            awake: Vec::new(),
            mail: Vec::new(),
            published: Vec::new(),
            turns: BTreeMap::new(),
            steps: HashMap::new(),
            worths: HashMap::new(),
            graphs: Vec::new(),
            graph_numbers: HashMap::new(),
            ledger: Ledger::default(),
            unsettled: BTreeMap::new(),
            inherited: BTreeMap::new(),
            reused: 0,
            saved: Spend::default(),
            took: 0,
            report: None,
            questions: BTreeMap::new(),
            remarks: Vec::new(),
            remark_ids: HashSet::new(),
            ending: None,
        };
        state.publish(None, &Arc::new(Message::from_user(0, ALL.into(), charter.idea.clone())));
        Some(state)
    }

    /// Whether all that `record` refers to is there. A journal with any other record is damaged.
    pub(crate) fn admits(&self, record: &Record) -> bool {
        let has_job = |job: &JobId| {
            self.graphs.get(job.graph as usize).is_some_and(|state| (job.index as usize) < state.outputs.len())
        };
        let has_work =
            |work: &WorkId| (work.seat as usize) < self.memories.len() && work.job.as_ref().is_none_or(has_job);
        match record {
            Record::Reserved(Reservation { work, .. }) | Record::Asked { work, .. } => has_work(work),
            Record::Submitted { owner, graph, .. } => has_work(owner) && graph.flaw(self.memories.len()).is_none(),
            Record::JobDone { job, .. } => has_job(job),
            _ => true,
        }
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        match record {
            Record::Started { .. } | Record::Kept { .. } => {}
            Record::Resumed { limits, served, at } => {
                (self.epoch, self.limits, self.ending) = (self.epoch + 1, *limits, None);
                (self.served, self.began, self.opened) = (*served, *at, *at);
            }
            Record::Reserved(reservation) => {
                if let Some(account) = self.account(reservation) {
                    self.ledger.reserve(account, reservation.charge);
                }
                self.unsettled.insert(reservation.ticket, reservation.clone());
            }
            Record::Settled { ticket, bill, charge, value, .. } => {
                let Some(reservation) = self.unsettled.remove(ticket) else { return };
                if let Some(account) = self.account(&reservation) {
                    self.ledger.settle(account, reservation.charge, *bill, *charge);
                }
                if let Some(value) = value {
                    self.steps.insert((reservation.work, reservation.key), value.clone());
                    self.worths.insert((reservation.work, reservation.key), Worth::of(*bill, *charge));
                }
            }
            Record::Imported(project) => self.files.import(project),
            Record::Asked { work, key, proposal } => drop(self.questions.insert(*work, (*key, proposal.clone()))),
            Record::Decided { work, key, decision } => {
                self.questions.remove(work);
                self.steps.insert((*work, *key), StepValue::Decision(decision.clone()));
            }
            Record::Said { round, remark } => {
                self.remark_ids.insert(remark.id);
                self.remarks.push(Arc::new(Message::from_user(*round, remark.to.clone(), remark.text.clone())));
            }
            Record::Inherited { origin, value } => drop(self.inherited.insert(*origin, value.clone())),
            Record::Reused { work, key, origin } => {
                self.steps.extend(self.inherited.remove(origin).map(|value| ((*work, *key), value)));
                self.worths.insert((*work, *key), origin.worth);
                (self.reused, self.saved) = (self.reused + 1, self.saved + origin.worth.as_spend());
            }
            Record::Submitted { owner, key, graph } => {
                self.files.store(&graph.files);
                self.graph_numbers.insert((*owner, *key), self.graphs.len() as u32);
                self.graphs.push(GraphState::new(*owner, graph.clone()));
            }
            Record::JobDone { job, result, .. } => {
                self.files.store(&result.files);
                if let Some(graph) = self.graphs.get_mut(job.graph as usize) {
                    graph.finish(job.index, result);
                }
            }
            Record::TurnDone { role, result, .. } => {
                // A fork may keep the turns of a role that its team no longer has. They follow the others.
                let seat = self.wiring.seat(role).unwrap_or((self.memories.len() + self.turns.len()) as Seat);
                self.files.stage(role, &result.files);
                self.turns.insert(seat, result.clone());
                if let Some(epochs) = self.turn_epochs.get_mut(seat as usize) {
                    epochs[self.round as usize % 2] = self.epoch;
                }
            }
            Record::Forgot { work, steps } => steps.iter().for_each(|key| self.forget((*work, *key))),
            Record::RoundClosed { at } => {
                self.opened = self.began.max(*at);
                self.close_round();
            }
            Record::Released => self.served = false,
            Record::Ended { ending, at } => {
                if self.ending.replace(ending.clone()).is_none() {
                    self.took = self.took.saturating_add(at.saturating_sub(self.began));
                }
            }
        }
    }

    /// Finished jobs stand, but for one that is no more than a model call.
    fn forget(&mut self, step: (WorkId, StepKey)) {
        self.steps.remove(&step);
        let graph = self.graph_numbers.get(&step).map(|number| &self.graphs[*number as usize].graph);
        if graph.and_then(|graph| graph.kind()).is_some_and(|kind| *kind == JobSpec::ASK) {
            self.graph_numbers.remove(&step);
        }
    }

    fn close_round(&mut self) {
        for seat in self.awake.drain(..) {
            self.memories[seat as usize].news.clear();
        }
        self.mail.clear();
        let turns = std::mem::take(&mut self.turns);
        for (&seat, turn) in &turns {
            if let Some(memory) = self.memories.get_mut(seat as usize) {
                memory.history.extend(turn.answers.iter().cloned());
            }
            self.report = turn.report.clone().or(self.report.take());
        }
        for (&seat, turn) in &turns {
            turn.published().iter().for_each(|message| self.publish(Some(seat), message));
        }
        for remark in self.remarks.extract_if(.., |remark| remark.round <= self.round).collect::<Vec<_>>() {
            self.publish(None, &remark);
        }
        self.files.commit();
        self.steps.clear();
        self.worths.clear();
        self.questions.clear();
        self.graphs.clear();
        self.graph_numbers.clear();
        self.round += 1;
    }

    fn publish(&mut self, author: Option<Seat>, message: &Arc<Message>) {
        for seat in self.wiring.observers(&message.cause_by, &message.send_to) {
            let memory = &mut self.memories[seat as usize];
            match memory.news.last() {
                Some(last) if Arc::ptr_eq(last, message) => continue,
                Some(_) => {}
                None => self.awake.push(seat),
            }
            memory.news.push(message.clone());
            memory.history.extend((author != Some(seat)).then(|| message.clone()));
        }
        self.mail.push(Mail { place: self.mail.len() as u32, author, message: message.clone() });
        self.published.push(message.clone());
    }

    fn account(&self, reservation: &Reservation) -> Option<(Name, Name)> {
        let role = self.charter.team.roles.get(reservation.work.seat as usize)?;
        Some((role.name.clone(), reservation.call.as_ref()?.model.as_name().clone()))
    }

    pub(super) fn role(&self, seat: Seat) -> &Role {
        &self.charter.team.roles[seat as usize]
    }

    /// The seats that have news and have not taken their turn, in team order.
    pub(super) fn due(&self) -> Vec<Seat> {
        let mut due: Vec<Seat> = self.awake.iter().copied().filter(|seat| !self.turns.contains_key(seat)).collect();
        due.sort_unstable();
        due
    }

    /// The same, each with the turns that sent its news.
    pub(crate) fn due_turns(&self) -> Vec<(Seat, Vec<TurnId>)> {
        let round = self.round - 1;
        let causes = |seat: Seat| {
            let news = self.memories[seat as usize].news.iter().filter(|_| round > 0);
            let mut senders: Vec<Seat> = news.filter_map(|message| self.wiring.seat(&message.sent_from)).collect();
            senders.dedup();
            let turn = |seat| TurnId { epoch: self.turn_epochs[seat as usize][round as usize % 2], round, seat };
            senders.into_iter().map(turn).collect()
        };
        self.due().into_iter().map(|seat| (seat, causes(seat))).collect()
    }

    /// Whether a server left it unfinished, by dying or by shutting down, unless it is still live.
    pub(crate) fn awaits_a_server(&self) -> bool {
        self.served && self.ending.as_ref().is_none_or(|ending| ending.reason == Reason::Interrupted)
    }

    /// Every published message, by round and in team order, with those of a round that is still open.
    pub(crate) fn history(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.published.iter().chain(self.turns.values().flat_map(|turn| turn.published()))
    }

    pub(crate) fn questions(&self) -> impl Iterator<Item = Question> {
        self.questions.iter().filter_map(|(&work, (key, Proposal { kind, action, content, editable }))| {
            let role = self.charter.team.roles.get(work.seat as usize)?.name.clone();
            Some(Question {
                id: QuestionId { work, key: *key },
                kind: *kind,
                role,
                action: action.clone(),
                content: content.clone(),
                editable: editable.clone(),
            })
        })
    }

    /// Whether another round would do anything.
    pub(crate) fn has_news(&self) -> bool {
        !self.awake.is_empty() || !self.remarks.is_empty()
    }

    /// The user's messages that the last barrier published.
    pub(crate) fn landed(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.mail.iter().filter(|mail| mail.author.is_none()).map(|mail| &mail.message)
    }

    /// The messages that the record which was applied last has published.
    pub(crate) fn published_by(&self, record: &Record) -> Vec<Arc<Message>> {
        match record {
            Record::Started { .. } => self.history().cloned().collect(),
            Record::TurnDone { result, .. } => result.published().into(),
            Record::RoundClosed { .. } => self.landed().cloned().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn is_open(&self, question: QuestionId) -> bool {
        self.questions.get(&question.work).is_some_and(|(key, _)| *key == question.key)
    }

    pub(crate) fn summary(&self) -> Summary {
        Summary {
            run: self.charter.run,
            team: self.charter.team.name.clone(),
            idea: self.charter.idea.clone(),
            reason: self.ending.as_ref().map(|ending| ending.reason),
            detail: self.ending.as_ref().and_then(|ending| ending.detail.clone()),
            short_of_tokens: self.ending.as_ref().is_some_and(|ending| ending.short_of_tokens),
            report: self.report.as_ref().map(|report| report.text.clone()),
            questions: self.questions().collect(),
            diff: self.files.diff(),
            rounds: self.round - 1,
            limits: self.limits,
            spend: self.ledger.total,
            spend_by: self
                .ledger
                .lines
                .iter()
                .map(|((role, model), spend)| (role.clone(), model.clone(), *spend))
                .collect(),
            reused: self.reused,
            saved: self.saved,
            took: Duration::from_millis(self.took),
            has_secrets: self.charter.team.has_secrets(),
            waiting: self.due().into_iter().map(|seat| self.role(seat).name.clone()).collect(),
            files: self.files.committed().map(|(path, _)| path.to_string()).collect(),
            kept_by_hand: Vec::new(),
            out: None,
        }
    }
}
