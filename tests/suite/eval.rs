//! `eval`: its scorers, its one budget, and resuming it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    endpoint::{Answer, Call, says},
    process::Desk,
    server::{JETSTREAM, Server},
};

/// A call costs a cent, and may cost two.
const ECHO: &str = "
name: echo
model: openai/m
prices: {openai/m: {input: 0, output: 2000}}
roles: [{name: Solver, actions: [{name: Answer, prompt: '{{ idea }}', max_tokens: 10, output: {type: string}, send_to: <none>}]}]
";
const EVAL: &str = "eval team.yaml rows.csv --out out --json";

fn echo(call: &Call, _: usize) -> Answer {
    says(&if call.prompt.starts_with("garble") { "?".into() } else { json!(call.prompt).to_string() })
}

fn with_rows(rows: &str) -> Desk {
    let desk = Desk::new(ECHO, echo);
    desk.write("rows.csv", rows);
    desk
}

fn numbered(count: usize) -> String {
    (0..count).fold("input,expected\n".into(), |rows, number| format!("{rows}row {number},row {}\n", number & !3))
}

#[test]
fn a_failed_row_scores_zero_and_is_listed() {
    let desk = with_rows("\u{feff}Question;ANSWER\r\none;one\r\n\r\ngarble;garble\r\ntwo;two\r\nthree;three\r\n");
    let output = desk.expect(0, &format!("{EVAL} --input question --expected answer --scorer exact")).stdout();
    let lines: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let last = lines.last().unwrap();
    assert_eq!(
        (&last["event"], &last["rows"], &last["score"], &last["failed"]),
        (&json!("scored"), &json!(4), &json!(0.75), &json!(1))
    );
    assert_eq!((&lines[1]["line"], &last["spent"]["cost_usd"]), (&json!(4), &json!(0.06)));
    assert!(
        desk.expect(0, "resume out")
            .stdout()
            .contains("Line 4 failed: Solver: Answer: the model gave no usable answer")
    );
    assert_eq!(desk.endpoint.calls().len(), 6);
    desk.expect(2, EVAL).says("callboard resume out");
    desk.expect(2, "eval team.yaml rows.csv --scorer numeric").says("line 2: \"one\" is not a number");
}

fn one_budget_holds_and_a_kill_repeats_only_calls_in_flight(desk: &Desk, may_repeat: usize) {
    desk.write("rows.csv", numbered(40));
    let stopped = desk.expect(3, &format!("{EVAL} --budget 0.15")).event("stopped");
    assert_eq!((desk.endpoint.calls().len(), &stopped["spent"]["cost_usd"]), (14, &json!(0.14)));
    desk.expect(3, "resume out");
    desk.expect(2, "status out").says("an evaluation or a search");
    assert_eq!(desk.endpoint.calls().len(), 14);
    fs::remove_file(desk.path("rows.csv")).unwrap();
    desk.endpoint.hold(Some("row 3"));
    let run = desk.start("resume out --budget 5 --concurrency 2");
    desk.endpoint.await_calls("row 3", desk.endpoint.calls().iter().filter(|call| call.prompt == "row 3").count() + 2);
    desk.expect(2, "resume out").says("live in another process");
    drop(run);
    desk.endpoint.hold(None);
    assert_eq!(desk.expect(0, "resume out --json").event("scored")["score"], 0.25);
    assert!(desk.endpoint.repeats() <= may_repeat, "{}", desk.endpoint.repeats());
    desk.expect(0, "rm out");
    assert!(desk.expect(0, "runs").stdout().contains("There are no runs") && desk.path("out/results.jsonl").exists());
}

#[test]
fn one_budget_holds_and_a_kill_repeats_only_calls_in_flight_embedded() {
    one_budget_holds_and_a_kill_repeats_only_calls_in_flight(&with_rows(""), 2);
}

