//! The HTTP API, and what a server does with its runs when it stops.

use std::{io::Read, os::unix::fs::PermissionsExt};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    endpoint::digest,
    eventually,
    http::{Api, address, json, request, send, text},
    process::Desk,
    server::{JETSTREAM, Server},
    teams::{RUN, WORKSHOP, undisturbed_history},
    until,
};

const WRITER: &str = "
model: openai/m
prices: {openai/m: {input: 1, output: 2}}
roles:
  - {name: Poet, actions: [{name: Write, prompt: '{{ idea }}', max_tokens: 1000}]}
  - {name: Clerk, watch: Write, actions: [{name: File, reply: '{{ news[0].content }}', file: 'verse/a b.html'}]}
";

fn workshop() -> Value {
    json!({"idea": "idea", "team_file": WORKSHOP})
}

fn messages(events: Vec<(usize, Value)>) -> Vec<Value> {
    events.into_iter().map(|(_, event)| event).filter(|event| event["event"] == "message").collect()
}

#[track_caller]
fn fits(description: &Value, name: &str, value: &Value) {
    let schema = json!({"$ref": format!("#/components/schemas/{name}"), "components": description["components"]});
    assert_eq!(jsonschema::validate(&schema, value).map_err(|error| error.to_string()), Ok(()));
}

fn a_run_is_followed_approved_topped_up_and_downloaded(desk: &Desk, [api, other]: [&Api; 2]) {
    let run = api.run(json!({"idea": "autumn", "team_file": WRITER, "approve": ["Write"], "budget_usd": 0.0001}));
    let mut events = other.events(&run, 0, "the end");
    assert_eq!((&events[1].1["reason"], desk.endpoint.calls().len()), (&json!("budget"), 0));
    assert_eq!(api.post(200, &format!("{run}/resume"), json!({"budget_usd": 1}))["state"], "running");
    api.post(409, &format!("{run}/resume"), json!({}));
    events.extend(other.events(&run, events.len(), "question"));
    let question = format!("{run}/questions/{}", events.last().unwrap().1["id"].as_str().unwrap());
    other.post(200, &question, json!({"decision": "edit", "text": "<script>leaves</script>"}));
    other.post(404, &question, json!({"decision": "accept"}));
    events.extend(api.events(&run, events.len(), "the end"));

    assert_eq!(events, other.events(&run, 0, "the end"));
    let kinds: Vec<&str> = events.iter().map(|(_, event)| event["event"].as_str().unwrap()).collect();
    assert_eq!(kinds.join(" "), "message finished resumed spent question decided message message finished");
    let description = api.get(200, "/openapi.json");
    events.iter().for_each(|(_, event)| fits(&description, "Event", event));
    let runs = other.get(200, "/v1/runs");
    fits(&description, "Runs", &runs);
    assert_eq!((&runs["runs"][0]["state"], &runs["runs"][0]["files"]), (&json!("idle"), &json!(["verse/a b.html"])));

    let download = |path: &str| send(other.request(Method::GET, &format!("{run}/{path}")));
    assert_eq!(download("files/verse/a%20b.html"), (200, b"<script>leaves</script>".into()));
    assert_eq!(download("files/..%2F..%2Ftoken").0, 404);
    let (archive, mut content) = (download("archive").1, String::new());
    tar::Archive::new(&*archive).entries().unwrap().next().unwrap().unwrap().read_to_string(&mut content).unwrap();
    assert_eq!(content, "<script>leaves</script>");
    assert_eq!(send(api.request(Method::DELETE, &run)).0, 204);
    other.get(404, &run);
}

