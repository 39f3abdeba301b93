//! Keeping a run's chronicle up to date, from any process.

use std::{cell::RefCell, fmt, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tokio::sync::oneshot;

use super::{
    Error, RunRef, Runtime, Status,
    store::{Found, aside, fold_onto},
};
use crate::{
    coordinator::{Chronicle, State},
    event::Summary,
    journal::JournalError,
    team::Team,
};

/// How long the journal's last records are given to arrive, before a run with no coordinator is taken to have crashed.
const LAG: Duration = Duration::from_millis(150);

type Folds = Arc<RwLock<(Option<State>, Chronicle)>>;

/// A run's [`Chronicle`], which follows its journal for as long as this is kept.
pub struct Inspection {
    folds: Folds,
    team: Arc<Team>,
    found: Found,
    runtime: Runtime,
    /// Closed when the journal can no longer be read.
    following: oneshot::Sender<()>,
}

impl fmt::Debug for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inspection").field(&self.found.run).finish()
    }
}

impl Inspection {
    /// Looks at the chronicle, which does not grow meanwhile.
    pub fn read<T>(&self, look: impl FnOnce(&Chronicle) -> T) -> T {
        look(&self.folds.read().1)
    }

    /// The run's team.
    #[must_use]
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// False once the run has been deleted, or its journal could not be read.
    #[must_use]
    pub fn is_current(&self) -> bool {
        !self.following.is_closed()
    }

    /// As [`Runtime::status`], without reading the journal again.
    ///
    /// # Errors
    /// When the runtime's thread has died.
    pub async fn status(&self) -> Result<Status, Error> {
        let (found, folds) = (self.found.clone(), self.folds.clone());
        let live = self.runtime.on_thread(async move |site| Ok(site.is_live(&found).await)).await?;
        if !live && folds.read().0.as_ref().is_some_and(|state| state.ending.is_none()) {
            tokio::time::sleep(LAG).await;
        }
        let summary = folds.read().0.as_ref().ok_or(Error::Stopped)?.summary();
        Ok(Status {
            live: live && summary.reason.is_none(),
            summary: Summary { out: self.found.folder.clone(), ..summary },
        })
    }
}

impl Runtime {
    /// Opens a run, live or finished, to be looked into.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn inspect(&self, run: RunRef) -> Result<Inspection, Error> {
        let (runtime, folds, (following, dropped)) = (self.clone(), Folds::default(), oneshot::channel());
        self.on_thread(async move |site| {
            let found = site.find(&run)?;
            let (bytes, mut tail) = site.tail(&found).await?;
            let (mut sound, shared) = (take_in(folds.clone(), bytes).await?, folds.clone());
            let follow = async move {
                while let Ok(bytes) = tail.after(sound).await
                    && let Ok(more) = take_in(shared.clone(), bytes).await
                {
                    sound = more;
                }
            };
            actix::spawn(async move { drop(futures::future::select(Box::pin(follow), dropped).await) });
            let team = folds.read().0.as_ref().map(|state| state.charter.team.clone());
            let team = team.ok_or_else(|| JournalError::Missing(run.to_string()))?;
            Ok(Inspection { folds, team, found, runtime, following })
        })
        .await
    }
}

async fn take_in(folds: Folds, bytes: Vec<u8>) -> Result<usize, Error> {
    aside(move || {
        let (state, chronicle) = &mut *folds.write();
        let chronicle = RefCell::new(chronicle);
        let before = |state: &_, record: &_| chronicle.borrow_mut().before(state, record);
        Ok(fold_onto(state, &bytes, before, |state, record| chronicle.borrow_mut().after(state, record))?)
    })
    .await
}
