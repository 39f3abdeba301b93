//! A world in another process, which reads requests and writes answers as lines of JSON. `proto/worlds.md` has them.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use indexmap::IndexMap;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Call, Narration, Opener, Setup, Transition, View, World, WorldError};
use crate::{
    message::{MAX_DEPTH, MAX_TEXT, Name},
    program::{self, LastWords, Program},
    sandbox::end_group,
    text::{excerpt, nests_beyond},
};

const PROTOCOL: u32 = 1;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

/// The worlds that a host runs as programs. It may hold secrets, and never prints them.
#[derive(Clone, Deserialize)]
pub struct WorldConfig {
    worlds: IndexMap<Name, Entry>,
}

#[derive(Clone, Deserialize)]
struct Entry {
    #[serde(flatten)]
    program: Program,
    /// For each answer.
    #[serde(default = "usual_timeout")]
    timeout_s: f64,
}

fn usual_timeout() -> f64 {
    60.0
}

impl fmt::Debug for WorldConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.worlds.keys()).finish()
    }
}

impl WorldConfig {
    /// Reads `{"worlds": {"NAME": {"command": …}}}`, as [`McpConfig::parse`](crate::McpConfig::parse) reads servers.
    ///
    /// # Errors
    /// With what is wrong, in words that quote none of the file's values.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut config: Self = program::parse(bytes, "worlds")?;
        for (name, Entry { program, timeout_s }) in &mut config.worlds {
            if program.command.is_none() {
                return Err(format!("the world `{name}` needs a `command`"));
            } else if !(*timeout_s > 0.0 && *timeout_s <= 86_400.0) {
                return Err(format!("the `timeout_s` of `{name}` is more than 0, and at most a day"));
            }
            program.expand()?;
        }
        Ok(config)
    }

    pub(crate) fn openers(self) -> impl Iterator<Item = (Name, Opener)> {
        let opener = |entry: Entry| -> Opener { Arc::new(move |setup| Ok(Box::new(Process::open(&entry, setup)?))) };
        self.worlds.into_iter().map(move |(name, entry)| (name, opener(entry)))
    }
}

/// What a world says of itself.
#[derive(Default, Deserialize)]
struct Opened {
    protocol: u32,
    rewinds: Option<bool>,
    #[serde(default)]
    calls: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Ok(Value),
    Refused(String),
    Error(String),
}

/// The world's processes. Their group's leader only waits for a pipe from this process to close, and then ends the
/// group, so not even `kill -9` leaves a world running.
struct Group(Vec<Child>);

