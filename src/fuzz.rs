//! What the targets in `fuzz/` do with their bytes. Each takes them as far as a run would, and must never panic.

use std::sync::Arc;

use serde_json::json;

use crate::{
    answer::{Reply, Schema},
    budget::Limits,
    coordinator::{Chronicle, Coordinator, Inheritance, Input, Mode, Pacer, State},
    journal::frame,
    protocol::{self, Charter, Packet, Record, RunId},
    team::{Action, Known, Role, Severity, Team, TeamFile},
};

/// As a journal's file, and as records whose checksums are right.
pub fn journal(bytes: &[u8]) {
    drop((frame::read(&[&frame::header(), bytes].concat(), drop), protocol::decode::<Record>(bytes)));
    let (mut state, mut chronicle, mut fork) = (None::<State>, Chronicle::default(), Inheritance::from_round(2));
    drop(protocol::decode_each(bytes, |record: Record| {
        let Some(state) = &mut state else { return state = State::begin(&record) };
        if state.admits(&record) {
            chronicle.before(state, &record);
            fork.read(state, &record);
            state.apply(&record);
            chronicle.after(state, &record);
        }
    }));
    chronicle.steps.iter().for_each(|step| drop(chronicle.prompt(step)));
    if let Some(state) = state {
        drop((state.summary(), fork.into_records(&state)));
    }
}

/// As packets for a coordinator.
pub fn wire(bytes: &[u8]) {
    let critic = Role::new("Critic").watch(["Write"]).action(Action::uses("Judge", "python/judge"));
    let team = Team::new("verse").hire(Role::new("Poet").action(Action::reply("Write", ""))).hire(critic);
    let charter = Arc::new(Charter { run: RunId(ulid::Ulid::nil()), idea: "autumn".into(), team: Arc::new(team) });
    let state =
        State::begin(&Record::Started { charter, limits: Limits::default(), served: false }).expect("it is a start");
    let (mut rules, mut pacer, mut now) = (Coordinator::new(state, Mode::default(), 0), Pacer::default(), 0);
    drop(protocol::decode_each(bytes, |packet: Packet| {
        now += 400;
        Input::of(packet).into_iter().for_each(|input| rules.handle(input, now, &mut pacer));
        rules.effects(Vec::new());
    }));
}

/// As a model's reply, read in each form.
pub fn answer(bytes: &[u8]) {
    static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| {
        Schema::compile(json!({ "type": "object", "required": ["a"] })).expect("it is a schema").of_moves()
    });
    let reply = Reply::whole(String::from_utf8_lossy(bytes));
    drop((reply.json(&SCHEMA), reply.code("main.py"), reply.code("README.md"), reply.choice(&["Write", "Judge"])));
}

/// As a team file, which is then checked.
pub fn team(bytes: &[u8]) {
    let none = || (Vec::new(), Severity::Warning);
    if let Ok(file) = TeamFile::parse("team.yaml", bytes) {
        let known = Known { providers: none(), code: none(), tools: (Vec::new(), Severity::Warning), worlds: none() };
        drop(file.locate(file.team.problems(&known)).to_string());
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_published_examples_with_a_few_bytes_changed_are_harmless(changes in proptest::collection::vec((0..8_000usize, 0..=255u8), 0..4)) {
        static EXAMPLES: std::sync::LazyLock<Vec<serde_json::Value>> = std::sync::LazyLock::new(crate::published::examples);
        for (kind, target) in [("record", journal as fn(&[u8])), ("packet", wire)] {
            let hex: String = EXAMPLES.iter().filter(|example| example.get(kind).is_some()).filter_map(|example| example["hex"].as_str()).collect();
            let mut bytes = data_encoding::HEXLOWER.decode(hex.as_bytes()).unwrap();
            changes.iter().for_each(|(place, byte)| bytes.get_mut(*place).into_iter().for_each(|old| *old = *byte));
            [target, answer, team].into_iter().for_each(|target| target(&bytes));
        }
    }
}
