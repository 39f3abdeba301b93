//! Starting, listing, answering, cancelling, resuming and removing runs.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use callboard::{Decision, Error, ModelName, Options, RunId, Status, Team, TeamFile, Usd, teams};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Keeper, Problem,
    problem::{Body, Path, Query},
};
use crate::json::RunState;

/// How many runs a page has by default, and at most.
const PAGE: (usize, usize) = (100, 1_000);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// What the team is to work on. A team with a world needs none.
    #[serde(default)]
    pub(super) idea: String,
    /// The name of a built-in team. The default is `company`.
    team: Option<String>,
    /// The text of a team file, in place of `team`.
    team_file: Option<String>,
    /// `PROVIDER/MODEL`, for every role that names none.
    #[schemars(with = "Option<String>")]
    model: Option<ModelName>,
    /// The actions whose results wait for a person.
    #[serde(default)]
    approve: Vec<String>,
    /// The most that the run may spend. The default is the team's, or 5.
    pub(super) budget_usd: Option<f64>,
    /// The last round. The default is the team's, or 100.
    rounds: Option<u32>,
    /// The most tokens on models with no known price.
    unpriced_tokens: Option<u64>,
}

impl NewRun {
    /// Its team, the file that this came from, and its options.
    pub(super) fn settle(&self, keeper: &Keeper) -> Result<(Team, Option<TeamFile>, Options), Problem> {
        let file = self
            .team_file
            .as_ref()
            .map(|text| TeamFile::parse("team_file", text.as_bytes()))
            .transpose()
            .map_err(Error::Team)?;
        let unknown = || {
            Problem::bad(format!(
                "the built-in teams are {}; send another's text as `team_file`",
                teams::NAMES.join(", ")
            ))
        };
        let team = match (self.team.as_deref(), &file) {
            (Some(_), Some(_)) => return Err(Problem::bad("give `team` or `team_file`, and not both")),
            (None, Some(file)) => file.team.clone(),
            (name, None) => teams::named(name.unwrap_or("company")).ok_or_else(unknown)?,
        };
        let team = self.approve.iter().map(String::as_str).fold(team, Team::approve);
        let model = self.model.clone().or_else(|| keeper.model.clone().filter(|_| team.lacks_model()));
        let limits = Limits { budget_usd: self.budget_usd, rounds: self.rounds, unpriced_tokens: self.unpriced_tokens };
        Ok((team, file, Options { model, ..limits.options()? }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remark {
    text: String,
    /// A role's name. The default is every role that watches the idea.
    to: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fork {
    /// The first round to take again.
    round: std::num::NonZeroU32,
    /// The default is the old run's.
    budget_usd: Option<f64>,
}

/// Totals for the whole run. Those that are left out stay as they were.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Limits {
    budget_usd: Option<f64>,
    rounds: Option<u32>,
    unpriced_tokens: Option<u64>,
}

impl Limits {
    fn options(self) -> Result<Options, Problem> {
        let budget = self
            .budget_usd
            .map(Usd::try_from)
            .transpose()
            .map_err(|error| Problem::bad(format!("budget_usd: {error}")))?;
        let Self { rounds, unpriced_tokens, .. } = self;
        Ok(Options { budget, rounds, unpriced_tokens, served: true, attended: true, ..Options::default() })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Answer {
    /// It is published as it is.
    Accept {},
    /// The text takes the place of the model's answer.
    Edit { text: String },
    /// The action runs again, with the text as a comment.
    Reject { text: String },
    /// The answer to a question of the kind `text`.
    Reply { text: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Page {
    before: Option<RunId>,
    limit: Option<usize>,
}

/// Newest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct Runs<'a> {
    runs: Vec<RunState<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Created<'a> {
    #[serde(flatten)]
    run: RunState<'a>,
    /// What looks wrong in its team, as `callboard check` would say.
    warnings: Vec<String>,
}

fn shown(status: &Status) -> Response {
    Json(RunState::from(status)).into_response()
}

pub(super) async fn start(State(keeper): State<Keeper>, Body(new): Body<NewRun>) -> Result<Response, Problem> {
    let ((team, file, options), idea) = (new.settle(&keeper)?, new.idea);
    let (warn, warned) = tokio::sync::oneshot::channel();
    let locate = move |problems| file.iter().fold(problems, |problems, file| file.locate(problems));
    let run = keeper.host(async move |runtime| match runtime.run(team, &idea, options).await {
        Err(Error::Team(problems)) => Err(locate(problems).into()),
        started => started.inspect(|run| drop(warn.send(locate(run.warnings().clone())))),
    });
    let run = run.await?;
    let warnings = warned.await.iter().flat_map(|warnings| &warnings.0).map(ToString::to_string).collect();
    created(&keeper, run, warnings).await
}

pub(super) async fn fork(
    State(keeper): State<Keeper>,
    Path(run): Path<RunId>,
    Body(fork): Body<Fork>,
) -> Result<Response, Problem> {
    let options = Limits { budget_usd: fork.budget_usd, rounds: None, unpriced_tokens: None }.options()?;
    let source = keeper.find(run);
    let run = keeper.host(async move |runtime| runtime.fork(source, fork.round.get(), None, options).await).await?;
    created(&keeper, run, Vec::new()).await
}

async fn created(keeper: &Keeper, run: RunId, warnings: Vec<String>) -> Result<Response, Problem> {
    let status = keeper.runtime.status(keeper.find(run)).await?;
    let body = Json(Created { run: RunState::from(&status), warnings });
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/v1/runs/{run}"))], body).into_response())
}

pub(super) async fn list(State(keeper): State<Keeper>, Query(page): Query<Page>) -> Result<Response, Problem> {
    let runs = keeper.runtime.runs_before(page.before, page.limit.unwrap_or(PAGE.0).min(PAGE.1)).await?;
    Ok(Json(Runs { runs: runs.iter().rev().map(RunState::from).collect() }).into_response())
}

pub(super) async fn status(State(keeper): State<Keeper>, Path(run): Path<RunId>) -> Result<Response, Problem> {
    Ok(shown(&keeper.runtime.status(keeper.find(run)).await?))
}

pub(super) async fn answer(
    State(keeper): State<Keeper>,
    Path((run, id)): Path<(RunId, String)>,
    Body(answer): Body<Answer>,
) -> Result<Response, Problem> {
    let questions = keeper.runtime.status(keeper.find(run)).await?.summary.questions;
    let question = questions.iter().find(|question| question.id.to_string() == id);
    let question = question.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the run has no such open question"))?;
    let decision = match answer {
        Answer::Accept {} => Decision::Accept,
        Answer::Reply { text } => Decision::Reply(text),
        Answer::Edit { text } => Decision::Edit(text),
        Answer::Reject { text } => Decision::Reject(text),
    };
    Ok(shown(&keeper.runtime.decide(keeper.find(run), question.id, decision).await?))
}

pub(super) async fn cancel(State(keeper): State<Keeper>, Path(run): Path<RunId>) -> Result<Response, Problem> {
    Ok(shown(&keeper.runtime.cancel(keeper.find(run)).await?))
}

pub(super) async fn resume(
    State(keeper): State<Keeper>,
    Path(run): Path<RunId>,
    Body(limits): Body<Limits>,
) -> Result<Response, Problem> {
    let options = limits.options()?;
    if keeper.runtime.status(keeper.find(run)).await?.live {
        return Err(Error::Journal(callboard::JournalError::Busy).into());
    }
    let found = keeper.find(run);
    keeper.host(async move |runtime| runtime.resume(found, options).await).await?;
    status(State(keeper), Path(run)).await
}

pub(super) async fn say(
    State(keeper): State<Keeper>,
    Path(run): Path<RunId>,
    Body(remark): Body<Remark>,
) -> Result<Response, Problem> {
    let said = keeper.runtime.say(keeper.find(run), &remark.text, remark.to.as_deref()).await?;
    if said.live {
        return Ok(shown(&said));
    }
    resume(State(keeper), Path(run), Body(Limits { budget_usd: None, rounds: None, unpriced_tokens: None })).await
}

pub(super) async fn remove(State(keeper): State<Keeper>, Path(run): Path<RunId>) -> Result<StatusCode, Problem> {
    keeper.runtime.remove(keeper.find(run)).await?;
    Ok(StatusCode::NO_CONTENT)
}
