//! Which run a folder belongs to: naming one, checking it, and giving it up.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{EARLIER, FolderError, OWNER, PRIVATE, RECORDS};
use crate::protocol::RunId;

pub(crate) fn private_folder(folder: &Path) -> PathBuf {
    folder.join(PRIVATE)
}

/// The run that `folder` belongs to.
pub(crate) fn owner(folder: &Path) -> Option<RunId> {
    fs::read_to_string(private_folder(folder).join(OWNER)).ok()?.parse().ok()
}

/// Whether `run` may have `folder`, without touching it.
pub(crate) fn check(folder: &Path, run: RunId) -> Result<(), FolderError> {
    let shelves = folder.parent().filter(|shelves| shelves.ends_with(Path::new(PRIVATE).join(EARLIER)));
    if let Some(project) = shelves.and_then(|shelves| shelves.ancestors().nth(2)) {
        return Err(FolderError::Superseded(project.into()));
    }
    match (owner(folder), fs::read_dir(folder).map(|mut entries| entries.next())) {
        (Some(owner), _) if owner == run => Ok(()),
        (Some(_), _) => Err(FolderError::Taken(folder.display().to_string())),
        (None, Ok(Some(_))) => Err(FolderError::NotEmpty(folder.into())),
        (None, Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(FolderError::Io(folder.into(), error)),
        (None, _) => Ok(()),
    }
}

/// Deletes a run's own files from its private folder. Those of the project's earlier runs stay.
pub(crate) fn release(private: &Path) -> Result<(), FolderError> {
    let removed = if private.join(EARLIER).exists() {
        RECORDS.iter().map(|name| private.join(name)).filter(|file| file.exists()).try_for_each(fs::remove_file)
    } else {
        fs::remove_dir_all(private)
    };
    removed.map_err(|error| FolderError::Io(private.into(), error))
}

pub(crate) fn discard(folder: &Path) -> Result<(), FolderError> {
    fs::remove_dir_all(folder).map_err(|error| FolderError::Io(folder.into(), error))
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
