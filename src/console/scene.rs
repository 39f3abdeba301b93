//! Where each thing in a world's scene is drawn.

use std::collections::{BTreeMap, HashMap};

use callboard::{
    Chronicle,
    world::{Map, Piece, Scene},
};
use serde::Deserialize;
use serde_json::{Value, json};

const TABLE_RADIUS: (f64, f64) = (190.0, 130.0);
/// How much of the way between two sitters an arrow leaves free at each end.
const ARROW_GAP: f64 = 34.0;

pub(super) fn draw(chronicle: &Chronicle, place: usize) -> Option<Value> {
    let read = |place| Scene::deserialize(chronicle.scenes().nth(place)?).ok();
    let (scene, map) = (read(place)?, read(0)?.map);
    Some(
        json!({ "title": scene.title, "table": table(&scene), "map": map.as_ref().map(ground), "pieces": pieces(&scene.pieces) }),
    )
}

fn table(scene: &Scene) -> Value {
    let at = |place: usize| {
        let (sine, cosine) = (std::f64::consts::TAU * place as f64 / scene.table.len() as f64).sin_cos();
        ((TABLE_RADIUS.0 * sine).round(), (-TABLE_RADIUS.1 * cosine).round())
    };
    let seats = scene.table.iter().enumerate().map(|(place, sitter)| {
        let target = scene.table.iter().position(|other| Some(&other.name) == sitter.points_at.as_ref());
        let arrow = target.filter(|target| *target != place).map(|target| {
            let ((x, y), (to_x, to_y)) = (at(place), at(target));
            let part = ARROW_GAP / (to_x - x).hypot(to_y - y).max(1.0);
            let (dx, dy) = ((to_x - x) * part, (to_y - y) * part);
            format!("M{:.0} {:.0}L{:.0} {:.0}", x + dx, y + dy, to_x - dx, to_y - dy)
        });
        json!({ "sitter": sitter, "at": at(place), "arrow": arrow })
    });
    seats.collect()
}

/// One path for each kind of tile, and a label on the first tile of each that has a name.
fn ground(map: &Map) -> Value {
    let mut areas: BTreeMap<char, ((usize, usize), String)> = BTreeMap::new();
    for (y, row) in map.rows.iter().enumerate() {
        for (x, tile) in row.chars().enumerate().filter(|(_, tile)| *tile != '.') {
            areas.entry(tile).or_insert_with(|| ((x, y), String::new())).1 += &format!("M{x} {y}h1v1h-1z");
        }
    }
    let areas =
        areas.into_iter().map(|(tile, (at, path))| json!({ "name": map.legend.get(&tile), "at": at, "path": path }));
    let width = map.rows.iter().map(|row| row.chars().count()).max().unwrap_or(0);
    json!({ "width": width, "height": map.rows.len(), "areas": areas.collect::<Value>() })
}

/// Those that share a tile are set a little apart.
fn pieces(pieces: &[Piece]) -> Value {
    let mut crowds: HashMap<(u16, u16), u32> = HashMap::new();
    let piece = |Piece(name, x, y, note): &Piece| {
        let earlier = crowds.entry((*x, *y)).and_modify(|count| *count += 1).or_default();
        let shift = f64::from(*earlier % 4) / 5.0;
        json!({ "name": name, "note": note, "at": [f64::from(*x) + 0.5 + shift, f64::from(*y) + 0.5 + shift] })
    };
    pieces.iter().map(piece).collect()
}
