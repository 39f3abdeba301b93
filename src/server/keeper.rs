//! The runs that this server hosts: taking them up, logging them, adopting orphans, and handing all over at the end.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use axum::http::StatusCode;
use callboard::{Error, Event, Interrupter, JournalError, ModelName, Reason, Run, RunId, RunRef, Runtime, Status};
use tokio::sync::watch;

use super::Problem;

const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// The most runs that a server takes on by request.
const MOST_RUNS: usize = 4_096;

#[derive(Default)]
struct Hosted {
    runs: HashMap<RunId, Interrupter>,
    /// Runs that are being started, which may take as long as a model's download.
    starting: usize,
    is_leaving: bool,
}

#[derive(Clone)]
pub(crate) struct Keeper {
    pub(super) runtime: Runtime,
    /// For a run that names none.
    pub(super) model: Option<ModelName>,
    hosted: Arc<watch::Sender<Hosted>>,
    /// The run that `view` was given, whose folder may have been moved or copied here.
    viewed: Option<(RunId, RunRef)>,
}

impl Keeper {
    pub(crate) fn start(runtime: Runtime, model: Option<ModelName>) -> Self {
        let keeper = Self { runtime, model, hosted: Arc::default(), viewed: None };
        tokio::spawn(keeper.clone().adopt_orphans());
        keeper
    }

    /// One that takes up no run unasked.
    pub(crate) fn viewing(runtime: Runtime, model: Option<ModelName>, viewed: (RunId, RunRef)) -> Self {
        Self { runtime, model, hosted: Arc::default(), viewed: Some(viewed) }
    }

    pub(super) fn find(&self, run: RunId) -> RunRef {
        self.viewed.clone().filter(|(viewed, _)| *viewed == run).map_or(run.into(), |(_, found)| found)
    }

    /// Hosts the run that `starting` gives, also if the client that asked for it has gone by then.
    pub(super) async fn host<F>(&self, starting: impl FnOnce(Runtime) -> F) -> Result<RunId, Problem>
    where
        F: Future<Output = Result<Run, Error>> + Send + 'static,
    {
        match &*self.hosted.borrow() {
            Hosted { is_leaving: true, .. } => {
                return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"));
            }
            Hosted { runs, starting, .. } if runs.len() + starting >= MOST_RUNS => {
                return Err(Problem::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    format!("the server has {MOST_RUNS} live runs already"),
                ));
            }
            _ => {}
        }
        Ok(self.take_up(starting(self.runtime.clone())).await?)
    }

    async fn take_up(
        &self,
        starting: impl Future<Output = Result<Run, Error>> + Send + 'static,
    ) -> Result<RunId, Error> {
        let keeper = self.clone();
        self.hosted.send_modify(|hosted| hosted.starting += 1);
        let task = tokio::spawn(async move {
            let run = starting.await;
            keeper.hosted.send_modify(|hosted| {
                hosted.starting -= 1;
                hosted.runs.extend(run.iter().map(|run| (run.id(), run.interrupter())));
                run.iter().filter(|_| hosted.is_leaving).for_each(|run| run.interrupter().interrupt());
            });
            run.map(|run| (run.id(), tokio::spawn(keeper.see_through(run))).0)
        });
        task.await.map_err(|_| Error::Stopped)?
    }

    async fn see_through(self, mut hosted: Run) {
        let (run, trace_id) = (hosted.id(), hosted.id().trace_id());
        tracing::info!(%run, trace_id, team = &*hosted.opening().team, round = hosted.opening().rounds + 1, "hosting a run");
        while let Some(event) = hosted.next().await {
            match event {
                Event::Question(asked) => tracing::info!(%run, trace_id, role = &*asked.role, "waiting for a person"),
                Event::Message(said) => {
                    tracing::debug!(%run, trace_id, role = &*said.sent_from, round = said.round, "published");
                }
                _ => {}
            }
        }
        if let Ok(summary) = hosted.finish().await {
            // Why an action failed can quote its prompt.
            let detail = summary.detail.filter(|_| summary.reason != Some(Reason::Failed));
            let reason = summary.reason.map(Reason::name);
            tracing::info!(%run, trace_id, reason, detail, "a run stopped");
        }
        self.hosted.send_modify(|hosted| drop(hosted.runs.remove(&run)));
    }

    /// A run that was handed over is adopted at once. One that only fell silent must be so at two scans in a row, since
    /// every run looks that way just after an outage of the bus.
    async fn adopt_orphans(self) {
        let (mut silent, mut refused) = (HashSet::new(), HashSet::new());
        while !self.is_leaving() {
            let before = std::mem::take(&mut silent);
            for Status { summary, .. } in self.runtime.orphans().await.unwrap_or_default() {
                let (run, runtime) = (summary.run, self.runtime.clone());
                silent.insert(run);
                let is_free = |hosted: &Hosted| !hosted.is_leaving && !hosted.runs.contains_key(&run);
                if !is_free(&self.hosted.borrow()) || (summary.reason.is_none() && !before.contains(&run)) {
                    continue;
                }
                match self.take_up(async move { runtime.adopt(run).await }).await {
                    Ok(_) | Err(Error::Journal(JournalError::Busy | JournalError::Fenced)) => {}
                    Err(error) if refused.insert(run) => {
                        tracing::warn!(%run, trace_id = run.trace_id(), "cannot take up an unfinished run: {error}");
                    }
                    Err(_) => {}
                }
            }
            // Servers that scanned in step would all adopt the same run.
            tokio::time::sleep(SCAN_INTERVAL.mul_f64(1.0 + fastrand::f64() / 2.0)).await;
        }
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.hosted.borrow().is_leaving
    }

    /// Interrupts every run, for the next server to adopt. False if some had calls in flight for longer than `grace`.
    pub(crate) async fn stop(&self, grace: Duration) -> bool {
        self.hosted.send_modify(|hosted| {
            hosted.is_leaving = true;
            hosted.runs.values().for_each(Interrupter::interrupt);
        });
        let mut hosted = self.hosted.subscribe();
        let is_empty = hosted.wait_for(|hosted| hosted.runs.is_empty() && hosted.starting == 0);
        tokio::time::timeout(grace, is_empty).await.is_ok()
    }
}
