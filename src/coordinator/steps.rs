//! The gate that every step passes: is it recorded, is it in flight, does it fit the budget and the rate?

use super::{Coordinator, Note, Pacer, Phase, roster::Wait};
use crate::{
    budget::{Bill, Charge, Purse, Usd},
    event::Event,
    message::Name,
    protocol::{
        Call, Ending, Lease, Millis, Origin, Patch, Reason, Record, Reservation, Response, StepKey, StepValue, Ticket,
        WorkId, WorkerId,
    },
};

/// How soon to ask again about a step that an earlier attempt still has in flight.
const TWIN_RETRY_MS: Millis = 100;

/// Work that waits for a rate limit makes room for other work, until this many pieces are out.
const MOST_PACED: usize = 1_024;

/// A request to begin a step.
#[derive(Debug)]
pub(super) struct Claim {
    pub(super) ticket: Ticket,
    pub(super) lease: Lease,
    pub(super) work: WorkId,
    pub(super) key: StepKey,
    pub(super) action: Name,
    pub(super) call: Option<Call>,
    pub(super) once: bool,
}

impl Coordinator {
    pub(super) fn begin(&mut self, claim: Claim, pacer: &mut Pacer) -> Option<Response> {
        if self.roster.leases[&claim.lease].claims.contains(&claim.ticket.request) {
            return self.state.unsettled.contains_key(&claim.ticket).then_some(Response::Granted);
        }
        self.roster.set_awaiting(claim.lease, Wait::RateLimit, false);
        if let Some(response) = self.needless(&claim) {
            return Some(response);
        }
        self.check_replay(claim.work, &claim.action);
        if !matches!(self.phase, Phase::Running) {
            self.revoke(claim.lease);
            return None;
        }
        self.roster.leases.get_mut(&claim.lease)?.claims.insert(claim.ticket.request);
        if self.charge(&claim) == Charge::default() {
            self.grant(claim, pacer);
        } else {
            self.claims.push_back(claim);
        }
        None
    }

    /// A replay ends at the first step that it would have to take.
    pub(super) fn check_replay(&mut self, work: WorkId, action: &Name) {
        if self.mode.replay {
            let (role, round) = (&self.state.role(work.seat).name, work.round);
            let detail = format!("in round {round}, {role} ({action}) made a request that the run did not");
            self.stop(Ending::because(Reason::Diverged, detail));
        }
    }

    /// The value of a step that is finished already, here or in the run that this one inherits from.
    pub(super) fn recorded(&mut self, work: WorkId, key: StepKey) -> Option<StepValue> {
        if !self.state.steps.contains_key(&(work, key))
            && let Some(origin) = self.heirloom(work, key)
        {
            self.append(Record::Reused { work, key, origin });
        }
        self.state.steps.get(&(work, key)).cloned()
    }

    /// The answer to a claim for a step that is finished, in flight, or in doubt.
    fn needless(&mut self, claim: &Claim) -> Option<Response> {
        let Claim { work, key, .. } = *claim;
        if let Some(value) = self.recorded(work, key) {
            return Some(Response::Recorded(value));
        }
        let is_in_flight =
            |twin: &Ticket| self.state.unsettled.contains_key(twin) && self.roster.members.contains_key(&twin.worker);
        if self.attempts.get(&(work, key)).is_some_and(is_in_flight) {
            return Some(Response::Later(TWIN_RETRY_MS));
        }
        let unsettled = claim.once.then(|| self.state.unsettled.values()).into_iter().flatten();
        let ticket = unsettled.into_iter().find(|earlier| (earlier.work, earlier.key) == (work, key))?.ticket;
        self.append(Record::Settled {
            ticket,
            bill: Bill::Free,
            charge: Charge::default(),
            value: Some(StepValue::InDoubt),
            at: self.now,
        });
        Some(Response::Recorded(StepValue::InDoubt))
    }

    /// The inherited step for the same request: the one from the same place, or else any that is left.
    fn heirloom(&self, work: WorkId, key: StepKey) -> Option<Origin> {
        let place = Origin::of(work, key);
        let from = |start: Origin| self.state.inherited.range(start..).next().map(|(origin, _)| *origin);
        let same_place = from(place).filter(|found| Origin { serial: 0, worth: place.worth, ..*found } == place);
        let elsewhere =
            || from(Origin { request: key.request, ..Origin::default() }).filter(|found| found.request == key.request);
        same_place.or_else(|| elsewhere().filter(|_| !self.mode.replay))
    }

    fn charge(&self, claim: &Claim) -> Charge {
        let worst_case = |call: &Call| Charge::worst_case(self.state.charter.team.prices.get(&call.model), call.bound);
        claim.call.as_ref().map(worst_case).unwrap_or_default()
    }

    /// Grants the waiting steps in order while they fit. One that does not waits for the steps in flight, which mostly
    /// cost less than their worst case. When there are none, and no other fits, the budget is spent.
    pub(super) fn admit_claims(&mut self, pacer: &mut Pacer) {
        let (run, purse) = (self.state.charter.run, self.purse.clone());
        let mut shared = purse.as_ref().map(Purse::lock);
        loop {
            shared.iter_mut().for_each(|shared| shared.book(run, self.state.ledger.total, self.has_steps_in_flight()));
            let Some(first) = self.claims.front() else { return };
            let admissible = |claim: &Claim| {
                let charge = self.charge(claim);
                let fits = self.state.ledger.total.admits(charge, &self.state.limits)
                    && shared.as_ref().is_none_or(|shared| shared.admits(charge));
                fits || !self.roster.leases.contains_key(&claim.lease)
            };
            if !admissible(first)
                && shared.as_ref().map_or_else(|| self.has_steps_in_flight(), |shared| shared.has_calls_in_flight())
            {
                return;
            }
            match self.claims.iter().position(admissible).and_then(|index| self.claims.remove(index)) {
                Some(claim) => self.grant(claim, pacer),
                None => return self.stop(self.out_of_budget()),
            }
        }
    }

