//! The commands. They read the runtime's events and hold no rules.

mod answer;
mod approval;
mod args;
mod chosen;
mod doctor;
mod findings;
#[cfg(feature = "local")]
mod first_use;
mod follow;
mod graph;
mod inspect;
mod lab;
mod launch;
mod live;
mod logs;
mod memory;
mod models;
mod report;
mod screen;
mod service;
#[cfg(feature = "server")]
mod serving;
mod setup;
mod signals;

use std::{io, process::ExitCode};

use callboard::{Error, JournalError, Reason, model::ModelError};
use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Budget = 3,
    Paused = 4,
}

impl From<Reason> for Exit {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Idle | Reason::Rounds => Self::Done,
            Reason::Configuration => Self::Usage,
            Reason::Budget => Self::Budget,
            Reason::Interrupted | Reason::Cancelled | Reason::Provider | Reason::Storage | Reason::Waiting => {
                Self::Paused
            }
            _ => Self::Failed,
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Runtime(#[from] Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

/// Each call in flight holds a socket, and each embedded run its journal and folder. The usual limit is 1,024.
const OPEN_FILES: u64 = 65_536;

pub(crate) fn main() -> ExitCode {
    drop(rlimit::increase_nofile_limit(OPEN_FILES));
    let result = carry_out(Cli::parse().command);
    ExitCode::from(result.unwrap_or_else(|failure| complain(&failure)) as u8)
}

fn carry_out(command: Command) -> Result<Exit, Failure> {
    let _traces = match &command {
        Command::Worker { service, .. } => logs::start(Some(service.log_format), true),
        #[cfg(feature = "server")]
        Command::Serve { service, .. } => logs::start(Some(service.log_format), true),
        #[cfg(feature = "server")]
        Command::View { .. } => logs::start(None, true),
        other => logs::start(
            None,
            matches!(
                other,
                Command::Run { .. }
                    | Command::Resume { .. }
                    | Command::Fork { .. }
                    | Command::Say { .. }
                    | Command::Eval { .. }
                    | Command::Optimize(_)
            ),
        ),
    }?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(dispatch(command))
}

async fn dispatch(command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Run { idea, team, project, approve, play, company, start } => {
            let chosen = chosen::Chosen::staffed(&team, &company)?.approving(&approve).playing(&play)?;
            launch::run(&idea.unwrap_or_default(), &chosen, project, &start).await
        }
        Command::Answer { role, reply, target } => answer::answer(target, role.as_deref(), reply).await,
        Command::Init { team, out, company } => inspect::init(&team, out, &company),
        Command::Say { run, text, to, running } => launch::say(run, &text, to.as_deref(), &running).await,
        Command::Eval { trial, against } => lab::eval(&trial, against.as_deref()).await,
        Command::Optimize(command) => lab::optimize(command).await,
        Command::Memory(command) => memory::carry_out(command).await,
        Command::Resume { run, running } => launch::resume(run, &running).await,
        Command::Fork { run, round, team, start } => launch::fork(run, round, team.as_deref(), &start).await,
        Command::Replay { target, team, world_config } => inspect::replay(target, team.as_deref(), world_config).await,
        Command::Worker { roles, except, service } => service::work(&roles, &except, &service).await,
        #[cfg(feature = "server")]
        Command::Serve { listen, model, jaeger, service } => {
            serving::serve(listen, model, jaeger.url.as_str(), &service).await
        }
        #[cfg(feature = "server")]
        Command::View { run, port, jaeger, machine, bus } => {
            serving::view(run, port, jaeger.url.as_str(), &machine, &bus).await
        }
        Command::Report { run, out, bus } => inspect::write_report(run, &out, &bus).await,
        Command::Graph { team, format } => graph::print(&team, format),
        Command::Check { team, mcp_config, world_config } => {
            inspect::check(&team, &args::Machine { mcp_config, world_config, ..Default::default() }).await
        }
        Command::Doctor { model, bus } => doctor::examine(model, &bus).await,
        Command::Models { part, json } => models::list(&part, json),
        Command::History(target) => inspect::history(target).await,
        Command::Runs { json, bus } => inspect::runs(json, &bus).await,
        Command::Status(target) => inspect::status(target).await,
        Command::Cancel(target) => inspect::cancel(target).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "callboard", &mut script);
            Ok(screen::print(&script).map(|()| Exit::Done)?)
        }
        Command::Rm(target) => inspect::remove(target).await,
    }
}

fn complain(failure: &Failure) -> Exit {
    match failure {
        // As under `| head`: the reader has all that it wanted.
        Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return Exit::Done,
        Failure::Runtime(Error::Team(problems)) => screen::say(&problems.to_string()),
        other => screen::say(&format!("error: {other}")),
    }
    match failure {
        Failure::Output(_) | Failure::Runtime(Error::Stopped | Error::Journal(JournalError::Fenced)) => Exit::Failed,
        Failure::Runtime(Error::Model(ModelError::Busy { .. }) | Error::Journal(JournalError::Storage(_))) => {
            Exit::Paused
        }
        Failure::Runtime(_) => Exit::Usage,
    }
}
