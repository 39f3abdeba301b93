use std::sync::Arc;

use foldhash::HashMap;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

use super::{Bus, Deliver, Subscription};
use crate::protocol::Packet;

/// Subscribers by subject. One that ends in `*` is filed without it, under a key that ends in a dot as no subject does.
type Table = HashMap<String, Vec<(u64, Deliver)>>;

/// The bus of an embedded run. Packets are handed over as they are, without being encoded.
#[derive(Default)]
pub(crate) struct MemoryBus {
    shared: Arc<Mutex<(Table, u64)>>,
}

impl Bus for MemoryBus {
    fn publish(&self, subject: &str, packet: Packet) {
        let (table, _) = &*self.shared.lock();
        let wildcard = &subject[..subject.rfind('.').map_or(0, |dot| dot + 1)];
        let mut subscribers = [subject, wildcard].into_iter().filter_map(|key| table.get(key)).flatten();
        if let Some((_, first)) = subscribers.next() {
            subscribers.for_each(|(_, deliver)| deliver(packet.clone()));
            first(packet);
        }
    }

    fn subscribe(&self, subject: String, deliver: Deliver) -> Subscription {
        let (table, last_id) = &mut *self.shared.lock();
        let key = subject.trim_end_matches('*').to_owned();
        *last_id += 1;
        table.entry(key.clone()).or_default().push((*last_id, deliver));
        Subscription { _guard: Box::new(Entry { shared: self.shared.clone(), key, id: *last_id }) }
    }

    fn flush(&self) -> BoxFuture<'static, ()> {
        async {}.boxed()
    }
}

struct Entry {
    shared: Arc<Mutex<(Table, u64)>>,
    key: String,
    id: u64,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let (table, _) = &mut *self.shared.lock();
        let Some(subscribers) = table.get_mut(&self.key) else { return };
        subscribers.retain(|(id, _)| *id != self.id);
        if subscribers.is_empty() {
            table.remove(&self.key);
        }
    }
}
