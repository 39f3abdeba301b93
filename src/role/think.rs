use std::num::NonZeroU32;

use crate::team::Role;

/// What a role does next in its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thought {
    Act(usize),
    /// Its model picks the action, or ends the turn.
    Choose,
    /// Its model plans the rest of the turn.
    Plan,
    Done,
}

/// `taken` is how many actions the turn has run.
pub(crate) fn think(role: &Role, taken: usize) -> Thought {
    if role.plans() {
        Thought::Plan
    } else if !role.chooses() {
        if taken < role.actions.len() { Thought::Act(taken) } else { Thought::Done }
    } else if taken < role.max_react_loop.map_or(1, NonZeroU32::get) as usize {
        Thought::Choose
    } else {
        Thought::Done
    }
}
