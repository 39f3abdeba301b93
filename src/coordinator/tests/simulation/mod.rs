//! The coordinator's and the workers' state machines, on a simulated clock, a hostile bus and hosts that crash.
//!
//! A seed gives a team, a set of faults and every delay. `CALLBOARD_SEEDS=1000000` runs more of them, and
//! `CALLBOARD_SEEDS=7..8` runs one.

mod faults;
mod play;
mod worker;
mod world;

use faults::{Crash, Faults};
use world::World;

fn seeds() -> std::ops::Range<u64> {
    let usual = if cfg!(debug_assertions) { 500 } else { 10_000 };
    let Ok(text) = std::env::var("CALLBOARD_SEEDS") else { return 0..usual };
    let (from, to) = text.split_once("..").unwrap_or(("0", &text));
    from.parse().unwrap()..to.parse().unwrap()
}

/// Names the seed of a run that panics.
struct Naming(String);

impl Drop for Naming {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the simulation failed with {}", self.0);
        }
    }
}

#[test]
fn any_faults_leave_one_history_within_budget_with_no_finished_step_repeated() {
    let (mut resumes, mut recalls, mut deaths) = (0, 0, 0);
    for seed in seeds() {
        let _naming = Naming(format!("seed {seed}"));
        let tally = World::new(seed, Faults::random).run();
        (resumes, recalls, deaths) = (resumes + tally.resumes, recalls + tally.recalls, deaths + tally.deaths);
    }
    println!("{:?}: {resumes} resumes, {recalls} recalls, {deaths} workers taken for dead", seeds());
    assert!(seeds().count() < 100 || (resumes > 0 && recalls > 0 && deaths > 0), "the faults did not bite");
}

#[test]
fn a_crash_at_any_journal_write_changes_nothing() {
    for seed in seeds().take(seeds().count() / 100 + 1) {
        for write in 0..World::new(seed, |_| Faults::default()).run().writes {
            for crash in Crash::ALL {
                let _naming = Naming(format!("seed {seed}, {crash:?} at write {write}"));
                let tally = World::new(seed, |_| Faults { crashes: vec![(write, crash)], ..Faults::default() }).run();
                assert!(tally.resumes > 0);
            }
        }
    }
}

#[test]
fn a_call_of_ten_minutes_on_a_live_worker_is_made_once() {
    for seed in 0..20 {
        let _naming = Naming(format!("seed {seed}"));
        let tally = World::new(seed, |_| Faults { slowest_call: 600_000, duplicates: 0.1, ..Faults::default() }).run();
        assert_eq!((tally.repeats, tally.deaths), (0, 0));
    }
}
