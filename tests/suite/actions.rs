//! What actions can do, declared and in Rust, and what `resume` makes of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
};

use callboard::{
    Action, ActionError, Answer, Context, Host, Job, Options, Reason, Role, Team, Usd,
    model::{ModelError, Shape},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::api::{Bench, echo, team};

fn coded(code: &str) -> Team {
    Team::new("coded").hire(Role::new("Coder").action(Action::uses("Work", code)))
}

#[tokio::test]
async fn typed_data_goes_from_a_model_through_rust_to_a_template() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Count {
        words: u32,
    }
    async fn count(context: Context) -> Result<Vec<Answer>, ActionError> {
        let count: Count = context.ask(context.idea()).json().await?;
        Ok(vec![Answer::text("aside").send_to(["<none>"]), Answer::text("counted").data(&count)?.send_to(["Reader"])])
    }
    let bench = Bench::new(Host::new().action("count", count), |request| {
        assert!(matches!(&request.shape, Shape::Json(schema) if schema["required"][0] == "words"));
        Ok(if request.prompt.contains("could not be used") { "{words: 3}" } else { "{words: -3}" }.into())
    });
    let reader = Role::new("Reader").watch([]).action(Action::reply("Read", "{{ role }} has {{ news[0].data.words }}"));
    let summary = bench.run(coded("count").hire(reader).invest(Usd::cents(5))).await;
    assert_eq!((summary.reason, summary.spend.calls), (Some(Reason::Idle), 2));
    assert_eq!(bench.said("out").await, ["aside", "counted", "Reader has 3"]);
}

#[tokio::test]
async fn a_rust_action_resumes_in_its_middle_and_repeats_no_step() {
    let (effects, credit) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicBool::new(false)));
    let counter = effects.clone();
    let several = move |context: Context| {
        let counter = counter.clone();
        async move {
            let (a, b) = tokio::try_join!(context.ask("sample").text(), context.ask("sample").text())?;
            let ticket: u32 = context.step(&"take a ticket", async move { Ok(counter.fetch_add(1, SeqCst)) }).await?;
            Ok(Answer::text(context.ask(format!("last {a}{b} {ticket}")).text().await?))
        }
    };
    let has_credit = credit.clone();
    let bench =
        Bench::new(Host::new().action("several", several), move |request| match request.prompt.starts_with("last") {
            true if !has_credit.load(SeqCst) => Err(ModelError::OutOfCredit("empty".into())),
            _ => echo(request),
        });
    assert_eq!(bench.run(coded("several")).await.reason, Some(Reason::Provider));
    assert_eq!(bench.take_prompts(), ["sample", "sample"]);
    credit.store(true, SeqCst);
    assert_eq!(bench.resume(Options::default()).await.reason, Some(Reason::Idle));
    assert_eq!(bench.take_prompts(), ["last <sample><sample> 0"]);
    assert_eq!(effects.load(SeqCst), 1);
}

#[tokio::test]
async fn resume_asks_afresh_for_what_failed_and_for_nothing_else() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = mended.clone();
    let bench = Bench::new(Host::new(), move |request| {
        Ok(if request.prompt.starts_with("bad") && !is_mended.load(SeqCst) { "?" } else { "[]" }.into())
    });
    let failed = bench
        .run(team(
            "roles:
              - name: A
                react: by_order
                actions: [{name: First, prompt: first}, {name: Each, for_each: [good, bad], prompt: '{{ item }}', output: {type: array}}]
              - {name: B, actions: [{name: Other, prompt: other}]}",
        ))
        .await;
    assert_eq!(failed.reason, Some(Reason::Failed));
    assert!(failed.detail.unwrap().starts_with("A: Each: job `bad`: the model gave no usable answer in 3 tries"));
    assert_eq!((bench.take_prompts().len(), bench.said("out").await.len()), (6, 1));
    mended.store(true, SeqCst);
    assert_eq!(bench.resume(Options::default()).await.reason, Some(Reason::Idle));
    assert_eq!(bench.take_prompts(), ["bad"]);
}

