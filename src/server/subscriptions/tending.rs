//! What every server does for every subscription: fire its schedule, listen on its subject, start its runs and deliver
//! their results. A server holds a firing for a while before it acts on it, so that the others leave it alone.

use std::time::Duration;

use callboard::{Error, JournalError, Options, Reason, RunId, Status, Usd};
use futures::StreamExt;
use serde_json::json;
use tokio::task::JoinSet;

use super::{
    Ledger, Problem, Subscriptions,
    ledger::{Callback, Firing, Trigger, now},
};
use crate::json::RunState;

const INTERVAL: Duration = Duration::from_millis(500);
const CALLBACK_PATIENCE: Duration = Duration::from_secs(10);
const HOLD_SECONDS: i64 = 15;
/// With the waits between them doubling up to an hour, these take most of a day.
const CALLBACK_TRIES: u32 = 30;

impl Subscriptions {
    pub(super) async fn tend(self) {
        let mut last_complaint = String::new();
        while !self.keeper.is_leaving() {
            let complaint = self.tend_all().await.err().map(|problem| problem.error).unwrap_or_default();
            if !complaint.is_empty() && complaint != last_complaint {
                tracing::warn!("cannot tend the subscriptions: {complaint}");
            }
            last_complaint = complaint;
            let _ = tokio::time::timeout(INTERVAL, self.bell.notified()).await;
        }
        self.listeners.lock().await.clear();
    }

    async fn tend_all(&self) -> Result<(), Problem> {
        self.listen().await?;
        let is_busy = |ledger: &Ledger| !ledger.open.is_empty() || ledger.due.is_some_and(|due| due <= now());
        let known = self
            .read()
            .await?
            .1
            .iter()
            .filter(|(_, (_, ledger))| is_busy(ledger))
            .map(|(id, (_, ledger))| (id.clone(), ledger.clone()))
            .collect::<Vec<_>>();
        let tended = futures::future::join_all(known.iter().map(|(id, ledger)| self.tend_one(id, ledger))).await;
        tended.into_iter().collect()
    }

    /// Listens on the subjects of the subscriptions that there are now.
    pub(super) async fn listen(&self) -> Result<(), Problem> {
        let (mut listeners, known) = (self.listeners.lock().await, self.read().await?);
        listeners.retain(|id, _| known.1.contains_key(id));
        for (id, (_, ledger)) in &known.1 {
            if let (Trigger::Subject(subject), false) = (&ledger.wanted.trigger, listeners.contains_key(id)) {
                let (mut messages, all, own) =
                    (self.keeper.runtime.listen(subject, id).await?, self.clone(), id.clone());
                listeners.entry(id.clone()).or_insert_with(JoinSet::new).spawn(async move {
                    while let Some((key, payload)) = messages.next().await {
                        if let Err(problem) = all.fire(&own, key, &payload).await {
                            tracing::warn!(subscription = own, "a message did not fire it: {}", problem.error);
                        }
                    }
                });
            }
        }
        Ok(())
    }

    async fn tend_one(&self, id: &str, ledger: &Ledger) -> Result<(), Problem> {
        if let Some(due) = ledger.due.filter(|due| *due <= now()) {
            // However many times were missed, they make one firing. One that the budget does not allow is passed over.
            let (next, run) = (ledger.wanted.trigger.next().unwrap_or_default(), RunId::generate());
            let fire = |ledger: &mut Ledger| {
                Ok((ledger.due.take_if(|own| *own == due).map(|_| ledger.due = next))
                    .map(|()| ledger.admit(&due.to_string(), "", run).is_ok()))
            };
            if self.update(id, fire).await? == Some(true) {
                self.bell.notify_one();
            }
        }
        // One journal that cannot be read must not hold up the other firings.
        let due = ledger.open.iter().filter(|firing| firing.held_until <= now());
        futures::future::join_all(due.map(|firing| self.tend_firing(id, ledger, firing))).await.into_iter().collect()
    }

    async fn tend_firing(&self, id: &str, ledger: &Ledger, firing: &Firing) -> Result<(), Problem> {
        // Over NATS it takes seconds to be sure that a run is not there.
        let is_new = firing.idea.is_some() && firing.held_until == 0;
        let status = if is_new || firing.error.is_some() {
            None
        } else {
            match self.keeper.runtime.status(firing.run.into()).await {
                Err(Error::Journal(JournalError::Missing(_))) => None,
                status => Some(status?),
            }
        };
        let is_over =
            status.as_ref().map(|status| status.summary.reason.is_some_and(|reason| reason != Reason::Interrupted));
        if (is_over != Some(false) || firing.idea.is_some()) && self.hold(id, firing).await? {
            tokio::spawn(self.clone().advance(id.into(), ledger.clone(), firing.clone(), status));
        }
        Ok(())
    }

