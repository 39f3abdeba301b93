//! The command line's grammar and help.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

use callboard::{ModelName, RunRef, Usd};
use clap::{Args, Parser, Subcommand, ValueEnum};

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
        after_help = "Examples:\n  callboard run \"Print the first 20 prime numbers\"\n  callboard run \"Tea beats coffee\" --team debate.yaml --rounds 4 --budget 0.50\n  callboard run --team werewolf --seat Ada"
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
        #[arg(value_name = "DIR|RUN_ID", help = RUN)]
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
        #[arg(value_name = "DIR|RUN_ID", help = RUN)]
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
        after_help = "Examples:\n  callboard eval team.yaml sums.csv --input question --expected answer --scorer numeric\n  callboard eval team.yaml HumanEval.jsonl.gz --scorer humaneval --against other.yaml"
    )]
    Eval {
        #[command(flatten)]
        trial: Trial,
        /// Another team, to compare with on the same rows
        #[arg(long, value_name = "FILE|NAME")]
        against: Option<PathBuf>,
    },
    /// Search for a better prompt or team, choosing on half of a data set and reporting on the other
    #[command(subcommand, after_help = "Example:\n  callboard optimize team team.yaml sums.csv --scorer numeric")]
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
        #[arg(value_name = "DIR|RUN_ID", help = RUN)]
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
        #[arg(value_name = "DIR|RUN_ID", help = RUN)]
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
    #[command(after_help = "Example:\n  callboard check debate.yaml")]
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
    #[command(
        after_help = "Example:\n  callboard completions bash > ~/.local/share/bash-completion/completions/callboard"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Delete a run's journal for good; the files that it made stay
    #[command(after_help = "Example:\n  callboard rm ./my-run")]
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

#[derive(Debug, Subcommand)]
pub(super) enum Optimize {
    /// Rewrite one action's prompt from its outputs alone, with no labels needed (SPO)
    #[command(
        after_help = "Example:\n  callboard optimize prompt team.yaml topics.csv --requirements \"Vivid, and under 50 words\""
    )]
    #[command(mut_arg("requirements", |requirements| requirements.required(true)))]
    Prompt {
        #[command(flatten)]
        trial: Trial,
        /// The action [default: the only one with a prompt]
        #[arg(long, value_name = "NAME")]
        action: Option<String>,
        #[command(flatten)]
        search: Search,
    },
    /// Search the teams that review, revise, vote, test or program after this one's answer (AFlow)
    #[command(after_help = "Example:\n  callboard optimize team team.yaml sums.csv --scorer numeric --budget 2")]
    Team {
        #[command(flatten)]
        trial: Trial,
        #[command(flatten)]
        search: Search,
    },
}

#[derive(Debug, Args)]
pub(super) struct Search {
    /// The most changes to try [default: 9 to a prompt, 20 to a team]
    #[arg(long, value_name = "N")]
    pub(super) tries: Option<u32>,
    /// Decides how the rows are split, and each draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) seed: u64,
}

