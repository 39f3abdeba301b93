//! The software company on scripted replies, with the real toolchains in the real sandbox.

use std::{fs, process::Command};

use callboard::{Host, company};
use serde_json::{Value, json};

use crate::support::{
    endpoint::{Call, says},
    process::Desk,
    projects::Script,
    server::{JETSTREAM, Server},
};

pub(crate) const BUILD: &str = "run 'Add two numbers' --model openai/large --out out --json";

fn file(desk: &Desk, path: &str) -> String {
    fs::read_to_string(desk.path(path)).unwrap()
}

fn calls_of(desk: &Desk, role: &str) -> Vec<Call> {
    desk.endpoint.calls().into_iter().filter(|call| call.role() == role).collect()
}

fn report(desk: &Desk, status: i32, command: &str) -> String {
    desk.expect(status, command).event("finished")["report"].as_str().unwrap().to_owned()
}

fn is_built_repaired_and_runs(script: Script) {
    for distributed in [false, true] {
        let mut desk = Desk::new("", script.clone().endpoint());
        let _cluster = distributed.then(|| {
            (
                Server::start(&mut desk, JETSTREAM),
                ["Engineer", "QA"].map(|role| desk.worker(role, &format!("--role {role}"))),
            )
        });
        let _managers = distributed.then(|| desk.worker("rest", "--except Engineer --except QA"));
        let report = report(&desk, 0, BUILD);
        assert!(report.starts_with("2 of 2 tests passed"), "{report}");
        let [repair] = &calls_of(&desk, "Code Repairer")[..] else { panic!("one repair was expected") };
        assert!(
            repair.prompt.contains("-1") && repair.prompt.contains("Add two numbers"),
            "the real output: {}",
            repair.prompt
        );
        let run = report.rsplit_once("with: ").unwrap().1;
        assert_eq!(
            desk.spawn(Command::new("sh").args(["-c", &format!("cd out && {run}")])).exits(0).stdout().trim(),
            "42"
        );
    }
}

#[test]
#[ignore = "needs nats-server and python3"]
fn a_python_project_is_built_repaired_and_runs() {
    is_built_repaired_and_runs(Script::python());
}

#[test]
#[ignore = "needs nats-server"]
fn a_rust_project_is_built_repaired_and_runs() {
    is_built_repaired_and_runs(Script::rust());
}

#[test]
#[ignore = "needs nats-server and node"]
fn a_javascript_project_is_built_repaired_and_runs() {
    is_built_repaired_and_runs(Script::javascript());
}

#[test]
#[ignore = "needs python3"]
fn a_bug_that_is_never_repaired_fails_the_run_and_the_best_version_stays() {
    let mut script = Script::python();
    script.repairs = vec!["def add(a, b):\n    return 0\n".into(), "def add(:\n".into()];
    let desk = Desk::new("", script.clone().endpoint());
    assert!(report(&desk, 1, BUILD).starts_with("1 of 2 tests passed"));
    assert_eq!(file(&desk, "out/calc/ops.py"), script.files[0].1);
    assert_eq!(calls_of(&desk, "Code Repairer").len(), 3);
}

#[test]
#[ignore = "needs python3"]
fn a_stub_fails_the_run_though_the_tests_pass() {
    let mut script = Script::python();
    script.files[0].1 = script.repairs[0].clone() + "\ndef mul(a, b):\n    raise NotImplementedError\n";
    script.repairs = vec![script.files[0].1.clone()];
    assert!(report(&Desk::new("", script.endpoint()), 1, BUILD).contains("calc/ops.py holds a stub"));
}

