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
        context::{GetStreamErrorKind, PublishError, PublishErrorKind},
        stream::{Config, DiscardPolicy, Stream},
    },
};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture};

use super::{Journal, JournalError};
use crate::{
    bus::parts,
    protocol::{RunId, subject::Subjects},
};

const PREFIX: &str = "callboard-";
/// Who appended a message, so that a writer whose acknowledgement was lost can tell its own from another's.
const WRITER: &str = "Callboard-Writer";
const ACK_PATIENCE: Duration = Duration::from_secs(2);
const READ_PATIENCE: Duration = Duration::from_secs(15);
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
        Self { context: jetstream::new(client), replicas }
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
        let stream = self.context.create_stream(config).await.map_err(JournalError::storage)?;
        Ok(self.writer(run, stream))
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
        journal.put(headers, Bytes::new()).await?;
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
                _ => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    fn writer(&self, run: RunId, stream: Stream) -> StreamJournal {
        let mut context = self.context.clone();
        context.set_timeout(ACK_PATIENCE);
        StreamJournal {
            context,
            stream,
            subject: Subjects::of(run).log().into(),
            writer: ulid::Ulid::new().to_string(),
            sequence: 0,
        }
    }
}

impl Contents {
    async fn read_to(&mut self, stream: &Stream, last: u64) -> Result<(), JournalError> {
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: self.sequence + 1 };
        // Less than a server buffers for one client before it calls that a slow consumer.
        let config =
            OrderedConfig { deliver_policy, max_bytes: 16 << 20, max_batch: 10_000, ..OrderedConfig::default() };
        let consumer = stream.create_consumer(config).await.map_err(JournalError::storage)?;
        let mut messages = consumer.messages().await.map_err(JournalError::storage)?;
        while self.sequence < last {
            let next = tokio::time::timeout(READ_PATIENCE, messages.next()).await.ok().flatten();
            let message = next
                .ok_or_else(|| JournalError::storage("the server stopped sending it"))?
                .map_err(JournalError::storage)?;
            self.sequence += 1;
            if message.info().map_err(JournalError::storage)?.stream_sequence != self.sequence {
                let cause = format!("message {} is gone from its stream", self.sequence);
                return Err(JournalError::Damaged { at: self.bytes.len(), cause });
            }
            // Parts that a crashed writer left incomplete are this journal's torn tail.
            self.bytes.extend(
                self.joiner.push(message.headers.as_ref(), message.payload.clone()).as_deref().unwrap_or_default(),
            );
        }
        Ok(())
    }
}

pub(crate) struct StreamJournal {
    context: jetstream::Context,
    stream: Stream,
    subject: async_nats::Subject,
    writer: String,
    sequence: u64,
}

impl StreamJournal {
    async fn put(&mut self, headers: HeaderMap, payload: Bytes) -> Result<(), JournalError> {
        let began = Instant::now();
        loop {
            let sent = self.context.publish_with_headers(self.subject.clone(), headers.clone(), payload.clone());
            let error = match tokio::time::timeout(ACK_PATIENCE, async { sent.await?.await }).await {
                Ok(Ok(ack)) => {
                    self.sequence = ack.sequence;
                    return Ok(());
                }
                Ok(Err(error)) => error,
                Err(_) => PublishErrorKind::TimedOut.into(),
            };
            // Something else is there. It may be an earlier try of this very append.
            if error.kind() == PublishErrorKind::WrongLastSequence
                && let Ok(next) = self.stream.get_raw_message(self.sequence + 1).await
            {
                if next.headers.get(WRITER).is_none_or(|writer| writer.as_str() != self.writer) {
                    return Err(JournalError::Fenced);
                }
                self.sequence += 1;
                return Ok(());
            }
            if is_refusal(&error) || began.elapsed() > OUTAGE_PATIENCE {
                return Err(JournalError::storage(error));
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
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
            for (mut headers, part) in parts::split(frames.into(), self.context.client().max_payload()) {
                headers.insert(WRITER, self.writer.as_str());
                headers.insert(NATS_EXPECTED_LAST_SEQUENCE, self.sequence.to_string());
                self.put(headers, part).await?;
            }
            Ok(())
        }
        .boxed()
    }
}
