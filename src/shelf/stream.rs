//! Shelves on JetStream: a stream for each, which keeps the last message of each document's subject.

use std::time::{Duration, Instant};

use async_nats::{
    Client, HeaderMap,
    header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE,
    jetstream::{
        self, ErrorCode,
        consumer::{DeliverPolicy, pull::OrderedConfig},
        context::{GetStreamErrorKind, PublishErrorKind},
        stream::{Config, Stream},
    },
};
use bytes::Bytes;
use futures::{FutureExt, TryStreamExt};

use super::{Document, Pending, ShelfError, Store};

const PREFIX: &str = "callboard-shelf-";
const STALL: Duration = Duration::from_secs(5);
/// Long enough for a server to restart, or a cluster to elect a leader.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct JetStream {
    context: jetstream::Context,
    replicas: usize,
}

impl JetStream {
    pub(crate) fn new(client: Client, replicas: usize) -> Self {
        Self { context: jetstream::new(client), replicas }
    }

    async fn stream(&self, shelf: &str) -> Result<Option<Stream>, async_nats::Error> {
        match self.context.get_stream(format!("{PREFIX}{shelf}")).await {
            Ok(stream) => Ok(Some(stream)),
            Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND) => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn write(
        &self,
        shelf: &str,
        id: &str,
        body: Bytes,
        revision: Option<u64>,
    ) -> Result<bool, async_nats::Error> {
        if self.stream(shelf).await?.is_none() {
            let (name, subjects) = (format!("{PREFIX}{shelf}"), vec![format!("callboard.shelf.{shelf}.*")]);
            let config = Config {
                name,
                subjects,
                max_messages_per_subject: 1,
                num_replicas: self.replicas,
                ..Config::default()
            };
            self.context.create_stream(config).await?;
        }
        let mut headers = HeaderMap::new();
        revision.inspect(|revision| headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, revision.to_string()));
        match self.context.publish_with_headers(format!("callboard.shelf.{shelf}.{id}"), headers, body).await?.await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn read(&self, shelf: &str, revision: u64) -> Result<Vec<Document>, async_nats::Error> {
        let Some(stream) = self.stream(shelf).await? else { return Ok(Vec::new()) };
        let (last, mut documents) = (stream.cached_info().state.last_sequence, Vec::<Document>::new());
        if last <= revision {
            return Ok(documents);
        }
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: revision + 1 };
        let config =
            OrderedConfig { deliver_policy, max_bytes: 16 << 20, max_batch: 10_000, ..OrderedConfig::default() };
        let mut messages = stream.create_consumer(config).await?.messages().await?;
        while documents.last().is_none_or(|document| document.revision < last) {
            let message = tokio::time::timeout(STALL, messages.try_next()).await??.ok_or("its stream is gone")?;
            let id = message.subject.rsplit('.').next().unwrap_or_default().into();
            documents.push(Document { id, revision: message.info()?.stream_sequence, body: message.payload.clone() });
        }
        Ok(documents)
    }
}

/// A conditional write that is tried again after it had happened reports that it did not, which only makes its caller
/// read again.
async fn patiently<T, F: Future<Output = Result<T, async_nats::Error>>>(
    attempt: impl Fn() -> F,
) -> Result<T, ShelfError> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < OUTAGE_PATIENCE => tokio::time::sleep(Duration::from_millis(250)).await,
            result => return result.map_err(ShelfError::new),
        }
    }
}

impl Store for JetStream {
    fn put<'a>(&'a self, shelf: &'a str, id: &'a str, body: Bytes, revision: Option<u64>) -> Pending<'a, bool> {
        patiently(move || self.write(shelf, id, body.clone(), revision)).boxed()
    }

    fn since<'a>(&'a self, shelf: &'a str, revision: u64) -> Pending<'a, Vec<Document>> {
        patiently(move || self.read(shelf, revision)).boxed()
    }

    fn shelves(&self) -> Pending<'_, Vec<String>> {
        async {
            let names: Vec<String> = self.context.stream_names().try_collect().await.map_err(ShelfError::new)?;
            Ok(names.iter().filter_map(|name| Some(name.strip_prefix(PREFIX)?.into())).collect())
        }
        .boxed()
    }
}