#[tokio::test]
async fn an_item_waits_for_those_it_comes_after_and_sees_their_answers() {
    let bench = Bench::new(Host::new(), echo);
    let team = team(
        "roles:
          - name: A
            react: by_order
            actions:
              - {name: List, reply: '[{id: \"top\", needs: [\"l\", \"r\"]}, {id: \"l\", needs: \"base\"}, {id: \"r\", needs: [\"base\"]}, {id: \"base\"}]', output: {}}
              - name: Each
                for_each: history[-1].data
                id: item.id
                after: item.needs
                prompt: '{{ item.id }}{% for job in after %}{{ job.content }}{% endfor %}{{ history | length }}'",
    );
    bench.run(team).await;
    let data = bench.runtime.history(bench.at("out")).await.unwrap()[1].data.clone();
    assert_eq!(data, serde_json::json!(["<top<l<base2>2><r<base2>2>2>", "<l<base2>2>", "<r<base2>2>", "<base2>"]));
}

async fn append(context: Context, word: String) -> Result<(), ActionError> {
    let before = context.read("log.txt").await?.unwrap_or_default();
    context.write("log.txt", before + &word)
}

fn appending(ordered: bool) -> Host {
    Host::new().concurrency(1.try_into().unwrap()).job("append", append).action(
        "log",
        move |context: Context| async move {
            context.write("log.txt", "turn ")?;
            let second = Job::new("append", "second", &"two")?.after(ordered.then_some("first"));
            context.jobs::<()>([second, Job::new("append", "first", &"one ")?]).await?;
            Ok(context.read("log.txt").await?.map(Answer::text))
        },
    )
}

#[tokio::test]
async fn a_job_sees_the_files_of_its_turn_and_of_the_jobs_before_it() {
    let bench = Bench::new(appending(true), echo);
    bench.run(coded("log")).await;
    assert_eq!(
        (bench.said("out").await, bench.file("out/log.txt")),
        (vec!["turn one two".into()], "turn one two".into())
    );
}

#[tokio::test]
async fn an_action_that_stops_waiting_for_its_jobs_takes_its_turn_for_a_slot_again() {
    let (began, is_busy) = (Arc::new(tokio::sync::Notify::new()), Arc::new(AtomicBool::new(false)));
    let (tell, busy) = (began.clone(), is_busy.clone());
    let slow = move |_: Context, (): ()| {
        let (tell, busy) = (tell.clone(), busy.clone());
        async move {
            busy.store(true, SeqCst);
            tell.notify_one();
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            busy.store(false, SeqCst);
            Ok(())
        }
    };
    let impatient = move |context: Context| {
        let began = began.clone();
        async move {
            let job = Job::new("slow", "only", &())?;
            tokio::select! {
                _ = context.jobs::<()>([job]) => {}
                () = began.notified() => {}
            }
            Ok(Answer::text(context.ask("Is the other at work?").text().await?))
        }
    };
    let host = Host::new().concurrency(std::num::NonZeroU32::MIN).job("slow", slow).action("impatient", impatient);
    let bench = Bench::new(host, move |_| Ok(is_busy.load(SeqCst).to_string()));
    bench.run(coded("impatient")).await;
    assert_eq!(bench.said("out").await, ["false"]);
}

#[tokio::test]
async fn two_unordered_writers_of_one_path_are_both_named() {
    let bench = Bench::new(appending(false), echo);
    assert!(bench.run(coded("log")).await.detail.unwrap().contains("the jobs `second` and `first` both write log.txt"));
    let bench = Bench::new(Host::new(), echo);
    let writer = |name| Role::new(name).action(Action::reply("Write", name).file("same.txt"));
    let summary = bench.run(Team::new("two").hire(writer("A")).hire(writer("B"))).await;
    assert!(summary.detail.unwrap().contains("`A` and `B` both write same.txt"));
    assert!(!bench.path("out/same.txt").exists());
}

