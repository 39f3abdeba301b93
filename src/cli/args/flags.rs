//! The flags that commands share.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

use callboard::{ModelName, RunRef, Usd, lab::Lab};
use clap::{Args, ValueEnum};

use super::{JSON, MCP, RUN, WORLDS};

pub(super) fn single_run(text: &str) -> Result<RunRef, &'static str> {
    let Ok(run) = text.parse();
    match run {
        RunRef::Folder(folder) if Lab::is_in(&folder) => Err(
            "it holds an evaluation or a search, which is many runs; `callboard resume` finishes it or shows its result, and its runs are in its `runs` folder",
        ),
        run => Ok(run),
    }
}

#[derive(Debug, Args)]
pub(crate) struct Target {
    #[arg(value_name = "DIR|RUN_ID", help = RUN, value_parser = single_run)]
    pub(crate) run: RunRef,
    #[arg(long, help = JSON)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) bus: Bus,
}

/// What this process may do when it takes turns.
#[derive(Debug, Default, Args)]
pub(crate) struct Machine {
    /// The most model calls or jobs that this process has in flight [default: 16]
    #[arg(long, value_name = "N")]
    pub(crate) concurrency: Option<NonZeroU32>,
    /// Let a project's set-up command use the network, to install its dependencies
    #[arg(long)]
    pub(crate) allow_install: bool,
    /// Run commands unconfined, with all your rights
    #[arg(long)]
    pub(crate) no_sandbox: bool,
    #[arg(long, value_name = "FILE", help = MCP)]
    pub(crate) mcp_config: Option<PathBuf>,
    #[arg(long, value_name = "FILE", help = WORLDS)]
    pub(crate) world_config: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct Play {
    /// What the world is reset with [default: the team's, or with --seat a random one]
    #[arg(long, value_name = "N", help_heading = "A world")]
    pub(crate) seed: Option<u64>,
    /// Make this player's moves yourself
    #[arg(long, value_name = "PLAYER", help_heading = "A world")]
    pub(crate) seat: Option<String>,
}

#[derive(Debug, Default, Args)]
pub(crate) struct Company {
    /// Hire no reviewer
    #[arg(long, help_heading = "The company")]
    pub(crate) no_review: bool,
    /// Write and run no tests
    #[arg(long, help_heading = "The company")]
    pub(crate) no_tests: bool,
    /// The model of the roles with this name or profile; may be repeated
    #[arg(long, value_name = "ROLE=MODEL", value_parser = role_and_model, help_heading = "The company")]
    pub(crate) role_model: Vec<(String, ModelName)>,
}

fn role_and_model(text: &str) -> Result<(String, ModelName), String> {
    let (role, model) = text.split_once('=').ok_or("expected ROLE=MODEL, such as Engineer=openai/gpt-4.1-mini")?;
    Ok((role.trim().into(), model.parse::<ModelName>().map_err(|error| error.to_string())?))
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "The answer")]
pub(crate) struct Reply {
    /// The answer to a question that wants words
    pub(crate) text: Option<String>,
    /// Publish the result as it is, or make the call
    #[arg(long)]
    pub(crate) accept: bool,
    /// Have it made again, with this comment
    #[arg(long, value_name = "COMMENT")]
    pub(crate) reject: Option<String>,
    /// Replace the model's answer by a file's text, or edit it in $EDITOR
    #[arg(long, value_name = "FILE")]
    pub(crate) edit: Option<Option<PathBuf>>,
    /// Print the model's answer as it would be edited, and decide nothing
    #[arg(long)]
    pub(crate) show: bool,
}

/// The flags of a process that stays up.
#[derive(Debug, Args)]
pub(crate) struct Service {
    #[command(flatten)]
    pub(crate) machine: Machine,
    /// How long to go on with the work in hand after SIGTERM or Ctrl-C
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub(crate) grace: u32,
    /// Answer /healthz, /readyz and /metrics here, to anyone
    #[cfg(feature = "server")]
    #[arg(long, value_name = "ADDRESS:PORT")]
    pub(crate) monitor: Option<SocketAddr>,
    #[command(flatten)]
    pub(crate) replicas: Replicas,
    /// Keep trying while NATS cannot be reached at the start, instead of exiting
    #[arg(long, requires = "nats", help_heading = "NATS")]
    pub(crate) wait_for_nats: bool,
    /// How logs are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
    #[command(flatten)]
    pub(crate) bus: Bus,
}

#[derive(Debug, Args)]
pub(crate) struct Jaeger {
    /// Where a browser finds Jaeger, for the console's links to traces
    #[arg(long = "jaeger", value_name = "URL", default_value = "http://localhost:16686")]
    pub(crate) url: url::Url,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum GraphFormat {
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(crate) struct Replicas {
    /// How many servers of a NATS cluster hold a new journal, memory or list of subscriptions
    #[arg(long, value_name = "N", requires = "nats", value_parser = clap::value_parser!(u8).range(1..=5), help_heading = "NATS")]
    pub(crate) replicas: Option<u8>,
}

/// The flags of a command that makes a new run.
#[derive(Debug, Args)]
pub(crate) struct Start {
    /// The model of every role that names none [default: the team's, CALLBOARD_MODEL, one that has a key, a local one]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub(crate) model: Option<ModelName>,
    #[command(flatten)]
    pub(crate) replicas: Replicas,
    #[command(flatten)]
    pub(crate) running: Running,
}

/// The flags of a command that coordinates a run.
#[derive(Debug, Args)]
pub(crate) struct Running {
    /// The most that the whole run may spend, in US dollars [default: the run's or team's own, or 5]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    pub(crate) budget: Option<Usd>,
    /// The last round of the whole run [default: the run's or team's own, or 100]
    #[arg(long, value_name = "N")]
    pub(crate) rounds: Option<u32>,
    /// The most tokens that the whole run may use on models with no known price [default: 2000000]
    #[arg(long, value_name = "N")]
    pub(crate) unpriced_tokens: Option<u64>,
    /// A new or empty folder for the run's files [default: a resumed run's own, or one named after the idea]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Stay up for an answer from another shell when there is no terminal to ask at
    #[arg(long)]
    pub(crate) wait: bool,
    #[command(flatten)]
    pub(crate) machine: Machine,
    #[arg(long, help = JSON)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) bus: Bus,
}

/// Passwords and tokens have no flags, since other users can read a command line.
#[derive(Debug, Args)]
#[command(next_help_heading = "NATS")]
pub(crate) struct Bus {
    /// A server, or several with commas. It logs in with NATS_USER and NATS_PASSWORD, or NATS_TOKEN, if they are set
    #[arg(long, value_name = "URL")]
    pub(crate) nats: Option<String>,
    /// A credentials file to log in with
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    pub(crate) nats_creds: Option<PathBuf>,
    /// A private certificate authority to trust, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    pub(crate) nats_ca: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "nats_key")]
    pub(crate) nats_cert: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "nats_cert")]
    pub(crate) nats_key: Option<PathBuf>,
}
