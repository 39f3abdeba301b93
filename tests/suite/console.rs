//! The console, the report and `graph`. The stories that a browser acts out are in `tests/browser/console.py`.

use std::{fs, process::Command};

use reqwest::Method;
use serde_json::json;

use crate::support::{
    endpoint::{STALL, says, streams},
    eventually,
    http::{Api, RUNTIME, TOKEN, request, send},
    process::Desk,
    server::{JETSTREAM, Server},
};

const VERSE: &str = "
model: openai/m
prices: {openai/m: {input: 1, output: 2}}
roles:
  - {name: Poet, actions: [{name: Write, prompt: '{{ idea }}', max_tokens: 1000}]}
  - {name: Clerk, watch: Write, actions: [{name: File, reply: '{{ news[0].content }}', file: 'verse/a #1.html'}]}
  - {name: Judge, watch: File, actions: [{name: Judge, human: 'Is it good?'}]}
";

const TAG: &str = r#""'><script>pwned=1</script><img src=x onerror=pwned=1>"#;

fn act_out(desk: &Desk, story: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/console.py");
    let output = Command::new("test-python").arg(script).args(story).current_dir(desk.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn home(api: &Api) -> String {
    format!("{}/#/?token={TOKEN}", api.url)
}

fn verse() -> Desk {
    Desk::new(VERSE, |call, _| says(if call.prompt.contains("Colder") { "**Snow** falls" } else { "**Leaves** fall" }))
}

#[test]
#[ignore = "needs Chromium"]
fn a_run_is_started_topped_up_approved_read_downloaded_and_forked() {
    let desk = verse();
    let api = Api::start(&desk, "");
    act_out(&desk, &["whole_run", &home(&api)]);
}

#[test]
#[ignore = "needs Chromium and nats-server"]
fn the_same_over_nats() {
    let mut desk = verse();
    let (_server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", ""));
    let api = Api::start(&desk, "");
    act_out(&desk, &["whole_run", &home(&api)]);
}

#[test]
#[ignore = "needs Chromium"]
fn markup_stays_text_in_every_field_of_the_console_and_the_report() {
    let poison = format!(
        "{TAG}\u{202e}</textarea></pre> [a](javascript:pwned=1) <javascript:pwned=1> ![b](http://elsewhere.invalid/b)"
    );
    let (model, action) = ("openai/<script>", format!("A{TAG}"));
    let team = json!({"name": TAG, "model": model, "roles": [
        {"name": format!("1{TAG}"), "actions": [{"name": action, "prompt": poison}]},
        {"name": format!("2{TAG}"), "watch": action, "actions": [{"name": "B", "for_each": [TAG], "reply": poison, "file": TAG}]},
        {"name": format!("3{TAG}\u{202e}"), "watch": "B", "actions": [{"name": "C", "reply": "{{ news[9].content }}"}]},
    ]});
    let answer = poison.clone();
    let desk = Desk::new(&team.to_string(), move |_, _| says(&answer));
    desk.write("poison.txt", &poison);
    let api = Api::start(&desk, "");
    act_out(&desk, &["hostile_text", &home(&api), &action]);
    desk.expect(0, &format!("report {} --out report.html", api.get(200, "/v1/runs")["runs"][0]["run"]));
    act_out(&desk, &["hostile_report", &format!("file://{}", desk.path("report.html").display())]);
    for format in ["mermaid", "dot"] {
        assert!(!desk.expect(0, &format!("graph team.yaml --format {format}")).stdout().contains('<'));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_reply_shows_as_it_is_written() {
    let desk = Desk::new(VERSE, |_, _| {
        std::thread::sleep(std::time::Duration::from_secs(5));
        streams(&[json!({"choices": [{"delta": {"content": "<b>Half a"}}]})], STALL)
    });
    let api = Api::start(&desk, "");
    act_out(&desk, &["streaming", &home(&api)]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_moved_folder_is_viewed_and_the_page_catches_up_after_a_dropped_connection() {
    let team = "roles: [{name: Counter, actions: [{name: Count, reply: '{{ round }}', send_to: <self>}]}]";
    let desk = Desk::new(team, |_, _| unreachable!());
    desk.expect(0, "run 0 --team team.yaml --out out --rounds 1");
    fs::rename(desk.path("out"), desk.path("moved")).unwrap();
    let view = desk.start("view moved");
    let address = eventually("its address", || Some(view.stdout().strip_suffix('\n')?.to_owned()));
    act_out(&desk, &["dropped_connection", &address]);
}

#[test]
fn another_site_can_neither_read_a_view_nor_get_leave_to_send_the_token() {
    let desk = verse();
    let api = Api::start(&desk, "");
    let ask =
        |method, path: &str| request(method, &format!("{}{path}", api.url)).header("origin", "https://example.com");
    assert_eq!(send(ask(Method::GET, "/views/runs")).0, 401);
    assert_eq!(send(ask(Method::POST, "/v1/runs").header("cookie", format!("token={TOKEN}"))).0, 401);
    let headers = |method, path| RUNTIME.block_on(async { ask(method, path).send().await }).unwrap().headers().clone();
    assert!(!headers(Method::OPTIONS, "/v1/runs").contains_key("access-control-allow-origin"));
    assert!(headers(Method::GET, "/")["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_table_and_the_map_are_drawn_under_a_slider() {
    let desk = Desk::new("", |call, _| {
        says(call.prompt.split("one of: ").nth(1).and_then(|list| list.split(',').next()).unwrap_or("Hmm"))
    });
    desk.write("town.yaml", callboard::teams::town::yaml(3).replace("view.observation.events", "false"));
    for (team, expected) in [("werewolf", ["The cards", "Night 1", "7"]), ("town.yaml", ["21:50", "Day 1, 06:00", "3"])]
    {
        let run = desk.expect(0, &format!("run --team {team} --model openai/m --json")).run_id();
        let view = desk.start(&format!("view {run}"));
        let address = eventually("its address", || Some(view.stdout().strip_suffix('\n')?.to_owned()));
        act_out(&desk, &[&["world", &address][..], &expected].concat());
        desk.expect(0, &format!("report {run} --out report.html"));
        assert!(fs::read_to_string(desk.path("report.html")).unwrap().contains(r#"class="item scene""#));
    }
}

#[test]
fn graph_prints_the_wiring() {
    let desk = verse();
    let nodes = "flowchart TD\n  n0[\"User\"]\n  n1[\"Poet\"]\n  n2[\"Clerk\"]\n  n3[\"Judge\"]\n";
    let links = "  n0 -->|\"UserRequirement\"| n1\n  n1 -->|\"Write\"| n2\n  n2 -->|\"File\"| n3\n";
    assert_eq!(desk.expect(0, "graph team.yaml").stdout(), format!("{nodes}{links}"));
    assert!(desk.expect(0, "graph team.yaml --format dot").stdout().ends_with("  n2 -> n3 [label=\"File\"]\n}\n"));
}
