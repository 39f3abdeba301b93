//! The `callboard` command, in a folder and an environment of its own.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::Value;
use tempfile::TempDir;

use super::endpoint::{Answer, Call, Endpoint};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_callboard");
pub(crate) const KEY: &str = "sk-test-secret";

pub(crate) struct Desk {
    pub(crate) endpoint: Endpoint,
    /// Added to every command but `check`.
    pub(crate) flags: String,
    pub(crate) variables: Vec<(&'static str, String)>,
    folder: TempDir,
    started: AtomicU32,
}

/// Killed when it is dropped.
pub(crate) struct Process {
    child: Child,
    stem: PathBuf,
}

impl Desk {
    /// `team` is saved as `team.yaml`.
    pub(crate) fn new(team: &str, script: impl Fn(&Call, usize) -> Answer + Send + Sync + 'static) -> Self {
        let desk = Self {
            endpoint: Endpoint::start("127.0.0.1", script),
            flags: String::new(),
            variables: Vec::new(),
            folder: TempDir::new().unwrap(),
            started: AtomicU32::new(0),
        };
        desk.write("team.yaml", team);
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Process {
        let stem = self.path(&format!("process-{}", self.started.fetch_add(1, Ordering::Relaxed)));
        let file = |extension| File::create(stem.with_extension(extension)).unwrap();
        let child =
            command.current_dir(self.path("")).stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn();
        Process { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), stem }
    }

    /// `callboard` with these arguments, after the words of `wrapper` if there are any.
    pub(crate) fn command(&self, wrapper: &[&str], arguments: &str) -> Command {
        let mut words = wrapper.iter().copied().chain([BINARY]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(shlex::split(&format!("{arguments} {}", self.flags)).unwrap());
        let toolchains = ["PATH", "HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"]
            .map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(toolchains.into_iter().flatten()).env("CALLBOARD_HOME", self.path("home"));
        command.env("OPENAI_BASE_URL", &self.endpoint.url).env("OPENAI_API_KEY", KEY).envs(self.variables.clone());
        command
    }

    pub(crate) fn start(&self, arguments: &str) -> Process {
        self.spawn(&mut self.command(&[], arguments))
    }

    /// Runs a command to its end, which must have this status.
    #[track_caller]
    pub(crate) fn expect(&self, status: i32, arguments: &str) -> Process {
        self.start(arguments).exits(status)
    }

    /// A worker whose calls are known by its key.
    pub(crate) fn worker(&self, key: &str, arguments: &str) -> Process {
        self.spawn(self.command(&[], &format!("worker {arguments}")).env("OPENAI_API_KEY", key)).says("ready to serve")
    }

    /// The content of each message after the idea.
    #[track_caller]
    pub(crate) fn said(&self, run: &str) -> Vec<String> {
        self.history(run)[1..].iter().map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    /// The results that a model which [works through](super::endpoint::works_through) tools has answered with.
    #[track_caller]
    pub(crate) fn results(&self, run: &str) -> Vec<String> {
        serde_json::from_str(&self.said(run).pop().unwrap()).unwrap()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap())
            .and_then(|()| fs::write(self.path(name), content))
            .unwrap();
    }

    #[track_caller]
    pub(crate) fn history(&self, run: &str) -> Vec<Value> {
        self.expect(0, &format!("history {run} --json")).events("message")
    }
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, name: &str) {
        signal(self.id(), name);
    }

    #[track_caller]
    pub(crate) fn exits(mut self, status: i32) -> Self {
        let found = super::eventually("a process to end", || self.child.try_wait().unwrap());
        assert_eq!(
            found.code(),
            Some(status),
            "{}{}",
            self.stderr(),
            self.stdout().chars().take(2_000).collect::<String>()
        );
        self
    }

    /// Waits for `words` on standard error.
    #[track_caller]
    pub(crate) fn says(mut self, words: &str) -> Self {
        super::until(words, || self.child.try_wait().unwrap().is_some() || self.stderr().contains(words));
        assert!(self.stderr().contains(words), "expected {words:?} in {:?}", self.stderr());
        self
    }

    pub(crate) fn stdout(&self) -> String {
        fs::read_to_string(self.stem.with_extension("out")).unwrap()
    }

    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(self.stem.with_extension("err")).unwrap()
    }

    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        let output = self.stdout();
        let lines = output
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|event| event["event"] == kind).collect()
    }

    pub(crate) fn event(&self, kind: &str) -> Value {
        super::eventually(kind, || self.events(kind).pop())
    }

    pub(crate) fn run_id(&self) -> String {
        self.event("started")["run"].as_str().unwrap().into()
    }
}

pub(crate) fn signal(process: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {process}")]).status().unwrap().success());
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if let (true, Ok(said)) = (std::thread::panicking(), fs::read_to_string(self.stem.with_extension("err"))) {
            eprintln!("{} said:\n{said}", self.stem.display());
        }
    }
}
