//! Where a worker keeps mail until a role needs it. A message is stored once, however many roles observe it, and wakes
//! only those that hold an order for it.

use std::{collections::BTreeMap, sync::Arc};

use actix::Addr;
use parking_lot::Mutex;

use super::role::{RoleActor, ToRole};
use crate::{protocol::Mail, team::Seat};

/// The latest round's mail on one subject.
#[derive(Default)]
pub(super) struct Pigeonhole(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    round: u32,
    mail: Vec<Mail>,
    expectant: BTreeMap<Seat, Addr<RoleActor>>,
}

impl Pigeonhole {
    pub(super) fn put(&self, mail: Mail) {
        let contents = &mut *self.0.lock();
        if mail.message.round > contents.round {
            contents.round = mail.message.round;
            contents.mail.clear();
        }
        if mail.message.round == contents.round {
            contents.mail.push(mail);
            std::mem::take(&mut contents.expectant).values().for_each(|role| role.do_send(ToRole::Mail));
        }
    }
}

/// One role's way into a pigeonhole.
pub(super) struct Key {
    pigeonhole: Arc<Pigeonhole>,
    /// The round that it last read, and how much of that.
    read: (u32, usize),
}

impl Key {
    pub(super) fn to(pigeonhole: Arc<Pigeonhole>) -> Self {
        Self { pigeonhole, read: (0, 0) }
    }

    pub(super) fn collect(&mut self, take: impl FnMut(Mail)) {
        let Contents { round, mail, .. } = &*self.pigeonhole.0.lock();
        let unread = if self.read.0 == *round { self.read.1 } else { 0 };
        mail[unread..].iter().cloned().for_each(take);
        self.read = (*round, mail.len());
    }

    /// Has `role` told once, as soon as there is more to collect.
    pub(super) fn expect(&self, seat: Seat, role: Addr<RoleActor>) {
        let contents = &mut *self.pigeonhole.0.lock();
        if self.read == (contents.round, contents.mail.len()) {
            contents.expectant.insert(seat, role);
        } else {
            role.do_send(ToRole::Mail);
        }
    }
}
