//! A worker for any team whose actions say `uses: shout`: `cargo run --example custom_worker -- nats://localhost:4222`.

use std::time::Duration;

use callboard::{ActionError, Answer, Context, Host, Nats, Runtime};

async fn shout(context: Context) -> Result<Vec<Answer>, ActionError> {
    Ok(context.news().map(|message| Answer::text(message.content.to_uppercase())).collect())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let nats = Nats::new(&std::env::args().nth(1).unwrap_or("localhost".into()))?;
    let worker = Runtime::connect(Host::new().action("shout", shout), nats).await?.worker([]).await?;
    tokio::signal::ctrl_c().await?;
    worker.drain(Duration::from_secs(25)).await?;
    Ok(())
}
