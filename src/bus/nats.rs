use std::time::Duration;

use async_nats::{Client, Subject, Subscriber};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};

use super::{Bus, Deliver, Subscription, parts};
use crate::protocol::{self, Packet};

const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

enum Command {
    Publish(Subject, Vec<u8>),
    Subscribe(String, Deliver, oneshot::Receiver<()>),
    Flush(oneshot::Sender<()>),
}

/// The bus between processes. One task carries out the commands, which keeps them in order.
pub(crate) struct NatsBus(mpsc::UnboundedSender<Command>);

impl NatsBus {
    pub(crate) fn new(client: Client) -> Self {
        let (commands, mut queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(command) = queue.recv().await {
                if let Err(error) = carry_out(&client, command).await {
                    tracing::warn!("the bus refused a message: {error}");
                }
            }
        });
        Self(commands)
    }

    /// The task ends only with the runtime, and then nobody is left to tell.
    fn send(&self, command: Command) {
        let _ = self.0.send(command);
    }
}

impl Bus for NatsBus {
    fn publish(&self, subject: &str, packet: Packet) {
        let mut body = Vec::with_capacity(512);
        protocol::encode(&packet, &mut body);
        self.send(Command::Publish(subject.into(), body));
    }

    fn subscribe(&self, subject: String, deliver: Deliver) -> Subscription {
        let (guard, dropped) = oneshot::channel();
        self.send(Command::Subscribe(subject, deliver, dropped));
        Subscription { _guard: Box::new(guard) }
    }

    fn flush(&self) -> BoxFuture<'static, ()> {
        let (done, flushed) = oneshot::channel();
        self.send(Command::Flush(done));
        async { drop(tokio::time::timeout(FLUSH_PATIENCE, flushed).await) }.boxed()
    }
}

async fn carry_out(client: &Client, command: Command) -> Result<(), async_nats::Error> {
    match command {
        Command::Publish(subject, body) => {
            for (headers, part) in parts::split(body.into(), client.max_payload()) {
                if headers.is_empty() {
                    client.publish(subject.clone(), part).await?;
                } else {
                    client.publish_with_headers(subject.clone(), headers, part).await?;
                }
            }
        }
        Command::Subscribe(subject, deliver, dropped) => {
            drop(tokio::spawn(listen(client.subscribe(subject).await?, deliver, dropped)))
        }
        Command::Flush(done) => {
            client.flush().await?;
            drop(done);
        }
    }
    Ok(())
}

async fn listen(subscriber: Subscriber, deliver: Deliver, dropped: oneshot::Receiver<()>) {
    let (mut messages, mut joiner) = (subscriber.take_until(dropped), parts::Joiner::default());
    while let Some(message) = messages.next().await {
        match joiner.push(message.headers.as_ref(), message.payload).map(|body| protocol::decode(&body)) {
            Some(Ok(packet)) => deliver(packet),
            Some(Err(error)) => {
                let error = crate::message::excerpt(&error.to_string(), 100);
                tracing::warn!("skipped undecodable bytes on {:?}: {error:?}", message.subject.as_str());
            }
            None => {}
        }
    }
}
