//! The town's clock, and all that happens without anybody deciding it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::layout::{Layout, Sign, Tile};
use crate::{
    Name,
    world::{Narration, Piece, Scene, Setup, Transition, View, World, WorldError},
};

/// Times are in minutes since the first midnight.
pub(super) const DAY: u32 = 24 * 60;
const WAKING: (u32, u32) = (6 * 60, 22 * 60);
const TICK: u32 = 10;
const STEPS_A_TICK: usize = 20;
/// A resident notices the nearest few within so many tiles, unless it has noticed the same just lately.
const SIGHT: isize = 4;
const ATTENTION: usize = 3;
const RETENTION: usize = 8;
/// How many events wait for a resident's next turn. The oldest sights make room.
const MOST_EVENTS: usize = 12;
const MOST_LINES: usize = 16;
const BETWEEN_TALKS: u32 = 130;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    days: u32,
    #[serde(default)]
    news: Option<String>,
    map: Vec<String>,
    places: BTreeMap<char, Sign>,
    residents: HashMap<String, Address>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Address {
    home: String,
    work: String,
}

/// What a resident is told, beside the words.
#[derive(Serialize, Deserialize)]
pub(super) struct Situation {
    pub(super) minute: u32,
    /// What it has seen and heard since it last planned or began to talk.
    pub(super) events: Vec<String>,
    /// In a talk.
    pub(super) partner: Option<Name>,
    /// What it might be reminded by.
    pub(super) cue: String,
}

#[derive(Deserialize)]
struct Entry {
    /// `HH:MM`, so that times compare as text.
    at: String,
    place: String,
    doing: String,
}

#[derive(Default)]
struct Resident {
    name: Name,
    home: usize,
    work: usize,
    tile: Tile,
    /// The place that it has reached.
    place: Option<usize>,
    /// Today's, once it is made.
    plan: Option<Vec<Entry>>,
    heard: Vec<String>,
    sights: VecDeque<String>,
    noticed: VecDeque<(usize, usize)>,
    free_at: u32,
}

struct Talk {
    listener: usize,
    lines: Vec<String>,
}

pub(super) struct Town {
    layout: Layout,
    days: u32,
    news: Option<String>,
    numbers: HashMap<Name, usize>,
    residents: Vec<Resident>,
    seed: u64,
    minute: u32,
    /// By who speaks next. The clock stands while there are any.
    talks: BTreeMap<usize, Talk>,
    talked: usize,
    narration: Narration,
}

fn clock(minute: u32) -> String {
    format!("{:02}:{:02}", minute % DAY / 60, minute % 60)
}

impl Town {
    pub(super) fn new(setup: &Setup) -> Result<Self, WorldError> {
        let wrong = |why: String| WorldError::Broken(format!("in `with`, {why}"));
        let settings = Settings::deserialize(&setup.settings).map_err(|error| wrong(error.to_string()))?;
        if !(1..=365).contains(&settings.days) {
            return Err(wrong("`days` goes from 1 to 365".into()));
        }
        let layout = Layout::new(&settings.map, settings.places).map_err(wrong)?;
        let resident = |name: &Name| {
            let address =
                settings.residents.get(&**name).ok_or_else(|| format!("{name} is not among the `residents`"))?;
            let place = |place: &str| {
                layout.named(place).ok_or_else(|| format!("{name}'s `{place}` is not among the `places`"))
            };
            Ok(Resident {
                name: name.clone(),
                home: place(&address.home)?,
                work: place(&address.work)?,
                ..Resident::default()
            })
        };
        Ok(Self {
            residents: setup.players.iter().map(resident).collect::<Result<_, _>>().map_err(wrong)?,
            numbers: setup.players.iter().cloned().zip(0..).collect(),
            news: setup.idea.as_deref().map(Into::into).or(settings.news),
            days: settings.days,
            layout,
            seed: 0,
            minute: 0,
            talks: BTreeMap::new(),
            talked: 0,
            narration: Narration::default(),
        })
    }

    fn number(&self, role: &str) -> Result<usize, WorldError> {
        self.numbers.get(role).copied().ok_or_else(|| WorldError::Refused(format!("{role} does not live here")))
    }

