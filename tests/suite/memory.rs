//! Long-term memory.

use callboard::{Host, Memory};
use serde_json::json;

use crate::support::{
    api::{Bench, echo},
    endpoint::{calls, says},
    process::Desk,
};

#[tokio::test]
async fn only_what_is_near_alive_and_of_the_same_model_and_namespace_is_recalled() {
    let bench = Bench::new(Host::new(), echo);
    let (memories, memory) = (bench.runtime.memories().await.unwrap(), Memory::new("one"));
    let (mut other_model, mut fleeting) = (memory.clone(), memory.clone());
    (other_model.model, fleeting.ttl_days) = ("openai/e".parse().unwrap(), Some(1e-15));
    for (memory, text, vector) in [
        (&memory, "near", [1.0, 1.0]),
        (&memory, "nearest", [1.0, 0.1]),
        (&memory, "nearest", [1.0, 0.1]),
        (&memory, "far", [0.1, 1.0]),
        (&other_model, "of another model", [1.0, 0.0]),
        (&fleeting, "expired", [1.0, 0.0]),
        (&Memory::new("two"), "elsewhere", [1.0, 0.0]),
    ] {
        memories.store(memory, text, &vector).await.unwrap();
    }
    let recall = async || {
        let found = memories.nearest(&memory, &[3.0, 0.0]).await.unwrap();
        found.iter().map(|(memory, similarity)| format!("{} {similarity:.1}", memory.text)).collect::<Vec<_>>()
    };
    assert_eq!(recall().await, ["nearest 1.0", "near 0.7"]);
    assert_eq!(memories.forget("one", |memory| &*memory.text == "near").await.unwrap(), 1);
    assert_eq!(recall().await, ["nearest 1.0"]);
    assert!(memories.list("one.>").await.is_err());
}

#[test]
fn a_providers_embeddings_are_paid_for_once_and_a_recall_replays_after_the_fact_is_forgotten() {
    let team = "
model: openai/m
prices: {openai/m: {input: 0, output: 0}, openai/e: {input: 1000, output: 0}}
roles:
  - name: Keeper
    memory: {namespace: keep, model: openai/e}
    actions: [{name: Keep, prompt: keep, tools: [remember, recall]}]";
    let desk = Desk::new(team, |call, _| {
        if call.head[0].contains("/embeddings") {
            return (200, String::new(), json!({"data": [{"embedding": [0.6, 0.8]}], "usage": {"prompt_tokens": 2}}));
        }
        match call.results()[..] {
            [] => calls(&[("remember", json!({"text": "A \u{1b}[2J fact"})), ("recall", json!({"text": "What?"}))]),
            _ => says(&call.prompt),
        }
    });
    assert_eq!(desk.expect(0, "run idea --team team.yaml --out out --json").event("finished")["cost_usd"], 0.004);
    assert_eq!(desk.said("out"), ["A \u{1b}[2J fact"]);
    assert!(!desk.expect(0, "memory list").stdout().contains('\u{1b}'));
    let id = desk.expect(0, "memory list keep --json").event("memory")["id"].take();
    desk.expect(2, "memory forget keep 0123");
    desk.expect(0, &format!("memory forget keep {id}"));
    assert_eq!(desk.expect(0, "memory list").stdout(), "Nothing is remembered.\n");
    desk.expect(0, "replay out");
    assert_eq!(desk.endpoint.calls().len(), 4);
}

#[cfg(feature = "local")]
mod in_process {
    use std::{fs, os::unix::fs::symlink};

    use callboard::{
        Host,
        model::{Local, Provider},
    };
    use serde_json::Value;

    use crate::support::{
        process::Desk,
        server::{JETSTREAM, Server},
    };

    #[tokio::test]
    #[ignore = "needs a model of 90 MB"]
    async fn embeddings_match_those_of_sentence_transformers() {
        let local = Local::new(Host::model_cache());
        for line in include_str!("../fixtures/embeddings.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let text = case["text"].as_str().unwrap().repeat(case["times"].as_u64().unwrap() as usize);
            let ours = local.embed("sentence-transformers/all-MiniLM-L6-v2", &text).await.unwrap().vector;
            let theirs: Vec<f32> = serde_json::from_value(case["embedding"].clone()).unwrap();
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let cosine = dot(&ours, &theirs) / (dot(&ours, &ours) * dot(&theirs, &theirs)).sqrt();
            println!("cosine {cosine}");
            assert!(ours.len() == theirs.len() && cosine > 0.999, "{cosine} for {text}");
        }
    }

    #[test]
    #[ignore = "needs nats-server and a model of 90 MB"]
    fn a_fact_is_recalled_from_a_paraphrase_in_a_later_run_on_another_worker() {
        let team = "
roles:
  - name: Keeper
    memory: {namespace: keep}
    actions: [{name: Keep, recall: '{{ idea }}', reply: '{{ memories | join }}.', remember: '{{ idea }}'}]";
        let mut desk = Desk::new(team, |_, _| unreachable!());
        let _server = Server::start(&mut desk, JETSTREAM);
        let fact = "The warehouse closes at six on Fridays";
        for (run, idea) in [fact, "Our mascot is a purple otter", "When does the depot shut at the end of the week?"]
            .iter()
            .enumerate()
        {
            let home = desk.path(&format!("home{run}"));
            fs::create_dir_all(Host::model_cache())
                .and(fs::create_dir(&home))
                .and(symlink(Host::model_cache(), home.join("models")))
                .unwrap();
            desk.variables = vec![("CALLBOARD_HOME", home.display().to_string())];
            let _worker = desk.worker("a", "");
            desk.expect(0, &format!("run '{idea}' --team team.yaml --out out{run}"));
        }
        assert_eq!([desk.said("out1"), desk.said("out2")], [[".".into()], [format!("{fact}.")]]);
        assert_eq!(desk.expect(0, "memory list keep --json").events("memory").len(), 3);
        desk.expect(0, "memory forget keep --all");
        assert!(desk.expect(0, "memory list keep --json").stdout().is_empty());
    }
}

#[test]
fn only_an_accepted_result_is_remembered() {
    for keys in ["", ", for_each: '[1]'"] {
        let team = format!(
            "
model: openai/m
approve: Answer
roles:
  - name: Keeper
    memory: {{namespace: keep, model: openai/e}}
    actions: [{{name: Answer, prompt: say, remember: '{{{{ answer }}}}', send_to: <none>{keys}}}]"
        );
        let desk = Desk::new(&team, |call, _| {
            if call.head[0].contains("/embeddings") {
                (200, String::new(), json!({"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 2}}))
            } else {
                says(if call.prompt.contains("Again") { "good" } else { "bad" })
            }
        });
        for (status, command) in [
            (4, "run idea --team team.yaml --out out"),
            (0, "answer out --reject Again"),
            (4, "resume out"),
            (0, "answer out --accept"),
            (0, "resume out"),
        ] {
            desk.expect(status, command);
        }
        let kept = desk.expect(0, "memory list --json").events("memory");
        assert_eq!(kept.iter().map(|memory| &memory["text"]).collect::<Vec<_>>(), ["good"]);
    }
}
