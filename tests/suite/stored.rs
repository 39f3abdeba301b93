//! What each format version stored, in `tests/fixtures/stored`, opens whole. Those files are never made again.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{endpoint::says, process::Desk};

#[test]
fn a_run_a_study_and_memories_of_format_1_open_and_go_on() {
    let desk = Desk::new("", |_, _| says("later"));
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored/1/.");
    assert!(Command::new("cp").args(["-R", stored]).arg(desk.path("")).status().unwrap().success());
    let history: Vec<Value> =
        fs::read_to_string(desk.path("history.jsonl")).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(desk.history("run"), history);
    desk.expect(0, "replay run");
    desk.expect(0, "answer run 'Print it'");
    let finished = desk.expect(0, "resume run --json").event("finished");
    assert_eq!((&finished["reason"], &finished["calls"], desk.endpoint.calls().len()), (&json!("idle"), &json!(5), 1));
    assert_eq!(fs::read_to_string(desk.path("run/b.txt")).unwrap(), "stored\n");
    assert_eq!(desk.expect(0, "memory list notes --json").event("memory")["text"], "The idea was autumn");
    assert_eq!(desk.expect(0, "resume study --budget 1 --json").event("scored")["score"], 0.5);
    assert_eq!(desk.endpoint.calls().len(), 2);
}
