//! The loop of tool calls, the built-in tools, and tools in Rust.

use std::fs;

use callboard::{Host, Reason, Tool};
use serde_json::json;

use crate::support::{
    api::{Bench, team},
    endpoint::{calls, says, works_through},
    hold,
    process::Desk,
    teams::{RUN, agent},
};

#[test]
fn the_file_tools_stay_among_the_files_of_the_run() {
    let edit = |old: &str| ("edit_file", json!({"path": "a/b.txt", "old": old, "new": "three\nfour"}));
    let tools = vec![
        ("write_file", json!({"path": "a/b.txt", "content": "one\r\ntwo\r\ntwo and a half\r\n"})),
        edit("two"),
        edit("one\ntwo"),
        ("read_file", json!({"path": "a/b.txt", "from_line": 2})),
        ("search_files", json!({"pattern": "^f"})),
        ("search_files", json!({"pattern": "("})),
        ("list_files", json!({"folder": "a/"})),
        ("write_file", json!({"path": "a", "content": ""})),
        ("read_file", json!({"path": "../team.yaml"})),
        ("shell", json!({"command": "true"})),
        ("list_files", json!({"folder": "../a"})),
        ("write_file", json!({"path": "long", "content": "x".repeat(40_000) + "end"})),
        ("read_file", json!({"path": "long"})),
        ("read_file", json!({"path": "long", "skip": 32_668})),
    ];
    let desk = Desk::new(&agent("tools: files"), works_through(tools));
    desk.expect(0, RUN);
    let words = [
        "written",
        "2 times",
        "written",
        "four\r\ntwo and",
        "a/b.txt:2: four",
        "unclosed",
        "a/b.txt",
        "cannot both",
        "..",
        "no tool",
        "..",
        "written",
        "with skip 32668",
        "xend",
    ];
    hold(&desk.results("out"), &words);
    assert_eq!(fs::read_to_string(desk.path("out/a/b.txt")).unwrap(), "three\r\nfour\r\ntwo and a half\r\n");
}

#[test]
fn a_model_that_never_answers_is_told_so_and_then_stopped() {
    let desk = Desk::new(&agent("tools: files, max_steps: 5"), |_, _| calls(&[("list_files", json!({}))]));
    assert!(desk.expect(1, RUN).event("finished")["detail"].as_str().unwrap().contains("max_steps"));
    let calls = desk.endpoint.calls();
    let results: Vec<String> = calls.last().unwrap().results().into_iter().map(Into::into).collect();
    hold(&results, &["nothing", "nothing", "nothing", "3 times in a row", "your last step"]);
}

#[test]
fn a_call_waits_for_approval_and_a_question_for_its_answer() {
    let write = |path: &str| ("write_file", json!({"path": path, "content": "text"}));
    let tools = vec![write("no.txt"), write("yes.txt"), ("ask_user", json!({"text": "Which colour?"}))];
    let desk = Desk::new(&agent("tools: [files, ask_user], confirm: write_file"), works_through(tools));
    assert_eq!(desk.expect(4, RUN).event("question")["kind"], "tool_call");
    desk.expect(2, "answer out words");
    for (answer, status) in [("--reject 'Not that one'", 4), ("--accept", 4), ("Blue", 0)] {
        desk.expect(0, &format!("answer out {answer}"));
        desk.expect(status, "resume out");
    }
    hold(&desk.results("out"), &["Not that one", "written", "Blue"]);
    assert!(desk.path("out/yes.txt").exists() && !desk.path("out/no.txt").exists());
    assert_eq!(desk.endpoint.calls().len(), 4);
}

#[test]
fn a_message_to_a_role_that_is_not_there_is_refused_to_the_model() {
    let desk = Desk::new(&agent("tools: send_message"), |call, _| match call.results()[..] {
        [] => calls(&[("send_message", json!({"to": "Agnet", "text": "hello"}))]),
        _ => says(&call.prompt),
    });
    desk.expect(0, RUN);
    hold(&desk.said("out"), &["did you mean `Agent`?"]);
}

