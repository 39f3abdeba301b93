//! The built-in teams, by name.

use crate::{Team, TeamFile, company::Staffing};

/// Their names.
pub const NAMES: [&str; 2] = ["company", "leader"];

/// A built-in team as a file, with its prompts.
#[must_use]
pub fn yaml(name: &str) -> Option<String> {
    match name {
        "company" => Staffing::default().yaml().ok(),
        "leader" => Some(include_str!("leader.yaml").into()),
        _ => None,
    }
}

/// A built-in team. The company needs a host that is [equipped](crate::company::equip) for it.
#[must_use]
pub fn named(name: &str) -> Option<Team> {
    Some(TeamFile::parse(name, yaml(name)?.as_bytes()).expect("the built-in teams are valid").team)
}
