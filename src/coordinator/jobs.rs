//! Running a graph of jobs, and handing its results to the work that submitted it.

use std::sync::Arc;

use super::{Coordinator, roster::Wait};
use crate::protocol::{Graph, JobId, JobResult, Lease, Record, Response, Shift, StepKey, Ticket, WorkId};

/// How far a graph has come in this epoch.
#[derive(Debug)]
pub(super) struct Progress {
    dependents: Vec<Vec<u32>>,
    /// For each job, how many of those that it comes after are not done.
    unmet: Vec<usize>,
    /// The jobs that are queued or running. The graph is over when there are none.
    active: usize,
    /// The failed job that stands first in the graph, so that the error does not depend on timing.
    failure: Option<(u32, String)>,
    waiter: Option<(Lease, Ticket)>,
}

impl Coordinator {
    /// Work that runs again submits the same graph under the same key, and finds its finished jobs there.
    pub(super) fn submit(&mut self, owner: WorkId, key: StepKey, graph: Arc<Graph>) -> Response {
        if !self.state.graph_numbers.contains_key(&(owner, key)) {
            if let Some(flaw) = graph.flaw(self.committed.len()) {
                return Response::JobsFailed(flaw.into());
            }
            self.append(Record::Submitted { owner, key, graph });
        }
        let number = self.state.graph_numbers[&(owner, key)];
        if !self.graphs.contains_key(&number) {
            self.start_graph(number);
        }
        Response::Submitted(number)
    }

    fn start_graph(&mut self, number: u32) {
        let state = &self.state.graphs[number as usize];
        self.roster.route(number, state.graph.kind());
        let jobs = &state.graph.jobs;
        let unmet: Vec<usize> =
            jobs.iter().map(|job| job.after.iter().filter(|&&index| !state.is_done(index)).count()).collect();
        let mut active = 0;
        for (index, _) in (0..).zip(&unmet).filter(|&(index, unmet)| *unmet == 0 && !state.is_done(index)) {
            self.roster.enqueue(state.work(JobId { graph: number, index }));
            active += 1;
        }
        self.graphs.insert(
            number,
            Progress { dependents: Graph::dependents(jobs), unmet, active, failure: None, waiter: None },
        );
    }

    pub(super) fn await_graph(&mut self, lease: Lease, ticket: Ticket, number: u32) -> Option<Response> {
        let Some(progress) = self.graphs.get_mut(&number) else { return Some(Response::Stale) };
        if progress.active == 0 {
            return Some(self.results(number));
        }
        progress.waiter = Some((lease, ticket));
        self.roster.set_awaiting(lease, Wait::Jobs(number), true);
        None
    }

    pub(super) fn commit_job(&mut self, work: WorkId, job: JobId, result: JobResult, shift: Shift) {
        if let Some(objection) = self.state.graphs[job.graph as usize].objection(job.index, &result.files) {
            return self.fail_afresh(work, objection);
        }
        self.append(Record::JobDone { job, result, shift });
        let Some(progress) = self.graphs.get_mut(&job.graph) else { return };
        for &index in &progress.dependents[job.index as usize] {
            progress.unmet[index as usize] -= 1;
            if progress.unmet[index as usize] == 0 {
                progress.active += 1;
                self.roster.enqueue(self.state.graphs[job.graph as usize].work(JobId { index, ..job }));
            }
        }
        self.retire(job);
    }

    /// The jobs that do not come after a failed one still run, since `resume` will want their results.
    pub(super) fn fail_job(&mut self, job: JobId, error: &str) {
        let Some(progress) = self.graphs.get_mut(&job.graph) else { return };
        if progress.failure.as_ref().is_none_or(|(first, _)| job.index < *first) {
            let id = &self.state.graphs[job.graph as usize].job(job.index).id;
            progress.failure = Some((job.index, format!("job `{id}`: {error}")));
        }
        self.retire(job);
    }

    fn retire(&mut self, job: JobId) {
        let Some(progress) = self.graphs.get_mut(&job.graph) else { return };
        progress.active -= 1;
        if let Some((lease, ticket)) = progress.waiter.take_if(|_| progress.active == 0) {
            self.roster.set_awaiting(lease, Wait::Jobs(job.graph), false);
            self.respond(ticket, self.results(job.graph));
        }
    }

    fn results(&self, number: u32) -> Response {
        let state = &self.state.graphs[number as usize];
        match &self.graphs[&number].failure {
            Some((_, error)) => Response::JobsFailed(error.clone()),
            None => Response::JobsDone {
                outputs: state.outputs.iter().flatten().cloned().collect(),
                files: state.written(),
            },
        }
    }
}
