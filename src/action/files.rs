//! The run's files, as one turn or job sees them.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{ActionError, Context, work::stale};
use crate::{
    message::MAX_TEXT,
    protocol::{Digest, FilePath, Request, Response},
};

impl Context {
    /// Writes one of the run's files. It commits when the round ends, and until then only this work, its jobs and the
    /// jobs that come after it see it.
    ///
    /// # Errors
    /// When the path is empty or absolute, leaves the run's folder, or enters `.git` or `.callboard`.
    pub fn write(&self, path: &str, content: impl Into<Vec<u8>>) -> Result<(), ActionError> {
        let (path, content) = (FilePath::new(path).map_err(ActionError::new)?, content.into());
        if content.len() > MAX_TEXT {
            return Err(ActionError::new(format!("{path} is larger than {} MiB", MAX_TEXT >> 20)));
        }
        self.work.scratch.lock().files.insert(path, content.into());
        Ok(())
    }

    /// A path as [`write`](Self::write) would take it, without its `./` and doubled slashes.
    ///
    /// # Errors
    /// With why `write` would refuse it, in words that a model which chose the path can act on.
    pub fn check_path(path: &str) -> Result<String, String> {
        FilePath::new(path).map(|path| path.to_string())
    }

    /// Reads one of the run's files as text, or gives `None` if there is no such file.
    ///
    /// # Errors
    /// When the path is not one that could be written, or the file is not UTF-8.
    pub async fn read(&self, path: &str) -> Result<Option<String>, ActionError> {
        let text = self.read_bytes(path).await?.map(String::from_utf8).transpose();
        text.map_err(|_| ActionError::new(format!("{path} is not UTF-8")))
    }

    /// The same for a file of any kind.
    ///
    /// # Errors
    /// When the path is not one that could be written.
    pub async fn read_bytes(&self, path: &str) -> Result<Option<Vec<u8>>, ActionError> {
        Ok(self.fetch(FilePath::new(path).map_err(ActionError::new)?).await?.map(Into::into))
    }

    pub(super) async fn fetch(&self, path: FilePath) -> Result<Option<Bytes>, ActionError> {
        let own = self.work.scratch.lock().files.find(&path);
        self.fetch_version(path, own).await
    }

    /// `own` is what [`Writes::find`](crate::protocol::Writes::find) gives.
    pub(super) async fn fetch_version(
        &self,
        path: FilePath,
        (digest, own): (Option<Digest>, Option<Bytes>),
    ) -> Result<Option<Bytes>, ActionError> {
        Ok(match own {
            Some(content) => Some(content),
            None => match self.work.stage.request(Request::Read { lease: self.work.lease, path, digest }).await.1 {
                Response::File(content) => content,
                _ => return Err(stale()),
            },
        })
    }

    /// The paths of the files that this work sees, in order.
    ///
    /// # Errors
    /// When the run is stopping.
    pub async fn files(&self) -> Result<Vec<String>, ActionError> {
        Ok(self.manifest().await?.into_keys().map(|path| path.to_string()).collect())
    }

    pub(super) async fn manifest(&self) -> Result<BTreeMap<FilePath, Digest>, ActionError> {
        let (_, Response::Files(mut manifest)) =
            self.work.stage.request(Request::List { lease: self.work.lease }).await
        else {
            return Err(stale());
        };
        manifest.extend(self.work.scratch.lock().files.paths.clone());
        Ok(manifest)
    }
}
