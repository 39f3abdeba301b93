//! A team's wiring, explained: as a graph, and for one message.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;
use serde::Serialize;

use super::{Team, Wiring};
use crate::message::{ALL, Message, Name, USER, USER_REQUIREMENT};

/// Who can reach whom.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagram {
    /// The names that each node stands for. The first is the user.
    pub nodes: Vec<Vec<Name>>,
    /// By the places of the sender's and the observer's nodes.
    pub links: BTreeMap<(usize, usize), Link>,
}

/// The messages from one node to another.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Link {
    /// Their causes.
    pub causes: BTreeSet<Name>,
    /// The round of the latest that was really sent.
    pub last_round: Option<u32>,
}

/// The two halves of the routing rule, for one role and one message. The role observes it if both hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reception {
    /// The role's name.
    pub role: Name,
    /// The message is sent to `<all>`, or to one of the role's addresses.
    pub is_addressed: bool,
    /// The role watches its cause, or is named.
    pub is_interested: bool,
}

impl Team {
    /// The routes that the team declares, and those that `traffic` took, since code and tools choose their own addresses.
    /// Where there are more than `most` roles, those that watch the same share a node, and the last node takes the rest.
    pub fn diagram<'a>(&self, traffic: impl IntoIterator<Item = &'a Message>, most: usize) -> Diagram {
        let (wiring, mut groups) = (Wiring::new(self), IndexSet::new());
        let mut diagram = Diagram { nodes: vec![vec![USER.into()]], links: BTreeMap::new() };
        let mut nodes = HashMap::new();
        for role in &self.roles {
            let group = groups.insert_full((&role.watch, (self.roles.len() <= most).then_some(&role.name))).0;
            let node = most.min(group + 1);
            diagram.nodes.resize(diagram.nodes.len().max(node + 1), Vec::new());
            diagram.nodes[node].push(role.name.clone());
            nodes.insert(&role.name, node);
        }
        let declared = self.roles.iter().flat_map(|role| {
            let published = role.actions.iter().enumerate().filter(|(index, _)| role.publishes(*index));
            published.map(|(_, action)| (nodes[&role.name], action.name.clone(), role.addressed(&action.send_to), None))
        });
        let sent = traffic.into_iter().map(|message| {
            let node = nodes.get(&message.sent_from).copied().unwrap_or_default();
            (node, message.cause_by.clone(), message.send_to.clone(), Some(message.round))
        });
        let idea = (0, USER_REQUIREMENT.into(), [ALL.into()].into(), None);
        for (from, cause, send_to, round) in declared.chain(sent).chain([idea]).collect::<HashSet<_>>() {
            for seat in wiring.observers(&cause, &send_to) {
                let link = diagram.links.entry((from, nodes[&self.roles[seat as usize].name])).or_default();
                link.causes.insert(cause.clone());
                link.last_round = link.last_round.max(round);
            }
        }
        diagram
    }

    /// Why each role observes `message`, or does not.
    #[must_use]
    pub fn reception(&self, message: &Message) -> Vec<Reception> {
        let has = |address: &str| message.send_to.iter().any(|to| *to == address);
        let of_role = |role: &super::Role| Reception {
            role: role.name.clone(),
            is_addressed: has(ALL) || role.all_addresses().any(|address| has(address)),
            is_interested: has(&role.name) || role.watch.contains(&message.cause_by),
        };
        self.roles.iter().map(of_role).collect()
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_explanation_agrees_with_the_routing(
        roles in proptest::collection::vec(("[pq]", "[xy]"), 3),
        send_to in proptest::collection::vec("0|1|p|q|<all>|<none>", 1..3),
    ) {
        let hire = |team: Team, (seat, (profile, watch)): (usize, &(String, String))| {
            team.hire(super::Role::new(&*seat.to_string()).profile(&**profile).watch([&**watch]))
        };
        let team = roles.iter().enumerate().fold(Team::new("t"), hire);
        let send_to = send_to.iter().map(|to| Name::from(&**to)).collect();
        let message = Message { cause_by: "x".into(), send_to, ..Message::from_user(0, ALL.into(), "".into()) };
        let explained = (0..).zip(team.reception(&message)).filter(|(_, it)| it.is_addressed && it.is_interested);
        let routed: BTreeSet<u32> = Wiring::new(&team).observers(&message.cause_by, &message.send_to).collect();
        assert_eq!(explained.map(|(seat, _)| seat).collect::<BTreeSet<u32>>(), routed);
    }
}
