//! Runs through the Rust API, on a scripted model.

use std::{path::PathBuf, sync::Arc};

use callboard::{
    Host, Options, Price, RunRef, Runtime, Summary, Team, TeamFile, Usd,
    model::{ModelError, ModelRequest, Scripted},
};
use parking_lot::Mutex;
use tempfile::TempDir;

pub(crate) struct Bench {
    pub(crate) runtime: Runtime,
    /// The prompt of each call that was answered.
    prompts: Arc<Mutex<Vec<String>>>,
    folder: TempDir,
}

pub(crate) fn team(yaml: &str) -> Team {
    TeamFile::parse("team.yaml", yaml.as_bytes()).unwrap().team
}

pub(crate) fn echo(request: &ModelRequest) -> Result<String, ModelError> {
    Ok(format!("<{}>", request.prompt))
}

impl Bench {
    pub(crate) fn new(
        host: Host,
        script: impl Fn(&ModelRequest) -> Result<String, ModelError> + Send + Sync + 'static,
    ) -> Self {
        let (folder, prompts) = (TempDir::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let log = prompts.clone();
        let logged = move |request: &ModelRequest| script(request).inspect(|_| log.lock().push(request.prompt.clone()));
        let runtime =
            Runtime::embedded(host.state_folder(folder.path().join("state")).provider("script", Scripted(logged)))
                .unwrap();
        Self { runtime, prompts, folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn options(&self, out: &str) -> Options {
        Options { out: Some(self.path(out)), model: Some("script/m".parse().unwrap()), ..Options::default() }
    }

    pub(crate) fn at(&self, out: &str) -> RunRef {
        RunRef::Folder(self.path(out))
    }

    /// Runs `team` into `out`, at a dollar for a million tokens.
    pub(crate) async fn run(&self, team: Team) -> Summary {
        let team = team.price("script/m".parse().unwrap(), Price::new(Usd::dollars(1), Usd::dollars(1)));
        self.runtime.run(team, "idea", self.options("out")).await.unwrap().finish().await.unwrap()
    }

    pub(crate) async fn resume(&self, options: Options) -> Summary {
        self.runtime.resume(self.at("out"), options).await.unwrap().finish().await.unwrap()
    }

    /// The content of each message after the idea.
    pub(crate) async fn said(&self, out: &str) -> Vec<String> {
        self.runtime
            .history(self.at(out))
            .await
            .unwrap()
            .iter()
            .skip(1)
            .map(|message| message.content.to_string())
            .collect()
    }

    pub(crate) fn file(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    /// The prompts since this was last asked, sorted.
    pub(crate) fn take_prompts(&self) -> Vec<String> {
        let mut prompts = std::mem::take(&mut *self.prompts.lock());
        prompts.sort();
        prompts
    }
}
