//! Tests of the whole product, through the Rust API and the command line. Every scripted reply is model-written.
//!
//! Those that need a server or a model are ignored by plain `cargo test`. `tests/run` fetches both and runs them.

mod actions;
mod approval;
mod cli;
mod cluster;
mod company;
mod console;
mod endpoint;
mod eval;
mod examples;
mod fork;
mod gymnasium;
mod layers;
mod leader;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(feature = "local")]
mod local;
mod mcp;
mod memory;
mod nats;
mod nats_access;
mod optimize;
mod people;
mod plans;
mod project;
mod providers;
mod python;
mod recordings;
#[cfg(target_os = "linux")]
mod sandbox;
mod serve;
mod servers;
mod settings;
mod sketch;
mod stopping;
mod stored;
mod subscriptions;
mod support;
mod tools;
mod town;
mod traces;
mod werewolf;
mod window;
mod worlds;
