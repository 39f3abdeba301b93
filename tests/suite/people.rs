//! A person as a role, and what the user says to a run.

use serde_json::json;

use crate::support::{
    endpoint::says,
    hold,
    http::Api,
    process::Desk,
    server::{JETSTREAM, Server},
    teams::RUN,
    until,
};

const JUDGE: &str = "
roles:
  - {name: Judge, actions: [{name: Score, human: 'Score {{ idea }}', output: {type: integer}}]}
  - {name: Clerk, watch: Score, actions: [{name: Note, reply: 'Next: {{ news[0].data + 1 }}'}]}
";

const ECHOES: &str = r#"
model: openai/m
roles:
  - name: First
    actions: [{name: Echo, prompt: "first {{ history | sent_by('User') | recent(2) | map(attribute='content') | join(' ') }}"}]
  - {name: Second, watch: [], actions: [{name: Echo, prompt: "second {{ (history | caused_by('UserRequirement'))[-1].content }}"}]}
"#;

#[test]
fn a_persons_turn_waits_through_restarts_for_an_answer_that_fits() {
    let desk = Desk::new(JUDGE, |_, _| unreachable!());
    assert_eq!(desk.expect(4, RUN).event("question")["content"], "Score idea");
    desk.expect(2, "answer out --accept");
    desk.expect(0, "answer out high");
    let run = desk.start("resume out --wait --json");
    assert!(run.event("question")["content"].as_str().unwrap().starts_with("That answer cannot be used"));
    desk.expect(0, "answer out 7");
    run.exits(0);
    assert_eq!(desk.said("out"), ["7", "Next: 8"]);
}

#[test]
fn a_person_answers_and_speaks_through_the_api() {
    let desk = Desk::new("", |_, _| unreachable!());
    let api = Api::start(&desk, "");
    let run = api.run(json!({"idea": "this", "team_file": JUDGE}));
    let mut seen = 0;
    for score in ["1", "4"] {
        let question = api.events(&run, seen, "question").pop().unwrap();
        let path = format!("{run}/questions/{}", question.1["id"].as_str().unwrap());
        api.post(200, &path, json!({"decision": "reply", "text": score}));
        seen = api.events(&run, question.0, "finished").pop().unwrap().0;
        api.post(400, &format!("{run}/messages"), json!({"text": "again", "to": "Nobody"}));
        api.post(200, &format!("{run}/messages"), json!({"text": "again"}));
    }
    assert_eq!(desk.said(&run["/v1/runs/".len()..])[..5], ["1", "Next: 2", "again", "4", "Next: 5"]);
}

fn a_message_reaches_a_live_run_and_a_finished_one(desk: &Desk) {
    desk.endpoint.hold(Some("first idea"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("first", 1);
    desk.expect(2, "say out two --to Secnod").says("did you mean `Second`?");
    desk.expect(0, "say out two --to Second");
    desk.endpoint.hold(None);
    until("its answer", || run.stdout().contains("second two"));
    run.exits(0);
    desk.expect(0, "say out three");
    desk.expect(0, "say out four");
    let words = ["first idea", "two", "second two", "three", "first idea three", "four", "first three four"];
    hold(&desk.said("out"), &words);
    desk.expect(0, "replay out");
}

#[test]
fn a_message_reaches_a_live_and_a_finished_embedded_run() {
    a_message_reaches_a_live_run_and_a_finished_one(&Desk::new(ECHOES, |call, _| says(&call.prompt)));
}

#[test]
#[ignore = "needs nats-server"]
fn a_message_reaches_a_live_and_a_finished_run_over_nats() {
    let mut desk = Desk::new(ECHOES, |call, _| says(&call.prompt));
    let (_server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", ""));
    a_message_reaches_a_live_run_and_a_finished_one(&desk);
}
