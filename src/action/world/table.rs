//! One worker's copy of a world. Like a role's memory it is a cache, which the history brings up to date.

use std::sync::Arc;

use crate::{
    message::{Message, NARRATE, Name, OBSERVE},
    protocol::Charter,
    world::{
        Opener, Setup, World, WorldError,
        referee::{Deed, Sitting},
    },
};

pub(in crate::action) struct Table {
    pub(super) world: Box<dyn World>,
    players: Vec<Name>,
    seed: u64,
    /// How many turns the world has taken, and what the last gave.
    taken: usize,
    latest: Sitting,
}

/// The turns that the world's role has in its history.
pub(super) struct Past {
    history: Arc<Vec<Arc<Message>>>,
    role: Name,
}

impl Past {
    pub(super) fn new(history: Arc<Vec<Arc<Message>>>, role: Name) -> Self {
        Self { history, role }
    }

    fn starts(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.history.len())
            .filter(|at| self.history[*at].cause_by == NARRATE && self.history[*at].sent_from == self.role)
    }

    /// With its number, from 1.
    fn sitting(&self, start: usize) -> Result<(usize, Sitting), WorldError> {
        let (record, damaged) =
            (&self.history[start], |error: serde_json::Error| WorldError::Broken(error.to_string()));
        let told =
            self.history[start + 1..].iter().take_while(|told| told.cause_by == OBSERVE && told.sent_from == self.role);
        let observations = told.map(|told| Ok((told.send_to[0].clone(), told.data_as()?))).collect::<Result<_, _>>();
        let (minutes, observations) = (record.data_as().map_err(damaged)?, observations.map_err(damaged)?);
        let number = record.data["turn"].as_u64().unwrap_or_default() as usize;
        Ok((number, Sitting { text: record.content.to_string(), minutes, observations }))
    }

    /// How many there are, and the last.
    pub(super) fn last(&self) -> Result<(usize, Sitting), WorldError> {
        self.starts().next_back().map_or(Ok((0, Sitting::default())), |start| self.sitting(start))
    }
}

impl Table {
    pub(super) fn open(charter: &Charter, opener: &Opener) -> Result<Self, WorldError> {
        let (team, mut setup) = (&charter.team, Setup::new(charter.team.players().map(|role| role.name.clone())));
        let (seed, settings) = team.world.as_ref().map(|world| (world.seed, world.with.clone())).unwrap_or_default();
        if !settings.is_null() {
            setup.settings = settings;
        }
        setup.idea = Some(charter.idea.clone()).filter(|idea| **idea != *team.name);
        Ok(Self { world: opener(&setup)?, players: setup.players, seed, taken: 0, latest: Sitting::default() })
    }

    /// Brings the world to where it stood after `count` turns, of which the last gave `last`.
    pub(super) fn catch_up(&mut self, past: &Past, count: usize, last: &Sitting) -> Result<(), WorldError> {
        if !self.world.rewinds() {
            (self.taken, self.latest) = (count, last.clone());
        } else if self.taken > count || (self.taken == count && self.latest != *last) {
            (self.taken, self.latest) = (0, Sitting::default());
        }
        let mut missed: Vec<usize> = past.starts().rev().take(count - self.taken).collect();
        while let Some(start) = missed.pop() {
            let (number, recorded) = past.sitting(start)?;
            let again = self.advance(recorded.minutes.steps.iter().map(|step| step.deed.clone()).collect())?;
            if let Some(difference) = difference(&recorded, again) {
                let round = past.history[start].round;
                return Err(WorldError::Broken(format!(
                    "it diverged on replay, at its turn {number} in round {round}: {difference}; the run cannot go on in a world that is not the same"
                )));
            }
        }
        Ok(())
    }

    /// The turn after `past`. Asked again, it gives the same and leaves the world alone.
    pub(super) fn take_turn(
        &mut self,
        past: &Past,
        count: usize,
        last: &Sitting,
        deeds: Vec<Deed>,
    ) -> Result<Sitting, WorldError> {
        if self.taken != count + 1 || !self.latest.minutes.steps.iter().map(|step| &step.deed).eq(&deeds) {
            self.catch_up(past, count, last)?;
            self.advance(deeds)?;
        }
        Ok(self.latest.clone())
    }

    fn advance(&mut self, deeds: Vec<Deed>) -> Result<&Sitting, WorldError> {
        if self.taken == 0 {
            self.world.reset(self.seed)?;
        }
        self.latest = self.latest.next(&mut *self.world, &self.players, deeds)?;
        self.taken += 1;
        Ok(&self.latest)
    }
}

/// Where two turns first differ, in words.
fn difference(recorded: &Sitting, again: &Sitting) -> Option<String> {
    let [before, now] =
        (recorded != again).then(|| [recorded, again].map(|turn| serde_json::json!(turn).to_string()))?;
    let same = before.bytes().zip(now.bytes()).take_while(|(a, b)| a == b).count();
    let near = |text: &str| crate::text::excerpt(&text[text.floor_char_boundary(same.saturating_sub(40))..], 100);
    Some(format!("the journal has …{} and it now gives …{}", near(&before), near(&now)))
}
