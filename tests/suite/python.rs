//! Roles written in Python, and the conformance test on both kinds of worker.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{
    collector::Collector,
    endpoint::{Answer, Call, says},
    process::{Desk, Process},
    server::{JETSTREAM, Server},
    teams::RUN,
    until,
};

const ACTIONS: &str = "tests/fixtures/python_worker.py";

fn python(desk: &Desk, server: &Server, script: &str) -> Process {
    desk.spawn(Command::new("test-python").arg(format!("{}/{script}", env!("CARGO_MANIFEST_DIR"))).arg(&server.url))
}

fn served(
    roles: &str,
    script: impl Fn(&Call, usize) -> Answer + Send + Sync + 'static,
) -> (Desk, Server, [Process; 2]) {
    let mut desk =
        Desk::new(&format!("model: openai/m\nprices: {{openai/m: {{input: 1, output: 2}}}}\nroles: {roles}"), script);
    let server = Server::start(&mut desk, JETSTREAM);
    let workers = [desk.worker("a", ""), python(&desk, &server, ACTIONS).says("ready to serve")];
    (desk, server, workers)
}

#[test]
#[ignore = "needs nats-server and the Python package"]
fn the_example_joins_one_trace_and_one_budget() {
    let team = include_str!("../../examples/python/team.yaml");
    let mut desk = Desk::new(&format!("{team}prices: {{openai/m: {{input: 0, output: 1000}}}}"), |call, _| {
        says(if call.role() == "Poet" {
            "```\nLeaves fall\n```"
        } else if call.prompt.contains("Mark") {
            "7"
        } else {
            "fall"
        })
    });
    let (server, collector) = (Server::start(&mut desk, JETSTREAM), Collector::start(&mut desk, "http/protobuf"));
    let (rust, run) = (desk.worker("a", ""), desk.start(&format!("{RUN} --model openai/m --budget 0.207")));
    let run = run.says("waiting for a worker that serves python/judge");
    let _critic = python(&desk, &server, "examples/python/critic.py");
    let stopped = run.exits(3).event("finished");
    assert_eq!((&stopped["calls"], &stopped["cost_usd"]), (&json!(2), &json!(0.01)));
    assert_eq!(desk.expect(0, "resume out --budget 1 --json").event("finished")["calls"], 3);
    assert!(fs::read_to_string(desk.path("out/review.txt")).unwrap().ends_with("7 of 10. fall\n"));
    assert!(desk.endpoint.calls()[1].prompt.contains("Leaves fall"));
    rust.signal("TERM");
    rust.exits(0);
    let paths = collector.paths(stopped["trace_id"].as_str().unwrap());
    assert_eq!(
        paths.iter().filter(|path| path.contains("invoke_agent Critic") && path.ends_with("chat m")).count(),
        2,
        "{paths:#?}"
    );
}

#[test]
#[ignore = "needs nats-server and the Python package"]
fn a_worker_that_is_killed_between_two_calls_repeats_neither() {
    let (desk, server, [_rust, first]) =
        served("[{name: A, actions: [{name: Twice, uses: python/twice}]}]", |call, _| says(&call.prompt));
    desk.write("pause", "");
    let run = desk.start(RUN);
    desk.endpoint.await_calls("first", 1);
    until("its step", || desk.path("marks").exists());
    drop(first);
    fs::remove_file(desk.path("pause")).unwrap();
    desk.endpoint.hold(Some("second"));
    let second = python(&desk, &server, ACTIONS);
    desk.endpoint.await_calls("second", 1);
    drop(second);
    let marks = fs::read_to_string(desk.path("marks")).unwrap();
    let _third = python(&desk, &server, ACTIONS);
    desk.endpoint.hold(None);
    run.exits(0);
    assert_eq!((desk.history("out")[1]["data"].clone(), desk.endpoint.calls().len()), (json!(["first", "second"]), 2));
    assert_eq!(fs::read_to_string(desk.path("marks")).unwrap(), marks);
}

#[test]
#[ignore = "needs nats-server and the Python package"]
fn an_action_that_blocks_keeps_its_work_and_sees_history_files_and_distinct_samples() {
    let roles = "[{name: A, actions: [{name: Big, reply: '{{ \"x\" * 3000000 }}', file: big.txt}]},
      {name: B, watch: Big, react: by_order, actions: [{name: Note, reply: hm}, {name: Survey, uses: python/survey, with: {block: 4}}]}]";
    let (desk, _server, [_rust, guest]) = served(roles, |_, number| says(&number.to_string()));
    assert!(!desk.expect(0, RUN).stderr().contains("fell silent"));
    let (history, files) = (desk.history("out"), ["a/copy.bin", "big.txt"]);
    assert_eq!(
        history[2]["data"],
        json!({"seen": [["Big", 3_000_000], ["Note", 2]], "files": files, "none": null, "role": "B"})
    );
    assert_eq!((&history[3]["content"], &history[3]["send_to"]), (&json!("0 1 2"), &json!(["<none>"])));
    assert_eq!(fs::read(desk.path("out/a/copy.bin")).unwrap()[..2], [0xff, b'x']);
    guest.signal("TERM");
    guest.exits(0);
}

#[test]
#[ignore = "needs nats-server and the Python package"]
fn an_exception_fails_the_run_and_resume_asks_afresh() {
    let roles = "[{name: A, actions: [{name: Pick, uses: python/picky}]}]";
    let (desk, _server, _workers) =
        served(roles, |_, number| says(["raise", "unfit", "good", "escape", "cancel"][number]));
    desk.expect(1, RUN).says("ValueError: that will not do");
    desk.expect(1, "resume out --json").says("not JSON compliant");
    desk.expect(0, "resume out");
    desk.expect(1, "run idea --team team.yaml --json").says("could leave the run's folder");
    desk.expect(1, "run idea --team team.yaml --json").says("it raised CancelledError");
}

#[test]
fn an_embedded_run_says_that_it_cannot_reach_python() {
    Desk::new("roles: [{name: A, actions: [{name: B, uses: python/b}]}]", |_, _| unreachable!())
        .expect(2, RUN)
        .says("--nats");
}

#[test]
#[ignore = "needs nats-server and the Python package"]
fn both_kinds_of_worker_conform_and_say_why_they_refuse_another_version() {
    for is_rust in [true, false] {
        let mut desk = Desk::new("", |_, _| unreachable!());
        let server = Server::start(&mut desk, JETSTREAM);
        let worker =
            if is_rust { desk.worker("a", "") } else { python(&desk, &server, ACTIONS).says("ready to serve") };
        assert_eq!(python(&desk, &server, "proto/conformance.py").exits(0).stdout().matches("ok  ").count(), 7);
        worker.says("it speaks protocol 2, and this worker speaks 1");
    }
}