impl Drop for Group {
    fn drop(&mut self) {
        end_group(self.0[0].id());
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

struct Process {
    group: Group,
    requests: mpsc::Sender<String>,
    answers: mpsc::Receiver<Vec<u8>>,
    last_words: (LastWords, JoinHandle<()>),
    timeout: Duration,
    opened: Opened,
}

impl Process {
    fn open(entry: &Entry, setup: &Setup) -> Result<Self, WorldError> {
        let name = entry.program.command.as_deref().unwrap_or_default();
        let mut world =
            Self::start(entry).map_err(|error| WorldError::Broken(format!("cannot run `{name}`: {error}")))?;
        let Setup { players, settings, idea } = setup;
        world.opened = world.ask(
            &json!({ "op": "open", "protocol": PROTOCOL, "players": players, "settings": settings, "idea": idea }),
        )?;
        match world.opened.protocol {
            PROTOCOL => Ok(world),
            other => {
                Err(WorldError::Broken(format!("it speaks protocol {other}, and this callboard speaks {PROTOCOL}")))
            }
        }
    }

    fn start(entry: &Entry) -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read line; kill -s KILL 0"]).env_clear().process_group(0);
        let mut group = Group(vec![leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?]);
        let (last_words, (their_input, mut input), (output, their_output)) =
            (LastWords::default(), io::pipe()?, io::pipe()?);
        let ((errors, listener), mut command) =
            (last_words.listen()?, entry.program.command().ok_or(io::ErrorKind::NotFound)?);
        command.process_group(group.0[0].id() as i32).stdin(their_input).stdout(their_output).stderr(errors);
        group.0.push(command.spawn()?);

        // On a thread, since a world that hangs can block a write as well as a read.
        let ((requests, asked), (answered, answers)) = (mpsc::channel::<String>(), mpsc::channel());
        let mut output = BufReader::new(output);
        std::thread::Builder::new().name("world".into()).spawn(move || {
            for request in asked {
                let mut line = Vec::new();
                // One that has stopped reading may still have said why.
                let _ = input.write_all(request.as_bytes());
                let _ = (&mut output).take(MAX_TEXT as u64 + 1).read_until(b'\n', &mut line);
                let _ = answered.send(line);
            }
        })?;
        let timeout = Duration::from_secs_f64(entry.timeout_s);
        Ok(Self { group, requests, answers, last_words: (last_words, listener), timeout, opened: Opened::default() })
    }

    /// Empty if the program has ended. What it started is ended with it, since that may hold its output open.
    fn next_line(&mut self) -> Option<Vec<u8>> {
        let deadline = Instant::now() + self.timeout;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if let Ok(line) = self.answers.recv_timeout(left.min(LOOK_INTERVAL)) {
                return Some(line);
            }
            if let [leader, program] = &mut self.group.0[..]
                && matches!(program.try_wait(), Ok(Some(_)))
            {
                end_group(leader.id());
            }
        }
        None
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T, WorldError> {
        let (op, _) = (request["op"].as_str().unwrap_or_default(), self.requests.send(format!("{request}\n")));
        let broken = |what: String| WorldError::Broken(format!("asked to `{op}`, {what}"));
        let silent = format!("it gave no answer within {} s, which is its `timeout_s`", self.timeout.as_secs_f64());
        let line = self.next_line().ok_or_else(|| broken(silent))?;
        if line.is_empty() {
            LastWords::await_end(&self.last_words.1);
            return Err(broken(format!("its program ended{}", self.last_words.0)));
        } else if line.len() > MAX_TEXT {
            return Err(broken(format!("it printed a line of more than {} MiB", MAX_TEXT >> 20)));
        }
        let rubbish = |why: &dyn fmt::Display| {
            let (line, why) = (excerpt(String::from_utf8_lossy(&line).trim(), 200), excerpt(&why.to_string(), 200));
            broken(format!("it printed {line:?}, which is no answer: {why}"))
        };
        match serde_json::from_slice(&line).map_err(|error| rubbish(&error))? {
            // The journal wraps it in a few more levels.
            Answer::Ok(value) if nests_beyond(&value, MAX_DEPTH / 2) => Err(rubbish(&"it nests too deeply")),
            Answer::Ok(value) => serde_json::from_value(value).map_err(|error| rubbish(&error)),
            Answer::Refused(why) => Err(WorldError::Refused(excerpt(&why, 2_000))),
            Answer::Error(why) => Err(broken(format!("it failed: {}", excerpt(&why, 2_000)))),
        }
    }
}

impl World for Process {
    fn reset(&mut self, seed: u64) -> Result<(), WorldError> {
        self.ask::<Value>(&json!({ "op": "reset", "seed": seed })).map(drop)
    }

    fn turn(&mut self) -> Result<Vec<Name>, WorldError> {
        self.ask(&json!({ "op": "turn" }))
    }

    fn observe(&mut self, role: &str) -> Result<View, WorldError> {
        self.ask(&json!({ "op": "observe", "role": role }))
    }

    fn step(&mut self, role: &str, action: &Value) -> Result<Transition, WorldError> {
        self.ask(&json!({ "op": "step", "role": role, "action": action }))
    }

    fn calls(&self) -> Vec<Call> {
        self.opened.calls.clone()
    }

    fn call(&mut self, role: &str, name: &str, arguments: &Value) -> Result<Value, WorldError> {
        self.ask(&json!({ "op": "call", "role": role, "name": name, "arguments": arguments }))
    }

    fn narrate(&mut self) -> Result<Narration, WorldError> {
        self.ask::<Option<Narration>>(&json!({ "op": "narrate" })).map(Option::unwrap_or_default)
    }

    fn rewinds(&self) -> bool {
        self.opened.rewinds.unwrap_or(true)
    }

    /// All is recorded by now, so a failure changes nothing.
    fn close(&mut self) {
        self.timeout = self.timeout.min(CLOSE_PATIENCE);
        let _ = self.ask::<Value>(&json!({ "op": "close" }));
    }
}
