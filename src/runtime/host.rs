use std::{fmt, num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};

use super::Error;
use crate::{
    action::{ActionError, Answer, Context, Toolkit, Typed, on_pool},
    message::Name,
    model::Provider,
    sandbox::Command,
    settings::{Settings, own_folder},
    team::{Problems, Severity, Team},
    tool::{McpConfig, Tool},
    world::{Setup, World, WorldConfig, WorldError},
};

const DEFAULT_CONCURRENCY: NonZeroU32 = NonZeroU32::new(16).unwrap();

/// What a process brings to the teams that it runs: providers with their keys, Rust code, and room to work.
#[derive(Clone)]
pub struct Host {
    pub(super) toolkit: Arc<Toolkit>,
    pub(super) concurrency: NonZeroU32,
    pub(super) state_folder: PathBuf,
    pub(super) settings: Arc<Settings>,
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("concurrency", &self.concurrency).finish_non_exhaustive()
    }
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    /// A host with the built-in providers, configured by the environment alone.
    #[must_use]
    pub fn new() -> Self {
        Self::with(Settings::from_env())
    }

    /// A host with the providers of `settings`, which [`Settings::load`] reads as the command line does.
    #[must_use]
    pub fn with(settings: Settings) -> Self {
        let mut toolkit = Toolkit::default();
        toolkit.sandbox.cache = own_folder(BaseStrategy::cache_dir).join("setups");
        for (name, service) in settings.services() {
            toolkit.providers.insert(name.clone(), Arc::new(settings.provider(service)));
        }
        #[cfg(feature = "local")]
        toolkit
            .providers
            .insert(crate::ModelName::LOCAL.into(), Arc::new(crate::model::Local::new(Self::model_cache())));
        Self {
            toolkit: Arc::new(toolkit),
            concurrency: DEFAULT_CONCURRENCY,
            state_folder: own_folder(|base| base.state_dir().unwrap_or_else(|| base.data_dir())),
            settings: Arc::new(settings),
        }
    }

    /// What it was configured with.
    #[must_use]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Where local models are kept.
    #[must_use]
    pub fn model_cache() -> PathBuf {
        own_folder(BaseStrategy::cache_dir).join("models")
    }

    /// Adds a provider, or replaces one. Its models are then `NAME/…`.
    #[must_use]
    pub fn provider(mut self, name: impl Into<Name>, provider: impl Provider + 'static) -> Self {
        Arc::make_mut(&mut self.toolkit).providers.insert(name.into(), Arc::new(provider));
        self
    }

    /// Registers an async function as the code of the actions that say `uses: NAME`. The name has no `/`.
    #[must_use]
    pub fn action<F, Fut, Answers>(mut self, name: impl Into<Name>, code: F) -> Self
    where
        F: Fn(Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Answers, ActionError>> + Send + 'static,
        Answers: IntoIterator<Item = Answer>,
    {
        Arc::make_mut(&mut self.toolkit).add_action(name.into(), code);
        self
    }

    /// Registers a function that a role [performs](crate::Role::performs).
    #[must_use]
    pub fn typed<In, Out>(self, function: impl Typed<In, Out>) -> Self {
        self.action(function.name(), move |context| function.answer(context))
    }

    /// Registers an async function as the code of the [`Job`](crate::Job)s of one kind. Every worker of a role must
    /// have the kinds that the role's actions submit.
    #[must_use]
    pub fn job<F, Fut, In, Out>(mut self, kind: impl Into<Name>, code: F) -> Self
    where
        F: Fn(Context, In) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Out, ActionError>> + Send + 'static,
        In: DeserializeOwned,
        Out: Serialize,
    {
        Arc::make_mut(&mut self.toolkit).add_job(kind.into(), code);
        self
    }

    /// Adds a tool, which actions are granted by its name.
    #[must_use]
    pub fn tool(mut self, tool: Tool) -> Self {
        Arc::make_mut(&mut self.toolkit).tools.push(tool);
        self
    }

    /// Adds a world, which teams name. `open` makes one for each run, and again after a crash.
    #[must_use]
    pub fn world<W: World + 'static>(
        mut self,
        name: impl Into<Name>,
        open: impl Fn(&Setup) -> Result<W, WorldError> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.toolkit).worlds.insert(name.into(), Arc::new(move |setup| Ok(Box::new(open(setup)?))));
        self
    }

    /// Adds worlds that are programs. Each is started when a run needs it.
    #[must_use]
    pub fn worlds(mut self, programs: WorldConfig) -> Self {
        Arc::make_mut(&mut self.toolkit).worlds.extend(programs.openers());
        self
    }

    /// Starts MCP servers, or connects to them, and adds their tools.
    ///
    /// # Errors
    /// When one cannot be started or reached.
    pub async fn mcp(self, servers: McpConfig) -> Result<Self, Error> {
        let tools =
            on_pool(servers.tools()).await.map_err(|error| error.to_string()).flatten().map_err(Error::Usage)?;
        Ok(tools.into_iter().fold(self, Self::tool))
    }

    /// Sets the most turns and jobs, and the most model calls, that are in flight over all runs. The default is 16.
    #[must_use]
    pub fn concurrency(self, concurrency: NonZeroU32) -> Self {
        Self { concurrency, ..self }
    }

    /// Lets a command's set-up use the network, to install a project's dependencies. It is confined in all else.
    #[must_use]
    pub fn allow_installs(mut self) -> Self {
        Arc::make_mut(&mut self.toolkit).sandbox.installs = true;
        self
    }

    /// Runs commands with all of this process's rights but its environment. For hosts that are a sandbox themselves.
    #[must_use]
    pub fn without_sandbox(mut self) -> Self {
        Arc::make_mut(&mut self.toolkit).sandbox.unconfined = true;
        self
    }

    /// Sets where the list of this host's runs is kept.
    #[must_use]
    pub fn state_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { state_folder: folder.into(), ..self }
    }

    /// Where this host keeps its list of runs and the like.
    #[must_use]
    pub fn state_path(&self) -> &std::path::Path {
        &self.state_folder
    }

    /// The mistakes in a team, and what looks like one. Code that this host lacks is a warning, as a worker may have it.
    #[must_use]
    pub fn check(&self, team: &Team) -> Problems {
        let model = team.model.clone().or_else(|| self.named_model().ok()?);
        let known = self.toolkit.known([Severity::Error, Severity::Warning, Severity::Error]);
        Team { model, ..team.clone() }.with_referee().problems(&known)
    }

    /// Why commands cannot be run here, if they cannot. It runs one to find out, and blocks meanwhile.
    #[must_use]
    pub fn sandbox_obstacle(&self) -> Option<String> {
        let sandbox = &self.toolkit.sandbox;
        sandbox.obstacle().or_else(|| match sandbox.run(&Command::new(["true"]), Duration::from_secs(10), &[]) {
            Ok(output) => (output.exit_code != 0).then_some(output.stderr),
            Err(error) => Some(error.to_string()),
        })
    }
}
