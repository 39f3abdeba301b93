//! Handing out work, taking it back, and telling a replica what it lacks in order to do it.

use std::{collections::BTreeMap, sync::Arc};

use super::{Coordinator, Note, Phase, roster::Assignment};
use crate::{
    event::{Activity, ActivityId, Event},
    message::Name,
    protocol::{Digest, FilePath, JobId, JobOrder, Lease, Order, Prior, Recall, Recalled, Response, ToWorker, WorkId},
};

/// About how much text one answer to a recall holds.
const PAGE_BYTES: usize = 2 << 20;

impl Coordinator {
    pub(super) fn dispatch(&mut self) {
        while matches!(self.phase, Phase::Running)
            && let Some(lease) = self.roster.assign(self.now)
        {
            self.send_order(lease);
            self.show_busy(self.roster.leases[&lease].work, None);
        }
    }

    pub(super) fn send_order(&mut self, lease: Lease) {
        let Some(assignment) = self.roster.leases.get_mut(&lease) else { return };
        assignment.sent = self.now;
        let (work, worker) = (assignment.work, assignment.worker);
        let memory = &self.state.memories[work.seat as usize];
        let order = Order {
            lease,
            work,
            history: memory.history.len() as u32,
            news: memory.news.len() as u32,
            trace: None,
            previous: self.committed[work.seat as usize],
            job: work.job.map(|job| Arc::new(self.job_order(job))),
        };
        self.tell(worker, ToWorker::Order(order));
    }

    fn job_order(&self, job: JobId) -> JobOrder {
        let state = &self.state.graphs[job.graph as usize];
        let spec = state.job(job.index).clone();
        let prior = |&index: &u32| {
            Some(Prior { id: state.job(index).id.clone(), output: state.outputs[index as usize].clone()? })
        };
        let after = spec.after.iter().filter_map(prior).collect();
        let is_own = spec.seat.is_none();
        JobOrder {
            action: if is_own { state.graph.action } else { 0 },
            has_earlier: is_own && !state.graph.earlier.is_empty(),
            spec,
            after,
            feedback: state.graph.feedback.clone(),
        }
    }

    pub(super) fn show_busy(&mut self, work: WorkId, action: Option<Name>) {
        let job = work.job.map(|job| self.state.graphs[job.graph as usize].job(job.index).id.clone());
        let role = self.state.role(work.seat).name.clone();
        self.emit(Event::Busy(Activity { id: ActivityId(work), round: work.round, role, action, job }));
    }

    /// Ends a lease, and gives its work if it was still current.
    pub(super) fn release(&mut self, lease: Lease) -> Option<WorkId> {
        let work = self.roster.release(lease)?.work;
        self.emit(Event::Rested(ActivityId(work)));
        Some(work)
    }

    /// Takes work away from a live worker. This never wastes a call: one in flight runs on and is recorded, and the
    /// next attempt waits for it.
    pub(super) fn revoke(&mut self, lease: Lease) -> Option<WorkId> {
        let worker = self.roster.leases.get(&lease)?.worker;
        self.tell(worker, ToWorker::Revoke(lease));
        self.release(lease)
    }

    pub(super) fn revoke_where(&mut self, wanted: impl Fn(&Assignment) -> bool) {
        for lease in self.roster.leases_where(wanted) {
            self.revoke(lease);
        }
    }

    pub(super) fn reassign(&mut self, lease: Lease) {
        if let Some(work) = self.revoke(lease) {
            self.note(|_| Note::Reassigned(work.seat));
            self.roster.enqueue(work);
            self.dispatch();
        }
    }

    pub(super) fn recall(&self, recall: Recall) -> Response {
        let memory = self.state.memories.get(recall.seat as usize).filter(|_| recall.round == self.state.round);
        let Some((memory, missing)) =
            memory.and_then(|memory| Some((memory, memory.history.get(recall.from as usize..)?)))
        else {
            return Response::Stale;
        };
        let mut bytes = 0;
        let page = missing.iter().take_while(|message| {
            let fits = bytes < PAGE_BYTES;
            bytes += message.content.len() + 100;
            fits
        });
        let history: Vec<_> = page.cloned().collect();
        let last = history.len() == missing.len();
        let graph = recall.graph.and_then(|graph| self.state.graphs.get(graph as usize)).filter(|_| last);
        let earlier = graph.map(|state| state.graph.earlier.clone());
        Response::Recalled(Recalled { history, news: last.then(|| memory.news.clone()), earlier })
    }

    /// Every file that `work` could [read](Self::read).
    pub(super) fn list(&self, work: WorkId) -> BTreeMap<FilePath, Digest> {
        let Some(job) = work.job else { return self.state.files.manifest.clone() };
        let graph = &self.state.graphs[job.graph as usize];
        let paths = graph.written().into_keys().chain(graph.graph.files.paths.keys().cloned());
        let mut files = self.list(graph.owner);
        files.extend(paths.filter_map(|path| graph.seen_by(job.index, &path).map(|digest| (path, digest))));
        files
    }

    /// Work sees the files of the jobs that it comes after, then those of what submitted it, then the round's opening.
    pub(super) fn read(&self, mut work: WorkId, path: &FilePath, mut digest: Option<Digest>) -> Response {
        while let (None, Some(job)) = (digest, work.job) {
            let graph = &self.state.graphs[job.graph as usize];
            (digest, work) = (graph.seen_by(job.index, path), graph.owner);
        }
        let files = &self.state.files;
        Response::File(digest.or_else(|| files.digest(path)).and_then(|digest| files.content(&digest)).cloned())
    }
}
