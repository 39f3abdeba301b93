//! Sending a request, and reading its answer as it comes: as server-sent events, as lines of JSON, or whole.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use reqwest::{RequestBuilder, Response, header::CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{Draft, Endpoint, Manner, Remote, extend_path, refusal::Refusal};
use crate::{
    http::root_cause,
    message::MAX_TEXT,
    model::{Completion, Listener, ModelError, ModelRequest},
};

/// A stream spends a few hundred bytes on each token.
const MAX_BODY: usize = 8 * MAX_TEXT;
/// How long a body may stay open after its last event. One that is read to its end leaves its connection for reuse.
const LINGER: Duration = Duration::from_secs(1);
const LISTING_PATIENCE: Duration = Duration::from_secs(10);

impl Remote {
    pub(super) async fn post(
        &self,
        endpoint: &Endpoint,
        request: &ModelRequest,
        manner: &Manner,
        listener: &Listener,
    ) -> Result<Completion, ModelError> {
        let (wire, mut url) = (self.service.api.wire(), endpoint.url.clone());
        wire.locate(&mut url, request.model.model(), manner);
        let response = self.send(endpoint, endpoint.client.post(url).json(&wire.body(request, manner))).await?;
        let (mut draft, size) = (Draft::new(request, listener), AtomicUsize::new(0));
        let (is_whole, mut chunks) = chunks(response, &size);
        let trouble = loop {
            let patience = if draft.has_ended { LINGER } else { self.timeouts.1 };
            let before = size.load(Ordering::Relaxed);
            let chunk = match tokio::time::timeout(patience, chunks.next()).await {
                Ok(Some(Ok(chunk))) => chunk,
                Ok(Some(Err(error))) => break error.to_string(),
                Ok(None) => break "it ended too soon".into(),
                // Comments that keep a stream alive are no events, and no silence either.
                Err(_) if !draft.has_ended && size.load(Ordering::Relaxed) > before => continue,
                Err(_) => break format!("it stalled for {} s", patience.as_secs_f64()),
            };
            if chunk.trim_ascii() == b"[DONE]" {
                draft.end(false);
                continue;
            }
            // An event that cannot be read may have held some of the answer.
            let Ok(chunk) = serde_json::from_slice::<Value>(&chunk) else { break "it is not JSON".into() };
            wire.read(&chunk, &mut draft);
            if !chunk["error"].is_null() || chunk["object"] == "error" {
                draft.credible_usage().inspect(|usage| listener.bill(*usage));
                return Err(self.refusal(endpoint, 200, None).sort(&chunk));
            } else if is_whole {
                draft.end(true);
            }
        };
        draft
            .finish(&trouble)
            .map_err(|why| ModelError::Lost(format!("the answer from {} was lost: {why}", endpoint.host())))
    }

    pub(super) async fn list(&self, endpoint: &Endpoint) -> Result<Value, ModelError> {
        let mut url = endpoint.url.clone();
        extend_path(&mut url, self.service.api.wire().models_path().iter().copied());
        self.json(endpoint, endpoint.client.get(url).timeout(LISTING_PATIENCE)).await
    }

    pub(super) async fn json(&self, endpoint: &Endpoint, request: RequestBuilder) -> Result<Value, ModelError> {
        let body = whole(bytes(self.send(endpoint, request).await?, &AtomicUsize::new(0))).await;
        let json = body.and_then(|body| Ok(serde_json::from_slice(&body)?));
        json.map_err(|cause| ModelError::Lost(format!("the answer from {} was lost: {cause}", endpoint.host())))
    }

    /// A response whose status says that all is well.
    async fn send(&self, endpoint: &Endpoint, request: RequestBuilder) -> Result<Response, ModelError> {
        let host = endpoint.host();
        let response = request.send().await.map_err(|error| match (error.is_connect(), root_cause(error)) {
            (true, cause) => ModelError::Busy { message: format!("cannot reach {host}: {cause}"), retry_after: None },
            (false, cause) => ModelError::Lost(format!("the answer from {host} was lost: {cause}")),
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers, size) = (response.status().as_u16(), response.headers().clone(), AtomicUsize::new(0));
        let body = whole(bytes(response, &size)).await.unwrap_or_default();
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        Err(self.refusal(endpoint, status, Some(&headers)).sort(&body))
    }

    fn refusal<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        status: u16,
        headers: Option<&'a reqwest::header::HeaderMap>,
    ) -> Refusal<'a> {
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        Refusal { service: &self.service, host: endpoint.host(), key, status, headers }
    }
}

fn bytes(response: Response, size: &AtomicUsize) -> impl Stream<Item = io::Result<Bytes>> + Send {
    response.bytes_stream().map(|bytes| match bytes {
        Ok(bytes) if size.fetch_add(bytes.len(), Ordering::Relaxed) < MAX_BODY => Ok(bytes),
        Ok(_) => Err(io::Error::other(format!("it is larger than {} MiB", MAX_BODY >> 20))),
        Err(error) => Err(io::Error::other(root_cause(error))),
    })
}

async fn whole(bytes: impl Stream<Item = io::Result<Bytes>>) -> io::Result<Vec<u8>> {
    bytes.map_ok(Vec::from).try_concat().await
}

/// The JSON texts in a body, and whether the body is just one. A server may answer whole when asked for a stream.
fn chunks(response: Response, size: &AtomicUsize) -> (bool, BoxStream<'_, io::Result<Vec<u8>>>) {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_lowercase();
    // Some servers leave the last event unterminated.
    let bytes = bytes(response, size).chain(stream::once(ready(Ok(Bytes::from_static(b"\n\n")))));
    if kind.contains("event-stream") {
        let events = sse_stream::SseByteStream::new(bytes).map_err(io::Error::other);
        (
            false,
            events.try_filter_map(|event| ready(Ok(event.data.filter(|data| !data.is_empty()).map(Vec::from)))).boxed(),
        )
    } else if kind.contains("ndjson") {
        let mut rest = Vec::new();
        let lines = bytes.map_ok(move |bytes| {
            let mut lines = Vec::new();
            for part in bytes.split_inclusive(|byte| *byte == b'\n') {
                rest.extend(part);
                lines.extend(part.ends_with(b"\n").then(|| std::mem::take(&mut rest)));
            }
            stream::iter(lines.into_iter().filter(|line| !line.trim_ascii().is_empty()).map(Ok))
        });
        (false, lines.try_flatten().boxed())
    } else {
        (true, stream::once(whole(bytes)).boxed())
    }
}
