//! Werewolf's rules, against a second account of them that is kept here, and its secrets.

use std::collections::{BTreeMap, BTreeSet};

use callboard::{
    Host, Reason,
    model::Shape,
    teams::{self, werewolf::Werewolf},
    world::{Setup, World},
};
use serde_json::Value;

use crate::support::{api::Bench, endpoint::says, process::Desk};

const NAMES: [&str; 7] = ["Ada", "Bram", "Cleo", "Dov", "Esme", "Finn", "Gita"];

fn any_move(space: &Value, random: &mut fastrand::Rng) -> Value {
    space["enum"].as_array().map_or("Hello".into(), |moves| moves[random.usize(..moves.len())].clone())
}

/// Who should be alive, from the moves alone.
#[derive(Default)]
struct Account {
    dead: BTreeSet<String>,
    picks: BTreeMap<String, String>,
    votes: Vec<String>,
}

impl Account {
    fn dawn(&mut self) {
        let mut picks = std::mem::take(&mut self.picks);
        let victim =
            picks.remove("hunt").filter(|victim| picks.get("protect") != Some(victim) && !picks.contains_key("save"));
        self.dead.extend(victim.into_iter().chain(picks.remove("poison")));
    }

    fn dusk(&mut self) {
        let votes = std::mem::take(&mut self.votes);
        let count = |name: &String| votes.iter().filter(|vote| *vote == name).count();
        self.dead.extend(votes.iter().find(|name| Some(count(name)) == votes.iter().map(count).max()).cloned());
    }

    fn winner(&self, cards: &BTreeMap<String, String>) -> Option<&'static str> {
        let lives =
            |kinds: &[&str]| cards.iter().any(|(name, card)| kinds.contains(&&**card) && !self.dead.contains(name));
        let wolves_win = !lives(&["villager"]) || !lives(&["guard", "seer", "witch"]);
        if lives(&["werewolf"]) { wolves_win.then_some("The werewolves win") } else { Some("The village wins") }
    }
}

#[test]
fn a_thousand_games_of_random_legal_moves_end_by_the_rules() {
    let (mut world, mut endings) = (Werewolf::new(&Setup::new(NAMES)).unwrap(), BTreeMap::<_, u32>::new());
    for seed in 0..1_000 {
        world.reset(seed).unwrap();
        let (mut random, mut account, mut potions) =
            (fastrand::Rng::with_seed(seed), Account::default(), BTreeSet::new());
        let table = world.narrate().unwrap().scenes.remove(0).table;
        let cards: BTreeMap<String, String> =
            table.into_iter().map(|sitter| (sitter.name.to_string(), sitter.note)).collect();
        while let turn @ [_, ..] = &world.turn().unwrap()[..] {
            let view = world.observe(&turn[0]).unwrap();
            let phase = view.observation["phase"].as_str().unwrap();
            if phase == "speech" {
                account.dawn();
            }
            let living: Vec<&str> = NAMES.into_iter().filter(|name| !account.dead.contains(*name)).collect();
            assert_eq!((&view.observation["living"], account.winner(&cards)), (&living.into(), None), "game {seed}");
            for player in turn {
                assert!(!account.dead.contains(&**player), "game {seed}");
                let choice = any_move(&world.observe(player).unwrap().space, &mut random);
                world.step(player, &choice).unwrap();
                match (phase, choice.as_str().unwrap().to_owned()) {
                    (_, choice) if choice == "pass" || phase == "speech" => {}
                    ("vote", choice) => account.votes.push(choice),
                    (_, choice) => {
                        assert!(
                            !["save", "poison"].contains(&phase) || potions.insert(phase.to_owned()),
                            "game {seed}"
                        );
                        account.picks.insert(phase.into(), choice);
                    }
                }
            }
            account.dusk();
        }
        account.dawn();
        let winner = account.winner(&cards).unwrap_or_else(|| panic!("game {seed} ended with no winner"));
        assert!(world.narrate().unwrap().text.contains(winner), "game {seed}");
        *endings.entry(winner).or_default() += 1;
    }
    assert!(endings.len() == 2 && endings.values().all(|games| *games > 100), "{endings:?}");
}