#[test]
fn a_run_is_driven_through_either_of_two_embedded_servers() {
    let desk = Desk::new("", digest);
    a_run_is_followed_approved_topped_up_and_downloaded(&desk, [&Api::start(&desk, ""), &Api::start(&desk, "")]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_is_driven_through_either_of_two_servers_on_nats() {
    let mut desk = Desk::new("", digest);
    let _cluster = (Server::start(&mut desk, JETSTREAM), desk.worker("key", ""));
    a_run_is_followed_approved_topped_up_and_downloaded(&desk, [&Api::start(&desk, ""), &Api::start(&desk, "")]);
}

#[test]
fn every_described_operation_exists_and_wants_the_generated_token() {
    let desk = Desk::new("", digest);
    let server = desk.start("serve --listen 127.0.0.1:0").says("ready at");
    let (url, file) = (address(&server, "ready at"), desk.path("home/token"));
    let token = std::fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!(
        (std::fs::metadata(file).unwrap().permissions().mode() & 0o77, server.stderr().contains(&token)),
        (0, false)
    );
    let description = json(200, request(Method::GET, &format!("{url}/openapi.json")));
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters") {
            let call = || request(method.to_uppercase().parse().unwrap(), &format!("{url}{path}"));
            let closed = operation["security"].as_array().map_or(401, |own| if own.is_empty() { 200 } else { 404 });
            assert_eq!([send(call()).0, send(call().bearer_auth(&token[1..])).0], [closed; 2], "{method} {path}");
            assert!(![401, 405].contains(&send(call().bearer_auth(&token)).0), "{method} {path}");
        }
    }
}

