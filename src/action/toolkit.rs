use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use futures::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{runtime::Runtime, task::JoinSet};
use tracing::Instrument;

use super::{ActionError, Answer, Context, answer::to_json};
use crate::{
    message::Name,
    model::Provider,
    sandbox::Sandbox,
    team::{Action, HostTool, Known, ModelName, Role, Severity, Team, missing_tool},
    tool::Tool,
    world::Opener,
};

type Code<In, Out> = Arc<dyn Fn(Context, In) -> BoxFuture<'static, Result<Out, ActionError>> + Send + Sync>;

/// Users' code runs here and not beside the actors, so that code which blocks cannot make its worker look dead.
pub(crate) static POOL: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().thread_name("callboard-action").enable_all().build());

/// What a process can do for a team: the providers that it can call and the code that it has.
#[derive(Clone, Default)]
pub(crate) struct Toolkit {
    pub(crate) providers: BTreeMap<Name, Arc<dyn Provider>>,
    actions: BTreeMap<Name, Code<(), Vec<Answer>>>,
    jobs: BTreeMap<Name, Code<Value, Value>>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) worlds: BTreeMap<Name, Opener>,
    pub(crate) sandbox: Sandbox,
}

impl Toolkit {
    pub(crate) fn add_action<F, Fut, Answers>(&mut self, name: Name, code: F)
    where
        F: Fn(Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Answers, ActionError>> + Send + 'static,
        Answers: IntoIterator<Item = Answer>,
    {
        self.actions.insert(
            name,
            Arc::new(move |context, ()| code(context).map(|answers| Ok(answers?.into_iter().collect())).boxed()),
        );
    }

    pub(crate) fn add_job<F, Fut, In, Out>(&mut self, kind: Name, code: F)
    where
        F: Fn(Context, In) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Out, ActionError>> + Send + 'static,
        In: DeserializeOwned,
        Out: Serialize,
    {
        let erased = move |context, input| {
            let started = serde_json::from_value(input).map(|input| code(context, input));
            async move { to_json(&started?.await?) }.boxed()
        };
        self.jobs.insert(kind, Arc::new(erased));
    }

    /// With how bad it is for a team to name another provider, other code, or another tool or world.
    pub(crate) fn known(&self, [unknown_provider, unknown_code, unknown_tool]: [Severity; 3]) -> Known<'_> {
        Known {
            providers: (self.providers.keys().map(|name| &**name).collect(), unknown_provider),
            code: (self.actions.keys().map(|name| &**name).collect(), unknown_code),
            tools: (self.tools().collect(), unknown_tool),
            worlds: (self.worlds.keys().map(|name| &**name).collect(), unknown_tool),
        }
    }

    fn tools(&self) -> impl Iterator<Item = HostTool<'_>> {
        self.tools.iter().map(Tool::names)
    }

    pub(crate) fn provider(&self, model: &ModelName) -> Result<&Arc<dyn Provider>, String> {
        self.providers.get(model.provider()).ok_or_else(|| format!("it has no provider `{}`", model.provider()))
    }

    /// Why this process cannot take the turns of `role`. Models do not matter in a replay.
    pub(crate) fn obstacle(&self, team: &Team, role: &Role, replay: bool) -> Option<String> {
        let missing = role
            .actions
            .iter()
            .filter(|action| action.is_hosts_code())
            .filter_map(|action| action.uses.as_ref())
            .find(|code| !self.actions.contains_key(*code));
        let uncallable =
            |model: &ModelName| self.provider(model).and_then(|provider| provider.check(model.model())).err();
        let runs_commands = |action: &Action| {
            action.run.is_some()
                || action.tools.contains(&"shell".into())
                || (action.uses.is_some() && action.timeout_s.is_some())
        };
        let commands = !replay && role.actions.iter().any(runs_commands);
        let mut tools =
            role.actions.iter().flat_map(|action| action.tools.iter().chain(&action.confirm)).filter(|_| !replay);
        let world =
            team.world.as_ref().filter(|world| world.role == role.name && !self.worlds.contains_key(&world.name));
        let mut models = team.models_of(role).flatten().filter(|_| !replay);
        missing
            .map(|code| format!("it has no code registered as `{code}`"))
            .or_else(|| {
                world.map(|world| {
                    format!("it has no world `{}`, so start it with a --world-config that names one", world.name)
                })
            })
            .or_else(|| models.find_map(uncallable))
            .or_else(|| tools.find_map(|tool| missing_tool(tool, self.tools())).map(|lack| format!("it has {lack}")))
            .or_else(|| commands.then(|| self.sandbox.obstacle())?)
    }

    pub(super) async fn run_action(&self, name: &Name, context: Context) -> Result<Vec<Answer>, ActionError> {
        run(&self.actions, name, context, ()).await
    }

    pub(super) async fn run_job(&self, kind: &Name, context: Context, input: Value) -> Result<Value, ActionError> {
        run(&self.jobs, kind, context, input).await
    }
}

async fn run<In: Send + 'static, Out: Send + 'static>(
    registry: &BTreeMap<Name, Code<In, Out>>,
    name: &Name,
    context: Context,
    input: In,
) -> Result<Out, ActionError> {
    let code = registry
        .get(name)
        .cloned()
        .ok_or_else(|| ActionError::blameless(format!("its worker has no code registered as `{name}`")))?;

    let span = context.span.clone();
    on_pool(async move { code(context, input).await }.instrument(span)).await?
}

/// Dropping this future aborts `work`.
pub(crate) async fn on_pool<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, ActionError> {
    let pool = POOL.as_ref().map_err(|error| ActionError::blameless(format!("cannot start threads: {error}")))?;
    let mut task = JoinSet::new();
    task.spawn_on(work, pool.handle());
    task.join_next().await.expect("one task was spawned").map_err(super::work::lost_task)
}
