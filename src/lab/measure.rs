//! Running a team on rows and scoring it, and putting a question to the study's judge.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Lab, LabError, Progress, Row, Study, Task, edit, runs::Outcome, stats};
use crate::{Action, NONE, Name, Options, Reason, Role, RunRef, Spend, Team};

/// One team on some rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The team's name, or `before` or `after`.
    pub name: String,
    /// One for each row, in order.
    pub rows: Vec<Graded>,
}

/// One team on one row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Graded {
    /// The row's [line](Row::line).
    pub line: u64,
    /// The run's last message.
    pub answer: Option<String>,
    /// From 0 to 1.
    pub score: f64,
    /// Why the run, or its scoring, failed. The score is then 0.
    pub failure: Option<String>,
    /// What the run would have cost alone: with the steps that it reused, and without its scoring.
    pub cost: Spend,
    /// How long the run took.
    pub took: Duration,
    /// The run, to look into.
    pub run: RunRef,
    /// The role and the action that gave the answer.
    pub(super) source: Option<(Name, Name)>,
}

impl Evaluation {
    pub(super) fn scores(&self) -> Vec<f64> {
        self.rows.iter().map(|row| row.score).collect()
    }

    /// The mean score.
    #[must_use]
    pub fn score(&self) -> f64 {
        stats::mean(&self.scores())
    }

    /// Its 95% confidence interval.
    #[must_use]
    pub fn interval(&self) -> (f64, f64) {
        stats::interval(&self.scores())
    }

    /// The sum of the rows' costs.
    #[must_use]
    pub fn cost(&self) -> Spend {
        self.rows.iter().fold(Spend::default(), |sum, row| sum + row.cost)
    }
}

impl Lab {
    pub(super) async fn evaluate(&self, name: &str, team: &Team, rows: &[&Row]) -> Result<Evaluation, LabError> {
        let grade = async |row: &Row| {
            let mut graded = self.answer(team, row).await?;
            if let (Some(scorer), Some(answer)) = (&self.study().scorer, &graded.answer) {
                match scorer.score(self, row, answer, &graded.run).await? {
                    Ok(score) => graded.score = score,
                    Err(why) => graded.failure = Some(format!("it could not be scored: {why}")),
                }
            }
            Ok(graded)
        };
        Ok(Evaluation { name: name.into(), rows: self.all(name, rows.iter().map(|row| grade(row)).collect()).await? })
    }

    /// With no score yet.
    pub(super) async fn answer(&self, team: &Team, row: &Row) -> Result<Graded, LabError> {
        // Each stage that a search has added takes a round of its own.
        let Study { team: seed, task, .. } = self.study();
        let stages =
            if matches!(task, Task::Team { .. }) { (team.roles().len() - seed.roles().len()) as u32 } else { 0 };
        let rounds = self.options().rounds.map(|rounds| rounds.saturating_add(stages));
        let options =
            Options { rounds, reuse: self.latest.lock().get(&row.line).map(|(_, run)| run.clone()), ..self.options() };
        let Outcome { run, summary, last } = self.run(&format!("line-{}", row.line), team, &row.input, options).await?;
        if summary.reason == Some(Reason::Rounds) {
            self.tell(Progress::Note(
                "some runs reach their round limit, and are scored on their last message by then",
            ));
        }
        // A run that is only found again has not inherited from those that came after it.
        let mut latest = self.latest.lock();
        if latest.get(&row.line).is_none_or(|(other, _)| *other < summary.run) {
            latest.insert(row.line, (summary.run, run.clone()));
        }
        let message = last.as_ref().ok();
        Ok(Graded {
            line: row.line,
            answer: message.map(|last| last.data.as_str().unwrap_or(&last.content).into()),
            source: message.map(|last| (last.sent_from.clone(), last.cause_by.clone())),
            score: 0.0,
            failure: last.err(),
            cost: summary.spend + summary.saved,
            took: summary.took,
            run,
        })
    }

    /// A run of one action of the lab's own, with the team's prices and limits and the judge's model.
    pub(super) async fn errand(
        &self,
        label: &str,
        action: Action,
        idea: &str,
    ) -> Result<Result<Value, String>, LabError> {
        let mut team = json!(self.study().team);
        team.as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|key, _| !["approve", "git", "world"].contains(&&**key)));
        let own = edit::last_call(&team).and_then(|(role, action)| action.get("model").or(role.get("model"))).cloned();
        own.into_iter().for_each(|model| team["model"] = team.get("model").unwrap_or(&model).clone());
        team["roles"] = json!([Role::new("Examiner").action(action.send_to([NONE]))]);
        let options = self.options();
        let options = Options { model: self.study().judge.clone().or(options.model), rounds: Some(1), ..options };
        Ok(self.run(label, &edit::team(team)?, idea, options).await?.last.map(|last| last.data.clone()))
    }

    /// The judge's answer, as the fields of an object, or why it gave none.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        label: &str,
        prompt: &str,
        fields: Value,
        temperature: f64,
    ) -> Result<Result<T, String>, LabError> {
        let required: Vec<&String> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        let schema =
            json!({ "type": "object", "required": required, "additionalProperties": false, "properties": fields });
        let ask =
            Action::prompt("Examine", "{{ idea }}").output(schema).temperature(temperature).max_tokens(LONGEST_VERDICT);
        let answer = self
            .errand(label, ask, prompt)
            .await?
            .and_then(|data| serde_json::from_value(data).map_err(|error| error.to_string()));
        Ok(answer.inspect_err(|why| self.tell(Progress::Note(&format!("the judge failed: {why}")))))
    }
}

const LONGEST_VERDICT: std::num::NonZeroU32 = std::num::NonZeroU32::new(4_000).unwrap();
