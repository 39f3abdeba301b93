//! Starting a run, resuming one, and forking one: what each is given, and the team and limits that come of that.

use std::{path::PathBuf, sync::Arc};

use super::{
    Error, Run, RunRef, Runtime,
    store::{aside, fold},
};
use crate::{
    budget::{Limits, Purse, Usd},
    coordinator::{Inheritance, State},
    message::MAX_TEXT,
    protocol::{Charter, Record, RunId},
    team::{ModelName, Problems, Severity, Team, WORLD_ROUNDS},
    workspace::project,
};

/// How to run. Whatever is `None` comes from the team, from the run that is resumed or forked, or from the defaults.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The folder for the run's files, which must be new or empty. The default is a new one named after the idea.
    pub out: Option<PathBuf>,
    /// For a new run, in place of `out`: a folder that holds a project, which the run changes where it is.
    pub project: Option<PathBuf>,
    /// Whether the run stays up while it can only wait for a person. Otherwise it stops, to be resumed.
    pub attended: bool,
    /// Whether a server answers for it. Such a run is [an orphan](Runtime::orphans) while it is unfinished and not
    /// live, and by default has a folder among the host's own, or over NATS none.
    pub served: bool,
    /// For a new run, its id. Whoever notes that first can tell after a crash whether the run was started.
    pub id: Option<RunId>,
    /// Replaces the team's own model. Roles and actions that name theirs keep them. A resumed run keeps all.
    pub model: Option<ModelName>,
    /// The budget, as a total for the run.
    pub budget: Option<Usd>,
    /// The last round.
    pub rounds: Option<u32>,
    /// The most tokens on models with no known price, as a total for the run.
    pub unpriced_tokens: Option<u64>,
    /// A budget that it shares with other runs, while this process coordinates it.
    pub purse: Option<Purse>,
    /// For a new run, an earlier one whose steps it takes for nothing wherever it makes the same request, as a fork does.
    pub reuse: Option<RunRef>,
}

impl Options {
    pub(super) fn limits(&self, team: &Team, otherwise: Limits) -> Result<Limits, Error> {
        let limits = Limits {
            budget: self.budget.or(otherwise.budget),
            rounds: self.rounds.unwrap_or(otherwise.rounds),
            unpriced_tokens: self.unpriced_tokens.unwrap_or(otherwise.unpriced_tokens),
        };
        match team.models().into_iter().find(|model| limits.budget.is_some() && !team.prices.contains_key(*model)) {
            Some(model) => Err(Error::Unpriced(model.clone())),
            None => Ok(limits),
        }
    }
}

impl Runtime {
    /// Starts a run of `team` on `idea`. A team with a world needs none, and may be given `""`.
    ///
    /// # Errors
    /// When the team has mistakes, a model it needs cannot be called or priced, or the folder is in use.
    pub async fn run(&self, team: Team, idea: &str, options: Options) -> Result<Run, Error> {
        let idea = users_text("idea", if team.has_world() && idea.trim().is_empty() { &team.name } else { idea })?;
        let project = options.project.clone();
        let imported = self
            .on_thread(async move |_| aside(move || Ok(project.as_deref().map(project::read).transpose()?)).await)
            .await?;
        let (limits, mut records) = (usual_limits(&team), Vec::from_iter(imported.map(Record::Imported)));
        if let Some(earlier) = options.reuse.clone() {
            records.extend(
                self.inherit(earlier, 1)
                    .await?
                    .1
                    .into_iter()
                    .filter(|record| matches!(record, Record::Inherited { .. })),
            );
        }
        self.start(team, idea, options, limits, records).await
    }

    /// Starts a new run from an old one, which is left as it is. The rounds before `round` are kept. From there on the
    /// roles of `team`, or of the old team, act again, and pay only for the requests that the old run did not make.
    ///
    /// # Errors
    /// As [`run`](Self::run), and when the old run cannot be read or has not reached `round`.
    pub async fn fork(&self, source: RunRef, round: u32, team: Option<Team>, options: Options) -> Result<Run, Error> {
        let (old, inherited) = self.inherit(source, round).await?;
        if round > old.round {
            return Err(Error::Usage(format!(
                "the run has completed {} rounds, so a fork can begin at round {} at the latest",
                old.round - 1,
                old.round
            )));
        }
        self.start(successor(team, &old), old.charter.idea.clone(), options, old.limits, inherited).await
    }

