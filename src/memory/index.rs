//! One namespace, in memory. Every vector is compared, so each is kept as a [`Meaning`], which is four times shorter.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{Meaning, Recollection, Stored, numbers};
use crate::{
    protocol,
    shelf::{Document, ShelfError},
    team::Memory,
};

/// The vectors of one model and one length, back to back in the order of their entries.
#[derive(Default)]
struct Space {
    /// By id: the memory, its revision, and its vector's length.
    entries: IndexMap<String, (Recollection, u64, f32)>,
    vectors: Vec<i8>,
}

#[derive(Default)]
pub(super) struct Index {
    pub(super) revision: u64,
    spaces: HashMap<(Arc<str>, usize), Space>,
}

impl Index {
    pub(super) fn take(&mut self, Document { id, revision, body }: Document) -> Result<(), ShelfError> {
        for ((_, width), space) in &mut self.spaces {
            if let Some((place, ..)) = space.entries.swap_remove_full(&id) {
                let last = space.vectors.len() - width;
                space.vectors.copy_within(last.., place * width);
                space.vectors.truncate(last);
            }
        }
        let add = |Stored { memory, embedding }| {
            let Meaning { numbers: vector, length } = Meaning::of(&numbers(&embedding));
            let space = self.spaces.entry((memory.model.clone(), vector.len())).or_default();
            if space.entries.insert(id.clone(), (memory, revision, length)).is_none() {
                space.vectors.extend(vector);
            }
        };
        protocol::decode_each(&body, add)
            .map_err(|error| ShelfError::new(format!("the memory {id} is damaged: {error}")))?;
        self.revision = revision;
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = &(Recollection, u64, f32)> {
        self.spaces.values().flat_map(|space| space.entries.values())
    }

    pub(super) fn memories(&self) -> impl Iterator<Item = &Recollection> {
        self.entries().map(|(memory, ..)| memory)
    }

    /// Each with its revision.
    pub(super) fn expired(&self, now: f64) -> impl Iterator<Item = (String, u64)> {
        self.entries()
            .filter(move |(memory, ..)| !memory.is_alive(now))
            .map(|(memory, revision, _)| (memory.id.clone(), *revision))
    }

    pub(super) fn nearest(&self, wanted: &Memory, query: &[f32], now: f64) -> Vec<(Recollection, f32)> {
        let Some(space) = self.spaces.get(&((*wanted.model).into(), query.len())).filter(|_| !query.is_empty()) else {
            return Vec::new();
        };
        let (query, vectors) = (Meaning::of(query), space.vectors.chunks_exact(query.len()));
        let scored = space
            .entries
            .values()
            .zip(vectors)
            .map(|((memory, _, length), vector)| (memory, query.similarity_to(vector, *length)));
        let mut found: Vec<_> =
            scored.filter(|(memory, similarity)| *similarity >= wanted.threshold && memory.is_alive(now)).collect();
        let better =
            |a: &(&Recollection, f32), b: &(&Recollection, f32)| b.1.total_cmp(&a.1).then_with(|| a.0.id.cmp(&b.0.id));
        if found.len() > wanted.limit.into() {
            found.select_nth_unstable_by(wanted.limit.into(), better);
            found.truncate(wanted.limit.into());
        }
        found.sort_by(better);
        found.into_iter().map(|(memory, similarity)| (memory.clone(), similarity)).collect()
    }
}
