//! Running a command on the run's files, as a recorded step.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt};

use super::{
    ActionError, Context,
    error::Trouble,
    work::{lost_task, stale},
};
use crate::{
    protocol::{Digest, Ending, FilePath, Reason},
    sandbox::{Command, CommandOutput},
    telemetry::spans,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const FETCHES_AT_ONCE: usize = 64;

impl Context {
    /// Runs a command in the sandbox, in a copy of the files that this work sees, which is then discarded.
    ///
    /// # Errors
    /// When this host cannot confine it, or does not allow its set-up. A command that fails is no error.
    pub async fn run(&self, command: Command) -> Result<CommandOutput, ActionError> {
        let own = self.action().and_then(|action| action.timeout_s).map(Duration::from_secs_f64);
        let timeout = own.or(command.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let manifest = self.manifest().await?;
        let request = ("command", Digest::of(&(&command, timeout, &manifest)).to_string());
        self.step(&request, self.clone().execute(command, timeout, manifest)).await
    }

    async fn execute(
        self,
        command: Command,
        timeout: Duration,
        manifest: BTreeMap<FilePath, Digest>,
    ) -> Result<CommandOutput, ActionError> {
        let toolkit = Arc::clone(&self.work.stage.toolkit);
        let forbidden = command.setup.as_ref().filter(|_| !toolkit.sandbox.installs).map(|setup| {
            let words = shlex::try_join(setup.words.iter().map(String::as_str)).unwrap_or_default();
            format!("the project needs the network to run `{words}`; allow that with --allow-install, on the process that takes the turns")
        });
        if let Some(obstacle) = toolkit.sandbox.obstacle().or(forbidden) {
            return Err(ActionError(Trouble::Halted(Ending::because(Reason::Configuration, obstacle))));
        }
        let fetch = |path: FilePath| {
            let context = self.clone();
            async move { context.fetch(path.clone()).await?.map(|content| (path, content)).ok_or_else(stale) }
        };
        let mut files: Vec<_> =
            futures::stream::iter(manifest.into_keys()).map(fetch).buffered(FETCHES_AT_ONCE).try_collect().await?;
        for (path, content) in &command.files {
            let path = FilePath::new(path).map_err(ActionError::new)?;
            files.retain(|(other, _)| *other != path);
            files.push((path, content.clone().into()));
        }
        let span = self.work.tracer().command(&self.span, command.words.first().map_or("", String::as_str));
        let output = tokio::task::spawn_blocking(move || toolkit.sandbox.run(&command, timeout, &files))
            .await
            .map_err(lost_task)?;
        match &output {
            Ok(output) => spans::exited(&span, output.exit_code.into(), output.timed_out),
            Err(error) => spans::failed(&span, "not_run", error),
        }
        output.map_err(|error| ActionError::blameless(format!("cannot run its command: {error}")))
    }
}
