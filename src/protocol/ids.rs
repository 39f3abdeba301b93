use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::team::Seat;

/// Milliseconds since the Unix epoch, on a clock that never goes back.
pub(crate) type Millis = u64;

/// The name of a run: a ULID, so ids sort by the time at which their runs began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct RunId(pub(crate) ulid::Ulid);

/// Text that is not a run's id.
#[derive(Debug, thiserror::Error)]
#[error("a run's id has 26 letters and digits")]
pub struct InvalidRunId;

impl RunId {
    /// A new id, for [`Options::id`](crate::Options::id).
    #[must_use]
    pub fn generate() -> Self {
        Self(ulid::Ulid::new())
    }

    /// When the run began, in milliseconds since 1970.
    #[must_use]
    pub fn began(self) -> u64 {
        self.0.timestamp_ms()
    }

    /// The id of the run's trace, which is the same 128 bits in hexadecimal.
    #[must_use]
    pub fn trace_id(self) -> String {
        format!("{:032x}", self.0.0)
    }
}

impl FromStr for RunId {
    type Err = InvalidRunId;

    fn from_str(text: &str) -> Result<Self, InvalidRunId> {
        text.parse().map(Self).map_err(|_| InvalidRunId)
    }
}

impl TryFrom<String> for RunId {
    type Error = InvalidRunId;

    fn try_from(text: String) -> Result<Self, InvalidRunId> {
        text.parse()
    }
}

impl From<RunId> for String {
    fn from(run: RunId) -> Self {
        run.to_string()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A worker's part in one run. A worker that forgets a run and joins it again does so under a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct WorkerId(pub(crate) u64);

impl WorkerId {
    /// The half that is the same in all of a worker's runs.
    pub(crate) fn name(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// A job: its graph, numbered within the round, and its place in that graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct JobId {
    pub(crate) graph: u32,
    pub(crate) index: u32,
}

/// A turn or a job: the unit that is given to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct WorkId {
    pub(crate) round: u32,
    pub(crate) seat: Seat,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) job: Option<JobId>,
}

/// One attempt at some work. Only the attempt that holds the current lease can commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Lease {
    pub(crate) epoch: u32,
    pub(crate) number: u64,
}

/// One attempt at a step, named after the request that asked for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Ticket {
    pub(crate) worker: WorkerId,
    pub(crate) request: u64,
}

/// The first 160 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Digest(
    #[serde(with = "serde_bytes")]
    #[cfg_attr(test, schemars(with = "crate::published::Binary"))]
    [u8; 20],
);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Digest {
    pub(crate) fn short(self) -> u64 {
        self.0[..8].iter().fold(0, |short, byte| short << 8 | u64::from(*byte))
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let mut digest = Self::default();
        blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut digest.0);
        digest
    }

    pub(crate) fn of(value: &impl Serialize) -> Self {
        let mut bytes = Vec::with_capacity(1024);
        super::encode(value, &mut bytes);
        Self::of_bytes(&bytes)
    }
}

/// A sampled span, as W3C's `traceparent` names one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TraceParent {
    pub(crate) trace: u128,
    pub(crate) span: u64,
}

impl TraceParent {
    pub(crate) const HEADER: &str = "traceparent";

    pub(crate) fn parse(header: &str) -> Option<Self> {
        let [_, trace, span, flags] = header.split('-').collect::<Vec<_>>()[..] else { return None };
        let parent = Self { trace: u128::from_str_radix(trace, 16).ok()?, span: u64::from_str_radix(span, 16).ok()? };
        (u8::from_str_radix(flags, 16).ok()? & 1 == 1).then_some(parent)
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-01", self.trace, self.span)
    }
}
