//! Bodies larger than a server's payload limit travel as numbered parts. The bus and the journal both use this.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_nats::HeaderMap;
use bytes::Bytes;

/// `BODY INDEX COUNT`: which body a part belongs to, its place from 0, and how many there are.
const HEADER: &str = "Callboard-Part";
/// Headers count towards the payload limit.
const HEADER_ROOM: usize = 1024;
/// A body that has had no new part for this long will never be whole.
const PATIENCE: Duration = Duration::from_secs(60);

/// `body` in as many parts as `max_payload` calls for. A body that fits has no header.
pub(crate) fn split(body: Bytes, max_payload: usize) -> impl Iterator<Item = (HeaderMap, Bytes)> {
    let size = max_payload.saturating_sub(HEADER_ROOM).clamp(HEADER_ROOM, 1 << 20);
    let (id, count) = (fastrand::u64(..), body.len().div_ceil(size));
    (0..count).map(move |index| {
        let mut headers = HeaderMap::new();
        if count > 1 {
            headers.insert(HEADER, format!("{id} {index} {count}"));
        }
        (headers, body.slice(index * size..body.len().min((index + 1) * size)))
    })
}

/// Puts bodies together again. One that has lost a part is dropped.
#[derive(Debug, Default)]
pub(crate) struct Joiner(HashMap<u64, Partial>);

#[derive(Debug)]
struct Partial {
    parts: Vec<Bytes>,
    touched: Instant,
}

impl Joiner {
    /// The whole body, if this was its last part.
    pub(crate) fn push(&mut self, headers: Option<&HeaderMap>, payload: Bytes) -> Option<Bytes> {
        let Some(header) = headers.and_then(|headers| headers.get(HEADER)) else { return Some(payload) };
        let mut numbers = header.as_str().split(' ').map(|number| number.parse::<u64>().ok());
        let (id, index, count) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let mut parts = self.0.remove(&id).map(|partial| partial.parts).unwrap_or_default();
        self.0.retain(|_, partial| partial.touched.elapsed() < PATIENCE);
        if parts.len() as u64 != index {
            return None;
        }
        parts.push(payload);
        if parts.len() as u64 == count {
            return Some(parts.concat().into());
        }
        self.0.insert(id, Partial { parts, touched: Instant::now() });
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_bodies_come_out_whole_and_one_with_a_gap_not_at_all() {
        let [a, b, gappy] = [1, 2, 3].map(|byte| Bytes::from(vec![byte; 3_000]));
        let [left, right, mut broken] = [&a, &b, &gappy].map(|body| split(body.clone(), 2_048).collect::<Vec<_>>());
        broken.remove(1);
        let arrivals = left.into_iter().zip(right).flat_map(<[_; 2]>::from).chain(broken);
        let mut joiner = Joiner::default();
        let whole: Vec<Bytes> = arrivals.filter_map(|(headers, part)| joiner.push(Some(&headers), part)).collect();
        assert_eq!(whole, [a, b]);
    }
}
