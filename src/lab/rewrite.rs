//! SPO: a prompt is rewritten from its outputs, and the rewrite is kept if a judge prefers its outputs in both orders.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Evaluation, Graded, Lab, LabError, Progress, Row, clipped, edit, render};
use crate::{Team, did_you_mean};

const SAMPLE: usize = 3;
/// Half are in each order, so a judge that always picks one side accepts nothing.
const VERDICTS: usize = 4;
const TO_ACCEPT: usize = 3;

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").expect("it is a pattern"));

/// A pointer to the prompt that is to be rewritten.
pub(super) fn target(team: &Team, name: Option<&str>) -> Result<String, String> {
    let team = json!(team);
    let all: Vec<(&str, String)> = edit::actions(&team)
        .filter(|(_, action, _)| action["prompt"].is_string())
        .map(|(_, action, pointer)| (action["name"].as_str().unwrap_or_default(), pointer))
        .collect();
    match (&all.iter().filter(|(own, _)| name.is_none_or(|name| name == *own)).collect::<Vec<_>>()[..], name) {
        ([(_, pointer)], _) => Ok(format!("{pointer}/prompt")),
        ([], None) => Err("no action has a prompt".into()),
        ([], Some(name)) => {
            Err(format!("no action `{name}` has a prompt{}", did_you_mean(name, all.iter().map(|(own, _)| *own))))
        }
        (_, None) => Err("several actions have a prompt; name one with --action".into()),
        (_, Some(name)) => Err(format!("several actions are named `{name}`; give the one that is meant another name")),
    }
}

fn tags(template: &str) -> Vec<&str> {
    TAG.find_iter(template).map(|tag| tag.as_str()).collect()
}

/// A rewrite as a template with the old one's tags and no others. If it lacks them, they follow it.
fn with_tags(old: &str, rewrite: &str) -> String {
    let (own, bare) = (tags(old), |tag: &str| tag.split_whitespace().collect::<String>());
    let (is_whole, mut own_tags) = (tags(rewrite).into_iter().map(bare).eq(own.iter().copied().map(bare)), own.iter());
    let texts = TAG.split(rewrite.trim()).map(edit::inert);
    let text: String = texts.map(|text| text + own_tags.next().filter(|_| is_whole).unwrap_or(&"")).collect();
    match TAG.find(old).zip(TAG.find_iter(old).last()) {
        Some((first, last)) if !is_whole => format!("{text}\n\n{}", &old[first.start()..last.end()]),
        _ => text,
    }
}

fn shown(graded: &Graded) -> &str {
    graded.answer.as_deref().map_or("(it failed)", clipped)
}

impl Lab {
    pub(super) async fn rewrite(
        &self,
        action: Option<&str>,
        requirements: &str,
        tries: u32,
        rows: &[&Row],
    ) -> Result<Team, LabError> {
        let (mut best, mut random) = (self.study().team.clone(), fastrand::Rng::with_seed(self.study().seed));
        let pointer = target(&best, action).map_err(crate::Error::Usage)?;
        for number in 1..=tries {
            let (sample, mut team) = (random.choose_multiple(rows.iter().copied(), SAMPLE), json!(best));
            let answers = async |team: &Team| {
                self.all(&format!("try {number}"), sample.iter().map(|row| self.answer(team, row)).collect()).await
            };
            let (old, prompt) =
                (answers(&best).await?, team.pointer(&pointer).and_then(Value::as_str).unwrap_or_default());
            let cases: Value = sample
                .iter()
                .zip(&old)
                .map(|(row, old)| json!({ "input": clipped(&row.input), "output": shown(old) }))
                .collect();
            let values =
                json!({ "prompt": prompt.trim(), "cases": cases, "requirements": requirements, "tags": tags(prompt) });
            let fields = json!({ "fault": { "type": "string", "maxLength": 300 }, "prompt": { "type": "string", "minLength": 10, "maxLength": 2 * prompt.len() + 600 } });
            let proposal = self
                .ask::<Value>(
                    &format!("rewrite-{number}"),
                    &render(include_str!("prompts/rewrite.jinja"), &values),
                    fields,
                    0.7,
                )
                .await?;
            let rewrite = proposal.map(|proposal| with_tags(prompt, proposal["prompt"].as_str().unwrap_or_default()));
            let candidate = rewrite.and_then(|rewrite| {
                team.pointer_mut(&pointer).into_iter().for_each(|prompt| *prompt = rewrite.as_str().into());
                let candidate =
                    edit::team(team).and_then(|team| self.runtime.vet(team.clone(), &self.options()).map(|()| team));
                candidate.map_err(|error| error.to_string())
            });
            let note = match candidate {
                Ok(candidate) => {
                    let new = answers(&candidate).await?;
                    let cases: Vec<_> =
                        sample.iter().zip(old.iter().zip(&new)).map(|(row, (old, new))| (*row, old, new)).collect();
                    let verdicts = (0..VERDICTS)
                        .map(|verdict| self.prefers_new(format!("prefer-{number}"), verdict, requirements, &cases));
                    let wins = self
                        .all("judging", verdicts.collect())
                        .await?
                        .into_iter()
                        .filter(|wins| *wins == Ok(Some(true)))
                        .count();
                    best = if wins >= TO_ACCEPT { candidate } else { best };
                    format!("{}, preferred in {wins} of {VERDICTS}", if wins >= TO_ACCEPT { "kept" } else { "dropped" })
                }
                Err(why) => format!("unusable: {why}"),
            };
            self.tell(Progress::Note(&format!("rewrite {number} is {note}")));
        }
        Ok(best)
    }

