//! The software company, as a large model would drive it.

use callboard::{Host, Reason, company, model::ModelRequest};
use serde_json::json;

use crate::support::api::Bench;

fn reply(request: &ModelRequest) -> String {
    let again = request.prompt.contains("could not be used");
    let file =
        |path| json!({"path": path, "purpose": "Part of it", "interface": ["def total(numbers: list[int]) -> int"]});
    let task = |path, needs: &[&str]| json!({"path": path, "instructions": "Write it", "depends_on": needs});
    match request.system.lines().next().unwrap() {
        "You are Product Manager." => json!({"title": "Adder", "goals": ["Adds up"], "user_stories": ["I see the sum"], "open_questions": []}),
        "You are Architect." => {
            let files = [file("./main.py"), file(if again { "lib/sums.py" } else { "../sums.py" })];
            json!({"language": "Python", "approach": "Two files", "files": files, "run_command": "python3 main.py"})
        }
        "You are Project Manager." => json!({"tasks": [task("main.py", &["lib/sums.py"]), task("lib/sums.py", if again { &[] } else { &["main.py"] })]}),
        _ if request.prompt.contains("Write main.py") => return "```python\nfrom lib.sums import total\nprint(total([1, 2]))\n```".into(),
        _ => return "Here:\n```python\ndef total(numbers):\n    return sum(numbers)\n```".into(),
    }
    .to_string()
}

#[test]
fn the_built_in_team_has_no_problems() {
    assert_eq!(company::equip(Host::new()).check(&company::team()).0, []);
}

#[tokio::test]
async fn an_idea_becomes_documents_and_code_and_bad_plans_are_sent_back() {
    let bench = Bench::new(company::equip(Host::new()), |request| Ok(reply(request)));
    let summary = bench.run(company::team()).await;
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
    assert_eq!(summary.files, ["docs/design.md", "docs/prd.md", "docs/tasks.md", "lib/sums.py", "main.py"]);
    assert!(summary.report.unwrap().starts_with("The code has not been run"));
    assert_eq!(
        bench.file("out/docs/prd.md"),
        "# Adder\n\n> idea\n\n## Goals\n\n- Adds up\n\n## User stories\n\n- I see the sum\n"
    );
    assert_eq!(bench.file("out/lib/sums.py"), "def total(numbers):\n    return sum(numbers)\n");
    let prompts = bench.take_prompts();
    let asked = |words: [&str; 2]| prompts.iter().any(|prompt| words.iter().all(|word| prompt.contains(word)));
    assert!(asked(["Design it", "uses `..`"]) && asked(["one task for each", "a circle of dependencies"]));
    assert!(asked(["Write main.py", "return sum(numbers)"]) && !asked(["Write lib/sums.py", "print(total"]));
}
