//! Journals on JetStream: one stream for each run.
//!
//! Every append names the sequence number that it expects to follow, and only one is in flight at a time. A process
//! takes a run over by appending an empty message without that condition. From then on the old writer's appends fail.

use std::time::{Duration, Instant};

use async_nats::{
    Client, HeaderMap,
    header::{NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID},
    jetstream::{
        self, ErrorCode,
        consumer::{DeliverPolicy, pull::OrderedConfig},
        context::{CreateStreamError, CreateStreamErrorKind, GetStreamErrorKind, PublishError, PublishErrorKind},
        stream::{Config, DiscardPolicy, Stream},
    },
};
use bytes::Bytes;
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use tokio::time::{sleep, timeout};

use super::{Journal, JournalError};
use crate::{
    bus::parts,
    protocol::{RunId, subject::Subjects},
};

const PREFIX: &str = "callboard-";
/// Who appended a message, so that a writer whose acknowledgement was lost can tell its own from another's. A
/// message without it was published by something else, and is no part of the journal.
const WRITER: &str = "Callboard-Writer";
const ACK_PATIENCE: Duration = Duration::from_secs(2);
const READ_PATIENCE: Duration = Duration::from_secs(30);
/// How long an append is tried, which is long enough for a server to restart or a cluster to elect a leader.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(300);
const RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) struct Streams {
    context: jetstream::Context,
    replicas: usize,
}

/// A journal as far as it has been read.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) bytes: Vec<u8>,
    sequence: u64,
    joiner: parts::Joiner,
}

impl Streams {
    pub(crate) fn new(client: Client, replicas: usize) -> Self {
        let mut context = jetstream::new(client);
        context.set_timeout(ACK_PATIENCE);
        Self { context, replicas }
    }

    pub(crate) async fn create(&self, run: RunId) -> Result<StreamJournal, JournalError> {
        let config = Config {
            name: format!("{PREFIX}{run}"),
            subjects: vec![Subjects::of(run).log()],
            num_replicas: self.replicas,
            // A stream that is given a limit must refuse new records, and never drop old ones.
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        let began = Instant::now();
        // Creating the same stream again is harmless, and a cluster that is electing a leader does not answer.
        loop {
            match self.context.create_stream(config.clone()).await {
                Ok(stream) => return Ok(self.writer(run, stream)),
                Err(error) if began.elapsed() < READ_PATIENCE && is_passing(&error) => sleep(RETRY_DELAY).await,
                Err(error) => return Err(JournalError::storage(error)),
            }
        }
    }

    pub(crate) async fn read(&self, run: RunId) -> Result<Contents, JournalError> {
        let stream = self.open(run).await?;
        let mut contents = Contents::default();
        if stream.cached_info().state.messages == 0 {
            return Err(JournalError::Missing(format!("{run} on this server")));
        }
        contents.read_to(&stream, stream.cached_info().state.last_sequence).await?;
        Ok(contents)
    }

    /// Fences the run's writer, if it has one, and adds to `contents` what that wrote since they were read.
    pub(crate) async fn take_over(&self, run: RunId, contents: &mut Contents) -> Result<StreamJournal, JournalError> {
        let mut journal = self.writer(run, self.open(run).await?);
        let mut headers = HeaderMap::new();
        // The server drops a repeat of this id, which would fence this very writer.
        headers.insert(NATS_MESSAGE_ID, journal.writer.as_str());
        journal.put(headers, Bytes::new(), false).await?;
        contents.read_to(&journal.stream, journal.sequence).await?;
        Ok(journal)
    }

    pub(crate) async fn runs(&self) -> Result<Vec<RunId>, JournalError> {
        let names: Vec<String> = self.context.stream_names().try_collect().await.map_err(JournalError::storage)?;
        Ok(names.iter().filter_map(|name| name.strip_prefix(PREFIX)?.parse().ok()).collect())
    }

    pub(crate) async fn delete(&self, run: RunId) -> Result<(), JournalError> {
        let stream = self.open(run).await?;
        self.context.delete_stream(&stream.cached_info().config.name).await.map(drop).map_err(JournalError::storage)
    }

    /// A server that has just started, or a cluster that is electing, may not find a stream that it has.
    async fn open(&self, run: RunId) -> Result<Stream, JournalError> {
        let began = Instant::now();
        loop {
            let error = match self.context.get_stream(format!("{PREFIX}{run}")).await {
                Ok(stream) => return Ok(stream),
                Err(error) => error,
            };
            match error.kind() {
                GetStreamErrorKind::JetStream(cause)
                    if cause.error_code() == ErrorCode::STREAM_NOT_FOUND && began.elapsed() > ACK_PATIENCE =>
                {
                    return Err(JournalError::Missing(format!("{run} on this server")));
                }
                _ if began.elapsed() > READ_PATIENCE => return Err(JournalError::storage(error)),
                _ => sleep(RETRY_DELAY).await,
            }
        }
    }

    fn writer(&self, run: RunId, stream: Stream) -> StreamJournal {
        StreamJournal {
            context: self.context.clone(),
            stream,
            subject: Subjects::of(run).log().into(),
            writer: ulid::Ulid::new().to_string(),
            sequence: 0,
        }
    }
}

impl Contents {
    /// A cluster may put a consumer on a server that has just died, so one that stalls is replaced by another.
    async fn read_to(&mut self, stream: &Stream, last: u64) -> Result<(), JournalError> {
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
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: self.sequence + 1 };
        // Less than a server buffers for one client before it calls that a slow consumer.
        let config =
            OrderedConfig { deliver_policy, max_bytes: 16 << 20, max_batch: 10_000, ..OrderedConfig::default() };
        let consumer = promptly(stream.create_consumer(config)).await?;
        let mut messages = promptly(consumer.messages()).await?;
        while self.sequence < last {
            let message =
                promptly(messages.try_next()).await?.ok_or_else(|| JournalError::storage("its stream is gone"))?;
            if message.info().map_err(JournalError::storage)?.stream_sequence != self.sequence + 1 {
                let cause = format!("message {} is gone from its stream", self.sequence + 1);
                return Err(JournalError::Damaged { at: self.bytes.len(), cause });
            }
            self.sequence += 1;
            // Parts that a crashed writer left incomplete are this journal's torn tail.
            let written = message.headers.as_ref().filter(|headers| headers.get(WRITER).is_some());
            let body = written.and_then(|headers| self.joiner.push(Some(headers), message.payload.clone()));
            self.bytes.extend_from_slice(&body.unwrap_or_default());
        }
        Ok(())
    }
}