    fn luck(&self, resident: usize) -> usize {
        let hash = blake3::hash(format!("{} {resident} {}", self.seed, self.minute / 60).as_bytes());
        usize::from(u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]]))
    }

    fn time(&self) -> String {
        format!("Day {}, {}", self.minute / DAY + 1, clock(self.minute))
    }

    fn whereabouts(&self, resident: usize) -> &str {
        self.residents[resident].place.map_or("the street", |place| &self.layout.places[place].sign.name)
    }

    fn wake(&mut self, day: u32) {
        self.minute = day * DAY + WAKING.0;
        for number in 0..self.residents.len() {
            let tile = self.layout.spot(self.residents[number].home, self.luck(number));
            let resident = &mut self.residents[number];
            (resident.tile, resident.place, resident.plan) = (tile, Some(resident.home), None);
        }
    }

    fn tick(&mut self) {
        let (now, mut pieces) = (clock(self.minute), Vec::new());
        for number in 0..self.residents.len() {
            let (luck, resident) = (self.luck(number), &mut self.residents[number]);
            let entry = resident.plan.iter().flatten().filter(|entry| entry.at <= now).max_by_key(|entry| &entry.at);
            let goal = entry.and_then(|entry| self.layout.named(&entry.place)).unwrap_or(resident.home);
            let reached = self.layout.walk(resident.tile, goal, STEPS_A_TICK);
            resident.place = self.layout.is_in(reached, goal).then_some(goal);
            resident.tile = resident.place.map_or(reached, |place| self.layout.spot(place, luck));
            let doing = entry.map_or("asleep", |entry| &entry.doing);
            pieces.push(Piece(resident.name.clone(), resident.tile.0 as u16, resident.tile.1 as u16, doing.into()));
        }
        let map = (self.minute == WAKING.0).then(|| self.layout.map());
        self.narration.scenes.push(Scene { title: self.time(), map, pieces, ..Scene::default() });
        self.meet(&now);
        self.minute += TICK;
    }

    /// Everyone who is up looks round, and greets the nearest who is free. The search costs the same in any crowd.
    fn meet(&mut self, now: &str) {
        let mut crowd: HashMap<(usize, Tile), Vec<usize>> = HashMap::new();
        let is_up = |resident: &Resident| resident.plan.iter().flatten().any(|entry| *entry.at <= *now);
        let about: Vec<(usize, usize)> = (self.residents.iter().enumerate())
            .filter_map(|(number, resident)| Some((number, resident.place.filter(|_| is_up(resident))?)))
            .collect();
        about
            .iter()
            .for_each(|&(number, place)| crowd.entry((place, self.residents[number].tile)).or_default().push(number));
        let mut offsets: Vec<(isize, isize)> =
            (-SIGHT..=SIGHT).flat_map(|x| (-SIGHT..=SIGHT).map(move |y| (x, y))).collect();
        offsets.sort_by_key(|(x, y)| x * x + y * y);
        for (number, place) in about {
            let (x, y) = self.residents[number].tile;
            let tiles =
                offsets.iter().map(|&(right, down)| (x.wrapping_add_signed(right), y.wrapping_add_signed(down)));
            let near = tiles.filter_map(|tile| crowd.get(&(place, tile))).flatten().filter(|other| **other != number);
            for &other in near.take(ATTENTION) {
                self.notice(number, other, place);
                if [number, other].iter().all(|one| self.residents[*one].free_at <= self.minute) {
                    [number, other]
                        .into_iter()
                        .for_each(|one| self.residents[one].free_at = self.minute + BETWEEN_TALKS);
                    self.talks.insert(number, Talk { listener: other, lines: Vec::new() });
                }
            }
        }
    }

    fn notice(&mut self, number: usize, other: usize, place: usize) {
        if !self.residents[number].noticed.contains(&(other, place)) {
            let Sign { name, doing } = &self.layout.places[place].sign;
            let sight = format!("{}: {} is {doing}, at {name}.", self.time(), self.residents[other].name);
            let Resident { sights, noticed, .. } = &mut self.residents[number];
            sights.push_back(sight);
            noticed.push_back((other, place));
            sights.drain(..sights.len().saturating_sub(MOST_EVENTS));
            noticed.drain(..noticed.len().saturating_sub(RETENTION));
        }
    }

    fn say(&mut self, speaker: usize, mut talk: Talk, line: &Value) {
        let words = line["say"].as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        talk.lines.extend((!words.is_empty()).then(|| format!("{}: {words}", self.residents[speaker].name)));
        if !words.is_empty() && line["leave"] != true && talk.lines.len() < MOST_LINES {
            self.talks.insert(std::mem::replace(&mut talk.listener, speaker), talk);
        } else if !talk.lines.is_empty() {
            let [one, other] = [speaker, talk.listener].map(|number| &self.residents[number].name);
            let (time, place, lines) = (self.time(), self.whereabouts(speaker), talk.lines.join(" / "));
            let account = format!("{time}: {one} and {other} talked at {place}. {lines}");
            [speaker, talk.listener].into_iter().for_each(|number| self.residents[number].heard.push(account.clone()));
            self.narration.text.extend([&account, "\n"]);
            self.talked += 1;
        }
    }

    fn planning(&self, number: usize) -> View {
        let names: Vec<&str> = self.layout.places.iter().map(|place| &*place.sign.name).collect();
        let (home, work) = (names[self.residents[number].home], names[self.residents[number].work]);
        let entry = json!({
            "type": "object", "additionalProperties": false, "required": ["at", "place", "doing"],
            "properties": {
                "at": { "type": "string", "pattern": "^(0[6-9]|1[0-9]|2[01]):[0-5][0-9]$" },
                "place": { "type": "string", "enum": names },
                "doing": { "type": "string", "minLength": 1, "maxLength": 120 },
            },
        });
        let routine = [("07:00", home, "breakfast"), ("09:00", work, "the day's work"), ("18:00", home, "supper")];
        View {
            text: format!(
                "{}. Plan your day, from when you get up until 22:00, in steps of an hour or two at most: when each begins (HH:MM), where, and what you do. The places are {}.",
                self.time(),
                names.join(", ")
            ),
            space: json!({
                "type": "object", "additionalProperties": false, "required": ["plan"],
                "properties": { "plan": { "type": "array", "minItems": 1, "maxItems": 24, "items": entry } },
            }),
            pass: Some(
                json!({ "plan": routine.map(|(at, place, doing)| json!({ "at": at, "place": place, "doing": doing })) }),
            ),
            ..View::default()
        }
    }

    fn talking(&self, number: usize, talk: &Talk) -> View {
        let (partner, place) = (&self.residents[talk.listener].name, self.whereabouts(number));
        let so_far: String = talk.lines.iter().flat_map(|line| [line, "\n"]).collect();
        View {
            text: format!(
                "{}. You are with {partner} at {place}.\n{so_far}What do you say, and do you then leave? Say nothing to go on with your day.",
                self.time()
            ),
            space: json!({
                "type": "object", "additionalProperties": false, "required": ["say", "leave"],
                "properties": { "say": { "type": "string", "maxLength": 300 }, "leave": { "type": "boolean" } },
            }),
            pass: Some(json!({ "say": "", "leave": true })),
            ..View::default()
        }
    }
}

