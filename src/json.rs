//! Runs and events as JSON: the lines of `--json`, and the bodies of the HTTP API, whose schemas come from here.

use std::io;

use callboard::{Event, Message, Question, RunId, Spend, Status, Summary, Tokens, Usd, telemetry::Traces};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// Something that happened in a run. Pass over the kinds and keys that you do not know.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
#[schemars(rename = "Event")]
pub(crate) enum Line<'a> {
    #[schemars(skip)]
    Started {
        run: RunId,
        team: &'a str,
        out: Option<String>,
        trace_id: Option<String>,
    },
    Message {
        round: u32,
        sent_from: &'a str,
        cause_by: &'a str,
        send_to: Vec<&'a str>,
        content: &'a str,
        data: &'a Value,
    },
    Notice {
        text: &'a str,
    },
    /// The next piece of a reply. All the pieces of one reply have the same `call`.
    Tokens {
        round: u32,
        role: &'a str,
        action: &'a str,
        job: Option<&'a str>,
        call: u32,
        text: &'a str,
        reasoning: &'a str,
    },
    Question(Asked<'a>),
    Decided {
        id: String,
    },
    /// The run's totals so far.
    Spent(Spent),
    Resumed,
    Finished {
        #[serde(flatten)]
        standing: Box<Standing<'a>>,
        /// The command that carries on.
        resume: Option<&'a str>,
    },
    #[schemars(skip)]
    Status(RunState<'a>),
    #[schemars(skip)]
    Replayed {
        rounds: u32,
        matching: usize,
        divergence: Option<&'a str>,
    },
    #[schemars(skip)]
    Removed {
        run: &'a str,
    },
    #[schemars(skip)]
    Memory {
        namespace: &'a str,
        #[serde(flatten)]
        memory: &'a callboard::Recollection,
    },
    #[schemars(skip)]
    Model {
        model: &'a str,
        window: Option<u32>,
        price: Option<&'a callboard::Price>,
    },
}

impl<'a> Line<'a> {
    pub(crate) fn started(opening: &'a Summary) -> Self {
        Self::Started { run: opening.run, team: &opening.team, out: folder(opening), trace_id: trace_id(opening.run) }
    }

    pub(crate) fn message(message: &'a Message) -> Self {
        let Message { round, sent_from, cause_by, send_to, content, data, .. } = message;
        let send_to = send_to.iter().map(|address| &**address).collect();
        Self::Message { round: *round, sent_from, cause_by, send_to, content, data }
    }

    pub(crate) fn finished(summary: &'a Summary, resume: Option<&'a str>) -> Self {
        Self::Finished { standing: Box::new(summary.into()), resume }
    }

    pub(crate) fn of(event: &'a Event) -> Option<Self> {
        Some(match event {
            Event::Message(message) => Self::message(message),
            Event::Tokens(tokens) => {
                let Tokens { round, role, action, job, call, text, reasoning, .. } = &**tokens;
                Self::Tokens { round: *round, role, action, job: job.as_deref(), call: *call, text, reasoning }
            }
            Event::Notice(text) => Self::Notice { text },
            Event::Question(question) => Self::Question(question.into()),
            Event::Decided(id) => Self::Decided { id: id.to_string() },
            Event::Spent(spend) => Self::Spent(spend.into()),
            Event::Resumed => Self::Resumed,
            Event::Stopped(summary) => Self::finished(summary, None),
            _ => return None,
        })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        out.push(b'\n');
        Ok(())
    }
}

/// Where a run stands.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Run")]
pub(crate) enum RunState<'a> {
    Readable {
        /// `running`, `crashed`, or the reason for which it stopped.
        state: &'a str,
        team: &'a str,
        idea: &'a str,
        #[serde(flatten)]
        standing: Box<Standing<'a>>,
    },
    /// Only in a list: a run whose journal cannot be read. Its state is `unreadable`.
    Unreadable { state: &'a str, run: String, detail: String },
}

impl<'a> From<&'a Status> for RunState<'a> {
    fn from(status @ Status { summary, .. }: &'a Status) -> Self {
        Self::Readable {
            state: state(status),
            team: &summary.team,
            idea: &summary.idea,
            standing: Box::new(summary.into()),
        }
    }
}

