//! A study's runs. Each is named after what it is asked, so asking again finds it.

use std::{
    collections::HashMap,
    fmt,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{
    Study, Task,
    folder::{FORMAT, Kept, LOCK, RUNS, STUDY, lock, run_folders, trouble},
};
use crate::{Error, Event, FolderError, Options, Purse, Reason, RunId, RunRef, Runtime, Spend, Summary, Team, Usd};

/// What a whole study may spend. Whatever is `None` stays as it was, or has the default of one run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Allowance {
    /// For all its runs together.
    pub budget: Option<Usd>,
    /// The same for tokens on models with no known price.
    pub unpriced_tokens: Option<u64>,
    /// The last round of each run.
    pub rounds: Option<u32>,
}

/// Why a study did not finish. Nothing is lost.
#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// One of its runs stopped, for a reason that is not that row's own.
    #[error("{}", .0.detail.as_deref().unwrap_or(.0.reason.name()))]
    Stopped(Stop),
    /// A run could not be started or read.
    #[error(transparent)]
    Runtime(#[from] Error),
}

/// What stopped a study.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stop {
    /// Why.
    pub reason: Reason,
    /// The same in words, where there is more to say.
    pub detail: Option<String>,
    /// As [`Summary::short_of_tokens`].
    pub short_of_tokens: bool,
}

impl Stop {
    fn new(reason: Reason, detail: Option<String>) -> Self {
        Self { reason, detail, short_of_tokens: false }
    }
}

/// What a study is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// It begins this, which has so many parts.
    Began(&'a str, usize),
    /// One of the parts is done.
    Advanced,
    /// What an optimiser has tried, or a run's notice.
    Note(&'a str),
}

/// A [`Study`] in its folder.
pub struct Lab {
    pub(super) runtime: Runtime,
    folder: PathBuf,
    kept: Kept,
    purse: Purse,
    at_once: usize,
    listener: Box<dyn Fn(Progress<'_>) + Send + Sync>,
    /// Why no more runs are to begin.
    stop: watch::Sender<Option<Stop>>,
    saved: Mutex<HashMap<RunId, Spend>>,
    /// By row, the latest run, which holds or has inherited every step that was taken for that row.
    pub(super) latest: Mutex<HashMap<u64, (RunId, RunRef)>>,
    _lock: File,
}

impl fmt::Debug for Lab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lab").field(&self.folder).finish()
    }
}

/// A finished run.
pub(super) struct Outcome {
    pub(super) run: RunRef,
    pub(super) summary: Summary,
    /// Its last message, or why it has none that counts.
    pub(super) last: Result<std::sync::Arc<crate::Message>, String>,
}

