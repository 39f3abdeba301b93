//! What crosses a process boundary or outlives a process: subjects, packets and journal records.

mod files;
mod ids;
mod packet;
mod patch;
mod record;
pub(crate) mod subject;
mod work;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

pub(crate) use files::{FilePath, Writes, is_script};
pub(crate) use ids::{Digest, JobId, Lease, Millis, Ticket, TraceParent, WorkId, WorkerId};
pub use ids::{InvalidRunId, RunId};
pub use packet::Presence;
pub(crate) use packet::{
    Brief, FromWorker, Heartbeat, JobOrder, Mail, Order, Outcome, Packet, Prior, Pulse, Recall, Recalled, Request,
    Response, ToWorker,
};
pub(crate) use patch::Patch;
pub use record::Reason;
pub(crate) use record::{Charter, Ending, Origin, Record, Remark, Reservation, Shift};
pub use work::{Asking, Decision};
pub(crate) use work::{Call, Graph, JobResult, JobSpec, Proposal, Report, StepKey, StepValue, TurnResult};

/// The major version of the wire. A pulse and a heartbeat carry it, and keep their form in every version.
pub(crate) const PROTOCOL: u32 = 1;

/// How often a coordinator sends a [`Pulse`]. Workers answer each one, so this is the beat of the whole protocol.
pub(crate) const PULSE_MS: Millis = 500;

const MOST_LEVELS: usize = 2 * crate::message::MAX_DEPTH;

/// Appends `value` as MessagePack. Fields go by name, so that a reader can skip those it does not know.
pub(crate) fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    rmp_serde::encode::write_named(out, value).expect("protocol types always serialise, and a Vec takes any write");
}

/// The one value that `bytes` are.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MOST_LEVELS);
    T::deserialize(&mut deserializer)
}

/// Gives `visit` each of the values that stand one after another in `bytes`, up to the first that is not a `T`.
pub(crate) fn decode_each<T: DeserializeOwned>(bytes: &[u8], mut visit: impl FnMut(T)) -> Result<(), String> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MOST_LEVELS);
    // An option is read by its first byte, so this fails only at the end. A slice's reader has no other way to tell.
    while let Ok(next) = Option::<Tried<T>>::deserialize(&mut deserializer) {
        visit(next.ok_or("it is nil")?.0?);
    }
    Ok(())
}

struct Tried<T>(Result<T, String>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Tried<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).map_err(|error| error.to_string())))
    }
}

#[test]
fn values_in_a_row_are_read_up_to_one_that_is_cut_short() {
    let mut bytes = Vec::new();
    encode(&Packet::Notice("first".into()), &mut bytes);
    let border = bytes.len();
    encode(&Packet::Notice("second".into()), &mut bytes);
    for cut in border..=bytes.len() {
        let mut count = 0;
        let is_whole = decode_each(&bytes[..cut], |_: Packet| count += 1).is_ok();
        assert_eq!(
            (is_whole, count),
            (cut == border || cut == bytes.len(), if cut == bytes.len() { 2 } else { 1 }),
            "{cut}"
        );
    }
}
