//! Acting in a world: a player's moves and calls, and the turns of the role that plays the world itself.

mod host;
mod player;
mod table;

pub(super) use host::{READ, read, take_turn};
pub(super) use player::call;
pub(super) use table::Table;
