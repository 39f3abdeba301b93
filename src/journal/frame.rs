//! A journal's bytes: a header, then one checksummed frame for each record. `proto/README.md` has the layout.

use super::JournalError;
use crate::protocol::{self, Record};

const MAGIC: &[u8; 12] = b"callboard\0\r\n";
pub(super) const VERSION: u32 = 1;
/// The body's length, the length's checksum, and the body's.
const HEAD: usize = 12;

pub(crate) fn header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

pub(crate) fn push(record: &Record, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; HEAD]);
    protocol::encode(record, out);
    let (head, body) = out[start..].split_at_mut(HEAD);
    let length = u32::try_from(body.len()).expect("a record is smaller than 4 GiB").to_le_bytes();
    head.copy_from_slice(
        [length, crc32fast::hash(&length).to_le_bytes(), crc32fast::hash(body).to_le_bytes()].as_flattened(),
    );
}

/// Gives each record to `visit`, and returns how many bytes are sound.
///
/// What follows them is a torn tail: a write that a crash cut short, and that was therefore never acknowledged. A bad
/// frame with a sound one after it is no such thing, and is an error.
pub(crate) fn read(bytes: &[u8], mut visit: impl FnMut(Record)) -> Result<usize, JournalError> {
    let version = bytes.strip_prefix(MAGIC).and_then(|rest| word(rest, 0)).ok_or(JournalError::Foreign)?;
    if version != VERSION {
        return Err(if version > VERSION { JournalError::Newer(version) } else { JournalError::Foreign });
    }
    let mut at = MAGIC.len() + 4;
    while let Some(body) = body_at(bytes, at) {
        visit(protocol::decode(body).map_err(|error| JournalError::Damaged { at, cause: error.to_string() })?);
        at += HEAD + body.len();
    }
    // A record's own text could look like a frame, so the search begins after it where its length can be trusted.
    let beyond = length_at(bytes, at).map_or(at + 1, |length| at + HEAD + length);
    if (beyond..bytes.len()).any(|later| body_at(bytes, later).is_some()) {
        return Err(JournalError::Damaged { at, cause: "a record does not match its checksum".into() });
    }
    Ok(at)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn length_at(bytes: &[u8], at: usize) -> Option<usize> {
    let length = word(bytes, at)?;
    (crc32fast::hash(&length.to_le_bytes()) == word(bytes, at + 4)?).then_some(length as usize)
}

fn body_at(bytes: &[u8], at: usize) -> Option<&[u8]> {
    let body = bytes.get(at + HEAD..)?.get(..length_at(bytes, at)?)?;
    (crc32fast::hash(body) == word(bytes, at + 8)?).then_some(body)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Ending, Reason};

    /// Three records, and where each ends.
    fn journal() -> (Vec<u8>, Vec<usize>) {
        let mut bytes = header();
        let ends = (0..3).map(|at| {
            push(&Record::Ended { ending: Ending::because(Reason::Failed, "text"), at }, &mut bytes);
            bytes.len()
        });
        let ends = ends.collect();
        (bytes, ends)
    }

    #[test]
    fn a_tail_torn_at_any_byte_is_dropped() {
        let (bytes, ends) = journal();
        for cut in ends[0]..=bytes.len() {
            let whole = ends.iter().copied().filter(|end| *end <= cut);
            for filler in [&[][..], &[0; 64], &[0xAB; 64]] {
                let mut records = 0;
                let sound = read(&[&bytes[..cut], filler].concat(), |_| records += 1).unwrap();
                assert_eq!((Some(sound), records), (whole.clone().next_back(), whole.clone().count()), "cut at {cut}");
            }
        }
    }

    #[test]
    fn a_changed_bit_before_the_last_record_is_an_error() {
        let (bytes, ends) = journal();
        for at in 0..ends[1] {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            assert!(read(&damaged, drop).is_err(), "byte {at}");
        }
    }

    #[test]
    fn a_later_format_is_named() {
        let bytes = [&MAGIC[..], &2u32.to_le_bytes()].concat();
        assert!(matches!(read(&bytes, drop), Err(JournalError::Newer(2))));
    }
}
