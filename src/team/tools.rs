//! The names of the tools that every host has, and the mistakes in granting tools.

use super::{Action, Known, Role, Severity, problem::hint_or};

use crate::message::Name;

/// Grants all of [`FILE_TOOLS`].
const FILES: &str = "files";
const FILE_TOOLS: [&str; 5] = ["read_file", "list_files", "search_files", "write_file", "edit_file"];
const BUILT_IN_TOOLS: [&str; 11] = [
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

/// A tool that a host brings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostTool<'a> {
    pub(crate) name: &'a str,
    /// The MCP server that has it, whose name grants it too.
    pub(crate) server: Option<&'a str>,
}

impl<'a> HostTool<'a> {
    fn names(self) -> impl Iterator<Item = &'a str> {
        [self.name].into_iter().chain(self.server)
    }

    pub(crate) fn goes_by(self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }
}

/// Whether `list` names `tool`, by itself or as one of the file tools.
pub(crate) fn covers(list: &[Name], tool: &str) -> bool {
    list.iter().any(|name| *name == tool || (*name == FILES && FILE_TOOLS.contains(&tool)))
}

/// "no tool …", with a hint, unless `tool` is built in or on the host.
pub(crate) fn missing_tool<'a>(tool: &str, on_host: impl Iterator<Item = HostTool<'a>>) -> Option<String> {
    let names: Vec<&str> = BUILT_IN_TOOLS.into_iter().chain(on_host.flat_map(HostTool::names)).collect();
    let otherwise = "; if it is an MCP server's, name the servers with --mcp-config";
    (!names.contains(&tool)).then(|| format!("no tool `{tool}`{}", hint_or(tool, names, otherwise)))
}

/// Why tools of these names cannot be offered together.
pub(crate) fn twin_tools<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut seen = std::collections::HashSet::new();
    names
        .find(|name| !seen.insert(*name))
        .map(|twin| format!("two of its tools are named `{twin}`; grant only one of them"))
}

/// Each mistake, with its key and how bad it is.
pub(super) fn flaws(role: &Role, action: &Action, known: &Known<'_>) -> Vec<(&'static str, Severity, String)> {
    let (on_host, severity) = (|| known.tools.0.iter().copied(), known.tools.1);
    let named =
        action.tools.iter().map(|tool| ("tools", tool)).chain(action.confirm.iter().map(|tool| ("confirm", tool)));
    let unknown =
        named.filter_map(|(key, tool)| Some((key, severity, format!("there is {}", missing_tool(tool, on_host())?))));
    let from_host = on_host().filter(|tool| action.hosts_tools().any(|name| tool.goes_by(name))).map(|tool| tool.name);
    let built_in = BUILT_IN_TOOLS.into_iter().filter(|tool| *tool != FILES && covers(&action.tools, tool));
    let twins = twin_tools(built_in.chain(from_host)).map(|why| ("tools", severity, why));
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
    unknown.chain(twins).chain(broken).collect()
}
