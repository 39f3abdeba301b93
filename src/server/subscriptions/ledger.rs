//! A subscription and its firings, as one document. Every change is a conditional write of it, so whatever the number
//! of servers and restarts, a firing is admitted once and the budget is shared out once.

use std::{collections::VecDeque, time::SystemTime};

use axum::http::StatusCode;
use callboard::{RunId, Usd};
use croner::Cron;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::server::{Problem, runs::NewRun};

/// How many firings are known again when they come a second time, and how many may be under way.
const REMEMBERED: usize = 1_000;
const MOST_OPEN: usize = 256;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct NewSubscription {
    pub(super) trigger: Trigger,
    /// Each firing's run. What the trigger brings follows its `idea`. Its `budget_usd` must be given.
    pub(super) run: NewRun,
    /// The most that all firings together may spend.
    pub(super) budget_usd: f64,
    /// What is given each run's result.
    pub(super) callback: Option<Callback>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Trigger {
    Schedule {
        /// Five fields, or six with the seconds first.
        cron: String,
        /// Such as `Europe/Paris`. The default is UTC.
        timezone: Option<String>,
    },
    /// `POST /hooks/ID`, with the subscription's own secret as the token.
    Webhook {},
    /// A NATS subject.
    Subject(String),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Callback {
    /// A URL to post to.
    Webhook(String),
    /// A NATS subject.
    Subject(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Firing {
    pub(super) run: RunId,
    /// Until its run has started.
    pub(super) idea: Option<String>,
    /// Why it could not start.
    pub(super) error: Option<String>,
    /// Before this second, its next step is some server's business, or must wait.
    pub(super) held_until: i64,
    pub(super) failed_callbacks: u32,
    /// Whether its cost is in `spent`, so that only its callback is left.
    pub(super) is_booked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) wanted: NewSubscription,
    pub(super) secret_hash: String,
    /// By the firings that are over.
    pub(super) spent: Usd,
    pub(super) fired: u64,
    pub(super) open: Vec<Firing>,
    /// The hashes of the latest firings' keys, with their runs.
    recent: VecDeque<(String, RunId)>,
    /// The second at which a schedule fires next.
    pub(super) due: Option<i64>,
}

pub(super) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed()
}

impl Trigger {
    /// For a schedule, its first second after now.
    pub(super) fn next(&self) -> Result<Option<i64>, String> {
        let Self::Schedule { cron, timezone } = self else { return Ok(None) };
        let start = jiff::Timestamp::from_second(now()).and_then(|now| now.in_tz(timezone.as_deref().unwrap_or("UTC")));
        let start = start.map_err(|error| format!("timezone: {error}"))?;
        let next = cron.parse::<Cron>().and_then(|cron| cron.find_next_occurrence(&start, false));
        next.map(|next| Some(next.timestamp().as_second())).map_err(|error| format!("cron: {error}"))
    }
}

impl Ledger {
    pub(super) fn new(wanted: NewSubscription, secret: &str) -> Result<Self, Problem> {
        let (due, secret_hash) =
            (wanted.trigger.next().map_err(Problem::bad)?, blake3::hash(secret.as_bytes()).to_string());
        let ledger =
            Self { wanted, secret_hash, spent: Usd::ZERO, fired: 0, open: Vec::new(), recent: VecDeque::new(), due };
        match ledger.budgets() {
            Some((each, all)) if each <= all => Ok(ledger),
            _ => Err(Problem::bad(
                "both `run.budget_usd` and `budget_usd` are needed, and the first is within the second",
            )),
        }
    }

    fn budgets(&self) -> Option<(Usd, Usd)> {
        Some((self.wanted.run.budget_usd?.try_into().ok()?, self.wanted.budget_usd.try_into().ok()?))
    }

    /// A firing that is under way counts as its whole budget.
    pub(super) fn can_afford_another(&self) -> bool {
        self.budgets().is_some_and(|(each, all)| {
            self.open.iter().filter(|firing| !firing.is_booked).fold(self.spent + each, |sum, _| sum + each) <= all
        })
    }

    /// Admits a firing as `run`, or gives the run of an earlier one with the same key.
    pub(super) fn admit(&mut self, key: &str, payload: &str, run: RunId) -> Result<RunId, Problem> {
        let key = blake3::hash(key.as_bytes()).to_hex()[..24].to_owned();
        if let Some((_, earlier)) = self.recent.iter().find(|(known, _)| *known == key) {
            return Ok(*earlier);
        } else if !self.can_afford_another() {
            return Err(Problem::new(
                StatusCode::PAYMENT_REQUIRED,
                "another firing could pass the subscription's budget",
            ));
        } else if self.open.len() >= MOST_OPEN {
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, format!("{MOST_OPEN} firings are under way")));
        }
        let idea = format!("{}\n\n{payload}", self.wanted.run.idea).trim().into();
        self.open.push(Firing {
            run,
            idea: Some(idea),
            error: None,
            held_until: 0,
            failed_callbacks: 0,
            is_booked: false,
        });
        self.recent.push_front((key, run));
        self.recent.truncate(REMEMBERED);
        self.fired += 1;
        Ok(run)
    }
}
