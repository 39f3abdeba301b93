//! RunTests: running the real commands, keeping the best version, and deciding who repairs what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    conventions::{self, Counts},
    documents,
    project::{Project, listings},
    size::{Settings, Size},
};
use crate::{ActionError, Answer, Command, Context, NONE, schema_for};

/// How many repairs in a row may bring no gain.
const MOST_STALLS: u32 = 3;
/// How much of a command's output is kept: characters from its start, and from its end.
const SHOWN: (usize, usize) = (2_500, 5_500);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Testing {
    /// The trial of the version that is on disk, which is the best so far.
    best: Trial,
    repairs: u32,
    stalls: u32,
    /// The files to repair, and why.
    pub(super) blamed: Vec<String>,
    reason: String,
    /// What the last repair replaced, by path.
    pub(super) replaced: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Trial {
    command: String,
    output: String,
    built: bool,
    succeeded: bool,
    counts: Counts,
    /// By path, the placeholders that stand where code should.
    stubs: BTreeMap<String, Vec<String>>,
}

impl Trial {
    fn is_green(&self) -> bool {
        self.succeeded && self.counts.passed > 0 && self.counts.failed == 0 && self.stubs.is_empty()
    }

    /// How it compares with the best so far. A version under which tests vanish is worse, whatever else it does.
    fn against(&self, best: &Self) -> std::cmp::Ordering {
        let score = |trial: &Self| {
            (
                trial.is_green(),
                trial.built,
                trial.counts.passed,
                std::cmp::Reverse(trial.stubs.values().flatten().count()),
            )
        };
        if self.counts.run() < best.counts.run() && best.counts.passed + self.counts.passed > 0 {
            return std::cmp::Ordering::Less;
        }
        score(self).cmp(&score(best))
    }

    fn verdict(&self) -> String {
        let (Counts { passed, failed }, command) = (self.counts, &self.command);
        let tests = match passed + failed {
            _ if !self.built => format!("`{command}` fails, so no test has run."),
            0 => format!("`{command}` reports no test as run."),
            all if failed == 0 && !self.succeeded => format!("{passed} of {all} tests passed, but `{command}` fails."),
            all => format!("{passed} of {all} tests passed under `{command}`."),
        };
        self.stubs.keys().fold(tests, |text, path| format!("{text} {path} holds a stub."))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Blame {
    #[serde(default)]
    reason: String,
    #[schemars(length(min = 1))]
    faulty_files: Vec<String>,
}

pub(super) async fn run(context: Context) -> Result<Answer, ActionError> {
    let mut project = Project::of(&context)?;
    // Code and tests may both have been repaired in the last round.
    for message in context.news() {
        project.testing.replaced.extend(message.data_as::<Project>()?.testing.replaced);
    }
    let trial = try_out(&context, &project).await?;
    let (testing, settings) = (&mut project.testing, context.settings::<Settings>()?);
    let change = if testing.repairs == 0 { std::cmp::Ordering::Greater } else { trial.against(&testing.best) };
    testing.stalls = if change.is_gt() { 0 } else { testing.stalls + 1 };
    let replaced = std::mem::take(&mut testing.replaced);
    if change.is_lt() {
        replaced.iter().try_for_each(|(path, code)| context.write(path, code.as_str()))?;
    } else {
        testing.best = trial;
    }
    let undone = if change.is_lt() { "The repair made things worse, and is undone. " } else { "" };
    let (verdict, green, repairs) = (testing.best.verdict(), testing.best.is_green(), testing.repairs);
    // A small model's repair is a new draw, so one that failed says nothing of the next.
    let stuck = testing.stalls >= MOST_STALLS && Size::of(&context)? == Size::Large;
    let over = green || stuck || repairs >= settings.repairs;
    documents::save(&context, documents::TESTS, &project)?;
    if green {
        let tests: Vec<&str> = project.design.tests.iter().map(|test| test.path.as_str()).collect();
        context.report(format!(
            "{verdict} The team wrote {}.\nRun it from that folder with: {}",
            tests.join(", "),
            project.design.commands.run
        ));
    } else {
        context.report_failure(format!("{verdict} That is the best version seen, after {repairs} repairs."));
    }
    if over {
        return Ok(project.hand_on(format!("{undone}{verdict}"))?.send_to([NONE]));
    }
    (project.testing.blamed, project.testing.reason) = blame(&context, &project).await?;
    project.testing.repairs += 1;
    let owners = project
        .testing
        .blamed
        .iter()
        .map(|path| if project.design.test(path).is_some() { "Test Repairer" } else { "Code Repairer" });
    Ok(project
        .hand_on(format!(
            "{undone}{verdict} To repair: {}. {}",
            project.testing.blamed.join(", "),
            project.testing.reason
        ))?
        .send_to(owners))
}

async fn try_out(context: &Context, project: &Project) -> Result<Trial, ActionError> {
    let commands = &project.design.commands;
    let shell = |line: &str| Command::new(["sh", "-c", line]);
    let (build, test) = (commands.build.trim(), commands.test.trim());
    // Each command has a copy of its own, so one shell runs both. The mark tells how far it came.
    const BUILT: &str = "-- built --";
    let mut command = shell(&format!(
        "exec 2>&1\n( {}\n) && echo '{BUILT}' && ( {test}\n)",
        if build.is_empty() { ":" } else { build }
    ));
    if !commands.setup.trim().is_empty() {
        command = command.after_setup(shell(&commands.setup), commands.setup_reads.clone());
    }
    let ran = context.run(command).await?;
    let text = ran.stdout + &ran.stderr + if ran.timed_out { "\nIt did not finish in time." } else { "" };
    let tested = text.split_once(BUILT).map(|(_, tests)| tests.trim_start());
    let mut stubs = BTreeMap::new();
    for file in listings(context, &project.design.paths()).await? {
        let found = conventions::stubs(&file.path, &file.code);
        stubs.extend(
            (found.len() > project.old_stubs.get(&file.path).copied().unwrap_or(0)).then_some((file.path, found)),
        );
    }
    let preparation =
        [commands.setup.trim(), build].into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" && ");
    Ok(Trial {
        command: if tested.is_some() { test.into() } else { preparation },
        output: ends_of(tested.unwrap_or(&text)),
        built: tested.is_some(),
        succeeded: ran.exit_code == 0,
        counts: conventions::counts(tested.unwrap_or_default()),
        stubs,
    })
}

fn ends_of(text: &str) -> String {
    let (start, end) = (text.floor_char_boundary(SHOWN.0), text.ceil_char_boundary(text.len().saturating_sub(SHOWN.1)));
    if start < end { format!("{}\n[…]\n{}", &text[..start], &text[end..]) } else { text.trim_end().into() }
}

/// The files at fault, and why. The model judges between code and tests, by the requirements.
async fn blame(context: &Context, project: &Project) -> Result<(Vec<String>, String), ActionError> {
    let (design, testing, size) = (&project.design, &project.testing, Size::of(context)?);
    if !testing.best.stubs.is_empty() {
        return Ok((
            testing.best.stubs.keys().cloned().collect(),
            "Placeholders stand where the code should be.".into(),
        ));
    }
    let mut paths: Vec<String> =
        design.paths().into_iter().chain(design.tests.iter().map(|test| test.path.clone())).collect();
    let mentioned = |path: &&String| {
        size == Size::Small || testing.best.output.contains(path.rsplit('/').next().unwrap_or_default())
    };
    let shown = listings(context, &paths.iter().filter(mentioned).cloned().collect::<Vec<_>>()).await?;
    // A small model would blame the same file for ever.
    if size == Size::Small && testing.stalls > 0 && paths.len() > testing.blamed.len() {
        paths.retain(|path| !testing.blamed.contains(path));
    }
    if let [_] = paths[..] {
        return Ok((paths, "Repairing the other file did not help.".into()));
    }
    let mut schema = size.tighten(schema_for::<Blame>(), [("/properties/faulty_files", "maxItems", json!(1))]);
    if size == Size::Small {
        schema["properties"].as_object_mut().map(|properties| properties.shift_remove("reason"));
    }
    schema["properties"]["faulty_files"]["items"]["enum"] = json!(paths);
    let ask = size.cap(context.ask(project.prompt(context, json!({ "files": shown }))?), 200);
    let Blame { reason, faulty_files } = ask.json_where(schema, Ok).await?;
    paths.retain(|path| faulty_files.contains(path));
    Ok((paths, reason))
}
