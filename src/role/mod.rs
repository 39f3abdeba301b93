//! The rules of a worker's side of a run, as pure state machines: what a role observes, what it does next, and how
//! the worker keeps in step with the coordinator.

pub(crate) mod link;
mod replica;
mod think;

pub(crate) use link::Link;
pub(crate) use replica::{Next, Observation, Replica};
pub(crate) use think::{Thought, think};
