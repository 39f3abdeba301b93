use std::{collections::HashMap, sync::Arc};

use parking_lot::{Mutex, MutexGuard};

use super::{Charge, Limits, Spend, Usd};
use crate::{event::Summary, protocol::RunId};

/// One budget for many runs, which this process coordinates. Cheap to clone.
///
/// A call must fit both this and its run's own limits. One that does not waits for the calls in flight in any of the runs.
#[derive(Clone, Debug)]
pub struct Purse(Arc<Mutex<Accounts>>);

#[derive(Debug)]
pub(crate) struct Accounts {
    limits: Limits,
    /// What each run has spent, and whether it has calls in flight.
    runs: HashMap<RunId, (Spend, bool)>,
    total: Spend,
    calling: usize,
}

impl Purse {
    /// With these limits, or else those that one run has by default.
    #[must_use]
    pub fn new(budget: Option<Usd>, unpriced_tokens: Option<u64>) -> Self {
        let usual = Limits::default();
        let limits = Limits { budget, unpriced_tokens: unpriced_tokens.unwrap_or(usual.unpriced_tokens), ..usual };
        Self(Arc::new(Mutex::new(Accounts { limits, runs: HashMap::new(), total: Spend::default(), calling: 0 })))
    }

    /// Counts a run that is not live, such as one of an earlier process. No run is counted twice.
    pub fn count(&self, run: &Summary) {
        self.lock().book(run.run, run.spend, false);
    }

    /// What its runs have spent.
    #[must_use]
    pub fn spend(&self) -> Spend {
        self.lock().total
    }

    /// Its limits.
    #[must_use]
    pub fn limits(&self) -> Limits {
        self.lock().limits
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Accounts> {
        self.0.lock()
    }
}

impl Accounts {
    pub(crate) fn book(&mut self, run: RunId, spend: Spend, is_calling: bool) {
        let (before, was_calling) = self.runs.insert(run, (spend, is_calling)).unwrap_or_default();
        self.total = self.total + spend - before;
        self.calling = self.calling + usize::from(is_calling) - usize::from(was_calling);
    }

    pub(crate) fn admits(&self, charge: Charge) -> bool {
        self.total.admits(charge, &self.limits)
    }

    pub(crate) fn has_calls_in_flight(&self) -> bool {
        self.calling > 0
    }
}
