//! Two roles, on whichever model has a key or else the local one: `cargo run --release --example first_team`.

use callboard::{Action, Event, Host, Options, Role, Runtime, Team, Usd};

#[tokio::main]
async fn main() -> Result<(), callboard::Error> {
    let poet = Role::new("Poet").action(Action::prompt("Write", "Write a haiku on {{ idea }}"));
    let critic = Role::new("Critic").watch(["Write"]).action(Action::prompt("Judge", "Judge {{ news[0].content }}"));
    let team = Team::new("verse").hire(poet).hire(critic).invest(Usd::cents(50));

    let mut run = Runtime::embedded(Host::new())?.run(team, "autumn", Options::default()).await?;
    while let Some(event) = run.next().await {
        if let Event::Message(message) = event {
            println!("{}: {}", message.sent_from, message.content);
        }
    }
    println!("It cost {}", run.finish().await?.spend.confirmed);
    Ok(())
}
