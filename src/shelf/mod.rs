//! Documents that outlive runs, and that all the processes of one host, or of one NATS server, share.

mod sqlite;
mod stream;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;

pub(crate) use sqlite::Sqlite;
pub(crate) use stream::JetStream;

/// Why a shelf cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("the store of memories and subscriptions failed: {0}")]
pub struct ShelfError(String);

impl ShelfError {
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The latest version of a document.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Document {
    /// Letters, digits, `_` and `-`.
    pub id: String,
    /// Higher than that of any earlier write to its shelf.
    pub revision: u64,
    /// Empty where it was deleted.
    pub body: Bytes,
}

type Pending<'a, T> = BoxFuture<'a, Result<T, ShelfError>>;

pub(crate) trait Store: Send + Sync {
    fn put<'a>(&'a self, shelf: &'a str, id: &'a str, body: Bytes, revision: Option<u64>) -> Pending<'a, bool>;
    fn since<'a>(&'a self, shelf: &'a str, revision: u64) -> Pending<'a, Vec<Document>>;
    fn shelves(&self) -> Pending<'_, Vec<String>>;
}

/// Documents by id. Cheap to clone.
#[derive(Clone)]
pub struct Shelf {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) name: String,
}

impl fmt::Debug for Shelf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shelf").field(&self.name).finish()
    }
}

impl Shelf {
    /// Writes a document durably, or with an empty body deletes it. With a `revision`, that happens only if the
    /// document still has it; 0 stands for one that was never written. Returns whether it happened.
    ///
    /// # Errors
    /// When the id is not one, or the store fails, in which case the write may have happened.
    pub async fn put(&self, id: &str, body: impl Into<Bytes>, revision: Option<u64>) -> Result<bool, ShelfError> {
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(ShelfError::new("an id is letters, digits, `_` and `-`"));
        }
        self.store.put(&self.name, id, body.into(), revision).await
    }

    /// The documents that were written or deleted after `revision`, oldest first.
    ///
    /// # Errors
    /// When the store fails.
    pub async fn since(&self, revision: u64) -> Result<Vec<Document>, ShelfError> {
        self.store.since(&self.name, revision).await
    }
}
