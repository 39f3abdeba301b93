//! Giving a run its folder, its journal and its coordinator. All that can be refused is refused before anything is written.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Error, Host, Options, RunRef,
    clock::now,
    coordinator::{CoordinatorActor, Launch, Launched},
    site::Site,
    store::{Found, aside},
};
use crate::{
    budget::Limits,
    coordinator::{Mode, State},
    journal::{FileJournal, Journal, JournalError, frame},
    model::ModelError,
    protocol::{Charter, Record, RunId},
    team::Team,
    telemetry,
    text::excerpt,
    workspace::{self, Workspace, project},
};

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

fn refuse_guests(team: &Team) -> Result<(), Error> {
    team.guest_code().first().map_or(Ok(()), |code| {
        Err(Error::Usage(format!("`{code}` is done by a worker of its own, which only a run with --nats can reach")))
    })
}

/// A run sees a project as it was taken in, with the run's own changes, since its journal must say all that it saw.
async fn warn_of_edits(folder: PathBuf, state: &State) {
    let known = state.files.manifest.clone();
    if let Ok(edits) = aside(move || Ok(project::edits(&folder, &known)?)).await
        && !edits.is_empty()
    {
        tracing::warn!(
            "this run does not see what you have changed since it began: {}. A new `run --project` would",
            excerpt(&edits.join(", "), 300)
        );
    }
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
    pub(super) async fn start(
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
        let workspace = claimed?;
        let private =
            workspace.as_ref().map(|workspace| workspace::private_folder(&workspace.path)).unwrap_or_default();
        let mut journal: Box<dyn Journal> = match stream {
            Some(stream) => Box::new(stream),
            None => Box::new(FileJournal::create(&private)?),
        };
        let (frames, state) = open_journal(charter, limits, options.served, inherited);
        journal.append(frames, options.id.is_some()).await?;
        workspace.iter().for_each(|workspace| self.list(run, &workspace.path));
        self.launch(state, journal, workspace, private, options)
    }

    pub(super) async fn resume(
        &self,
        run: &RunRef,
        options: &Options,
        only_an_orphan: bool,
    ) -> Result<Launched, Error> {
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
        if let Some(workspace) = workspace.as_ref().filter(|workspace| state.files.is_a_project() && !workspace.is_new)
        {
            warn_of_edits(workspace.path.clone(), &state).await;
        }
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
        match &mut workspace {
            // A project that is forked, or resumed elsewhere, needs all of its files there.
            Some(workspace) if workspace.is_new => {
                for (path, content) in state.files.all() {
                    workspace.update(path, content, None)?;
                }
            }
            // The last process may have died between a barrier and its files. What the user has changed since stays.
            Some(workspace) => {
                for (path, content) in state.files.committed() {
                    workspace.update(path, content, state.files.original(path))?;
                }
            }
            None => {}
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
