use serde::{Deserialize, Serialize};

use crate::message::Name;

/// A moment in a world, as the console draws it: players round a table, or pieces on a map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scene {
    /// Such as the phase, or the time.
    pub title: String,
    /// Those at the table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<Sitter>,
    /// Only the first scene's is drawn, and it is drawn under all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<Map>,
    /// What is on the map.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<Piece>,
}

/// A player at a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sitter {
    /// Its name.
    pub name: Name,
    /// Such as its card.
    pub note: String,
    /// Whether it has left the game.
    pub out: bool,
    /// Whom it has chosen or voted for.
    pub points_at: Option<Name>,
}

/// Square tiles, a character for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Map {
    /// From the top. `.` is open ground, and `#` is in the way.
    pub rows: Vec<String>,
    /// What each other character stands for.
    #[serde(default)]
    pub legend: std::collections::BTreeMap<char, String>,
}

/// Something on a map: its name, its column and row from 0, and what it is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece(pub Name, pub u16, pub u16, pub String);
