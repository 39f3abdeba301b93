//! Worlds in Rust and in other processes: moves, calls, and all that can go wrong with a world's program.

use std::{fs, process::Command};

use callboard::{
    Host, Name, Reason,
    world::{Call, Transition, View, World, WorldError},
};
use serde_json::{Value, json};

use crate::support::{
    api::{Bench, team},
    endpoint::says,
    hold,
    process::Desk,
    until,
};

const COUNTER: &str = "
model: openai/m
world: counting
roles: [{name: Counter, actions: [{name: Count, prompt: 'at {{ view.observation }}', send_to: World}]}]
";
const RUN: &str = "run --team team.yaml --out out --world-config worlds.json";
const RESUME: &str = "resume out --world-config worlds.json";

/// Two bid at once, and a bid must beat the last.
#[derive(Default)]
struct Auction {
    bids: Vec<u64>,
    notes: Vec<Value>,
}

impl World for Auction {
    fn reset(&mut self, _: u64) -> Result<(), WorldError> {
        *self = Self::default();
        Ok(())
    }

    fn turn(&mut self) -> Result<Vec<Name>, WorldError> {
        Ok(["Ann", "Bob"][self.bids.len()..].iter().rev().map(|name| Name::from(*name)).collect())
    }

    fn observe(&mut self, role: &str) -> Result<View, WorldError> {
        let space = json!({"type": "integer", "maximum": 9});
        Ok(View { text: format!("{role} bids"), space, pass: Some(0.into()), ..View::default() })
    }

    fn step(&mut self, _: &str, action: &Value) -> Result<Transition, WorldError> {
        let bid = action.as_u64().unwrap();
        if bid > 0 && self.bids.contains(&bid) {
            return Err(WorldError::Refused("that has been bid".into()));
        }
        self.bids.push(bid);
        Ok(Transition { observation: json!([self.bids, self.notes]), reward: bid as f64, ..Transition::default() })
    }

    fn calls(&self) -> Vec<Call> {
        let call = |name: &str, writes| Call {
            name: name.into(),
            description: String::new(),
            parameters: json!({"type": "object"}),
            writes,
        };
        vec![call("count_notes", false), call("leave_note", true)]
    }

    fn call(&mut self, role: &str, name: &str, _: &Value) -> Result<Value, WorldError> {
        self.notes.extend((name == "leave_note").then(|| role.into()));
        Ok(format!("{} notes", self.notes.len()).into())
    }
}

async fn auction(script: fn(&str) -> &'static str) -> (Bench, Value) {
    let host = Host::new().world("auction", |_| Ok(Auction::default()));
    let bench = Bench::new(host, move |request| Ok(script(&request.prompt).into()));
    let bidder = "actions: [{name: Bid, prompt: '{{ view.text }}', send_to: World}]";
    let summary = bench
        .run(team(&format!("{{world: auction, roles: [{{name: Ann, {bidder}}}, {{name: Bob, {bidder}}}]}}")))
        .await;
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
    let history = bench.runtime.history(bench.at("out")).await.unwrap();
    let last =
        history.last().unwrap().data["steps"].as_array().unwrap().last().unwrap()["outcome"]["observation"].clone();
    (bench, last)
}

#[tokio::test]
async fn moves_apply_in_team_order_and_one_that_is_refused_is_asked_for_again_and_then_passed() {
    let (bench, last) = auction(|_| "5").await;
    assert_eq!(last[0], json!([5, 0]));
    let refused = "Bob bids\nYour last move was refused: that has been bid";
    hold(&bench.take_prompts(), &["Ann bids", "Bob bids", refused, refused]);
}

#[tokio::test]
async fn a_move_outside_the_space_is_refused_with_the_reason() {
    let (bench, last) = auction(|prompt| if prompt.contains("Ann") { "12" } else { "3" }).await;
    assert_eq!(last[0], json!([0, 3]));
    assert_eq!(
        bench.take_prompts().iter().filter(|prompt| prompt.contains("12 is greater than the maximum of 9")).count(),
        2
    );
}

#[tokio::test]
async fn a_read_sees_the_opening_of_the_round_and_a_write_lands_at_the_barrier() {
    let (_, last) = auction(|prompt| match (prompt.contains("just before your move"), prompt.contains("0 notes")) {
        (false, _) => r#"{"tool": "leave_note", "arguments": {}}"#,
        (true, false) => r#"{"tool": "count_notes", "arguments": {}}"#,
        (true, true) if prompt.contains("Ann") => r#"{"answer": 1}"#,
        (true, true) => r#"{"answer": 2}"#,
    })
    .await;
    assert_eq!(last, json!([[1, 2], ["Ann", "Bob"]]));
}

fn counting(flags: &[&str]) -> Desk {
    let desk = Desk::new(COUNTER, |call, _| says(&call.prompt[3..4]));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/counting_world.py");
    let world = json!({"command": "python3", "args": ([&[script], flags].concat()), "timeout_s": 5});
    desk.write("worlds.json", json!({"worlds": {"counting": world}}).to_string());
    desk
}

fn await_no_process(desk: &Desk) {
    let is_running = |pid: &str| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    until("the world's processes to end", || {
        !fs::read_to_string(desk.path("pids")).unwrap().split_whitespace().any(is_running)
    });
}

#[test]
fn a_world_that_crashes_hangs_or_prints_rubbish_fails_the_run_resumably_and_is_not_left_running() {
    for (trouble, said) in
        [("crash", "the counter fell over"), ("hang", "no answer within 5 s"), ("rubbish", "Hello from a library")]
    {
        let desk = counting(&[]);
        desk.write("trouble", trouble);
        let report = desk.expect(1, RUN).stdout();
        assert!(report.contains(said) && report.contains("resume ./out --world-config worlds.json"), "{report}");
        await_no_process(&desk);
        desk.write("trouble", "");
        assert!(desk.expect(0, RESUME).stdout().contains("Rewards: Counter 3."));
        assert_eq!(desk.endpoint.calls().len(), 3);
        await_no_process(&desk);
    }
}

#[test]
fn a_killed_run_leaves_no_world_and_does_not_go_on_in_one_that_diverges() {
    let desk = counting(&[]);
    desk.endpoint.hold(Some("at 2"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("at 2", 1);
    drop(run);
    await_no_process(&desk);
    desk.endpoint.hold(None);
    desk.write("trouble", "drift");
    assert!(desk.expect(1, RESUME).stdout().contains("it diverged on replay, at its turn 1"));
    desk.write("trouble", "");
    desk.expect(0, RESUME);
}

#[test]
fn a_world_that_cannot_be_rewound_has_no_move_made_twice_unasked() {
    let desk = counting(&["--live"]);
    desk.write("trouble", "crash");
    desk.expect(1, RUN);
    desk.write("trouble", "");
    assert!(desk.expect(4, RESUME).stdout().contains("may have taken effect"));
    desk.expect(0, "answer out --reject 'It did'");
    desk.expect(0, RESUME);
    assert_eq!(fs::read_to_string(desk.path("moves")).unwrap(), "012");
}

#[test]
fn a_world_that_the_host_lacks_is_refused_before_anything_is_spent() {
    counting(&[]).expect(2, "run --team team.yaml").says("there is no world `counting`");
}
