//! From finished spans to a collector, on a thread of its own, so that no collector can hold a run up.
//!
//! The SDK's batch processor gives a process one service, where each role here is its own. It also allocates its whole
//! queue at the start, and stops flushing after 5 s even while the collector is taking spans.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

use opentelemetry::{Context, Key, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{Span, SpanData, SpanExporter as _, SpanProcessor},
};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{spans::LANE, variable};

const BATCH: usize = 1_024;
const DEFAULT_DELAY_MS: usize = 500;
const DEFAULT_CAPACITY: usize = 250_000;
/// How long one export may take once the process is ending.
const LAST_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub(super) struct Queue(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    spans: Mutex<Vec<SpanData>>,
    capacity: usize,
    dropped: AtomicUsize,
    due: Notify,
    closing: watch::Sender<bool>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub(super) fn endpoint() -> Option<String> {
    setting("ENDPOINT")
}

/// It must be built within the runtime that will drive it. Left to itself it would default to JSON, and take a
/// misspelt protocol for that too.
fn exporter() -> Result<SpanExporter, String> {
    let protocol = match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some("grpc") => Protocol::Grpc,
        Some(other) => {
            return Err(format!("OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`, not http/protobuf, http/json or grpc"));
        }
    };
    if !endpoint().and_then(|url| url::Url::parse(&url).ok()).is_some_and(|url| url.has_host()) {
        return Err("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such as http://localhost:4318".into());
    }
    crate::http::install_tls();
    let exporter = match protocol {
        Protocol::Grpc => SpanExporter::builder().with_tonic().build(),
        protocol => SpanExporter::builder().with_http().with_protocol(protocol).build(),
    };
    exporter.map_err(|error| error.to_string())
}

pub(super) async fn probe() -> Result<(), String> {
    let sent = tokio::time::timeout(LAST_PATIENCE, exporter()?.export(Vec::new())).await;
    sent.ok().and_then(Result::ok).ok_or_else(|| "the collector at OTEL_EXPORTER_OTLP_ENDPOINT takes no spans".into())
}

fn number(name: &str, default: usize) -> usize {
    variable(name).and_then(|value| value.parse().ok()).unwrap_or(default)
}

impl Queue {
    pub(super) fn start() -> Result<Self, String> {
        let queue = Self(Arc::new(Shared {
            spans: Mutex::default(),
            capacity: number("OTEL_BSP_MAX_QUEUE_SIZE", DEFAULT_CAPACITY),
            dropped: AtomicUsize::new(0),
            due: Notify::new(),
            closing: watch::Sender::new(false),
            thread: Mutex::default(),
        }));
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let (shared, exporter) = (queue.0.clone(), runtime.handle().clone());
        let exporter = {
            let _within = exporter.enter();
            self::exporter()
        };
        let exporter = match exporter {
            Ok(exporter) => exporter,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let work = move || {
            runtime.block_on(shared.export_until_closed(exporter));
            // A lookup of the collector's name may still be hanging.
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new().name("callboard-traces".into()).spawn(work);
        *queue.0.thread.lock() = Some(thread.map_err(|error| error.to_string())?);
        Ok(queue)
    }

    pub(super) fn push(&self, span: SpanData) {
        let mut spans = self.0.spans.lock();
        if spans.len() >= self.0.capacity {
            self.0.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        spans.push(span);
        if spans.len() == BATCH {
            self.0.due.notify_one();
        }
    }
}

impl Shared {
    async fn export_until_closed(&self, mut exporter: SpanExporter) {
        let delay = Duration::from_millis(number("OTEL_BSP_SCHEDULE_DELAY", DEFAULT_DELAY_MS).max(1) as u64);
        let (process, mut closing, mut was_down) = (process_resource(), self.closing.subscribe(), false);
        loop {
            let _ = tokio::time::timeout(delay, self.due.notified()).await;
            let is_last = *closing.borrow();
            let spans = std::mem::take(&mut *self.spans.lock());
            for (lane, batch) in batches(spans) {
                exporter.set_resource(&lane.map_or_else(|| process.clone(), |role| lane_resource(&process, role)));
                let patience = async {
                    drop(closing.wait_for(|closing| *closing).await);
                    tokio::time::sleep(LAST_PATIENCE).await;
                };
                let failure = tokio::select! {
                    result = exporter.export(batch) => result.is_err(),
                    () = patience => true,
                };
                // Its error is not repeated, as it can hold the endpoint's password.
                if failure && !was_down {
                    tracing::warn!(
                        "the collector at OTEL_EXPORTER_OTLP_ENDPOINT takes no spans; they are lost until it does"
                    );
                }
                was_down = failure;
                if failure && *closing.borrow() {
                    return;
                }
            }
            match self.dropped.swap(0, Ordering::Relaxed) {
                0 => {}
                dropped => tracing::warn!("{dropped} spans did not fit OTEL_BSP_MAX_QUEUE_SIZE, and are lost"),
            }
            if is_last {
                return;
            }
        }
    }
}

/// The spans of one lane at a time, without the attribute that names it.
fn batches(spans: Vec<SpanData>) -> impl Iterator<Item = (Option<String>, Vec<SpanData>)> {
    let mut lanes: BTreeMap<Option<String>, Vec<Vec<SpanData>>> = BTreeMap::new();
    for mut span in spans {
        let place = span.attributes.iter().position(|attribute| attribute.key.as_str() == LANE);
        let batches = lanes.entry(place.map(|place| span.attributes.remove(place).value.to_string())).or_default();
        match batches.last_mut().filter(|batch| batch.len() < BATCH) {
            Some(batch) => batch.push(span),
            None => batches.push(vec![span]),
        }
    }
    lanes.into_iter().flat_map(|(lane, batches)| batches.into_iter().map(move |batch| (lane.clone(), batch)))
}

const SERVICE: Key = Key::from_static_str("service.name");

fn process_resource() -> Resource {
    let is_named =
        Resource::builder().build().get(&SERVICE).is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    let name = (!is_named).then(|| KeyValue::new(SERVICE, "callboard"));
    let host = variable("HOSTNAME").map(|host| KeyValue::new("host.name", host));
    let process = KeyValue::new("process.pid", i64::from(std::process::id()));
    Resource::builder().with_attributes(name.into_iter().chain(host).chain([process])).build()
}

/// A role is a service, in the namespace of the process's own.
fn lane_resource(process: &Resource, role: String) -> Resource {
    let inherited = process.iter().map(|(key, value)| {
        KeyValue::new(
            if *key == SERVICE { Key::from_static_str("service.namespace") } else { key.clone() },
            value.clone(),
        )
    });
    Resource::builder_empty().with_attributes(inherited.chain([KeyValue::new(SERVICE, role)])).build()
}

impl SpanProcessor for Queue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        self.push(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.due.notify_one();
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        self.0.closing.send_replace(true);
        self.0.due.notify_one();
        drop(self.0.thread.lock().take().map(JoinHandle::join));
        Ok(())
    }
}