#[test]
fn a_new_run_comes_with_its_teams_warnings() {
    let desk = Desk::new("", digest);
    let api = Api::start(&desk, "");
    let team = "model: openai/big\nrate_limits: {openai/bgi: {requests_per_minute: 1}}\nroles: [{name: A, actions: [{name: B, prompt: x, send_to: <none>}]}]";
    let created = api.post(201, "/v1/runs", json!({"idea": "x", "team_file": team}));
    assert!(created["warnings"][0].as_str().unwrap().contains("did you mean `openai/big`?"), "{created}");
    fits(&api.get(200, "/openapi.json"), "Created", &created);
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_starts_nothing() {
    let desk = Desk::new("", digest);
    let api = Api::start(&desk, "");
    for (status, body, cause) in [
        (400, json!({"idea": "x", "buget_usd": 1}), "buget_usd"),
        (400, json!({"idea": " "}), "the idea"),
        (400, json!({"idea": "x", "budget_usd": -1}), "budget_usd"),
        (400, json!({"idea": "x", "team": "../team.yaml"}), "built-in"),
        (400, json!({"idea": "x", "team_file": WRITER.replace("watch: Write", "watch: Wirte")}), "team_file:6"),
        (413, json!({"idea": "x".repeat(16 << 20)}), "16 MiB"),
    ] {
        let problem = api.post(status, "/v1/runs", body);
        assert!(problem["error"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert_eq!(api.get(200, "/v1/runs"), json!({"runs": []}));
}

#[test]
fn a_restarted_server_resumes_its_unfinished_runs_and_no_others() {
    let desk = Desk::new(WORKSHOP, digest);
    let mut api = Api::start(&desk, "");
    let cancelled = api.run(json!({"idea": "autumn", "team_file": WRITER, "approve": ["Write"]}));
    assert_eq!(api.post(200, &format!("{cancelled}/cancel"), json!({}))["state"], "cancelled");
    desk.endpoint.hold(Some("plan"));
    let doomed = api.run(json!({"idea": "a plan", "team_file": WRITER}));
    desk.endpoint.await_calls("a plan", 1);
    let cancel = api.request(Method::POST, &format!("{doomed}/cancel"));
    let journal =
        || std::fs::read(desk.path(&format!("home/served{}/.callboard/journal", &doomed["/v1/runs".len()..]))).unwrap();
    crate::support::http::RUNTIME.spawn(async { cancel.send().await });
    until("the cancel to be journalled", || journal().ends_with(b"released"));
    api.process.signal("KILL");
    api = Api::start(&desk, "");
    let foreign = desk.start(RUN);
    let foreign =
        (format!("/v1/runs/{}", foreign.run_id()), desk.endpoint.await_calls("plan (round", 1), drop(foreign)).0;
    let run = api.run(workshop());
    for (signal, prompt) in [("KILL", "review (round 3)"), ("TERM", "review (round 6)")] {
        desk.endpoint.hold(Some(prompt));
        desk.endpoint.await_calls(prompt, 1);
        api.process.signal(signal);
        if signal == "TERM" {
            until("it to be leaving", || text(&format!("{}/readyz", api.url)) == (503, "leaving".into()));
            desk.endpoint.hold(None);
            api.process.exits(0);
        }
        api = Api::start(&desk, "");
    }
    assert_eq!(messages(api.events(&run, 0, "the end")), undisturbed_history());
    assert_eq!(
        [&cancelled, &doomed, &foreign].map(|run| api.get(200, run)["state"].clone()),
        ["cancelled", "crashed", "crashed"]
    );
    let newest = api.get(200, "/v1/runs?limit=1")["runs"][0]["run"].as_str().unwrap().to_owned();
    assert_eq!(api.get(200, &format!("/v1/runs?before={newest}"))["runs"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs nats-server"]
fn the_surviving_server_takes_over_and_repeats_no_call() {
    let mut desk = Desk::new("", digest);
    let _cluster = (Server::start(&mut desk, JETSTREAM), desk.worker("key", ""));
    let [doomed, survivor] = [(); 2].map(|()| Api::start(&desk, ""));
    desk.endpoint.hold(Some("build (round 5)"));
    let run = doomed.run(workshop());
    desk.endpoint.await_calls("build (round 5)", 4);
    std::thread::scope(|scope| {
        let follower = scope.spawn(|| survivor.events(&run, 0, "the end"));
        drop(doomed);
        desk.endpoint.hold(None);
        assert_eq!(messages(follower.join().unwrap()), undisturbed_history());
    });
    assert_eq!((desk.endpoint.repeats(), survivor.get(200, &run)["unconfirmed_usd"].as_f64()), (0, Some(0.0)));
}

#[test]
#[ignore = "needs nats-server"]
fn both_sides_count_jobs_tokens_and_reassignments_and_log_as_json() {
    let mut desk = Desk::new("", digest);
    let server = Server::start(&mut desk, JETSTREAM);
    let flags = "--monitor 127.0.0.1:0 --log-format json";
    let (api, doomed) = (Api::start(&desk, flags), desk.worker("key", &format!("{flags} --concurrency 1")));
    let has = |url: &str, name: &str, side: &str, rest: &str| {
        let line = format!("callboard_{name}{{side=\"{side}\",role=\"Builder\",profile=\"Builder\"{rest}\n");
        until(&line, || text(&format!("{url}/metrics")).1.contains(&line));
    };
    let coordinator = address(&api.process, "metrics are at");
    desk.endpoint.hold(Some("build"));
    let run = api.run(workshop());
    has(&coordinator, "jobs_waiting", "coordinator", "} 3");
    has(&address(&doomed, "metrics are at"), "jobs_running", "worker", "} 1");
    drop(doomed);
    desk.endpoint.hold(None);
    let heir = desk.worker("key", flags);
    let (worker, id) =
        (address(&heir, "metrics are at"), api.events(&run, 0, "the end").pop().unwrap().1["run"].clone());
    has(&coordinator, "reassignments_total", "coordinator", "} 2");
    for (url, side) in [(&coordinator, "coordinator"), (&worker, "worker")] {
        has(url, "tokens_total", side, ",model=\"openai/m\",type=\"output\"} 60");
        has(url, "turn_seconds_count", side, "} 3");
        has(url, "jobs_running", side, "} 0");
    }
    let lines = |log: String| log.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    for log in [api.process.stderr(), heir.stderr()] {
        assert!(lines(log).iter().any(|line| line["run"] == id && line["trace_id"].is_string()));
    }
    drop(server);
    let unready =
        eventually("it to notice", || Some(text(&format!("{worker}/readyz"))).filter(|(status, _)| *status != 200));
    assert_eq!((unready, text(&format!("{worker}/healthz")).0), ((503, "disconnected".into()), 200));
}
