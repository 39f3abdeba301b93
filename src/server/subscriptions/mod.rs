//! Standing subscriptions: a trigger starts a team, and a callback gets the result.

mod ledger;
mod routes;
mod tending;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::http::StatusCode;
use callboard::{Error, RunId, Shelf};
use tokio::sync::{Mutex, Notify};

pub(super) use ledger::NewSubscription;
pub(super) use routes::{Fired, Subscription, SubscriptionList};

use self::ledger::Ledger;
use super::{Keeper, Problem};

/// Below what a NATS server takes by default.
const LARGEST_DOCUMENT: usize = 900 << 10;
const LARGEST_PAYLOAD: usize = 256 << 10;
/// Senders of webhooks commonly give up after ten seconds.
const LAUNCH_PATIENCE: Duration = Duration::from_secs(5);
const LAUNCH_POLL: Duration = Duration::from_millis(20);

/// The shelf as it was last read: its revision, and each subscription with its own.
type Known = (u64, BTreeMap<String, (u64, Ledger)>);

#[derive(Clone)]
pub(crate) struct Subscriptions {
    keeper: Keeper,
    shelf: Shelf,
    known: Arc<Mutex<Known>>,
    /// Rung when there is something to tend.
    bell: Arc<Notify>,
    listeners: Arc<Mutex<BTreeMap<String, tokio::task::JoinSet<()>>>>,
}

impl Subscriptions {
    pub(crate) async fn start(keeper: Keeper) -> Result<Self, Error> {
        let shelf = keeper.runtime.shelf("subscriptions").await?;
        let subscriptions =
            Self { keeper, shelf, known: Arc::default(), bell: Arc::default(), listeners: Arc::default() };
        tokio::spawn(subscriptions.clone().tend());
        Ok(subscriptions)
    }

    async fn read(&self) -> Result<tokio::sync::MutexGuard<'_, Known>, Problem> {
        let mut known = self.known.lock().await;
        for document in self.shelf.since(known.0).await? {
            known.1.remove(&document.id);
            if !document.body.is_empty() {
                let ledger = serde_json::from_slice(&document.body)
                    .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
                known.1.insert(document.id, (document.revision, ledger));
            }
            known.0 = document.revision;
        }
        Ok(known)
    }

    async fn get(&self, id: &str) -> Result<Ledger, Problem> {
        self.read().await?.1.get(id).map(|(_, ledger)| ledger.clone()).ok_or_else(missing)
    }

    async fn write(&self, id: &str, ledger: &Ledger, revision: u64) -> Result<bool, Problem> {
        let body = serde_json::to_vec(ledger).map_err(Problem::bad)?;
        if body.len() > LARGEST_DOCUMENT {
            let error =
                format!("a subscription, with the payloads that wait in it, is at most {} KiB", LARGEST_DOCUMENT >> 10);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, error));
        }
        Ok(self.shelf.put(id, body, Some(revision)).await?)
    }

    /// Applies `change` to the latest version, again and again until no other server has come between.
    async fn update<T>(&self, id: &str, change: impl Fn(&mut Ledger) -> Result<T, Problem>) -> Result<T, Problem> {
        loop {
            let known = self.read().await?;
            let (revision, mut ledger) = known.1.get(id).cloned().ok_or_else(missing)?;
            let result = change(&mut ledger)?;
            if self.write(id, &ledger, revision).await? {
                return Ok(result);
            }
        }
    }

    /// Firings with the same key are one.
    async fn fire(&self, id: &str, key: Option<String>, payload: &[u8]) -> Result<RunId, Problem> {
        if payload.len() > LARGEST_PAYLOAD {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a payload is at most {} KiB", LARGEST_PAYLOAD >> 10),
            ));
        }
        let (payload, run) =
            (str::from_utf8(payload).map_err(|_| Problem::bad("the payload is not UTF-8"))?, RunId::generate());
        let key = key.filter(|key| !key.trim().is_empty()).unwrap_or_else(|| run.to_string());
        self.update(id, |ledger| ledger.admit(&key, payload, run)).await.inspect(|_| self.bell.notify_one())
    }

    /// Waits, for a while, until a firing's run has started or has failed to.
    async fn launched(&self, id: &str, run: RunId) {
        let is_pending = |ledger: Ledger| ledger.open.iter().any(|firing| firing.run == run && firing.idea.is_some());
        let waiting = async {
            while self.get(id).await.is_ok_and(is_pending) {
                tokio::time::sleep(LAUNCH_POLL).await;
            }
        };
        drop(tokio::time::timeout(LAUNCH_PATIENCE, waiting).await);
    }
}

fn missing() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "there is no such subscription")
}
