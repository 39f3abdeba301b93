//! A game in words: what one player may know, and all of it for a spectator.

use super::game::{Card, Fact, Game, PLAYERS, Phase, Side};
use crate::{
    Name,
    world::{Narration, Scene, Sitter},
};

impl Card {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Werewolf => "werewolf",
            Self::Villager => "villager",
            Self::Guard => "guard",
            Self::Seer => "seer",
            Self::Witch => "witch",
        }
    }
}

impl Phase {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Protect => "protect",
            Self::Hunt => "hunt",
            Self::Save => "save",
            Self::Poison => "poison",
            Self::See => "see",
            Self::Speech => "speech",
            Self::Vote => "vote",
            Self::Over(_) => "over",
        }
    }
}

/// The one rule of secrecy: a night's choice is known to its maker, and a werewolf's to both.
fn is_known_to(game: &Game, player: usize, fact: &Fact) -> bool {
    match fact {
        Fact::Chose(Phase::Vote, ..) => true,
        Fact::Chose(Phase::Hunt, ..) => game.cards[player] == Card::Werewolf,
        Fact::Chose(_, chooser, _) => *chooser == player,
        Fact::Night(_) | Fact::Dawn(..) | Fact::Said(..) | Fact::Eliminated(_) | Fact::Over(_) => true,
    }
}

fn listed(names: &[Name], players: impl IntoIterator<Item = usize>) -> String {
    players.into_iter().map(|player| &*names[player]).collect::<Vec<_>>().join(", ")
}

fn in_words(game: &Game, names: &[Name], fact: &Fact) -> String {
    match fact {
        Fact::Night(day) => format!("Night {day} falls."),
        Fact::Chose(phase, player, target) => {
            let (who, whom) = (&names[*player], target.map_or("nobody", |target| &names[target]));
            match (phase, target) {
                (Phase::Protect, _) => format!("{who} protects {whom}."),
                (Phase::Hunt, _) => format!("{who} wants to kill {whom}."),
                (Phase::Save, _) => format!("{who} saves {whom}."),
                (Phase::Poison, _) => format!("{who} poisons {whom}."),
                (Phase::See, Some(seen)) if game.cards[*seen] == Card::Werewolf => {
                    format!("{who} sees that {whom} is a werewolf.")
                }
                (Phase::See, Some(_)) => format!("{who} sees that {whom} is no werewolf."),
                (Phase::See, None) => format!("{who} looks at nobody."),
                _ => format!("{who} votes against {whom}."),
            }
        }
        Fact::Dawn(day, dead) if dead.is_empty() => format!("Day {day} breaks. Nobody died."),
        Fact::Dawn(day, dead) => format!("Day {day} breaks. {} died.", listed(names, dead.iter().copied())),
        Fact::Said(player, Some(words)) => format!("{} says: {words}", names[*player]),
        Fact::Said(player, None) => format!("{} says nothing.", names[*player]),
        Fact::Eliminated(loser) => format!("{} is voted out.", loser.map_or("Nobody", |loser| &names[loser])),
        Fact::Over(winner) => {
            let cards: Vec<String> =
                names.iter().zip(game.cards).map(|(name, card)| format!("{name} {}", card.name())).collect();
            let outcome = match winner {
                Some(Side::Village) => "The village wins",
                Some(Side::Werewolves) => "The werewolves win",
                None => "Nobody has died for three days, so it is a draw",
            };
            format!("{outcome}. The cards: {}.", cards.join(", "))
        }
    }
}

pub(super) fn to_player(game: &Game, names: &[Name], player: usize, choices: &[&str]) -> String {
    let card = game.cards[player];
    let mut lines = vec![format!("You are {}, and your card is {}.", names[player], card.name())];
    if card == Card::Werewolf {
        lines.push(format!(
            "The werewolves are {}.",
            listed(names, (0..PLAYERS).filter(|other| game.cards[*other] == card))
        ));
    }
    lines.push(include_str!("rules.txt").into());
    let known = game.facts.iter().filter(|fact| is_known_to(game, player, fact));
    lines.extend(known.map(|fact| in_words(game, names, fact)));
    lines.push(format!("\nAlive: {}.", listed(names, game.living())));
    let question = match game.phase {
        Phase::Protect => "Whom do you protect tonight?".into(),
        Phase::Hunt => "Whom do you kill tonight?".into(),
        Phase::Save => {
            format!("Tonight's victim is {}. Do you use your antidote?", listed(names, game.picked(Phase::Hunt)))
        }
        Phase::Poison => "On whom do you use your poison?".into(),
        Phase::See => "Whose card do you look at?".into(),
        _ => "Whom do you vote out?".to_owned(),
    };
    lines.push(match game.phase {
        Phase::Speech => "It is your turn to speak. What do you say to all, in one or two sentences?".into(),
        _ => format!("{question} Answer with one of: {}.", choices.join(", ")),
    });
    lines.join("\n")
}

/// The facts from number `from` on, and a scene for each. A day's votes share one.
pub(super) fn to_spectator(game: &Game, names: &[Name], from: usize) -> Narration {
    let sitter =
        |(name, card): (&Name, Card)| Sitter { name: name.clone(), note: card.name().into(), ..Sitter::default() };
    let mut table: Vec<Sitter> = names.iter().zip(game.cards).map(sitter).collect();
    let (mut time, mut lines, mut scenes) = (String::new(), Vec::new(), Vec::new());
    for (number, fact) in game.facts.iter().enumerate() {
        if matches!(fact, Fact::Night(_) | Fact::Dawn(..)) {
            table.iter_mut().for_each(|sitter| sitter.points_at = None);
        }
        match fact {
            Fact::Night(day) => time = format!("Night {day}"),
            Fact::Chose(_, player, target) => table[*player].points_at = target.map(|target| names[target].clone()),
            Fact::Dawn(day, dead) => {
                time = format!("Day {day}");
                dead.iter().for_each(|player| table[*player].out = true);
            }
            Fact::Eliminated(Some(loser)) => table[*loser].out = true,
            Fact::Said(..) | Fact::Eliminated(None) | Fact::Over(_) => {}
        }
        if number >= from {
            let line = in_words(game, names, fact);
            let scene = Scene { title: format!("{time} · {line}"), table: table.clone(), ..Scene::default() };
            scenes.extend((!matches!(fact, Fact::Chose(Phase::Vote, ..))).then_some(scene));
            lines.push(line);
        }
    }
    Narration { text: lines.join("\n"), scenes }
}
