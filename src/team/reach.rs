//! Follows the idea through a team's wiring, to find roles that never act and messages that nobody observes.

use std::collections::HashSet;

use super::{Problem, Route, Severity, Team, Wiring, check::Subject, problem::Step::Key};
use crate::message::{ALL, NONE, USER_REQUIREMENT};

pub(super) fn warnings(team: &Team) -> Vec<Problem> {
    let wiring = Wiring::new(team);
    let acts = roles_that_act(team, &wiring);
    let mut warnings = Vec::new();
    for (seat, role) in team.roles.iter().enumerate() {
        let subject = Subject { role: (seat, role), action: None };
        if !acts[seat] {
            let message = "it can never act: nothing that it watches reaches it, and nothing is sent to its name";
            warnings.push(subject.problem(Severity::Warning, &[Key("watch")], message));
            continue;
        }
        for (index, action) in role.actions.iter().enumerate() {
            let subject = Subject { action: Some((index, action)), ..subject };
            let send_to = role.addressed(&action.send_to);
            let message = if send_to.iter().all(|address| *address == NONE) || action.uses.is_some() {
                continue;
            } else if role.publishes(index) && wiring.observers(&action.name, &send_to).next().is_none() {
                "nobody will observe its message; have a role watch it, or mark it as final with `send_to: <none>`"
            } else if !role.publishes(index) && !send_to.iter().all(|address| *address == ALL) {
                "nobody will observe its message: `by_order` publishes only the last action's answer"
            } else {
                continue;
            };
            warnings.push(subject.problem(Severity::Warning, &[Key("send_to")], message));
        }
    }
    warnings
}

fn roles_that_act(team: &Team, wiring: &Wiring) -> Vec<bool> {
    let mut acts = vec![false; team.roles.len()];
    let mut routes = vec![Route::All { cause: USER_REQUIREMENT.into() }];
    let (mut taken, mut code_acts) = (HashSet::new(), false);
    while let Some(route) = routes.pop() {
        if !taken.insert(route.clone()) {
            continue;
        }
        for &seat in wiring.listeners(&route) {
            if std::mem::replace(&mut acts[seat as usize], true) {
                continue;
            }
            let role = &team.roles[seat as usize];
            for (index, action) in role.actions.iter().enumerate() {
                if role.publishes(index) {
                    routes.extend(Route::of_message(&action.name, &role.addressed(&action.send_to)));
                }
                // Code and models choose their own addresses, so they may wake a role that waits for mail by name.
                if ((action.uses.is_some() && role.publishes(index)) || action.tools.contains(&"send_message".into()))
                    && !std::mem::replace(&mut code_acts, true)
                {
                    let waiting = team.roles.iter().filter(|role| role.watch.is_empty() || team.is_player(role));
                    routes.extend(waiting.map(|role| Route::Named(role.name.clone())));
                }
            }
        }
    }
    acts
}
