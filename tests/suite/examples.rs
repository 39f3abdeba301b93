//! Every team in `examples` is checked, and run on scripted replies.

use std::fs;

use serde_json::json;

use crate::support::{
    endpoint::{Answer, Call, calls, says},
    hold,
    process::Desk,
};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

fn script(call: &Call, _: usize) -> Answer {
    let word = |place: usize| call.prompt.split(' ').nth(place).unwrap().trim_end_matches('.');
    match (call.role(), call.results().is_empty()) {
        ("Librarian", true) => calls(&[("search_files", json!({"pattern": "price"}))]),
        ("Librarian", false) => says(
            &json!({"paths": call.prompt.lines().map(|line| line.split(':').next()).collect::<Vec<_>>()}).to_string(),
        ),
        ("Reader", true) => calls(&[("read_file", json!({"path": word(1)}))]),
        ("Dispatcher", true) => calls(&[("send_message", json!({"to": "Supervisor", "text": "Charged twice"}))]),
        ("Editor", _) => says(r#"{"chapters": ["Start", "Finish"]}"#),
        ("Author" | "Writer", _) => says(&format!("```\n{}\n```", call.prompt.replace('`', ""))),
        _ => says(&call.prompt),
    }
}

#[test]
fn each_passes_check_and_runs() {
    let mut teams: Vec<_> = fs::read_dir(EXAMPLES).unwrap().map(|file| file.unwrap().path()).collect();
    teams.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    assert!(teams.len() >= 4);
    for path in teams {
        let desk = Desk::new(&fs::read_to_string(&path).unwrap(), script);
        assert!(!desk.expect(0, "check team.yaml").stderr().contains("warning"), "{}", path.display());
        for (name, text) in [("a.md", "price 3"), ("b.md", "weather"), ("c.md", "price 4")] {
            desk.write(&format!("out/{name}"), text);
        }
        let run = "run idea --team team.yaml --model openai/m --project out";
        if path.ends_with("triage.yaml") {
            desk.expect(4, run);
            desk.expect(0, "answer out 'Refund one'");
            desk.expect(0, "resume out");
            hold(&desk.said("out"), &["Charged twice", "delivered", "Refund one", "says: Refund one"]);
        } else {
            desk.expect(0, run);
            assert!(desk.said("out").len() >= 2);
        }
        if path.ends_with("research.yaml") {
            assert!(fs::read_to_string(desk.path("out/report.md")).unwrap().contains("price 3\n\nprice 4"));
        }
    }
}
