//! The usual `mcpServers` file.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use crate::message::Name;

/// MCP servers, as a host is configured with them. It may hold secrets, and never prints them.
#[derive(Clone, Deserialize)]
pub struct McpConfig {
    #[serde(rename = "mcpServers", alias = "servers")]
    pub(super) servers: IndexMap<Name, Server>,
}

impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.servers.keys()).finish()
    }
}

/// Other clients' keys are passed over, so that one file serves them all.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Server {
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: Option<PathBuf>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) disabled: bool,
    /// The tools that a person must approve, and those that are safe to repeat beside the ones that say so.
    pub(super) confirm: Vec<String>,
    pub(super) repeatable: Vec<String>,
}

impl McpConfig {
    /// Reads JSON, with comments and trailing commas forgiven. `${NAME}` in a value is a variable of the environment.
    ///
    /// # Errors
    /// With what is wrong, in words that quote none of the file's values.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut config: Self = json5::from_str(&text).map_err(|error| {
            let place = error.position().map(|at| format!(" at line {}", at.line + 1)).unwrap_or_default();
            format!(r#"it is not of the form {{"mcpServers": {{"NAME": {{"command": "…", "args": ["…"]}}}}}}{place}"#)
        })?;
        config.servers.retain(|_, server| !server.disabled);
        for (name, server) in &mut config.servers {
            if server.command.is_some() == server.url.is_some() {
                return Err(format!("the server `{name}` needs a `command` or a `url`, and not both"));
            }
            let Server { command, args, env, url, headers, .. } = server;
            for value in command.iter_mut().chain(args).chain(env.values_mut()).chain(url).chain(headers.values_mut()) {
                *value = expanded(value)?;
            }
        }
        Ok(config)
    }
}

fn expanded(mut text: &str) -> Result<String, String> {
    let mut whole = String::new();
    while let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        whole.extend([before, &std::env::var(name).map_err(|_| format!("it uses ${{{name}}}, which is not set"))?]);
        text = after;
    }
    Ok(whole + text)
}
