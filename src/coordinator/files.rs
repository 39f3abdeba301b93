//! A run's files: contents by digest, the committed manifest, and the open round's writes.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use crate::{
    message::Name,
    protocol::{Digest, FilePath, Writes},
};

#[derive(Debug, Default)]
pub(crate) struct Files {
    blobs: HashMap<Digest, Bytes>,
    manifest: BTreeMap<FilePath, Digest>,
    /// With the role that wrote each.
    staged: BTreeMap<FilePath, (Name, Digest)>,
}

impl Files {
    pub(super) fn store(&mut self, writes: &Writes) {
        self.blobs.extend(writes.blobs.iter().map(|(digest, content)| (*digest, content.clone())));
    }

    pub(super) fn stage(&mut self, role: &Name, writes: &Writes) {
        self.store(writes);
        self.staged.extend(writes.paths.iter().map(|(path, digest)| (path.clone(), (role.clone(), *digest))));
    }

    pub(super) fn commit(&mut self) {
        self.manifest.extend(std::mem::take(&mut self.staged).into_iter().map(|(path, (_, digest))| (path, digest)));
    }

    /// Why a turn of `role` cannot commit `writes` in this round.
    pub(super) fn objection(&self, role: &Name, writes: &Writes) -> Option<String> {
        writes.paths.keys().find_map(|path| {
            if let Some((other, _)) = self.staged.get(path) {
                let (first, second) = (role.min(other), role.max(other));
                return Some(format!("`{first}` and `{second}` both write {path} in one round"));
            }
            let clash = path
                .clash_in(&self.manifest)
                .or_else(|| path.clash_in(&self.staged))
                .or_else(|| path.clash_in(&writes.paths))?;
            Some(format!("{path} and {clash} cannot both be files, since one is the other's folder"))
        })
    }

    pub(crate) fn content(&self, digest: &Digest) -> Option<&Bytes> {
        self.blobs.get(digest)
    }

    pub(super) fn digest(&self, path: &FilePath) -> Option<Digest> {
        self.manifest.get(path).copied()
    }

    pub(crate) fn committed(&self) -> impl Iterator<Item = (&FilePath, &Bytes)> {
        self.manifest.iter().filter_map(|(path, digest)| Some((path, self.content(digest)?)))
    }

    pub(super) fn staged(&self) -> impl Iterator<Item = (&FilePath, &Bytes)> {
        self.staged.iter().filter_map(|(path, (_, digest))| Some((path, self.content(digest)?)))
    }
}
