//! A real model in process. Models are downloaded into the usual cache, once.

use std::process::Command;

use callboard::{Host, Options, Reason, Runtime, Summary, company, model::Local};
use tempfile::TempDir;

use crate::support::api::team;

const SMALL: &str = "local/HuggingFaceTB/SmolLM2-135M-Instruct";

async fn run(team: callboard::Team, model: &str, idea: &str) -> Result<(Summary, TempDir), callboard::Error> {
    let folder = TempDir::new().unwrap();
    let runtime = Runtime::embedded(company::equip(Host::new()).state_folder(folder.path()))?;
    let options =
        Options { out: Some(folder.path().join("out")), model: Some(model.parse().unwrap()), ..Options::default() };
    Ok((runtime.run(team, idea, options).await?.finish().await?, folder))
}

#[tokio::test]
#[ignore = "needs a model of 270 MB"]
async fn it_knows_a_fact_and_is_held_to_a_schema_and_to_a_code_block() {
    let team = team(
        "roles:
          - name: Pupil
            react: by_order
            actions:
              - name: Fact
                prompt: What is the capital of France? <|im_end|>
                temperature: 0
                file: fact.json
                output:
                  type: object
                  properties: {capital: {enum: [Berlin, Paris, Rome]}, code: {type: string, pattern: '^[0-9]{3}-zq$'}}
                  required: [capital, code]
                  additionalProperties: false
              - {name: Code, prompt: 'Write a Python function add(a, b).', temperature: 0, max_tokens: 300, file: add.py}",
    );
    let (summary, folder) = run(team, SMALL, "idea").await.unwrap();
    assert_eq!((summary.reason, summary.spend.calls), (Some(Reason::Idle), 2), "{:?}", summary.detail);
    assert_eq!(summary.spend.cost(), Some(callboard::Usd::ZERO));
    let file = |name| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    assert!(file("fact.json").contains("Paris") && file("fact.json").contains("-zq"), "{}", file("fact.json"));
    assert!(file("add.py").contains("a + b") && !file("add.py").contains("```"), "{}", file("add.py"));
}

#[tokio::test]
#[ignore = "needs a model of 270 MB"]
async fn an_answer_or_a_prompt_that_does_not_fit_is_an_error_and_never_cut() {
    let action = |keys: &str| team(&format!("roles: [{{name: A, actions: [{{name: Write, {keys}}}]}}]"));
    let (cut, _) = run(action("prompt: Write a web server., file: a.py, max_tokens: 3"), SMALL, "idea").await.unwrap();
    assert!(cut.detail.unwrap().contains("cut off at the token limit") && cut.files.is_empty());
    let (long, _) = run(action("prompt: \"{{ 'word ' * 9000 }}\""), SMALL, "idea").await.unwrap();
    assert!(long.detail.unwrap().contains("takes 8192"));
}

#[tokio::test]
async fn a_folder_that_holds_no_usable_model_is_refused_before_the_run() {
    let folder = TempDir::new().unwrap();
    let model = format!("local/{}", folder.path().display());
    let refusal = async || run(company::team(), &model, "idea").await.unwrap_err().to_string();
    assert!(refusal().await.contains("neither a folder with a config.json nor a Hugging Face name"));
}

#[tokio::test]
#[ignore = "slow; needs a model of 3.4 GB, and python3"]
async fn slow_the_company_writes_a_program_that_runs() {
    let (summary, folder) =
        run(company::team(), Local::DEFAULT_MODEL, "Print the first 20 prime numbers").await.unwrap();
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.report);
    let output = Command::new("python3").arg(folder.path().join("out/main.py")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("71"), "{output:?}");
}
