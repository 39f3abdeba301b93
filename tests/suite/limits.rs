//! What is past a limit in `docs/limits.md` is refused, by a process that may have 1 GiB of data.

use std::io::Write;

use serde_json::json;

use crate::support::{endpoint::says, process::Desk};

const CAPPED: [&str; 4] = ["sh", "-c", r#"ulimit -d 1048576 && exec "$@""#, "sh"];

#[track_caller]
fn refused(desk: &Desk, status: i32, arguments: &str, why: &str) {
    let process = desk.spawn(&mut desk.command(&CAPPED, arguments)).exits(status);
    let said = process.stderr() + &process.stdout();
    assert!(said.contains(why), "expected {why:?} in {:?}", &said[..said.floor_char_boundary(2_000)]);
}

fn solo(keys: &str) -> String {
    format!("model: openai/m\nroles: [{{name: A, actions: [{{name: B, {keys}}}]}}]")
}

#[test]
fn a_team_file() {
    let desk = Desk::new("", |_, _| unreachable!());
    let bomb = (1..12).fold("a0: &a0 x\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "))
    });
    let with = |value: &str| {
        format!(
            "roles:\n- name: A\n  actions:\n  - name: B\n    uses: c\n    with:\n      {}",
            value.replace('\n', "\n      ")
        )
    };
    for (text, why) in [
        (with(&bomb), "too deep or too large"),
        (with(&("[".repeat(100) + &"]".repeat(100))), "too deep or too large"),
        ("#".repeat(17 << 20), "larger than 16 MiB"),
    ] {
        desk.write("team.yaml", text);
        refused(&desk, 2, "check team.yaml", why);
    }
    refused(&desk, 2, "check /dev/zero", "larger than 16 MiB");
}

#[test]
fn an_action() {
    let desk = Desk::new("", |call, _| {
        says(&if call.prompt.starts_with("deep") { "[".repeat(100) + &"]".repeat(100) } else { "x".repeat(33 << 20) })
    });
    for (keys, why) in [
        (r#"reply: '{% for _ in range(99999) %}{{ "x" * 9999 }}{% endfor %}'"#, "more than 32 MiB"),
        ("reply: '{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}'", "20000000 steps"),
        (r#"reply: '{{ ("a" * 999999).replace("a", "b" * 999999) | length }}'"#, "20000000 steps"),
        ("reply: x, for_each: '[0] * 2000000'", "more than 1000000 items"),
        (r#"reply: x, file: '{{ "x/" * 600 }}y'"#, "too long"),
        ("prompt: deep, output: {}", "no usable answer"),
    ] {
        desk.write("team.yaml", solo(keys));
        refused(&desk, 1, "run idea --team team.yaml", why);
    }
    desk.write("team.yaml", solo("prompt: large"));
    refused(&desk, 4, "run idea --team team.yaml", "larger than 32 MiB");
}

#[test]
fn a_data_set() {
    let desk = Desk::new(&solo("reply: x"), |_, _| unreachable!());
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(&[b' '; 1 << 20]).unwrap();
    desk.write("bomb.csv.gz", packer.finish().unwrap().repeat(4_096));
    desk.write("many.csv", format!("input,expected\n{}", "a,b\n".repeat(2_000_000)));
    desk.write("deep.jsonl", format!("{{\"input\": {}", "[".repeat(10_000)));
    for (file, why) in
        [("bomb.csv.gz", "larger than 256 MiB"), ("many.csv", "more than 100000 rows"), ("deep.jsonl", "line 1")]
    {
        refused(&desk, 2, &format!("eval team.yaml {file}"), why);
    }
}

#[test]
fn settings_and_a_worlds_line() {
    let desk = Desk::new(
        "world: w\nroles: [{name: A, actions: [{name: B, reply: x, send_to: World}]}]",
        |_, _| unreachable!(),
    );
    desk.write("worlds.json", json!({"worlds": {"w": {"command": "cat", "args": ["/dev/zero"]}}}).to_string());
    refused(&desk, 1, "run --team team.yaml --world-config worlds.json", "more than 32 MiB");
    for flag in ["--world-config", "--mcp-config"] {
        refused(&desk, 2, &format!("check team.yaml {flag} /dev/zero"), "larger than 4 MiB");
    }
    desk.write(".env", "#".repeat(5 << 20));
    refused(&desk, 2, "check team.yaml", "too large");
}
