//! Laying a team's diagram out, from the user downwards.

use callboard::{Diagram, Name};
use serde_json::{Value, json};

const WIDTH: f64 = 360.0;
const ROW: f64 = 48.0;
const NODE: (f64, f64) = (112.0, 26.0);
const ACROSS: usize = 3;

/// Rows of nodes, each below the first that reaches it. What nothing is known to reach comes last.
fn rows(diagram: &Diagram) -> Vec<Vec<usize>> {
    let (mut layers, mut unplaced) = (vec![vec![0]], (1..diagram.nodes.len()).collect::<Vec<_>>());
    while let (Some(above), false) = (layers.last(), unplaced.is_empty()) {
        let is_reached = |to: &mut usize| above.iter().any(|from| diagram.links.contains_key(&(*from, *to)));
        let reached: Vec<usize> = unplaced.extract_if(.., is_reached).collect();
        layers.push(if reached.is_empty() { std::mem::take(&mut unplaced) } else { reached });
    }
    layers.iter().flat_map(|layer| layer.chunks(ACROSS)).map(Into::into).collect()
}

/// `live` is the last complete round of a live run, and the roles at work in the next.
pub(super) fn draw(diagram: &Diagram, live: Option<(u32, &[Name])>) -> Value {
    let (rows, mut centres) = (rows(diagram), vec![(0.0, 0.0); diagram.nodes.len()]);
    for (depth, row) in rows.iter().enumerate() {
        for (place, node) in row.iter().enumerate() {
            let offset = (place as f64 - (row.len() - 1) as f64 / 2.0) * (NODE.0 + 8.0);
            centres[*node] = (WIDTH / 2.0 + offset, 20.0 + depth as f64 * ROW);
        }
    }
    let busy: std::collections::HashSet<&Name> = live.iter().flat_map(|(_, roles)| *roles).collect();
    let nodes = diagram.nodes.iter().zip(&centres).map(|(names, (x, y))| {
        let label = if let [name] = &names[..] { name.to_string() } else { format!("{} roles", names.len()) };
        json!({ "label": label, "first": names[0], "x": x, "y": y, "busy": names.iter().any(|name| busy.contains(name)) })
    });
    let links = diagram.links.iter().map(|(&(from, to), link)| {
        let is_hot = live.is_some_and(|(round, _)| link.last_round >= Some(round));
        json!({ "path": path(centres[from], centres[to]), "causes": link.causes, "used": link.last_round.is_some(), "hot": is_hot })
    });
    let height = 40.0 + (rows.len() - 1) as f64 * ROW + 16.0;
    json!({ "width": WIDTH, "height": height, "node": NODE, "nodes": nodes.collect::<Value>(), "links": links.collect::<Value>() })
}

/// A link to a neighbouring row runs between the two, left of the middle going down and right of it coming back. One that
/// passes rows by goes round them.
fn path((x, y): (f64, f64), (to_x, to_y): (f64, f64)) -> String {
    let (half, rows) = (NODE.1 / 2.0, (to_y - y) / ROW);
    if rows == 0.0 {
        let (y, dip) = (y + half, y + half + 24.0);
        format!("M{} {y}C{} {dip} {} {dip} {} {y}", x + 34.0, x + 34.0, to_x + 18.0, to_x + 18.0)
    } else if rows.abs() == 1.0 {
        let (shift, middle) = (if rows > 0.0 { 0.0 } else { 26.0 }, f64::midpoint(y, to_y));
        let (x, y, to_x, to_y) = (x + shift, y + half * rows, to_x + shift, to_y - half * rows);
        format!("M{x} {y}C{x} {middle} {to_x} {middle} {to_x} {to_y}")
    } else {
        let side = if x + to_x == WIDTH { -rows.signum() } else { (x + to_x - WIDTH).signum() };
        let (x, to_x) = (x + side * NODE.0 / 2.0, to_x + side * NODE.0 / 2.0);
        let bend = (side * (side * x).max(side * to_x) + side * 18.0 * rows.abs()).clamp(0.0, WIDTH);
        format!("M{x} {y}C{bend} {y} {bend} {to_y} {to_x} {to_y}")
    }
}
