//! `worker`.

use std::{num::NonZeroU32, time::Duration};

use super::{Exit, Failure, args::Bus, setup, signals::Signals};

pub(super) async fn serve(
    roles: &[String],
    concurrency: Option<NonZeroU32>,
    grace: u32,
    bus: &Bus,
) -> Result<Exit, Failure> {
    let mut signals = Signals::listen()?;
    let worker = bus.runtime(setup::host(concurrency), None).await?.worker(roles.iter().map(String::as_str)).await?;
    tracing::info!("ready to serve {}", if roles.is_empty() { "every role".into() } else { roles.join(", ") });
    signals.next().await;
    tracing::info!("finishing the work in hand, for at most {grace} s");
    if worker.drain(Duration::from_secs(grace.into())).await? {
        return Ok(Exit::Done);
    }
    tracing::warn!("the time is up; what is left goes to other workers");
    Ok(Exit::Paused)
}
