//! Measuring a team on a data set, and searching for a better one.
//!
//! A [`Study`] is many ordinary runs under one [`Purse`](crate::Purse): one for each row, and one for each question to a
//! judge or an optimiser. What it does next depends only on their results, so it resumes by going through them again.

mod dataset;
mod design;
mod edit;
mod folder;
mod measure;
mod plot;
mod rewrite;
mod runs;
mod scorer;
mod search;
mod stats;

use serde::{Deserialize, Serialize};

pub use dataset::{Columns, Dataset, Row};
pub use measure::{Evaluation, Graded};
pub use runs::{Allowance, Lab, LabError, Progress, Stop};
pub use scorer::Scorer;
pub use stats::Comparison;

use crate::{Host, ModelName, Spend, Team};

/// What is to be found out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Study {
    /// The team to measure, or to start from.
    pub team: Team,
    /// Each row's input is the idea of a run, whose last message is the answer.
    pub rows: Vec<Row>,
    /// Only [`Task::Prompt`] can do without.
    pub scorer: Option<Scorer>,
    /// What to do.
    pub task: Task,
    /// Replaces the team's own model.
    pub model: Option<ModelName>,
    /// The model that judges and proposes, where that is not the team's.
    pub judge: Option<ModelName>,
    /// Decides the split of the rows, and each draw.
    pub seed: u64,
}

/// What a [`Study`] does. An optimiser chooses on half of the rows, and reports on the other half.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Scores the team on every row.
    Eval {
        /// Another team, to score on the same rows.
        against: Option<Box<Team>>,
    },
    /// Rewrites one action's prompt, from its outputs alone (SPO).
    Prompt {
        /// Its name, which may be left out where only one action has a prompt.
        action: Option<String>,
        /// What makes one output better than another.
        requirements: String,
        /// How many rewrites to try.
        tries: u32,
    },
    /// Searches the teams that operators make of this one (AFlow).
    Team {
        /// The most changes to try.
        tries: u32,
    },
}

/// What a [`Study`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// Of the team or, after a search, of the best that was found, on the rows that it was not chosen on.
    pub evaluation: Evaluation,
    /// Of the other team or the starting one, on the same rows, and how much better the first is.
    pub baseline: Option<(Evaluation, Comparison)>,
    /// After a search, the best team, which is also `team.yaml` in the study's folder.
    pub best: Option<Team>,
    /// What the whole study has spent.
    pub spend: Spend,
    /// What the steps that it reused would have cost on top of that.
    pub saved: Spend,
}

/// Registers the code with which scorers run commands.
#[must_use]
pub fn equip(host: Host) -> Host {
    host.action(scorer::COMMAND, scorer::run_command)
}

impl Lab {
    /// Carries the study through, from wherever it stands.
    ///
    /// # Errors
    /// When it has to stop, as for its budget. It can then be [opened](Self::open) again.
    pub async fn carry_out(&self) -> Result<Findings, LabError> {
        let Study { team, rows, task, .. } = self.study();
        let (tuning, held_out) = self.split();
        let (subject, other, rows) = match task {
            Task::Eval { against } => (team.clone(), against.as_deref(), rows.iter().collect()),
            Task::Prompt { action, requirements, tries } => {
                (self.rewrite(action.as_deref(), requirements, *tries, &tuning).await?, Some(team), held_out)
            }
            Task::Team { tries } => (self.search(*tries, &tuning).await?, Some(team), held_out),
        };
        let best = (!matches!(task, Task::Eval { .. })).then(|| subject.clone());
        best.iter().try_for_each(|best| self.write("team.yaml", &best.to_yaml()))?;
        let names = match other {
            _ if best.is_some() => ["before", "after"],
            Some(other) if other.name() != team.name() => [&**other.name(), team.name()],
            _ => ["the other team", team.name()],
        };
        let mut baseline = match other {
            Some(other) => Some(self.evaluate(names[0], other, &rows).await?),
            None => None,
        };
        let mut evaluation = self.evaluate(names[1], &subject, &rows).await?;
        if let (None, Task::Prompt { requirements, .. }, Some(baseline)) = (&self.study().scorer, task, &mut baseline) {
            self.score_by_preference(requirements, &rows, baseline, &mut evaluation).await?;
        }
        let baseline = baseline.map(|baseline| {
            let comparison = Comparison::of(&baseline.scores(), &evaluation.scores());
            (baseline, comparison)
        });
        Ok(Findings { evaluation, baseline, best, spend: self.purse().spend(), saved: self.saved() })
    }

    /// The rows to choose on, and those to report on. Rows with the same input go to the same side.
    fn split(&self) -> (Vec<&Row>, Vec<&Row>) {
        let mut rows: Vec<&Row> = self.study().rows.iter().collect();
        rows.sort_by_cached_key(|row| {
            *blake3::hash(format!("{} {}", self.study().seed, row.input).as_bytes()).as_bytes()
        });
        let borders = (1..rows.len()).filter(|place| rows[place - 1].input != rows[*place].input);
        let mut held_out = rows.split_off(borders.min_by_key(|place| place.abs_diff(rows.len() / 2)).unwrap_or(0));
        held_out.sort_by_key(|row| row.line);
        (rows, held_out)
    }
}

impl Study {
    /// Why it cannot be carried out, as far as that shows at once.
    fn flaw(&self) -> Option<String> {
        let is_varied = self.rows.iter().any(|row| row.input != self.rows[0].input);
        match (&self.task, &self.scorer) {
            _ if self.rows.is_empty() => Some("there are no rows".into()),
            (Task::Eval { .. } | Task::Team { .. }, None) => Some("it needs a scorer".into()),
            (Task::Prompt { .. } | Task::Team { .. }, _) if !is_varied => {
                Some("it needs at least two different rows, one to choose on and one to report on".into())
            }
            (Task::Team { .. }, _) if edit::last_call(&serde_json::json!(self.team)).is_none() => {
                Some("no action has a prompt, so the team has no model for further stages".into())
            }
            (Task::Prompt { action, .. }, _) if let Err(why) = rewrite::target(&self.team, action.as_deref()) => {
                Some(why)
            }
            (_, scorer) => {
                self.rows.iter().find_map(|row| Some(format!("line {}: {}", row.line, scorer.as_ref()?.flaw(row)?)))
            }
        }
    }
}

/// One of the lab's own prompts.
fn render(template: &str, values: &serde_json::Value) -> String {
    let rendered = minijinja::Environment::new().render_str(template, minijinja::value::Serde(values));
    rendered.expect("the lab's templates are valid")
}

/// As much of a text as a judge or an optimiser is shown.
fn clipped(text: &str) -> &str {
    text[..text.floor_char_boundary(4_000)].trim()
}
