//! Every team and program in `examples` is run, on scripted replies.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use crate::support::{
    endpoint::{Answer, Call, calls, says},
    hold,
    process::{BINARY, Desk},
    server::{JETSTREAM, Server},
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
        ("Author" | "Writer" | "Programmer" | "Tester", _) => {
            says(&format!("```\n{}\n```", call.prompt.replace('`', "")))
        }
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
            assert!(desk.said("out").len() >= if desk.history("out")[1]["send_to"][0] == "<none>" { 1 } else { 2 });
        }
        if path.ends_with("research.yaml") {
            assert!(fs::read_to_string(desk.path("out/report.md")).unwrap().contains("price 3\n\nprice 4"));
        }
    }
}

/// `cargo test` builds the examples, unless it is asked for one target alone.
fn program(desk: &Desk, name: &str) -> Command {
    let mut command = Command::new(Path::new(BINARY).with_file_name("examples").join(name));
    command.env_clear().envs(desk.command(&[], "").get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

#[test]
#[ignore = "needs nats-server, and the examples built"]
fn each_program_runs() {
    let mut desk = Desk::new("roles: [{name: Crier, actions: [{name: Cry, uses: shout}]}]", |_, _| says("Leaves fall"));
    let printed = [
        ("first_team", "Critic: Leaves fall"),
        ("custom_action", "Herald: 4 words"),
        ("typed", r#"Cashier (price): {"cents":700}"#),
        ("testing", "as it should"),
    ];
    for (name, words) in printed {
        let said = desk.spawn(&mut program(&desk, name)).exits(0).stdout();
        assert!(said.contains(words), "{name}: {said}");
    }
    let server = Server::start(&mut desk, JETSTREAM);
    let worker = desk.spawn(program(&desk, "custom_worker").arg(&server.url));
    desk.expect(0, "run hush --team team.yaml --out out");
    assert_eq!(desk.said("out"), ["HUSH"]);
    worker.signal("INT");
    worker.exits(0);
    let programs =
        fs::read_dir(EXAMPLES).unwrap().filter(|file| file.as_ref().unwrap().path().extension() == Some("rs".as_ref()));
    assert_eq!(programs.count(), printed.len() + 1);
}

/// The README's example is that of a crate elsewhere, which gets callboard from this checkout's last commit.
#[test]
#[ignore = "builds a crate, with git and the registry"]
fn slow_a_crate_that_depends_on_callboard_by_git_runs_the_readmes_example() {
    let (desk, root) = (Desk::new("", |_, _| says("Leaves fall")), env!("CARGO_MANIFEST_DIR"));
    let readme = fs::read_to_string(format!("{root}/README.md")).unwrap();
    desk.write("src/main.rs", readme.split("```rust,no_run\n").nth(1).unwrap().split("```").next().unwrap());
    let callboard = format!(r#"callboard = {{ git = "file://{root}", default-features = false }}"#);
    let tokio = r#"tokio = { version = "1", features = ["macros", "rt-multi-thread"] }"#;
    desk.write("Cargo.toml", format!("package = {{ name = \"verse\", edition = \"2024\" }}\nprofile.dev.debug = false\n[dependencies]\n{callboard}\n{tokio}\n"));
    let built =
        Command::new("cargo").args(["build", "--target-dir", "target"]).current_dir(desk.path("")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let said = desk.spawn(&mut program(&desk, desk.path("target/debug/verse").to_str().unwrap())).exits(0).stdout();
    assert!(said.contains("Critic: Leaves fall"), "{said}");
}
