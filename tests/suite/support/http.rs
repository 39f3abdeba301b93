//! `callboard serve`, and a client for it that blocks.

use std::sync::LazyLock;

use futures::StreamExt;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::process::{Desk, Process};

pub(crate) const TOKEN: &str = "a-token-for-the-tests";

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub(crate) fn request(method: Method, url: &str) -> RequestBuilder {
    #[expect(deprecated, reason = "it is the provider that callboard is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().tls_certs_only([]).no_proxy().build().unwrap().request(method, url)
}

pub(crate) fn send(request: RequestBuilder) -> (u16, Vec<u8>) {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.bytes().await.unwrap().into())
    })
}

pub(crate) fn text(url: &str) -> (u16, String) {
    let (status, body) = send(request(Method::GET, url));
    (status, String::from_utf8(body).unwrap())
}

/// The URL that follows `words` in a process's log.
pub(crate) fn address(process: &Process, words: &str) -> String {
    let rest = super::eventually(words, || Some(process.stderr().split_once(words)?.1.to_owned()));
    rest.trim_start().split(['\n', '"']).next().unwrap().into()
}

pub(crate) struct Api {
    pub(crate) url: String,
    pub(crate) process: Process,
}

impl Api {
    pub(crate) fn start(desk: &Desk, flags: &str) -> Self {
        let mut command = desk.command(&[], &format!("serve --listen 127.0.0.1:0 {flags}"));
        let process = desk.spawn(command.env("CALLBOARD_TOKEN", TOKEN)).says("ready at");
        Self { url: address(&process, "ready at"), process }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        request(method, &format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    #[track_caller]
    pub(crate) fn get(&self, status: u16, path: &str) -> Value {
        json(status, self.request(Method::GET, path))
    }

    #[track_caller]
    pub(crate) fn post(&self, status: u16, path: &str, body: Value) -> Value {
        json(status, self.request(Method::POST, path).json(&body))
    }

    /// Starts a run, and gives its path.
    #[track_caller]
    pub(crate) fn run(&self, request: Value) -> String {
        format!("/v1/runs/{}", self.post(201, "/v1/runs", request)["run"].as_str().unwrap())
    }

    /// The events that have ids, after the one with the id `after`, up to the stream's end or one of the kind `last`.
    pub(crate) fn events(&self, run: &str, after: usize, last: &str) -> Vec<(usize, Value)> {
        let request = self.request(Method::GET, &format!("{run}/events")).header("last-event-id", after);
        RUNTIME.block_on(async {
            let bytes = request.timeout(std::time::Duration::from_secs(90)).send().await.unwrap().bytes_stream();
            let (mut stream, mut events) = (sse_stream::SseByteStream::new(bytes), Vec::<(usize, Value)>::new());
            while events.last().is_none_or(|(_, event)| event["event"] != last)
                && let Some(event) = stream.next().await
            {
                let event = event.unwrap();
                events.extend(
                    event.id.map(|id| (id.parse().unwrap(), serde_json::from_str(&event.data.unwrap()).unwrap())),
                );
            }
            events
        })
    }
}

#[track_caller]
pub(crate) fn json(status: u16, request: RequestBuilder) -> Value {
    let (found, body) = send(request);
    assert_eq!(found, status, "{}", String::from_utf8_lossy(&body));
    serde_json::from_slice(&body).unwrap()
}
