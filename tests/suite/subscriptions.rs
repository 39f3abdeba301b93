//! Standing subscriptions.

use std::collections::HashSet;

use futures::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    endpoint::{Endpoint, says},
    eventually,
    http::{Api, RUNTIME, json, request, send},
    process::Desk,
    server::{JETSTREAM, Server},
    until,
};

/// A run costs a cent.
const ECHO: &str = "
model: openai/m
prices: {openai/m: {input: 0, output: 2000}}
roles: [{name: Echo, actions: [{name: Say, prompt: '{{ idea }}', max_tokens: 5}]}]
";

fn wish(trigger: Value, callback: Value, budget: f64) -> Value {
    let run = json!({"idea": "Handle:", "team_file": ECHO, "budget_usd": 0.01});
    json!({"trigger": trigger, "run": run, "budget_usd": budget, "callback": callback})
}

fn settled(api: &Api, created: &Value, fired: u64) -> Value {
    let path = format!("/v1/subscriptions/{}", created["id"].as_str().unwrap());
    eventually("its firings", || {
        Some(api.get(200, &path)).filter(|now| now["fired"] == fired && now["open"] == json!([]))
    })
}

#[test]
fn a_webhook_fires_once_for_a_key_through_a_crash_and_stops_at_its_budget() {
    let desk = Desk::new("", |call, _| says(&call.prompt));
    let receiver =
        Endpoint::start("127.0.0.1", |_, number| (if number == 0 { 500 } else { 200 }, String::new(), json!({})));
    let mut api = Api::start(&desk, "");
    let created =
        api.post(201, "/v1/subscriptions", wish(json!({"webhook": {}}), json!({"webhook": receiver.url}), 0.025));
    let (id, secret) = (created["id"].as_str().unwrap(), created["secret"].as_str().unwrap());
    let fire = |api: &Api, status, secret: &str, key: &str| {
        let hook = request(Method::POST, &format!("{}/hooks/{id}", api.url));
        json(status, hook.bearer_auth(secret).header("idempotency-key", key).body(format!("ticket {key}")))
    };
    fire(&api, 401, "a guess", "1");
    assert_eq!(send(request(Method::GET, &format!("{}/v1/runs", api.url)).bearer_auth(secret)).0, 401);
    let first = fire(&api, 202, secret, "1");
    api.get(200, &format!("/v1/runs/{}", first["run"].as_str().unwrap()));
    settled(&api, &created, 1);
    drop(api);

    api = Api::start(&desk, "");
    assert_eq!(fire(&api, 202, secret, "1"), first);
    fire(&api, 202, secret, "2");
    fire(&api, 402, secret, "3");
    let last = settled(&api, &created, 2);
    assert_eq!((&last["spent_usd"], &last["can_fire"], desk.endpoint.calls().len()), (&json!(0.02), &json!(false), 2));
    let results: Vec<Value> = receiver.calls().into_iter().map(|mut call| call.body["content"].take()).collect();
    assert_eq!(results, ["Handle:\n\nticket 1", "Handle:\n\nticket 1", "Handle:\n\nticket 2"]);
    assert_eq!(send(api.request(Method::DELETE, &format!("/v1/subscriptions/{id}"))).0, 204);
    fire(&api, 404, secret, "4");
}

#[test]
fn what_could_never_fire_is_refused() {
    let desk = Desk::new("", |_, _| unreachable!());
    let api = Api::start(&desk, "");
    for (trigger, budget, words) in [
        (json!({"schedule": {"cron": "every day"}}), 1.0, "cron"),
        (json!({"schedule": {"cron": "0 9 * * *", "timezone": "Moon/Tycho"}}), 1.0, "timezone"),
        (json!({"subject": "tickets"}), 1.0, "NATS"),
        (json!({"webhook": {}}), 0.001, "within"),
    ] {
        let refusal = api.post(400, "/v1/subscriptions", wish(trigger, Value::Null, budget));
        assert!(refusal["error"].as_str().unwrap().contains(words), "{refusal}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn two_servers_fire_a_schedule_and_a_subject_once_each_time() {
    let mut desk = Desk::new("", |call, _| says(&call.prompt));
    let (server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", ""));
    let (first, second) = (Api::start(&desk, ""), Api::start(&desk, ""));
    let client = RUNTIME.block_on(async_nats::connect(&server.url)).unwrap();
    let mut results = RUNTIME.block_on(client.subscribe("results")).unwrap();
    let subscribe =
        |status, trigger| first.post(status, "/v1/subscriptions", wish(trigger, json!({"subject": "results"}), 0.04));
    subscribe(400, json!({"subject": ">"}));
    let (clock, tickets) = (
        subscribe(201, json!({"schedule": {"cron": "*/2 * * * * *"}})),
        subscribe(201, json!({"subject": "tickets.*"})),
    );
    RUNTIME.block_on(client.publish("tickets.new", "one".into())).unwrap();
    settled(&second, &tickets, 1);
    until("two firings", || desk.endpoint.calls().len() > 2);
    drop(first);

    assert_eq!(settled(&second, &clock, 4)["can_fire"], false);
    let runs = second.get(200, "/v1/runs")["runs"].as_array().unwrap().clone();
    let seconds: HashSet<u64> = runs
        .iter()
        .map(|run| run["run"].as_str().unwrap().parse::<ulid::Ulid>().unwrap().timestamp_ms() / 2_000)
        .collect();
    assert!(runs.len() == 5 && seconds.len() >= 4, "{runs:?}");
    let mut told = HashSet::new();
    while told.len() < 5 {
        let result: Value = serde_json::from_slice(&RUNTIME.block_on(results.next()).unwrap().payload).unwrap();
        told.insert((result["run"].to_string(), result["content"] == "Handle:\n\none"));
    }
    assert_eq!(told.iter().filter(|(_, is_ticket)| *is_ticket).count(), 1);
}

#[test]
fn neither_a_callback_that_is_down_nor_an_empty_key_stops_a_firing() {
    let desk = Desk::new("", |_, _| unreachable!());
    let (receiver, api) = (Endpoint::start("127.0.0.1", |_, _| (500, String::new(), json!({}))), Api::start(&desk, ""));
    let mut wish = wish(json!({"webhook": {}}), json!({"webhook": receiver.url}), 0.01);
    wish["run"]["team_file"] = "roles: [{name: Free, actions: [{name: Say, reply: hello}]}]".into();
    let created = api.post(201, "/v1/subscriptions", wish);
    let [id, secret] = ["id", "secret"].map(|key| created[key].as_str().unwrap());
    let runs = [(); 2].map(|()| {
        until("its budget", || api.get(200, &format!("/v1/subscriptions/{id}"))["can_fire"] == true);
        json(
            202,
            request(Method::POST, &format!("{}/hooks/{id}", api.url)).bearer_auth(secret).header("idempotency-key", ""),
        )
    });
    assert_ne!(runs[0], runs[1]);
}
