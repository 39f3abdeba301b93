//! Starting a run, resuming one, and forking one. All that can be refused is refused before anything is written.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Error, Host, Run, RunRef, Runtime,
    clock::now,
    coordinator::{CoordinatorActor, Launch, Launched},
    site::Site,
    store::{Found, aside, fold},
};
use crate::{
    budget::{Limits, Purse, Usd},
    coordinator::{Inheritance, Mode, State},
    journal::{FileJournal, Journal, JournalError, frame},
    message::MAX_TEXT,
    model::ModelError,
    protocol::{Charter, Record, RunId},
    team::{ModelName, Problems, Severity, Team, WORLD_ROUNDS},
    telemetry,
    workspace::{self, Workspace, project},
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
    fn limits(&self, team: &Team, otherwise: Limits) -> Result<Limits, Error> {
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
    /// As [`resume`](Self::resume), and [`JournalError::Busy`] when it is no longer an orphan.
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
        Ok(Run { warnings, ..Run::new(self.clone(), launched) })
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

/// The team of a run that follows `old`. One that names no model keeps the old run's, and its price.
pub(super) fn successor(team: Option<Team>, old: &State) -> Team {
    let old = &old.charter.team;
    let mut team = team.unwrap_or_else(|| Team { budget: None, rounds: None, ..(**old).clone() });
    team.model = team.model.or_else(|| old.model.clone());
    team.prices = old.prices.clone().into_iter().chain(team.prices).collect();
    team.windows = old.windows.clone().into_iter().chain(team.windows).collect();
    team.with_referee()
}

/// The first bytes of a journal, and the state that they give.
pub(super) fn open_journal(
    charter: Arc<Charter>,
    limits: Limits,
    served: bool,
    inherited: &[Record],
) -> (Vec<u8>, State) {
    let first = Record::Started { charter, limits, served };
    let (mut frames, mut state) = (frame::header(), State::begin(&first).expect("it is a start"));
    frame::push(&first, &mut frames);
    for record in inherited {
        frame::push(record, &mut frames);
        state.apply(record);
    }
    (frames, state)
}

pub(super) fn refuse_guests(team: &Team) -> Result<(), Error> {
    team.guest_code().first().map_or(Ok(()), |code| {
        Err(Error::Usage(format!("`{code}` is done by a worker of its own, which only a run with --nats can reach")))
    })
}

impl Host {
    /// Makes sure that this process can take every turn, and readies the models.
    async fn prepare(&self, team: &Team) -> Result<(), Error> {
        refuse_guests(team)?;
        if let Some((role, obstacle)) =
            team.roles.iter().find_map(|role| Some((role, self.toolkit.obstacle(team, role, false)?)))
        {
            return Err(ModelError::Configuration(format!("this process cannot play {}: {obstacle}", role.name)).into());
        }
        for model in team.models() {
            self.toolkit.provider(model).map_err(ModelError::Configuration)?.prepare(model.model()).await?;
        }
        Ok(())
    }
}

impl Site {
    async fn start(
        &self,
        charter: Arc<Charter>,
        limits: Limits,
        inherited: &[Record],
        options: &Options,
    ) -> Result<Launched, Error> {
        let out = options.out.as_deref();
        self.approve(&charter, out).await?;
        if let Some(project) = &options.project {
            self.shelve_last_run(project).await?;
        }
        let stream = match self.remote() {
            Some(remote) => Some(remote.streams.create(charter.run).await?),
            None => None,
        };
        let (run, claimed) = (
            charter.run,
            match &options.project {
                Some(project) => Workspace::adopt(project, charter.run).map(Some).map_err(Error::from),
                None => self.claim(&charter, out, options.served),
            },
        );
        if let (Err(_), Some(remote)) = (&claimed, self.remote()) {
            remote.streams.delete(run).await?;
        }
        let mut workspace = claimed?;
        let private =
            workspace.as_ref().map(|workspace| workspace::private_folder(&workspace.path)).unwrap_or_default();
        let mut journal: Box<dyn Journal> = match stream {
            Some(stream) => Box::new(stream),
            None => Box::new(FileJournal::create(&private)?),
        };
        let (frames, state) = open_journal(charter, limits, options.served, inherited);
        journal.append(frames, options.id.is_some()).await?;
        if let Some(workspace) = &mut workspace {
            self.list(run, &workspace.path);
            // A fork of a project is made in a folder of its own, which needs the whole of it.
            for (path, content) in state.files.all().filter(|_| options.project.is_none()) {
                workspace.update(path, content, None)?;
            }
        }
        self.launch(state, journal, workspace, private, options)
    }

    async fn resume(&self, run: &RunRef, options: &Options, only_an_orphan: bool) -> Result<Launched, Error> {
        let found = self.find(run)?;
        let out = options.out.as_deref().or(found.folder.as_deref());
        let approve = async |state: &State| {
            options.limits(&state.charter.team, state.limits)?;
            self.approve(&state.charter, out).await?;
            let is_taken = async || !state.awaits_a_server() || (self.remote().is_some() && self.is_live(&found).await);
            if only_an_orphan && is_taken().await { Err(JournalError::Busy.into()) } else { Ok(()) }
        };
        let (mut journal, mut state) = self.take_over(&found, approve).await?;
        // It may have been cancelled just before the fence.
        if only_an_orphan && !state.awaits_a_server() {
            return Err(JournalError::Busy.into());
        }
        let limits = options.limits(&state.charter.team, state.limits)?;
        let resumed = Record::Resumed { limits, served: options.served, at: now() };
        let mut frames = Vec::new();
        frame::push(&resumed, &mut frames);
        journal.append(frames, false).await?;
        telemetry::close_lost_epoch(&state);
        state.apply(&resumed);
        let workspace = self.claim(&state.charter, out, options.served)?;
        // An embedded run is listed by the folder that holds its journal.
        let home = found
            .folder
            .as_deref()
            .filter(|_| self.remote().is_none())
            .and_then(|folder| std::path::absolute(folder).ok());
        workspace.iter().for_each(|workspace| self.list(found.run, home.as_deref().unwrap_or(&workspace.path)));
        self.launch(state, journal, workspace, found.private(), options)
    }

    /// A project's folder belongs to its latest run. The one before can still be read by its id.
    async fn shelve_last_run(&self, folder: &Path) -> Result<(), Error> {
        let live_elsewhere = match workspace::owner(folder) {
            Some(run) => self.is_live(&Found { run, folder: Some(folder.into()) }).await,
            None => false,
        };
        if live_elsewhere || FileJournal::is_live(&workspace::private_folder(folder)) {
            return Err(Error::Usage(format!("another run is at work on {}", folder.display())));
        }
        project::shelve(folder)?.inspect(|(run, shelf)| self.list(*run, shelf));
        Ok(())
    }

    /// The folder comes first, so that a mistake in it does not show only after a download.
    async fn approve(&self, charter: &Charter, out: Option<&Path>) -> Result<(), Error> {
        out.map(|out| workspace::check(out, charter.run)).transpose()?;
        if self.remote().is_none() { self.host.prepare(&charter.team).await } else { Ok(()) }
    }

    pub(super) fn served_folder(&self, run: RunId) -> PathBuf {
        let folder = self.host.state_folder.join("served").join(run.to_string());
        std::path::absolute(&folder).unwrap_or(folder)
    }

    fn claim(&self, charter: &Charter, out: Option<&Path>, served: bool) -> Result<Option<Workspace>, Error> {
        let folder = match (out, served) {
            (Some(out), _) => out.into(),
            (None, true) if self.remote().is_some() => return Ok(None),
            (None, true) => self.served_folder(charter.run),
            (None, false) => workspace::create_named_after(&charter.idea)?,
        };
        Ok(Some(Workspace::claim(&folder, charter.run)?))
    }

    fn list(&self, run: RunId, folder: &Path) {
        if let Err(error) = self.index.add(run, folder) {
            tracing::warn!("this run cannot be listed, so name it by its folder: {error}");
        }
    }

    fn launch(
        &self,
        state: State,
        journal: Box<dyn Journal>,
        mut workspace: Option<Workspace>,
        private: PathBuf,
        options: &Options,
    ) -> Result<Launched, Error> {
        // The last process may have died between a barrier and its files. What the user has changed since stays.
        if let Some(workspace) = &mut workspace {
            for (path, content) in state.files.committed() {
                workspace.update(path, content, state.files.original(path))?;
            }
        }
        let (bus, private) = (self.bus(), self.remote().is_none().then_some(private));
        self.expect_pulses(state.charter.run);
        let mode = Mode { distributed: self.remote().is_some(), attended: options.attended, ..Mode::default() };
        Ok(CoordinatorActor::launch(
            self,
            Launch { state, mode, purse: options.purse.clone(), journal, bus, workspace, private },
        ))
    }
}
