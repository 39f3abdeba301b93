//! Workers joining, beating, leaving and dying.

use std::collections::BTreeSet;

use super::{Coordinator, Effect, Note};
use crate::{
    message::Name,
    protocol::{Brief, Heartbeat, Millis, PROTOCOL, PULSE_MS, Response, Ticket, ToWorker, WorkId, WorkerId},
    team::Seat,
};

/// A worker that has been silent for this long is dead. Slow is not dead: a worker answers pulses during any call.
const SILENCE_MS: Millis = 6 * PULSE_MS;
/// A longer gap between this coordinator's own pulses means that it was the one cut off, or paused.
const OWN_GAP_MS: Millis = 3 * PULSE_MS;
/// An order and a pulse travel on different subjects, so a pulse may overtake an order sent this much earlier.
const OVERTAKE_MS: Millis = PULSE_MS / 2;

impl Coordinator {
    /// Silence is only ever judged here, on hearing an own pulse, so an outage of the bus is held against nobody.
    pub(super) fn hear_echo(&mut self) {
        if self.now - std::mem::replace(&mut self.echo, self.now) > OWN_GAP_MS {
            self.roster.members.values_mut().for_each(|member| member.heard = self.now);
        }
        let silent = self.roster.members.iter().filter(|(_, member)| self.now - member.heard > SILENCE_MS);
        for worker in silent.map(|(worker, _)| *worker).collect::<Vec<_>>() {
            self.dismiss(worker, true);
        }
        self.report_unserved();
    }

    pub(super) fn dismiss(&mut self, worker: WorkerId, died: bool) {
        let leases = self.roster.leases_where(|assignment| assignment.worker == worker);
        if died && !leases.is_empty() {
            self.notify(format!("a worker fell silent; its work goes to the others ({} turns and jobs)", leases.len()));
        }
        for lease in leases {
            let was_running = self.roster.leases.get(&lease).is_some_and(|assignment| !assignment.is_parked());
            let Some(work) = self.release(lease) else { continue };
            self.note(|_| Note::Reassigned(work.seat));
            if died && was_running { self.strike(work, "lost its worker") } else { self.roster.enqueue(work) }
        }
        self.roster.members.remove(&worker);
    }

    /// Tries `work` again after a crash, unless it keeps causing them.
    pub(super) fn strike(&mut self, work: WorkId, what: &str) {
        match self.roster.strike(work) {
            Some(tries) => self.fail(work, format!("it was tried {tries} times, and each time it {what}"), Vec::new()),
            None => self.roster.enqueue(work),
        }
    }

    /// Repairs whatever the bus has lost. Every repair is harmless where the heartbeat was merely out of date.
    pub(super) fn reconcile(&mut self, worker: WorkerId, heartbeat: &Heartbeat) {
        let member = self.roster.hear(worker, self.now);
        member.draining |= heartbeat.draining;
        member.foreign = heartbeat.busy.saturating_sub(member.load);
        member.ready &= heartbeat.briefed;
        if !member.ready {
            let brief = Brief { charter: self.state.charter.clone(), replay: self.mode.replay };
            self.tell(worker, ToWorker::Brief(brief));
        }
        for &lease in &heartbeat.leases {
            if !self.roster.leases.contains_key(&lease) {
                self.tell(worker, ToWorker::Revoke(lease));
            }
        }
        let (held, queued): (BTreeSet<_>, BTreeSet<_>) =
            (heartbeat.leases.iter().collect(), heartbeat.queued.iter().collect());
        for lease in self.roster.leases_where(|assignment| assignment.worker == worker) {
            let waits = queued.contains(&lease);
            self.roster.leases.entry(lease).and_modify(|assignment| assignment.is_queued = waits);
            let Some(assignment) = self.roster.leases.get(&lease) else { continue };
            if (heartbeat.draining && (waits || assignment.is_parked()))
                || (waits && self.roster.could_start_elsewhere(assignment))
            {
                self.reassign(lease);
            } else if !held.contains(&lease) && assignment.sent + OVERTAKE_MS < heartbeat.pulse {
                // The order was lost, or the report was. Doing the work again replays its steps.
                self.send_order(lease);
            }
        }
        // A worker that is granted a step which it does not want gives it back.
        let open: BTreeSet<_> = heartbeat.steps.iter().collect();
        let unlisted = self
            .unsettled_of(worker)
            .map(|reservation| reservation.ticket)
            .filter(|ticket| !open.contains(&ticket.request));
        for ticket in unlisted.collect::<Vec<Ticket>>() {
            self.respond(ticket, Response::Granted);
        }
    }

    pub(super) fn refuse(&mut self, protocol: u32) {
        if !std::mem::replace(&mut self.has_refused, true) {
            self.notify(format!("a worker is refused: it speaks protocol {protocol}, and this run speaks {PROTOCOL}"));
        }
    }

    /// The round's mail was published before this worker subscribed, so what its roles observe is published again.
    pub(super) fn welcome(
        &mut self,
        worker: WorkerId,
        seats: &[Seat],
        code: &[Name],
        slots: u32,
        excuse: Option<String>,
    ) {
        let member = self.roster.hear(worker, self.now);
        if member.ready {
            return;
        }
        member.excuse = excuse;
        self.roster.admit(worker, seats, code, slots);
        let seats: BTreeSet<_> = seats.iter().collect();
        let observed = self.state.mail.iter().filter(|mail| {
            self.state.wiring.observers(&mail.message.cause_by, &mail.message.send_to).any(|seat| seats.contains(&seat))
        });
        self.effects.extend(observed.cloned().map(Effect::Mail));
    }

    /// Tells the user of roles that have had no worker for two pulses in a row.
    fn report_unserved(&mut self) {
        const NAMED: usize = 5;
        let seats = self.roster.unserved();
        if seats != self.unserved.0 {
            self.unserved = (seats, false);
        } else if !seats.is_empty() && !std::mem::replace(&mut self.unserved.1, true) {
            let names: Vec<&str> = seats
                .iter()
                .take(NAMED)
                .map(|lane| &**self.roster.guest_of(*lane).unwrap_or_else(|| &self.state.role(*lane).name))
                .collect();
            let mut notice = format!("waiting for a worker that serves {}", names.join(", "));
            if seats.len() > NAMED {
                notice = format!("{notice} and {} more roles", seats.len() - NAMED);
            }
            self.notify(match self.roster.members.values().find_map(|member| member.excuse.as_ref()) {
                Some(excuse) => format!("{notice}; one that is there cannot serve {excuse}"),
                None if seats.iter().all(|lane| self.roster.guest_of(*lane).is_some()) => {
                    format!("{notice}; start the program that has that code")
                }
                None => format!("{notice}; start one with `callboard worker --nats …`"),
            });
        }
    }
}
