use fastrand::Rng;

use crate::protocol::Millis;

/// What becomes of a journal write during which its coordinator dies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Crash {
    Lost,
    Torn,
    /// It is stored, and nothing that it allows is carried out.
    Unacknowledged,
    /// It is stored, and the workers die too, as in an embedded run.
    Everything,
}

impl Crash {
    pub(super) const ALL: [Self; 4] = [Self::Lost, Self::Torn, Self::Unacknowledged, Self::Everything];
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mishap {
    KillWorker,
    PauseWorker(Millis),
    DrainWorker,
    AddWorker,
    PauseCoordinator(Millis),
    /// The run is resumed while its coordinator is still there.
    TakeOver,
    Interrupt,
    /// The bus drops everything for this long.
    Outage(Millis),
}

#[derive(Clone, Debug)]
pub(super) struct Faults {
    /// The shares of packets that are lost, and that come twice.
    pub(super) drops: f64,
    pub(super) duplicates: f64,
    /// The longest that a packet is under way. Any two may overtake each other.
    pub(super) slowest_packet: Millis,
    pub(super) slowest_call: Millis,
    /// The share of calls that the provider refuses, or whose answer is lost.
    pub(super) bad_calls: f64,
    pub(super) tight_budget: bool,
    /// By the number of the write.
    pub(super) crashes: Vec<(u64, Crash)>,
    pub(super) mishaps: Vec<(Millis, Mishap)>,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            drops: 0.0,
            duplicates: 0.0,
            slowest_packet: 2,
            slowest_call: 300,
            bad_calls: 0.0,
            tight_budget: false,
            crashes: Vec::new(),
            mishaps: Vec::new(),
        }
    }
}

impl Faults {
    /// Each kind of fault is absent from some seeds, so that none is always hidden by another.
    pub(super) fn random(rng: &mut Rng) -> Self {
        let mishap = |rng: &mut Rng| {
            let (at, lasting) = (rng.u64(0..4_000), rng.u64(100..9_000));
            let mishaps = [
                Mishap::KillWorker,
                Mishap::PauseWorker(lasting),
                Mishap::DrainWorker,
                Mishap::AddWorker,
                Mishap::PauseCoordinator(lasting),
                Mishap::TakeOver,
                Mishap::Interrupt,
                Mishap::Outage(lasting),
            ];
            (at, rng.choice(mishaps).unwrap())
        };
        Self {
            drops: rng.choice([0.0, 0.02, 0.2]).unwrap(),
            duplicates: rng.choice([0.0, 0.05, 0.3]).unwrap(),
            slowest_packet: rng.choice([2, 50, 1_200]).unwrap(),
            slowest_call: rng.choice([10, 400, 5_000]).unwrap(),
            bad_calls: rng.choice([0.0, 0.2]).unwrap(),
            tight_budget: rng.bool(),
            crashes: (0..rng.usize(0..3)).map(|_| (rng.u64(0..40), rng.choice(Crash::ALL).unwrap())).collect(),
            mishaps: (0..rng.usize(0..5)).map(|_| mishap(rng)).collect(),
        }
    }
}
