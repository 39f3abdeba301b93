//! The command line's grammar and help.

mod flags;
mod lab;

use std::{net::SocketAddr, path::PathBuf};

use callboard::{ModelName, RunRef};
use clap::{Parser, Subcommand};

pub(super) use self::{flags::*, lab::*};

/// Runs teams of LLM roles: never past the budget, resumable after any crash, in one process or across hosts.
#[derive(Debug, Parser)]
#[command(version, after_help = "Example:\n  callboard run \"Print the first 20 prime numbers\"")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Run a team on an idea
    #[command(
        after_help = "Examples:\n  callboard run \"Print the first 20 prime numbers\"\n  callboard run \"Tea beats coffee\" --team examples/debate.yaml --rounds 4 --budget 0.50\n  callboard run --team werewolf --seat Ada"
    )]
    Run {
        /// What the team is to work on, in quotes. A team with a world needs none
        idea: Option<String>,
        /// A team file, or the name of a built-in team
        #[arg(long, value_name = "FILE|NAME", default_value = "company")]
        team: PathBuf,
        /// An existing project to change where it is
        #[arg(long, value_name = "DIR", conflicts_with = "out")]
        project: Option<PathBuf>,
        /// Actions whose results wait for your approval, with commas between them
        #[arg(long, value_name = "ACTION,…", value_delimiter = ',')]
        approve: Vec<String>,
        #[command(flatten)]
        play: Play,
        #[command(flatten)]
        company: Company,
        #[command(flatten)]
        start: Start,
    },
    /// Carry on with a run, an evaluation or a search that stopped or crashed
    #[command(after_help = "Example:\n  callboard resume ./my-run --budget 10")]
    Resume {
        #[arg(value_name = "DIR|RUN_ID", help = RUN)]
        run: RunRef,
        #[command(flatten)]
        running: Running,
    },
    /// Add a message of yours to a live or finished run, which then carries on
    #[command(after_help = "Example:\n  callboard say ./my-run \"Now add a test for that\" --to Leader")]
    Say {
        #[arg(value_name = "DIR|RUN_ID", help = RUN, value_parser = flags::single_run)]
        run: RunRef,
        /// The message, in quotes
        text: String,
        /// The role to send it to [default: those that watch the idea]
        #[arg(long, value_name = "ROLE")]
        to: Option<String>,
        #[command(flatten)]
        running: Running,
    },
    /// Start a new run from a round of an old one, paying only for requests that differ
    #[command(after_help = "Example:\n  callboard fork ./my-run --round 3 --team edited.yaml")]
    Fork {
        #[arg(value_name = "DIR|RUN_ID", help = RUN, value_parser = flags::single_run)]
        run: RunRef,
        /// The first round to take again; those before it are kept as they are
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        round: u32,
        /// A team to use instead of the run's own
        #[arg(long, value_name = "FILE|NAME")]
        team: Option<PathBuf>,
        #[command(flatten)]
        start: Start,
    },
    /// Take a run again from its journal, with no model, and report the first difference
    #[command(after_help = "Example:\n  callboard replay ./my-run --team edited.yaml")]
    Replay {
        #[command(flatten)]
        target: Target,
        /// A team to use instead of the run's own
        #[arg(long, value_name = "FILE|NAME")]
        team: Option<PathBuf>,
        #[arg(long, value_name = "FILE", help = WORLDS)]
        world_config: Option<PathBuf>,
    },
    /// Score a team on a data set, with a run for each row
    #[command(
        after_help = "Examples:\n  callboard eval examples/sums.yaml examples/sums.csv --scorer numeric\n  callboard eval team.yaml HumanEval.jsonl.gz --scorer humaneval --against other.yaml"
    )]
    Eval {
        #[command(flatten)]
        trial: Trial,
        /// Another team, to compare with on the same rows
        #[arg(long, value_name = "FILE|NAME")]
        against: Option<PathBuf>,
    },
    /// Search for a better prompt or team, choosing on half of a data set and reporting on the other
    #[command(
        subcommand,
        after_help = "Example:\n  callboard optimize team examples/sums.yaml examples/sums.csv --scorer numeric"
    )]
    Optimize(Optimize),
    /// Take turns and jobs for the runs on a NATS server
    #[command(after_help = "Example:\n  callboard worker --nats nats://localhost:4222 --role Engineer")]
    #[command(mut_arg("nats", |nats| nats.required(true)))]
    Worker {
        /// Serve only this role; may be repeated [default: every role]
        #[arg(long = "role", value_name = "NAME|PROFILE")]
        roles: Vec<String>,
        /// Leave this role to other workers; may be repeated
        #[arg(long, value_name = "NAME|PROFILE")]
        except: Vec<String>,
        #[command(flatten)]
        service: Service,
    },
    /// Host runs behind a console and an HTTP API, and take up those that a server left unfinished
    #[cfg(feature = "server")]
    #[command(
        after_help = "Example:\n  callboard serve --nats nats://localhost:4222 --model openai/gpt-4.1-mini\n\nRequests need the token in CALLBOARD_TOKEN, or else the one that the first start generates."
    )]
    Serve {
        /// Where the API listens
        #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7700")]
        listen: SocketAddr,
        /// The model of a run whose request and team name none [default: CALLBOARD_MODEL, one that has a key here, a local one]
        #[arg(long, value_name = "PROVIDER/MODEL")]
        model: Option<ModelName>,
        #[command(flatten)]
        jaeger: Jaeger,
        #[command(flatten)]
        service: Service,
    },
    /// Show one run, live or finished, in a browser
    #[cfg(feature = "server")]
    #[command(after_help = "Example:\n  callboard view ./my-run")]
    View {
        #[arg(value_name = "DIR|RUN_ID", help = RUN, value_parser = flags::single_run)]
        run: RunRef,
        /// The port on 127.0.0.1 [default: any that is free]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
        #[command(flatten)]
        jaeger: Jaeger,
        #[command(flatten)]
        machine: Machine,
        #[command(flatten)]
        bus: Bus,
    },
    /// Write a run as one HTML file, to share
    #[command(after_help = "Example:\n  callboard report ./my-run --out my-run.html")]
    Report {
        #[arg(value_name = "DIR|RUN_ID", help = RUN, value_parser = flags::single_run)]
        run: RunRef,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        bus: Bus,
    },
    /// Print who sends messages to whom in a team
    #[command(after_help = "Example:\n  callboard graph company --format dot | dot -Tsvg > company.svg")]
    Graph {
        /// A team file, or the name of a built-in team
        #[arg(value_name = "FILE|NAME")]
        team: PathBuf,
        /// The language to print it in
        #[arg(long, default_value = "mermaid")]
        format: GraphFormat,
    },
    /// Answer what waits for you: a question, or a result or tool call to approve
    #[command(
        after_help = "Examples:\n  callboard answer ./my-run \"Use the blue one\"\n  callboard answer ./my-run --reject \"It must also read CSV\"\n  callboard answer ./my-run --show > prd.json; callboard answer ./my-run --edit prd.json"
    )]
    #[command(
        override_usage = "callboard answer [OPTIONS] <DIR|RUN_ID> <TEXT|--accept|--reject <COMMENT>|--edit [<FILE>]|--show>"
    )]
    Answer {
        /// The role to answer, or the question's id, where several are waiting
        #[arg(long, value_name = "NAME|ID")]
        role: Option<String>,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        reply: Reply,
    },
    /// Write a built-in team and its prompts to a file, for editing
    #[command(after_help = "Example:\n  callboard init company --no-review --role-model Engineer=openai/gpt-4.1-mini")]
    Init {
        /// The team
        #[arg(value_parser = callboard::teams::NAMES.to_vec())]
        team: String,
        /// The file to write, which must not exist [default: TEAM.yaml]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        company: Company,
    },
    /// Find the mistakes in a team file
    #[command(after_help = "Example:\n  callboard check examples/debate.yaml")]
    Check {
        /// A team file, or the name of a built-in team
        #[arg(value_name = "TEAM_FILE")]
        team: PathBuf,
        #[arg(long, value_name = "FILE", help = MCP)]
        mcp_config: Option<PathBuf>,
        #[arg(long, value_name = "FILE", help = WORLDS)]
        world_config: Option<PathBuf>,
    },
    /// Show each setting and where it is from, and try the providers, NATS, the collector and the sandbox
    #[command(
        after_help = "Example:\n  callboard doctor --nats nats://localhost:4222\n\nIt calls no model, and so costs nothing."
    )]
    Doctor {
        /// The model that you mean to run with
        #[arg(long, value_name = "PROVIDER/MODEL")]
        model: Option<ModelName>,
        #[command(flatten)]
        bus: Bus,
    },
    /// List the models whose prices and windows are known
    #[command(after_help = "Example:\n  callboard models anthropic/")]
    Models {
        /// Only those with this in their names
        #[arg(default_value = "", hide_default_value = true)]
        part: String,
        #[arg(long, help = JSON)]
        json: bool,
    },
    /// List or forget what roles remember across runs
    #[command(subcommand, after_help = "Example:\n  callboard memory list")]
    Memory(Memory),
    /// Print a run's messages
    #[command(after_help = "Example:\n  callboard history ./my-run --json")]
    History(Target),
    /// List your runs on this host, or those on a NATS server
    #[command(after_help = "Example:\n  callboard runs --nats nats://localhost:4222")]
    Runs {
        #[arg(long, help = JSON)]
        json: bool,
        #[command(flatten)]
        bus: Bus,
    },
    /// Show where a run stands and what it has spent
    #[command(after_help = "Example:\n  callboard status ./my-run")]
    Status(Target),
    /// Stop a run from another shell; it can still be resumed
    #[command(after_help = "Example:\n  callboard cancel ./my-run")]
    Cancel(Target),
    /// Print the script that completes these commands in a shell
    #[command(after_help = "Example:\n  callboard completions bash >> ~/.bash_completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Delete the journal of a run, or those of an evaluation or a search, for good; the files that they made stay
    #[command(after_help = "Example:\n  callboard rm ./my-run")]
    #[command(mut_arg("run", |run| run.value_parser(clap::value_parser!(RunRef))))]
    Rm(Target),
}

#[derive(Debug, Subcommand)]
pub(super) enum Memory {
    /// List a namespace's memories, or those of all
    #[command(after_help = "Example:\n  callboard memory list support")]
    List {
        /// As a role's `memory` names it
        namespace: Option<String>,
        #[arg(long, help = JSON)]
        json: bool,
        #[command(flatten)]
        bus: Bus,
    },
    /// Delete memories for good
    #[command(after_help = "Example:\n  callboard memory forget support 3f9c2a17d04be865")]
    Forget {
        /// As a role's `memory` names it
        namespace: String,
        /// Their ids, as `list` prints them
        #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<String>,
        /// Every one in the namespace
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        bus: Bus,
    },
}

const RUN: &str = "The run's folder or its id";
const MCP: &str = "MCP servers, in the usual mcpServers JSON, whose tools actions may be granted";
const WORLDS: &str = "Programs that are worlds, in JSON, which teams may name";
const JSON: &str = "Print one JSON object a line, and nothing else, on standard output";
