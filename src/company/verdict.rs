//! Trying one version of the project for real, and what that shows.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use super::{
    conventions::{self, Counts},
    design::Commands,
    project::Project,
};
use crate::{ActionError, Command, Context};

/// Each command has a copy of its own, so one shell both builds and tests. This mark tells how far it came.
const BUILT: &str = "-- built --";
/// Text that no language accepts.
const RUBBISH: &str = ") this file is broken on purpose (\n";
/// How much of a command's output is kept: bytes from its start, and from its end.
const SHOWN: (usize, usize) = (2_500, 5_500);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Verdict {
    command: String,
    pub(super) output: String,
    built: bool,
    succeeded: bool,
    counts: Counts,
    /// By path, the placeholders that stand where code should.
    pub(super) stubs: BTreeMap<String, Vec<String>>,
    /// Why tests that pass prove nothing.
    pub(super) doubt: Option<String>,
}

impl Verdict {
    /// Tries the run's files, with `changes` in place of some of them. Nothing is written.
    pub(super) async fn on(
        context: &Context,
        project: &Project,
        changes: &BTreeMap<String, String>,
    ) -> Result<Self, ActionError> {
        let (design, commands) = (&project.design, &project.design.commands);
        let command = changes.iter().fold(command(commands), |command, (path, code)| command.with_file(path, code));
        let ran = context.run(command.clone()).await?;
        let text = ran.stdout + &ran.stderr + if ran.timed_out { "\nIt did not finish in time." } else { "" };
        let tested = text.split_once(BUILT).map(|(_, tests)| tests.trim_start());
        let preparation = [commands.setup.trim(), commands.build.trim()].into_iter().filter(|line| !line.is_empty());
        let mut verdict = Self {
            command: if tested.is_some() {
                commands.test.trim().into()
            } else {
                preparation.collect::<Vec<_>>().join(" && ")
            },
            output: ends_of(tested.unwrap_or(&text)),
            built: tested.is_some(),
            succeeded: ran.exit_code == 0,
            counts: conventions::counts(tested.unwrap_or_default()),
            ..Self::default()
        };
        let text_of = async |path: &String| match changes.get(path) {
            Some(code) => Ok(code.clone()),
            None => context.read(path).await.map(Option::unwrap_or_default),
        };
        for file in &design.files {
            let found = conventions::stubs(file, &text_of(&file.path).await?);
            verdict.stubs.extend(
                (found.len() > project.old_stubs.get(&file.path).copied().unwrap_or(0))
                    .then(|| (file.path.clone(), found)),
            );
        }
        if verdict.is_green() {
            let mut declared = 0;
            for test in &design.tests {
                declared += conventions::tests_in(&text_of(&test.path).await?);
            }
            verdict.doubt = match verdict.counts.run() as usize {
                run if run < declared => Some(format!("The test files hold {declared} tests, and only {run} ran.")),
                _ => sabotage(context, project, &command).await?,
            };
        }
        Ok(verdict)
    }

    pub(super) fn is_green(&self) -> bool {
        self.succeeded
            && self.counts.passed > 0
            && self.counts.failed == 0
            && self.stubs.is_empty()
            && self.doubt.is_none()
    }

    /// How it compares with the best so far. A version under which tests vanish or prove nothing is worse, whatever
    /// else it does.
    pub(super) fn against(&self, best: &Self) -> Ordering {
        let vanished = self.counts.run() < best.counts.run() && best.counts.passed + self.counts.passed > 0;
        let score = |it: &Self| {
            (
                it.is_green(),
                it.built,
                it.doubt.is_none(),
                it.counts.passed,
                std::cmp::Reverse(it.stubs.values().flatten().count()),
            )
        };
        if vanished { Ordering::Less } else { score(self).cmp(&score(best)) }
    }

    pub(super) fn in_words(&self) -> String {
        let (Counts { passed, failed }, command) = (self.counts, &self.command);
        let tests = match self.counts.run() {
            _ if !self.built => format!("`{command}` fails, so no test has run."),
            0 => format!("`{command}` reports no test as run."),
            all if failed == 0 && !self.succeeded => format!("{passed} of {all} tests passed, but `{command}` fails."),
            all => format!("{passed} of {all} tests passed under `{command}`."),
        };
        let stubs = self.stubs.keys().map(|path| format!("{path} holds a stub."));
        [tests].into_iter().chain(stubs).chain(self.doubt.clone()).collect::<Vec<_>>().join(" ")
    }
}

fn command(commands: &Commands) -> Command {
    let shell = |line: &str| Command::new(["sh", "-c", line]);
    let build = Some(commands.build.trim()).filter(|build| !build.is_empty()).unwrap_or(":");
    let command = shell(&format!("exec 2>&1\n( {build}\n) && echo '{BUILT}' && ( {}\n)", commands.test));
    if commands.setup.trim().is_empty() {
        command
    } else {
        command.after_setup(shell(&commands.setup), commands.setup_reads.clone())
    }
}

/// Tests that still pass when they are broken were not run, and those that pass when the code is do not touch it.
/// This holds in any language.
async fn sabotage(context: &Context, project: &Project, command: &Command) -> Result<Option<String>, ActionError> {
    let design = &project.design;
    let survives = async |paths: Vec<&String>| {
        let broken = paths.iter().fold(command.clone(), |command, path| command.with_file(path, RUBBISH));
        Ok::<_, ActionError>(!paths.is_empty() && context.run(broken).await?.exit_code == 0)
    };
    let covered = design
        .tests
        .iter()
        .flat_map(|test| &test.covers)
        .filter(|path| design.file(path).is_some() && !conventions::is_prose(path));
    Ok(
        match futures::try_join!(
            survives(design.tests.iter().map(|test| &test.path).collect()),
            survives(covered.collect())
        )? {
            (true, _) => Some("The command does not run the team's test files.".into()),
            (_, true) => Some("The tests pass whatever the code does.".into()),
            _ => None,
        },
    )
}

fn ends_of(text: &str) -> String {
    let (start, end) = (text.floor_char_boundary(SHOWN.0), text.ceil_char_boundary(text.len().saturating_sub(SHOWN.1)));
    if start < end { format!("{}\n[…]\n{}", &text[..start], &text[end..]) } else { text.trim_end().into() }
}
