//! Finding a run's journal, reading it, and becoming its writer, wherever it is kept.

use std::{
    convert::Infallible,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use super::{Error, site::Site};
use crate::{
    coordinator::State,
    journal::{FileJournal, Journal, JournalError, Tail, frame},
    protocol::{Record, RunId},
    workspace,
};

/// A run, by its id or by its folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunRef {
    /// Its id.
    Id(RunId),
    /// The folder that receives its files.
    Folder(PathBuf),
}

impl From<RunId> for RunRef {
    fn from(run: RunId) -> Self {
        Self::Id(run)
    }
}

impl From<&Path> for RunRef {
    fn from(folder: &Path) -> Self {
        Self::Folder(folder.into())
    }
}

/// An id, unless it is not one or a folder has that name.
impl FromStr for RunRef {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.parse().ok().filter(|_| !Path::new(text).is_dir()).map_or_else(|| Self::Folder(text.into()), Self::Id))
    }
}

impl fmt::Display for RunRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(run) => run.fmt(f),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

/// A run that has been found.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub(super) run: RunId,
    /// Its folder on this host. An embedded run always has one.
    pub(super) folder: Option<PathBuf>,
}

impl Found {
    /// Where an embedded run's journal is.
    pub(super) fn private(&self) -> PathBuf {
        workspace::private_folder(self.folder.as_deref().unwrap_or(Path::new("")))
    }
}

impl Site {
    pub(super) fn find(&self, reference: &RunRef) -> Result<Found, Error> {
        let has_journal = |folder: &Path| FileJournal::exists(&workspace::private_folder(folder));
        let found = match reference {
            RunRef::Id(run) => Found {
                run: *run,
                folder: self.index.find(*run).filter(|folder| workspace::owner(folder) == Some(*run)),
            },
            RunRef::Folder(folder) => {
                let run = workspace::owner(folder)
                    .ok_or_else(|| JournalError::Missing(format!("in {}", folder.display())))?;
                // An embedded run that was resumed into another folder has its journal where it began.
                let home = self
                    .index
                    .find(run)
                    .filter(|home| self.remote().is_none() && !has_journal(folder) && has_journal(home));
                Found { run, folder: home.or(Some(folder.clone())) }
            }
        };
        match (self.remote().is_some(), found.folder.is_some(), found.folder.as_deref().is_some_and(has_journal)) {
            (false, false, _) => Err(JournalError::Missing(format!(
                "{reference} on this host; give its folder, or --nats if it ran there"
            ))
            .into()),
            (false, true, false) => {
                Err(Error::Usage(format!("{reference} holds no journal; if the run was made over NATS, add --nats")))
            }
            (true, _, true) => Err(Error::Usage(format!("{reference} is an embedded run; leave out --nats"))),
            _ => Ok(found),
        }
    }

    /// The journal's bytes as they are now. It may be live.
    pub(super) async fn bytes(&self, found: &Found) -> Result<Vec<u8>, Error> {
        Ok(match self.remote() {
            Some(remote) => remote.streams.read(found.run).await?.bytes,
            None => FileJournal::read(&found.private())?,
        })
    }

    /// The same, and what gives the rest.
    pub(super) async fn tail(&self, found: &Found) -> Result<(Vec<u8>, Tail), JournalError> {
        match self.remote() {
            Some(remote) => Tail::of_stream(&remote.streams, found.run).await,
            None => Tail::of_file(found.private()),
        }
    }

    pub(super) async fn state(&self, found: &Found) -> Result<State, Error> {
        let bytes = self.bytes(found).await?;
        aside(move || Ok(fold(&bytes, |_, _| {})?.0)).await
    }

    /// Makes this process the run's only writer. Nothing is changed unless the journal is sound and `approve` agrees.
    pub(super) async fn take_over(
        &self,
        found: &Found,
        approve: impl AsyncFnOnce(&State) -> Result<(), Error>,
    ) -> Result<(Box<dyn Journal>, State), Error> {
        let Some(remote) = self.remote() else {
            let (journal, bytes) = FileJournal::open(&found.private()).await?;
            let (state, sound) = aside(move || fold(&bytes, |_, _| {})).await?;
            approve(&state).await?;
            journal.keep(sound)?;
            return Ok((Box::new(journal), state));
        };
        let mut contents = remote.streams.read(found.run).await?;
        let bytes = std::mem::take(&mut contents.bytes);
        let (mut state, _) = aside(move || whole(fold(&bytes, |_, _| {})?, bytes.len())).await?;
        approve(&state).await?;
        contents.bytes = frame::header();
        let journal = remote.streams.take_over(found.run, &mut contents).await?;
        whole(((), frame::read(&contents.bytes, |record| state.apply(&record))?), contents.bytes.len())?;
        Ok((Box::new(journal), state))
    }
}

/// A stream takes a write whole or not at all, so there a torn tail is damage.
fn whole<T>(read: (T, usize), length: usize) -> Result<(T, usize), Error> {
    if read.1 == length {
        Ok(read)
    } else {
        Err(JournalError::Damaged { at: read.1, cause: "its last record is not whole".into() }.into())
    }
}

/// The state that a journal's bytes give, and how many of them are sound. `before` sees each record but the first.
pub(super) fn fold(bytes: &[u8], before: impl FnMut(&State, &Record)) -> Result<(State, usize), Error> {
    let mut state = None;
    let sound = fold_onto(&mut state, bytes, before, |_, _| {})?;
    Ok((state.ok_or(JournalError::Damaged { at: sound, cause: "it does not say how the run began".into() })?, sound))
}

/// The same for a journal that comes in pieces. `after` sees every record.
pub(super) fn fold_onto(
    state: &mut Option<State>,
    bytes: &[u8],
    mut before: impl FnMut(&State, &Record),
    mut after: impl FnMut(&State, &Record),
) -> Result<usize, JournalError> {
    let mut is_whole = true;
    let sound = frame::read(bytes, |record| {
        is_whole &= state.as_ref().is_none_or(|state| state.admits(&record));
        match state {
            _ if !is_whole => return,
            Some(state) => {
                before(state, &record);
                state.apply(&record);
            }
            None => *state = State::begin(&record),
        }
        state.iter().for_each(|state| after(state, &record));
    })?;
    is_whole.then_some(sound).ok_or(JournalError::Damaged {
        at: sound,
        cause: "a record before this names work that the run does not have".into(),
    })
}

/// Does long work off the actors' thread, where it would hold up other runs.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Stopped)?
}
