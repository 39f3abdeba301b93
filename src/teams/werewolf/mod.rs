//! Werewolf for seven: two werewolves, two villagers, a guard, a seer and a witch.

mod game;
mod telling;

use serde_json::{Value, json};

use self::game::{Game, PLAYERS, Phase};
use crate::{
    Name,
    world::{Narration, Setup, Transition, View, World, WorldError},
};

const PASS: &str = "pass";
const SAVE: &str = "save";
/// In characters.
const LONGEST_SPEECH: usize = 400;

/// The world of the team `werewolf`.
#[derive(Debug)]
pub struct Werewolf {
    names: Vec<Name>,
    game: Game,
    /// How many of the game's facts have been narrated.
    narrated: usize,
}

impl Werewolf {
    /// A table for the players of `setup`.
    ///
    /// # Errors
    /// Unless there are seven, none of whom is called `pass`.
    pub fn new(setup: &Setup) -> Result<Self, WorldError> {
        let names = setup.players.clone();
        if names.len() != PLAYERS {
            return Err(WorldError::Broken(format!("it takes {PLAYERS} players, and the team has {}", names.len())));
        } else if names.iter().any(|name| name.eq_ignore_ascii_case(PASS)) {
            return Err(WorldError::Broken(format!("no player can be called `{PASS}`")));
        }
        Ok(Self { names, game: Game::deal(0), narrated: 0 })
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|other| *other == name)
    }

    fn mover(&self, role: &str) -> Result<usize, WorldError> {
        let player = self.place(role).filter(|player| self.game.due().contains(player));
        player.ok_or_else(|| WorldError::Refused(format!("it is not {role}'s turn")))
    }

    /// The words that `player` may choose among, each with whom it picks. A speech has none.
    fn choices(&self, player: usize) -> Vec<(&str, Option<usize>)> {
        let word = |target: usize| if self.game.phase == Phase::Save { SAVE } else { &*self.names[target] };
        let targets = self.game.targets(player).into_iter().map(|target| (word(target), Some(target)));
        targets.chain([(PASS, None)]).collect()
    }
}

impl World for Werewolf {
    fn reset(&mut self, seed: u64) -> Result<(), WorldError> {
        (self.game, self.narrated) = (Game::deal(seed), 0);
        Ok(())
    }

    fn turn(&mut self) -> Result<Vec<Name>, WorldError> {
        Ok(self.game.due().iter().map(|player| self.names[*player].clone()).collect())
    }

    fn observe(&mut self, role: &str) -> Result<View, WorldError> {
        let player = self.mover(role)?;
        let words: Vec<&str> = self.choices(player).into_iter().map(|(word, _)| word).collect();
        let space = match self.game.phase {
            Phase::Speech => json!({ "type": "string", "minLength": 1, "maxLength": LONGEST_SPEECH }),
            _ => json!({ "type": "string", "enum": words }),
        };
        let living: Vec<&Name> = self.game.living().map(|player| &self.names[player]).collect();
        Ok(View {
            observation: json!({
                "card": self.game.cards[player].name(), "day": self.game.day, "phase": self.game.phase.name(), "living": living,
            }),
            text: telling::to_player(&self.game, &self.names, player, &words),
            space,
            pass: Some(PASS.into()),
            ..View::default()
        })
    }

    fn step(&mut self, role: &str, action: &Value) -> Result<Transition, WorldError> {
        let (player, words) = (self.mover(role)?, action.as_str().unwrap_or_default());
        if self.game.phase == Phase::Speech {
            // On one line, so that no player can write a line of the moderator's.
            let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
            self.game.speak(Some(line).filter(|line| !line.is_empty() && !line.eq_ignore_ascii_case(PASS)));
        } else {
            let choice = self.choices(player).into_iter().find(|(word, _)| *word == words).map(|(_, target)| target);
            self.game.choose(player, choice.ok_or_else(|| WorldError::Refused(format!("{action} is no choice now")))?);
        }
        let Phase::Over(winner) = self.game.phase else { return Ok(Transition::default()) };
        let reward = |player: usize| f64::from(winner == Some(self.game.cards[player].side()));
        let others =
            (0..PLAYERS).filter(|other| *other != player).map(|other| (self.names[other].clone(), reward(other)));
        Ok(Transition {
            reward: reward(player),
            terminated: winner.is_some(),
            truncated: winner.is_none(),
            rewards: others.collect(),
            ..Transition::default()
        })
    }

    fn narrate(&mut self) -> Result<Narration, WorldError> {
        let from = std::mem::replace(&mut self.narrated, self.game.facts.len());
        Ok(telling::to_spectator(&self.game, &self.names, from))
    }
}
