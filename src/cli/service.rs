//! `worker`, and what every command that stays up does.

use std::time::Duration;

use callboard::{ConnectError, Error, Host, Runtime};

use super::{Exit, Failure, args::Service, signals::Signals};

const RETRY_DELAY: Duration = Duration::from_secs(2);
const TIDY_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn work(roles: &[String], except: &[String], service: &Service) -> Result<Exit, Failure> {
    let mut signals = Signals::listen()?;
    #[cfg(feature = "server")]
    let monitor = service.monitor().await?;
    let Some(runtime) = service.runtime(service.machine.equipped().await?, &mut signals).await? else {
        return Ok(Exit::Done);
    };
    let worker = runtime.worker_except(roles.iter().map(String::as_str), except.iter().map(String::as_str)).await?;
    #[cfg(feature = "server")]
    monitor.ready(runtime.clone());
    let but = if except.is_empty() { String::new() } else { format!(" but {}", except.join(", ")) };
    tracing::info!("ready to serve {}{but}", if roles.is_empty() { "every role".into() } else { roles.join(", ") });
    let grace = service.until_stopped(signals, &runtime).await;
    #[cfg(feature = "server")]
    monitor.leaving();
    Ok(ending(worker.drain(grace).await?))
}

impl Service {
    /// `None` if a signal comes first.
    pub(super) async fn runtime(&self, host: Host, signals: &mut Signals) -> Result<Option<Runtime>, Error> {
        loop {
            match self.bus.runtime(host.clone(), self.replicas.replicas).await {
                Err(Error::Nats(error @ ConnectError::Unreachable(..))) if self.wait_for_nats => {
                    tracing::warn!("{error}");
                }
                runtime => return runtime.map(Some),
            }
            if tokio::time::timeout(RETRY_DELAY, signals.next()).await.is_ok() {
                return Ok(None);
            }
        }
    }

    /// Waits for a signal, and gives the time that is left after it.
    pub(super) async fn until_stopped(&self, mut signals: Signals, runtime: &Runtime) -> Duration {
        while tokio::time::timeout(TIDY_INTERVAL, signals.next()).await.is_err() {
            return_freed_memory();
            runtime.housekeep(return_freed_memory);
        }
        tracing::info!("finishing the work in hand, for at most {} s", self.grace);
        Duration::from_secs(self.grace.into())
    }
}

pub(super) fn ending(in_time: bool) -> Exit {
    if in_time {
        return Exit::Done;
    }
    tracing::warn!("the time is up; what is left goes to others");
    Exit::Paused
}

/// The allocator gives a thread's memory back only as it hands that thread more, so an idle process would stay at its peak.
#[expect(unsafe_code, reason = "the allocator has no safe way to ask for this")]
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
