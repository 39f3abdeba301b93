//! One namespace, in memory. Every vector is compared, so its numbers are kept as single bytes, which makes that scan
//! four times shorter and moves a similarity by a few thousandths.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{Recollection, Stored, numbers};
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

fn quantised(vector: &[f32]) -> (Vec<i8>, f32) {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, number| largest.max(number.abs()));
    let bytes: Vec<i8> = vector.iter().map(|number| (number / largest * 127.0).round() as i8).collect();
    let length = bytes.iter().map(|byte| f32::from(*byte).powi(2)).sum::<f32>().sqrt();
    (bytes, length)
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
            let (vector, length) = quantised(&numbers(&embedding));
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
        let (query, length) = quantised(query);
        let query: Vec<i16> = query.into_iter().map(i16::from).collect();
        let scored =
            space.entries.values().zip(space.vectors.chunks_exact(query.len())).map(|((memory, _, own), vector)| {
                let product: i32 =
                    vector.iter().zip(&query).map(|(a, b)| i32::from(i16::from(*a)) * i32::from(*b)).sum();
                (memory, product as f32 / (own * length))
            });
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
