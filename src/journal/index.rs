use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::protocol::RunId;

/// The user's runs on this host: a file for each, named by its id, that holds the path of its folder.
#[derive(Clone, Debug)]
pub(crate) struct Index(PathBuf);

impl Index {
    pub(crate) fn under(home: &Path) -> Self {
        Self(home.join("runs"))
    }

    pub(crate) fn add(&self, run: RunId, folder: &Path) -> io::Result<()> {
        let path = folder.to_str().ok_or_else(|| io::Error::other("the folder's path is not UTF-8"))?;
        if self.find(run).as_deref() == Some(folder) {
            return Ok(());
        }
        fs::create_dir_all(&self.0)?;
        fs::write(self.0.join(run.to_string()), path)
    }

    pub(crate) fn find(&self, run: RunId) -> Option<PathBuf> {
        fs::read_to_string(self.0.join(run.to_string())).ok().map(PathBuf::from)
    }

    pub(crate) fn runs(&self) -> Vec<RunId> {
        fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// An entry that stays behind points at no run, and is passed over.
    pub(crate) fn remove(&self, run: RunId) {
        let _ = fs::remove_file(self.0.join(run.to_string()));
    }
}