#[tokio::test]
async fn jobs_that_wait_for_each_other_fail_before_any_call() {
    let bench = Bench::new(Host::new(), echo);
    let action = Action::prompt("Each", "x").for_each("[1, 2]").ordered("item", "3 - item");
    let summary = bench.run(Team::new("circle").hire(Role::new("A").action(action))).await;
    assert_eq!(summary.detail.unwrap(), "A: Each: a circle of dependencies keeps `1`, `2` from ever starting");
    assert!(bench.take_prompts().is_empty());
}

#[tokio::test]
async fn code_that_keeps_panicking_fails_the_run_by_name_and_pays_once() {
    async fn fragile(context: Context) -> Result<Answer, ActionError> {
        panic!("cannot stand {}", context.ask("this").text().await?)
    }
    let bench = Bench::new(Host::new().action("fragile", fragile), echo);
    let summary = bench.run(coded("fragile")).await;
    assert_eq!(
        summary.detail.unwrap(),
        "Coder: it was tried 3 times, and each time it panicked (Work: cannot stand <this>)"
    );
    assert_eq!(bench.take_prompts(), ["this"]);
}

#[tokio::test]
async fn a_choice_is_shown_no_prompts_is_billed_and_may_end_the_turn() {
    let replies = parking_lot::Mutex::new(vec!["-1", "secret", "{\"action\": \"Speak\"}", "maybe"]);
    let bench = Bench::new(Host::new(), move |_| Ok(replies.lock().pop().unwrap().into()));
    let team = team(
        "roles: [{name: A, max_react_loop: 5, actions: [{name: Wait, reply: hush}, {name: Speak, description: Say it, prompt: hidden}]}]",
    );
    assert_eq!(bench.run(team).await.spend.calls, 4);
    assert_eq!(bench.said("out").await, ["secret"]);
    let choices: Vec<_> = bench.take_prompts().into_iter().filter(|prompt| prompt != "hidden").collect();
    assert!(
        choices.len() == 3
            && choices.iter().all(|prompt| prompt.contains("1. Speak: Say it") && !prompt.contains("hidden"))
    );
}

#[tokio::test]
async fn a_file_that_was_changed_by_hand_is_never_overwritten() {
    let bench = Bench::new(Host::new(), echo);
    let action = Action::reply("Write", "version {{ round }}").file("notes.txt").send_to(["<self>"]);
    bench.run(Team::new("notes").rounds(1).hire(Role::new("A").action(action))).await;
    bench.resume(Options { rounds: Some(2), ..Options::default() }).await;
    assert_eq!(bench.file("out/notes.txt"), "version 2");
    // Going back to an earlier version is an edit too.
    std::fs::write(bench.path("out/notes.txt"), "version 1").unwrap();
    bench.resume(Options { rounds: Some(3), ..Options::default() }).await;
    assert_eq!([bench.file("out/notes.txt"), bench.file("out/notes.txt.callboard-new")], ["version 1", "version 3"]);
    std::fs::write(bench.path("out/notes.txt.callboard-new"), "merged").unwrap();
    bench.resume(Options { rounds: Some(4), ..Options::default() }).await;
    assert_eq!(
        [bench.file("out/notes.txt.callboard-new"), bench.file("out/notes.txt.callboard-new-2")],
        ["merged", "version 4"]
    );
}

#[tokio::test]
async fn an_unpriced_model_has_an_unknown_cost_and_a_limit_in_tokens() {
    let bench = Bench::new(Host::new(), echo);
    let team =
        team("roles: [{name: A, actions: [{name: Ask, prompt: 'go {{ round }}', max_tokens: 10, send_to: <self>}]}]");
    let refused = bench
        .runtime
        .run(team.clone(), "idea", Options { budget: Some(Usd::dollars(1)), ..bench.options("out") })
        .await;
    assert!(matches!(refused, Err(callboard::Error::Unpriced(_))) && !bench.path("out").exists());
    let run =
        bench.runtime.run(team, "idea", Options { unpriced_tokens: Some(300), ..bench.options("out") }).await.unwrap();
    let summary = run.finish().await.unwrap();
    assert_eq!((summary.reason, summary.short_of_tokens, summary.spend.cost()), (Some(Reason::Budget), true, None));
    assert!((1..=300).contains(&summary.spend.unpriced_tokens));
}
