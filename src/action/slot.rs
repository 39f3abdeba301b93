//! `--concurrency`, held across all of a worker's runs. Waiting is first come, first served, and a run never orders
//! more work than there are slots, so each run gets its turn.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Signal, Stage};
use crate::{
    protocol::Lease,
    telemetry::{Count, Meter},
};

#[derive(Debug)]
pub(crate) struct Capacity {
    pub(crate) size: u32,
    slots: Arc<Semaphore>,
    waiting: AtomicU32,
    /// Counted apart from slots, since one action may make several calls at once, and a call may outlive its work.
    pub(super) calls: Semaphore,
}

impl Capacity {
    pub(crate) fn new(size: u32) -> Self {
        Self {
            size,
            slots: Arc::new(Semaphore::new(size as usize)),
            waiting: AtomicU32::new(0),
            calls: Semaphore::new(size as usize),
        }
    }

    /// The work that holds a slot or waits for one.
    pub(crate) fn busy(&self) -> u32 {
        self.size - self.slots.available_permits() as u32 + self.waiting.load(Ordering::Relaxed)
    }
}

/// One piece of work's hold on a slot.
#[derive(Debug)]
pub(super) struct Slot {
    hold: Mutex<Hold>,
    /// Held while waiting for a slot, so that work never waits for a second one.
    taking: tokio::sync::Mutex<()>,
    pub(super) meter: Meter,
}

#[derive(Debug, Default)]
struct Hold {
    permit: Option<(OwnedSemaphorePermit, Count)>,
    /// How many long waits are under way. The work's end counts as one that never finishes.
    rests: u32,
}

impl Slot {
    pub(super) fn new(meter: Meter) -> Self {
        Self { hold: Mutex::default(), taking: Default::default(), meter }
    }

    /// Waits for a slot, unless the work has one, waits for one already, or is resting.
    pub(super) async fn take(&self, stage: &Stage, lease: Lease) {
        // Nothing queues behind this, since an action may leave the future that holds it unpolled.
        let Ok(_taking) = self.taking.try_lock() else { return };
        if !matches!(*self.hold.lock(), Hold { permit: None, rests: 0 }) {
            return;
        }
        let slots = &stage.capacity.slots;
        let permit = match slots.clone().try_acquire_owned() {
            Ok(permit) => Some(permit),
            Err(_) => {
                let _queued = (Queued::new(stage, lease), self.meter.waiting(1));
                slots.clone().acquire_owned().await.ok()
            }
        };
        let mut hold = self.hold.lock();
        hold.permit = permit.filter(|_| hold.rests == 0).map(|permit| (permit, self.meter.running(1)));
    }

    pub(super) fn give_up(&self) {
        let mut hold = self.hold.lock();
        (hold.permit, hold.rests) = (None, hold.rests + 1);
    }

    /// Lets other work have the slot until `wait` is over. If this is dropped sooner, the next step takes one again.
    pub(super) async fn rest<T>(&self, stage: &Stage, lease: Lease, wait: impl Future<Output = T>) -> T {
        let resting = Resting::new(self);
        let result = wait.await;
        drop(resting);
        self.take(stage, lease).await;
        result
    }
}

struct Resting<'a>(&'a Slot);

impl<'a> Resting<'a> {
    fn new(slot: &'a Slot) -> Self {
        slot.give_up();
        Self(slot)
    }
}

impl Drop for Resting<'_> {
    fn drop(&mut self) {
        self.0.hold.lock().rests -= 1;
    }
}

/// While this lives, the coordinator may move the work to a worker that is idle.
struct Queued<'a>(&'a Stage, Lease);

impl<'a> Queued<'a> {
    fn new(stage: &'a Stage, lease: Lease) -> Self {
        stage.capacity.waiting.fetch_add(1, Ordering::Relaxed);
        (stage.signal)(Signal::Queued(lease, true));
        Self(stage, lease)
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.capacity.waiting.fetch_sub(1, Ordering::Relaxed);
        (self.0.signal)(Signal::Queued(self.1, false));
    }
}
