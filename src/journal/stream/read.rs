//! Reading a run's stream: up to a place, or for as long as it grows.

use std::time::{Duration, Instant};

use async_nats::jetstream::{
    Message,
    consumer::{
        DeliverPolicy,
        pull::{Ordered, OrderedConfig},
    },
    stream::Stream,
};
use futures::{FutureExt, TryStreamExt};
use tokio::time::{sleep, timeout};

use super::{ACK_PATIENCE, READ_PATIENCE, RETRY_DELAY, WRITER};
use crate::{bus::parts, journal::JournalError, protocol::RunId};

/// How long a follower hears nothing before it asks whether there is nothing to hear.
const QUIET: Duration = Duration::from_secs(2);

/// A journal as far as it has been read.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) bytes: Vec<u8>,
    sequence: u64,
    joiner: parts::Joiner,
}

impl Contents {
    pub(super) async fn of(stream: &Stream, run: RunId) -> Result<Self, JournalError> {
        let (mut contents, state) = (Self::default(), &stream.cached_info().state);
        if state.messages == 0 {
            return Err(JournalError::Missing(format!("{run} on this server")));
        }
        contents.read_to(stream, state.last_sequence).await?;
        Ok(contents)
    }

    /// A cluster may put a consumer on a server that has just died, so one that stalls is replaced by another.
    pub(super) async fn read_to(&mut self, stream: &Stream, last: u64) -> Result<(), JournalError> {
        let mut progress = (self.sequence, Instant::now());
        loop {
            let result = self.consume(stream, last).await;
            if self.sequence > progress.0 {
                progress = (self.sequence, Instant::now());
            }
            match result {
                Err(JournalError::Storage(_)) if progress.1.elapsed() < READ_PATIENCE => sleep(RETRY_DELAY).await,
                result => return result,
            }
        }
    }

    async fn consume(&mut self, stream: &Stream, last: u64) -> Result<(), JournalError> {
        let mut messages = self.the_rest(stream).await?;
        while self.sequence < last {
            self.add(
                &promptly(messages.try_next()).await?.ok_or_else(|| JournalError::storage("its stream is gone"))?,
            )?;
        }
        Ok(())
    }

    async fn the_rest(&self, stream: &Stream) -> Result<Ordered, JournalError> {
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: self.sequence + 1 };
        // Less than a server buffers for one client before it calls that a slow consumer.
        let config =
            OrderedConfig { deliver_policy, max_bytes: 16 << 20, max_batch: 10_000, ..OrderedConfig::default() };
        promptly(promptly(stream.create_consumer(config)).await?.messages()).await
    }

    fn add(&mut self, message: &Message) -> Result<(), JournalError> {
        if message.info().map_err(JournalError::storage)?.stream_sequence != self.sequence + 1 {
            let cause = format!("message {} is gone from its stream", self.sequence + 1);
            return Err(JournalError::Damaged { at: self.bytes.len(), cause });
        }
        self.sequence += 1;
        // Parts that a crashed writer left incomplete are this journal's torn tail.
        let written = message.headers.as_ref().filter(|headers| headers.get(WRITER).is_some());
        let body = written.and_then(|headers| self.joiner.push(Some(headers), message.payload.clone()));
        self.bytes.extend_from_slice(&body.unwrap_or_default());
        Ok(())
    }
}

pub(crate) struct Follower {
    stream: Stream,
    contents: Contents,
    messages: Option<Ordered>,
}

impl Follower {
    pub(super) fn new(stream: Stream, contents: Contents) -> Self {
        Self { stream, contents, messages: None }
    }

    /// Waits for more records, through any outage that is shorter than a reader's patience.
    pub(crate) async fn more(&mut self) -> Result<Vec<u8>, JournalError> {
        let mut heard = Instant::now();
        while self.contents.bytes.is_empty() {
            match self.listen().await {
                Ok(()) => heard = Instant::now(),
                Err(error) if heard.elapsed() > READ_PATIENCE => return Err(error),
                Err(_) => sleep(RETRY_DELAY).await,
            }
        }
        Ok(std::mem::take(&mut self.contents.bytes))
    }

    /// The consumer is kept only while it keeps up.
    async fn listen(&mut self) -> Result<(), JournalError> {
        let mut messages = match self.messages.take() {
            Some(messages) => messages,
            None => self.contents.the_rest(&self.stream).await?,
        };
        let mut next = timeout(QUIET, messages.try_next()).await.ok();
        if next.is_none() && promptly(self.stream.get_info()).await?.state.last_sequence > self.contents.sequence {
            return Ok(());
        }
        while let Some(message) = next {
            let message = message.map_err(JournalError::storage)?;
            self.contents.add(&message.ok_or_else(|| JournalError::storage("its stream is gone"))?)?;
            next = messages.try_next().now_or_never();
        }
        self.messages = Some(messages);
        Ok(())
    }
}

async fn promptly<T>(answer: impl Future<Output = Result<T, impl ToString>>) -> Result<T, JournalError> {
    let answer =
        timeout(ACK_PATIENCE, answer).await.map_err(|_| JournalError::storage("the server does not answer"))?;
    answer.map_err(JournalError::storage)
}
