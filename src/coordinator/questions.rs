//! Waiting for a person. The question and the answer are both journalled, so the wait outlives any process.

use super::{Coordinator, Phase, roster::Wait};
use crate::{
    event::{Event, QuestionId},
    protocol::{Decision, Lease, Proposal, Reason, Record, Remark, Response, StepKey, StepValue, Ticket, WorkId},
};

impl Coordinator {
    pub(super) fn ask(
        &mut self,
        lease: Lease,
        ticket: Ticket,
        work: WorkId,
        key: StepKey,
        proposal: Proposal,
    ) -> Option<Response> {
        if let Some(value) = self.recorded(work, key) {
            return Some(Response::Recorded(value));
        }
        self.check_replay(work, &proposal.action);
        let is_new = self.state.questions.get(&work).is_none_or(|(asked, _)| *asked != key);
        if is_new {
            self.append(Record::Asked { work, key, proposal });
        }
        if self.askers.insert(work, (lease, ticket)).is_none() || is_new {
            let question = self.state.questions().find(|question| question.id.work == work);
            self.effects.extend(question.map(|question| super::Effect::Event(Event::Question(question))));
        }
        self.roster.set_awaiting(lease, Wait::Person, true);
        None
    }

    /// A decision about a question that is no longer open is a repeat, or came second.
    pub(super) fn decide(&mut self, id @ QuestionId { work, key }: QuestionId, decision: Decision) {
        if self.state.questions().any(|question| question.id == id && question.admits(&decision).is_ok()) {
            self.append(Record::Decided { work, key, decision: decision.clone() });
            self.emit(Event::Decided(id));
            if let Some((lease, ticket)) = self.askers.remove(&work) {
                self.roster.set_awaiting(lease, Wait::Person, false);
                self.respond(ticket, Response::Recorded(StepValue::Decision(decision)));
            }
        }
    }

    /// With nobody at hand, a run that can do nothing but wait for a person stops until one has answered.
    pub(super) fn stop_if_only_waiting(&mut self) {
        let is_asking = self.askers.values().any(|(lease, _)| self.roster.leases.contains_key(lease));
        if !self.mode.attended && is_asking && self.roster.is_held_up() {
            self.stop(Reason::Waiting.into());
        }
    }

    /// A run that is stopping would leave the remark unread, so its sender is left to find the run stopped.
    pub(super) fn hear_user(&mut self, remark: Remark) {
        if matches!(self.phase, Phase::Running) && !self.state.remark_ids.contains(&remark.id) {
            self.append(Record::Said { round: self.state.round, remark });
        }
    }
}
