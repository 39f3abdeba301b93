//! What the journal says about one graph of jobs: which are done, and which files each of them sees.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use crate::protocol::{Digest, FilePath, Graph, JobId, JobResult, JobSpec, WorkId, Writes};

#[derive(Debug)]
pub(super) struct GraphState {
    pub(super) owner: WorkId,
    pub(super) graph: Arc<Graph>,
    pub(super) outputs: Vec<Option<Arc<Value>>>,
    /// Each path's versions. Every writer comes after the one before it, or it would not have committed.
    versions: BTreeMap<FilePath, Vec<(u32, Digest)>>,
}

impl GraphState {
    pub(super) fn new(owner: WorkId, graph: Arc<Graph>) -> Self {
        Self { owner, outputs: vec![None; graph.jobs.len()], graph, versions: BTreeMap::new() }
    }

    pub(super) fn job(&self, index: u32) -> &JobSpec {
        &self.graph.jobs[index as usize]
    }

    /// The job at `job`, which is in this graph, as a piece of work.
    pub(super) fn work(&self, job: JobId) -> WorkId {
        WorkId { job: Some(job), seat: self.job(job.index).seat.unwrap_or(self.owner.seat), ..self.owner }
    }

    pub(super) fn is_done(&self, index: u32) -> bool {
        self.outputs.get(index as usize).is_some_and(Option::is_some)
    }

    pub(super) fn finish(&mut self, index: u32, result: &JobResult) {
        let Some(output) = self.outputs.get_mut(index as usize) else { return };
        *output = Some(result.output.clone());
        for (path, digest) in &result.files.paths {
            self.versions.entry(path.clone()).or_default().push((index, *digest));
        }
    }

    /// Why the job at `index` cannot commit `writes`.
    pub(super) fn objection(&self, index: u32, writes: &Writes) -> Option<String> {
        writes.paths.keys().find_map(|path| {
            let &(other, _) = self.versions.get(path)?.last().filter(|(other, _)| !self.follows(index, *other))?;
            let (first, second) = (&self.job(index.min(other)).id, &self.job(index.max(other)).id);
            Some(format!("the jobs `{first}` and `{second}` both write {path}, and neither comes after the other"))
        })
    }

    /// The version of `path` that the job at `index` sees, if it is not the one that the graph's owner began with.
    pub(super) fn seen_by(&self, index: u32, path: &FilePath) -> Option<Digest> {
        let written =
            self.versions.get(path).into_iter().flatten().rev().find(|(writer, _)| self.follows(index, *writer));
        written.map(|(_, digest)| *digest).or_else(|| self.graph.files.paths.get(path).copied())
    }

    /// The last version of each path that the jobs wrote.
    pub(super) fn written(&self) -> BTreeMap<FilePath, Digest> {
        self.versions.iter().filter_map(|(path, versions)| Some((path.clone(), versions.last()?.1))).collect()
    }

    /// Whether `later` comes after `earlier`, directly or not.
    fn follows(&self, later: u32, earlier: u32) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![later]);
        while let Some(index) = pending.pop() {
            let after = &self.job(index).after;
            if after.contains(&earlier) {
                return true;
            }
            pending.extend(after.iter().filter(|index| seen.insert(**index)));
        }
        false
    }
}