impl Lab {
    /// Sets a study up in a new or empty folder, which keeps its teams and rows as they are now.
    ///
    /// # Errors
    /// When the study or a team has mistakes, or the folder is in use.
    pub async fn create(runtime: Runtime, folder: &Path, study: Study, allowance: Allowance) -> Result<Self, Error> {
        let against = if let Task::Eval { against } = &study.task { against.as_deref() } else { None };
        let options = Options { model: study.model.clone(), budget: allowance.budget, ..Options::default() };
        [&study.team].into_iter().chain(against).try_for_each(|team| runtime.vet(team.clone(), &options))?;
        if let Some(flaw) = study.flaw() {
            return Err(Error::Usage(flaw));
        } else if Self::is_in(folder) {
            return Err(FolderError::Taken(folder.display().to_string()).into());
        } else if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(FolderError::NotEmpty(folder.into()).into());
        }
        fs::create_dir_all(folder.join(RUNS)).map_err(trouble(folder))?;
        let kept = Kept { format: FORMAT, is_distributed: runtime.is_distributed(), allowance, study };
        Self::take_up(runtime, folder, kept).await
    }

    /// Whether `folder` holds a study.
    #[must_use]
    pub fn is_in(folder: &Path) -> bool {
        // A run may well write a file of that name.
        folder.join(STUDY).is_file() && !folder.join(".callboard").exists()
    }

    /// Takes up the study in `folder` again, with what `more` gives as its new totals.
    ///
    /// # Errors
    /// When it cannot be read, another process is at work on it, or it was begun on another kind of runtime.
    pub async fn open(runtime: Runtime, folder: &Path, more: Allowance) -> Result<Self, Error> {
        let mut kept = Kept::read(&runtime, folder)?;
        let old = kept.allowance;
        kept.allowance = Allowance {
            budget: more.budget.or(old.budget),
            unpriced_tokens: more.unpriced_tokens.or(old.unpriced_tokens),
            ..old
        };
        Self::take_up(runtime, folder, kept).await
    }

    async fn take_up(runtime: Runtime, folder: &Path, kept: Kept) -> Result<Self, Error> {
        let lock = lock(folder)?;
        let purse = Purse::new(kept.allowance.budget, kept.allowance.unpriced_tokens);
        for run in run_folders(folder)? {
            if runtime.has_begun(&run).await? {
                purse.count(&runtime.status(RunRef::Folder(run)).await?.summary);
            } else {
                fs::remove_dir_all(&run).map_err(trouble(&run))?;
            }
        }
        let (stop, listener) = (watch::Sender::new(None), Box::new(|_: Progress<'_>| {}));
        let (saved, latest) = Default::default();
        let lab = Self {
            runtime,
            folder: folder.into(),
            kept,
            purse,
            at_once: 16,
            listener,
            stop,
            saved,
            latest,
            _lock: lock,
        };
        lab.write(STUDY, &serde_json::json!(lab.kept).to_string())?;
        Ok(lab)
    }

    /// Deletes the study in `folder` and the journals of its runs for good. Its results, and the files that its runs
    /// made, stay.
    ///
    /// # Errors
    /// As [`open`](Self::open), and when a journal cannot be deleted. It can then be removed again.
    pub async fn remove(runtime: &Runtime, folder: &Path) -> Result<(), Error> {
        let _lock = Kept::read(runtime, folder).and_then(|_| lock(folder))?;
        for run in run_folders(folder)? {
            if runtime.has_begun(&run).await? {
                runtime.remove(RunRef::Folder(run)).await?;
            }
        }
        [STUDY, LOCK].iter().try_for_each(|name| fs::remove_file(folder.join(name))).map_err(trouble(folder))
    }

    /// Sets how many rows are run at once. The default is 16.
    #[must_use]
    pub fn at_once(self, rows: std::num::NonZeroU32) -> Self {
        Self { at_once: rows.get() as usize, ..self }
    }

    /// Has `listener` told how it is going.
    #[must_use]
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Begins nothing more, and stops once the calls in flight are recorded.
    pub fn interrupt(&self) {
        self.stop.send_replace(Some(Stop::new(Reason::Interrupted, None)));
    }

    /// The study.
    #[must_use]
    pub fn study(&self) -> &Study {
        &self.kept.study
    }

    /// The budget that its runs share.
    #[must_use]
    pub fn purse(&self) -> &Purse {
        &self.purse
    }

    pub(super) fn saved(&self) -> Spend {
        self.saved.lock().values().fold(Spend::default(), |sum, saved| sum + *saved)
    }

    pub(super) fn tell(&self, progress: Progress<'_>) {
        (self.listener)(progress);
    }

    /// Whole or not at all.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            io::Write::write_all(&mut draft, text.as_bytes()).and_then(|()| draft.as_file().sync_data())?;
            Ok(draft.persist(self.folder.join(name)).map(drop)?)
        };
        write().map_err(trouble(&self.folder.join(name)))
    }

    pub(super) fn options(&self) -> Options {
        let Allowance { budget, unpriced_tokens, rounds } = self.kept.allowance;
        Options {
            budget,
            unpriced_tokens,
            rounds,
            purse: Some(self.purse.clone()),
            model: self.study().model.clone(),
            ..Options::default()
        }
    }

    /// Does some of `parts` at a time. After an error those that are under way are still waited for.
    pub(super) async fn all<T>(
        &self,
        what: &str,
        parts: Vec<impl Future<Output = Result<T, LabError>>>,
    ) -> Result<Vec<T>, LabError> {
        self.tell(Progress::Began(what, parts.len()));
        let numbered = parts.into_iter().enumerate().map(async |(place, part)| match part.await {
            Ok(done) => {
                self.tell(Progress::Advanced);
                Ok((place, done))
            }
            Err(error) => {
                self.stop
                    .send_modify(|stop| _ = stop.get_or_insert(Stop::new(Reason::Failed, Some(error.to_string()))));
                Err(error)
            }
        });
        let results: Vec<_> = futures::stream::iter(numbered).buffer_unordered(self.at_once).collect().await;
        let mut done = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        done.sort_by_key(|(place, _)| *place);
        Ok(done.into_iter().map(|(_, done)| done).collect())
    }

    /// The run of `team` on `idea`: found, resumed or started. `label` tells it from others of the same.
    pub(super) async fn run(
        &self,
        label: &str,
        team: &Team,
        idea: &str,
        options: Options,
    ) -> Result<Outcome, LabError> {
        let mut stop = self.stop.subscribe();
        if let Some(stop) = stop.borrow_and_update().clone() {
            return Err(LabError::Stopped(stop));
        }
        let name = blake3::hash(serde_json::json!([team, idea]).to_string().as_bytes()).to_hex();
        let folder = self.folder.join(RUNS).join(format!("{label}-{}", &name[..16]));
        let run = RunRef::Folder(folder.clone());
        let is_final =
            |summary: &Summary| matches!(summary.reason, Some(Reason::Idle | Reason::Rounds | Reason::Failed));
        let before = if folder.exists() { Some(self.runtime.status(run.clone()).await?.summary) } else { None };
        let summary = match before {
            Some(summary) if is_final(&summary) => summary,
            before => {
                let mut live = match before {
                    Some(_) => self.runtime.resume(run.clone(), options).await?,
                    None => self.runtime.run(team.clone(), idea, Options { out: Some(folder), ..options }).await?,
                };
                loop {
                    tokio::select! {
                        event = live.next() => match event {
                            Some(Event::Notice(notice)) => self.tell(Progress::Note(&notice)),
                            Some(_) => {}
                            None => break live.finish().await?,
                        },
                        _ = stop.changed() => live.interrupter().interrupt(),
                    }
                }
            }
        };
        self.saved.lock().insert(summary.run, summary.saved);
        let last = match summary.reason {
            Some(Reason::Failed) => Err(summary.detail.clone().or(summary.report.clone()).unwrap_or_default()),
            Some(Reason::Idle | Reason::Rounds) => {
                let last = self.runtime.history(run.clone()).await?.pop().filter(|last| last.round > 0);
                last.ok_or_else(|| "the team said nothing".into())
            }
            Some(Reason::Waiting) => {
                return Err(LabError::Stopped(Stop::new(
                    Reason::Waiting,
                    Some(format!("{run} waits for `callboard answer`")),
                )));
            }
            reason => {
                let Summary { detail, short_of_tokens, .. } = summary;
                return Err(LabError::Stopped(Stop {
                    reason: reason.unwrap_or(Reason::Failed),
                    detail,
                    short_of_tokens,
                }));
            }
        };
        Ok(Outcome { run, summary, last })
    }
}
