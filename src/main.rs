//! The `callboard` command, and its HTTP server. They use the library's public API alone.

#![cfg_attr(
    not(feature = "server"),
    allow(dead_code, unused_imports, reason = "a report uses only some of the console")
)]

mod cli;
mod console;
mod inert;
mod json;
#[cfg(feature = "server")]
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