    /// False if another server has come first.
    async fn hold(&self, id: &str, seen: &Firing) -> Result<bool, Problem> {
        let take = |ledger: &mut Ledger| {
            let same = ledger.open.iter_mut().find(|firing| {
                (firing.run, firing.held_until, firing.idea.is_some())
                    == (seen.run, seen.held_until, seen.idea.is_some())
            });
            Ok(same.map(|firing| firing.held_until = now() + HOLD_SECONDS).is_some())
        };
        self.update(id, take).await
    }

    /// Takes a firing's next step. If this server dies first, or the write fails, the hold runs out and it is taken again.
    async fn advance(self, id: String, ledger: Ledger, mut firing: Firing, status: Option<Status>) {
        let (run, mut cost, mut is_over) = (firing.run, Usd::ZERO, false);
        firing.held_until = 0;
        match firing.idea.take() {
            Some(_) if status.is_some() => {}
            Some(idea) => match self.launch(&ledger, run, idea).await {
                Err(problem) if matches!(problem.status.as_u16(), 409 | 429 | 503) => return,
                launched => firing.error = launched.err().map(|problem| problem.error),
            },
            None => {
                let delivered = self.deliver(&id, &ledger, &firing, status.as_ref()).await;
                delivered
                    .as_ref()
                    .inspect_err(|why| tracing::warn!(subscription = id, %run, "its callback failed: {why}"))
                    .ok();
                firing.failed_callbacks += 1;
                firing.held_until = now() + (1 << firing.failed_callbacks.min(12)).min(3_600);
                // A run that was deleted may have spent all that it was allowed.
                let unknown = ledger
                    .wanted
                    .run
                    .budget_usd
                    .filter(|_| firing.error.is_none())
                    .and_then(|each| Usd::try_from(each).ok());
                cost = status.and_then(|status| status.summary.spend.cost()).or(unknown).unwrap_or(Usd::ZERO);
                (firing.is_booked, is_over) = (true, delivered.is_ok() || firing.failed_callbacks >= CALLBACK_TRIES);
            }
        }
        let record = |ledger: &mut Ledger| {
            let Some(place) = ledger.open.iter().position(|open| open.run == run) else { return Ok(()) };
            if !std::mem::replace(&mut ledger.open[place], firing.clone()).is_booked {
                ledger.spent = ledger.spent + cost;
            }
            ledger.open.retain(|open| open.run != run || !is_over);
            Ok(())
        };
        drop(self.update(&id, record).await);
    }

    /// The run has the firing's id, so starting it a second time can only fail.
    async fn launch(&self, ledger: &Ledger, run: RunId, idea: String) -> Result<RunId, Problem> {
        let (team, _, options) = ledger.wanted.run.settle(&self.keeper)?;
        let started = self
            .keeper
            .host(async move |runtime| runtime.run(team, &idea, Options { id: Some(run), ..options }).await)
            .await;
        match started {
            Err(_) if self.keeper.runtime.status(run.into()).await.is_ok() => Ok(run),
            started => started,
        }
    }

    async fn deliver(&self, id: &str, ledger: &Ledger, firing: &Firing, status: Option<&Status>) -> Result<(), String> {
        let (Some(callback), runtime) = (&ledger.wanted.callback, &self.keeper.runtime) else { return Ok(()) };
        let history = match status {
            Some(_) => runtime.history(firing.run.into()).await.map_err(|error| error.to_string())?,
            None => Vec::new(),
        };
        let last = history.last().filter(|message| message.round > 0);
        let error = firing.error.as_deref().or(status.is_none().then_some("its run was deleted"));
        let result = json!({
            "subscription": id, "run": firing.run, "status": status.map(RunState::from), "error": error,
            "content": last.map(|message| &message.content), "data": last.map(|message| &message.data),
        });
        match callback {
            Callback::Subject(subject) => runtime
                .publish(subject, &firing.run.to_string(), result.to_string().into())
                .await
                .map_err(|error| error.to_string()),
            Callback::Webhook(url) => {
                let client = callboard::http_client()
                    .redirect(reqwest::redirect::Policy::none())
                    .timeout(CALLBACK_PATIENCE)
                    .build();
                let sent = async {
                    client?.post(url).header("idempotency-key", firing.run.to_string()).json(&result).send().await
                };
                let status = sent.await.map_err(|error| error.without_url().to_string())?.status();
                if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
            }
        }
    }
}
