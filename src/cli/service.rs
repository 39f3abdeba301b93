//! The commands that stay up: `worker`, `serve` and `view`.

use std::{io::IsTerminal, net::SocketAddr, time::Duration};

use callboard::{ConnectError, Error, Host, ModelName, RunRef, Runtime};

use super::{
    Exit, Failure,
    args::{Bus, Machine, Service},
    screen, setup,
    signals::Signals,
};
use crate::server::{self, Console, Keeper, Monitor, Subscriptions, Token};

const VIEW_GRACE: Duration = Duration::from_secs(25);
const RETRY_DELAY: Duration = Duration::from_secs(2);
const TIDY_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn work(roles: &[String], except: &[String], service: &Service) -> Result<Exit, Failure> {
    let (mut signals, monitor) = (Signals::listen()?, service.monitor().await?);
    let Some(runtime) = service.runtime(service.machine.equipped().await?, &mut signals).await? else {
        return Ok(Exit::Done);
    };
    let worker = runtime.worker_except(roles.iter().map(String::as_str), except.iter().map(String::as_str)).await?;
    monitor.ready(runtime);
    let but = if except.is_empty() { String::new() } else { format!(" but {}", except.join(", ")) };
    tracing::info!("ready to serve {}{but}", if roles.is_empty() { "every role".into() } else { roles.join(", ") });
    let grace = service.until_stopped(signals, &monitor).await;
    Ok(ending(worker.drain(grace).await?))
}

pub(super) async fn serve(
    listen: SocketAddr,
    model: Option<ModelName>,
    jaeger: &str,
    service: &Service,
) -> Result<Exit, Failure> {
    let (mut signals, host) = (Signals::listen()?, service.machine.equipped().await?);
    let (listener, monitor) = (server::bind(listen).await?, service.monitor().await?);
    let token = match setup::secret("CALLBOARD_TOKEN")? {
        Some(token) => Token::given(token)?,
        None => {
            let file = host.state_path().join("token");
            let token = Token::kept_in(&file)?;
            tracing::info!("the token is in {}", file.display());
            if std::io::stderr().is_terminal() {
                screen::say(&format!("The console: http://{}/#/?token={}", listener.local_addr()?, token.reveal()));
            }
            token
        }
    };
    let model = model.or(host.named_model()?).or(host.default_model());
    callboard::telemetry::Metrics::enable();
    let Some(runtime) = service.runtime(host, &mut signals).await? else { return Ok(Exit::Done) };
    let keeper = Keeper::start(runtime.clone(), model);
    let subscriptions = Subscriptions::start(keeper.clone()).await?;
    monitor.ready(runtime);
    tracing::info!("ready at http://{}", listener.local_addr()?);
    server::spawn(
        listener,
        server::api(
            keeper.clone(),
            Console::start(keeper.clone(), jaeger),
            Some(subscriptions),
            token,
            monitor.clone(),
        ),
    );
    let grace = service.until_stopped(signals, &monitor).await;
    Ok(ending(keeper.stop(grace).await))
}

/// The console alone, on loopback, under a token of its own. A run that is resumed there runs in this process.
pub(super) async fn view(run: RunRef, port: u16, jaeger: &str, machine: &Machine, bus: &Bus) -> Result<Exit, Failure> {
    let (mut signals, host) = (Signals::listen()?, machine.equipped().await?);
    let (model, runtime) = (host.named_model()?.or(host.default_model()), bus.runtime(host, None).await?);
    let (id, token) = (runtime.status(run.clone()).await?.summary.run, Token::fresh()?);
    let (listener, keeper) =
        (server::bind(([127, 0, 0, 1], port).into()).await?, Keeper::viewing(runtime, model, (id, run)));
    screen::print(format!("http://{}/#/runs/{id}?token={}\n", listener.local_addr()?, token.reveal()).as_bytes())?;
    screen::say("Open that address in a browser. Ctrl-C closes it.");
    server::spawn(
        listener,
        server::api(keeper.clone(), Console::start(keeper.clone(), jaeger), None, token, Monitor::default()),
    );
    signals.next().await;
    Ok(ending(keeper.stop(VIEW_GRACE).await))
}

impl Service {
    async fn monitor(&self) -> Result<Monitor, Error> {
        let monitor = Monitor::default();
        if let Some(address) = self.monitor {
            let listener = server::bind(address).await?;
            tracing::info!("health and metrics are at http://{}", listener.local_addr().unwrap_or(address));
            server::spawn(listener, monitor.routes());
        }
        Ok(monitor)
    }

    /// `None` if a signal comes first.
    async fn runtime(&self, host: Host, signals: &mut Signals) -> Result<Option<Runtime>, Error> {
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
    async fn until_stopped(&self, mut signals: Signals, monitor: &Monitor) -> Duration {
        while tokio::time::timeout(TIDY_INTERVAL, signals.next()).await.is_err() {
            return_freed_memory();
        }
        monitor.leaving();
        tracing::info!("finishing the work in hand, for at most {} s", self.grace);
        Duration::from_secs(self.grace.into())
    }
}

fn ending(in_time: bool) -> Exit {
    if in_time {
        return Exit::Done;
    }
    tracing::warn!("the time is up; what is left goes to others");
    Exit::Paused
}

/// The allocator gives memory back only as it hands more out, so an idle process would stay at its peak.
#[expect(unsafe_code, reason = "the allocator has no safe way to ask for this")]
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
