//! The adapters on recorded answers of real providers. `tests/run recordings FOLDER` names the recordings.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::PathBuf,
    sync::Arc,
};

use callboard::{
    Usage,
    model::{Finish, Listener, ModelError, ModelRequest, Piece, Provider, Remote, Service},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// Answers one request with `body`, in HTTP chunks of `size` bytes, which a client is given one by one.
fn serve(case: &Value, body: Vec<u8>, size: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let headers = case["headers"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| format!("{name}: {}\r\n", value.as_str().unwrap()));
    let kind = case["content_type"].as_str().unwrap();
    let head = format!(
        "HTTP/1.1 {} -\r\n{}content-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n",
        case["status"],
        headers.collect::<String>()
    );
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let mut reader = BufReader::new(&stream);
        let lines: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
        reader.read_exact(&mut vec![0; length]).unwrap();
        let chunks = body
            .chunks(size)
            .chain([&[][..]])
            .map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        // A client stops reading at an error.
        let _ = [head.into_bytes()].into_iter().chain(chunks).try_for_each(|bytes| stream.write_all(&bytes));
    });
    url
}

/// What was read, in the form of the index's `expected`, where a count that is not reported is null or 0.
async fn read(case: &Value, body: Vec<u8>, size: usize) -> Value {
    let provider = case["provider"].as_str().unwrap();
    let service = Service::built_in().find(|(name, _)| **name == provider).unwrap().1;
    let remote = Remote::new(service.clone(), Some(serve(case, body, size)), Some("key".into()));
    let heard = Arc::new(Mutex::new(String::new()));
    let sink = heard.clone();
    let listener = Listener::new(move |piece| {
        if let Piece::Text(more) = piece {
            sink.lock().push_str(more);
        }
    });
    let request = ModelRequest::new(format!("{provider}/m").parse().unwrap(), "system", "prompt");
    let counts =
        |usage: Option<Usage>| usage.map(|it| [it.input, it.output, it.cache_read, it.cache_write, it.reasoning]);
    match remote.complete(&request, &listener).await {
        Ok(completion) => {
            let reply = completion.reply;
            assert_eq!(*heard.lock(), &*reply.text);
            let (finish, text) = match reply.finish {
                Finish::Refused => ("refused", ""),
                Finish::Length => ("length", &*reply.text),
                Finish::Stop => (if reply.tool_calls.is_empty() { "stop" } else { "tool_calls" }, &*reply.text),
            };
            let calls: Value = reply.tool_calls.iter().map(|call| json!([call.name, call.arguments])).collect();
            json!({"text": text, "calls": calls, "finish": finish, "usage": counts(completion.usage), "error": null})
        }
        Err(error) => {
            let kind = match &error {
                ModelError::Configuration(words) if words.contains("_API_KEY") => "auth",
                ModelError::Configuration(_) => "model_not_found",
                ModelError::Busy { .. } => "rate_limited",
                ModelError::Overflow(_) => "context_overflow",
                ModelError::Rejected(_) => "bad_request",
                other => panic!("{other:?}"),
            };
            json!({"text": "", "calls": [], "finish": null, "usage": counts(listener.billed()), "error": kind})
        }
    }
}

#[tokio::test]
#[ignore = "needs recordings, in the folder that CALLBOARD_RECORDINGS names"]
async fn slow_each_is_read_as_its_index_says_whole_and_a_byte_at_a_time() {
    let folder = PathBuf::from(std::env::var_os("CALLBOARD_RECORDINGS").expect("CALLBOARD_RECORDINGS is set"));
    let index: Vec<Value> = serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap();
    assert!(!index.is_empty());
    for case in &index {
        let (file, said) = (case["file"].as_str().unwrap(), &case["expected"]);
        let calls: Value = said["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| json!([call["name"], call["arguments"]]))
            .collect();
        let keys = ["input", "output", "cache_read", "cache_write", "reasoning"];
        let usage = said["usage"].as_object().map(|usage| keys.map(|key| usage[key].as_u64().unwrap_or(0)));
        let expected = json!({"text": said["text"], "calls": calls, "finish": said["finish"], "usage": usage, "error": said["error"]["kind"]});
        for size in [usize::MAX, 1] {
            assert_eq!(
                read(case, std::fs::read(folder.join(file)).unwrap(), size).await,
                expected,
                "{file}, in chunks of {size}"
            );
        }
    }
    println!("{} recordings were read", index.len());
}
