//! What a role does in its turn, through a [`Context`] that records each step.
//!
//! Work may be run more than once: after a crash, or when it moves to another worker. It then gets the recorded
//! result of each step that it had finished, so an action is a plain async function and still resumes in the middle.

mod act;
mod answer;
mod ask;
mod call;
mod command;
mod context;
mod declared;
mod error;
mod files;
mod gate;
pub(crate) mod guest;
mod jobs;
mod live;
mod memory;
mod person;
mod plan;
mod slot;
mod stage;
mod toolkit;
mod tools;
mod turn;
mod typed;
mod window;
mod work;
mod world;

pub use answer::Answer;
pub use ask::Ask;
pub use context::Context;
pub use error::ActionError;
pub use jobs::Job;
pub(crate) use slot::Capacity;
pub(crate) use stage::{Signal, Stage};
pub(crate) use toolkit::{POOL, Toolkit, on_pool};
pub(crate) use turn::perform;
pub use typed::{Performer, Typed};
