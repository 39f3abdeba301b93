//! The town, on scripted replies.

use std::collections::BTreeSet;

use callboard::{Host, Reason, model::Scripted, teams};

use crate::support::{
    api::Bench,
    townsfolk::{self, NEWS},
};

async fn a_day(script: fn(&callboard::model::ModelRequest) -> Result<String, callboard::model::ModelError>) -> Bench {
    let bench = Bench::new(teams::equip(Host::new()).provider("local", Scripted(townsfolk::reply)), script);
    let run = bench.runtime.run(teams::named("town").unwrap(), NEWS, bench.options("out")).await.unwrap();
    let summary = run.finish().await.unwrap();
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
    assert!(summary.report.unwrap().contains("Day 1 is over"));
    bench
}

/// Who has been shown the news, by the round of their calls. Each must first have been told it by someone who knew.
async fn who_knows(bench: &Bench) -> usize {
    bench.runtime.inspect(bench.at("out")).await.unwrap().read(|chronicle| {
        let (mut told, mut know) = (vec![(0, "Alma".to_owned())], BTreeSet::new());
        for (place, said) in chronicle
            .messages
            .iter()
            .enumerate()
            .filter(|(_, it)| it.cause_by == "Converse" && it.content.contains("comet"))
        {
            let seen = chronicle.messages[..place].iter().rfind(|it| it.send_to[0] == said.sent_from).unwrap();
            told.push((said.round, seen.data["observation"]["partner"].as_str().unwrap().into()));
        }
        for step in
            chronicle.steps.iter().filter(|step| chronicle.prompt(step).is_some_and(|prompt| prompt.contains("comet")))
        {
            assert!(told.iter().any(|(round, name)| *round < step.round && step.role == &**name), "{step:?}");
            know.insert(step.role.clone());
        }
        know.len()
    })
}

#[tokio::test]
async fn news_spreads_through_conversations() {
    let bench = a_day(townsfolk::reply).await;
    assert!(who_knows(&bench).await > 10);
    let prompts = bench.take_prompts();
    assert!(prompts.iter().any(|prompt| prompt.contains("I meet many people [")), "nobody reflected");
    assert_eq!(bench.runtime.replay(bench.at("out"), None).await.unwrap().divergence, None);
}

#[tokio::test]
async fn news_that_is_not_spoken_stays_with_its_bearer_even_if_it_fills_her_plan() {
    let bench = a_day(|request| {
        let doing = if request.prompt.contains("comet") { "watching for the comet" } else { "errands" };
        Ok(townsfolk::reply(request)?.replace(NEWS, "Hello").replace("errands", doing))
    });
    assert_eq!(who_knows(&bench.await).await, 1);
}

#[tokio::test]
async fn a_day_goes_by_on_a_model_that_gives_no_usable_answer() {
    assert_eq!(who_knows(&a_day(|_| Ok("Hmm".into())).await).await, 1);
}
