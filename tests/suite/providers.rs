//! What the four adapters send, and what a run does when a provider fails it. The answers are model-written.

use std::{process::Command, sync::Arc};

use callboard::model::{
    Exchange, Image, Listener, ModelRequest, Provider, Remote, Service, Shape, ToolResult, ToolSpec,
};
use serde_json::{Value, json};

use crate::support::{
    endpoint::{Answer, Call, Endpoint, STALL, refuses, says, streams},
    http::{Api, RUNTIME},
    process::Desk,
    server::{JETSTREAM, Server},
    teams::{RUN, SOLO},
};

const PNG: &[u8] = b"\x89PNG\r\n";

/// Some reasoning, and then a call of `add`.
fn calls_a_tool(provider: &str) -> Answer {
    let arguments = json!({"a": 1});
    let delta = |delta: Value| json!({"type": "content_block_delta", "delta": delta});
    let whole = |body| (200, String::new(), body);
    match provider {
        "anthropic" => streams(
            &[
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 9}}}),
                json!({"type": "content_block_start", "content_block": {"type": "thinking", "thinking": "", "signature": ""}}),
                delta(json!({"thinking": "hm"})),
                delta(json!({"signature": "seal"})),
                json!({"type": "content_block_start", "content_block": {"type": "tool_use", "id": "t1", "name": "add", "input": {}}}),
                delta(json!({"partial_json": arguments.to_string()})),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}),
            ],
            "",
        ),
        "gemini" => {
            let parts = json!([{"text": "hm", "thought": true}, {"functionCall": {"name": "add", "args": arguments}, "thoughtSignature": "seal"}]);
            whole(json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}))
        }
        "ollama" => whole(
            json!({"done": true, "message": {"thinking": "hm", "tool_calls": [{"function": {"name": "add", "arguments": arguments}}]}}),
        ),
        _ => {
            let call = json!({"id": "t1", "function": {"name": "add", "arguments": arguments.to_string()}});
            whole(
                json!({"choices": [{"message": {if provider == "deepseek" { "reasoning_content" } else { "reasoning" }: "hm", "tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
            )
        }
    }
}

/// Three requests: for JSON about an image and a long history, with a tool, and with that tool's result.
fn requests_of(provider: &'static str) -> Vec<Call> {
    let endpoint = Endpoint::start("127.0.0.1", move |_, _| calls_a_tool(provider));
    let service = Service::built_in().find(|(name, _)| **name == provider).unwrap().1.clone();
    let remote = Remote::new(service, Some(endpoint.url.trim_end_matches("v1").into()), Some("the-key".into()));
    let send =
        |request: &ModelRequest| RUNTIME.block_on(remote.complete(request, &Listener::new(|_| {}))).unwrap().reply;
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "integer", "multipleOf": 1}}, "required": ["a"]});
    let mut request = ModelRequest::new(format!("{provider}/m/1").parse().unwrap(), "system", "a line\n".repeat(3_000));
    (request.shape, request.images) = (Shape::Json(Arc::new(schema.clone())), vec![Image::new(PNG).unwrap()]);
    (request.effort, request.is_continued) = (Some("low".into()), true);
    send(&request);
    request.tools = [ToolSpec { name: "add".into(), description: "Adds.".into(), parameters: schema }].into();
    let reply = send(&request);
    assert_eq!((&*reply.text, &*reply.reasoning, &reply.tool_calls[0].arguments), ("", "hm", &Some(json!({"a": 1}))));
    request
        .exchanges
        .push(Arc::new(Exchange { reply, results: vec![ToolResult { text: "two".into(), is_error: false }] }));
    send(&request);
    endpoint.calls()
}

