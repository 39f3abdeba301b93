//! A town of generative agents, who perceive, remember, plan their days, talk, reflect and move.
//!
//! The world keeps the clock, walks everyone along their plans and brings neighbours together, with no model. A resident takes
//! a turn only to plan a day or to say a line.

mod layout;
mod mind;
mod world;

use minijinja::{context, value::Serde};
use serde_json::Value;

use crate::Host;

/// How many personas there are, and so how many live in the built-in town.
pub const RESIDENTS: usize = 25;

/// The town's team file. In a town of more than [`RESIDENTS`] the personas repeat, with a number after their names.
#[must_use]
pub fn yaml(residents: usize) -> String {
    let personas: Vec<Value> = serde_json::from_str(include_str!("personas.json")).expect("the personas are valid");
    let numbered = personas.into_iter().cycle().take(residents).enumerate().map(|(place, mut persona)| {
        if place >= RESIDENTS {
            persona["name"] =
                format!("{} {}", persona["name"].as_str().unwrap_or_default(), place / RESIDENTS + 1).into();
        }
        persona
    });
    let values = context! { map => include_str!("map.yaml"), personas => Serde(numbered.collect::<Value>()) };
    minijinja::Environment::new().render_str(include_str!("team.yaml.jinja"), values).expect("the template is valid")
}

pub(super) fn equip(host: Host) -> Host {
    host.world("town", world::Town::new)
        .action("town.perceive", mind::perceive)
        .action("town.reflect", mind::reflect)
        .action("town.decide", mind::decide)
}
