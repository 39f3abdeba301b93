use std::{sync::Arc, time::Duration};

use async_nats::{Client, Subject, Subscriber};
use foldhash::HashMap;
use futures::{FutureExt, StreamExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{Bus, Deliver, Subscription, parts};
use crate::protocol::{self, Packet, TraceParent};

const FLUSH_PATIENCE: Duration = Duration::from_secs(1);
/// A body takes no further packet once it is this large, so that its reader can begin while the next is on its way.
const FULL_BODY: usize = 64 << 10;

enum Command {
    /// With the trace context of the orders in the body.
    Publish(Subject, Option<TraceParent>, Vec<u8>),
    Subscribe(String, Deliver, oneshot::Receiver<()>),
    Flush(oneshot::Sender<()>),
}

/// What has been asked for since the sending task last looked.
#[derive(Default)]
struct Outbox {
    commands: Vec<Command>,
    /// By subject, the place in `commands` of the body that takes its next packet.
    open: HashMap<String, usize>,
}

/// The bus between processes. Packets that are published to one subject in one go share a NATS message.
pub(crate) struct NatsBus {
    outbox: Arc<Mutex<Outbox>>,
    bell: mpsc::Sender<()>,
}

impl NatsBus {
    pub(crate) fn new(client: Client) -> Self {
        let (outbox, (bell, mut rung)) = (Arc::<Mutex<Outbox>>::default(), mpsc::channel(1));
        let shared = outbox.clone();
        tokio::spawn(async move {
            while rung.recv().await.is_some() {
                let commands = std::mem::take(&mut *shared.lock()).commands;
                for command in commands {
                    if let Err(error) = carry_out(&client, command).await {
                        tracing::warn!("the bus refused a message: {error}");
                    }
                }
            }
        });
        Self { outbox, bell }
    }

    /// Queues a command that no later packet may overtake.
    fn send(&self, command: Command) {
        let mut outbox = self.outbox.lock();
        outbox.open.clear();
        outbox.commands.push(command);
        self.ring();
    }

    /// A bell that is full has been rung already.
    fn ring(&self) {
        let _ = self.bell.try_send(());
    }
}

impl Bus for NatsBus {
    fn publish(&self, subject: &str, mut packet: Packet) {
        let trace = packet.order().and_then(|order| order.trace);
        let Outbox { commands, open } = &mut *self.outbox.lock();
        match open.get(subject).map(|place| &mut commands[*place]) {
            Some(Command::Publish(_, own, body)) if body.len() < FULL_BODY && (trace.is_none() || trace == *own) => {
                protocol::encode(&packet, body);
            }
            _ => {
                let mut body = Vec::with_capacity(512);
                protocol::encode(&packet, &mut body);
                open.insert(subject.into(), commands.len());
                commands.push(Command::Publish(subject.into(), trace, body));
                self.ring();
            }
        }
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
        Command::Publish(subject, trace, body) => {
            for (mut headers, part) in parts::split(body.into(), client.max_payload()) {
                trace.inspect(|trace| headers.insert(TraceParent::HEADER, trace.to_string()));
                if headers.is_empty() {
                    client.publish(subject.clone(), part).await?;
                } else {
                    client.publish_with_headers(subject.clone(), headers, part).await?;
                }
            }
        }
        Command::Subscribe(subject, deliver, dropped) => {
            drop(tokio::spawn(listen(client.subscribe(subject).await?, deliver, dropped)));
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
        let Some(body) = joiner.push(message.headers.as_ref(), message.payload) else { continue };
        let header = message.headers.as_ref().and_then(|headers| headers.get(TraceParent::HEADER));
        let trace = header.and_then(|header| TraceParent::parse(header.as_str()));
        let deliver = |mut packet: Packet| {
            packet.order().into_iter().for_each(|order| order.trace = trace);
            deliver(packet);
        };
        if let Err(error) = protocol::decode_each(&body, deliver) {
            let error = crate::text::excerpt(&error, 100);
            tracing::warn!("skipped undecodable bytes on {:?}: {error:?}", message.subject.as_str());
        }
    }
}