#[tokio::test]
async fn a_model_without_tools_of_its_own_calls_a_typed_function() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Division {
        dividend: i32,
        divisor: i32,
    }
    let divide = Tool::new("divide", "Divides.", async |Division { dividend, divisor }| {
        assert_ne!(divisor, 13, "this tool is superstitious");
        dividend.checked_div(divisor).ok_or("not by zero")
    });
    let bench = Bench::new(Host::new().tool(divide), |request| {
        assert!(request.system.contains("divide: Divides."));
        Ok(match [0, 13, 7].get(request.prompt.matches("You used").count()) {
            Some(divisor) => json!({"tool": "divide", "arguments": {"dividend": 42, "divisor": divisor}}),
            None => json!({"answer": request.prompt}),
        }
        .to_string())
    });
    let summary = bench.run(team(&agent("tools: divide").replace("openai/", "script/"))).await;
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
    let uses: Vec<String> = bench.said("out").await[0].split("You used").skip(1).map(Into::into).collect();
    hold(&uses, &["not by zero", "crashed", "It gave:\n6"]);
}

#[test]
fn the_shell_of_an_action_that_may_not_write_leaves_no_file() {
    for (tools, is_kept) in [("shell", false), ("[shell, files]", true)] {
        let desk = Desk::new(
            &agent(&format!("tools: {tools}")),
            works_through(vec![("shell", json!({"command": "echo a > log"}))]),
        );
        desk.expect(0, RUN);
        assert_eq!(desk.path("out/log").exists(), is_kept);
    }
}

#[test]
fn a_rejected_action_asks_afresh() {
    let desk =
        Desk::new(&agent("tools: ask_user"), works_through(vec![("ask_user", json!({"text": "Which colour?"}))]));
    desk.expect(4, &format!("{RUN} --approve Work"));
    for (answer, status) in [("Blue", 4), ("--reject 'Ask me again'", 4), ("Green", 4), ("--accept", 0)] {
        desk.expect(0, &format!("answer out {answer}"));
        desk.expect(status, "resume out");
    }
    assert_eq!(desk.results("out"), ["Green"]);
}

#[tokio::test]
async fn a_task_that_failed_after_changing_the_world_is_not_tried_again() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Payment {
        cents: u32,
    }
    let pay = Tool::new("pay", "Pays.", async |Payment { cents }| Ok::<_, String>(cents));
    let bench = Bench::new(Host::new().tool(pay), |request| {
        let plan = |action| json!({"tasks": [{"id": action, "action": action, "instruction": "do it"}]});
        Ok(match &request.prompt {
            prompt if prompt.contains(r#"already called, and stands: pay {"cents":5}"#) => plan("Rest"),
            prompt if prompt.contains("Your actions") => plan("Pay"),
            _ => json!({"tool": "pay", "arguments": {"cents": 5}}),
        }
        .to_string())
    });
    let actions = "[{name: Pay, prompt: pay, tools: pay, max_steps: 1}, {name: Rest, reply: done}]";
    bench.run(team(&format!("roles: [{{name: Payer, react: plan_and_act, actions: {actions}}}]"))).await;
    assert_eq!((bench.said("out").await, bench.take_prompts().len()), (vec!["done".into()], 4));
}

#[tokio::test]
async fn a_message_that_an_earlier_action_sent_is_delivered() {
    let bench = Bench::new(Host::new(), |request| {
        let letter = json!({"tool": "send_message", "arguments": {"to": "Reader", "text": "hello"}});
        Ok(if request.prompt.contains("You used") { json!({"answer": "private"}) } else { letter }.to_string())
    });
    let roles = "
roles:
  - {name: Writer, react: by_order, actions: [{name: A, prompt: p, tools: send_message}, {name: B, reply: last}]}
  - {name: Reader, watch: [], actions: [{name: C, reply: 'read {{ news[0].content }}'}]}";
    bench.run(team(roles)).await;
    assert_eq!(bench.said("out").await, ["hello", "last", "read hello"]);
}

#[test]
fn the_shell_is_no_way_round_a_write_that_must_be_confirmed() {
    let command = works_through(vec![("shell", json!({"command": "echo a > log"}))]);
    let desk = Desk::new(&agent("tools: [shell, files], confirm: write_file"), command);
    desk.expect(4, RUN);
    assert!(!desk.path("out/log").exists());
}

#[test]
fn the_model_is_told_of_ignored_files_that_its_shell_loses_but_not_of_caches() {
    let command = json!({"command": "mkdir target __pycache__; touch target/a __pycache__/b"});
    let desk = Desk::new(&agent("tools: [shell, files]"), works_through(vec![("shell", command)]));
    desk.expect(0, RUN);
    assert!(desk.results("out")[0].ends_with("is not kept: target"), "{:?}", desk.results("out"));
}
