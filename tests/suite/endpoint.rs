//! The OpenAI adapter against an endpoint that misbehaves.

use serde_json::json;

use crate::support::{
    endpoint::{Endpoint, digest, refuses, says},
    process::{Desk, KEY},
    teams::{RUN, SOLO},
};

#[test]
fn a_refused_request_is_retried_for_nothing_and_a_lost_one_is_charged_in_full() {
    let desk = Desk::new(SOLO, |_, number| match number {
        0 => (429, "retry-after-ms: 50\r\n".into(), json!({"error": {"message": "slow down"}})),
        1 => refuses(503, json!("overloaded")),
        2 => (0, String::new(), json!(null)),
        _ => says("done"),
    });
    let finished = desk.expect(0, RUN).says("slow down; trying again").event("finished");
    assert_eq!((&finished["calls"], &finished["input_tokens"]), (&json!(1), &json!(10)));
    let unconfirmed = finished["unconfirmed_usd"].as_f64().unwrap();
    assert!((0.002..0.0025).contains(&unconfirmed), "one worst case of 1,000 tokens out, not {unconfirmed}");
    assert!((finished["cost_usd"].as_f64().unwrap() - unconfirmed - 0.000_02).abs() < 1e-12);
}

#[test]
fn a_retry_that_does_not_fit_the_budget_is_not_made() {
    let desk = Desk::new(SOLO, |_, _| (0, String::new(), json!(null)));
    desk.expect(3, &format!("{RUN} --budget 0.003"));
    assert_eq!(desk.endpoint.calls().len(), 1);
}

#[test]
fn a_call_that_hangs_is_given_up_at_the_timeout() {
    let mut desk = Desk::new(SOLO, digest);
    desk.variables.push(("CALLBOARD_MODEL_TIMEOUT", "0.5".into()));
    desk.endpoint.hold(Some("hello"));
    assert_eq!(desk.expect(4, RUN).says("timed out").event("finished")["reason"], "provider");
    assert_eq!(desk.endpoint.calls().len(), 3);
}

#[test]
fn a_wrong_key_and_an_empty_account_stop_the_run_resumably_and_the_key_is_written_nowhere() {
    let desk = Desk::new(SOLO, |call, number| match number {
        0 => refuses(401, json!({"message": format!("{} is wrong", call.key)})),
        1 => refuses(429, json!({"message": "no credit", "type": "insufficient_quota"})),
        _ => says("done"),
    });
    let refused = desk.expect(2, RUN).says("check OPENAI_API_KEY");
    desk.expect(4, "resume out --json").says("no credit");
    desk.expect(0, "resume out");
    let journal = std::fs::read(desk.path("out/.callboard/journal")).unwrap();
    assert!(![refused.stdout(), refused.stderr(), String::from_utf8_lossy(&journal).into()].concat().contains(KEY));
}

#[test]
fn a_key_does_not_follow_a_redirect() {
    let elsewhere = Endpoint::start("127.0.0.1", digest);
    let location = format!("location: {}/chat/completions\r\n", elsewhere.url);
    Desk::new(SOLO, move |_, _| (307, location.clone(), json!(null))).expect(2, RUN).says("OPENAI_BASE_URL");
    assert!(elsewhere.calls().is_empty());
}

#[test]
fn a_server_that_objects_to_the_caps_name_or_to_schemas_is_asked_in_its_own_way() {
    let desk = Desk::new(&SOLO.replace("hello,", "hello, output: {type: object},"), |call, _| match &call.body {
        body if body.get("max_tokens").is_some() => refuses(400, json!("use max_completion_tokens")),
        body if body.get("response_format").is_some() => refuses(400, json!("response_format is unavailable")),
        _ => says("{}"),
    });
    desk.expect(0, RUN);
    let last = desk.endpoint.calls().pop().unwrap().body;
    assert_eq!(last["max_completion_tokens"], 1000);
    assert!(last["messages"][0]["content"].as_str().unwrap().ends_with(r#"{"type":"object"}"#));
}

#[test]
fn a_missing_key_is_named_before_anything_is_written() {
    let desk = Desk::new(SOLO, digest);
    let mut command = desk.command(&[], RUN);
    desk.spawn(command.env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL"))
        .exits(2)
        .says("OPENAI_API_KEY is not set");
    assert!(!desk.path("out").exists());
}
