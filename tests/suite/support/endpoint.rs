//! An OpenAI-compatible endpoint that answers as a test says, and can hold its answers back.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) key: String,
    pub(crate) prompt: String,
    pub(crate) body: Value,
    /// The request line, and then the headers.
    pub(crate) head: Vec<String>,
}

/// A status, further header lines, and a body. Status 0 closes the connection without a word.
pub(crate) type Answer = (u16, String, Value);

type Script = dyn Fn(&Call, usize) -> Answer + Send + Sync;

#[derive(Default)]
struct Ledger {
    calls: Vec<Call>,
    /// Calls whose prompt holds this wait.
    held: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: String,
    shared: Arc<(Mutex<Ledger>, Condvar)>,
}

pub(crate) fn says(text: &str) -> Answer {
    let choice = json!({"message": {"content": text}, "finish_reason": "stop"});
    (200, String::new(), json!({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}))
}

/// A reply that calls these tools.
pub(crate) fn calls(tools: &[(&str, Value)]) -> Answer {
    let call = |(id, (name, arguments)): (usize, &(&str, Value))| json!({"id": format!("call{id}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    let mut answer = says("");
    answer.2["choices"][0] = json!({"message": {"tool_calls": tools.iter().enumerate().map(call).collect::<Value>()}, "finish_reason": "tool_calls"});
    answer
}

/// Calls one of these tools in each reply, and then answers with the list of their results.
pub(crate) fn works_through(tools: Vec<(&'static str, Value)>) -> impl Fn(&Call, usize) -> Answer + Send + Sync {
    move |call, _| match tools.get(call.results().len()) {
        Some(tool) => calls(std::slice::from_ref(tool)),
        None => says(&json!(call.results()).to_string()),
    }
}

/// A stream that ends in this falls silent there, with its connection open.
pub(crate) const STALL: &str = "<stall>";

/// Server-sent events, and then `end` as it is.
pub(crate) fn streams(events: &[Value], end: &str) -> Answer {
    let events: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    (200, "content-type: text/event-stream\r\n".into(), (events + end).into())
}

pub(crate) fn refuses(status: u16, error: Value) -> Answer {
    (status, String::new(), json!({ "error": error }))
}

/// A short answer that differs for every prompt.
pub(crate) fn digest(call: &Call, _: usize) -> Answer {
    says(&blake3::hash(call.prompt.as_bytes()).to_hex()[..12])
}

impl Endpoint {
    /// `script` gets each call with its number, from 0.
    pub(crate) fn start(address: &str, script: impl Fn(&Call, usize) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let endpoint = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), shared: Arc::default() };
        let (server, script): (_, Arc<Script>) = (endpoint.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (server, script) = (server.clone(), script.clone());
                std::thread::spawn(move || while server.serve(&stream, &*script).is_some() {});
            }
        });
        endpoint
    }

    fn serve(&self, mut stream: &TcpStream, script: &Script) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; head.first().and(header("content-length: ").unwrap_or("0").parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let last = body["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
        let prompt = last.map_or_else(|| body.to_string(), Into::into);
        let call =
            Call { key: header("authorization: Bearer ").unwrap_or_default().into(), prompt, body, head: head.clone() };
        let number = {
            let mut ledger = self.shared.0.lock();
            ledger.calls.push(call.clone());
            let number = ledger.calls.len() - 1;
            self.shared
                .1
                .wait_while(&mut ledger, |ledger| ledger.held.as_ref().is_some_and(|word| call.prompt.contains(word)));
            number
        };
        let (status, headers, body) = Some(script(&call, number)).filter(|answer| answer.0 != 0)?;
        let body =
            body.as_str().filter(|_| headers.contains("event-stream")).map_or_else(|| body.to_string(), Into::into);
        let (body, length) = (body.trim_end_matches(STALL), body.len());
        stream
            .write_all(format!("HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\n\r\n{body}").as_bytes())
            .ok()
    }

    /// Holds back the answers to prompts with `word` in them, and lets all others go.
    pub(crate) fn hold(&self, word: Option<&str>) {
        self.shared.0.lock().held = word.map(Into::into);
        self.shared.1.notify_all();
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.shared.0.lock().calls.clone()
    }

    /// Waits for `count` calls with `word` in their prompts.
    pub(crate) fn await_calls(&self, word: &str, count: usize) -> Vec<Call> {
        let matching = || self.calls().into_iter().filter(|call| call.prompt.contains(word)).collect::<Vec<_>>();
        super::eventually(&format!("{count} calls about {word}"), || {
            Some(matching()).filter(|calls| calls.len() >= count)
        })
    }

    /// How many calls asked what an earlier one had.
    pub(crate) fn repeats(&self) -> usize {
        let calls = self.calls();
        calls.len() - calls.iter().map(|call| &call.prompt).collect::<std::collections::HashSet<_>>().len()
    }
}

impl Call {
    /// What the tools have given so far in its conversation.
    pub(crate) fn results(&self) -> Vec<&str> {
        let results = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap()).collect()
    }

    /// The name of the role that calls, which its system prompt begins with.
    pub(crate) fn role(&self) -> &str {
        self.body["messages"][0]["content"].as_str().unwrap()["You are ".len()..].split([',', '.']).next().unwrap()
    }
}
