//! The actors, and the handle through which a program uses them. The only module that knows actix.
//!
//! Actors live on one thread that the runtime owns, so that it can be used from any async context.

mod clock;
mod coordinator;
mod error;
mod host;
mod inspection;
mod launch;
mod list;
mod manage;
mod models;
mod opening;
mod pigeonhole;
mod pulses;
mod replay;
mod role;
mod run;
mod session;
mod shared;
mod site;
mod store;
mod watch;
mod worker;

use std::{fmt, rc::Rc, sync::Arc};

use futures::{FutureExt, future::LocalBoxFuture};
use tokio::sync::{mpsc, oneshot};

pub use error::Error;
pub use host::Host;
pub use inspection::Inspection;
pub use launch::Options;
pub use list::Status;
pub use replay::Replay;
pub use run::{Interrupter, Run};
pub use store::RunRef;
pub use watch::Watch;
pub use worker::Worker;

use self::site::Site;
use crate::{bus::Nats, event::Summary, team::Team};

type Task = Box<dyn FnOnce(Rc<Site>) -> LocalBoxFuture<'static, ()> + Send>;

/// Runs teams, any number at once. Cheap to clone.
///
/// When the last clone is dropped, along with every [`Run`] and [`Worker`], whatever is still running ends as if its
/// process had been killed, and can be resumed.
#[derive(Clone)]
pub struct Runtime {
    host: Arc<Host>,
    distributed: bool,
    tasks: mpsc::UnboundedSender<Task>,
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("distributed", &self.distributed).finish_non_exhaustive()
    }
}

impl Runtime {
    /// A runtime that takes every turn in this process, and keeps each run's journal in its folder.
    ///
    /// # Errors
    /// When its thread cannot be started.
    pub fn embedded(host: Host) -> Result<Self, Error> {
        let host = Arc::new(host);
        let (tasks, mut queue) = mpsc::unbounded_channel::<Task>();
        let site = host.clone();
        let serve = async move || {
            let site = Rc::new(Site::new(site));
            while let Some(task) = queue.recv().await {
                actix::spawn(task(site.clone()));
            }
        };
        let thread = std::thread::Builder::new().name("callboard".into()).stack_size(8 << 20);
        thread.spawn(move || actix::System::new().block_on(serve())).map_err(|_| Error::Stopped)?;
        Ok(Self { host, distributed: false, tasks })
    }

    /// A runtime whose runs keep their journals on a NATS server, and have their turns taken by its workers.
    ///
    /// # Errors
    /// When no server answers, the login is refused, or the server has no JetStream.
    pub async fn connect(host: Host, nats: Nats) -> Result<Self, Error> {
        let runtime = Self { distributed: true, ..Self::embedded(host)? };
        runtime.on_thread(async move |site| site.connect(&nats).await).await?;
        Ok(runtime)
    }

    /// Whether its runs are on a NATS server.
    #[must_use]
    pub fn is_distributed(&self) -> bool {
        self.distributed
    }

    /// Whether it has its NATS server, if it uses one. That this answers at all shows that its thread is working.
    ///
    /// # Errors
    /// When its thread has died.
    pub async fn is_connected(&self) -> Result<bool, Error> {
        self.on_thread(async |site| Ok(site.remote().is_none_or(site::Remote::is_connected))).await
    }

    /// Has `chore` called on the runtime's own thread, such as to have an allocator give back what that thread has freed.
    pub fn housekeep(&self, chore: fn()) {
        drop(self.tasks.send(Box::new(move |_| async move { chore() }.boxed_local())));
    }

    async fn on_thread<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce(Rc<Site>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = oneshot::channel();
        let task: Task = Box::new(|site| async move { drop(sender.send(task(site).await)) }.boxed_local());
        self.tasks.send(task).map_err(|_| Error::Stopped)?;
        receiver.await.map_err(|_| Error::Stopped)?
    }
}

impl Team {
    /// Runs the team on `idea` to its end, in this process and in a new folder named after the idea. Use a
    /// [`Runtime`] to choose the folder, follow events, or add actions written in Rust.
    ///
    /// # Errors
    /// As [`Runtime::run`]. A run that starts and then fails is no error: its summary says why it stopped.
    pub async fn run(self, idea: &str) -> Result<Summary, Error> {
        Runtime::embedded(Host::new())?.run(self, idea, Options::default()).await?.finish().await
    }
}
