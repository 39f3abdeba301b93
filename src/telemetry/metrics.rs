//! Prometheus metrics. A coordinator and a worker see the same work from two sides, and a label says which.

use std::{
    collections::HashSet,
    sync::{OnceLock, atomic::AtomicU64},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::{
    budget::{Usage, Usd},
    team::Role,
    text::excerpt,
};

/// Teams come from users, so the names past this many share one label.
const MOST_NAMES: usize = 500;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// What this process has coordinated and worked on.
#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    names: Mutex<HashSet<String>>,
    waiting: Family<Labels, Gauge>,
    running: Family<Labels, Gauge>,
    reassignments: Family<Labels, Counter>,
    turns: Histograms,
    calls: Histograms,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
}

static METRICS: OnceLock<Metrics> = OnceLock::new();

impl Metrics {
    /// Starts counting, if that has not begun. Call it before any run or worker starts.
    pub fn enable() -> &'static Self {
        METRICS.get_or_init(|| {
            fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
                registry.register(name, help, metric.clone());
                metric
            }
            let seconds = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.0625, 2.0, 15)));
            let mut all = Registry::with_prefix("callboard");
            Self {
                waiting: add(&mut all, "jobs_waiting", "Turns and jobs that wait for a slot", Family::default()),
                running: add(&mut all, "jobs_running", "Turns and jobs that hold a slot", Family::default()),
                reassignments: add(&mut all, "reassignments", "Turns and jobs taken from a worker", Family::default()),
                turns: add(&mut all, "turn_seconds", "How long turns took, with their jobs", seconds()),
                calls: add(&mut all, "call_seconds", "How long each try at a model call took", seconds()),
                tokens: add(&mut all, "tokens", "Tokens that providers reported", Family::default()),
                cost: add(&mut all, "cost_usd", "What calls were charged, in US dollars", Family::default()),
                names: Mutex::default(),
                registry: all,
            }
        })
    }

    /// Everything, in the OpenMetrics text format.
    #[must_use]
    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes any write");
        text
    }

    pub(super) fn are_on() -> bool {
        METRICS.get().is_some()
    }

    fn label(&self, name: &str) -> String {
        let (name, mut names) = (excerpt(name, 100), self.names.lock());
        if names.len() < MOST_NAMES {
            names.insert(name.clone());
        }
        if names.contains(&name) { name } else { "other".into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Coordinator,
    Worker,
}

/// The metrics of one role. It does nothing in a process that keeps none.
#[derive(Clone, Debug)]
pub(crate) struct Meter(Option<(&'static Metrics, Labels)>);

/// A share of a gauge, which is taken back when this is dropped.
#[derive(Debug)]
pub(crate) struct Count(Option<(Gauge, i64)>);

impl Drop for Count {
    fn drop(&mut self) {
        self.0.as_ref().map(|(gauge, share)| gauge.dec_by(*share));
    }
}

impl Meter {
    pub(crate) fn of(side: Side, role: &Role) -> Self {
        Self(METRICS.get().map(|metrics| {
            let side = match side {
                Side::Coordinator => "coordinator",
                Side::Worker => "worker",
            };
            let profile = metrics.label(role.profile.as_ref().unwrap_or(&role.name));
            (metrics, vec![("side", side.into()), ("role", metrics.label(&role.name)), ("profile", profile)])
        }))
    }

    pub(crate) fn waiting(&self, jobs: usize) -> Count {
        self.count(jobs, |metrics| &metrics.waiting)
    }

    pub(crate) fn running(&self, jobs: usize) -> Count {
        self.count(jobs, |metrics| &metrics.running)
    }

    fn count(&self, jobs: usize, gauges: fn(&Metrics) -> &Family<Labels, Gauge>) -> Count {
        Count(self.0.as_ref().map(|(metrics, labels)| {
            let (gauge, share) = (gauges(metrics).get_or_create_owned(labels), jobs as i64);
            gauge.inc_by(share);
            (gauge, share)
        }))
    }

    /// Counting none makes the series appear, so that its first rise shows as one.
    pub(crate) fn reassigned(&self, jobs: u64) {
        self.0.as_ref().map(|(metrics, labels)| metrics.reassignments.get_or_create(labels).inc_by(jobs));
    }

    pub(crate) fn turn(&self, took: Duration) {
        self.0.as_ref().inspect(|(metrics, labels)| metrics.turns.get_or_create(labels).observe(took.as_secs_f64()));
    }

    pub(crate) fn call(&self, model: &str, took: Duration, usage: Usage, cost: Usd) {
        let Some((metrics, labels)) = &self.0 else { return };
        let labels = [labels.clone(), vec![("model", metrics.label(model))]].concat();
        metrics.calls.get_or_create(&labels).observe(took.as_secs_f64());
        metrics.cost.get_or_create(&labels).inc_by(cost.as_f64());
        for (kind, tokens) in [("input", usage.input), ("output", usage.output)] {
            metrics.tokens.get_or_create(&[labels.clone(), vec![("type", kind.into())]].concat()).inc_by(tokens);
        }
    }
}