#[test]
#[ignore = "needs nats-server"]
fn one_budget_holds_and_a_kill_repeats_nothing_on_workers() {
    let mut desk = with_rows("");
    let (_server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", ""));
    one_budget_holds_and_a_kill_repeats_only_calls_in_flight(&desk, 0);
}

#[test]
fn two_teams_are_compared_on_the_same_rows_and_share_their_common_steps() {
    for (rows, is_noise) in [(8, true), (40, false)] {
        let desk = with_rows(&numbered(rows));
        let spoiler = "send_to: Spoiler}]}, {name: Spoiler, watch: [], actions: [{name: Spoil, reply: nothing}]}]";
        desk.write("other.yaml", ECHO.replace("send_to: <none>}]}]", spoiler).replace("name: echo", "name: other"));
        let scored = desk.expect(0, &format!("{EVAL} --against other.yaml")).event("scored");
        assert_eq!(
            (&scored["comparison"]["gain"], &scored["comparison"]["within_noise"]),
            (&json!(0.25), &json!(is_noise))
        );
        assert_eq!((&scored["cost"], desk.endpoint.calls().len()), (&scored["baseline"]["cost"], rows));
    }
}

#[test]
fn a_run_that_writes_a_studys_file_is_still_a_run() {
    let desk = Desk::new("roles: [{name: A, actions: [{name: B, reply: '{}', file: study.json}]}]", echo);
    desk.expect(0, "run cards --team team.yaml --out out");
    assert_eq!(desk.expect(0, "resume out --json").event("finished")["files"], json!(["study.json"]));
    desk.expect(0, "status out");
}

#[test]
fn a_command_and_a_judge_score() {
    let desk = Desk::new(ECHO, |call, number| match call.role() {
        "Examiner" => says(&json!({"reason": "So", "is_right": call.prompt.contains("<answer>row 1")}).to_string()),
        _ => echo(call, number),
    });
    desk.write("rows.csv", numbered(4));
    desk.write(
        "tools/check.py",
        "import json\nassert open('answer.txt').read() != json.load(open('row.json'))['expected']\n",
    );
    for (flags, score) in [
        ("command --command 'python3 tools/check.py'", 0.75),
        ("judge --budget 50", 0.25),
        ("f1", 0.625),
        ("exact", 0.25),
    ] {
        assert_eq!(
            desk.expect(0, &format!("eval team.yaml rows.csv --json --scorer {flags}")).event("scored")["score"],
            score,
            "{flags}"
        );
    }
    assert_eq!(
        desk.expect(1, "eval team.yaml rows.csv --json --scorer command --command 'python3 absent.py'").event("scored")
            ["failed"],
        4
    );
}

fn python(code: &str) -> String {
    let output = Command::new("test-python").args(["-c", code]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs the human-eval package"]
fn humanevals_canonical_solutions_all_pass_and_empty_ones_all_fail() {
    let file = python("from human_eval.data import HUMAN_EVAL; print(end=HUMAN_EVAL)");
    let desk = with_rows("");
    let eval = |reply: &str, flags: &str| {
        desk.write(
            "team.yaml",
            json!({"roles": [{"name": "A", "actions": [{"name": "B", "reply": reply}]}]}).to_string(),
        );
        let scored = desk
            .expect(0, &format!("eval team.yaml {file} --scorer humaneval --concurrency 2 --json {flags}"))
            .event("scored");
        (scored["rows"].as_u64().unwrap(), scored["score"].as_f64().unwrap(), scored["failed"].as_u64().unwrap())
    };
    assert_eq!(eval("{{ idea }}", "--input canonical_solution"), (164, 1.0, 0));
    assert_eq!(eval("", ""), (164, 0.0, 0));
    assert_eq!(eval("    import os; os._exit(0)", "--limit 2"), (2, 0.0, 0));
}

#[test]
#[ignore = "needs the human-eval package"]
fn the_hidden_tests_reach_no_prompt_of_a_team_or_of_its_optimiser() {
    let file = python("from human_eval.data import HUMAN_EVAL; print(end=HUMAN_EVAL)");
    let desk = Desk::new(include_str!("../../examples/write_test_repair.yaml"), |call, _| match call.role() {
        "Examiner" => says(r#"{"operator": "test", "instruction": "Be thorough"}"#),
        _ => says("```python\nassert 1 > 2\n```"),
    });
    let flags = "--scorer humaneval --expected test --limit 4 --tries 1 --model openai/m";
    desk.expect(0, &format!("optimize team team.yaml {file} {flags}")).says("seed + test, scores 0.000");
    let calls = desk.endpoint.calls();
    assert!(calls.iter().any(|call| call.prompt.contains("failed a test")));
    assert!(calls.iter().all(|call| !call.body.to_string().contains("candidate(")));
}
