//! Where a run's records are kept: a file, or a JetStream stream. Both hold the same bytes.

mod file;
pub(crate) mod frame;
mod index;
mod stream;
mod tail;

use futures::{FutureExt, future::BoxFuture};

pub(crate) use file::FileJournal;
pub(crate) use index::Index;
pub(crate) use stream::Streams;
pub(crate) use tail::Tail;

/// Why a journal cannot be read or written. Reading never changes one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// There is no such run.
    #[error("there is no run {0}")]
    Missing(String),
    /// The bytes do not begin as a journal does.
    #[error("the journal does not begin as one does: it is damaged, or another program's file")]
    Foreign,
    /// A later callboard wrote it.
    #[error("the journal has format {0}, from a newer callboard; this one reads format {version}", version = frame::VERSION)]
    Newer(u32),
    /// A record before the last is not as it was written.
    #[error("the journal is damaged at byte {at} ({cause}); restore it from a copy")]
    Damaged {
        /// Where the bad record begins.
        at: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// Another process is writing it.
    #[error("the run is live in another process; `callboard cancel` stops it")]
    Busy,
    /// Another process has taken it over.
    #[error("another process has taken the run over")]
    Fenced,
    /// The disk or the server failed, or is full.
    #[error("the journal's storage failed: {0}")]
    Storage(String),
}

impl JournalError {
    fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }
}

/// The writing end of a journal. After an error it must not be written again.
pub(crate) trait Journal: Send {
    /// Once this resolves, the frames outlive this process. With `sync`, they and all before them outlive its host.
    fn append(&mut self, frames: Vec<u8>, sync: bool) -> BoxFuture<'_, Result<(), JournalError>>;
}

/// The journal of a replay, which leaves nothing behind.
pub(crate) struct Discard;

impl Journal for Discard {
    fn append(&mut self, _: Vec<u8>, _: bool) -> BoxFuture<'_, Result<(), JournalError>> {
        async { Ok(()) }.boxed()
    }
}
