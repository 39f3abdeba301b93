//! The barrier: opening a round, committing its turns, closing it, and ending the run.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Coordinator, Effect, Note, Phase, roster::Assignment};
use crate::{
    event::Event,
    protocol::{Ending, Lease, Millis, Outcome, Reason, Record, Shift, StepKey, StepValue, TurnResult, WorkId},
};

/// How long a stopping run waits for work whose last step has just settled to report.
const LAST_REPORTS_MS: Millis = 1_000;

impl Coordinator {
    /// Does whatever the last input has made possible.
    pub(super) fn advance(&mut self) {
        while self.turns_left == 0 && self.round_is_due() {
            self.revoke_where(|_| true);
            if !self.failures.is_empty() {
                self.stop(Reason::Failed.into());
                break;
            }
            self.close_round();
            self.open_round();
        }
        self.dispatch();
        self.stop_if_only_waiting();
        if matches!(self.phase, Phase::Stopping { .. }) {
            self.end_when_quiet();
        }
    }

    fn round_is_due(&self) -> bool {
        self.state.has_news() && self.state.round <= self.state.limits.rounds
    }

    pub(super) fn open_round(&mut self) {
        if !self.round_is_due() {
            // This replaces any other reason to stop: nothing is left to resume.
            let reason = match &self.state.report {
                Some(report) if report.failing => Reason::Failed,
                _ if !self.state.has_news() => Reason::Idle,
                _ => Reason::Rounds,
            };
            self.phase = Phase::Stopping { ending: reason.into(), quiet_since: None };
            return;
        }
        self.note(|run| Note::RoundOpened { round: run.state.round, turns: run.state.due_turns() });
        let due = self.state.due();
        self.turns_left = due.len();
        for seat in due {
            self.roster.enqueue(WorkId { round: self.state.round, seat, job: None });
        }
    }

    fn close_round(&mut self) {
        let files: Vec<_> = self.state.files.staged().map(|(path, content)| (path.clone(), content.clone())).collect();
        let writers =
            self.state.turns.values().filter(|turn| !turn.files.is_empty()).filter_map(|turn| turn.answers.last());
        let stage =
            writers.map(|answer| &*answer.cause_by).collect::<IndexSet<_>>().into_iter().collect::<Vec<_>>().join(", ");
        let round = self.state.round;
        self.append(Record::RoundClosed { at: self.now });
        self.effects.extend((!files.is_empty()).then(|| Effect::Files(files, format!("Round {round}: {stage}"))));
        self.effects.extend(self.state.mail.iter().cloned().map(Effect::Mail));
        self.effects.extend(self.state.landed().map(|remark| Effect::Event(Event::Message(remark.clone()))));
        self.roster.clear();
        self.graphs.clear();
        self.attempts.clear();
        self.askers.clear();
    }

    pub(super) fn accept(&mut self, lease: Lease, outcome: Outcome) {
        // A repeat, or the report of an attempt whose work has gone to another.
        let Some(&Assignment { work, worker, began, .. }) = self.roster.leases.get(&lease) else { return };
        let shift = Shift(worker.name(), began, self.now.saturating_sub(began));
        self.release(lease);
        match (outcome, work.job) {
            (Outcome::Turn(result), None) => self.commit_turn(lease, work, result, shift),
            (Outcome::Job(result), Some(job)) => self.commit_job(work, job, result, shift),
            (Outcome::Turn(_) | Outcome::Job(_), _) => {
                self.fail(work, "its worker reported another kind of work".into(), Vec::new());
            }
            (Outcome::Failed { error, forget }, _) => self.fail(work, error, forget),
            (Outcome::Halted(ending), _) => self.stop(ending),
            (Outcome::Panicked(panic), _) => self.strike(work, &format!("panicked ({panic})")),
        }
    }

    fn commit_turn(&mut self, lease: Lease, work: WorkId, result: Arc<TurnResult>, shift: Shift) {
        let role = self.state.role(work.seat).name.clone();
        if let Some(objection) = self.state.files.objection(&role, &result.files) {
            return self.fail_afresh(work, objection);
        }
        self.append(Record::TurnDone { role, result: result.clone(), shift: Some(shift) });
        self.effects.extend(result.published().iter().map(|message| Effect::Event(Event::Message(message.clone()))));
        self.note(|_| Note::TurnEnded { seat: work.seat, error: None });
        self.committed[work.seat as usize] = Some(lease);
        self.turns_left -= 1;
    }

    /// Fails `work` for its result as a whole, so that none of the model's answers in it is used again.
    pub(super) fn fail_afresh(&mut self, work: WorkId, error: String) {
        let answers =
            self.state.steps.iter().filter(|(step, value)| step.0 == work && matches!(value, StepValue::Reply(_)));
        let mut steps: Vec<StepKey> = answers.map(|(step, _)| step.1).collect();
        steps.sort_unstable();
        self.fail(work, error, steps);
    }

    pub(super) fn fail(&mut self, work: WorkId, error: String, steps: Vec<StepKey>) {
        if !steps.is_empty() {
            self.append(Record::Forgot { work, steps });
        }
        match work.job {
            Some(job) => self.fail_job(job, &error),
            None => {
                self.note(|_| Note::TurnEnded { seat: work.seat, error: Some(error.clone()) });
                self.failures.insert(work.seat, format!("{}: {error}", self.state.role(work.seat).name));
                self.turns_left -= 1;
            }
        }
    }

    pub(super) fn stop(&mut self, ending: Ending) {
        if ending.reason == Reason::Cancelled && self.state.served {
            self.append(Record::Released);
        }
        if matches!(self.phase, Phase::Running) {
            self.phase = Phase::Stopping { ending, quiet_since: None };
            for claim in std::mem::take(&mut self.claims) {
                self.revoke(claim.lease);
            }
        }
    }

    fn end_when_quiet(&mut self) {
        // No job will start, so work that waits for some is left with nothing to wait for.
        let only_parked = self.roster.leases.values().all(Assignment::is_parked);
        let in_flight = self.has_steps_in_flight();
        let Phase::Stopping { ending, quiet_since } = &mut self.phase else { return };
        if in_flight || !(only_parked || self.now >= *quiet_since.get_or_insert(self.now) + LAST_REPORTS_MS) {
            return;
        }
        let ending = match self.failures.values().next() {
            Some(first) if self.failures.len() > 1 => {
                Ending::because(Reason::Failed, format!("{first} (and {} more roles failed)", self.failures.len() - 1))
            }
            Some(only) => Ending::because(Reason::Failed, only),
            None => ending.clone(),
        };
        self.revoke_where(|_| true);
        self.append(Record::Ended { ending: ending.clone(), at: self.now });
        self.note(|run| Note::Ended(ending, run.state.ledger.total));
        self.pulse(true);
        self.effects.push(Effect::Finish(Box::new(self.state.summary())));
        self.phase = Phase::Ended;
    }
}
