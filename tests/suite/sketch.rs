//! The company on a small model: one typed function, tested by examples. The replies are scripted.

use std::process::Command;

use parking_lot::Mutex;
use serde_json::json;

use crate::support::{endpoint::says, process::Desk};

/// The first examples are wrong, and so is the first repair, which gives one example twice.
fn a_wrong_example_is_blamed_and_drawn_again(
    language: &'static str,
    code: &'static str,
    tests: &'static str,
    spelt: &str,
) {
    let example = |items: &[u32], output| json!({"input": {"items": items, "label": "a b"}, "expected_output": output});
    let draws = Mutex::new(vec![
        [example(&[2], false), example(&[1, 2], true)],
        [example(&[2], false), example(&[2], false)],
        [example(&[2], true), example(&[1, 2], true)],
    ]);
    let desk = Desk::new("", move |call, _| {
        says(
            &match call.role() {
                "Product Manager" => json!({
                    "title": "Pairs", "goals": ["Find pairs."], "user_stories": ["As a user, I find pairs."],
                    "features": [{"priority": "P0", "behaviour": "The program finds pairs."}],
                }),
                "Architect" => json!({
                    "language": language, "signature": "def is_pair(items: list[int], label: str) -> bool:",
                    "returns": "The function returns the truth.",
                }),
                "Project Manager" => {
                    let path = &call.prompt.split("writing ").nth(1).unwrap().split(',').next();
                    json!({"tasks": [{"path": path, "instructions": "Write the function.", "also_needs": []}]})
                }
                "Engineer" | "Code Repairer" => return says(&format!("```\n{code}\n```")),
                "Tester" => json!({"faulty_files": [tests]}),
                _ => json!({"test_cases": draws.lock().pop().unwrap()}),
            }
            .to_string(),
        )
    });
    let end = desk
        .expect(0, "run 'Tell whether the arguments are a pair' --model openai/tiny-1b --out out --json")
        .event("finished");
    assert!(end["report"].as_str().unwrap().starts_with("2 of 2 tests passed"), "{end}");
    let written = std::fs::read_to_string(desk.path("out").join(tests)).unwrap();
    assert!(written.contains(spelt), "{written}");
    let start = end["report"].as_str().unwrap().rsplit(": ").next().unwrap().lines().next().unwrap();
    let output =
        Command::new("sh").args(["-c", &format!("{start} label 3 4")]).current_dir(desk.path("out")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).to_lowercase(), "true\n", "{end} {output:?}");
    let calls = desk.endpoint.calls();
    assert!(calls.last().unwrap().prompt.contains("it has 1 assertions where there were 2"));
    assert!(calls.iter().any(|call| call.role() == "Engineer" && call.prompt.contains("command-line arguments from")));
}

#[test]
#[ignore = "needs python3"]
fn in_python() {
    let code = "def is_pair(items, label):\n    return len(items) == 2\nif __name__ == '__main__':\n    broken()";
    a_wrong_example_is_blamed_and_drawn_again("Python", code, "test_main.py", r#"(is_pair([2], "a b"), False)"#);
}

#[test]
#[ignore = "needs node"]
fn in_javascript() {
    let code = "function is_pair(items) { return items.length === 2; }";
    a_wrong_example_is_blamed_and_drawn_again("JavaScript", code, "main.test.js", r#"(is_pair([2], "a b"), false)"#);
}

#[test]
fn in_rust() {
    let code = "pub fn is_pair(items: Vec<i64>, _: &str) -> bool { items.len() == 2 }\nfn main() {}";
    a_wrong_example_is_blamed_and_drawn_again("Rust", code, "tests.rs", r#"(is_pair(vec![2], "a b"), false)"#);
}
