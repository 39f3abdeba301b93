//! The rules. Players are their places at the table, and all that happens is a [`Fact`].

pub(super) const PLAYERS: usize = 7;
/// A game in which nobody dies for this many days and nights is a draw.
const MOST_QUIET_DAYS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Card {
    Werewolf,
    Villager,
    Guard,
    Seer,
    Witch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Village,
    Werewolves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Protect,
    Hunt,
    Save,
    Poison,
    See,
    Speech,
    Vote,
    /// With the winner.
    Over(Option<Side>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    Night(u32),
    /// In this phase, this player picked that one, or passed.
    Chose(Phase, usize, Option<usize>),
    /// The day, and who died in the night.
    Dawn(u32, Vec<usize>),
    Said(usize, Option<String>),
    Eliminated(Option<usize>),
    Over(Option<Side>),
}

#[derive(Debug)]
pub(super) struct Game {
    pub(super) cards: [Card; PLAYERS],
    pub(super) phase: Phase,
    pub(super) day: u32,
    pub(super) facts: Vec<Fact>,
    is_alive: [bool; PLAYERS],
    /// Who has yet to act in this phase.
    waiting: Vec<usize>,
    /// The choices since nightfall. Votes are facts only once all are cast.
    choices: Vec<(Phase, usize, Option<usize>)>,
    last_death: u32,
}

impl Card {
    pub(super) fn side(self) -> Side {
        if self == Self::Werewolf { Side::Werewolves } else { Side::Village }
    }
}

impl Game {
    pub(super) fn deal(seed: u64) -> Self {
        use Card::{Guard, Seer, Villager, Werewolf, Witch};
        // By a hash and not a generator, whose sequence a later release of its library could change.
        let mut deck: Vec<(usize, Card)> =
            [Werewolf, Werewolf, Villager, Villager, Guard, Seer, Witch].into_iter().enumerate().collect();
        deck.sort_by_key(|(place, _)| *blake3::hash(format!("{seed} {place}").as_bytes()).as_bytes());
        let mut game = Self {
            cards: std::array::from_fn(|place| deck[place].1),
            phase: Phase::Protect,
            day: 0,
            facts: Vec::new(),
            is_alive: [true; PLAYERS],
            waiting: Vec::new(),
            choices: Vec::new(),
            last_death: 0,
        };
        game.nightfall();
        game
    }

    pub(super) fn living(&self) -> impl Iterator<Item = usize> {
        (0..PLAYERS).filter(|player| self.is_alive[*player])
    }

    /// All vote at once. Everything else goes round the table.
    pub(super) fn due(&self) -> &[usize] {
        if self.phase == Phase::Vote { &self.waiting } else { self.waiting.get(..1).unwrap_or_default() }
    }

    /// Whom `player` may pick now.
    pub(super) fn targets(&self, player: usize) -> Vec<usize> {
        let is_allowed = |target: &usize| match self.phase {
            Phase::Protect => true,
            Phase::Hunt => self.cards[*target] != Card::Werewolf,
            Phase::Save => self.picked(Phase::Hunt) == Some(*target),
            Phase::Poison | Phase::See | Phase::Vote => *target != player,
            Phase::Speech | Phase::Over(_) => false,
        };
        self.living().filter(is_allowed).collect()
    }

    pub(super) fn speak(&mut self, words: Option<String>) {
        self.facts.push(Fact::Said(self.waiting.remove(0), words));
        self.move_on();
    }

    pub(super) fn choose(&mut self, player: usize, target: Option<usize>) {
        self.waiting.retain(|other| *other != player);
        self.choices.push((self.phase, player, target));
        self.facts.extend((self.phase != Phase::Vote).then_some(Fact::Chose(self.phase, player, target)));
        self.move_on();
    }

    /// Tonight's last pick in `phase`.
    pub(super) fn picked(&self, phase: Phase) -> Option<usize> {
        self.choices.iter().rev().filter(|choice| choice.0 == phase).find_map(|choice| choice.2)
    }

    fn nightfall(&mut self) {
        self.day += 1;
        self.choices.clear();
        self.facts.push(Fact::Night(self.day));
        self.begin(Phase::Protect);
    }

    fn begin(&mut self, phase: Phase) {
        let has_potion = !self.facts.iter().any(|fact| matches!(fact, Fact::Chose(used, _, Some(_)) if *used == phase));
        let acts = |player: &usize| match (phase, self.cards[*player]) {
            (Phase::Save, Card::Witch) => has_potion && self.picked(Phase::Hunt).is_some(),
            (Phase::Poison, Card::Witch) => has_potion,
            (Phase::Protect, Card::Guard)
            | (Phase::Hunt, Card::Werewolf)
            | (Phase::See, Card::Seer)
            | (Phase::Speech | Phase::Vote, _) => true,
            _ => false,
        };
        (self.waiting, self.phase) = (self.living().filter(acts).collect(), phase);
        self.move_on();
    }

    fn move_on(&mut self) {
        match self.phase {
            _ if !self.waiting.is_empty() => {}
            Phase::Protect => self.begin(Phase::Hunt),
            Phase::Hunt => self.begin(Phase::Save),
            Phase::Save => self.begin(Phase::Poison),
            Phase::Poison => self.begin(Phase::See),
            Phase::See => self.dawn(),
            Phase::Speech => self.begin(Phase::Vote),
            Phase::Vote => self.count_votes(),
            Phase::Over(_) => {}
        }
    }

    fn dawn(&mut self) {
        let spared = [self.picked(Phase::Protect), self.picked(Phase::Save)];
        let killed =
            [self.picked(Phase::Hunt).filter(|victim| !spared.contains(&Some(*victim))), self.picked(Phase::Poison)];
        // In table order, which does not tell how each died.
        let dead: Vec<usize> = self.living().filter(|player| killed.contains(&Some(*player))).collect();
        self.facts.push(Fact::Dawn(self.day, dead.clone()));
        if self.goes_on_without(dead) {
            self.begin(Phase::Speech);
        }
    }

    fn count_votes(&mut self) {
        let votes: Vec<_> = self.choices.iter().copied().filter(|choice| choice.0 == Phase::Vote).collect();
        let named = || votes.iter().filter_map(|vote| vote.2);
        // Of equals this gives the first, so a tie goes to whoever was named earliest.
        let loser = named().min_by_key(|target| std::cmp::Reverse(named().filter(|other| other == target).count()));
        self.facts.extend(votes.iter().map(|&(phase, voter, target)| Fact::Chose(phase, voter, target)));
        self.facts.push(Fact::Eliminated(loser));
        match self.goes_on_without(loser) {
            true if self.day - self.last_death >= MOST_QUIET_DAYS => self.end(None),
            true => self.nightfall(),
            false => {}
        }
    }

    fn goes_on_without(&mut self, dead: impl IntoIterator<Item = usize>) -> bool {
        for player in dead {
            (self.is_alive[player], self.last_death) = (false, self.day);
        }
        let are_gone = |cards: &[Card]| !self.living().any(|player| cards.contains(&self.cards[player]));
        if are_gone(&[Card::Werewolf]) {
            self.end(Some(Side::Village));
        } else if are_gone(&[Card::Villager]) || are_gone(&[Card::Guard, Card::Seer, Card::Witch]) {
            self.end(Some(Side::Werewolves));
        }
        !matches!(self.phase, Phase::Over(_))
    }

    fn end(&mut self, winner: Option<Side>) {
        self.phase = Phase::Over(winner);
        self.facts.push(Fact::Over(winner));
    }
}
