//! Long-term memory: texts with their embeddings, on a shelf for each namespace, searched from a copy in this process.

mod index;
mod meaning;

use std::{collections::HashMap, fmt, sync::Arc, time::SystemTime};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use self::index::Index;
pub use self::meaning::Meaning;
use crate::{
    protocol::{self, Digest},
    shelf::{Shelf, ShelfError, Store},
    team::Memory,
};

const SHELF: &str = "memory-";
/// How many expired memories one recall deletes. None is ever recalled or listed.
const PURGED_AT_ONCE: usize = 16;

/// Something that a role remembers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recollection {
    /// The same for the same text and model.
    pub id: String,
    /// What is remembered.
    pub text: Arc<str>,
    /// The model that embedded it.
    pub model: Arc<str>,
    /// When it was last stored, in seconds since 1970.
    pub stored: f64,
    /// When it expires, if it does.
    pub expires: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    memory: Recollection,
    /// Four bytes a number, from the lowest.
    embedding: Bytes,
}

/// The long-term memories of a host, or of a NATS server. Cheap to clone.
#[derive(Clone)]
pub struct Memories {
    store: Arc<dyn Store>,
    indexes: Arc<parking_lot::Mutex<HashMap<String, Arc<tokio::sync::Mutex<Index>>>>>,
}

impl fmt::Debug for Memories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memories").finish_non_exhaustive()
    }
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Memories {
    pub(crate) fn on(store: Arc<dyn Store>) -> Self {
        Self { store, indexes: Arc::default() }
    }

    fn shelf(&self, namespace: &str) -> Result<Shelf, ShelfError> {
        Memory::check_namespace(namespace).map_err(ShelfError::new)?;
        Ok(Shelf { store: self.store.clone(), name: format!("{SHELF}{namespace}") })
    }

    /// A namespace's index, with all that any process has stored or forgotten so far.
    async fn index(&self, namespace: &str) -> Result<tokio::sync::OwnedMutexGuard<Index>, ShelfError> {
        let shared = self.indexes.lock().entry(namespace.into()).or_default().clone();
        let mut index = shared.lock_owned().await;
        let documents = self.shelf(namespace)?.since(index.revision).await?;
        if documents.is_empty() {
            return Ok(index);
        }
        let catch_up = move || documents.into_iter().try_for_each(|document| index.take(document)).map(|()| index);
        tokio::task::spawn_blocking(catch_up).await.map_err(ShelfError::new)?
    }

    /// The namespaces that have been stored in.
    ///
    /// # Errors
    /// When the store fails.
    pub async fn namespaces(&self) -> Result<Vec<String>, ShelfError> {
        let mut names: Vec<String> =
            self.store.shelves().await?.iter().filter_map(|name| Some(name.strip_prefix(SHELF)?.into())).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// A namespace's memories, oldest first.
    ///
    /// # Errors
    /// When the store fails, or that is not a namespace's name.
    pub async fn list(&self, namespace: &str) -> Result<Vec<Recollection>, ShelfError> {
        let now = now();
        let mut memories: Vec<_> =
            self.index(namespace).await?.memories().filter(|memory| memory.is_alive(now)).cloned().collect();
        memories.sort_by(|a, b| a.stored.total_cmp(&b.stored));
        Ok(memories)
    }

    /// Deletes the memories that `unwanted` picks, and all that have expired. Gives how many it picked.
    ///
    /// # Errors
    /// As [`list`](Self::list).
    pub async fn forget(&self, namespace: &str, unwanted: impl Fn(&Recollection) -> bool) -> Result<usize, ShelfError> {
        let (shelf, now, mut count) = (self.shelf(namespace)?, now(), 0);
        let memories: Vec<_> = self.index(namespace).await?.memories().cloned().collect();
        for memory in memories.iter().filter(|memory| !memory.is_alive(now) || unwanted(memory)) {
            shelf.put(&memory.id, Bytes::new(), None).await?;
            count += usize::from(memory.is_alive(now));
        }
        Ok(count)
    }

    /// Stores `text` with its embedding by the memory's model. Storing it again only renews it.
    ///
    /// # Errors
    /// As [`list`](Self::list).
    pub async fn store(&self, memory: &Memory, text: &str, embedding: &[f32]) -> Result<(), ShelfError> {
        let (id, stored) = (format!("{:016x}", Digest::of(&(&memory.model, text)).short()), now());
        let expires = memory.ttl_days.map(|days| stored + days * 86_400.0);
        let recollection =
            Recollection { id: id.clone(), text: text.into(), model: (*memory.model).into(), stored, expires };
        let mut body = Vec::new();
        protocol::encode(
            &Stored {
                memory: recollection,
                embedding: embedding.iter().flat_map(|number| number.to_le_bytes()).collect(),
            },
            &mut body,
        );
        self.shelf(&memory.namespace)?.put(&id, body, None).await.map(drop)
    }

    /// The memories of the same model that are most like an embedding, each with its cosine similarity, best first.
    ///
    /// # Errors
    /// As [`list`](Self::list).
    pub async fn nearest(&self, memory: &Memory, embedding: &[f32]) -> Result<Vec<(Recollection, f32)>, ShelfError> {
        let (index, now) = (self.index(&memory.namespace).await?, now());
        let (nearest, expired) =
            (index.nearest(memory, embedding, now), index.expired(now).take(PURGED_AT_ONCE).collect::<Vec<_>>());
        drop(index);
        for (id, revision) in expired {
            self.shelf(&memory.namespace)?.put(&id, Bytes::new(), Some(revision)).await?;
        }
        Ok(nearest)
    }
}

impl Recollection {
    fn is_alive(&self, now: f64) -> bool {
        self.expires.is_none_or(|expires| expires > now)
    }
}

pub(crate) fn numbers(embedding: &[u8]) -> Vec<f32> {
    embedding.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