impl World for Town {
    fn reset(&mut self, seed: u64) -> Result<(), WorldError> {
        for resident in &mut self.residents {
            *resident = Resident {
                name: resident.name.clone(),
                home: resident.home,
                work: resident.work,
                ..Resident::default()
            };
        }
        (self.seed, self.talks, self.talked, self.narration) = (seed, BTreeMap::new(), 0, Narration::default());
        if let (Some(first), Some(news)) = (self.residents.first_mut(), &self.news) {
            first.heard.push(format!("You have heard this news: {news}"));
        }
        self.wake(0);
        Ok(())
    }

    fn turn(&mut self) -> Result<Vec<Name>, WorldError> {
        while self.talks.is_empty() {
            let unplanned = self.residents.iter().filter(|resident| resident.plan.is_none());
            let (planners, day): (Vec<Name>, _) =
                (unplanned.map(|resident| resident.name.clone()).collect(), self.minute / DAY + 1);
            if !planners.is_empty() {
                return Ok(planners);
            } else if self.minute % DAY < WAKING.1 {
                self.tick();
            } else if day < self.days {
                self.wake(day);
            } else {
                self.narration.text += &format!("Day {day} is over. There were {} conversations.", self.talked);
                break;
            }
        }
        Ok(self.talks.keys().map(|speaker| self.residents[*speaker].name.clone()).collect())
    }

    fn observe(&mut self, role: &str) -> Result<View, WorldError> {
        let number = self.number(role)?;
        let (talk, Resident { heard, sights, .. }) = (self.talks.get(&number), &self.residents[number]);
        let partner = talk.map(|talk| self.residents[talk.listener].name.clone());
        let cue = match (&partner, talk.and_then(|talk| talk.lines.last())) {
            (_, Some(line)) => line.clone(),
            (Some(partner), None) => format!("News for {partner}"),
            (None, None) => "Plans, appointments and news for today".into(),
        };
        let situation =
            Situation { minute: self.minute, events: heard.iter().chain(sights).cloned().collect(), partner, cue };
        Ok(View {
            observation: json!(situation),
            ..talk.map_or_else(|| self.planning(number), |talk| self.talking(number, talk))
        })
    }

    fn step(&mut self, role: &str, action: &Value) -> Result<Transition, WorldError> {
        let number = self.number(role)?;
        let resident = &mut self.residents[number];
        (resident.heard, resident.sights) = Default::default();
        match self.talks.remove(&number) {
            Some(talk) => self.say(number, talk, action),
            None => {
                resident.plan =
                    Some(Vec::deserialize(&action["plan"]).map_err(|why| WorldError::Refused(why.to_string()))?);
            }
        }
        Ok(Transition::default())
    }

    fn narrate(&mut self) -> Result<Narration, WorldError> {
        let Narration { text, scenes } = std::mem::take(&mut self.narration);
        Ok(Narration {
            text: if text.is_empty() { format!("{}.", self.time()) } else { text.trim_end().into() },
            scenes,
        })
    }
}
