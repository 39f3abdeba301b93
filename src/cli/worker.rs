//! `worker`.

use std::time::Duration;

use super::{
    Exit, Failure,
    args::{Bus, Machine},
    signals::Signals,
};

const TIDY_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn serve(roles: &[String], machine: &Machine, grace: u32, bus: &Bus) -> Result<Exit, Failure> {
    let mut signals = Signals::listen()?;
    let worker = bus.runtime(machine.host(), None).await?.worker(roles.iter().map(String::as_str)).await?;
    tracing::info!("ready to serve {}", if roles.is_empty() { "every role".into() } else { roles.join(", ") });
    while tokio::time::timeout(TIDY_INTERVAL, signals.next()).await.is_err() {
        return_freed_memory();
    }
    tracing::info!("finishing the work in hand, for at most {grace} s");
    if worker.drain(Duration::from_secs(grace.into())).await? {
        return Ok(Exit::Done);
    }
    tracing::warn!("the time is up; what is left goes to other workers");
    Ok(Exit::Paused)
}

/// The allocator gives memory back only as it hands more out, so an idle worker would stay at its peak.
#[expect(unsafe_code, reason = "the allocator has no safe way to ask for this")]
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
