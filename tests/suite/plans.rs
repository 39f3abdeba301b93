//! `plan_and_act`.

use serde_json::{Value, json};

use crate::support::{
    endpoint::{Answer, Call, says},
    process::Desk,
    teams::RUN,
};

const PLANNER: &str = "
model: openai/m
roles:
  - name: Planner
    react: plan_and_act
    actions:
      - {name: Think, prompt: Think.}
      - {name: Count, prompt: Count., output: {type: integer}}
";

fn plan(tasks: &[(&str, &str, &[&str])]) -> Answer {
    let task = |(id, action, after): &(&str, &str, &[&str])| json!({"id": id, "action": action, "instruction": format!("do {id}"), "after": after});
    says(&json!({"tasks": tasks.iter().map(task).collect::<Value>()}).to_string())
}

/// Answers a task with its id, which no `Count` can use.
fn task(call: &Call) -> Answer {
    says(&format!(
        "<{}>",
        call.prompt.split("Your task now: do ").nth(1).unwrap_or_default().lines().next().unwrap_or_default()
    ))
}

#[test]
fn independent_tasks_run_at_once_and_a_failure_is_planned_around() {
    let desk = Desk::new(PLANNER, |call, number| match number {
        0 => plan(&[("a", "Think", &["b"]), ("b", "Think", &["a"])]),
        1 => plan(&[("a", "Think", &[]), ("b", "Count", &[]), ("c", "Think", &["a", "b"])]),
        _ if call.prompt.contains("Your last plan went wrong") => plan(&[("d", "Think", &["a"])]),
        _ => task(call),
    });
    desk.endpoint.hold(Some("Your task now"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("Your task now", 2);
    desk.endpoint.hold(None);
    run.exits(0);
    assert_eq!(desk.said("out"), ["<d>"]);

    let prompts = |word| {
        desk.endpoint
            .calls()
            .into_iter()
            .map(|call| call.prompt)
            .filter(|prompt| prompt.contains(word))
            .collect::<Vec<_>>()
    };
    assert_eq!((prompts("now: do a").len(), prompts("now: do c").len()), (1, 0));
    assert!(prompts("An earlier try").iter().map(|prompt| prompt.contains("now: do b")).reduce(|a, b| a && b).unwrap());
    assert!(prompts("went wrong")[0].contains("`b` (do b) failed"));
    assert!(prompts("now: do d")[0].ends_with("<a>"));
    desk.expect(0, "replay out");
}

#[test]
fn no_task_starts_before_its_plan_is_approved() {
    let desk = Desk::new(PLANNER, |call, _| match &call.prompt {
        prompt if prompt.contains("Your task now") => task(call),
        prompt if prompt.contains("Shorter") => plan(&[("short", "Think", &[])]),
        _ => plan(&[("long", "Think", &[]), ("longer", "Think", &["long"])]),
    });
    let question = desk.expect(4, &format!("{RUN} --approve Plan")).event("question");
    assert_eq!(question["content"], "- long (Think): do long\n- longer (Think, after long): do longer");
    for (answer, status) in [("--reject Shorter", 4), ("--accept", 0)] {
        desk.expect(0, &format!("answer out {answer}"));
        desk.expect(status, "resume out");
    }
    assert_eq!((desk.said("out"), desk.endpoint.calls().len()), (vec!["<short>".into()], 3));
}
