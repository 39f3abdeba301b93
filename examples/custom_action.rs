//! A team with an action written in Rust. It needs no model: `cargo run --example custom_action`.

use callboard::{Action, ActionError, Answer, Context, Event, Host, Options, Role, Runtime, Team, Usd};

async fn count_words(context: Context) -> Result<Answer, ActionError> {
    let words = context.news().map(|message| message.content.split_whitespace().count()).sum::<usize>();
    context.write("count.txt", words.to_string())?;
    Answer::text("counted").data(&words)
}

#[tokio::main]
async fn main() -> Result<(), callboard::Error> {
    let counter = Role::new("Counter").action(Action::uses("Count", "count_words"));
    let herald = Role::new("Herald").watch(["Count"]).action(Action::reply("Announce", "{{ news[0].data }} words"));
    let team = Team::new("words").hire(counter).hire(herald).invest(Usd::cents(10));

    let runtime = Runtime::embedded(Host::new().action("count_words", count_words))?;
    let mut run = runtime.run(team, "Count these four words", Options::default()).await?;
    while let Some(event) = run.next().await {
        if let Event::Message(message) = event {
            println!("{}: {}", message.sent_from, message.content);
        }
    }
    println!("The files are in {:?}", run.finish().await?.out);
    Ok(())
}
