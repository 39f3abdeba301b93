//! One worker's copy of a role's memory.
//!
//! It is a cache. Mail keeps it current; whatever it lacks for an order, it recalls from the coordinator's journal.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use crate::{
    message::Message,
    protocol::{Lease, Mail, Order, Recall, Recalled},
    team::{Messages, Seat},
};

type Shared = Arc<Vec<Arc<Message>>>;

/// What a role knows as a turn or job begins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    pub(crate) news: Messages,
    /// Its tail is the answers that the turn has given so far.
    pub(crate) history: Messages,
    /// The latest summary in the history's head.
    pub(crate) summary: Option<Arc<Message>>,
}

#[derive(Debug)]
pub(crate) enum Next {
    Run(Order, Observation),
    /// Send this, and pass the answer to [`Replica::recalled`].
    Recall(Recall),
    /// The mail is probably right behind the order. Call [`Replica::give_up_on_mail`] if it does not come soon.
    AwaitMail,
}

#[derive(Debug, Default, PartialEq)]
enum Wait {
    #[default]
    Nothing,
    Mail,
    Overdue,
    Recall(Recall),
}

#[derive(Debug, Default)]
pub(crate) struct Replica {
    seat: Seat,
    /// A prefix of the role's history.
    history: Shared,
    /// The latest summary in as much of the history as has been searched for one.
    summary: (usize, Option<Arc<Message>>),
    /// The last round whose news is known, and that news.
    observed: (u32, Shared),
    /// The latest round's mail, by place. Mail of a round goes out when it closes, so older mail is of no use.
    inbox: (u32, BTreeMap<u32, Mail>),
    /// The answers of the last turn that was taken here. They are history only if that attempt committed.
    answers: Option<(Lease, Vec<Arc<Message>>)>,
    /// For the observed round's graphs, the answers that their turn had given.
    earlier: BTreeMap<u32, Shared>,
    orders: VecDeque<Order>,
    wait: Wait,
}

impl Replica {
    pub(crate) fn new(seat: Seat) -> Self {
        Self { seat, ..Self::default() }
    }

    pub(crate) fn deliver(&mut self, mail: Mail) {
        if mail.message.round > self.inbox.0 {
            self.inbox = (mail.message.round, BTreeMap::new());
        }
        if mail.message.round == self.inbox.0 {
            self.inbox.1.insert(mail.place, mail);
        }
    }

    pub(crate) fn order(&mut self, order: Order) {
        self.orders.push_back(order);
    }

    pub(crate) fn withdraw(&mut self, lease: Lease) {
        self.orders.retain(|order| order.lease != lease);
    }

    /// Notes the answers of a turn that is about to be reported.
    pub(crate) fn answered(&mut self, lease: Lease, answers: Vec<Arc<Message>>) {
        self.answers = match self.answers.take() {
            // An order that came twice was answered in two ways, and either report may be the one that counts.
            Some((same, first)) if same == lease && first != answers => None,
            _ => Some((lease, answers)),
        };
    }

    pub(crate) fn give_up_on_mail(&mut self) {
        if self.wait == Wait::Mail {
            self.wait = Wait::Overdue;
        }
    }

    /// Takes the answer to the last recall, which is `None` where its round was over.
    pub(crate) fn recalled(&mut self, answer: Option<Recalled>) {
        let Wait::Recall(recall) = std::mem::take(&mut self.wait) else { return };
        let Some(Recalled { history, news, earlier }) = answer else {
            return self.orders.retain(|order| order.work.round > recall.round);
        };
        self.answers = None;
        Arc::make_mut(&mut self.history).extend(history);
        match news {
            Some(news) if recall.round > self.observed.0 => self.observe(recall.round, news),
            Some(_) => {}
            None => self.wait = Wait::Overdue,
        }
        self.earlier.extend(recall.graph.zip(earlier));
    }

    /// Call this after anything else, until it gives `None`.
    pub(crate) fn next(&mut self) -> Option<Next> {
        if matches!(self.wait, Wait::Recall(_)) {
            return None;
        }
        // The coordinator takes back an order whose round is over when it sees it in a heartbeat.
        while self.orders.pop_front_if(|order| order.work.round < self.observed.0).is_some() {}
        let order = self.orders.front()?.clone();
        let graph =
            order.work.job.filter(|_| order.job.as_ref().is_some_and(|job| job.has_earlier)).map(|job| job.graph);
        if order.work.round > self.observed.0 && !self.observe_mail(&order) {
            match self.wait {
                Wait::Nothing => {
                    self.wait = Wait::Mail;
                    return Some(Next::AwaitMail);
                }
                Wait::Mail => return None,
                Wait::Overdue | Wait::Recall(_) => {}
            }
        }
        let earlier = graph.map(|graph| self.earlier.get(&graph).cloned());
        if order.work.round > self.observed.0 || earlier == Some(None) {
            let recall = Recall { seat: self.seat, round: order.work.round, from: self.history.len() as u32, graph };
            self.wait = Wait::Recall(recall);
            return Some(Next::Recall(recall));
        }
        self.wait = Wait::Nothing;
        self.orders.pop_front();
        let news = Messages { head: self.observed.1.clone(), tail: None };
        let newer = self.history[self.summary.0..].iter().rfind(|message| message.covers().is_some()).cloned();
        self.summary = (self.history.len(), newer.or(self.summary.1.take()));
        Some(Next::Run(
            order,
            Observation {
                news,
                history: Messages { head: self.history.clone(), tail: earlier.flatten() },
                summary: self.summary.1.clone(),
            },
        ))
    }

    /// Turns the mail into the order's news, if the history before it is complete. False while mail is missing.
    fn observe_mail(&mut self, order: &Order) -> bool {
        // A job from another role can come in a round for which this one has no mail.
        if order.news == 0 && self.inbox.0 + 1 < order.work.round {
            self.inbox = (order.work.round - 1, BTreeMap::new());
        }
        let (round, mail) = &self.inbox;
        if round + 1 != order.work.round || mail.len() != order.news as usize {
            return false;
        }
        let own = self
            .answers
            .take()
            .filter(|(lease, _)| Some(*lease) == order.previous)
            .map(|(_, answers)| answers)
            .unwrap_or_default();
        let others = mail.values().filter(|mail| mail.author != Some(self.seat)).map(|mail| mail.message.clone());
        if self.history.len() + own.len() + others.clone().count() == order.history as usize {
            Arc::make_mut(&mut self.history).extend(own.into_iter().chain(others));
            let news = std::mem::take(&mut self.inbox.1).into_values().map(|mail| mail.message).collect();
            self.observe(order.work.round, news);
        }
        true
    }

    fn observe(&mut self, round: u32, news: Vec<Arc<Message>>) {
        self.observed = (round, Arc::new(news));
        self.earlier.clear();
    }
}