#[test]
#[ignore = "needs python3"]
fn a_repair_that_guts_the_tests_is_refused_or_undone() {
    let python = Script::python();
    let (emptied, hidden) =
        (python.test.1.replace("self.assertEqual(add(2, 3), 5)", "pass"), python.test.1.replace("test_sum", "sum"));
    let early = python.test.1.replace("self.assertEqual(add(2, 3)", "return\n        self.assertEqual(add(2, 3)");
    let detached = python.test.1.replace("from calc.ops import add", "add = lambda a, b: a + b");
    for gutted in [emptied, hidden, early, detached] {
        let desk = Desk::new("", Script { blamed: "test_ops.py", repairs: vec![gutted], ..python.clone() }.endpoint());
        assert!(report(&desk, 1, BUILD).starts_with("1 of 2 tests passed"));
        assert_eq!(file(&desk, "out/test_ops.py"), python.test.1);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_wrong_test_is_corrected_by_its_owner() {
    let mut script = Script::python();
    (script.files[0].1, script.blamed) = (script.repairs[0].clone(), "test_ops.py");
    script.repairs = vec![script.test.1.clone()];
    script.test.1 = script.test.1.replace("), 5)", "), 6)");
    let desk = Desk::new("", script.endpoint());
    desk.expect(0, BUILD);
    assert!(
        calls_of(&desk, "Test Repairer")[0].prompt.contains("5 != 6") && calls_of(&desk, "Code Repairer").is_empty()
    );
}

#[test]
#[ignore = "needs python3"]
fn tests_that_the_command_never_finds_are_not_green_and_a_repair_reaches_the_disk_only_once_it_is_tried() {
    let mut script = Script::python();
    script.commands = json!({"test": "echo 2 passed", "run": ""});
    (script.blamed, script.repairs) = (script.test.0, vec![script.test.1.clone()]);
    assert!(report(&Desk::new("", script.endpoint()), 1, BUILD).contains("does not run the team's test files"));

    let desk = Desk::new("", Script { repairs: vec!["def add(:\n".into()], ..Script::python() }.endpoint());
    assert!(report(&desk, 1, &format!("{BUILD} --rounds 7")).starts_with("1 of 2 tests passed"));
    assert_eq!(file(&desk, "out/calc/ops.py"), Script::python().files[0].1);
}

#[test]
fn no_tests_run_is_not_green_and_neither_is_a_run_that_stops_before_them() {
    let desk = Desk::new("", Script { commands: json!({"test": "true", "run": ""}), ..Script::python() }.endpoint());
    assert_eq!(report(&desk, 1, &format!("{BUILD} --rounds 4")), "The tests have not been run.");
    assert!(report(&desk, 1, "resume out --rounds 50 --json").starts_with("`true` reports no test as run."));
}

#[test]
fn documents_are_written_bad_plans_are_sent_back_and_a_prompt_holds_only_what_it_depends_on() {
    let (script, usual) = (Script::rust(), Script::rust().endpoint());
    let desk = Desk::new("", move |call, number| match (call.role(), call.prompt.contains("could not be used")) {
        ("Architect", false) => {
            says(&script.design().to_string().replace("\"depends_on\":[]", "\"depends_on\":[\"nowhere.rs\"]"))
        }
        ("Project Manager", false) => {
            let task = |path, needs: &[&str]| json!({"path": path, "instructions": "Write it.", "also_needs": needs});
            says(&json!({"tasks": [task("src/lib.rs", &["src/main.rs"]), task("src/main.rs", &[]), task("Cargo.toml", &[])]}).to_string())
        }
        ("Reviewer", _) if call.prompt.contains("A review found: It subtracts.") => {
            says(&format!("```\n{}```", script.repairs[0]))
        }
        ("Reviewer", _) if call.prompt.contains("The file is src/lib.rs") => says(r#"{"faults": ["It subtracts."]}"#),
        _ => usual(call, number),
    });
    assert!(report(&desk, 0, &format!("{BUILD} --no-tests")).starts_with("The code has not been run"));
    assert!(calls_of(&desk, "Architect")[1].prompt.contains("nowhere.rs is depended on"));
    assert!(calls_of(&desk, "Project Manager")[1].prompt.contains("a circle of dependencies"));
    for call in calls_of(&desk, "Engineer") {
        assert_eq!(call.prompt.contains("a - b"), call.prompt.contains("The file is src/main.rs"), "{}", call.prompt);
    }
    assert!(desk.endpoint.calls().iter().all(|call| call.prompt.contains("Add two numbers")));
    assert!(file(&desk, "out/src/lib.rs").contains("a + b"));
    let prd = "# Adder\n\n> Add two numbers\n\n## Ziele\n\n- Add\n\n## User stories\n\n- I see a sum\n\n## Requirements\n\n- **P0** add(2, 3) is 5.\n- **P1** It prints.\n";
    assert_eq!(file(&desk, "out/docs/prd.md"), prd);
    let design = file(&desk, "out/docs/design.md");
    assert!(
        design.contains("classDiagram\n  class n1[\"src/lib.rs\"]")
            && design.contains("n2 ..> n1")
            && design.contains("n1->>n2: add(20, 22)"),
        "{design}"
    );
}

#[test]
#[ignore = "needs git"]
fn a_new_project_is_a_repository_with_a_commit_for_each_stage() {
    let desk = Desk::new("", Script::python().endpoint());
    desk.expect(0, &format!("{BUILD} --no-tests --no-review"));
    let git = |arguments: &str| {
        desk.spawn(Command::new("git").args(["-C", "out"]).args(arguments.split(' '))).exits(0).stdout()
    };
    assert_eq!(
        git("log --format=%s"),
        "Round 4: WriteCode\nRound 3: WriteTasks\nRound 2: WriteDesign\nRound 1: WritePRD\n"
    );
    assert_eq!(git("status --porcelain --ignored"), "!! .callboard/\n");
}

#[test]
#[ignore = "needs python3"]
fn dependencies_are_installed_only_when_the_user_allows_it_and_then_once() {
    let mut script = Script::python();
    let test = "cat installed && python3 -m unittest";
    script.commands = json!({"setup": "mktemp > installed", "setup_reads": ["main.py"], "test": test, "run": ""});
    let desk = Desk::new("", script.endpoint());
    desk.expect(2, BUILD).says("--allow-install");
    let messages = desk.expect(0, "resume out --allow-install --json").events("message");
    let installed =
        |trial: &Value| trial["data"]["testing"]["best"]["output"].as_str().unwrap().lines().next().unwrap().to_owned();
    assert_eq!(installed(&messages[0]), installed(&messages[2]));
    assert!(!desk.path("out/installed").exists());
}

#[test]
fn every_staffing_is_a_sound_team_and_init_writes_it_out() {
    for (review, tests) in [(true, true), (true, false), (false, true), (false, false)] {
        let team = company::Staffing { review, tests, models: Vec::new() }.team().unwrap();
        assert_eq!(company::equip(Host::new()).check(&team).0, []);
    }
    let desk = Desk::new("", Script::python().endpoint());
    desk.expect(2, "init company --role-model Enginer=openai/cheap").says("did you mean `Engineer`?");
    desk.expect(0, "init company --no-tests --role-model Engineer=openai/cheap");
    desk.expect(2, "init company").says("exists");
    desk.expect(0, &format!("{BUILD} --team company.yaml"));
    for call in desk.endpoint.calls() {
        assert_eq!(call.body["model"], if ["Engineer", "Reviewer"].contains(&call.role()) { "cheap" } else { "large" });
    }
}

#[test]
#[ignore = "needs python3"]
fn what_the_user_says_later_reaches_the_later_roles_in_their_own_words() {
    let desk = Desk::new("", Script::python().endpoint());
    desk.expect(0, BUILD);
    desk.expect(0, "say out 'Also add zebras'");
    for role in ["Architect", "Engineer"] {
        let prompt = calls_of(&desk, role).pop().unwrap().prompt;
        assert!(prompt.contains("Add two numbers") && prompt.contains("Also add zebras"), "{prompt}");
    }
}