/// A team, rows, and how to score it on them.
#[derive(Debug, Args)]
#[command(
mut_arg("budget", |flag| flag.help("The most that all its runs together may spend, in US dollars [default: 5]")),
mut_arg("rounds", |flag| flag.help("The last round of each run [default: the team's own, or 100]")),
mut_arg("unpriced_tokens", |flag| flag.help("The most tokens that all its runs may use on models with no known price [default: 2000000]")),
mut_arg("out", |flag| flag.help("A new or empty folder for its runs and results [default: one named after the team]")),
mut_arg("concurrency", |flag| flag.help("The most rows, and model calls, in flight [default: 16]")),
mut_arg("wait", |flag| flag.hide(true))
)]
pub(super) struct Trial {
    /// A team file, or the name of a built-in team
    #[arg(value_name = "TEAM")]
    pub(super) team: PathBuf,
    /// JSON Lines or CSV, which may be gzipped
    pub(super) dataset: PathBuf,
    /// The column that is each run's idea [default: input, question or prompt]
    #[arg(long, value_name = "COLUMN")]
    pub(super) input: Option<String>,
    /// The column of right answers [default: expected or answer]
    #[arg(long, value_name = "COLUMN")]
    pub(super) expected: Option<String>,
    /// What scores each run's last message [default: exact, or for a prompt a judge's preference]
    #[arg(long)]
    pub(super) scorer: Option<ScorerKind>,
    /// For `--scorer command`: it reads answer.txt, expected.txt or row.json, and passes by exiting with 0. Files that it names are copied to its sandbox
    #[arg(long, value_name = "WORDS", required_if_eq("scorer", "command"), requires = "scorer")]
    pub(super) command: Option<String>,
    /// What a judge is to look for in an answer
    #[arg(long, value_name = "TEXT")]
    pub(super) requirements: Option<String>,
    /// The model that judges and proposes [default: the team's]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub(super) judge: Option<ModelName>,
    /// Use only the first rows
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<NonZeroU32>,
    #[command(flatten)]
    pub(super) start: Start,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum ScorerKind {
    Exact,
    Numeric,
    F1,
    Command,
    Judge,
    Humaneval,
}

const RUN: &str = "The run's folder or its id";
const MCP: &str = "MCP servers, in the usual mcpServers JSON, whose tools actions may be granted";
const WORLDS: &str = "Programs that are worlds, in JSON, which teams may name";
const JSON: &str = "Print one JSON object a line, and nothing else, on standard output";

#[derive(Debug, Args)]
pub(super) struct Target {
    #[arg(value_name = "DIR|RUN_ID", help = RUN)]
    pub(super) run: RunRef,
    #[arg(long, help = JSON)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) bus: Bus,
}

/// What this process may do when it takes turns.
#[derive(Debug, Default, Args)]
pub(super) struct Machine {
    /// The most model calls or jobs that this process has in flight [default: 16]
    #[arg(long, value_name = "N")]
    pub(super) concurrency: Option<NonZeroU32>,
    /// Let a project's set-up command use the network, to install its dependencies
    #[arg(long)]
    pub(super) allow_install: bool,
    /// Run commands unconfined, with all your rights
    #[arg(long)]
    pub(super) no_sandbox: bool,
    #[arg(long, value_name = "FILE", help = MCP)]
    pub(super) mcp_config: Option<PathBuf>,
    #[arg(long, value_name = "FILE", help = WORLDS)]
    pub(super) world_config: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(super) struct Play {
    /// What the world is reset with [default: the team's, or with --seat a random one]
    #[arg(long, value_name = "N", help_heading = "A world")]
    pub(super) seed: Option<u64>,
    /// Make this player's moves yourself
    #[arg(long, value_name = "PLAYER", help_heading = "A world")]
    pub(super) seat: Option<String>,
}

#[derive(Debug, Default, Args)]
pub(super) struct Company {
    /// Hire no reviewer
    #[arg(long, help_heading = "The company")]
    pub(super) no_review: bool,
    /// Write and run no tests
    #[arg(long, help_heading = "The company")]
    pub(super) no_tests: bool,
    /// The model of the roles with this name or profile; may be repeated
    #[arg(long, value_name = "ROLE=MODEL", value_parser = role_and_model, help_heading = "The company")]
    pub(super) role_model: Vec<(String, ModelName)>,
}

fn role_and_model(text: &str) -> Result<(String, ModelName), String> {
    let (role, model) = text.split_once('=').ok_or("expected ROLE=MODEL, such as Engineer=openai/gpt-4.1-mini")?;
    Ok((role.trim().into(), model.parse::<ModelName>().map_err(|error| error.to_string())?))
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub(super) struct Reply {
    /// The answer to a question that wants words
    pub(super) text: Option<String>,
    /// Publish the result as it is, or make the call
    #[arg(long)]
    pub(super) accept: bool,
    /// Have it made again, with this comment
    #[arg(long, value_name = "COMMENT")]
    pub(super) reject: Option<String>,
    /// Replace the model's answer by a file's text, or edit it in $EDITOR
    #[arg(long, value_name = "FILE")]
    pub(super) edit: Option<Option<PathBuf>>,
    /// Print the model's answer as it would be edited, and decide nothing
    #[arg(long)]
    pub(super) show: bool,
}

/// The flags of a process that stays up.
#[derive(Debug, Args)]
pub(super) struct Service {
    #[command(flatten)]
    pub(super) machine: Machine,
    /// How long to go on with the work in hand after SIGTERM or Ctrl-C
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub(super) grace: u32,
    /// Answer /healthz, /readyz and /metrics here, to anyone
    #[cfg(feature = "server")]
    #[arg(long, value_name = "ADDRESS:PORT")]
    pub(super) monitor: Option<SocketAddr>,
    #[command(flatten)]
    pub(super) replicas: Replicas,
    /// Keep trying while NATS cannot be reached at the start, instead of exiting
    #[arg(long, requires = "nats", help_heading = "NATS")]
    pub(super) wait_for_nats: bool,
    /// How logs are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,
    #[command(flatten)]
    pub(super) bus: Bus,
}

#[derive(Debug, Args)]
pub(super) struct Jaeger {
    /// Where a browser finds Jaeger, for the console's links to traces
    #[arg(long = "jaeger", value_name = "URL", default_value = "http://localhost:16686")]
    pub(super) url: url::Url,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum GraphFormat {
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(super) struct Replicas {
    /// How many servers of a NATS cluster hold a new journal, memory or list of subscriptions
    #[arg(long, value_name = "N", requires = "nats", value_parser = clap::value_parser!(u8).range(1..=5), help_heading = "NATS")]
    pub(super) replicas: Option<u8>,
}

/// The flags of a command that makes a new run.
#[derive(Debug, Args)]
pub(super) struct Start {
    /// The model of every role that names none [default: the team's, CALLBOARD_MODEL, one that has a key, a local one]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub(super) model: Option<ModelName>,
    #[command(flatten)]
    pub(super) replicas: Replicas,
    #[command(flatten)]
    pub(super) running: Running,
}

/// The flags of a command that coordinates a run.
#[derive(Debug, Args)]
pub(super) struct Running {
    /// The most that the whole run may spend, in US dollars [default: the run's or team's own, or 5]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    pub(super) budget: Option<Usd>,
    /// The last round of the whole run [default: the run's or team's own, or 100]
    #[arg(long, value_name = "N")]
    pub(super) rounds: Option<u32>,
    /// The most tokens that the whole run may use on models with no known price [default: 2000000]
    #[arg(long, value_name = "N")]
    pub(super) unpriced_tokens: Option<u64>,
    /// A new or empty folder for the run's files [default: a resumed run's own, or one named after the idea]
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    /// Stay up for an answer from another shell when there is no terminal to ask at
    #[arg(long)]
    pub(super) wait: bool,
    #[command(flatten)]
    pub(super) machine: Machine,
    #[arg(long, help = JSON)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) bus: Bus,
}

/// Passwords and tokens have no flags, since other users can read a command line.
#[derive(Debug, Args)]
#[command(next_help_heading = "NATS")]
pub(super) struct Bus {
    /// A server, or several with commas. It logs in with NATS_USER and NATS_PASSWORD, or NATS_TOKEN, if they are set
    #[arg(long, value_name = "URL")]
    pub(super) nats: Option<String>,
    /// A credentials file to log in with
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    pub(super) nats_creds: Option<PathBuf>,
    /// A private certificate authority to trust, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    pub(super) nats_ca: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "nats_key")]
    pub(super) nats_cert: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "nats_cert")]
    pub(super) nats_key: Option<PathBuf>,
}
