//! Signals, crashes, bad journals and full disks, in an embedded run.

use std::fs;

use crate::support::{
    endpoint::digest,
    process::{Desk, Process},
    teams::{RUN, WORKSHOP, undisturbed_history},
};

const JOURNAL: &str = "out/.callboard/journal";

/// A run in the middle of a `for_each`: three of its four jobs are done, and the call of the last is in flight.
fn in_the_middle() -> (Desk, Process) {
    let desk = Desk::new(WORKSHOP, digest);
    desk.endpoint.hold(Some("(round 5) d"));
    let run = desk.start(&format!("{RUN} --concurrency 1"));
    desk.endpoint.await_calls("(round 5) d", 1);
    (desk, run)
}

fn resumes_to_the_same_history(desk: &Desk, repeats: usize) {
    desk.endpoint.hold(None);
    desk.expect(0, "resume out");
    assert_eq!(desk.history("out"), undisturbed_history());
    assert_eq!(desk.endpoint.repeats(), repeats);
}

#[test]
fn ctrl_c_records_the_calls_in_flight() {
    let (desk, run) = in_the_middle();
    run.signal("INT");
    let run = run.says("Press Ctrl-C again");
    desk.endpoint.hold(None);
    assert_eq!(run.exits(4).event("finished")["reason"], "interrupted");
    resumes_to_the_same_history(&desk, 0);
}

#[test]
fn a_second_ctrl_c_stops_at_once() {
    let (desk, run) = in_the_middle();
    run.signal("INT");
    let run = run.says("Press Ctrl-C again");
    run.signal("INT");
    run.exits(4);
    resumes_to_the_same_history(&desk, 1);
}

#[test]
fn a_live_run_is_not_resumed_twice_and_a_killed_one_repeats_only_its_call_in_flight() {
    let (desk, run) = in_the_middle();
    desk.expect(2, "resume out").says("live in another process");
    drop(run);
    resumes_to_the_same_history(&desk, 1);
    assert!(desk.expect(0, "status out").stdout().contains("an estimate, and unconfirmed"));
}

#[test]
fn a_torn_tail_is_dropped() {
    let (desk, _) = in_the_middle();
    let journal = fs::read(desk.path(JOURNAL)).unwrap();
    fs::write(desk.path(JOURNAL), &journal[..journal.len() - 7]).unwrap();
    resumes_to_the_same_history(&desk, 1);
}

#[test]
fn damage_and_a_newer_format_are_errors_that_change_nothing() {
    let (desk, _) = in_the_middle();
    let sound = fs::read(desk.path(JOURNAL)).unwrap();
    for (place, words) in
        [(sound.len() / 2, "damaged at byte"), (12, "from a newer callboard"), (0, "does not begin as one does")]
    {
        let mut journal = sound.clone();
        journal[place] ^= 2;
        fs::write(desk.path(JOURNAL), &journal).unwrap();
        for command in ["resume out", "history out", "cancel out", "fork out"] {
            desk.expect(2, command).says(words);
        }
        assert_eq!(fs::read(desk.path(JOURNAL)).unwrap(), journal);
    }
    assert!(desk.expect(0, "runs").stdout().contains("unreadable"));
}

#[test]
fn a_disk_that_takes_no_more_stops_the_run_resumably() {
    let desk = Desk::new(WORKSHOP, digest);
    // Past this size a write fails, as it does on a full disk.
    let limited = ["sh", "-c", "trap '' XFSZ; ulimit -f 8; exec \"$@\"", "sh"];
    let run = desk.spawn(&mut desk.command(&limited, &format!("{RUN} --concurrency 1"))).exits(4);
    assert_eq!(run.event("finished")["reason"], "storage");
    let history = desk.history("out");
    assert!(run.events("message").iter().all(|message| history.contains(message)));
    desk.expect(0, "resume out");
    assert_eq!(desk.history("out"), undisturbed_history());
    assert!(desk.endpoint.repeats() <= 1);
}
