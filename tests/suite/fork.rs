//! `fork` and `replay`.

use callboard::{Host, Reason, Summary, Team};

use crate::support::api::{Bench, team};

const PIPELINE: &str = "
roles:
  - {name: Writer, actions: [{name: Draft, prompt: draft, file: draft.txt}]}
  - {name: Sampler, watch: Draft, actions: [{name: Sample, for_each: [1, 2, 3], prompt: sample}]}
  - {name: Critic, watch: Draft, actions: [{name: Judge, prompt: judge kindly}]}
  - {name: Editor, watch: Judge, actions: [{name: Edit, prompt: 'edit {{ news[0].content }}'}]}
";

/// No two calls get the same answer, so an answer that is seen again was reused.
async fn finished_run() -> Bench {
    let calls = std::sync::atomic::AtomicU32::new(0);
    let bench = Bench::new(Host::new(), move |_| {
        Ok(format!("```\n{}\n```", calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst)))
    });
    assert_eq!(bench.run(team(PIPELINE)).await.spend.calls, 6);
    bench.take_prompts();
    bench
}

async fn fork(bench: &Bench, from: &str, round: u32, team: Option<Team>, to: &str) -> Summary {
    bench.runtime.fork(bench.at(from), round, team, bench.options(to)).await.unwrap().finish().await.unwrap()
}

#[tokio::test]
async fn an_unchanged_fork_is_free_and_keeps_repeated_samples_apart() {
    let bench = finished_run().await;
    let summary = fork(&bench, "out", 1, None, "fork").await;
    assert_eq!((summary.reason, summary.reused, summary.spend.calls), (Some(Reason::Idle), 6, 0));
    bench.runtime.remove(bench.at("out")).await.unwrap();
    fork(&bench, "fork", 2, None, "second").await;
    assert_eq!(bench.said("second").await, bench.said("fork").await);
    assert_eq!(bench.file("second/draft.txt"), bench.file("out/draft.txt"));
    assert_eq!(bench.runtime.replay(bench.at("second"), None).await.unwrap().divergence, None);
    assert_eq!(fork(&bench, "second", 1, None, "third").await.reused, 6);
    assert!(bench.take_prompts().is_empty());
}

#[tokio::test]
async fn editing_one_prompt_pays_only_for_what_it_affects() {
    let bench = finished_run().await;
    fork(&bench, "out", 1, Some(team(&PIPELINE.replace("kindly", "harshly"))), "fork").await;
    assert_eq!(bench.take_prompts(), ["edit ```\n6\n```", "judge harshly"]);
    assert_eq!(bench.said("fork").await[..2], bench.said("out").await[..2]);
}

#[tokio::test]
async fn the_rounds_before_a_fork_are_kept_whatever_the_new_team_would_have_done() {
    let bench = finished_run().await;
    let edited = PIPELINE.replace("prompt: draft", "prompt: another").replace("name: Writer", "name: Author");
    fork(&bench, "out", 2, Some(team(&edited)), "fork").await;
    assert_eq!(bench.said("fork").await, bench.said("out").await);
    assert!(bench.take_prompts().is_empty());
    let late = bench.runtime.fork(bench.at("out"), 9, None, bench.options("late")).await.unwrap_err();
    assert!(late.to_string().contains("at round 4 at the latest"), "{late}");
}

#[tokio::test]
async fn a_replay_calls_no_model_and_reports_the_first_divergence() {
    let bench = finished_run().await;
    let replay = async |yaml: String| bench.runtime.replay(bench.at("out"), Some(team(&yaml))).await.unwrap();
    let same = bench.runtime.replay(bench.at("out"), None).await.unwrap();
    assert_eq!((same.rounds, same.matching, same.divergence), (3, 5, None));
    let asked = replay(PIPELINE.replace("kindly", "harshly")).await;
    assert_eq!(
        (asked.matching, asked.divergence.unwrap().as_str()),
        (2, "in round 2, Critic (Judge) made a request that the run did not")
    );
    let said = replay(PIPELINE.replace("prompt: judge kindly", "reply: fine")).await;
    assert!(said.divergence.unwrap().ends_with("Judge from Critic to [\"<all>\"] in round 2 (\"fine\")"));
    assert!(bench.take_prompts().is_empty());
}
