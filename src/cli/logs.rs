//! Where logs and spans go.

use std::io::{self, Write};

use callboard::{
    Error,
    telemetry::{SPANS, Traces},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::{args::LogFormat, screen};

/// Only callboard's own logs are shown: those of the libraries below it could hold a password or a key. A command that
/// is given a format is long-lived, so its lines have times, and there are more of them.
pub(super) fn start(format: Option<LogFormat>, traced: bool) -> Result<Option<Traces>, Error> {
    let traces = if traced { Traces::from_env().map_err(|error| Error::Usage(error.to_string()))? } else { None };
    let usual = if format.is_some() { LevelFilter::INFO } else { LevelFilter::WARN };
    let level =
        std::env::var("CALLBOARD_LOG").ok().filter(|level| !level.is_empty()).and_then(|level| level.parse().ok());
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_ansi(false);
    let lines = match format {
        Some(LogFormat::Json) => lines.json().flatten_event(true).with_span_list(false).with_writer(io::stderr).boxed(),
        Some(LogFormat::Text) => lines.with_writer(|| Log).boxed(),
        None => lines.with_writer(|| Log).without_time().boxed(),
    };
    let logged = Targets::new().with_target("callboard", level.unwrap_or(usual)).with_target(SPANS, LevelFilter::OFF);
    let spans =
        traces.as_ref().map(|traces| traces.layer().with_filter(Targets::new().with_target(SPANS, LevelFilter::INFO)));
    tracing_subscriber::registry().with(lines.with_filter(logged)).with(spans).init();
    Ok(traces)
}

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        screen::say(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
