//! The HTTP API of `callboard serve`, and the health and metrics of any process that stays up.

mod console;
mod events;
mod files;
mod keeper;
mod monitor;
mod openapi;
mod problem;
mod runs;
mod subscriptions;
mod token;

use std::net::SocketAddr;

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, StatusCode, header},
    middleware,
    response::Response,
    routing::{get, post},
    serve::ListenerExt,
};
use callboard::Error;
use tokio::net::TcpListener;

pub(crate) use console::Console;
pub(crate) use keeper::Keeper;
pub(crate) use monitor::Monitor;
pub(crate) use subscriptions::Subscriptions;
pub(crate) use token::Token;

use self::problem::Problem;

/// The largest request, which has room for an idea of 9 MB.
const MAX_BODY: usize = 16 << 20;

pub(crate) fn api(
    keeper: Keeper,
    console: Console,
    subscriptions: Option<Subscriptions>,
    token: Token,
    monitor: Monitor,
) -> Router {
    Router::new()
        .route("/v1/runs", get(runs::list).post(runs::start))
        .route("/v1/runs/{run}", get(runs::status).delete(runs::remove))
        .route("/v1/runs/{run}/events", get(events::follow))
        .route("/v1/runs/{run}/questions/{question}", post(runs::answer))
        .route("/v1/runs/{run}/messages", post(runs::say))
        .route("/v1/runs/{run}/fork", post(runs::fork))
        .route("/v1/runs/{run}/cancel", post(runs::cancel))
        .route("/v1/runs/{run}/resume", post(runs::resume))
        .route("/v1/runs/{run}/files/{*path}", get(files::one))
        .route("/v1/runs/{run}/archive", get(files::archive))
        .with_state(keeper)
        .merge(console.views())
        .merge(subscriptions.as_ref().map(Subscriptions::routes).unwrap_or_default())
        .route("/metrics", get(monitor::metrics))
        .route_layer(middleware::from_fn_with_state(token, token::require))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .merge(console::assets())
        .merge(subscriptions.as_ref().map(Subscriptions::hooks).unwrap_or_default())
        .merge(monitor.probes())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method")
        })
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is nothing here; /openapi.json describes the API")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::map_response(async |response| inert(response)))
}

/// What models wrote is never run by a browser, whatever it looks like.
fn inert(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static("default-src 'none'; sandbox"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|error| Error::Usage(format!("cannot listen on {address}: {error}")))
}

/// Answers until the process ends.
pub(crate) fn spawn(listener: TcpListener, routes: Router) {
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes).into_future());
}
