//! Traces and metrics. Both are off until a process turns them on, and then cover every run and worker in it.
//!
//! A run is one trace, whose id is the run's own. Its coordinator writes the outline: the run, its rounds and their
//! turns. Each order carries its turn's context to a worker, which adds the actions, jobs, calls and commands.

mod export;
mod metrics;
mod observer;
mod outline;
pub(crate) mod spans;

use std::sync::OnceLock;

use opentelemetry::{
    InstrumentationScope, TraceId,
    trace::{SpanKind, TracerProvider},
};
use opentelemetry_sdk::trace::{Config, SamplingDecision, SdkTracerProvider, ShouldSample};
use tracing::Subscriber;
use tracing_subscriber::{Layer, registry::LookupSpan};

pub use metrics::Metrics;
pub(crate) use metrics::{Count, Meter, Side};
pub(crate) use observer::Observer;
pub(crate) use outline::close_lost_epoch;

use self::export::Queue;
use crate::protocol::RunId;

/// The target of callboard's [`tracing`] spans.
pub const SPANS: &str = "callboard::spans";

struct Pipeline {
    queue: Queue,
    sampler: Box<dyn ShouldSample>,
    /// Whether spans may hold prompts and answers.
    content: bool,
}

static PIPELINE: OnceLock<Pipeline> = OnceLock::new();

/// Exports traces over OTLP. Dropping it sends what is left, and gives up on a collector that is silent for 3 s.
#[derive(Debug)]
pub struct Traces(SdkTracerProvider);

/// Why traces cannot be exported.
#[derive(Debug, thiserror::Error)]
#[error("cannot export traces: {0}")]
pub struct TraceError(String);

impl Traces {
    /// Starts exporting as the `OTEL_…` variables say, or gives `None` if they name no endpoint.
    ///
    /// # Errors
    /// When the endpoint or the protocol is not one, or the process has started already.
    pub fn from_env() -> Result<Option<Self>, TraceError> {
        let is_true = |name| variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if export::endpoint().is_none() || is_true("OTEL_SDK_DISABLED") {
            return Ok(None);
        }
        let queue = Queue::start().map_err(TraceError)?;
        let content = is_true("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let pipeline = Pipeline { queue: queue.clone(), sampler: Config::default().sampler, content };
        PIPELINE.set(pipeline).map_err(|_| TraceError("this process does so already".into()))?;
        Ok(Some(Self(SdkTracerProvider::builder().with_span_processor(queue).build())))
    }

    /// Sends the collector an export with no spans in it, or gives `None` if no endpoint is named.
    pub async fn probe() -> Option<Result<(), TraceError>> {
        export::endpoint()?;
        Some(export::probe().await.map_err(TraceError))
    }

    /// The layer that a process which takes turns must add to its subscriber. Spans that an action opens are then
    /// part of the run's trace.
    #[must_use]
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer_with_scope(scope()))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_context_activation(false)
    }

    /// Whether this process exports the trace of `run`.
    #[must_use]
    pub fn cover(run: RunId) -> bool {
        PIPELINE.get().is_some_and(|pipeline| {
            let sampling = pipeline.sampler.should_sample(None, trace_id(run), "", &SpanKind::Internal, &[], &[]);
            sampling.decision == SamplingDecision::RecordAndSample
        })
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        // The exporter has told of whatever it could not send.
        let _ = self.0.shutdown();
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("callboard").with_version(env!("CARGO_PKG_VERSION")).build()
}

fn trace_id(run: RunId) -> TraceId {
    TraceId::from(run.0.0)
}

/// `text`, if spans may hold what users and models wrote. An error can quote either.
fn content<T>(text: impl FnOnce() -> T) -> Option<T> {
    PIPELINE.get().filter(|pipeline| pipeline.content).map(|_| text())
}
