//! Typed hand-offs, which need no model: `cargo run --example typed`. A role can watch only a function that gives what its
//! own takes, so a misspelt or mismatched subscription does not compile.

use callboard::{ActionError, Context, Event, Host, Options, Role, Runtime, Team};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Order {
    items: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Bill {
    cents: usize,
}

async fn take_order(_: Context, idea: String) -> Result<Order, ActionError> {
    Ok(Order { items: idea.split(" and ").map(String::from).collect() })
}

async fn price(_: Context, order: Order) -> Result<Bill, ActionError> {
    Ok(Bill { cents: 350 * order.items.len() })
}

#[tokio::main]
async fn main() -> Result<(), callboard::Error> {
    let team = Team::new("cafe")
        .hire(Role::new("Waiter").performs(take_order).on_idea())
        .hire(Role::new("Cashier").performs(price).on(take_order));

    let runtime = Runtime::embedded(Host::new().typed(take_order).typed(price))?;
    let mut run = runtime.run(team, "tea and cake", Options::default()).await?;
    while let Some(event) = run.next().await {
        if let Event::Message(message) = event {
            println!("{} ({}): {}", message.sent_from, message.cause_by, message.content);
        }
    }
    Ok(())
}
