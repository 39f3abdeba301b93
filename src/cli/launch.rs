//! `run`, `resume` and `fork`.

use std::path::{Path, PathBuf};

use callboard::{Error, Host, Options, Run, RunRef, Team, lab::Lab};

use super::{
    Exit, Failure, approval,
    args::{Running, Start},
    chosen::Chosen,
    follow::follow,
    screen,
    signals::Signals,
};

impl Running {
    fn options(&self) -> Options {
        Options {
            out: self.out.clone(),

            attended: self.wait || approval::someone_is_there(),
            budget: self.budget,
            rounds: self.rounds,
            unpriced_tokens: self.unpriced_tokens,
            ..Options::default()
        }
    }
}

impl Start {
    fn options(&self) -> Options {
        Options { model: self.model.clone(), ..self.running.options() }
    }
}

pub(super) async fn run(idea: &str, chosen: &Chosen, project: Option<PathBuf>, start: &Start) -> Result<Exit, Failure> {
    let host = start.running.machine.equipped().await?;
    if start.model.is_none() && start.running.bus.nats.is_none() {
        announce_default(&host, &chosen.team)?;
    }
    let starting = async {
        let runtime = start.running.bus.runtime(host, start.replicas.replicas).await?;
        runtime.run(chosen.team.clone(), idea, Options { project, ..start.options() }).await
    };
    carry_through(starting, Some(chosen), &start.running).await
}

pub(super) async fn resume(run: RunRef, running: &Running) -> Result<Exit, Failure> {
    if let RunRef::Folder(folder) = &run
        && Lab::is_in(folder)
    {
        return super::lab::resume(folder, running).await;
    }
    let starting = async {
        running.bus.runtime(running.machine.equipped().await?, None).await?.resume(run, running.options()).await
    };
    carry_through(starting, None, running).await
}

/// A live run is only told. Any other is resumed here.
pub(super) async fn say(run: RunRef, text: &str, to: Option<&str>, running: &Running) -> Result<Exit, Failure> {
    let runtime = running.bus.runtime(running.machine.equipped().await?, None).await?;
    let status = runtime.say(run.clone(), text, to).await?;
    if status.live {
        screen::say("The run is live, and reads your message when its round ends.");
        if running.budget.is_some() || running.rounds.is_some() || running.unpriced_tokens.is_some() {
            screen::say("It keeps the limits that it has. `callboard resume` takes new ones once it has stopped.");
        }
        return super::inspect::show(&status, running.json, &running.bus);
    }
    carry_through(runtime.resume(run, running.options()), None, running).await
}

pub(super) async fn fork(run: RunRef, round: u32, team: Option<&Path>, start: &Start) -> Result<Exit, Failure> {
    let chosen = team.map(Chosen::load).transpose()?;
    let starting = async {
        let runtime =
            start.running.bus.runtime(start.running.machine.equipped().await?, start.replicas.replicas).await?;
        runtime.fork(run, round, chosen.as_ref().map(|chosen| chosen.team.clone()), start.options()).await
    };
    carry_through(starting, chosen.as_ref(), &start.running).await
}

async fn carry_through(
    starting: impl Future<Output = Result<Run, Error>>,
    chosen: Option<&Chosen>,
    running: &Running,
) -> Result<Exit, Failure> {
    let mut signals = Signals::listen()?;
    let run = tokio::select! {
        run = starting => run.map_err(|error| Chosen::explain(chosen, error))?,
        () = signals.next() => {
            screen::say("Interrupted before the run began.");
            return Ok(Exit::Paused);
        }
    };
    if let Some(chosen) = chosen.filter(|_| !run.warnings().0.is_empty()) {
        screen::say(&chosen.locate(run.warnings().clone()).to_string());
    }
    follow(run, running, signals).await
}

pub(super) fn announce_default(host: &Host, team: &Team) -> Result<(), Error> {
    match host.default_model() {
        _ if !team.lacks_model() || host.named_model()?.is_some() => {}
        Some(model) if model.is_local() => screen::say(&format!(
            "No model is named and no key is set, so {} runs in this process.\n\
             Its first use downloads 3.4 GB and keeps 1 GB in {}.",
            model.model(),
            Host::model_cache().display()
        )),
        Some(model) => {
            screen::say(&format!("No model is named and {} has a key, so the team uses {model}.", model.provider()));
        }
        None => {}
    }
    Ok(())
}
