//! The folder that receives a run's files. All writes go through a handle to it, so none can land outside.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use cap_std::fs::Dir;

use crate::protocol::{Digest, FilePath, RunId};

/// What a run keeps for itself inside its folder.
const PRIVATE: &str = ".callboard";
/// In [`PRIVATE`], the id of the run that the folder belongs to.
const OWNER: &str = "run";
/// Added to the name of a run's version of a file that the user has changed.
const BESIDE: &str = "callboard-new";

/// Why a folder cannot take a run's files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// It holds something already.
    #[error("{} is not empty; give --out a new or empty folder", .0.display())]
    NotEmpty(PathBuf),
    /// It holds another run.
    #[error("{0} is not empty: it holds a run, which `callboard resume {0}` continues")]
    Taken(String),
    /// The system refused.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

#[derive(Debug)]
pub(crate) struct Workspace {
    pub(crate) path: PathBuf,
    root: Dir,
}

pub(crate) fn private_folder(folder: &Path) -> PathBuf {
    folder.join(PRIVATE)
}

/// The run that `folder` belongs to.
pub(crate) fn owner(folder: &Path) -> Option<RunId> {
    fs::read_to_string(private_folder(folder).join(OWNER)).ok()?.parse().ok()
}

/// Whether `run` may have `folder`, without touching it.
pub(crate) fn check(folder: &Path, run: RunId) -> Result<(), FolderError> {
    match (owner(folder), fs::read_dir(folder).map(|mut entries| entries.next())) {
        (Some(owner), _) if owner == run => Ok(()),
        (Some(_), _) => Err(FolderError::Taken(folder.display().to_string())),
        (None, Ok(Some(_))) => Err(FolderError::NotEmpty(folder.into())),
        (None, Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(FolderError::Io(folder.into(), error)),
        (None, _) => Ok(()),
    }
}

/// A new folder in the current one, named after the first words of `idea`.
pub(crate) fn create_named_after(idea: &str) -> Result<PathBuf, FolderError> {
    let mut name = String::new();
    for word in idea.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(6) {
        name.extend((!name.is_empty()).then_some('-').into_iter().chain(word.to_lowercase().chars()));
    }
    let name = Some(name[..name.floor_char_boundary(48)].trim_end_matches('-'))
        .filter(|name| !name.is_empty())
        .unwrap_or("run");
    let mut folder = PathBuf::from(name);
    for number in 2.. {
        match fs::create_dir(&folder) {
            Ok(()) => break,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => folder = format!("{name}-{number}").into(),
            Err(error) => return Err(FolderError::Io(folder, error)),
        }
    }
    Ok(folder)
}

impl Workspace {
    /// Makes `folder` the run's, unless it is already. It must be new or empty.
    pub(crate) fn claim(folder: &Path, run: RunId) -> Result<Self, FolderError> {
        check(folder, run)?;
        let open = || {
            if owner(folder).is_none() {
                let private = private_folder(folder);
                fs::create_dir_all(folder)?;
                // Not `create_dir_all`: of two runs that are given one folder at the same moment, one must fail.
                let mut builder = fs::DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                builder.create(&private)?;
                fs::write(private.join(OWNER), run.to_string())?;
                fs::write(private.join(".gitignore"), "*\n")?;
            }
            Ok(Self {
                path: std::path::absolute(folder)?,
                root: Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
            })
        };
        open().map_err(|error| FolderError::Io(folder.into(), error))
    }

    /// Brings a file up to date, in one step. One that holds anything but a version that `is_ours` was changed by
    /// the user: it is left alone, and this returns false.
    pub(crate) fn update(
        &self,
        path: &FilePath,
        content: &Bytes,
        is_ours: impl Fn(&Digest) -> bool,
    ) -> Result<bool, FolderError> {
        match self.root.read(&**path) {
            Ok(found) if found == *content => Ok(true),
            // An empty file is what a power cut leaves of one that was not synced.
            Ok(found) if !found.is_empty() && !is_ours(&Digest::of_bytes(&found)) => Ok(false),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(FolderError::Io(self.path.join(&**path), error))
            }
            _ => self.replace(path, content).map(|()| true),
        }
    }

    /// Writes a version next to the user's own, and returns its path.
    pub(crate) fn put_beside(&self, path: &FilePath, content: &Bytes) -> Result<String, FolderError> {
        let beside = format!("{path}.{BESIDE}");
        self.replace(&beside, content).map(|()| beside)
    }

    fn replace(&self, path: &str, content: &[u8]) -> Result<(), FolderError> {
        let draft = format!("{PRIVATE}/draft-{}", std::process::id());
        let write = || {
            self.root.create_dir_all(path.rsplit_once('/').map_or(".", |(folder, _)| folder))?;
            self.root.write(&draft, content)?;
            self.root.rename(&draft, &self.root, path)
        };
        write().map_err(|error| FolderError::Io(self.path.join(path), error))
    }
}
