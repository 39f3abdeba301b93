//! Which runs on a NATS server have a coordinator, as their pulses tell.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    bus::{Bus, Subscription},
    protocol::{PULSE_MS, Packet, RunId, subject},
};

/// Coordinators answer a roll call at once, and pulse within this time anyway.
pub(super) const LISTEN: Duration = Duration::from_millis(PULSE_MS + 200);
/// A coordinator that has been silent for this long is dead.
const SILENCE: Duration = Duration::from_millis(4 * PULSE_MS);

pub(super) struct Pulses {
    since: Instant,
    heard: Arc<Mutex<HashMap<RunId, Instant>>>,
    _subscription: Subscription,
}

impl Pulses {
    pub(super) fn listen(bus: &dyn Bus) -> Self {
        let heard = Arc::new(Mutex::new(HashMap::new()));
        let shared = heard.clone();
        let deliver = move |packet| match packet {
            Packet::Pulse(pulse) if pulse.ended => drop(shared.lock().remove(&pulse.run)),
            Packet::Pulse(pulse) => drop(shared.lock().insert(pulse.run, Instant::now())),
            _ => {}
        };
        let _subscription = bus.subscribe(subject::PULSES.into(), Box::new(deliver));
        bus.publish(subject::ROLL_CALL, Packet::RollCall);
        Self { since: Instant::now(), heard, _subscription }
    }

    /// Notes a run that this process has just begun to coordinate, whose first pulse is still on its way.
    pub(super) fn expect(&self, run: RunId) {
        self.heard.lock().insert(run, Instant::now());
    }

    pub(super) async fn is_live(&self, run: RunId) -> bool {
        loop {
            let is_live = self.heard.lock().get(&run).is_some_and(|heard| heard.elapsed() < SILENCE);
            if is_live || self.since.elapsed() > LISTEN {
                return is_live;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