#[test]
fn each_adapter_sends_its_key_its_schema_an_image_and_the_reasoning_that_must_come_back() {
    for (provider, path, key, schema, echo) in [
        (
            "azure",
            "/openai/v1/chat/completions",
            "api-key: ",
            "/response_format/json_schema/strict",
            "/messages/2/tool_calls/0/id",
        ),
        (
            "deepseek",
            "/chat/completions",
            "authorization: Bearer ",
            "/response_format/type",
            "/messages/2/reasoning_content",
        ),
        ("anthropic", "/v1/messages", "x-api-key: ", "/output_config/format/schema", "/messages/1/content/0/signature"),
        (
            "gemini",
            "/v1beta/models/m%2F1:streamGenerateContent?alt=sse",
            "x-goog-api-key: ",
            "/generationConfig/responseJsonSchema",
            "/contents/1/parts/0/thoughtSignature",
        ),
        ("ollama", "/api/chat", "authorization: Bearer ", "/format", "/messages/2/thinking"),
    ] {
        let [held, _, last] = &requests_of(provider)[..] else { panic!("three requests were expected") };
        assert_eq!(held.head[0], format!("POST {path} HTTP/1.1"));
        assert!(held.head.contains(&format!("{key}the-key")), "{:?}", held.head);
        assert!(held.body.pointer(schema).is_some() && last.body.pointer(schema).is_none(), "{provider}");
        assert!(held.body.to_string().contains("iVBORw0K") && last.body.to_string().contains(r#""two""#), "{provider}");
        assert!(["hm", "seal", "t1"].contains(&last.body.pointer(echo).and_then(Value::as_str).unwrap()), "{provider}");
    }
}

#[test]
fn anthropic_is_asked_to_cache_only_what_will_be_repeated() {
    let marks = |call: &Call| call.body["messages"].to_string().matches("cache_control").count();
    let calls = requests_of("anthropic");
    assert_eq!(calls.iter().map(marks).collect::<Vec<_>>(), [1, 2, 2]);
    let blocks =
        calls[0].body["messages"][0]["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str());
    assert_eq!(blocks.collect::<String>(), "a line\n".repeat(3_000));
}

#[test]
#[ignore = "needs the providers' Python SDKs"]
fn slow_requests_have_the_types_that_the_official_sdks_give_them() {
    let desk = Desk::new("", |_, _| says(""));
    let bodies = ["openai", "anthropic", "gemini"]
        .map(|provider| (provider, requests_of(provider).into_iter().map(|call| call.body).collect()));
    std::fs::write(desk.path("requests.json"), Value::from_iter::<[(_, Value); 3]>(bodies).to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/validate_requests.py");
    assert_eq!(
        desk.spawn(Command::new("python3").args([script, "requests.json"])).exits(0).stdout(),
        "9 requests are valid\n"
    );
}

fn piece(text: &str) -> Value {
    json!({"choices": [{"delta": {"content": text}}]})
}

fn last_piece() -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})
}

#[test]
fn a_stream_that_stalls_is_cut_or_fails_is_charged_in_full_and_tried_again() {
    let mut desk = Desk::new(SOLO, |_, number| match number {
        0 => streams(&[piece("never")], STALL),
        1 => streams(&[piece("never")], "data: [DONE]\n\n"),
        2 => streams(&[piece("never"), json!({"error": {"code": 503, "message": "overloaded"}})], ""),
        _ => streams(&[piece("do"), piece("ne"), last_piece()], &format!("data: [DONE]\n\n{STALL}")),
    });
    desk.variables.push(("CALLBOARD_STALL_TIMEOUT", "2".into()));
    let run = desk.expect(0, RUN).says("stalled for 2 s");
    assert_eq!(run.event("message")["content"], "done");
    let unconfirmed = run.event("finished")["unconfirmed_usd"].as_f64().unwrap();
    assert!((0.006..0.007).contains(&unconfirmed), "three worst cases, not {unconfirmed}");
    assert!(!std::fs::read(desk.path("out/.callboard/journal")).unwrap().windows(5).any(|bytes| bytes == b"never"));
}

#[test]
fn a_reply_without_usage_is_used_and_its_cost_is_marked_as_an_estimate() {
    let desk = Desk::new(SOLO, |_, _| {
        streams(&[json!({"choices": [{"delta": {"content": "done"}, "finish_reason": "stop"}]})], "data: [DONE]")
    });
    let end = desk.expect(0, RUN).says("is an estimate").event("finished");
    assert!(end["cost_usd"].as_f64().unwrap() > 0.002 && end["cost_usd"] == end["unconfirmed_usd"], "{end}");
}

#[test]
#[ignore = "needs nats-server"]
fn tokens_reach_a_follower_in_a_third_process_before_the_reply_is_complete() {
    let mut desk = Desk::new(SOLO, |_, _| streams(&[json!({"choices": [{"delta": {"reasoning": "hm"}}]})], STALL));
    let _server = Server::start(&mut desk, JETSTREAM);
    let (api, run) = (Api::start(&desk, ""), desk.start(RUN));
    let mut stream = RUNTIME
        .block_on(api.request(reqwest::Method::GET, &format!("/v1/runs/{}/events", run.run_id())).send())
        .unwrap();
    let _worker = desk.worker("key", "");
    let tokens = run.event("tokens");
    assert_eq!(["role", "action", "reasoning"].map(|key| tokens[key].as_str().unwrap()), ["Solo", "Ask", "hm"]);
    let mut followed = Vec::new();
    while !String::from_utf8_lossy(&followed).contains(&tokens.to_string()) {
        followed.extend(RUNTIME.block_on(stream.chunk()).unwrap().unwrap());
    }
}

#[test]
fn a_model_that_is_down_or_out_of_credit_falls_back_at_the_fallbacks_price_and_replays() {
    let team = SOLO.replace(
        "prices: {",
        "fallbacks: {openai/m: [openai/broke, ollama/small]}\nprices: {openai/broke: {input: 9, output: 9}, ",
    );
    let mut desk = Desk::new(&team, |call, _| match call.body["model"].as_str().unwrap() {
        "m" => refuses(503, json!("down")),
        "broke" => refuses(429, json!({"type": "insufficient_quota"})),
        _ => (
            200,
            String::new(),
            json!({"message": {"content": "done"}, "done": true, "prompt_eval_count": 7, "eval_count": 2}),
        ),
    });
    desk.variables.push(("OLLAMA_HOST", desk.endpoint.url.replace("http://", "").replace("/v1", "")));
    let end = desk.expect(0, &format!("{RUN} --budget 1")).says("falling back to ollama/small").event("finished");
    assert_eq!(
        (end["cost_usd"].as_f64(), end["input_tokens"].as_u64(), desk.endpoint.calls().len()),
        (Some(0.0), Some(7), 4)
    );
    desk.expect(0, "replay out");
}

#[test]
fn an_action_shows_the_model_one_of_the_runs_files() {
    let desk = Desk::new(&SOLO.replace("hello,", "hello, images: '{{ idea }}',"), |_, _| says("a dot"));
    std::fs::create_dir(desk.path("album")).unwrap();
    std::fs::write(desk.path("album/dot.png"), PNG).unwrap();
    std::fs::write(desk.path("album/notes.txt"), "text").unwrap();
    desk.expect(1, "run notes.txt --team team.yaml --project album --json").says("notes.txt is not a PNG");
    desk.expect(0, "run dot.png --team team.yaml --project album");
    assert_eq!(
        desk.endpoint.calls()[0].body["messages"][1]["content"][0]["image_url"]["url"],
        "data:image/png;base64,iVBORw0K"
    );
}

#[test]
fn reasoning_that_no_cap_bounds_is_reserved_for() {
    let mut desk = Desk::new(&SOLO.replace("openai/", "xai/"), |_, _| says("done"));
    desk.variables.extend([("XAI_API_KEY", "key".into()), ("XAI_BASE_URL", desk.endpoint.url.clone())]);
    desk.expect(3, &format!("{RUN} --budget 0.1"));
    desk.expect(0, "resume out --budget 0.2");
}
