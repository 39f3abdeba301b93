//! Following a run, as server-sent events.

use std::convert::Infallible;

use axum::{
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{self, KeepAlive},
    },
};
use callboard::{RunId, Watch};
use serde::Deserialize;

use super::{
    Keeper, Problem,
    problem::{Path, Query},
};
use crate::json::Line;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Since {
    /// The id of the last event that was received. The header `Last-Event-ID` does the same, and wins.
    #[serde(default)]
    after: u64,
}

pub(super) async fn follow(
    State(keeper): State<Keeper>,
    Path(run): Path<RunId>,
    Query(since): Query<Since>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let last = headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.trim().parse().ok()));
    let after = last.unwrap_or(Some(since.after)).ok_or_else(|| Problem::bad("Last-Event-ID is not an event's id"))?;
    let events = futures::stream::unfold(keeper.runtime.watch(keeper.find(run), after).await?, async |mut watch| {
        next(&mut watch).await.map(|event| (Ok::<_, Infallible>(event), watch))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// A journal that cannot be read ends the stream without `finished`, which tells the client to come back.
async fn next(watch: &mut Watch) -> Option<sse::Event> {
    loop {
        let (number, event) =
            watch.next().await?.inspect_err(|error| tracing::warn!("cannot follow a run: {error}")).ok()?;
        if let Some(line) = Line::of(&event) {
            let event = number.into_iter().fold(sse::Event::default(), |event, number| event.id(number.to_string()));
            return event.json_data(line).ok();
        }
    }
}
