//! The commands, as a person meets them.

use crate::support::{
    endpoint::{digest, says},
    process::Desk,
    teams::{RUN, SOLO, WORKSHOP, WORKSHOP_CALLS, undisturbed_history},
};

#[test]
fn a_run_that_is_given_no_folder_gets_a_new_one_named_after_its_idea() {
    let desk = Desk::new(SOLO, digest);
    for folder in ["plan-a-trip-to-kyōto", "plan-a-trip-to-kyōto-2"] {
        desk.expect(0, "run '../Plan a trip to Kyōto!' --team team.yaml");
        assert_eq!(desk.history(folder).len(), 2);
    }
    desk.expect(2, "run idea --team team.yaml --out plan-a-trip-to-kyōto").says("callboard resume");
}

#[test]
fn piped_output_is_plain_and_a_models_escape_sequences_are_spelt_out() {
    let desk = Desk::new(SOLO, |_, _| says("\u{1b}]0;title\u{7}text"));
    for command in ["run idea --team team.yaml --out out", "history out"] {
        let output = desk.expect(0, command).stdout();
        assert!(output.contains("\\u{1b}]0;title\\u{7}text") && !output.contains('\u{1b}'), "{output}");
    }
}

#[test]
fn a_budget_stop_says_who_spent_what_and_its_command_resumes_the_run() {
    let desk = Desk::new(WORKSHOP, digest);
    let report = desk.expect(3, "run idea --team team.yaml --out 'my run' --budget 0.0005").stdout();
    assert!(report.contains("Stopped by the budget") && report.contains("Still with news: "), "{report}");
    assert!(
        report.lines().any(|line| line.contains("Planner") && line.contains("openai/m") && line.contains('$')),
        "{report}"
    );
    desk.expect(0, report.split_once("To go on: callboard ").unwrap().1.trim());
    assert_eq!(desk.history("'my run'"), undisturbed_history());
    assert_eq!(desk.endpoint.calls().len(), WORKSHOP_CALLS);
}

/// The same commands, embedded and over NATS.
pub(crate) fn list_cancel_fork_and_remove(desk: &Desk) {
    let state = |command: &str| desk.expect(0, &format!("{command} --json")).event("status")["state"].clone();
    desk.endpoint.hold(Some("(round 2)"));
    let run = desk.start(RUN);
    let id = run.run_id();
    desk.endpoint.await_calls("(round 2)", 4);
    assert_eq!([state("runs"), state(&format!("status {id}"))], ["running", "running"]);
    desk.expect(2, "rm out").says("live");

    let cancel = desk.start(&format!("cancel {id} --json")).says("The run is stopping");
    desk.endpoint.hold(None);
    assert_eq!(cancel.exits(0).event("status")["calls"], 5);
    assert_eq!(run.exits(4).event("finished")["reason"], "cancelled");

    desk.endpoint.hold(Some("(round 4)"));
    let resumed = desk.start(&format!("resume {id}"));
    desk.endpoint.await_calls("(round 4)", 1);
    drop(resumed);
    assert_eq!([state("status out"), state("cancel out")], ["crashed", "cancelled"]);
    desk.endpoint.hold(None);

    desk.expect(0, "replay out");
    assert_eq!(desk.expect(0, "fork out --round 2 --out fork --json").event("finished")["reused_steps"], 5);
    assert_eq!(desk.history("fork"), undisturbed_history());
    desk.expect(0, &format!("rm {id}"));
    desk.expect(2, &format!("status {id}")).says("there is no run");
    assert_eq!(desk.expect(0, "runs --json").events("status").len(), 1);
}

#[test]
fn runs_are_listed_cancelled_forked_and_removed() {
    list_cancel_fork_and_remove(&Desk::new(WORKSHOP, digest));
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let (desk, mut commands, mut count) = (Desk::new("", digest), vec![String::new()], 0);
    let script = desk.expect(0, "completions bash").stdout();
    while let Some(command) = commands.pop() {
        let help = desk.expect(0, &format!("{command} --help")).stdout();
        assert!(
            help.split("Example").nth(1).is_some_and(|example| example.contains(&format!("callboard{command}"))),
            "{help}"
        );
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        for name in listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name))
        {
            assert!(script.contains(name), "{name}");
            commands.push(format!("{command} {name}"));
            count += 1;
        }
    }
    assert!(count > 25);
}
