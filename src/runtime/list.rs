//! Looking at runs, without changing any.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use bytes::Bytes;

use super::{Error, RunRef, Runtime, site::Site, store::Found};
use crate::{event::Summary, journal::FileJournal, message::Message, protocol::RunId, workspace};

/// Where a run stands, and whether a process is running it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// What its journal says.
    pub summary: Summary,
    /// Whether it has a coordinator. A run that has none and has not stopped has crashed.
    pub live: bool,
}

/// What a run's journal said when it had this length.
#[derive(Clone)]
pub(super) struct Known {
    length: u64,
    summary: Arc<Summary>,
    awaits_a_server: bool,
}

impl Runtime {
    /// Every published message, by round and in team order. The run may be live or interrupted.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn history(&self, run: RunRef) -> Result<Vec<Arc<Message>>, Error> {
        self.on_thread(async move |site| Ok(site.state(&site.find(&run)?).await?.history().cloned().collect())).await
    }

    /// The files that a run has written in its complete rounds, by path. They come from its journal.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn files(&self, run: RunRef) -> Result<BTreeMap<String, Bytes>, Error> {
        self.on_thread(async move |site| {
            let state = site.state(&site.find(&run)?).await?;
            Ok(state.files.committed().map(|(path, content)| (path.to_string(), content.clone())).collect())
        })
        .await
    }

    /// Where a run stands.
    ///
    /// # Errors
    /// When the run is not there, or its journal cannot be read.
    pub async fn status(&self, run: RunRef) -> Result<Status, Error> {
        self.on_thread(async move |site| site.status(&site.find(&run)?).await).await
    }

    /// Whether a run has begun in `folder`. A crash can leave a folder that was claimed for one which never did.
    ///
    /// # Errors
    /// When its journal cannot be read.
    pub async fn has_begun(&self, folder: &Path) -> Result<bool, Error> {
        let (private, folder) = (workspace::private_folder(folder), folder.to_owned());
        self.on_thread(async move |site| {
            if workspace::owner(&folder).is_none() || (site.remote().is_none() && !FileJournal::exists(&private)) {
                return Ok(false);
            }
            Ok(!site.bytes(&site.find(&RunRef::Folder(folder))?).await?.is_empty())
        })
        .await
    }

    /// The runs on the server, or the user's embedded runs on this host, oldest first.
    ///
    /// # Errors
    /// When the server cannot list them. A run that cannot be read comes with its own error.
    pub async fn runs(&self) -> Result<Vec<(RunId, Result<Status, Error>)>, Error> {
        self.runs_before(None, usize::MAX).await
    }

    /// The latest `most` of those that began before the run `before`.
    ///
    /// # Errors
    /// As [`runs`](Self::runs).
    pub async fn runs_before(
        &self,
        before: Option<RunId>,
        most: usize,
    ) -> Result<Vec<(RunId, Result<Status, Error>)>, Error> {
        self.on_thread(async move |site| {
            let (mut runs, mut statuses) = (site.listed().await?, Vec::new());
            runs.retain(|(found, _)| before.is_none_or(|before| found.run < before));
            for (found, length) in &runs[runs.len().saturating_sub(most)..] {
                let status =
                    async { Ok(site.status_from((*site.known(found, *length).await?.summary).clone(), found).await) };
                statuses.push((found.run, status.await));
            }
            Ok(statuses)
        })
        .await
    }

    /// The [served](super::Options::served) runs that are unfinished and that no process is running: their server died
    /// or was shut down. One that was cancelled, or stopped of its own accord, is not among them.
    ///
    /// # Errors
    /// When the server cannot list them.
    pub async fn orphans(&self) -> Result<Vec<Status>, Error> {
        self.on_thread(async move |site| {
            let mut orphans = Vec::new();
            for (found, length) in site.listed().await? {
                let is_settled = site.cached(found.run, length).is_some_and(|known| !known.awaits_a_server);
                if !is_settled
                    && !site.is_live(&found).await
                    && let Ok(Known { summary, awaits_a_server: true, .. }) = site.known(&found, length).await
                {
                    orphans.push(Status { summary: (*summary).clone(), live: false });
                }
            }
            Ok(orphans)
        })
        .await
    }
}

impl Site {
    /// Every run, oldest first, with the length of its journal.
    async fn listed(&self) -> Result<Vec<(Found, u64)>, Error> {
        let runs: BTreeMap<RunId, Option<u64>> = match self.remote() {
            Some(remote) => remote.streams.runs().await?.into_iter().map(|(run, length)| (run, Some(length))).collect(),
            None => self.index.runs().into_iter().map(|run| (run, None)).collect(),
        };
        self.known.borrow_mut().retain(|run, _| runs.contains_key(run));
        let found = |(run, length): (RunId, Option<u64>)| {
            let found = self.find(&run.into()).ok()?;
            let length = length.or_else(|| FileJournal::length(&found.private()).ok())?;
            Some((found, length))
        };
        Ok(runs.into_iter().filter_map(found).collect())
    }

    fn cached(&self, run: RunId, length: u64) -> Option<Known> {
        self.known.borrow().get(&run).filter(|known| known.length == length).cloned()
    }

    async fn known(&self, found: &Found, length: u64) -> Result<Known, Error> {
        if let Some(known) = self.cached(found.run, length) {
            return Ok(known);
        }
        let state = self.state(found).await?;
        let known = Known { length, summary: Arc::new(state.summary()), awaits_a_server: state.awaits_a_server() };
        self.known.borrow_mut().insert(found.run, known.clone());
        Ok(known)
    }

    pub(super) async fn status(&self, found: &Found) -> Result<Status, Error> {
        // A run that ends between the two questions must not look as if it had crashed.
        let mut status = self.status_from(self.state(found).await?.summary(), found).await;
        if !status.live && status.summary.reason.is_none() {
            status = self.status_from(self.state(found).await?.summary(), found).await;
        }
        Ok(status)
    }

    async fn status_from(&self, summary: Summary, found: &Found) -> Status {
        let live = summary.reason.is_none() && self.is_live(found).await;
        Status { summary: Summary { out: found.folder.clone(), ..summary }, live }
    }
}
