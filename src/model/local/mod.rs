//! A small Llama-family model, or a BERT encoder for embeddings, in this process, so that a first run needs no key and no server.

mod bert;
mod generate;
mod hub;
mod llama;
mod store;

use std::{collections::HashMap, fmt, path::PathBuf, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::{Mutex, oneshot};

use self::{bert::Encoder, generate::Generator};
use super::{Completion, Embedding, Listener, ModelError, ModelRequest, Provider};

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

#[derive(Clone)]
enum Model {
    Writer(Arc<Generator>),
    Encoder(Arc<Encoder>),
}

/// The `local` provider. A model is a Hugging Face name such as `HuggingFaceTB/SmolLM2-360M-Instruct`, or a folder.
pub struct Local {
    cache: PathBuf,
    report: Reporter,
    /// Locked for a whole call: one generation already uses every core.
    loaded: Mutex<HashMap<String, Model>>,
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

    async fn load(&self, loaded: &mut HashMap<String, Model>, model: &str) -> Result<Model, ModelError> {
        if !loaded.contains_key(model) {
            let ready = async {
                let folder = store::ensure(&self.cache, model, &self.report).await?;
                on_own_thread(move |_| {
                    Ok(if bert::is_in(&folder) {
                        Model::Encoder(Encoder::load(&folder)?.into())
                    } else {
                        Model::Writer(Generator::load(&folder)?.into())
                    })
                })
                .await
            };
            let ready = ready.await.map_err(|error| match error.downcast::<ModelError>() {
                Ok(error) => *error,
                Err(error) => ModelError::Configuration(format!("cannot load local/{model}: {error}")),
            })?;
            loaded.insert(model.to_owned(), ready);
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

    fn embed<'a>(&'a self, model: &'a str, text: &'a str) -> BoxFuture<'a, Result<Embedding, ModelError>> {
        async move {
            let (mut loaded, text) = (self.loaded.lock().await, text.to_owned());
            let Model::Encoder(encoder) = self.load(&mut loaded, model).await? else {
                return Err(ModelError::Configuration("it is not a BERT encoder, so it makes no embeddings".into()));
            };
            let embedded = on_own_thread(move |_| encoder.embed(&text)).await;
            embedded
                .map(|(vector, tokens)| Embedding { vector, tokens: Some(tokens as u64) })
                .map_err(|error| ModelError::Rejected(error.to_string()))
        }
        .boxed()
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
            let Model::Writer(generator) = self.load(&mut loaded, request.model.model()).await? else {
                return Err(ModelError::Configuration("it makes embeddings, and cannot write".into()));
            };
            let request = request.clone();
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
