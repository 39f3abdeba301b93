//! The `leader` team, on a project whose test fails.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    endpoint::{Answer, Call, calls, says},
    hold,
    process::Desk,
    projects::Script,
    server::{JETSTREAM, Server},
};

const FIX: &str = "run 'The tests fail. Fix that.' --team leader --model openai/m --project mine --json";
const TEST: &str = "python3 -B -m unittest 2>&1 | tail -1";

fn script(call: &Call, _: usize) -> Answer {
    let (brief, shell) = (call.body["messages"][1]["content"].as_str().unwrap(), ("shell", json!({ "command": TEST })));
    match (call.role(), &call.results()[..]) {
        ("Leader", _) if brief.contains("What changed?") => says("One sign."),
        ("Leader", _) if brief.contains("Before: FAILED (failures=1) After: OK") => says("It is fixed."),
        ("Leader", []) => calls(&[("send_message", json!({"to": "Engineer", "text": "Make the tests pass."}))]),
        ("Leader", _) => says("The Engineer is on it."),
        (_, []) => calls(&[shell, ("search_files", json!({"pattern": "return"}))]),
        (_, [_, found]) => {
            calls(&[("edit_file", json!({"path": found.split(':').next(), "old": "a - b", "new": "a + b"}))])
        }
        (_, [_, _, _]) => calls(&[shell]),
        (_, results) => {
            let verdict = |result: &str| {
                result.lines().find(|line| line.contains("FAILED") || line.contains("OK")).unwrap().to_owned()
            };
            says(&format!("Before: {} After: {}", verdict(results[0]), verdict(results[3])))
        }
    }
}

fn with_project() -> Desk {
    let (desk, project) = (Desk::new("", script), Script::python());
    desk.write("mine/calc/ops.py", &project.files[0].1);
    desk.write("mine/test_ops.py", &project.test.1);
    desk
}

fn outcome(desk: &Desk) -> (Vec<Value>, String) {
    (desk.history("mine"), fs::read_to_string(desk.path("mine/calc/ops.py")).unwrap())
}

#[test]
#[ignore = "needs nats-server and python3"]
fn it_fixes_the_test_with_one_history_embedded_over_nats_and_after_a_kill() {
    let plain = with_project();
    plain.expect(0, FIX);
    hold(&plain.said("mine"), &["Make the tests pass.", "on it", "After: OK", "It is fixed."]);
    assert_eq!(outcome(&plain).1, Script::python().repairs[0]);

    for (over_nats, is_killed) in [(false, true), (true, false), (true, true)] {
        let mut desk = with_project();
        let _server = over_nats.then(|| Server::start(&mut desk, JETSTREAM));
        let workers = || over_nats.then(|| [desk.worker("a", "--role Leader"), desk.worker("b", "--except Leader")]);
        if is_killed {
            desk.endpoint.hold(Some("is written"));
            let doomed = (workers(), desk.start(FIX));
            desk.endpoint.await_calls("is written", 1);
            drop(doomed);
            desk.endpoint.hold(None);
        }
        let _workers = workers();
        desk.expect(0, if is_killed { "resume mine" } else { FIX });
        assert_eq!(outcome(&desk), outcome(&plain));
        assert_eq!(desk.endpoint.calls().len(), plain.endpoint.calls().len() + usize::from(is_killed));
    }

    plain.expect(0, "say mine 'What changed?'");
    assert_eq!(plain.said("mine")[4..], ["What changed?", "One sign."]);
    plain.expect(0, "replay mine");
}
