//! `graph`.

use std::path::Path;

use callboard::Name;

use super::{Exit, Failure, args::GraphFormat, chosen::Chosen, screen};

pub(super) fn print(team: &Path, format: GraphFormat) -> Result<Exit, Failure> {
    let diagram = Chosen::load(team)?.team.diagram([], usize::MAX);
    let label =
        |names: Vec<&Name>| format.quoted(&names.into_iter().map(|name| &**name).collect::<Vec<_>>().join(", "));
    let nodes = diagram.nodes.iter().enumerate().map(|(node, names)| match (format, label(names.iter().collect())) {
        (GraphFormat::Mermaid, label) => format!("  n{node}[{label}]\n"),
        (GraphFormat::Dot, label) => format!("  n{node} [label={label}]\n"),
    });
    let links = diagram.links.iter().map(|((from, to), link)| match (format, label(link.causes.iter().collect())) {
        (GraphFormat::Mermaid, label) => format!("  n{from} -->|{label}| n{to}\n"),
        (GraphFormat::Dot, label) => format!("  n{from} -> n{to} [label={label}]\n"),
    });
    let body: String = nodes.chain(links).collect();
    let text = match format {
        GraphFormat::Mermaid => format!("flowchart TD\n{body}"),
        GraphFormat::Dot => format!("digraph {{\n  node [shape=box, style=rounded]\n{body}}}\n"),
    };
    screen::print(text.as_bytes())?;
    Ok(Exit::Done)
}

impl GraphFormat {
    /// Both languages take a character by its number, so none of a name's is ever syntax.
    fn quoted(self, text: &str) -> String {
        let spelt = text.chars().map(|character| match (character, self) {
            _ if character.is_alphanumeric() || " ,._-".contains(character) => character.into(),
            ('\\', Self::Dot) => r"\\".into(),
            (_, Self::Dot) => format!("&#{};", u32::from(character)),
            (_, Self::Mermaid) => format!("#{};", u32::from(character)),
        });
        format!("\"{}\"", spelt.collect::<String>())
    }
}
