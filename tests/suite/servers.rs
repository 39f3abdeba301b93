//! The adapters against a real Ollama and a real llama-server, on SmolLM2-135M. `tests/run servers` fetches all three.

use std::{net::TcpListener, process::Command};

use serde_json::Value;

use crate::support::{
    endpoint::digest,
    http::{RUNTIME, request},
    process::{Desk, Process},
    until,
};

/// Starts the server that `command` gives for a port, and waits until it answers at `health`.
fn start(desk: &Desk, health: &str, command: impl FnOnce(u16) -> Command) -> (String, Process) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (url, process) = (format!("http://127.0.0.1:{port}"), desk.spawn(&mut command(port)));
    let ask = || RUNTIME.block_on(async { request(reqwest::Method::GET, &format!("{url}{health}")).send().await });
    until("the server", || ask().is_ok_and(|answer| answer.status().is_success()));
    (url, process)
}

fn act(desk: &Desk, status: i32, model: &str, keys: &str) -> Process {
    let action = format!("{{name: Act, temperature: 0, send_to: <none>, {keys}}}");
    std::fs::write(desk.path("team.yaml"), format!("roles: [{{name: Pupil, actions: [{action}]}}]")).unwrap();
    desk.expect(status, &format!("run idea --team team.yaml --model {model} --json"))
}

fn streams_text_holds_to_a_schema_and_cuts_nothing_silently(desk: &Desk, model: &str, enforces_schemas: bool) {
    let run = act(desk, 0, model, "prompt: 'Write a long story about a cat.', max_tokens: 40")
        .says("cut off at `max_tokens`");
    let (pieces, end) = (run.events("tokens"), run.event("finished"));
    assert_eq!(
        pieces.iter().map(|piece| piece["text"].as_str().unwrap()).collect::<String>(),
        run.event("message")["content"]
    );
    assert!(pieces.len() > 1 && end["output_tokens"] == 40 && end["input_tokens"].as_u64() > Some(10), "{end}");
    let fact = act(desk, 0, model, "prompt: 'What is the capital of France?', max_tokens: 60");
    assert!(fact.event("message")["content"].as_str().unwrap().contains("Paris"));
    if enforces_schemas {
        let schema =
            "{type: object, properties: {code: {enum: [zq-17]}}, required: [code], additionalProperties: false}";
        let held = act(desk, 0, model, &format!("prompt: Say hello., max_tokens: 60, output: {schema}"));
        assert_eq!(
            (&held.event("message")["data"]["code"], &held.event("finished")["calls"]),
            (&Value::from("zq-17"), &Value::from(1))
        );
    }
    act(desk, 1, model, "prompt: Write a web server., file: a.py, max_tokens: 3").says("cut off at the token limit");
}

fn refuses_a_prompt_beyond_its_window(desk: &Desk, model: &str) {
    let run = act(desk, 1, model, r#"prompt: "{{ 'word ' * 9000 }}", max_tokens: 5"#).says("context");
    assert_eq!(run.event("finished")["calls"], 0);
}

#[test]
#[ignore = "slow; needs Ollama"]
fn slow_ollama_through_its_own_api_and_anthropics() {
    let mut desk = Desk::new("", digest);
    let (url, server) = start(&desk, "/api/tags", |port| {
        let mut command = Command::new("ollama");
        command.arg("serve").env("OLLAMA_HOST", format!("127.0.0.1:{port}")).env("OLLAMA_NO_CLOUD", "1");
        command
    });
    desk.variables.extend([
        ("OLLAMA_HOST", url.clone()),
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", "none".into()),
    ]);
    streams_text_holds_to_a_schema_and_cuts_nothing_silently(&desk, "ollama/small", true);
    refuses_a_prompt_beyond_its_window(&desk, "ollama/small");
    act(&desk, 2, "ollama/absent", "prompt: hello").says("check the model's name");
    streams_text_holds_to_a_schema_and_cuts_nothing_silently(&desk, "anthropic/small", false);
    assert!(desk.expect(0, "doctor --model ollama/small").stdout().contains("ok     ollama: it lists 1 model\n"));
    // Killing it would leave its runner behind.
    server.signal("TERM");
    server.exits(0);
}

#[test]
#[ignore = "slow; needs llama-server"]
fn slow_llama_server_through_openais_api_and_anthropics() {
    let mut desk = Desk::new("", digest);
    let (url, _server) = start(&desk, "/health", |port| {
        let mut command = Command::new("llama-server");
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "-c", "1024", "-np", "1", "-t", "2"]);
        command
    });
    desk.variables.extend([
        ("LLAMACPP_BASE_URL", format!("{url}/v1")),
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", "none".into()),
    ]);
    for (model, enforces_schemas) in [("llamacpp/small", true), ("anthropic/small", false)] {
        streams_text_holds_to_a_schema_and_cuts_nothing_silently(&desk, model, enforces_schemas);
        refuses_a_prompt_beyond_its_window(&desk, model);
    }
}