    fn out_of_budget(&self) -> Ending {
        let Some(claim) = self.claims.iter().min_by_key(|claim| self.charge(claim).usd) else {
            return Reason::Budget.into();
        };
        let (role, limits, cost) = (&self.state.role(claim.work.seat).name, &self.state.limits, self.charge(claim).usd);
        let short_of_tokens = cost == Usd::ZERO;
        let detail = if short_of_tokens {
            format!(
                "{role}'s next call could pass the limit of {} tokens on models with no known price",
                limits.unpriced_tokens
            )
        } else {
            format!("{role}'s next call could cost up to {cost}, which would pass the budget of {}", limits.most_usd())
        };
        Ending { short_of_tokens, ..Ending::because(Reason::Budget, detail) }
    }

    fn grant(&mut self, claim: Claim, pacer: &mut Pacer) {
        if !self.roster.leases.contains_key(&claim.lease) {
            return;
        }
        // An earlier attempt may have come back to life while this one waited for money.
        let refusal = self.needless(&claim).or_else(|| {
            let call = claim.call.as_ref()?;
            let limit = self.state.charter.team.rate_limits.get(&call.model).copied().unwrap_or_default();
            let wait = pacer.admit(call.model.as_name(), limit, claim.ticket, call.bound.tokens(), self.now).err()?;
            self.roster.set_awaiting(claim.lease, Wait::RateLimit, self.roster.leases.len() < MOST_PACED);
            Some(Response::Later(wait))
        });
        let charge = self.charge(&claim);
        let Claim { ticket, lease, work, key, action, mut call, once } = claim;
        if let Some(response) = refusal {
            self.roster
                .leases
                .entry(lease)
                .and_modify(|assignment| assignment.claims.retain(|claim| *claim != ticket.request));
            return self.respond(ticket, response);
        }
        let prompt = call.as_mut().and_then(|call| call.prompt.take()).map(|prompt| {
            let earlier = self.prompts.insert(work.seat, prompt.clone()).unwrap_or_default();
            Patch::between(&earlier, &prompt).quoting(&self.state.memories[work.seat as usize].history)
        });
        self.append(Record::Reserved(Reservation {
            ticket,
            work,
            key,
            call,
            charge,
            at: self.now,
            once,
            action: action.clone(),
            prompt,
        }));
        self.attempts.insert((work, key), ticket);
        self.respond(ticket, Response::Granted);
        self.show_busy(work, Some(action));
    }

    /// Books what an attempt spent, whether or not its work is still its own. The first value for a step stands.
    pub(super) fn settle(
        &mut self,
        ticket: Ticket,
        bill: Bill,
        retry_after: Option<Millis>,
        result: Option<(Lease, StepKey, StepValue)>,
        pacer: &mut Pacer,
    ) -> Response {
        if let Some(Reservation { work, key, call, charge: reserved, at, .. }) =
            self.state.unsettled.get(&ticket).cloned()
        {
            let price = call.as_ref().and_then(|call| self.state.charter.team.prices.get(&call.model));
            let (charge, usage) = (bill.charge(price, reserved), bill.usage());
            let tokens = (bill != Bill::Unknown).then(|| usage.input.saturating_add(usage.output));
            let wanted = work.round == self.state.round && !self.state.steps.contains_key(&(work, key));
            let value = result.as_ref().filter(|_| wanted).map(|(_, _, value)| value.clone());
            if value.is_some() {
                self.roster.pardon(work);
            }
            self.append(Record::Settled { ticket, bill, charge, value, at: self.now });
            if let Some(Call { model, .. }) = call {
                tokens.inspect(|tokens| pacer.correct(model.as_name(), &ticket, *tokens));
                retry_after.inspect(|wait| pacer.hold(model.as_name(), self.now.saturating_add(*wait)));
                self.emit(Event::Spent(self.state.ledger.total));
                if charge.usd > reserved.usd {
                    self.notify(format!(
                        "{model} billed {} for a call whose worst case was {}",
                        charge.usd, reserved.usd
                    ));
                }
                let (seat, took) = (work.seat, self.now.saturating_sub(at));
                self.note(|_| Note::Called { seat, model, took, usage, cost: charge.usd });
            }
        }
        let standing = result.and_then(|(lease, key, own)| {
            let recorded = self.state.steps.get(&(self.roster.leases.get(&lease)?.work, key))?;
            (*recorded != own).then(|| recorded.clone())
        });
        Response::Settled(standing)
    }

    pub(super) fn unsettled_of(&self, worker: WorkerId) -> impl Iterator<Item = &Reservation> {
        let tickets = Ticket { worker, request: 0 }..=Ticket { worker, request: u64::MAX };
        self.state.unsettled.range(tickets).map(|(_, reservation)| reservation)
    }

    /// The reservations of a dead worker stay charged, but are not waited for.
    pub(super) fn has_steps_in_flight(&self) -> bool {
        self.roster.members.keys().any(|worker| self.unsettled_of(*worker).next().is_some())
    }
}
