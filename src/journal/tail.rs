//! Reading a journal as it grows, whichever process writes it.

use std::{path::PathBuf, time::Duration};

use super::{FileJournal, JournalError, Streams, frame, stream::Follower};
use crate::protocol::RunId;

const POLL: Duration = Duration::from_millis(25);

pub(crate) enum Tail {
    File { folder: PathBuf, sound: u64 },
    Stream(Box<Follower>),
}

impl Tail {
    /// The journal so far, and what gives the rest.
    pub(crate) fn of_file(folder: PathBuf) -> Result<(Vec<u8>, Self), JournalError> {
        Ok((FileJournal::read(&folder)?, Self::File { folder, sound: frame::header().len() as u64 }))
    }

    pub(crate) async fn of_stream(streams: &Streams, run: RunId) -> Result<(Vec<u8>, Self), JournalError> {
        let (bytes, follower) = streams.follow(run).await?;
        Ok((bytes, Self::Stream(Box::new(follower))))
    }

    /// Waits for what follows the `sound` bytes of the last read, and gives it behind a header of its own. It may be
    /// only part of a record, which then comes again.
    pub(crate) async fn after(&mut self, sound: usize) -> Result<Vec<u8>, JournalError> {
        let header = frame::header();
        let more = match self {
            Self::Stream(follower) => follower.more().await?,
            Self::File { folder, sound: offset } => {
                *offset += (sound - header.len()) as u64;
                loop {
                    tokio::time::sleep(POLL).await;
                    if FileJournal::length(folder)? > *offset {
                        break FileJournal::read_from(folder, *offset)?;
                    }
                }
            }
        };
        Ok([header, more].concat())
    }
}
