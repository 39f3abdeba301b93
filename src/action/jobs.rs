//! Splitting an action into jobs, which any replica of its role may take.

use std::{collections::HashMap, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ActionError, Context, answer::to_json, work::stale};
use crate::{
    message::Name,
    protocol::{Graph, JobSpec, Request, Response, Writes},
    team::{Seat, did_you_mean},
};

/// A part of an action's work, as data: which code does it, its input, and the jobs that it comes after.
#[derive(Clone, Debug)]
pub struct Job {
    pub(super) kind: Option<Name>,
    pub(super) seat: Option<Seat>,
    pub(super) id: Name,
    pub(super) input: Value,
    pub(super) after: Vec<Name>,
}

impl Job {
    /// A job for the code that [`Host::job`](crate::Host::job) registered as `kind`. Its `id` is shown to the user,
    /// and is what other jobs name in order to come after it.
    ///
    /// # Errors
    /// When `input` cannot be written as JSON.
    pub fn new(kind: impl Into<Name>, id: impl Into<Name>, input: &impl Serialize) -> Result<Self, ActionError> {
        Ok(Self { kind: Some(kind.into()), seat: None, id: id.into(), input: to_json(input)?, after: Vec::new() })
    }

    /// Has it wait for these jobs. It then sees their outputs and the files that they wrote.
    #[must_use]
    pub fn after<'a>(self, ids: impl IntoIterator<Item = &'a str>) -> Self {
        Self { after: ids.into_iter().map(Name::from).collect(), ..self }
    }

    /// Checks that jobs can be run: that each `after` names exactly one of them, and that none waits for itself.
    ///
    /// # Errors
    /// With what is wrong, in words that a model which planned the jobs can act on.
    pub fn check(jobs: &[Self]) -> Result<(), String> {
        resolve(jobs.to_vec()).map(drop)
    }
}

fn resolve(jobs: Vec<Job>) -> Result<Vec<JobSpec>, String> {
    let mut places: HashMap<Name, Option<u32>> = HashMap::new();
    for (index, job) in (0..).zip(&jobs) {
        places.entry(job.id.clone()).and_modify(|place| *place = None).or_insert(Some(index));
    }
    let specs = jobs.into_iter().map(|Job { kind, seat, id, input, after }| {
        let place = |earlier: &Name| match places.get(earlier) {
            Some(Some(place)) => Ok(*place),
            Some(None) => Err(format!("`{id}` comes after `{earlier}`, and several jobs have that id")),
            None => Err(format!(
                "`{id}` comes after `{earlier}`, which is not in the list{}",
                did_you_mean(earlier, places.keys().map(|id| &**id))
            )),
        };
        let after: indexmap::IndexSet<u32> = after.iter().map(place).collect::<Result<_, _>>()?;
        Ok(JobSpec { kind, seat, id, input, after: after.into_iter().collect() })
    });
    let specs: Vec<JobSpec> = specs.collect::<Result<_, String>>()?;
    Graph::sorted(&specs).map_err(|stuck| {
        let ids: Vec<String> = stuck.iter().take(8).map(|index| format!("`{}`", specs[*index as usize].id)).collect();
        format!("a circle of dependencies keeps {} from ever starting", ids.join(", "))
    })?;
    Ok(specs)
}

impl Context {
    /// Runs jobs, each as soon as those that it comes after are done, and gives their outputs in the order of `jobs`.
    /// The files that they wrote become this work's.
    ///
    /// # Errors
    /// When [`Job::check`] would fail, when a job fails, or when an output is no `T`.
    pub async fn jobs<T: DeserializeOwned>(&self, jobs: impl IntoIterator<Item = Job>) -> Result<Vec<T>, ActionError> {
        let jobs = resolve(jobs.into_iter().collect()).map_err(ActionError::new)?;
        let (work, lease) = (&self.work, self.work.lease);
        let (action, earlier) =
            (self.action.unwrap_or_default() as u32, self.observation.history.tail.clone().unwrap_or_default());
        let files: Writes = work.scratch.lock().files.clone();
        let key = work.key(&("jobs", action, &earlier, &files.paths, &jobs, &self.feedback));
        let graph = Arc::new(Graph { action, earlier, files, jobs, feedback: self.feedback.clone() });
        let response = match work.stage.request(Request::Submit { lease, key, graph: graph.clone() }).await.1 {
            Response::Submitted(number) => {
                work.rest(work.stage.request(Request::Await { lease, graph: number })).await.1
            }
            refusal => refusal,
        };
        match response {
            Response::JobsDone { outputs, files } => {
                let own = &mut work.scratch.lock().files;
                own.blobs.retain(|digest, _| !graph.files.blobs.contains_key(digest));
                own.paths.extend(files);
                Ok(outputs.iter().map(|output| T::deserialize(&**output)).collect::<Result<_, _>>()?)
            }
            Response::JobsFailed(error) => Err(ActionError::blameless(error)),
            _ => Err(stale()),
        }
    }

    /// Within a job, the id and output of each job that it comes directly after.
    ///
    /// # Errors
    /// When an output is no `T`.
    pub fn after<T: DeserializeOwned>(&self) -> Result<Vec<(Name, T)>, ActionError> {
        let priors = self.job.iter().flat_map(|job| &job.after);
        priors.map(|prior| Ok((prior.id.clone(), T::deserialize(&*prior.output)?))).collect()
    }
}
