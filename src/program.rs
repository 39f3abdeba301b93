//! A helper program that the host is configured with, such as a tool server or a world.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};

use crate::text::excerpt;

/// All that it inherits. No key is among them.
const INHERITED: [&str; 6] = ["HOME", "LANG", "LOGNAME", "PATH", "TMPDIR", "USER"];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Program {
    pub(crate) command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
}

impl Program {
    /// Fills in each `${NAME}`.
    pub(crate) fn expand(&mut self) -> Result<(), String> {
        self.command
            .iter_mut()
            .chain(&mut self.cwd)
            .chain(&mut self.args)
            .chain(self.env.values_mut())
            .try_for_each(expand)
    }

    pub(crate) fn command(&self) -> Option<Command> {
        let mut command = Command::new(self.command.as_ref()?);
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(&self.args).env_clear().envs(inherited).envs(&self.env);
        self.cwd.iter().for_each(|folder| _ = command.current_dir(folder));
        Some(command)
    }
}

/// Reads JSON, with comments and trailing commas forgiven. The error shows `form`, and quotes none of the file's values.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], form: &str) -> Result<T, String> {
    json5::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| {
        let place = error.position().map(|at| format!(" at line {}", at.line + 1)).unwrap_or_default();
        format!(r#"it is not of the form {{"{form}": {{"NAME": {{"command": "…", "args": ["…"]}}}}}}{place}"#)
    })
}

/// Replaces each `${NAME}` by that variable of the environment.
pub(crate) fn expand(value: &mut String) -> Result<(), String> {
    let (mut whole, mut text) = (String::new(), value.as_str());
    while let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        whole.extend([before, &std::env::var(name).map_err(|_| format!("it uses ${{{name}}}, which is not set"))?]);
        text = after;
    }
    *value = whole + text;
    Ok(())
}

/// The last line that a program wrote to standard error, which is usually why it died.
#[derive(Clone, Default)]
pub(crate) struct LastWords(Arc<Mutex<String>>);

impl LastWords {
    /// Gives what is to be the program's standard error, and the thread that reads it to its end.
    pub(crate) fn listen(&self) -> std::io::Result<(std::io::PipeWriter, std::thread::JoinHandle<()>)> {
        let ((errors, writer), last) = (std::io::pipe()?, self.0.clone());
        let read = move || {
            let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
            while (&mut errors).take(4_096).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                if !line.trim_ascii().is_empty() {
                    *last.lock() = format!(" ({})", excerpt(String::from_utf8_lossy(&line).trim(), 300));
                }
                line.clear();
            }
        };
        Ok((writer, std::thread::Builder::new().spawn(read)?))
    }

    /// Gives a program that has ended a moment for its last words to arrive.
    pub(crate) fn await_end(listener: &std::thread::JoinHandle<()>) {
        for _ in (0..200).take_while(|_| !listener.is_finished()) {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

impl std::fmt::Display for LastWords {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.lock())
    }
}
