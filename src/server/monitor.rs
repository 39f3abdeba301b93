//! Health, readiness and metrics.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use callboard::{Runtime, telemetry::Metrics};
use parking_lot::Mutex;

/// A runtime that has not answered by now is stuck.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Starting,
    Working(Runtime),
    Leaving,
}

#[derive(Clone, Default)]
pub(crate) struct Monitor(Arc<Mutex<Phase>>);

impl Monitor {
    pub(crate) fn ready(&self, runtime: Runtime) {
        *self.0.lock() = Phase::Working(runtime);
    }

    pub(crate) fn leaving(&self) {
        *self.0.lock() = Phase::Leaving;
    }

    /// The probes and the metrics, which this begins to count.
    pub(crate) fn routes(&self) -> Router {
        Metrics::enable();
        self.probes().route("/metrics", get(metrics))
    }

    /// A process that has lost NATS is healthy, since a restart would not help it, and is not ready.
    pub(super) fn probes(&self) -> Router {
        let probe = |passes: fn(&str) -> bool| {
            get(async move |State(monitor): State<Self>| {
                let condition = monitor.condition().await;
                (if passes(condition) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, condition)
            })
        };
        Router::new()
            .route("/healthz", probe(|condition| condition != "stuck"))
            .route("/readyz", probe(|condition| condition == "ready"))
            .with_state(self.clone())
    }

    async fn condition(&self) -> &'static str {
        let phase = self.0.lock().clone();
        match phase {
            Phase::Starting => "starting",
            Phase::Leaving => "leaving",
            Phase::Working(runtime) => match tokio::time::timeout(PATIENCE, runtime.is_connected()).await {
                Ok(Ok(true)) => "ready",
                Ok(Ok(false)) => "disconnected",
                _ => "stuck",
            },
        }
    }
}

pub(super) async fn metrics() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], Metrics::enable().text())
}
