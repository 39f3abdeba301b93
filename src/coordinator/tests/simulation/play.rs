//! What the simulated roles do, and the history that this must give, worked out with none of the code under test.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use fastrand::Rng;
use serde_json::Value;

use crate::{
    budget::{Price, Usd},
    message::{ALL, Message, NONE, USER_REQUIREMENT},
    team::{Action, ModelName, Role, Team},
};

pub(super) const IDEA: &str = "idea";

#[derive(Clone, Debug)]
pub(super) enum Move {
    Call,
    /// For each job, the jobs that it comes after. A job makes one call.
    Jobs(Vec<Vec<u32>>),
    /// An answer that joins the role's history and is not published.
    Note,
}

#[derive(Debug)]
pub(super) struct Play {
    pub(super) team: Arc<Team>,
    pub(super) model: ModelName,
    pub(super) rounds: u32,
    /// By seat. Each move folds its result into a digest of all that the turn saw, which is the turn's message.
    pub(super) moves: Vec<Vec<Move>>,
}

pub(super) fn mix(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn digest<'a>(messages: impl Iterator<Item = &'a Message>) -> u64 {
    messages.fold(0, |digest, message| mix((digest, &message.content)))
}

/// The model's answer to a request.
pub(super) fn answer(request: u64) -> u64 {
    mix(("answer", request))
}

impl Play {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let (size, model) = (rng.usize(1..5), "openai/simulated".parse::<ModelName>().unwrap());
        let mut team = Team::new("play").price(model.clone(), Price::new(Usd::dollars(1_000), Usd::dollars(1_000)));
        for seat in 0..size {
            let causes: Vec<String> = (0..size).filter(|_| rng.bool()).map(|other| format!("A{other}")).collect();
            let watch = causes.iter().map(String::as_str).chain((seat == 0 || rng.bool()).then_some(USER_REQUIREMENT));
            let name = format!("R{}", rng.usize(0..size));
            let send_to = rng
                .choice([vec![ALL], vec![ALL], vec![&name], vec!["P0", &name], vec![ALL, &name], vec![NONE]])
                .unwrap();
            let action = Action::reply(format!("A{seat}"), "").send_to(send_to);
            team =
                team.hire(Role::new(format!("R{seat}")).profile(format!("P{}", seat % 2)).watch(watch).action(action));
        }
        let one_move = |rng: &mut Rng| match rng.u8(0..5) {
            0 => Move::Jobs((0..rng.u32(0..4)).map(|job| (0..job).filter(|_| rng.bool()).collect()).collect()),
            1 => Move::Note,
            _ => Move::Call,
        };
        let moves = (0..size).map(|_| (0..rng.usize(0..4)).map(|_| one_move(rng)).collect()).collect();
        Self { team: Arc::new(team), model, rounds: rng.u32(1..5), moves }
    }

    pub(super) fn message(&self, seat: usize, round: u32, digest: u64) -> Arc<Message> {
        let role = &self.team.roles[seat];
        let (cause_by, send_to) = (role.actions[0].name.clone(), role.actions[0].send_to.clone());
        Arc::new(Message {
            round,
            sent_from: role.name.clone(),
            cause_by,
            send_to,
            content: digest.to_string().into(),
            data: Value::Null,
        })
    }

    pub(super) fn expected_history(&self) -> Vec<Arc<Message>> {
        let mut published = vec![Arc::new(Message::from_user(0, ALL.into(), IDEA.into()))];
        let mut histories = vec![Vec::<Arc<Message>>::new(); self.moves.len()];
        for round in 1..=self.rounds {
            for (seat, (role, history)) in self.team.roles.iter().zip(&mut histories).enumerate() {
                let reaches = |message: &Message| {
                    message.send_to.iter().any(|to| *to == ALL || *to == role.name || Some(to) == role.profile.as_ref())
                };
                let wanted =
                    |message: &Message| role.watch.contains(&message.cause_by) || message.send_to.contains(&role.name);
                let news: Vec<_> =
                    published.iter().filter(|m| m.round + 1 == round && reaches(m) && wanted(m)).cloned().collect();
                if !news.is_empty() {
                    history.extend(news.iter().filter(|message| message.sent_from != role.name).cloned());
                    published.push(self.expected_turn(
                        seat,
                        round,
                        digest(news.iter().map(|message| &**message)),
                        history,
                    ));
                }
            }
        }
        published
    }

    fn expected_turn(&self, seat: usize, round: u32, news: u64, history: &mut Vec<Arc<Message>>) -> Arc<Message> {
        let seen =
            |history: &[Arc<Message>]| mix((seat, round, news, digest(history.iter().map(|message| &**message))));
        let mut state = seen(history);
        for step in &self.moves[seat] {
            match step {
                Move::Call => state = answer(state),
                Move::Note => history.push(self.message(seat, round, state)),
                Move::Jobs(jobs) => {
                    let mut outputs: Vec<u64> = Vec::new();
                    for (index, after) in jobs.iter().enumerate() {
                        let priors: Vec<u64> = after.iter().map(|prior| outputs[*prior as usize]).collect();
                        outputs.push(answer(mix((seen(history), mix((state, index)), priors))));
                    }
                    state = mix((state, outputs));
                }
            }
        }
        history.push(self.message(seat, round, state));
        history[history.len() - 1].clone()
    }
}
