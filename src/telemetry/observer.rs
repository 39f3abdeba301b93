//! Turns a coordinator's notes into spans and metrics.

use std::time::{Duration, Instant};

use super::{Count, Meter, Metrics, Side, outline::Outline};
use crate::{
    coordinator::{Load, Note, State},
    protocol::{RunId, TraceParent},
    team::Seat,
};

pub(crate) struct Observer {
    run: RunId,
    outline: Option<Outline>,
    /// By seat.
    meters: Vec<Meter>,
    load: Vec<Count>,
    opened: Instant,
}

impl Observer {
    /// `None` in a process that keeps neither this run's trace nor metrics.
    pub(crate) fn of(state: &State) -> Option<Self> {
        let outline = Outline::begin(state);
        (outline.is_some() || Metrics::are_on()).then(|| {
            let meters: Vec<_> =
                state.charter.team.roles.iter().map(|role| Meter::of(Side::Coordinator, role)).collect();
            for meter in &meters {
                drop((meter.waiting(0), meter.running(0)));
                meter.reassigned(0);
            }
            Self { run: state.charter.run, outline, meters, load: Vec::new(), opened: Instant::now() }
        })
    }

    /// The context of a turn, if the run is traced.
    pub(crate) fn context_of(&self, round: u32, seat: Seat) -> Option<TraceParent> {
        self.outline.as_ref().map(|outline| outline.context_of(round, seat))
    }

    pub(crate) fn take(&mut self, note: Note) {
        let meter = |seat: Seat| &self.meters[seat as usize];
        match note {
            Note::RoundOpened { round, turns } => {
                self.opened = Instant::now();
                if let Some(outline) = &mut self.outline {
                    outline.open_round(round, turns);
                }
            }
            Note::TurnEnded { seat, error } => {
                meter(seat).turn(self.opened.elapsed());
                if let Some(outline) = &mut self.outline {
                    outline.close_turn(seat, error.as_deref().map(|error| ("failed", error)));
                }
            }
            Note::Called { seat, model, took, usage, cost } => {
                meter(seat).call(&model, Duration::from_millis(took), usage, cost);
            }
            Note::Notice(notice) => tracing::info!(run = %self.run, trace_id = self.run.trace_id(), "{notice}"),
            Note::Reassigned(seat) => meter(seat).reassigned(1),
            Note::Load(loads) => {
                self.load.clear();
                for (seat, Load { waiting, running }) in loads {
                    self.load.extend([meter(seat).waiting(waiting), meter(seat).running(running)]);
                }
            }
            Note::Ended(ending, spend) => self.outline.iter_mut().for_each(|outline| outline.end(&ending, spend)),
        }
    }
}
