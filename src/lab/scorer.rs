//! How good one answer is, from 0 to 1.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Lab, LabError, Row, render};
use crate::{Action, ActionError, Answer, Command, CommandOutput, Context, RunRef, code_in};

pub(super) const COMMAND: &str = "lab.command";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const HUMANEVAL_TIMEOUT: Duration = Duration::from_secs(10);
/// As HumanEval's own harness runs a program: not as `__main__`, and so that exiting early is no pass.
const HUMANEVAL_RUNNER: &str = "exec(open('program.py', encoding='utf-8').read(), {}); print(end='\\n<passed>')";

const DIGITS: &str = r"(?:[0-9]{1,3}(?:,[0-9]{3})+\b|[0-9]+|\B\.[0-9]+)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
/// A sign, the digits, and what divides them or is their power.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(\B[-−–][$€£]?)?({DIGITS})(?:([/^])(-?[0-9]+))?")).expect("it is a pattern")
});

/// What scores an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scorer {
    /// It is the expected text, but for white space at its ends.
    Exact,
    /// Its last number is the expected one, to a millionth.
    Numeric,
    /// The F1 of its words against the expected ones, without case, punctuation or articles.
    F1,
    /// A command exits with 0, in a sandbox that holds the run's files, `answer.txt`, `expected.txt` and `row.json`.
    Command {
        /// The program and its arguments.
        words: Vec<String>,
        /// Further files for the sandbox, by path.
        files: BTreeMap<String, String>,
    },
    /// A model finds it right.
    Judge {
        /// What the model is to look for, beside the expected answer or in its place.
        requirements: Option<String>,
    },
    /// The code in it passes the row's `test` of its `entry_point`, after its `prompt`.
    Humaneval,
}

#[derive(Serialize, Deserialize)]
struct Trial {
    words: Vec<String>,
    files: BTreeMap<String, String>,
}

pub(super) async fn run_command(context: Context) -> Result<Answer, ActionError> {
    let Trial { words, files } = serde_json::from_str(context.idea())?;
    let command = files.iter().fold(Command::new(words), |command, (path, text)| command.with_file(path, text));
    let output = context.run(command).await?;
    Answer::text(format!("It exited with status {}.", output.exit_code)).data(&output)
}

/// With its digits, if it is whole, since two large ones can be the same `f64`.
fn last_number(text: &str) -> Option<(f64, Option<String>)> {
    let parts = NUMBER.captures_iter(text).last()?;
    let (digits, sign) = (parts[2].replace(',', ""), if parts.get(1).is_some() { -1.0 } else { 1.0 });
    let number: f64 = digits.parse().ok()?;
    Some(match parts.get(3).map(|operator| operator.as_str()) {
        Some("/") => (sign * number / parts[4].parse::<f64>().ok()?, None),
        Some(_) => (sign * number.powf(parts[4].parse().ok()?), None),
        None => (
            sign * number,
            digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.trim_start_matches('0').into()),
        ),
    })
}

fn is_same_number(answer: &str, expected: &str) -> bool {
    let (Some((given, digits)), Some((wanted, other))) = (last_number(answer), last_number(expected)) else {
        return false;
    };
    let slack = if wanted.fract() == 0.0 { 1e-6 } else { 1e-6 * wanted.abs() };
    (given - wanted).abs() <= slack && digits.zip(other).is_none_or(|(digits, other)| digits == other)
}

/// Whether it is a number and nothing else, or ends in one after `####` as GSM8K's answers do.
fn is_a_number(expected: &str) -> bool {
    let bare = expected
        .rsplit("####")
        .next()
        .unwrap_or_default()
        .trim()
        .trim_start_matches(['$', '€', '£', '+'])
        .trim_end_matches(['.', '%']);
    NUMBER.find(bare).is_some_and(|number| number.len() == bare.len())
}

fn words(text: &str) -> HashMap<String, usize> {
    let plain: String =
        text.to_lowercase().chars().filter(|letter| letter.is_alphanumeric() || letter.is_whitespace()).collect();
    let mut counts = HashMap::new();
    for word in plain.split_whitespace().filter(|word| !["a", "an", "the"].contains(word)) {
        *counts.entry(word.into()).or_default() += 1;
    }
    counts
}

fn f1(answer: &str, expected: &str) -> f64 {
    let (given, wanted) = (words(answer), words(expected));
    let shared: usize = given.iter().map(|(word, count)| wanted.get(word).map_or(0, |other| *count.min(other))).sum();
    match given.values().chain(wanted.values()).sum::<usize>() {
        0 => f64::from(answer.trim().eq_ignore_ascii_case(expected.trim())),
        all => 2.0 * shared as f64 / all as f64,
    }
}

fn field<'a>(row: &'a Row, name: &str) -> Option<&'a str> {
    row.fields.get(name)?.as_str()
}

