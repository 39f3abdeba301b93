//! The commands that take no turns with a model: `check`, `init`, `history`, `report`, `runs`, `status`, `cancel`, `rm` and `replay`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use callboard::{Error, RunRef, Status, lab::Lab};

use super::{
    Exit, Failure,
    args::{Bus, Company, Machine, Target},
    chosen::Chosen,
    report, screen,
    setup::read_past,
};
use crate::json::{self, Line};

/// Near the start of every report.
const REPORT_MARK: &str = r#"<meta name="generator" content="callboard">"#;

pub(super) async fn check(team: &Path, machine: &Machine) -> Result<Exit, Failure> {
    let chosen = Chosen::load(team)?;
    let problems = chosen.locate(machine.equipped().await?.check(&chosen.team));
    if problems.has_errors() {
        return Err(Error::Team(problems).into());
    }
    if !problems.0.is_empty() {
        screen::say(&problems.to_string());
    }
    let (roles, warnings) =
        (report::count(chosen.team.roles().len() as u64, "role"), report::count(problems.0.len() as u64, "warning"));
    screen::print(
        format!("{} can run: {roles}, {warnings}.\n", screen::inert(&team.display().to_string())).as_bytes(),
    )?;
    Ok(Exit::Done)
}

pub(super) fn init(team: &str, file: Option<PathBuf>, company: &Company) -> Result<Exit, Failure> {
    Chosen::staffed(Path::new(team), company)?;
    let yaml =
        if team == "company" { company.staffing().yaml()? } else { callboard::teams::yaml(team).unwrap_or_default() };
    let file = file.unwrap_or_else(|| format!("{team}.yaml").into());
    let name = file.display().to_string();
    let written = std::fs::File::create_new(file).and_then(|mut file| file.write_all(yaml.as_bytes()));
    written.map_err(|error| Error::Usage(format!("cannot write {name}: {error}")))?;
    screen::print(
        screen::inert(&format!("Wrote {name}. Edit it, and then: callboard run IDEA --team {name}\n")).as_bytes(),
    )?;
    Ok(Exit::Done)
}

pub(super) async fn history(Target { run, json, bus }: Target) -> Result<Exit, Failure> {
    for messages in bus.reader().await?.history(run).await?.chunks(1024) {
        let as_text = || messages.iter().map(|message| report::message(message, None)).collect::<Vec<_>>().join("\n");
        screen::answer(json, |out| messages.iter().try_for_each(|message| Line::message(message).write(out)), as_text)?;
    }
    Ok(Exit::Done)
}

pub(super) async fn write_report(run: RunRef, file: &Path, bus: &Bus) -> Result<Exit, Failure> {
    if file.is_file()
        && read_past(file, 200)
            .is_ok_and(|start| !start.is_empty() && !String::from_utf8_lossy(&start).contains(REPORT_MARK))
    {
        return Err(Error::Usage(format!(
            "{} is there, and is no earlier report; give --out another name",
            file.display()
        ))
        .into());
    }
    let run = bus.reader().await?.inspect(run).await?;
    let page = crate::console::report(&run, &run.status().await?).map_err(io::Error::other)?;
    std::fs::write(file, page).map_err(|error| Error::Usage(format!("cannot write {}: {error}", file.display())))?;
    screen::print(screen::inert(&format!("Wrote {}.\n", file.display())).as_bytes())?;
    Ok(Exit::Done)
}

