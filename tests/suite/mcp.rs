//! Tools from real MCP servers.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    endpoint::works_through,
    hold,
    http::address,
    process::Desk,
    server::{JETSTREAM, Server},
    teams::{RUN, agent},
    until,
};

const MOODY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/moody_server.py");
const CONFIG: &str = "--mcp-config mcp.json";

fn with_servers(keys: &str, servers: Value, tools: Vec<(&'static str, Value)>) -> Desk {
    let desk = Desk::new(&agent(keys), works_through(tools));
    desk.write("mcp.json", json!({ "mcpServers": servers }).to_string());
    desk
}

#[test]
#[ignore = "needs the MCP servers"]
fn a_server_is_granted_by_name_and_its_errors_go_to_the_model() {
    let convert = |zone: &str| json!({"source_timezone": "UTC", "time": "09:00", "target_timezone": zone});
    let tools = vec![
        ("convert_time", convert("Asia/Tokyo")),
        ("convert_time", convert("Moon/Tycho")),
        ("convert_time", json!({"time": 9})),
        ("convert_times", json!({})),
    ];
    let desk = with_servers("tools: time", json!({"time": {"command": "mcp-server-time"}}), tools);
    desk.expect(2, "check team.yaml").says("there is no tool `time`");
    desk.expect(0, &format!("check team.yaml {CONFIG}"));
    desk.expect(0, &format!("{RUN} {CONFIG}"));
    hold(&desk.results("out"), &["T18:00:00+09:00", "Moon/Tycho", "was not made", "did you mean `convert_time`?"]);
    desk.expect(0, "replay out");

    desk.write("team.yaml", agent("tools: get_curent_time"));
    desk.expect(2, &format!("check team.yaml {CONFIG}")).says("did you mean `get_current_time`?");
    desk.write("team.yaml", agent("tools: [a, b]"));
    desk.write("mcp.json", "{mcpServers: {a: {command: 'mcp-server-time'}, b: {command: 'mcp-server-time'}}}");
    desk.expect(2, &format!("check team.yaml {CONFIG}")).says("two of its tools are named `convert_time`");
    desk.write("mcp.json", r#"{"mcpServers": {"time": {"command": "mcp-server-time", "args": ["--no-such"]}}}"#);
    desk.expect(2, &format!("check team.yaml {CONFIG}")).says("unrecognized arguments");
}

#[test]
#[ignore = "needs nats-server and the MCP servers"]
fn a_commit_is_made_once_though_its_worker_is_killed_before_the_next_model_call() {
    let tools = vec![
        ("git_add", json!({"repo_path": "repo", "files": ["a.txt"]})),
        ("git_commit", json!({"repo_path": "repo", "message": "Add a"})),
    ];
    let mut desk = with_servers("tools: git", json!({"git": {"command": "mcp-server-git"}}), tools);
    desk.write("repo/a.txt", "a");
    let repository = desk.path("repo");
    let git = |arguments: &str| {
        let output = Command::new("git").args(arguments.split(' ')).current_dir(&repository).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    git("init -q");
    let (_server, worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", CONFIG));
    desk.endpoint.hold(Some("committed"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("committed", 1);
    drop((worker, run));
    desk.endpoint.hold(None);
    let _worker = desk.worker("b", CONFIG);
    desk.expect(0, "resume out");
    assert_eq!(git("log --format=%s"), "Add a\n");
    assert!(desk.results("out")[1].contains(git("rev-parse HEAD").trim()));
    assert_eq!(desk.endpoint.calls().iter().map(|call| &*call.key).collect::<String>(), "aaab");
}

#[test]
#[ignore = "needs nats-server and the MCP servers"]
fn a_worker_does_not_serve_a_role_whose_confirm_is_misspelt() {
    let servers = json!({"time": {"command": "mcp-server-time"}});
    let mut desk = with_servers("tools: time, confirm: convert_tiem", servers, Vec::new());
    let (_server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", CONFIG));
    desk.start(RUN).says("cannot serve Agent: it has no tool `convert_tiem`; did you mean `convert_time`?");
    assert!(desk.endpoint.calls().is_empty());
}

#[test]
#[ignore = "needs the MCP servers"]
fn a_server_that_crashes_hangs_or_floods_costs_one_bounded_message_and_sees_no_key() {
    let variable = |name: &str| ("variable", json!({ "name": name }));
    let tools = vec![
        ("crash", json!({})),
        variable("OPENAI_API_KEY"),
        ("flood", json!({})),
        ("hang", json!({})),
        variable("OWN"),
    ];
    let server = json!({"command": "test-python", "args": [MOODY], "env": {"OWN": "at ${CALLBOARD_HOME}"}});
    let desk = with_servers("tools: moody, timeout_s: 15", json!({ "moody": server }), tools);
    desk.expect(0, &format!("{RUN} {CONFIG}"));
    let results = desk.results("out");
    hold(&results, &["failed during the call", "unset", "drop drop", "did not answer within 15 s", "/home"]);
    assert!(results[2].len() <= 32 << 10);
}

#[test]
#[ignore = "needs the MCP servers"]
fn a_call_that_a_crash_left_in_doubt_is_made_again_only_if_it_is_safe_or_a_person_says_so() {
    for (repeatable, answer, made, result) in [
        (json!([]), "--reject Done", "x", "Done"),
        (json!([]), "--accept", "xx", "released"),
        (json!(["hang"]), "", "xx", "released"),
    ] {
        let server = json!({"command": "test-python", "args": [MOODY], "repeatable": repeatable});
        let desk = with_servers("tools: hang", json!({ "moody": server }), vec![("hang", json!({}))]);
        let run = desk.start(&format!("{RUN} {CONFIG}"));
        until("the call", || desk.path("hung").exists());
        drop(run);
        desk.write("released", "");
        if !answer.is_empty() {
            desk.expect(4, &format!("fork out --out forked {CONFIG}"));
            let question = desk.expect(4, &format!("resume out --json {CONFIG}")).event("question");
            assert!(question["content"].as_str().unwrap().contains("may have taken effect"));
            desk.expect(0, &format!("answer out {answer}"));
        }
        desk.expect(0, &format!("resume out {CONFIG}"));
        assert_eq!(fs::read_to_string(desk.path("hung")).unwrap(), made);
        hold(&desk.results("out"), &[result]);
        desk.expect(0, "replay out");
    }
}

#[test]
#[ignore = "needs the MCP servers"]
fn a_server_is_reached_over_http() {
    let desk = with_servers("tools: moody", json!({}), vec![("variable", json!({"name": "OWN"}))]);
    let server = desk.spawn(Command::new("test-python").args([MOODY, "0"]).env("OWN", "over HTTP"));
    let url = format!("{}/mcp", address(&server, "running on").split(' ').next().unwrap());
    desk.write("mcp.json", json!({"mcpServers": {"moody": {"url": url}}}).to_string());
    desk.expect(0, &format!("{RUN} {CONFIG}"));
    assert_eq!(desk.results("out"), ["over HTTP"]);
    drop(server);
    desk.expect(2, &format!("check team.yaml {CONFIG}")).says("cannot start the MCP server `moody`");
}
