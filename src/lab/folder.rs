//! What a study keeps in its folder.

use std::{
    fmt,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Allowance, Study};
use crate::{Error, FolderError, Runtime};

pub(super) const STUDY: &str = "study.json";
pub(super) const LOCK: &str = "lock";
pub(super) const RUNS: &str = "runs";
pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) format: u32,
    pub(super) is_distributed: bool,
    pub(super) allowance: Allowance,
    pub(super) study: Study,
}

impl Kept {
    pub(super) fn read(runtime: &Runtime, folder: &Path) -> Result<Self, Error> {
        let file = folder.join(STUDY);
        let unreadable = |why: &dyn fmt::Display| Error::Usage(format!("cannot read {}: {why}", file.display()));
        let bytes = fs::read(&file).map_err(|error| unreadable(&error))?;
        let kept: Self = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        if kept.format != FORMAT {
            return Err(unreadable(&"it is from a newer callboard"));
        } else if kept.is_distributed != runtime.is_distributed() {
            let how = if kept.is_distributed { "over NATS, so add" } else { "embedded, so leave out" };
            return Err(Error::Usage(format!("it was begun {how} --nats")));
        }
        Ok(kept)
    }
}

pub(super) fn trouble(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| FolderError::Io(path.into(), error).into()
}

pub(super) fn lock(folder: &Path) -> Result<File, Error> {
    let lock = File::create(folder.join(LOCK)).map_err(trouble(folder))?;
    lock.try_lock()
        .map_err(|_| Error::Usage("it is live in another process; Ctrl-C or SIGTERM there stops it".into()))?;
    Ok(lock)
}

pub(super) fn run_folders(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries =
        fs::read_dir(folder.join(RUNS)).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(trouble(folder))?;
    Ok(entries.iter().map(fs::DirEntry::path).filter(|run| run.is_dir()).collect())
}