pub(super) async fn runs(json: bool, bus: &Bus) -> Result<Exit, Failure> {
    let runs = bus.reader().await?.runs().await?;
    let as_json = |out: &mut Vec<u8>| runs.iter().try_for_each(|run| Line::Status(run.into()).write(out));
    let is_a_row =
        |status: &Status| status.summary.out.as_deref().and_then(|out| out.ancestors().nth(2)).is_some_and(Lab::is_in);
    let (of_studies, others): (Vec<_>, Vec<_>) =
        runs.iter().partition(|(_, status)| status.as_ref().is_ok_and(is_a_row));
    let rows = others.into_iter().map(|(run, status)| match status {
        Ok(status @ Status { summary, .. }) => [
            run.to_string(),
            json::state(status).into(),
            summary.rounds.to_string(),
            report::cost(&summary.spend),
            summary.out.as_deref().map(report::folder).unwrap_or_default(),
            summary.idea.to_string(),
        ],
        Err(error) => {
            [run.to_string(), "unreadable".into(), String::new(), String::new(), String::new(), error.to_string()]
        }
    });
    let rows: Vec<_> =
        [["RUN", "STATE", "ROUNDS", "COST", "FOLDER", "IDEA"].map(String::from)].into_iter().chain(rows).collect();
    let mut lines = if runs.is_empty() { vec!["There are no runs.".into()] } else { report::table(&rows) };
    if !of_studies.is_empty() {
        lines.push(format!("Evaluations and searches have {} more, which --json lists.", of_studies.len()));
    }
    screen::answer(json, as_json, || lines.join("\n"))
}

pub(super) async fn status(Target { run, json, bus }: Target) -> Result<Exit, Failure> {
    show(&bus.reader().await?.status(run).await?, json, &bus)
}

pub(super) async fn cancel(Target { run, json, bus }: Target) -> Result<Exit, Failure> {
    let runtime = bus.reader().await?;
    let mut cancelling = std::pin::pin!(runtime.cancel(run));
    let status = match tokio::time::timeout(std::time::Duration::from_secs(3), &mut cancelling).await {
        Ok(status) => status,
        Err(_) => {
            screen::say("The run is stopping, once its calls in flight are recorded.");
            cancelling.await
        }
    };
    show(&status?, json, &bus)
}

pub(super) fn show(status: &Status, json: bool, bus: &Bus) -> Result<Exit, Failure> {
    let resume = report::resume_command(&status.summary, bus, &Machine::default())
        .filter(|_| !status.live || !status.summary.questions.is_empty());
    let as_text = || {
        format!(
            "{}\n{}",
            report::opening(&status.summary),
            report::closing(&status.summary, status.live, resume.as_deref())
        )
    };
    screen::answer(json, |out| Line::Status(status.into()).write(out), as_text)
}

pub(super) async fn remove(Target { run, json, bus }: Target) -> Result<Exit, Failure> {
    let (name, runtime) = (run.to_string(), bus.reader().await?);
    match run {
        RunRef::Folder(folder) if Lab::is_in(&folder) => Lab::remove(&runtime, &folder).await?,
        run => runtime.remove(run).await?,
    }
    screen::answer(
        json,
        |out| Line::Removed { run: &name }.write(out),
        || format!("Deleted the journal of {}. The files that it made are still there.", screen::inert(&name)),
    )
}

pub(super) async fn replay(
    Target { run, json, bus }: Target,
    team: Option<&Path>,
    world_config: Option<PathBuf>,
) -> Result<Exit, Failure> {
    let chosen = team.map(Chosen::load).transpose()?;
    let host = Machine { world_config, ..Machine::default() }.host()?;
    let replay = bus.runtime(host, None).await?.replay(run, chosen.as_ref().map(|chosen| chosen.team.clone())).await;
    let replay = replay.map_err(|error| Chosen::explain(chosen.as_ref(), error))?;
    let messages = report::count(replay.matching as u64, "message");
    let as_text = || match &replay.divergence {
        Some(divergence) => format!("The replay diverges after {messages}: {}.", screen::inert(divergence)),
        None => format!(
            "The replay is the same as the run: {messages} in {}.",
            report::count(replay.rounds.into(), "round")
        ),
    };
    let line =
        Line::Replayed { rounds: replay.rounds, matching: replay.matching, divergence: replay.divergence.as_deref() };
    screen::answer(json, |out| line.write(out), as_text)?;
    Ok(if replay.divergence.is_some() { Exit::Failed } else { Exit::Done })
}
