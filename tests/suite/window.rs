//! Histories that outgrow a model's window.

use std::sync::atomic::{AtomicU32, Ordering};

use callboard::{
    Answer, Context, Host, Options, Reason,
    model::{ModelError, ModelRequest},
};

use crate::support::api::{Bench, team};

const DIARIST: &str = "
rounds: 12
roles:
  - name: Diarist
    watch: [UserRequirement, Write]
    actions:
      - {name: Write, max_tokens: 100, prompt: '{% for m in history %}[{{ m.content }}]{% endfor %} day {{ round }}'}
";

/// Takes 2,000 bytes. Its notes list the days that it is shown, so that nothing can be lost unseen.
fn model(request: &ModelRequest) -> Result<String, ModelError> {
    let days = request.prompt.split('#').skip(1).map(|rest| format!("#{};", rest.split(';').next().unwrap()));
    match request.prompt.rsplit_once(" day ") {
        _ if request.prompt.len() > 2_000 => Err(ModelError::Overflow("too long".into())),
        Some((_, day)) => Ok(format!("#{day};{}", "x".repeat(400))),
        None => Ok(days.collect()),
    }
}

#[tokio::test]
async fn the_oldest_part_is_summarised_once_whether_the_window_is_known_or_found() {
    for window in ["", "windows: {script/m: 850}"] {
        let bench = Bench::new(Host::new(), model);
        assert_eq!(
            bench.run(team(&format!("{window}{}", DIARIST.replace("12", "7")))).await.reason,
            Some(Reason::Rounds)
        );
        assert_eq!(bench.resume(Options { rounds: Some(12), ..Options::default() }).await.rounds, 12);
        let prompts = bench.take_prompts();
        let last = prompts.iter().find(|prompt| prompt.ends_with(" day 12")).unwrap();
        assert!(
            last.starts_with("[#1;#2;") && (1..12).all(|day| last.matches(&format!("#{day};")).count() == 1),
            "{last}"
        );
        let summarised = prompts.iter().filter(|prompt| prompt.contains("What was said") && prompt.contains("#1;x"));
        assert_eq!(summarised.count(), 1);
        assert_eq!(bench.said("out").await.len(), 12);
        assert_eq!(bench.runtime.replay(bench.at("out"), None).await.unwrap().divergence, None);
    }
}

#[tokio::test]
async fn a_prompt_that_no_summary_can_shorten_fails_and_one_that_cannot_fit_is_not_sent() {
    let long = |window| {
        team(&format!("{window}roles: [{{name: A, actions: [{{name: B, prompt: \"{{{{ 'word ' * 900 }}}}\"}}]}}]"))
    };
    for (window, cause) in [("", "too long"), ("windows: {script/m: 850}\n", "does not fit its window of 850 tokens")] {
        let end = Bench::new(Host::new(), model).run(long(window)).await;
        assert!(end.reason == Some(Reason::Failed) && end.detail.as_ref().unwrap().contains(cause), "{end:?}");
    }
}

#[tokio::test]
async fn an_action_that_runs_again_after_a_summary_repeats_no_finished_step() {
    static CHARGES: AtomicU32 = AtomicU32::new(0);
    let write = async |context: Context| {
        context.step(&"charge", async { Ok(CHARGES.fetch_add(1, Ordering::Relaxed)) }).await?;
        Ok(Answer::text(context.ask(context.prompt(&())?).text().await?))
    };
    let bench = Bench::new(Host::new().action("write", write), model);
    bench.run(team(&DIARIST.replace("name: Write,", "name: Write, uses: write,"))).await;
    assert!(bench.take_prompts().iter().any(|prompt| prompt.contains("What was said")));
    assert_eq!((bench.said("out").await.len(), CHARGES.load(Ordering::Relaxed)), (12, 12));
}

#[tokio::test]
async fn the_word_history_in_a_prompt_has_nothing_summarised() {
    let bench = Bench::new(Host::new(), model);
    let prose = "A history of {{ ''x'' * 700 * round }}";
    let end = bench.run(team(&DIARIST.replace("{% for m in history %}[{{ m.content }}]{% endfor %}", prose))).await;
    assert_eq!((end.reason, bench.take_prompts().len()), (Some(Reason::Failed), 2));
}
