//! Journals on JetStream: one stream for each run.
//!
//! Every append names the sequence number that it expects to follow, and only one is in flight at a time. A process
//! takes a run over by appending an empty message without that condition. From then on the old writer's appends fail.

mod read;

use std::time::{Duration, Instant};

use async_nats::{
    Client, HeaderMap,
    header::{NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID},
    jetstream::{
        self, ErrorCode,
        context::{CreateStreamError, CreateStreamErrorKind, GetStreamErrorKind, PublishError, PublishErrorKind},
        stream::{Config, DiscardPolicy, Info, Stream},
    },
};
use bytes::Bytes;
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use tokio::time::{sleep, timeout};

pub(crate) use self::read::{Contents, Follower};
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
        // Creating the same stream again is harmless, and a cluster may still be electing a leader or finding its peers.
        loop {
            match self.context.create_stream(config.clone()).await {
                Ok(stream) => return Ok(self.writer(run, stream)),
                Err(error) if began.elapsed() < READ_PATIENCE && is_passing(&error) => sleep(RETRY_DELAY).await,
                Err(error) => return Err(JournalError::storage(error)),
            }
        }
    }

    pub(crate) async fn read(&self, run: RunId) -> Result<Contents, JournalError> {
        Contents::of(&self.open(run).await?, run).await
    }

    /// The journal so far, and what gives the rest.
    pub(super) async fn follow(&self, run: RunId) -> Result<(Vec<u8>, Follower), JournalError> {
        let stream = self.open(run).await?;
        let mut contents = Contents::of(&stream, run).await?;
        Ok((std::mem::take(&mut contents.bytes), Follower::new(stream, contents)))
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

    /// Every run, with a number that grows whenever its journal does.
    pub(crate) async fn runs(&self) -> Result<Vec<(RunId, u64)>, JournalError> {
        let streams: Vec<Info> = self.context.streams().try_collect().await.map_err(JournalError::storage)?;
        let run = |info: &Info| Some((info.config.name.strip_prefix(PREFIX)?.parse().ok()?, info.state.last_sequence));
        Ok(streams.iter().filter_map(run).filter(|(_, length)| *length > 0).collect())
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
        CreateStreamErrorKind::JetStream(cause) => {
            [ErrorCode::CLUSTER_NOT_AVAILABLE, ErrorCode::CLUSTER_NO_PEERS].contains(&cause.error_code())
        }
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
