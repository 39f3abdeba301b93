//! Ctrl-C and SIGTERM, heard on a thread of their own so that a blocked standard output cannot hide them.

use std::io::{self, Write};

use tokio::sync::mpsc;

use super::Exit;

pub(super) const STOPPING: &str = "Stopping once the calls in flight are recorded. Press Ctrl-C again to stop at once.";

/// The first signal asks for a clean stop. The second ends the process at once, which is as safe as any crash.
pub(super) struct Signals(mpsc::UnboundedReceiver<()>);

impl Signals {
    pub(super) fn listen() -> io::Result<Self> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut asked = false;
        let on_signal = move || {
            if std::mem::replace(&mut asked, true) {
                drop(io::stderr().write_all(b"\nStopped at once. Calls that were in flight may be paid for again.\n"));
                std::process::exit(Exit::Paused as i32);
            }
            let _ = sender.send(());
        };
        ctrlc::set_handler(on_signal).map_err(io::Error::other)?;
        Ok(Self(receiver))
    }

    pub(super) async fn next(&mut self) {
        self.0.recv().await;
    }
}
