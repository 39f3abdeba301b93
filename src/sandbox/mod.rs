//! Running a command that nobody has read, in a throwaway copy of the run's files.

mod changes;
mod copy;
#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(target_os = "linux"))]
#[path = "seatbelt.rs"]
mod platform;
mod supervise;
mod toolchain;

pub(crate) use supervise::end_group;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use self::changes::Changes;
use crate::protocol::{Digest, FilePath};

/// Installing may compile, and download a great deal.
const SETUP_TIMEOUT: Duration = Duration::from_secs(900);

/// A program and its arguments, for [`Context::run`](crate::Context::run). No shell reads them.
#[derive(Clone, Debug, Serialize)]
pub struct Command {
    pub(crate) words: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) setup: Option<Setup>,
    pub(crate) files: BTreeMap<String, String>,
    /// Whether the files that it changes become the run's.
    pub(crate) keeps_changes: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Setup {
    pub(crate) words: Vec<String>,
    inputs: Vec<String>,
}

/// What came of a command, whatever its status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandOutput {
    /// As a shell reports it: 127 if there is no such program, and 128 more than a signal that ended it.
    pub exit_code: i32,
    /// At most 1 MiB. Of more, the start and the end are kept.
    pub stdout: String,
    /// The same.
    pub stderr: String,
    /// Whether it was ended for taking too long.
    pub timed_out: bool,
    /// What it did to its copy, where that is to be kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changes: Option<Changes>,
}

impl CommandOutput {
    /// What it printed, and how it ended.
    pub(crate) fn in_words(&self) -> String {
        let ending =
            if self.timed_out { "It timed out.".into() } else { format!("It exited with status {}.", self.exit_code) };
        let parts = [self.stdout.trim_end(), self.stderr.trim_end(), &ending];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl Command {
    /// The first word is the program, which is looked for on `PATH`.
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            timeout: None,
            setup: None,
            files: BTreeMap::new(),
            keeps_changes: false,
        }
    }

    /// Sets when it is ended, where the action has no `timeout_s`. The default is a minute.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Puts a file into its copy, in place of the run's if that has one. The run's files stay as they are.
    #[must_use]
    pub fn with_file(mut self, path: &str, content: &str) -> Self {
        self.files.insert(path.into(), content.into());
        self
    }

    /// Has `setup` install what it needs first, with the network, on a host that allows that.
    ///
    /// What the set-up leaves is kept on the worker, and used again while the files at `inputs` stay the same. If it
    /// fails, its output stands for the command's.
    #[must_use]
    pub fn after_setup(self, setup: Self, inputs: Vec<String>) -> Self {
        Self { setup: Some(Setup { words: setup.words, inputs }), ..self }
    }
}

/// What a host lets commands do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sandbox {
    pub(crate) unconfined: bool,
    pub(crate) installs: bool,
    /// Where set-ups are kept.
    pub(crate) cache: PathBuf,
}

/// All that a confined command can reach.
struct Cell<'a> {
    /// Holds its working folder and its home. The only place that it can change.
    own: &'a Path,
    readable: Vec<PathBuf>,
    network: bool,
}

impl Sandbox {
    /// Why commands cannot be run here.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let missing = if self.unconfined { None } else { platform::missing() };
        missing.map(|what| {
            format!("commands cannot be confined here, as {what}; --no-sandbox runs them with all your rights")
        })
    }

    /// Blocks until the command and all that it started have ended.
    pub(crate) fn run(
        &self,
        command: &Command,
        timeout: Duration,
        files: &[(FilePath, Bytes)],
    ) -> io::Result<CommandOutput> {
        let scratch = copy::Scratch::new()?;
        let mut readable = toolchain::readable();
        if let Some(setup) = &command.setup {
            let installed = match self.install(setup, files)? {
                Ok(installed) => installed,
                Err(failure) => return Ok(failure),
            };
            copy::tree(&installed, scratch.path())?;
            // Installers write their own folder's path into scripts.
            readable.push(installed);
        }
        copy::lay_out(scratch.path(), files)?;
        let output = self.execute(&command.words, timeout, &Cell { own: scratch.path(), readable, network: false })?;
        Ok(CommandOutput { changes: command.keeps_changes.then(|| Changes::in_copy(scratch.path(), files)), ..output })
    }

    /// The folder with what the set-up left, or its output if it failed.
    fn install(&self, setup: &Setup, files: &[(FilePath, Bytes)]) -> io::Result<Result<PathBuf, CommandOutput>> {
        let inputs: Vec<_> = files
            .iter()
            .filter(|(path, _)| setup.inputs.is_empty() || setup.inputs.iter().any(|input| **input == **path))
            .collect();
        fs::create_dir_all(&self.cache)?;
        let folder = self.cache.canonicalize()?.join(Digest::of(&(&setup.words, inputs)).to_string());
        let (lock, done) = (File::create(folder.with_extension("lock"))?, folder.with_extension("done"));
        lock.lock()?;
        if !(done.exists() && folder.exists()) {
            copy::remove(&folder);
            copy::lay_out(&folder, files)?;
            let output = self.execute(
                &setup.words,
                SETUP_TIMEOUT,
                &Cell { own: &folder, readable: toolchain::readable(), network: true },
            )?;
            if output.exit_code != 0 {
                copy::remove(&folder);
                return Ok(Err(output));
            }
            copy::take_out(&folder, files)?;
            File::create(done)?;
        }
        Ok(Ok(folder))
    }

    fn execute(&self, words: &[String], timeout: Duration, cell: &Cell<'_>) -> io::Result<CommandOutput> {
        let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let work = cell.own.join(copy::WORK);
        let mut process =
            if self.unconfined { std::process::Command::new(program) } else { platform::confined(program, cell)? };
        process.args(arguments).current_dir(&work).env_clear().envs(toolchain::environment(cell));
        let mut output = supervise::run(process, program, timeout)?;
        // The copy's place differs from one try to the next, and means nothing to whoever reads this.
        for text in [&mut output.stdout, &mut output.stderr] {
            *text = text.replace(&*work.to_string_lossy(), ".");
        }
        Ok(output)
    }
}
