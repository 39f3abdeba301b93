//! Real Gymnasium and PettingZoo environments through the bridge, against the same in Python alone.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    endpoint::{Answer, Call, says},
    process::Desk,
    server::{JETSTREAM, Server},
};

const RUN: &str = "run --team team.yaml --out out --seed 11";
const WORLDS: &str = "--world-config worlds.json";
const GAMES: [(&str, &[&str], usize); 3] =
    [("FrozenLake-v1", &[], 1), ("CartPole-v1", &[], 1), ("classic/tictactoe-v3", &["--pettingzoo"], 2)];

/// Step n takes move 3n of those that are allowed, counting round.
fn policy(call: &Call, _: usize) -> Answer {
    let (step, space) = call.prompt.strip_prefix("step ").unwrap().split_once(' ').unwrap();
    let space: Value = serde_json::from_str(space).unwrap();
    let all = || (0..=space["maximum"].as_u64().unwrap()).map(Value::from).collect();
    let moves = space["enum"].as_array().cloned().unwrap_or_else(all);
    says(&moves[step.parse::<usize>().unwrap() * 3 % moves.len()].to_string())
}

fn desk(name: &str, flags: &[&str], players: usize, script: fn(&Call, usize) -> Answer) -> Desk {
    let action =
        json!({"name": "Move", "prompt": "step {{ round // 2 - 1 }} {{ view.space | tojson }}", "send_to": "World"});
    let roles: Value = (0..players).map(|number| json!({"name": format!("P{number}"), "actions": [action]})).collect();
    let desk = Desk::new(&json!({"model": "openai/m", "world": "game", "roles": roles}).to_string(), script);
    let game = json!({"command": "test-python", "args": ([&["-m", "callboard.bridge", name], flags].concat())});
    desk.write("worlds.json", json!({"worlds": {"game": game}}).to_string());
    desk
}

fn trajectory(desk: &Desk) -> Vec<Value> {
    let history = desk.history("out");
    let steps = history.iter().filter_map(|message| message["data"]["steps"].get(0)).map(|step| &step["outcome"]);
    steps.map(|it| json!([it["observation"], it["reward"], it["terminated"], it["truncated"]])).collect()
}

fn alone(name: &str) -> Vec<Value> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/play_alone.py");
    let output = Command::new("test-python").args([script, name, "11"]).output().unwrap();
    serde_json::from_str(String::from_utf8(output.stdout).unwrap().lines().last().unwrap()).unwrap()
}

#[test]
#[ignore = "needs Gymnasium and PettingZoo"]
fn each_gives_pythons_own_trajectory_undisturbed_and_across_a_kill() {
    for (name, flags, players) in GAMES {
        let (expected, calm, shaken) =
            (alone(name), desk(name, flags, players, policy), desk(name, flags, players, policy));
        assert!(expected.len() > 3, "{name} {expected:?}");
        calm.expect(0, &format!("{RUN} {WORLDS}"));
        assert_eq!(trajectory(&calm), expected, "{name}");
        calm.expect(0, &format!("replay out {WORLDS}"));

        shaken.endpoint.hold(Some("step 3 "));
        let run = shaken.start(&format!("{RUN} {WORLDS}"));
        shaken.endpoint.await_calls("step 3 ", 1);
        drop(run);
        shaken.endpoint.hold(None);
        shaken.expect(0, &format!("resume out {WORLDS}"));
        assert_eq!((trajectory(&shaken), shaken.endpoint.repeats()), (expected, 1), "{name}");
    }
}

#[test]
#[ignore = "needs PettingZoo and nats-server"]
fn a_game_goes_on_when_the_worker_with_its_world_is_killed() {
    let (name, flags, players) = GAMES[2];
    let mut desk = desk(name, flags, players, policy);
    let _server = Server::start(&mut desk, JETSTREAM);
    let (_players, first) = (desk.worker("a", ""), desk.worker("b", &format!("--role World {WORLDS}")));
    desk.endpoint.hold(Some("step 3 "));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("step 3 ", 1);
    drop(first);
    let _second = desk.worker("c", &format!("--role World {WORLDS}"));
    desk.endpoint.hold(None);
    run.exits(0);
    assert_eq!((trajectory(&desk), desk.endpoint.repeats()), (alone(name), 0));
}

#[test]
#[ignore = "needs Gymnasium"]
fn a_rendering_reaches_the_model_as_an_image() {
    let desk = desk("FrozenLake-v1", &["--render", "rgb_array"], 1, |_, _| says("1"));
    desk.expect(0, &format!("{RUN} {WORLDS} --rounds 3"));
    assert!(desk.endpoint.calls()[0].body.to_string().contains("data:image/png;base64,iVBOR"));
}
