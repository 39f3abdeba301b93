//! The built-in teams, by name.

#[cfg(feature = "worlds")]
pub mod town;
#[cfg(feature = "worlds")]
pub mod werewolf;

use crate::{Host, Team, TeamFile, company, lab};

/// Their names.
pub const NAMES: &[&str] = &[
    "company",
    "leader",
    "atom",
    #[cfg(feature = "worlds")]
    "werewolf",
    #[cfg(feature = "worlds")]
    "town",
];

/// A built-in team as a file, with its prompts.
#[must_use]
pub fn yaml(name: &str) -> Option<String> {
    match name {
        "company" => company::Staffing::default().yaml().ok(),
        "leader" => Some(include_str!("leader.yaml").into()),
        "atom" => Some(include_str!("atom.yaml").into()),
        #[cfg(feature = "worlds")]
        "werewolf" => Some(include_str!("werewolf/team.yaml").into()),
        #[cfg(feature = "worlds")]
        "town" => Some(town::yaml(town::RESIDENTS)),
        _ => None,
    }
}

/// A built-in team. Its turns need a host that is [equipped](equip) for them.
#[must_use]
pub fn named(name: &str) -> Option<Team> {
    Some(TeamFile::parse(name, yaml(name)?.as_bytes()).expect("the built-in teams are valid").team)
}

/// Registers the code and the worlds of all the built-in teams, and of the [lab].
#[must_use]
pub fn equip(host: Host) -> Host {
    #[cfg(feature = "worlds")]
    let host = town::equip(host).world("werewolf", werewolf::Werewolf::new);
    company::equip(lab::equip(host))
}
