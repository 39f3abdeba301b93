use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU64,
};

use serde::{Deserialize, Serialize};

use crate::message::Name;

/// A minute, and a second more because a request reaches the provider a little after it is admitted.
const WINDOW_MS: u64 = 61_000;
/// Requests in flight usually turn out smaller than their bound, so a wait for tokens is worth trying again early.
const TOKEN_RETRY_MS: u64 = 1_000;

/// How fast a model may be called, by all of a run's workers together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct RateLimit {
    /// The most requests in any minute, retries included.
    pub requests_per_minute: Option<NonZeroU64>,
    /// The most tokens, input and output, in any minute. A request counts as its worst case while it is in flight.
    pub tokens_per_minute: Option<NonZeroU64>,
}

#[derive(Debug)]
struct Sent<Id> {
    at: u64,
    id: Id,
    tokens: u64,
}

#[derive(Debug)]
struct Window<Id> {
    held_until: u64,
    sent: VecDeque<Sent<Id>>,
    tokens: u64,
}

/// Holds each model to its [`RateLimit`] and to its provider's `Retry-After`. Times are in milliseconds.
#[derive(Debug)]
pub(crate) struct Pacer<Id>(HashMap<Name, Window<Id>>);

impl<Id> Default for Pacer<Id> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Id: PartialEq> Pacer<Id> {
    /// Counts the request in, or says how long to wait before asking again.
    ///
    /// A request larger than a whole minute's tokens is admitted once the minute is empty, since it could never fit.
    pub(crate) fn admit(&mut self, model: &Name, limit: RateLimit, id: Id, tokens: u64, now: u64) -> Result<(), u64> {
        let window = self.window(model);
        if now < window.held_until {
            return Err(window.held_until - now);
        }
        while let Some(expired) = window.sent.pop_front_if(|sent| sent.at + WINDOW_MS <= now) {
            window.tokens = window.tokens.saturating_sub(expired.tokens);
        }
        if let Some(oldest) = window.sent.front() {
            let wait = oldest.at + WINDOW_MS - now;
            if limit.requests_per_minute.is_some_and(|most| window.sent.len() as u64 >= most.get()) {
                return Err(wait);
            }
            if limit.tokens_per_minute.is_some_and(|most| window.tokens.saturating_add(tokens) > most.get()) {
                return Err(wait.min(TOKEN_RETRY_MS));
            }
        }
        if limit != RateLimit::default() {
            window.sent.push_back(Sent { at: now, id, tokens });
            window.tokens = window.tokens.saturating_add(tokens);
        }
        Ok(())
    }

    /// Replaces a request's bound by the tokens that it used.
    pub(crate) fn correct(&mut self, model: &Name, id: &Id, tokens: u64) {
        let window = self.window(model);
        if let Some(sent) = window.sent.iter_mut().rev().find(|sent| sent.id == *id) {
            window.tokens = window.tokens.saturating_sub(sent.tokens).saturating_add(tokens);
            sent.tokens = tokens;
        }
    }

    pub(crate) fn hold(&mut self, model: &Name, until: u64) {
        let window = self.window(model);
        window.held_until = window.held_until.max(until);
    }

    fn window(&mut self, model: &Name) -> &mut Window<Id> {
        self.0.entry(model.clone()).or_insert_with(|| Window { held_until: 0, sent: VecDeque::new(), tokens: 0 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn limit(requests: u64, tokens: u64) -> RateLimit {
        RateLimit { requests_per_minute: NonZeroU64::new(requests), tokens_per_minute: NonZeroU64::new(tokens) }
    }

    #[test]
    fn tokens_that_were_not_used_are_free_again() {
        let (mut pacer, model) = (Pacer::default(), Name::from("openai/m"));
        assert_eq!(pacer.admit(&model, limit(0, 100), 1, 80, 0), Ok(()));
        assert_eq!(pacer.admit(&model, limit(0, 100), 2, 80, 0), Err(TOKEN_RETRY_MS));
        pacer.correct(&model, &1, 20);
        assert_eq!(pacer.admit(&model, limit(0, 100), 2, 80, 0), Ok(()));
    }

    #[test]
    fn a_providers_wait_holds_without_any_limit() {
        let (mut pacer, model) = (Pacer::default(), Name::from("openai/m"));
        pacer.hold(&model, 5_000);
        assert_eq!(pacer.admit(&model, RateLimit::default(), 1, 1, 1_000), Err(4_000));
        assert_eq!(pacer.admit(&"openai/other".into(), RateLimit::default(), 2, 1, 1_000), Ok(()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_minute_holds_more_than_the_limit(requests in prop::collection::vec((0..9_000u64, 1..400u64), 1..200)) {
            let (mut pacer, model, mut now) = (Pacer::default(), Name::from("openai/m"), 0);
            let mut admitted = Vec::new();
            for (id, (gap, tokens)) in requests.into_iter().enumerate() {
                now += gap;
                if pacer.admit(&model, limit(6, 1_000), id, tokens, now).is_ok() {
                    admitted.push((now, tokens));
                }
                let minute: Vec<u64> = admitted.iter().filter(|sent| sent.0 + 60_000 >= now).map(|sent| sent.1).collect();
                prop_assert!(minute.len() <= 6 && minute.iter().sum::<u64>() <= 1_000);
            }
            prop_assert!(!admitted.is_empty());
        }
    }
}
