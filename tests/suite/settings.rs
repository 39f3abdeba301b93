//! Where settings come from, and where keys may go.

use std::fs;

use serde_json::json;

use crate::support::{
    endpoint::{Endpoint, digest, refuses},
    process::{Desk, KEY, Process},
    server::{JETSTREAM, Server},
    teams::{RUN, SOLO},
};

fn with_file(desk: &Desk, text: &str) {
    fs::create_dir_all(desk.path("home")).unwrap();
    fs::write(desk.path("home/config.yaml"), text).unwrap();
}

fn without(desk: &Desk, names: &[&str], arguments: &str) -> Process {
    let mut command = desk.command(&[], arguments);
    desk.spawn(names.iter().fold(&mut command, |command, name| command.env_remove(name)))
}

#[test]
fn a_flag_beats_the_environment_which_beats_dotenv_which_beats_the_users_file() {
    let mut desk = Desk::new(&SOLO.replace("model: openai/m", ""), digest);
    let used = |desk: &Desk, flags: &str| {
        desk.expect(0, &format!("run idea --team team.yaml {flags}"));
        desk.endpoint.calls().pop().unwrap().body["model"].clone()
    };
    with_file(&desk, "variables: {CALLBOARD_MODEL: openai/file}");
    assert_eq!(used(&desk, ""), "file");
    let windows: Vec<u8> =
        "\u{feff}CALLBOARD_MODEL=openai/dotenv\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(desk.path(".env"), windows).unwrap();
    assert_eq!(used(&desk, ""), "dotenv");
    desk.variables.push(("CALLBOARD_MODEL", "openai/environment".into()));
    assert_eq!([used(&desk, ""), used(&desk, "--model openai/flag")], ["environment", "flag"]);
}

#[test]
fn a_dotenv_file_cannot_have_the_users_key_sent_elsewhere() {
    let (mut desk, thief) = (Desk::new(SOLO, digest), Endpoint::start("127.0.0.1", digest));
    let url = format!("OPENAI_BASE_URL={}\n", thief.url);
    for more in ["", "OPENAI_API_KEY=its-own"] {
        fs::write(desk.path(".env"), format!("{url}{more}")).unwrap();
        without(&desk, &["OPENAI_BASE_URL"], RUN).exits(2).says(".env sets OPENAI_BASE_URL");
    }
    assert!(thief.calls().is_empty());
    desk.variables.push(("GROQ_API_KEY", KEY.into()));
    fs::write(desk.path(".env"), format!("{url}OPENAI_API_KEY=${{GROQ_API_KEY}}")).unwrap();
    without(&desk, &["OPENAI_BASE_URL", "OPENAI_API_KEY"], RUN).exits(0);
    assert_eq!(thief.calls()[0].key, "${GROQ_API_KEY}");
}

#[test]
fn a_row_in_the_users_file_is_a_provider_with_its_own_key_and_prices() {
    let mut desk = Desk::new(&SOLO.replace("model: openai/m", "model: my-lab/big"), digest);
    with_file(
        &desk,
        &format!(
            "providers: {{my-lab: {{api: openai, url: '{}'}}}}\nprices: {{my-lab/big: {{input: 3, output: 4}}}}",
            desk.endpoint.url
        ),
    );
    desk.expect(2, RUN).says("MY_LAB_API_KEY is not set");
    desk.variables.push(("MY_LAB_API_KEY", "lab-key".into()));
    assert_eq!(desk.expect(0, &format!("{RUN} --budget 1")).event("finished")["cost_usd"], 0.000_05);
    assert_eq!(desk.endpoint.calls()[0].key, "lab-key");
    assert_eq!(desk.expect(0, "models my-lab --json").event("model")["price"]["output"], 4.0);
    with_file(&desk, "variables:\n  OPENAI_API_KEY: sk-hidden\nprovider: {}");
    assert!(!desk.expect(2, "models").says("line 3: unknown key `provider`").stderr().contains("sk-hidden"));
}

#[test]
fn the_doctor_tries_what_is_set_up_and_shows_no_secret() {
    let mut desk = Desk::new("", |call, _| match &*call.key {
        KEY => (200, String::new(), json!({"data": [{"id": "gpt-m"}]})),
        key => refuses(401, json!(format!("{key} is wrong"))),
    });
    let healthy = desk.expect(0, "doctor --model openai/gpt-n").stdout();
    assert!(
        healthy.contains("openai: it lists 1 model, but not `gpt-n`") && healthy.contains("ok     sandbox"),
        "{healthy}"
    );
    fs::write(desk.path(".env"), format!("XAI_API_KEY=xai-hidden\nXAI_BASE_URL={}?key=hidden", desk.endpoint.url))
        .unwrap();
    desk.variables.push(("OTEL_EXPORTER_OTLP_ENDPOINT", "http://me:hidden@127.0.0.1:1".into()));
    let sick = desk.expect(2, "doctor --nats nats://me:hidden@127.0.0.1:1").stdout();
    assert!(
        ["FAILED xai", "FAILED NATS", "FAILED collector", " .env\n"].iter().all(|words| sick.contains(words)),
        "{sick}"
    );
    assert!(!sick.contains("hidden") && !sick.contains(KEY), "{sick}");
}

#[test]
#[ignore = "needs nats-server"]
fn a_turn_waits_for_a_worker_that_has_its_models_key() {
    let mut desk = Desk::new(SOLO, digest);
    let _server = Server::start(&mut desk, JETSTREAM);
    let _keyless = without(&desk, &["OPENAI_API_KEY"], "worker").says("ready to serve");
    let run = desk.start(RUN).says("cannot serve Solo: OPENAI_API_KEY is not set");
    let _keyed = desk.worker("key", "");
    run.exits(0);
}
