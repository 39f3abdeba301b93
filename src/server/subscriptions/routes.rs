//! Creating, listing and deleting subscriptions, and firing them by webhook.

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use callboard::RunId;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    LARGEST_PAYLOAD, Ledger, NewSubscription, Problem, Subscriptions,
    ledger::{Callback, Trigger},
};
use crate::server::{
    problem::{Body, Path},
    token,
};

#[derive(Serialize, JsonSchema)]
pub(in crate::server) struct Subscription {
    id: String,
    trigger: Trigger,
    idea: String,
    budget_usd: f64,
    /// By the firings that are over.
    spent_usd: f64,
    /// False once another firing could pass the budget.
    can_fire: bool,
    fired: u64,
    /// The runs that are under way, or whose results have not been delivered.
    open: Vec<String>,
    /// For a webhook, its token. It is told only when the subscription is created.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

impl Subscription {
    fn of(id: &str, ledger: &Ledger) -> Self {
        Self {
            id: id.into(),
            trigger: ledger.wanted.trigger.clone(),
            idea: ledger.wanted.run.idea.clone(),
            budget_usd: ledger.wanted.budget_usd,
            spent_usd: ledger.spent.as_f64(),
            can_fire: ledger.can_afford_another(),
            fired: ledger.fired,
            open: ledger.open.iter().map(|firing| firing.run.to_string()).collect(),
            secret: None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(in crate::server) struct SubscriptionList {
    subscriptions: Vec<Subscription>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::server) struct Fired {
    /// Its run, which has begun unless that takes more than five seconds.
    run: String,
}

impl Subscriptions {
    pub(in crate::server) fn routes(&self) -> Router {
        let routes = Router::new().route("/v1/subscriptions", get(list).post(create));
        routes.route("/v1/subscriptions/{subscription}", get(one).delete(delete)).with_state(self.clone())
    }

    /// These have their subscriptions' own tokens, which open nothing else.
    pub(in crate::server) fn hooks(&self) -> Router {
        Router::new()
            .route("/hooks/{subscription}", post(hook))
            .layer(DefaultBodyLimit::max(LARGEST_PAYLOAD))
            .with_state(self.clone())
    }
}

async fn create(
    State(all): State<Subscriptions>,
    Body(wanted): Body<NewSubscription>,
) -> Result<(StatusCode, Json<Subscription>), Problem> {
    let runtime = &all.keeper.runtime;
    match &wanted.trigger {
        Trigger::Subject(subject) => runtime.check_subject(subject, true)?,
        Trigger::Schedule { .. } if wanted.run.idea.trim().is_empty() => {
            return Err(Problem::bad("a schedule's run needs an idea"));
        }
        _ => {}
    }
    match &wanted.callback {
        Some(Callback::Subject(subject)) => runtime.check_subject(subject, false)?,
        Some(Callback::Webhook(url))
            if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) =>
        {
            return Err(Problem::bad("the callback's webhook is not an HTTP URL"));
        }
        _ => {}
    }
    let (team, _, options) = wanted.run.settle(&all.keeper)?;
    runtime.vet(team, &options)?;
    let (id, secret) = (
        RunId::generate().to_string(),
        token::secret().map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?,
    );
    let ledger = Ledger::new(wanted, &secret)?;
    all.write(&id, &ledger, 0).await?;
    all.listen().await?;
    let secret = matches!(ledger.wanted.trigger, Trigger::Webhook {}).then_some(secret);
    Ok((StatusCode::CREATED, Json(Subscription { secret, ..Subscription::of(&id, &ledger) })))
}

async fn list(State(all): State<Subscriptions>) -> Result<Json<SubscriptionList>, Problem> {
    let subscriptions = all.read().await?.1.iter().map(|(id, (_, ledger))| Subscription::of(id, ledger)).collect();
    Ok(Json(SubscriptionList { subscriptions }))
}

async fn one(State(all): State<Subscriptions>, Path(id): Path<String>) -> Result<Json<Subscription>, Problem> {
    Ok(Json(Subscription::of(&id, &all.get(&id).await?)))
}

async fn delete(State(all): State<Subscriptions>, Path(id): Path<String>) -> Result<StatusCode, Problem> {
    all.get(&id).await?;
    all.shelf.put(&id, Bytes::new(), None).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn hook(
    State(all): State<Subscriptions>,
    Path(id): Path<String>,
    headers: HeaderMap,
    payload: Result<Bytes, BytesRejection>,
) -> Result<(StatusCode, Json<Fired>), Problem> {
    let ledger = all.get(&id).await?;
    if token::offered(&headers).is_none_or(|offered| blake3::Hash::from_hex(&ledger.secret_hash).ok() != Some(offered))
    {
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "send the subscription's secret as `Authorization: Bearer SECRET`",
        ));
    }
    let payload = payload
        .map_err(|error| Problem::new(error.status(), format!("a payload is at most {} KiB", LARGEST_PAYLOAD >> 10)))?;
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into());
    let run = all.fire(&id, key, &payload).await?;
    all.launched(&id, run).await;
    Ok((StatusCode::ACCEPTED, Json(Fired { run: run.to_string() })))
}
