//! A runtime for teams of LLM roles, in one process or across hosts.
//!
//! A run never passes its budget, loses nothing in a crash, and is the same wherever its roles are placed.
//!
//! ```no_run
//! use callboard::{Action, Role, Team, Usd};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let poet = Role::new("Poet").action(Action::prompt("Write", "A haiku on {{ idea }}").file("haiku.txt"));
//!     let critic = Role::new("Critic").watch(["Write"]).action(Action::prompt("Judge", "Judge {{ news[0].content }}"));
//!     let summary = Team::new("verse").hire(poet).hire(critic).invest(Usd::cents(50)).run("autumn").await?;
//!     println!("{:?} after {} rounds, in {:?}", summary.reason, summary.rounds, summary.out);
//!     Ok(())
//! }
//! ```
//!
//! A [`Team`] is data, from the builder or from a [`TeamFile`]. A [`Host`] is what a process brings to it: providers,
//! and actions written in Rust, which work through a [`Context`]. A [`Runtime`] starts, resumes and forks [`Run`]s,
//! embedded or over [`Nats`].

mod action;
mod answer;
mod budget;
mod bus;
pub mod company;
mod coordinator;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod http;
mod journal;
pub mod lab;
mod memory;
mod message;
pub mod model;
mod program;
mod protocol;
mod role;
mod runtime;
mod sandbox;
mod settings;
mod shelf;
mod team;
pub mod teams;
pub mod telemetry;
mod text;
mod tool;
mod workspace;
pub mod world;

pub use action::{ActionError, Answer, Ask, Context, Job, Performer, Typed};
pub use answer::{code_in, schema_for};
pub use budget::{InvalidAmount, Limits, Price, PriceList, Purse, RateLimit, Spend, Usage, Usd};
pub use bus::{ConnectError, Nats};
pub use coordinator::{Change, Chronicle, Round, Step, Stint};
pub use event::{Activity, ActivityId, Event, Question, QuestionId, Summary, Tokens};
pub use http::client as http_client;
pub use journal::JournalError;
pub use memory::{Meaning, Memories, Recollection};
pub use message::{ALL, Message, NARRATE, NONE, Name, OBSERVE, PLAN, SELF, USER, USER_REQUIREMENT};
pub use protocol::{Asking, Decision, InvalidRunId, Presence, Reason, RunId};
pub use runtime::{Error, Host, Inspection, Interrupter, Options, Replay, Run, RunRef, Runtime, Status, Watch, Worker};
pub use sandbox::{Command, CommandOutput};
pub use settings::{Settings, SettingsError, Source, Variable};
pub use shelf::{Document, Shelf, ShelfError};
pub use team::{
    Action, Diagram, InvalidModelName, Link, Memory, ModelName, Problem, Problems, React, Reception, Role, Severity,
    Team, TeamFile, WorldRef, did_you_mean,
};
pub use tool::{McpConfig, Tool};
pub use workspace::FolderError;

/// The examples in the manual are compiled, and run unless they need a server or a key.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

#[cfg(test)]
mod published;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
