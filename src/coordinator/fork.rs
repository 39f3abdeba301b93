//! What a new run takes over from an old one.

use std::sync::Arc;

use super::State;
use crate::{
    budget::Worth,
    protocol::{Origin, Record, StepKey, StepValue, TurnResult, WorkId, Writes},
};

impl Origin {
    pub(super) fn of(work: WorkId, key: StepKey) -> Self {
        Self {
            request: key.request,
            round: work.round,
            job: work.job.map(|job| job.index),
            occurrence: key.occurrence,
            serial: 0,
            worth: Worth::default(),
        }
    }
}

/// Reads an old run's journal, and gathers the records with which a fork of it begins: the turns of the rounds before
/// `round`, as they were, and every later step, for reuse. The fork then needs nothing more from the old run.
#[derive(Debug)]
pub(crate) struct Inheritance {
    round: u32,
    kept: Vec<Record>,
    steps: Vec<(Origin, StepValue)>,
}

impl Inheritance {
    pub(crate) fn from_round(round: u32) -> Self {
        Self { round, kept: Vec::new(), steps: Vec::new() }
    }

    /// Takes each record after the first, with the state just before it is applied.
    pub(crate) fn read(&mut self, state: &State, record: &Record) {
        match record {
            Record::TurnDone { role, result, .. } if state.round < self.round && result.files.is_empty() => {
                self.kept.push(Record::TurnDone { shift: None, role: role.clone(), result: result.clone() });
            }
            Record::TurnDone { role, result, .. } if state.round < self.round => {
                // The contents that jobs wrote are in records which the fork does not keep.
                let content =
                    |digest| Some((digest, result.files.blobs.get(&digest).or(state.files.content(&digest))?.clone()));
                let blobs = result.files.paths.values().copied().filter_map(content).collect();
                let files = Writes { paths: result.files.paths.clone(), blobs };
                self.kept.push(Record::TurnDone {
                    shift: None,
                    role: role.clone(),
                    result: Arc::new(TurnResult { files, ..(**result).clone() }),
                });
            }

            Record::RoundClosed { .. } => {
                self.gather(state);
                self.kept.extend((state.round < self.round).then(|| record.clone()));
            }
            Record::Kept { origin, value } => self.steps.push((*origin, value.clone())),
            Record::Imported(_) | Record::Said { .. } => self.kept.push(record.clone()),
            _ => {}
        }
    }

    /// Takes the old run's last state.
    pub(crate) fn into_records(mut self, state: &State) -> Vec<Record> {
        self.gather(state);
        let doubtful =
            state.unsettled.values().filter(|step| step.once && !state.steps.contains_key(&(step.work, step.key)));
        self.steps.extend(doubtful.map(|step| (Origin::of(step.work, step.key), StepValue::InDoubt)));
        // What the old run inherited and never used belongs to no round of its own, so it is always on offer.
        let behind_kept_round = self.steps.iter().map(|(origin, _)| origin.round < self.round).collect::<Vec<_>>();
        self.steps.extend(state.inherited.iter().map(|(origin, value)| (*origin, value.clone())));
        let steps = self.steps.into_iter().enumerate().map(|(serial, (origin, value))| {
            let origin = Origin { serial: serial as u64, ..origin };
            if behind_kept_round.get(serial) == Some(&true) {
                Record::Kept { origin, value }
            } else {
                Record::Inherited { origin, value }
            }
        });
        self.kept.into_iter().chain(steps).collect()
    }

    fn gather(&mut self, state: &State) {
        let mut steps: Vec<_> = state.steps.iter().collect();
        steps.sort_unstable_by_key(|(step, _)| **step);
        let origin = |work, key| Origin {
            worth: state.worths.get(&(work, key)).copied().unwrap_or_default(),
            ..Origin::of(work, key)
        };
        self.steps.extend(steps.into_iter().map(|(&(work, key), value)| (origin(work, key), value.clone())));
    }
}
