//! A run's files: contents by digest, the committed manifest, and the open round's writes.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use crate::{
    message::Name,
    protocol::{Digest, FilePath, Writes},
};

/// A file, before and after it was written.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its path.
    pub path: String,
    before: Option<Bytes>,
    after: Bytes,
}

impl Change {
    pub(crate) fn new(path: &FilePath, before: Option<Bytes>, after: Bytes) -> Self {
        Self { path: path.to_string(), before, after }
    }

    /// As a unified diff.
    #[must_use]
    pub fn diff(&self) -> String {
        let [before, after] = [self.before.as_deref().unwrap_or_default(), &self.after].map(String::from_utf8_lossy);
        let from = if self.before.is_some() { format!("a/{}", self.path) } else { "/dev/null".into() };
        similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .header(&from, &format!("b/{}", self.path))
            .to_string()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Files {
    blobs: HashMap<Digest, Bytes>,
    pub(crate) manifest: BTreeMap<FilePath, Digest>,
    /// The project that the run began with.
    imported: BTreeMap<FilePath, Digest>,
    /// With the role that wrote each.
    staged: BTreeMap<FilePath, (Name, Digest)>,
}

impl Files {
    pub(super) fn store(&mut self, writes: &Writes) {
        self.blobs.extend(writes.blobs.iter().map(|(digest, content)| (*digest, content.clone())));
    }

    pub(super) fn import(&mut self, project: &Writes) {
        self.store(project);
        (self.manifest, self.imported) = (project.paths.clone(), project.paths.clone());
    }

    /// The version of `path` that the run began with.
    pub(crate) fn original(&self, path: &FilePath) -> Option<Digest> {
        self.imported.get(path).copied()
    }

    pub(crate) fn is_a_project(&self) -> bool {
        !self.imported.is_empty()
    }

    pub(super) fn diff(&self) -> Option<String> {
        let of_file = |file| self.change(&self.imported, file).diff();
        self.is_a_project().then(|| self.committed().map(of_file).collect())
    }

    /// What the open round has done so far.
    pub(super) fn changes(&self) -> Vec<Change> {
        self.staged().map(|file| self.change(&self.manifest, file)).collect()
    }

    fn change(&self, base: &BTreeMap<FilePath, Digest>, (path, after): (&FilePath, &Bytes)) -> Change {
        let before = base.get(path).and_then(|digest| self.content(digest)).cloned();
        Change::new(path, before, after.clone())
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

    pub(super) fn content(&self, digest: &Digest) -> Option<&Bytes> {
        self.blobs.get(digest)
    }

    pub(super) fn digest(&self, path: &FilePath) -> Option<Digest> {
        self.manifest.get(path).copied()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&FilePath, &Bytes)> {
        self.manifest.iter().filter_map(|(path, digest)| Some((path, self.content(digest)?)))
    }

    /// The files that the run has made or changed.
    pub(crate) fn committed(&self) -> impl Iterator<Item = (&FilePath, &Bytes)> {
        self.all().filter(|(path, _)| self.imported.get(*path) != self.manifest.get(*path))
    }

    pub(super) fn staged(&self) -> impl Iterator<Item = (&FilePath, &Bytes)> {
        self.staged.iter().filter_map(|(path, (_, digest))| Some((path, self.content(digest)?)))
    }
}
