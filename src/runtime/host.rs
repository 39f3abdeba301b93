use std::{fmt, num::NonZeroU32, path::PathBuf, sync::Arc};

use etcetera::{BaseStrategy, base_strategy::Xdg};
use serde::{Serialize, de::DeserializeOwned};

use super::Error;
use crate::{
    action::{ActionError, Answer, Context, Toolkit},
    message::Name,
    model::{OpenAi, Provider},
    team::{InvalidModelName, ModelName, Problems, Severity, Team},
};

const DEFAULT_CONCURRENCY: NonZeroU32 = NonZeroU32::new(16).unwrap();
const DEFAULT_OPENAI_MODEL: &str = "openai/gpt-5.4-mini";

/// What a process brings to the teams that it runs: providers with their keys, Rust code, and room to work.
#[derive(Clone)]
pub struct Host {
    pub(super) toolkit: Arc<Toolkit>,
    pub(super) concurrency: NonZeroU32,
    pub(super) state_folder: PathBuf,
    named_model: Option<String>,
    has_openai_key: bool,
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

/// `CALLBOARD_HOME`, or else callboard's folder in one of the user's own.
fn own_folder(usual: fn(&Xdg) -> PathBuf) -> PathBuf {
    let chosen = std::env::var_os("CALLBOARD_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.unwrap_or_else(|| Xdg::new().map(|folders| usual(&folders)).unwrap_or_default().join("callboard"))
}

impl Host {
    /// A host with the built-in providers, configured by the environment.
    #[must_use]
    pub fn new() -> Self {
        let openai = OpenAi::from_env();
        let mut toolkit = Toolkit::default();
        toolkit.sandbox.cache = own_folder(BaseStrategy::cache_dir).join("setups");
        let host = Self {
            toolkit: Arc::new(toolkit),
            concurrency: DEFAULT_CONCURRENCY,
            state_folder: own_folder(|base| base.state_dir().unwrap_or_else(|| base.data_dir())),
            named_model: std::env::var("CALLBOARD_MODEL").ok().filter(|name| !name.is_empty()),
            has_openai_key: openai.has_key(),
        };
        #[cfg(feature = "local")]
        let host = host.provider(ModelName::LOCAL, crate::model::Local::new(Self::model_cache()));
        host.provider("openai", openai)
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

    /// Registers an async function as the code of the actions that say `uses: NAME`.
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
        team.problems(&self.toolkit.known(Severity::Error, Severity::Warning))
    }

    /// The model in `CALLBOARD_MODEL`.
    ///
    /// # Errors
    /// When that is not a model's name.
    pub fn named_model(&self) -> Result<Option<ModelName>, Error> {
        let invalid = |error: InvalidModelName| Error::Usage(format!("in CALLBOARD_MODEL, {error}"));
        self.named_model.as_deref().map(str::parse).transpose().map_err(invalid)
    }

    /// The model of an embedded run for which none is named: OpenAI's if its key is set, or else the local one.
    #[must_use]
    pub fn fallback_model(&self) -> Option<ModelName> {
        #[cfg(feature = "local")]
        let local = Some(crate::model::Local::DEFAULT_MODEL);
        #[cfg(not(feature = "local"))]
        let local = None;
        self.has_openai_key.then_some(DEFAULT_OPENAI_MODEL).or(local)?.parse().ok()
    }
}
