//! `serve` and `view`.

use std::{io::IsTerminal, net::SocketAddr, time::Duration};

use callboard::{Error, ModelName, RunRef};

use super::{
    Exit, Failure,
    args::{Bus, Machine, Service},
    screen,
    service::ending,
    setup,
    signals::Signals,
};
use crate::server::{self, Console, Keeper, Monitor, Subscriptions, Token};

const VIEW_GRACE: Duration = Duration::from_secs(25);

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
    monitor.ready(runtime.clone());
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
    let grace = service.until_stopped(signals, &runtime).await;
    monitor.leaving();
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
    pub(super) async fn monitor(&self) -> Result<Monitor, Error> {
        let monitor = Monitor::default();
        if let Some(address) = self.monitor {
            let listener = server::bind(address).await?;
            tracing::info!("health and metrics are at http://{}", listener.local_addr().unwrap_or(address));
            server::spawn(listener, monitor.routes());
        }
        Ok(monitor)
    }
}