#[test]
fn a_game_in_which_all_pass_is_a_draw() {
    let desk = Desk::new("", |_, _| says("I would rather not."));
    assert!(desk.expect(0, "run --team werewolf --model openai/m").stdout().contains("so it is a draw"));
    desk.expect(0, "say werewolf 'Well played' --to Ada");
}

/// Each line of a prompt must be of a kind that its player may know, so a new kind of line fails until it is judged here.
fn may_know(player: &str, cards: &BTreeMap<&str, &str>, line: &str) -> bool {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is = |starts: &[&str], text: &str| starts.iter().any(|start| text.starts_with(start));
    match first {
        "" | "Night" | "Day" | "Alive:" | "Nobody" | "Whom" | "On" | "Whose" | "It" | "Do" => {
            !line.contains("werewolf")
        }
        "You" if rest.starts_with("are") => line == format!("You are {player}, and your card is {}.", cards[player]),
        "You" => line.ends_with(&format!("the secret thought of {player}")),
        "The" => {
            rest.starts_with("cards are two") || (rest.starts_with("werewolves are") && cards[player] == "werewolf")
        }
        "Tonight's" => cards[player] == "witch",
        _ if rest.starts_with("wants to kill") => cards[player] == "werewolf",
        _ if is(&["protects", "saves", "poisons", "sees", "looks"], rest) => first == player,
        _ => is(&["says: Hello", "votes against", "is voted out"], rest),
    }
}

#[tokio::test]
async fn no_prompt_holds_a_secret_that_its_player_should_not_know() {
    let mut lines = 0;
    for seed in 0..25 {
        let (asked, prompts) = std::sync::mpsc::channel();
        let bench = Bench::new(teams::equip(Host::new()), move |request| {
            let player = request.system["You are ".len()..].split(',').next().unwrap();
            asked.send((player.to_owned(), request.prompt.clone())).unwrap();
            let mut random = fastrand::Rng::with_seed(crc32fast::hash(request.prompt.as_bytes()).into());
            Ok(match &request.shape {
                Shape::Json(space) => any_move(space, &mut random).to_string(),
                _ => format!("the secret thought of {player}"),
            })
        });
        let summary = bench.run(teams::named("werewolf").unwrap().seed(seed).unwrap()).await;
        assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
        let report = summary.report.unwrap();
        let dealt = report.split_once("The cards: ").unwrap().1.split('.').next().unwrap();
        let cards = dealt.split(", ").map(|pair| pair.split_once(' ').unwrap()).collect();
        for (player, prompt) in prompts.try_iter() {
            for line in prompt.lines().inspect(|_| lines += 1) {
                assert!(may_know(&player, &cards, line), "in game {seed} {player} is shown {line:?}; {cards:?}");
            }
        }
    }
    assert!(lines > 10_000);
}

#[test]
fn a_person_in_a_seat_is_shown_only_their_own_view() {
    let desk = Desk::new("", |_, _| says("Pass."));
    let shown = desk.expect(4, "run --team werewolf --model openai/m --seat Cleo --seed 1 --out out").stdout();
    assert!(shown.contains("You are Cleo, and your card is"), "{shown}");
    assert!(
        !["Moderator", "Reflect", "protects nobody", "openai/m"].iter().any(|secret| shown.contains(secret)),
        "{shown}"
    );
    let stopped =
        desk.expect(3, "run --team werewolf --model openai/m --seat Cleo --seed 1 --unpriced-tokens 10").stdout();
    assert!(!NAMES.iter().any(|name| stopped.contains(name)) && !shown.contains("round"), "{stopped}{shown}");
    desk.expect(0, "answer out pass");
    desk.expect(4, "resume out");
    desk.expect(2, "run --team werewolf --seat Clio").says("did you mean `Cleo`?");
}