async fn promptly<T>(answer: impl Future<Output = Result<T, impl ToString>>) -> Result<T, JournalError> {
    let answer =
        timeout(ACK_PATIENCE, answer).await.map_err(|_| JournalError::storage("the server does not answer"))?;
    answer.map_err(JournalError::storage)
}

pub(crate) struct StreamJournal {
    context: jetstream::Context,
    stream: Stream,
    subject: async_nats::Subject,
    writer: String,
    sequence: u64,
}

impl StreamJournal {
    /// A `fenced` message is stored only if it directly follows the last that this writer knows of.
    async fn put(&mut self, mut headers: HeaderMap, payload: Bytes, fenced: bool) -> Result<(), JournalError> {
        let began = Instant::now();
        headers.insert(WRITER, self.writer.as_str());
        loop {
            if fenced {
                headers.insert(NATS_EXPECTED_LAST_SEQUENCE, self.sequence.to_string());
            }
            let sent = self.context.publish_with_headers(self.subject.clone(), headers.clone(), payload.clone());
            let error = match timeout(ACK_PATIENCE, async { sent.await?.await }).await {
                Ok(Ok(ack)) => {
                    self.sequence = ack.sequence;
                    return Ok(());
                }
                Ok(Err(error)) => error,
                Err(_) => PublishErrorKind::TimedOut.into(),
            };
            if error.kind() == PublishErrorKind::WrongLastSequence
                && let Ok(next) = self.stream.get_raw_message(self.sequence + 1).await
            {
                self.sequence += 1;
                match next.headers.get(WRITER) {
                    // An earlier try of this very append, whose acknowledgement was lost.
                    Some(writer) if writer.as_str() == self.writer => return Ok(()),
                    Some(_) => return Err(JournalError::Fenced),
                    None => tracing::warn!("skipped undecodable bytes on {:?}", self.subject.as_str()),
                }
            } else if is_refusal(&error) || began.elapsed() > OUTAGE_PATIENCE {
                return Err(JournalError::storage(error));
            } else {
                sleep(RETRY_DELAY).await;
            }
        }
    }
}

fn is_passing(error: &CreateStreamError) -> bool {
    match error.kind() {
        CreateStreamErrorKind::JetStream(cause) => cause.error_code() == ErrorCode::CLUSTER_NOT_AVAILABLE,
        kind => kind == CreateStreamErrorKind::TimedOut,
    }
}

/// Whether the stream, the account or the server is full, so that trying again is no use.
fn is_refusal(error: &PublishError) -> bool {
    let cause = std::error::Error::source(error).and_then(|source| source.downcast_ref::<jetstream::Error>());
    let full = [
        ErrorCode::STREAM_STORE_FAILED,
        ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM,
        ErrorCode::STREAM_SEALED,
        ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
        ErrorCode::INSUFFICIENT_RESOURCES,
        ErrorCode::STORAGE_RESOURCES_EXCEEDED,
    ];
    cause.is_some_and(|cause| full.contains(&cause.error_code()))
}

/// Whether a write is synced is the server's setting, `sync_interval`.
impl Journal for StreamJournal {
    fn append(&mut self, frames: Vec<u8>, _: bool) -> BoxFuture<'_, Result<(), JournalError>> {
        async move {
            for (headers, part) in parts::split(frames.into(), self.context.client().max_payload()) {
                self.put(headers, part, true).await?;
            }
            Ok(())
        }
        .boxed()
    }
}
