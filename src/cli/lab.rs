//! `eval` and `optimize`, and resuming either.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use callboard::{
    Error, ModelName, Options, Runtime, Team,
    lab::{Allowance, Columns, Dataset, Lab, LabError, Progress, Row, Scorer, Study, Task},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    Exit, Failure,
    args::{Optimize, Running, ScorerKind, Trial},
    chosen::Chosen,
    findings, launch, screen,
    signals::{STOPPING, Signals},
};

pub(super) async fn eval(trial: &Trial, against: Option<&Path>) -> Result<Exit, Failure> {
    let (against, bench) = (against.map(Chosen::load).transpose()?, Bench::set_up(trial, Scoring::Needed).await?);
    let against = against.map(|other| bench.settled(&other)).transpose()?.map(Box::new);
    bench.begin(Task::Eval { against }, 0).await
}

pub(super) async fn optimize(command: Optimize) -> Result<Exit, Failure> {
    match command {
        Optimize::Prompt { trial, action, search } => {
            let requirements = trial.requirements.clone().unwrap_or_default();
            let task = Task::Prompt { action, requirements, tries: search.tries.unwrap_or(9) };
            Bench::set_up(&trial, Scoring::Optional).await?.begin(task, search.seed).await
        }
        Optimize::Team { trial, search } => {
            let task = Task::Team { tries: search.tries.unwrap_or(20) };
            Bench::set_up(&trial, Scoring::Needed).await?.begin(task, search.seed).await
        }
    }
}

pub(super) async fn resume(folder: &Path, running: &Running) -> Result<Exit, Failure> {
    if running.rounds.is_some() || running.out.is_some() {
        return Err(Error::Usage("an evaluation or a search keeps its --rounds and its folder".into()).into());
    }
    let runtime = running.bus.runtime(running.machine.equipped().await?, None).await?;
    follow(Lab::open(runtime, folder, allowance(running)).await?, folder, running).await
}

fn allowance(running: &Running) -> Allowance {
    Allowance { budget: running.budget, unpriced_tokens: running.unpriced_tokens, rounds: running.rounds }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scoring {
    Needed,
    /// A judge compares the outputs.
    Optional,
}

/// What every kind of study needs, read and checked.
struct Bench<'a> {
    trial: &'a Trial,
    chosen: Chosen,
    rows: Vec<Row>,
    scorer: Option<Scorer>,
    runtime: Runtime,
    /// For a team that names no model. It is named now, so that a resumed study keeps it whatever keys are set by then.
    usual: Option<ModelName>,
}

impl<'a> Bench<'a> {
    async fn set_up(trial: &'a Trial, scoring: Scoring) -> Result<Self, Failure> {
        let (running, chosen) = (&trial.start.running, Chosen::load(&trial.team)?);
        let kind = trial.scorer.or((scoring == Scoring::Needed).then_some(ScorerKind::Exact));
        trial.refuse_idle_flags(scoring)?;
        let scorer = kind.map(|kind| trial.scorer(kind)).transpose()?;
        let rows = trial
            .rows(scorer.as_ref())
            .map_err(|why| Error::Usage(format!("cannot use {}: {why}", trial.dataset.display())))?;
        let host = running.machine.equipped().await?;
        if trial.start.model.is_none() && running.bus.nats.is_none() {
            launch::announce_default(&host, &chosen.team)?;
        }
        let usual = host.named_model()?.or(host.default_model().filter(|_| running.bus.nats.is_none()));
        let runtime = running.bus.runtime(host, trial.start.replicas.replicas).await?;
        Ok(Self { trial, chosen, rows, scorer, runtime, usual })
    }

    fn settled(&self, chosen: &Chosen) -> Result<Team, Error> {
        let start = &self.trial.start;
        let model = start.model.clone().or(self.usual.clone().filter(|_| chosen.team.lacks_model()));
        let team = model.into_iter().fold(chosen.team.clone(), Team::model);
        let options = Options { model: start.model.clone(), budget: start.running.budget, ..Options::default() };
        self.runtime.vet(team.clone(), &options).map(|()| team).map_err(|error| Chosen::explain(Some(chosen), error))
    }

    async fn begin(self, task: Task, seed: u64) -> Result<Exit, Failure> {
        let team = self.settled(&self.chosen)?;
        let Self { trial, rows, scorer, runtime, .. } = self;
        let (running, verb) =
            (&trial.start.running, if matches!(task, Task::Eval { .. }) { "eval" } else { "optimize" });
        let folder = running.out.clone().unwrap_or_else(|| fresh_folder(verb, &trial.team));
        let study =
            Study { team, rows, scorer, task, model: trial.start.model.clone(), judge: trial.judge.clone(), seed };
        follow(Lab::create(runtime, &folder, study, allowance(running)).await?, &folder, running).await
    }
}