impl<'a> From<&'a (RunId, Result<Status, callboard::Error>)> for RunState<'a> {
    fn from((run, status): &'a (RunId, Result<Status, callboard::Error>)) -> Self {
        let unreadable = |error: &callboard::Error| Self::Unreadable {
            state: "unreadable",
            run: run.to_string(),
            detail: error.to_string(),
        };
        status.as_ref().map_or_else(unreadable, Self::from)
    }
}

pub(crate) fn state(status: &Status) -> &'static str {
    status.summary.reason.map_or(if status.live { "running" } else { "crashed" }, callboard::Reason::name)
}

/// Its figures cover the whole run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Standing<'a> {
    /// Why it stopped.
    reason: Option<&'a str>,
    /// The rounds that are complete.
    rounds: u32,
    #[serde(flatten)]
    total: Spent,
    run: String,
    /// Null where no trace is exported.
    trace_id: Option<String>,
    detail: Option<&'a str>,
    /// What the team says of its result.
    report: Option<&'a str>,
    budget_usd: f64,
    reused_steps: u64,
    /// The roles that have news.
    waiting: Vec<&'a str>,
    /// The run's folder, on the host that answers.
    out: Option<String>,
    files: &'a [String],
    kept_by_hand: &'a [String],
    diff: Option<&'a str>,
    questions: Vec<Asked<'a>>,
    spend: Vec<SpentBy<'a>>,
}

impl<'a> From<&'a Summary> for Standing<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self {
            reason: summary.reason.map(callboard::Reason::name),
            rounds: summary.rounds,
            total: (&summary.spend).into(),
            run: summary.run.to_string(),
            trace_id: trace_id(summary.run),
            detail: summary.detail.as_deref(),
            report: summary.report.as_deref(),
            budget_usd: summary.limits.most_usd().as_f64(),
            reused_steps: summary.reused,
            waiting: summary.waiting.iter().map(|role| &**role).collect(),
            out: folder(summary),
            files: &summary.files,
            kept_by_hand: &summary.kept_by_hand,
            diff: summary.diff.as_deref(),
            questions: summary.questions.iter().map(Asked::from).collect(),
            spend: summary
                .spend_by
                .iter()
                .map(|(role, model, spend)| SpentBy { role, model, spent: spend.into() })
                .collect(),
        }
    }
}

/// What waits for a person.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Question")]
pub(crate) struct Asked<'a> {
    id: String,
    /// `result` or `tool_call`, to accept or reject, or `text`, to reply to.
    #[schemars(with = "String")]
    kind: callboard::Asking,
    role: &'a str,
    action: &'a str,
    content: &'a str,
    /// The text that an edit replaces. Without it, there can be no edit.
    editable: Option<&'a str>,
}

impl<'a> From<&'a Question> for Asked<'a> {
    fn from(Question { id, kind, role, action, content, editable, .. }: &'a Question) -> Self {
        Self { id: id.to_string(), kind: *kind, role, action, content, editable: editable.as_deref() }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Spent {
    /// Null where a model has no price.
    cost_usd: Option<f64>,
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: u64,
    reasoning_tokens: u64,
    calls: u64,
    /// The part of the cost that is the worst case of calls whose usage has not been seen.
    unconfirmed_usd: f64,
}

impl From<&Spend> for Spent {
    fn from(spend: &Spend) -> Self {
        Self {
            cost_usd: spend.cost().map(Usd::as_f64),
            input_tokens: spend.usage.input,
            output_tokens: spend.usage.output,
            cached_tokens: spend.usage.cache_read,
            reasoning_tokens: spend.usage.reasoning,
            calls: spend.calls,
            unconfirmed_usd: spend.unconfirmed.as_f64(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct SpentBy<'a> {
    role: &'a str,
    model: &'a str,
    #[serde(flatten)]
    spent: Spent,
}

pub(crate) fn trace_id(run: RunId) -> Option<String> {
    Traces::cover(run).then(|| run.trace_id())
}

fn folder(summary: &Summary) -> Option<String> {
    summary.out.as_ref().map(|out| out.display().to_string())
}
