//! The `callboard` command, and its HTTP server. They use the library's public API alone.

mod cli;
mod console;
mod inert;
mod json;
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