fn fresh_folder(verb: &str, team: &Path) -> PathBuf {
    let name = format!("{verb}-{}", team.file_stem().unwrap_or_default().display());
    let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}"))).map(PathBuf::from);
    names.find(|folder| !folder.exists()).unwrap_or_default()
}

impl Trial {
    fn refuse_idle_flags(&self, scoring: Scoring) -> Result<(), Error> {
        let is_judged = matches!(self.scorer, Some(ScorerKind::Judge)) || scoring == Scoring::Optional;
        let flags = [
            (self.start.running.wait, "--wait is for a single run"),
            (
                self.command.is_some() && !matches!(self.scorer, Some(ScorerKind::Command)),
                "--command goes with --scorer command",
            ),
            (self.requirements.is_some() && !is_judged, "--requirements goes with --scorer judge"),
        ];
        flags.into_iter().find(|(is_idle, _)| *is_idle).map_or(Ok(()), |(_, why)| Err(Error::Usage(why.into())))
    }

    fn rows(&self, scorer: Option<&Scorer>) -> Result<Vec<Row>, String> {
        let Dataset { mut rows, may_have_decimal_commas, .. } =
            Dataset::read(&self.dataset, Columns { input: self.input.as_deref(), expected: self.expected.as_deref() })?;
        rows.truncate(self.limit.map_or(usize::MAX, |limit| limit.get() as usize));
        let is_doubtful = |row: &&Row| row.expected.as_ref().is_some_and(|expected| expected.contains(','));
        match rows
            .iter()
            .find(is_doubtful)
            .filter(|_| may_have_decimal_commas && matches!(scorer, Some(Scorer::Numeric)))
        {
            Some(row) => {
                Err(format!("line {}: the comma in its number may be a decimal mark; write it as 1234.5 is", row.line))
            }
            None => Ok(rows),
        }
    }

    fn scorer(&self, kind: ScorerKind) -> Result<Scorer, Error> {
        Ok(match kind {
            ScorerKind::Exact => Scorer::Exact,
            ScorerKind::Numeric => Scorer::Numeric,
            ScorerKind::F1 => Scorer::F1,
            ScorerKind::Judge => Scorer::Judge { requirements: self.requirements.clone() },
            ScorerKind::Humaneval => Scorer::Humaneval,
            ScorerKind::Command => {
                let words = self.command.as_deref().and_then(shlex::split).filter(|words| !words.is_empty());
                let (mut words, mut files) = (
                    words.ok_or_else(|| Error::Usage("--command is empty, or has an open quote".into()))?,
                    BTreeMap::new(),
                );
                if words[0].contains('/') && Path::new(&words[0]).is_relative() {
                    return Err(Error::Usage(format!(
                        "begin --command with the program that runs the script, as in \"sh {}\"",
                        words[0]
                    )));
                }
                for word in words.iter_mut().skip(1).filter(|word| Path::new(word).is_file()) {
                    let name = Path::new(word).file_name().unwrap_or_default().display().to_string();
                    if !["answer.txt", "expected.txt", "row.json"].contains(&&*name) {
                        let text = std::fs::read_to_string(&word)
                            .map_err(|error| Error::Usage(format!("cannot read {word}: {error}")))?;
                        if files.insert(name.clone(), text.clone()).is_some_and(|other| other != text) {
                            return Err(Error::Usage(format!(
                                "--command names two files called {name}, and they are copied to one folder"
                            )));
                        }
                        *word = name;
                    }
                }
                Scorer::Command { words, files }
            }
        })
    }
}

async fn follow(lab: Lab, folder: &Path, running: &Running) -> Result<Exit, Failure> {
    let look = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}").expect("the template is valid");
    let bar = screen::LIVE.add(ProgressBar::no_length().with_style(look).with_finish(ProgressFinish::AndClear));
    let (shown, said) = (bar.clone(), parking_lot::Mutex::new(HashSet::new()));
    let lab =
        running.machine.concurrency.into_iter().fold(lab, Lab::at_once).on_progress(move |progress| match progress {
            Progress::Began(what, parts) => {
                shown.reset();
                shown.set_length(parts as u64);
                shown.set_message(screen::inert_line(what, 40));
            }
            Progress::Advanced => shown.inc(1),
            Progress::Note(note) if said.lock().insert(note.to_owned()) => screen::say(&format!("note: {note}")),
            _ => {}
        });
    let (mut signals, mut work, began) =
        (Signals::listen()?, std::pin::pin!(lab.carry_out()), std::time::Instant::now());
    let result = loop {
        tokio::select! {
            result = &mut work => break result,
            () = signals.next() => {
                lab.interrupt();
                screen::say(STOPPING);
            }
        }
    };
    bar.finish_and_clear();
    match result {
        Ok(found) => findings::show(&found, folder, began.elapsed(), running.json),
        Err(LabError::Stopped(stop)) => findings::show_stop(&lab, folder, &stop, running),
        Err(LabError::Runtime(error)) => Err(error.into()),
    }
}
