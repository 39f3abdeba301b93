//! Changing a project that exists.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{endpoint::Endpoint, process::Desk, projects::Script};

const CHANGE: &str = "run 'Make add add' --model openai/large --project mine --json";
const SECRET: &str = "do-not-tell";

/// A project with a bug, secrets and ignored files. The company's change is to that one file, and to its test.
fn with_project() -> (Desk, Script) {
    let (before, mut script) = (Script::python(), Script::python());
    script.files = vec![(before.files[0].0, before.repairs[0].clone(), Vec::new())];
    script.commands =
        json!({"test": "ls -AR; cat .env build/* id_rsa notes link; python3 -m unittest", "run": "python3 main.py"});
    let desk = Desk::new("", script.clone().endpoint());
    let key = format!("-----BEGIN RSA PRIVATE {}-----\n{SECRET}", "KEY");
    let others = [
        (".gitignore", "build/\n"),
        (".env", SECRET),
        (".env-prod", SECRET),
        ("server.key.bak.old", SECRET),
        ("build/log", SECRET),
        ("id_rsa", SECRET),
        ("notes", &key),
        (before.test.0, &before.test.1),
    ];
    for (path, text) in before.files.iter().map(|file| (file.0, file.1.as_str())).chain(others) {
        let path = desk.path("mine").join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    std::os::unix::fs::symlink(".env", desk.path("mine/link")).unwrap();
    (desk, script)
}

#[test]
#[ignore = "needs python3"]
fn only_what_is_affected_changes_and_no_secret_is_read() {
    let (desk, _) = with_project();
    let first = desk.expect(0, CHANGE);
    let finished = first.event("finished");
    assert_eq!(finished["files"], json!(["calc/ops.py"]));
    assert_eq!(
        finished["diff"],
        "--- a/calc/ops.py\n+++ b/calc/ops.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
    );
    assert!(!desk.path("mine/docs").exists() && !desk.path("mine/.git").exists());
    assert!(
        desk.endpoint.calls().iter().all(|call| !call.prompt.contains(SECRET) && !call.prompt.contains("print(add(20"))
    );
    assert_eq!(
        Command::new("grep").args(["-rq", SECRET]).arg(desk.path("mine/.callboard")).status().unwrap().code(),
        Some(1)
    );

    assert_eq!(desk.expect(0, CHANGE).event("finished")["diff"], "");
    assert_eq!(desk.history(&first.run_id()), first.events("message").into_iter().fold(Vec::new(), in_team_order));
}

#[test]
#[ignore = "needs python3"]
fn a_resumed_run_says_what_it_does_not_see_and_after_a_later_run_needs_a_folder_of_its_own() {
    let (desk, script) = with_project();
    let first = desk.expect(1, &format!("{CHANGE} --rounds 2")).run_id();
    desk.write("mine/new.py", "");
    desk.expect(1, "resume mine --rounds 3").says("does not see what you have changed since it began: new.py.");
    desk.expect(1, &format!("{CHANGE} --rounds 1"));
    desk.expect(2, &format!("resume {first} --rounds 20")).says("a later run has worked on");
    desk.expect(0, &format!("resume {first} --rounds 20 --out copy"));
    assert_eq!(fs::read_to_string(desk.path("copy/calc/ops.py")).unwrap(), script.files[0].1);
    assert!(desk.path("copy/main.py").exists());
    desk.expect(2, &format!("report {first} --out copy/main.py")).says("no earlier report");
}

/// The engineer and the test writer finish in either order.
fn in_team_order(mut messages: Vec<serde_json::Value>, next: serde_json::Value) -> Vec<serde_json::Value> {
    let early = next["cause_by"] == "WriteCode" && messages.last().is_some_and(|last| last["cause_by"] == "WriteTest");
    messages.insert(messages.len() - usize::from(early), next);
    messages
}

#[test]
#[ignore = "needs python3"]
fn an_edit_that_is_made_during_the_run_stays() {
    let (desk, script) = with_project();
    desk.endpoint.hold(Some("The file is calc/ops.py"));
    let run = desk.start(CHANGE);
    desk.endpoint.await_calls("The file is calc/ops.py", 1);
    desk.expect(2, CHANGE).says("another run is at work");
    fs::write(desk.path("mine/calc/ops.py"), "mine").unwrap();
    desk.endpoint.hold(None);
    run.exits(0).says("The folder holds yours of: calc/ops.py");
    assert_eq!(fs::read_to_string(desk.path("mine/calc/ops.py")).unwrap(), "mine");
    assert_eq!(fs::read_to_string(desk.path("mine/calc/ops.py.callboard-new")).unwrap(), script.files[0].1);
}

#[test]
#[ignore = "needs python3"]
fn an_old_test_outside_the_design_can_be_blamed_and_keeps_its_line_ends() {
    let (desk, mut script) = with_project();
    let old = script.test.1.replace("add(2, 3), 5", "add(2, 3), -1").replace('\n', "\r\n");
    fs::write(desk.path("mine/test_old.py"), &old).unwrap();
    (script.blamed, script.repairs) = ("test_old.py", vec![script.test.1.clone()]);
    let endpoint = Endpoint::start("127.0.0.1", script.endpoint());
    desk.spawn(desk.command(&[], CHANGE).env("OPENAI_BASE_URL", endpoint.url)).exits(0);
    assert_eq!(fs::read_to_string(desk.path("mine/test_old.py")).unwrap(), old.replace("-1", "5"));
}

#[test]
fn a_folder_that_is_missing_or_empty_is_no_project() {
    let desk = Desk::new("", Script::python().endpoint());
    desk.expect(2, CHANGE).says("cannot read the project at mine");
    fs::create_dir(desk.path("mine")).unwrap();
    desk.expect(2, CHANGE).says("holds no files");
}

#[test]
fn a_link_in_the_private_folder_is_not_written_through() {
    let (desk, _) = with_project();
    fs::create_dir(desk.path("mine/.callboard")).unwrap();
    std::os::unix::fs::symlink("../.env", desk.path("mine/.callboard/.gitignore")).unwrap();
    assert!(desk.expect(2, CHANGE).stderr().contains("is a link"));
    assert_eq!(fs::read_to_string(desk.path("mine/.env")).unwrap(), SECRET);
}
