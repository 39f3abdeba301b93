//! The names of the tools that every host has, and the mistakes in granting tools.

use super::{Action, Known, Role, Severity, problem::hint_or};

use crate::message::Name;

/// Grants all of [`FILE_TOOLS`].
pub(crate) const FILES: &str = "files";
pub(crate) const FILE_TOOLS: [&str; 5] = ["read_file", "list_files", "search_files", "write_file", "edit_file"];
pub(crate) const BUILT_IN_TOOLS: [&str; 11] = [
    FILES,
    "read_file",
    "list_files",
    "search_files",
    "write_file",
    "edit_file",
    "shell",
    "send_message",
    "ask_user",
    "remember",
    "recall",
];

impl Action {
    /// The tools that it is granted and that are not built in.
    pub(crate) fn hosts_tools(&self) -> impl Iterator<Item = &Name> {
        self.tools.iter().filter(|name| !BUILT_IN_TOOLS.contains(&&***name))
    }
}

/// Each mistake, with its key and how bad it is.
pub(super) fn flaws(role: &Role, action: &Action, known: &Known<'_>) -> Vec<(&'static str, Severity, String)> {
    let names = || BUILT_IN_TOOLS.into_iter().chain(known.tools.0.iter().copied());
    let named =
        action.tools.iter().map(|tool| ("tools", tool)).chain(action.confirm.iter().map(|tool| ("confirm", tool)));
    let unknown = named.filter(|(_, tool)| !names().any(|name| **tool == name)).map(|(key, tool)| {
        let hint = hint_or(tool, names(), "; if it is an MCP server's, name the servers with --mcp-config");
        (key, known.tools.1, format!("there is no tool `{tool}`{hint}"))
    });
    let (has_tools, is_code) = (!action.tools.is_empty(), action.uses.is_some());
    let (has_templates, needs_memory) = (action.recall.is_some() || action.remember.is_some(), ["remember", "recall"]);
    let remembers = has_templates || action.tools.iter().any(|tool| needs_memory.contains(&&**tool));
    let rules = [
        (
            "tools",
            has_tools && !is_code && action.prompt.is_none(),
            "`tools` are for a model, so they go with a `prompt`",
        ),
        ("tools", has_tools && action.guest_code().is_some(), "`tools` are not offered to code in another language"),
        ("confirm", !has_tools && !action.confirm.is_empty(), "`confirm` is about `tools`, and there are none"),
        ("max_steps", !has_tools && action.max_steps.is_some(), "`max_steps` is about `tools`, and there are none"),
        ("name", remembers && role.memory.is_none(), "it recalls or remembers, and its role has no `memory`"),
        ("uses", is_code && has_templates, "its code recalls and remembers, so it takes no `recall` or `remember`"),
    ];
    let broken = rules
        .into_iter()
        .filter(|(_, is_broken, _)| *is_broken)
        .map(|(key, _, why)| (key, Severity::Error, why.into()));
    unknown.chain(broken).collect()
}