impl Scorer {
    /// Why `row` cannot be scored.
    pub(super) fn flaw(&self, row: &Row) -> Option<String> {
        match (self, row.expected.as_deref()) {
            (Self::Humaneval, _) => ["prompt", "test", "entry_point"]
                .into_iter()
                .find(|name| field(row, name).is_none())
                .map(|name| format!("it has no `{name}`, as HumanEval's rows do")),
            (Self::Exact | Self::Numeric | Self::F1 | Self::Judge { requirements: None }, None) => {
                Some("it has no expected answer, in the column that --expected names".into())
            }
            (Self::Numeric, Some(expected)) if !is_a_number(expected) => {
                Some(format!("{:?} is not a number that is written as 1234.5 is", super::clipped(expected)))
            }
            _ => None,
        }
    }

    /// Whether the expected answer is only that, and so may be shown to an optimiser.
    pub(super) fn compares(&self) -> bool {
        !matches!(self, Self::Command { .. } | Self::Humaneval)
    }

    pub(super) async fn score(
        &self,
        lab: &Lab,
        row: &Row,
        answer: &str,
        run: &RunRef,
    ) -> Result<Result<f64, String>, LabError> {
        let (expected, label) = (row.expected.as_deref().unwrap_or_default(), format!("score-{}", row.line));
        let try_out = async |trial: Trial, timeout, passes: fn(&CommandOutput) -> bool| {
            let data =
                lab.errand(&label, Action::uses("Try", COMMAND).timeout(timeout), &json!(trial).to_string()).await?;
            let output =
                data.and_then(|data| serde_json::from_value::<CommandOutput>(data).map_err(|error| error.to_string()));
            Ok(output.and_then(|output| match output.exit_code {
                2..=127 => Err(format!(
                    "its command exited with {}: {}",
                    output.exit_code,
                    output.stderr.trim().lines().last().unwrap_or_default()
                )),
                _ => Ok(f64::from(passes(&output))),
            }))
        };
        match self {
            Self::Exact => Ok(Ok(f64::from(answer.trim() == expected.trim()))),
            Self::Numeric => Ok(Ok(f64::from(is_same_number(answer, expected)))),
            Self::F1 => Ok(Ok(f1(answer, expected))),
            Self::Judge { requirements } => {
                let values = json!({ "input": row.input, "expected": row.expected, "answer": answer, "requirements": requirements });
                let fields =
                    json!({ "reason": { "type": "string", "maxLength": 400 }, "is_right": { "type": "boolean" } });
                let verdict = lab
                    .ask::<Value>(&label, &render(include_str!("prompts/judge.jinja"), &values), fields, 0.0)
                    .await?;
                Ok(verdict.map(|verdict| f64::from(verdict["is_right"] == true)))
            }
            Self::Command { words, files: own } => {
                let made = lab.runtime.files(run.clone()).await?.into_iter();
                let mut files: BTreeMap<_, _> =
                    made.filter_map(|(path, bytes)| Some((path, String::from_utf8(bytes.into()).ok()?))).collect();
                let given = [
                    ("answer.txt", answer.into()),
                    ("expected.txt", expected.into()),
                    ("row.json", json!(row.fields).to_string()),
                ];
                files.extend(given.map(|(path, text)| (path.into(), text)).into_iter().chain(own.clone()));
                try_out(Trial { words: words.clone(), files }, COMMAND_TIMEOUT, |output| output.exit_code == 0).await
            }
            Self::Humaneval => {
                let [prompt, test, entry] =
                    ["prompt", "test", "entry_point"].map(|name| field(row, name).unwrap_or_default());
                let program = format!("{prompt}{}\n{test}\ncheck({entry})", code_in(answer, "solution.py"));
                let trial = Trial {
                    words: ["python3", "-c", HUMANEVAL_RUNNER].map(Into::into).into(),
                    files: [("program.py".into(), program)].into(),
                };
                try_out(trial, HUMANEVAL_TIMEOUT, |output| output.exit_code == 0 && output.stdout.ends_with("<passed>"))
                    .await
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_number_is_read_as_people_write_it() {
        for (text, number) in [
            ("2 + 2 = 4.", 4.0),
            ("#### 1,234", 1234.0),
            ("so -$3.50", -3.5),
            ("10-7", 7.0),
            ("about .5", 0.5),
            ("1e3", 1e3),
            ("1,2,3", 3.0),
        ] {
            assert!(is_same_number(text, &f64::to_string(&number)), "{text}");
        }
        assert!(
            [("9007199254740992", "9007199254740993"), ("–5", "5"), ("1/2", "2"), ("10^3", "3")]
                .iter()
                .all(|(one, other)| !is_same_number(one, other))
        );
        let row = |expected: &str| Row {
            line: 2,
            input: "q".into(),
            expected: Some(expected.into()),
            fields: Default::default(),
        };
        assert!(
            ["1,5", "1.234,5", "1 234", "(5)", "5-", "1.5 million", "none", "1.234.567"]
                .into_iter()
                .all(|text| Scorer::Numeric.flaw(&row(text)).is_some())
        );
        assert!(
            ["1,234.5", " 7 ", "It is 3.\n#### 72", "-2", "3/4", "$5"]
                .into_iter()
                .all(|text| Scorer::Numeric.flaw(&row(text)).is_none())
        );
    }

    #[test]
    fn f1_counts_shared_words() {
        assert_eq!(
            [f1("The Eiffel Tower!", "eiffel tower"), f1("red red fox", "red"), f1("", "red"), f1("B", "A")],
            [1.0, 0.5, 0.0, 0.0]
        );
    }
}
