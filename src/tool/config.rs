//! The usual `mcpServers` file.

use std::{collections::BTreeMap, fmt};

use indexmap::IndexMap;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    message::Name,
    program::{self, Program},
    team,
};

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
    #[serde(flatten)]
    pub(super) program: Program,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) disabled: bool,
    /// The tools that a person must approve, and those that are safe to repeat beside the ones that say so.
    #[serde(deserialize_with = "team::names")]
    pub(super) confirm: Vec<Name>,
    #[serde(deserialize_with = "team::names")]
    pub(super) repeatable: Vec<Name>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// Such a key is not passed over, since its tools would then be called unasked.
fn looks_like_confirm(key: &str) -> bool {
    let key = key.to_lowercase();
    key.contains("confirm") || strsim::damerau_levenshtein(&key, "confirm") <= 1
}

impl McpConfig {
    /// Reads JSON, with comments and trailing commas forgiven. `${NAME}` in a value is a variable of the environment.
    ///
    /// # Errors
    /// With what is wrong, in words that quote none of the file's values.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut config: Self = program::parse(bytes, "mcpServers")?;
        config.servers.retain(|_, server| !server.disabled);
        for (name, server) in &mut config.servers {
            if server.program.command.is_some() == server.url.is_some() {
                return Err(format!("the server `{name}` needs a `command` or a `url`, and not both"));
            }
            if let Some(key) = server.others.keys().find(|key| looks_like_confirm(key)) {
                return Err(format!("the server `{name}` has the key `{key}`; did you mean `confirm`?"));
            }
            server.program.expand()?;
            server.url.iter_mut().chain(server.headers.values_mut()).try_for_each(program::expand)?;
        }
        Ok(config)
    }
}

#[test]
fn a_misspelt_confirm_is_refused_and_another_clients_key_is_not() {
    let with =
        |key: &str| McpConfig::parse(format!("{{mcpServers: {{git: {{command: 'x', {key}: 'reset'}}}}}}").as_bytes());
    assert_eq!(with("confirm").unwrap().servers[0].confirm, ["reset"]);
    for key in ["confrim", "Confirm", "confirm_tools", "comfirm"] {
        assert!(with(key).unwrap_err().contains("did you mean `confirm`?"), "{key}");
    }
    for key in ["config", "autoApprove", "type"] {
        assert!(with(key).unwrap().servers[0].confirm.is_empty(), "{key}");
    }
}
