//! The routing rule, written once: the bus's subscriptions and the coordinator's count of news both come from here.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Role, Team};
use crate::message::{ALL, NONE, Name};

/// A role's place in team order.
pub(crate) type Seat = u32;

/// One way in which a message can reach a role.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Route {
    /// Sent to everyone, with a watched cause.
    All { cause: Name },
    /// Sent to a shared address, with a watched cause.
    To { address: Name, cause: Name },
    /// Sent to the role's name, whatever the cause.
    Named(Name),
}

impl Route {
    /// The routes by which `role` observes.
    pub(crate) fn to_role(role: &Role) -> BTreeSet<Self> {
        let mut routes = BTreeSet::from([Self::Named(role.name.clone())]);
        for cause in &role.watch {
            routes.insert(Self::All { cause: cause.clone() });
            let shared = role.all_addresses().filter(|address| **address != role.name);
            routes.extend(shared.map(|address| Self::To { address: address.clone(), cause: cause.clone() }));
        }
        routes
    }

    /// The routes that a message takes.
    pub(crate) fn of_message(cause: &Name, send_to: &[Name]) -> impl Iterator<Item = Self> {
        let routes = move |address: &Name| match &**address {
            NONE => [None, None],
            ALL => [Some(Self::All { cause: cause.clone() }), None],
            _ => {
                [Some(Self::To { address: address.clone(), cause: cause.clone() }), Some(Self::Named(address.clone()))]
            }
        };
        send_to.iter().flat_map(routes).flatten()
    }
}

/// Who observes what in a team.
#[derive(Debug, Default)]
pub(crate) struct Wiring {
    seats: HashMap<Name, Seat>,
    listeners: HashMap<Route, Vec<Seat>>,
}

impl Wiring {
    pub(crate) fn new(team: &Team) -> Self {
        let mut wiring = Self::default();
        for (seat, role) in (0..).zip(&team.roles) {
            wiring.seats.insert(role.name.clone(), seat);
            for route in Route::to_role(role) {
                wiring.listeners.entry(route).or_default().push(seat);
            }
        }
        wiring
    }

    pub(crate) fn seat(&self, role: &str) -> Option<Seat> {
        self.seats.get(role).copied()
    }

    pub(crate) fn listeners(&self, route: &Route) -> &[Seat] {
        self.listeners.get(route).map_or(&[], Vec::as_slice)
    }

    /// The roles that observe a message. One that it reaches by several routes comes several times.
    pub(crate) fn observers(&self, cause: &Name, send_to: &[Name]) -> impl Iterator<Item = Seat> {
        Route::of_message(cause, send_to).flat_map(|route| self.listeners(&route)).copied()
    }
}

impl Team {
    /// Whether any role would observe a message with this cause and address.
    pub(crate) fn would_observe(&self, cause: &Name, address: &str) -> bool {
        Wiring::new(self).observers(cause, &[address.into()]).next().is_some()
    }
}
