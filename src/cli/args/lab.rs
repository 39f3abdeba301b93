//! The flags of `eval` and `optimize`.

use std::{num::NonZeroU32, path::PathBuf};

use callboard::ModelName;
use clap::{Args, Subcommand, ValueEnum};

use super::Start;

#[derive(Debug, Subcommand)]
pub(crate) enum Optimize {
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
    #[command(
        after_help = "Example:\n  callboard optimize team examples/sums.yaml examples/sums.csv --scorer numeric --budget 2"
    )]
    Team {
        #[command(flatten)]
        trial: Trial,
        #[command(flatten)]
        search: Search,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Search {
    /// The most changes to try [default: 9 to a prompt, 20 to a team]
    #[arg(long, value_name = "N")]
    pub(crate) tries: Option<u32>,
    /// Decides how the rows are split, and each draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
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
pub(crate) struct Trial {
    /// A team file, or the name of a built-in team
    #[arg(value_name = "TEAM")]
    pub(crate) team: PathBuf,
    /// JSON Lines or CSV, which may be gzipped
    pub(crate) dataset: PathBuf,
    /// The column that is each run's idea [default: input, question or prompt]
    #[arg(long, value_name = "COLUMN")]
    pub(crate) input: Option<String>,
    /// The column of right answers [default: expected or answer]
    #[arg(long, value_name = "COLUMN")]
    pub(crate) expected: Option<String>,
    /// What scores each run's last message [default: exact, or for a prompt a judge's preference]
    #[arg(long)]
    pub(crate) scorer: Option<ScorerKind>,
    /// For `--scorer command`: it reads answer.txt, expected.txt or row.json, and passes by exiting with 0. Files that it names are copied to its sandbox
    #[arg(long, value_name = "WORDS", required_if_eq("scorer", "command"), requires = "scorer")]
    pub(crate) command: Option<String>,
    /// What a judge is to look for in an answer
    #[arg(long, value_name = "TEXT")]
    pub(crate) requirements: Option<String>,
    /// The model that judges and proposes [default: the team's]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub(crate) judge: Option<ModelName>,
    /// Use only the first rows
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<NonZeroU32>,
    #[command(flatten)]
    pub(crate) start: Start,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ScorerKind {
    Exact,
    Numeric,
    F1,
    Command,
    Judge,
    Humaneval,
}