    /// Carries on with a run that stopped, for whatever reason. Over NATS this takes over from a live coordinator.
    ///
    /// # Errors
    /// When the journal cannot be read, an embedded run is live, or a model cannot be called or priced.
    pub async fn resume(&self, run: RunRef, options: Options) -> Result<Run, Error> {
        let launched = self.on_thread(async move |site| site.resume(&run, &options, false).await).await?;
        Ok(Run::new(self.clone(), launched))
    }

    /// Resumes [an orphan](Self::orphans), as a served and attended run.
    ///
    /// # Errors
    /// As [`resume`](Self::resume), and [`JournalError::Busy`](crate::JournalError::Busy) when it is no longer an orphan.
    pub async fn adopt(&self, run: RunId) -> Result<Run, Error> {
        let options = Options { served: true, attended: true, ..Options::default() };
        let launched = self.on_thread(async move |site| site.resume(&run.into(), &options, true).await).await?;
        Ok(Run::new(self.clone(), launched))
    }

    pub(super) async fn inherit(&self, source: RunRef, round: u32) -> Result<(State, Vec<Record>), Error> {
        self.on_thread(async move |site| {
            let bytes = site.bytes(&site.find(&source)?).await?;
            aside(move || {
                let mut inheritance = Inheritance::from_round(round);
                let (state, _) = fold(&bytes, |state, record| inheritance.read(state, record))?;
                let records = inheritance.into_records(&state);
                Ok((state, records))
            })
            .await
        })
        .await
    }

    /// Finds what [`run`](Self::run) would refuse a team for, and starts nothing.
    ///
    /// # Errors
    /// When the team has mistakes, or a model is not named or has no price.
    pub fn vet(&self, team: Team, options: &Options) -> Result<(), Error> {
        self.settle(team, options, Limits::default()).map(drop)
    }

    /// The team and the limits as the run will keep them, and what looks wrong.
    fn settle(&self, team: Team, options: &Options, limits: Limits) -> Result<(Team, Limits, Problems), Error> {
        let mut team = team.with_referee();
        team.model = match options.model.clone().or(team.model) {
            Some(model) => Some(model),
            None => self.host.named_model()?,
        };
        if team.lacks_model() {
            let unnamed = || {
                Error::Usage("no model is named; give one with --model, in the team file or in CALLBOARD_MODEL".into())
            };
            team.model = Some(self.host.default_model().filter(|_| !self.distributed).ok_or_else(unnamed)?);
        }
        self.host.describe_models(&mut team);
        let unknown = if self.distributed { Severity::Warning } else { Severity::Error };
        let warnings = team.problems(&self.host.toolkit.known([unknown; 3]));
        if warnings.has_errors() {
            return Err(warnings.into());
        }
        let limits = options.limits(
            &team,
            Limits { budget: team.budget.or(limits.budget), rounds: team.rounds.unwrap_or(limits.rounds), ..limits },
        )?;
        Ok((team, limits, warnings))
    }

    async fn start(
        &self,
        team: Team,
        idea: Arc<str>,
        options: Options,
        limits: Limits,
        inherited: Vec<Record>,
    ) -> Result<Run, Error> {
        let (team, limits, warnings) = self.settle(team, &options, limits)?;
        let charter = Arc::new(Charter { run: options.id.unwrap_or_else(RunId::generate), idea, team: Arc::new(team) });
        let launched =
            self.on_thread(async move |site| site.start(charter, limits, &inherited, &options).await).await?;
        let mut run = Run::new(self.clone(), launched);
        run.warnings = warnings;
        Ok(run)
    }
}

fn usual_limits(team: &Team) -> Limits {
    if team.world.is_some() { Limits { rounds: WORLD_ROUNDS, ..Limits::default() } } else { Limits::default() }
}

pub(super) fn users_text(what: &str, text: &str) -> Result<Arc<str>, Error> {
    if text.trim().is_empty() || text.len() > MAX_TEXT {
        return Err(Error::Usage(format!("the {what} must be some text, of at most {} MiB", MAX_TEXT >> 20)));
    }
    Ok(text.into())
}

/// The team of a run that follows `old`. It keeps the old run's approvals, and its model if it names none.
pub(super) fn successor(team: Option<Team>, old: &State) -> Team {
    let old = &old.charter.team;
    let mut team = team.unwrap_or_else(|| Team { budget: None, rounds: None, ..(**old).clone() });
    team.model = team.model.or_else(|| old.model.clone());
    let gates = old.approve.iter().filter(|action| team.can_approve(action) && !team.approve.contains(action));
    team.approve.extend(gates.cloned().collect::<Vec<_>>());
    team.prices = old.prices.clone().into_iter().chain(team.prices).collect();
    team.windows = old.windows.clone().into_iter().chain(team.windows).collect();
    team.with_referee()
}
