//! Approval gates, answered from another shell.

use std::fs;

use serde_json::json;

use crate::{
    company::BUILD,
    support::{
        endpoint::{digest, works_through},
        process::Desk,
        projects::Script,
        server::{JETSTREAM, Server},
        teams::{RUN, WORKSHOP, agent},
        until,
    },
};

#[test]
fn a_run_with_nobody_at_hand_stops_and_takes_a_rejection_and_an_edit_up_when_resumed() {
    let desk = Desk::new("", Script::python().endpoint());
    desk.expect(2, &format!("{BUILD} --approve WritePDR")).says("did you mean `WritePRD`?");
    let stopped = desk
        .expect(4, &format!("{BUILD} --no-tests --approve WritePRD,WriteDesign"))
        .says("callboard answer ./out --accept");
    assert!(
        stopped.event("question")["content"].as_str().unwrap().starts_with("# Adder")
            && !desk.path("out/docs").exists()
    );
    desk.expect(4, "resume out");
    assert_eq!(desk.endpoint.calls().len(), 1);

    desk.expect(0, "answer out --reject 'Also subtract'");
    desk.expect(4, "resume out");
    assert!(desk.endpoint.calls()[1].prompt.ends_with("Also subtract"));

    let draft = desk.expect(0, "answer out --show").stdout();
    for (edit, next) in [
        (draft.replace("\"title\"", "\"name\""), "Your edit cannot be used"),
        (draft.replace("Adder", "Summer"), "# Design: Summer"),
    ] {
        fs::write(desk.path("edit.json"), edit).unwrap();
        desk.expect(0, "answer out --edit edit.json");
        assert!(desk.expect(4, "resume out --json").event("question")["content"].as_str().unwrap().starts_with(next));
    }
    assert_eq!(desk.endpoint.calls().len(), 3);
    assert!(fs::read_to_string(desk.path("out/docs/prd.md")).unwrap().starts_with("# Summer"));
    desk.expect(0, "answer out --accept");
    desk.expect(0, "resume out");
    desk.expect(2, "answer out --accept").says("no such open question");
    desk.expect(0, "replay out");
}

#[test]
fn a_question_shows_what_a_tool_wrote_and_a_fork_with_another_team_asks_it_again() {
    let desk = Desk::new(
        &agent("tools: files"),
        works_through(vec![("write_file", json!({"path": "a.txt", "content": "unseen"}))]),
    );
    for command in [&format!("{RUN} --approve Work"), "fork out --team team.yaml --out fork --json"] {
        let question = desk.expect(4, command).event("question");
        assert!(question["content"].as_str().unwrap().contains("+++ b/a.txt\n@@ -0,0 +1 @@\n+unseen"), "{question}");
    }
    desk.expect(0, "answer out --show").says("+unseen");
}

fn a_live_run_is_answered_also_after_a_crash(desk: &Desk) {
    let run = desk.start(&format!("{RUN} --rounds 3 --approve Build --wait"));
    run.event("question");
    drop(run);
    let run = desk.start("resume out --wait --json");
    run.event("question");
    assert_eq!(desk.endpoint.calls().len(), 5);
    desk.expect(0, "answer out --reject Shorter");
    until("the second question", || run.events("question").len() == 2);
    assert_eq!(desk.endpoint.await_calls("Shorter", 4).len(), 4);
    desk.expect(0, "answer out --accept");
    assert_eq!(run.exits(0).event("finished")["calls"], 10);
}

#[test]
fn a_live_embedded_run_is_answered_also_after_a_crash() {
    a_live_run_is_answered_also_after_a_crash(&Desk::new(WORKSHOP, digest));
}

#[test]
#[ignore = "needs nats-server"]
fn a_live_run_over_nats_is_answered_also_after_a_crash() {
    let mut desk = Desk::new(WORKSHOP, digest);
    let (_server, _worker) = (Server::start(&mut desk, JETSTREAM), desk.worker("a", ""));
    a_live_run_is_answered_also_after_a_crash(&desk);
}
