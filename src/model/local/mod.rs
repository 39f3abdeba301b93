//! A small Llama-family model in this process, so that a first run needs no key and no server.

mod generate;
mod hub;
mod llama;
mod store;

use std::{collections::HashMap, fmt, path::PathBuf, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::{Mutex, oneshot};

use self::generate::Generator;
use super::{Completion, Listener, ModelError, ModelRequest, Provider};

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Reporter = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// How far a model's first use has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as downloading which model.
    pub task: &'a str,
    /// The bytes that are done.
    pub done: u64,
    /// The bytes in all.
    pub total: u64,
}

/// The `local` provider. A model is a Hugging Face name such as `HuggingFaceTB/SmolLM2-360M-Instruct`, or a folder.
pub struct Local {
    cache: PathBuf,
    report: Reporter,
    /// Locked for a whole call: one generation already uses every core.
    loaded: Mutex<HashMap<String, Arc<Generator>>>,
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("cache", &self.cache).finish_non_exhaustive()
    }
}

impl Local {
    /// The model of a run that names none and has no key.
    pub const DEFAULT_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

    /// Keeps its quantised models in `cache`.
    #[must_use]
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self { cache: cache.into(), report: Arc::new(|_| {}), loaded: Mutex::default() }
    }

    /// Has `report` called as a model is downloaded and quantised.
    #[must_use]
    pub fn on_progress(self, report: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { report: Arc::new(report), ..self }
    }

    async fn load(
        &self,
        loaded: &mut HashMap<String, Arc<Generator>>,
        model: &str,
    ) -> Result<Arc<Generator>, ModelError> {
        if !loaded.contains_key(model) {
            let generator = async {
                let folder = store::ensure(&self.cache, model, &self.report).await?;
                on_own_thread(move |_| Generator::load(&folder)).await
            };
            let generator = generator.await.map_err(|error| match error.downcast::<ModelError>() {
                Ok(error) => *error,
                Err(error) => ModelError::Configuration(format!("cannot load local/{model}: {error}")),
            })?;
            loaded.insert(model.to_owned(), Arc::new(generator));
        }
        Ok(loaded[model].clone())
    }
}

impl Provider for Local {
    fn check(&self, model: &str) -> Result<(), String> {
        store::Source::of(model).map(drop)
    }

    fn prepare<'a>(&'a self, model: &'a str) -> BoxFuture<'a, Result<(), ModelError>> {
        async move { self.load(&mut *self.loaded.lock().await, model).await.map(drop) }.boxed()
    }

    fn is_free(&self, _: &str) -> bool {
        true
    }

    fn complete<'a>(
        &'a self,
        request: &'a ModelRequest,
        listener: &'a Listener,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        async move {
            let mut loaded = self.loaded.lock().await;
            let (generator, request) = (self.load(&mut loaded, request.model.model()).await?, request.clone());
            let listener = listener.clone();
            let completion = on_own_thread(move |wanted| generator.complete(&request, &listener, wanted)).await;
            completion.map_err(|error| {
                error.downcast().map_or_else(|error| ModelError::Rejected(error.to_string()), |error| *error)
            })
        }
        .boxed()
    }
}

/// Runs `work` where it holds up neither the runtime nor its shutdown. It can ask whether its result is still wanted.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name("local model".into()).spawn(move || {
        let result = work(&|| !sender.is_closed());
        drop(sender.send(result));
    })?;
    receiver.await?
}
