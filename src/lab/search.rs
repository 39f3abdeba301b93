//! AFlow: a tree search in which a model proposes one change at a time to one of the best teams so far.

use serde_json::{Value, json};

use super::{
    Evaluation, Lab, LabError, Progress, Row, Scorer, clipped,
    design::{Change, Design, Workshop},
    plot, render,
};
use crate::{Error, Team};

/// The seed, and the best of the others.
const SHORTLIST: usize = 4;
/// How much of the draw is even, and how sharply the rest favours a higher score.
const EVENNESS: f64 = 0.3;
const SHARPNESS: f64 = 20.0;
const FAILURES_SHOWN: usize = 3;
/// The search ends once this many teams in a row have not raised the mean of the best three.
const PATIENCE: u32 = 5;

pub(super) struct Candidate {
    pub(super) design: Design,
    pub(super) evaluation: Evaluation,
    team: Team,
    /// The changes that have been made to it, in words.
    tried: Vec<String>,
}

/// Their places, best first. Of equals the cheaper is better, and then the earlier.
fn ranked(candidates: &[Candidate]) -> Vec<usize> {
    let (mut places, score) =
        ((0..candidates.len()).collect::<Vec<_>>(), |place: &usize| candidates[*place].evaluation.score());
    places.sort_by_cached_key(|place| {
        let cost = candidates[*place].evaluation.cost();
        (cost.confirmed, cost.usage.input + cost.usage.output)
    });
    places.sort_by(|a, b| score(b).total_cmp(&score(a)));
    places
}

fn draw(candidates: &[Candidate], random: &mut fastrand::Rng) -> usize {
    let shortlist: Vec<usize> =
        [0].into_iter().chain(ranked(candidates).into_iter().filter(|place| *place != 0)).take(SHORTLIST).collect();
    let weight = |place: &usize| (SHARPNESS * candidates[*place].evaluation.score()).exp();
    let (total, mut left) = (shortlist.iter().map(weight).sum::<f64>(), random.f64());
    let is_drawn = |place: &&usize| {
        left -= EVENNESS / shortlist.len() as f64 + (1.0 - EVENNESS) * weight(place) / total;
        left < 0.0
    };
    shortlist.iter().find(is_drawn).copied().unwrap_or(0)
}

impl Lab {
    pub(super) async fn search(&self, tries: u32, rows: &[&Row]) -> Result<Team, LabError> {
        let (team, mut random) = (self.study().team.clone(), fastrand::Rng::with_seed(self.study().seed));
        let evaluation = self.evaluate("seed", &team, rows).await?;
        let workshop = evaluation.rows.iter().find_map(|row| Workshop::new(&team, row.source.as_ref()?));
        let workshop = workshop.ok_or_else(|| {
            Error::Usage(format!(
                "the team answers no row: {}",
                evaluation.rows[0].failure.as_deref().unwrap_or_default()
            ))
        })?;
        self.tell(Progress::Note(&format!("the seed scores {:.3}", evaluation.score())));
        let mut candidates = vec![Candidate { design: Design::default(), evaluation, team, tried: Vec::new() }];
        let (mut top, mut stalled) = (0.0, 0);
        for number in 1..=tries {
            let parent = draw(&candidates, &mut random);
            let proposal = self.propose(number, &workshop, &candidates[parent], rows, &mut random).await?;
            let Ok(change) =
                proposal.inspect_err(|why| self.tell(Progress::Note(&format!("change {number} is unusable: {why}"))))
            else {
                continue;
            };
            let (words, design) = (
                format!("{}: {}", change.operator, change.instruction),
                candidates[parent].design.clone().with(change),
            );
            let built =
                workshop.build(&design).and_then(|team| self.runtime.vet(team.clone(), &self.options()).map(|()| team));
            let outcome = match built {
                _ if candidates.iter().any(|other| other.design == design) => "was tried before".into(),
                Err(error) => format!("does not pass `check`: {error}"),
                Ok(team) => {
                    let evaluation = self.evaluate(&design.name(), &team, rows).await?;
                    let outcome = format!("scores {:.3}", evaluation.score());
                    candidates.push(Candidate { design: design.clone(), evaluation, team, tried: Vec::new() });
                    let best_three = ranked(&candidates)
                        .into_iter()
                        .take(3)
                        .map(|place| candidates[place].evaluation.score())
                        .sum::<f64>();
                    (top, stalled) = (best_three, if best_three > top { 0 } else { stalled + 1 });
                    outcome
                }
            };
            self.tell(Progress::Note(&format!("change {number}, {}, {outcome}", design.name())));
            candidates[parent].tried.push(format!("{words} (it {outcome})"));
            if stalled >= PATIENCE {
                break;
            }
        }
        let best = ranked(&candidates)[0];
        self.write("plot.svg", &plot::draw(&candidates, best))?;
        Ok(candidates.swap_remove(best).team)
    }

    async fn propose(
        &self,
        number: u32,
        workshop: &Workshop,
        parent: &Candidate,
        rows: &[&Row],
        random: &mut fastrand::Rng,
    ) -> Result<Result<Change, String>, LabError> {
        let (menu, may_show) =
            (workshop.menu(&parent.design), self.study().scorer.as_ref().is_some_and(Scorer::compares));
        let wrong = rows.iter().zip(&parent.evaluation.rows).filter(|(_, graded)| graded.score < 1.0);
        let failures = random.choose_multiple(wrong, FAILURES_SHOWN).into_iter().map(|(row, graded)| {
            let (answer, expected) =
                (graded.answer.as_deref().unwrap_or("(it failed)"), row.expected.as_deref().filter(|_| may_show));
            json!({ "input": clipped(&row.input), "answer": clipped(answer), "expected": expected.map(clipped) })
        });
        let stages: Vec<String> =
            parent.design.stages.iter().map(|stage| format!("{} ({})", stage.operator, stage.instruction)).collect();
        let values = json!({
            "score": (parent.evaluation.score() * 100.0).round() as u32, "stages": stages.join("; "),
            "failures": failures.collect::<Value>(), "tried": parent.tried, "operators": menu,
        });
        let fields = json!({
            "operator": { "enum": menu.iter().map(|(name, _)| *name).collect::<Value>() },
            "instruction": { "type": "string", "maxLength": 300 },
        });
        self.ask(&format!("change-{number}"), &render(include_str!("prompts/change.jinja"), &values), fields, 0.7).await
    }
}
