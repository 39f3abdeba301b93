//! The map: its places, and the ways between them.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;

use crate::world::Map;

const WALL: char = '#';
const MOST_TILES_A_SIDE: usize = 256;
const MOST_PLACES: usize = 256;

/// A column and a row.
pub(super) type Tile = (usize, usize);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sign {
    pub(super) name: String,
    /// What others see of someone who is there.
    pub(super) doing: String,
}

#[derive(Debug)]
pub(super) struct Place {
    pub(super) sign: Sign,
    letter: char,
    tiles: Vec<Tile>,
    /// By row and column, the steps that it takes to get there.
    distances: Vec<Vec<usize>>,
}

#[derive(Debug)]
pub(super) struct Layout {
    rows: Vec<Vec<char>>,
    pub(super) places: Vec<Place>,
}

fn beside((x, y): Tile) -> [Tile; 4] {
    [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)]
}

impl Layout {
    pub(super) fn new(rows: &[String], signs: BTreeMap<char, Sign>) -> Result<Self, String> {
        let rows: Vec<Vec<char>> = rows.iter().map(|row| row.chars().collect()).collect();
        if rows.iter().map(Vec::len).chain([rows.len()]).any(|side| side > MOST_TILES_A_SIDE)
            || signs.len() > MOST_PLACES
        {
            return Err(format!("a map is at most {MOST_TILES_A_SIDE} tiles a side, with {MOST_PLACES} places"));
        } else if let Some(stray) =
            rows.iter().flatten().find(|tile| ![WALL, '.'].contains(tile) && !signs.contains_key(tile))
        {
            return Err(format!("the map has `{stray}`, which is not among the `places`"));
        }
        let mut layout = Self { rows, places: Vec::new() };
        for (letter, sign) in signs {
            let place = layout.survey(letter, sign);
            let Some(&(x, y)) = place.tiles.first() else {
                return Err(format!("{} is not on the map", place.sign.name));
            };
            if let Some(first) = layout.places.first().filter(|first| first.distances[y][x] == usize::MAX) {
                return Err(format!("there is no way from {} to {}", first.sign.name, place.sign.name));
            }
            layout.places.push(place);
        }
        Ok(layout)
    }

    fn letter(&self, (x, y): Tile) -> char {
        self.rows.get(y).and_then(|row| row.get(x)).copied().unwrap_or(WALL)
    }

    fn survey(&self, letter: char, sign: Sign) -> Place {
        let all = self.rows.iter().enumerate().flat_map(|(y, row)| (0..row.len()).map(move |x| (x, y)));
        let tiles: Vec<Tile> = all.filter(|tile| self.letter(*tile) == letter).collect();
        let mut distances: Vec<Vec<usize>> = self.rows.iter().map(|row| vec![usize::MAX; row.len()]).collect();
        let mut frontier: VecDeque<(Tile, usize)> = tiles.iter().map(|tile| (*tile, 0)).collect();
        while let Some(((x, y), distance)) = frontier.pop_front() {
            if self.letter((x, y)) != WALL && distances[y][x] == usize::MAX {
                distances[y][x] = distance;
                frontier.extend(beside((x, y)).map(|tile| (tile, distance + 1)));
            }
        }
        Place { sign, letter, tiles, distances }
    }

    pub(super) fn named(&self, name: &str) -> Option<usize> {
        self.places.iter().position(|place| place.sign.name == name)
    }

    pub(super) fn is_in(&self, tile: Tile, place: usize) -> bool {
        self.letter(tile) == self.places[place].letter
    }

    /// One of a place's tiles, picked by `luck`.
    pub(super) fn spot(&self, place: usize, luck: usize) -> Tile {
        self.places[place].tiles[luck % self.places[place].tiles.len()]
    }

    /// Where at most `steps` along the shortest way to `place` lead.
    pub(super) fn walk(&self, from: Tile, place: usize, steps: usize) -> Tile {
        let distance = |&(x, y): &Tile| {
            self.places[place].distances.get(y).and_then(|row| row.get(x)).copied().unwrap_or(usize::MAX)
        };
        (0..steps).fold(from, |here, _| [here].into_iter().chain(beside(here)).min_by_key(distance).unwrap_or(here))
    }

    pub(super) fn map(&self) -> Map {
        let legend = self.places.iter().map(|place| (place.letter, place.sign.name.clone())).collect();
        Map { rows: self.rows.iter().map(String::from_iter).collect(), legend }
    }
}
