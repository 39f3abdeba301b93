//! The optimisers and Atom of Thoughts, on scripted replies.

use std::fs;

use callboard::{
    Host, Reason, TeamFile,
    lab::{Allowance, Lab, Row, Scorer, Study, Task},
    model::{ModelError, ModelRequest, Shape},
    teams,
};
use serde_json::{Value, json};

use crate::support::{
    api::{Bench, team},
    endpoint::{Answer, Call, says},
    process::Desk,
};

const SEED: &str = "roles: [{name: Solver, actions: [{name: Answer, prompt: 'Solve {{ idea }}', send_to: <none>}]}]";

/// A first answer is right for a third of the questions, a review mends another third, and a vote the last. A revision
/// spoils any answer. The optimiser proposes at random.
fn planted(request: &ModelRequest) -> Result<String, ModelError> {
    let (prompt, role) = (&request.prompt, &request.system);
    let kind =
        || prompt.split("question ").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u32>().unwrap() % 3;
    let word = |is_right: bool| if is_right { "right" } else { "wrong" }.to_owned();
    Ok(match &request.shape {
        Shape::Json(schema) if role.contains("Examiner") => {
            let operators = schema["properties"]["operator"]["enum"].as_array().unwrap();
            let luck = crc32fast::hash(prompt.as_bytes()) as usize;
            json!({"operator": operators[luck % operators.len()], "instruction": "Look {{ again }}"}).to_string()
        }
        Shape::Json(_) => json!({"best": if prompt.contains("Answer 1: right") { 1 } else { 2 }}).to_string(),
        _ if role.contains("revise") => word(false),
        _ if role.contains("review") => word(kind() == 1 || prompt.contains("answer:\nright")),
        _ if role.contains("ensemble") => word(kind() == 2),
        _ => word(kind() == 0),
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_search_finds_a_planted_team_for_most_seeds_and_reuse_halves_its_calls() {
    let row = |line| Row {
        line,
        input: format!("question {line} "),
        expected: Some("right".into()),
        fields: Default::default(),
    };
    let (mut found, mut made, mut reused) = (0, 0, 0);
    for seed in 0..10 {
        let (bench, model) = (Bench::new(Host::new(), planted), Some("script/m".parse().unwrap()));
        let (rows, task) = ((0..24).map(row).collect(), Task::Team { tries: 20 });
        let study = Study { team: team(SEED), rows, scorer: Some(Scorer::Exact), task, model, judge: None, seed };
        let lab = Lab::create(bench.runtime.clone(), &bench.path("out"), study, Allowance::default()).await.unwrap();
        let findings = lab.carry_out().await.unwrap();
        let yaml = bench.file("out/team.yaml");
        assert_eq!(TeamFile::parse("team.yaml", yaml.as_bytes()).ok().map(|file| file.team), findings.best);
        assert!(!["run:", "tools:", "model:", "{{ again"].iter().any(|gain| yaml.contains(gain)), "{yaml}");
        assert_eq!(bench.take_prompts().len() as u64, findings.spend.calls);
        found +=
            u32::from(findings.evaluation.score() == 1.0 && yaml.contains("(review)") && yaml.contains("(ensemble)"));
        (made, reused) = (made + findings.spend.calls, reused + findings.saved.calls);
    }
    println!("found for {found} seeds of 10, with {made} calls made and {reused} reused");
    assert!(found > 5 && reused >= made);
}

/// The second rewrite is the one that helps. The judge otherwise favours whatever comes first.
fn critic(call: &Call, _: usize) -> Answer {
    let prompt = &call.prompt;
    says(&match call.role() {
        "Solver" if prompt.contains("loudly") => "LOUD".into(),
        "Solver" => prompt.split(' ').next().unwrap().into(),
        _ if prompt.contains("Two assistants") => {
            json!({"better": if prompt.contains("<B>LOUD") { "B" } else { "A" }}).to_string()
        }
        _ => {
            let is_helpful = prompt.contains("topic 1<") || prompt.contains("topic 2<") || prompt.contains("topic 3<");
            json!({"fault": "Quiet", "prompt": if is_helpful { "Say it loudly {% include 'x' %}" } else { "Whisper {{idea}} softly" }}).to_string()
        }
    })
}

#[test]
fn a_prompt_is_rewritten_with_no_labels_within_a_budget_and_across_a_resume() {
    let desk = Desk::new(&format!("model: openai/m\nprices: {{openai/m: {{input: 0, output: 1}}}}\n{SEED}"), critic);
    desk.write("rows.csv", (0..20).fold("input\n".to_owned(), |rows, number| format!("{rows}topic {number}\n")));
    desk.expect(3, "optimize prompt team.yaml rows.csv --requirements Loud --out out --budget 0.00825");
    let resumed =
        desk.expect(0, "resume out --budget 1 --json").says("is kept, preferred in 4 of 4").says("is dropped");
    let scored = resumed.event("scored");
    assert_eq!(
        (&scored["rows"], &scored["score"], &scored["comparison"]["within_noise"]),
        (&json!(10), &json!(1.0), &json!(false))
    );
    let yaml = fs::read_to_string(desk.path("out/team.yaml")).unwrap();
    assert!(yaml.contains("Say it loudly") && yaml.contains("{{ idea }}") && !yaml.contains("include"), "{yaml}");
    desk.expect(0, "check out/team.yaml");

    let (calls, held_out) = (desk.endpoint.calls(), resumed.events("row"));
    assert_eq!(scored["spent"]["calls"], calls.len());
    let is_shown = |row: &Value| {
        let input = format!("<input>topic {}<", row["line"].as_u64().unwrap() - 2);
        calls.iter().any(|call| call.prompt.contains(&input))
    };
    assert!(!held_out.iter().any(is_shown));
}

#[tokio::test]
async fn atom_of_thoughts_contracts_a_question_up_to_its_depth_limit() {
    for (atomic, contractions) in [("simpler", 1), ("never", 3)] {
        let bench = Bench::new(Host::new(), move |request| {
            let part = |question: &str, needs: &[u32]| json!({"question": question, "needs": needs});
            Ok(match &request.prompt {
                prompt if prompt.contains("Split it") && prompt.starts_with(atomic) => {
                    json!({"parts": [part("all", &[])]}).to_string()
                }
                prompt if prompt.contains("Split it") => {
                    json!({"parts": [part("a?", &[]), part("b?", &[]), part("sum?", &[1, 2])]}).to_string()
                }
                prompt if prompt.contains("Answer only this") => {
                    prompt.trim().rsplit(' ').next().unwrap().replace('?', " is known")
                }
                prompt if prompt.contains("a is known\n\nb is known") && prompt.contains("open:\nsum?") => {
                    "simpler".into()
                }
                prompt if prompt.contains("Weigh them") => format!("{} attempts", prompt.matches("Attempt ").count()),
                _ => "a guess".into(),
            })
        });
        assert_eq!(bench.run(teams::named("atom").unwrap()).await.reason, Some(Reason::Idle));
        let expected =
            [vec!["simpler".to_owned(); contractions], vec![format!("{} attempts", contractions + 1)]].concat();
        assert_eq!(bench.said("out").await, expected);

        bench.runtime.say(bench.at("out"), "Another question", None).await.unwrap();
        bench.resume(Default::default()).await;
        assert!(bench.take_prompts().iter().any(|prompt| prompt.trim_end().ends_with("asks.\n\nAnother question")));
        assert!(bench.said("out").await.ends_with(&expected));
    }
}

#[test]
fn every_built_in_team_passes_check_and_survives_being_written_out() {
    for name in teams::NAMES {
        let team = teams::named(name).unwrap();
        assert_eq!(teams::equip(Host::new()).check(&team).to_string(), "", "{name}");
        assert_eq!(TeamFile::parse(name, team.to_yaml().as_bytes()).unwrap().team, team, "{name}");
    }
}

#[test]
fn stages_and_the_optimiser_call_only_the_seeds_model_and_get_their_own_rounds() {
    let seed = "{rounds: 1, roles: [{name: A, model: openai/m, react: by_order, actions: [{name: B, prompt: x}, {name: C, reply: wrong}]}]}";
    let mut desk = Desk::new(seed, |call, _| {
        says(if call.role() == "Examiner" { r#"{"operator": "revise", "instruction": ""}"# } else { "right" })
    });
    desk.variables.push(("CALLBOARD_MODEL", "openai/other".into()));
    desk.write("rows.csv", "input,expected\na,right\nb,right\n");
    assert_eq!(desk.expect(0, "optimize team team.yaml rows.csv --tries 1 --json").event("scored")["score"], 1.0);
    assert!(desk.endpoint.calls().iter().all(|call| call.body["model"] == "m"));
    desk.write("team.yaml", SEED);
    desk.expect(0, "optimize team team.yaml rows.csv --tries 1 --model openai/m --out out");
    assert!(fs::read_to_string(desk.path("out/team.yaml")).unwrap().contains("model: openai/m\n"));
}
