//! What a coordinator tells of its work, for traces and metrics. None of it changes the run.

use std::collections::BTreeMap;

use super::{Coordinator, Effect};
use crate::{
    budget::{Spend, Usage, Usd},
    protocol::{Ending, Millis},
    team::{ModelName, Seat},
};

/// A turn as one coordinator saw it. One that was open when its run stopped begins again in the next epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct TurnId {
    pub(crate) epoch: u32,
    pub(crate) round: u32,
    pub(crate) seat: Seat,
}

/// A role's turns and jobs. Those that wait for other jobs or for a person are neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) waiting: usize,
    pub(crate) running: usize,
}

#[derive(Debug)]
pub(crate) enum Note {
    /// With each of its turns, and the turns that sent that one's news.
    RoundOpened {
        round: u32,
        turns: Vec<(Seat, Vec<TurnId>)>,
    },
    TurnEnded {
        seat: Seat,
        error: Option<String>,
    },
    Called {
        seat: Seat,
        model: ModelName,
        took: Millis,
        usage: Usage,
        cost: Usd,
    },
    Reassigned(Seat),
    /// A notice of its own. Unlike a worker's, it quotes no prompt or answer.
    Notice(String),
    Load(BTreeMap<Seat, Load>),
    Ended(Ending, Spend),
}

impl Coordinator {
    pub(super) fn note(&mut self, note: impl FnOnce(&Self) -> Note) {
        if self.mode.observed {
            self.effects.push(Effect::Note(Box::new(note(self))));
        }
    }
}
