//! Publish and subscribe by subject, in one process or over NATS. Delivery is at most once.

mod connect;
mod memory;
mod nats;
pub(crate) mod parts;

use futures::future::BoxFuture;

pub use connect::{ConnectError, Nats};
pub(crate) use memory::MemoryBus;
pub(crate) use nats::NatsBus;

use crate::protocol::Packet;

/// Takes a subscription's packets. It must not block, or use the bus.
pub(crate) type Deliver = Box<dyn Fn(Packet) + Send + Sync>;

/// Packets on one subject keep their order, and one that is published after subscribing never overtakes that.
pub(crate) trait Bus: Send + Sync {
    fn publish(&self, subject: &str, packet: Packet);

    /// The last token of `subject` may be `*`.
    fn subscribe(&self, subject: String, deliver: Deliver) -> Subscription;

    /// Resolves when all that was published has left the process, or cannot for now.
    fn flush(&self) -> BoxFuture<'static, ()>;
}

/// Unsubscribes when it is dropped.
pub(crate) struct Subscription {
    _guard: Box<dyn Send + Sync>,
}