    /// An odd `verdict` is shown the new answers first. There is none where the answers are the same.
    async fn prefers_new(
        &self,
        label: String,
        verdict: usize,
        requirements: &str,
        cases: &[(&Row, &Graded, &Graded)],
    ) -> Result<Result<Option<bool>, String>, LabError> {
        if cases.iter().all(|(_, old, new)| old.answer == new.answer) {
            return Ok(Ok(None));
        }
        let is_new_first = verdict % 2 == 1;
        let case = |(row, old, new): &(&Row, &Graded, &Graded)| {
            let answers = if is_new_first { [shown(new), shown(old)] } else { [shown(old), shown(new)] };
            json!({ "input": clipped(&row.input), "answers": answers })
        };
        let prompt = render(
            include_str!("prompts/prefer.jinja"),
            &json!({ "cases": cases.iter().map(case).collect::<Value>(), "requirements": requirements }),
        );
        let choice = self
            .ask::<Value>(&format!("{label}-{verdict}"), &prompt, json!({ "better": { "enum": ["A", "B"] } }), 0.3)
            .await?;
        Ok(choice.map(|choice| Some((choice["better"] == "A") == is_new_first)))
    }

    /// With no labels, a row's score is its share of two verdicts, one in each order. A run that failed has none.
    pub(super) async fn score_by_preference(
        &self,
        requirements: &str,
        rows: &[&Row],
        before: &mut Evaluation,
        after: &mut Evaluation,
    ) -> Result<(), LabError> {
        let judge = async |row: &Row, old: &mut Graded, new: &mut Graded| {
            let mut share = 0.0;
            for verdict in 0..2 {
                let prefers = self
                    .prefers_new(format!("prefer-line-{}", row.line), verdict, requirements, &[(row, old, new)])
                    .await?;
                match prefers {
                    Ok(prefers) => share += prefers.map_or(0.5, f64::from) / 2.0,
                    Err(why) => [&mut *old, &mut *new]
                        .into_iter()
                        .for_each(|graded| graded.failure = Some(format!("it could not be judged: {why}"))),
                }
            }
            (old.score, new.score) = match (&old.failure, &new.failure) {
                (None, None) => (1.0 - share, share),
                (old, new) => (old.is_none().into(), new.is_none().into()),
            };
            Ok(())
        };
        let pairs = rows.iter().zip(before.rows.iter_mut().zip(&mut after.rows));
        self.all("judging", pairs.map(|(row, (old, new))| judge(row, old, new)).collect()).await.map(drop)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_rewrite_has_the_old_tags_and_no_others(rewrite in r"(a| |\{|\}|%|#|\{\{ ?idea ?\}\}|\{\{ role \}\}){0,12}") {
        let template = with_tags("Answer {{ idea }}.", &rewrite);
        let rendered = minijinja::Environment::new().render_str(&template, minijinja::context! { idea => "IDEA", role => "ROLE" }).unwrap();
        assert!(rendered.matches("IDEA").count() == 1 && !rendered.contains("ROLE"), "{template:?}");
    }
}
