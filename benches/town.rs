//! What a simulated day costs in towns of three sizes, on model-written replies that take no time.

#[path = "../tests/suite/support/townsfolk.rs"]
mod townsfolk;

use std::time::Instant;

use callboard::{Host, Options, Reason, Runtime, TeamFile, model::Scripted, teams};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    for residents in [25, 250, 1_000] {
        let folder = tempfile::tempdir()?;
        let host = teams::equip(Host::new()).provider("local", Scripted(townsfolk::reply)).state_folder(folder.path());
        let team =
            TeamFile::parse("town", teams::town::yaml(residents).as_bytes())?.team.model("local/script".parse()?);
        let (out, began) = (folder.path().join("out"), Instant::now());
        let options = Options { out: Some(out.clone()), ..Options::default() };
        let summary = Runtime::embedded(host)?.run(team, townsfolk::NEWS, options).await?.finish().await?;
        assert_eq!(summary.reason, Some(Reason::Idle), "{:?}", summary.detail);
        let (spend, journal) = (summary.spend, out.join(".callboard/journal").metadata()?.len());
        println!(
            "{residents} residents: {:.2} s, {} calls and embeddings, {} tokens, {:.1} MB of journal. {}",
            began.elapsed().as_secs_f64(),
            spend.calls,
            spend.usage.input + spend.usage.output,
            journal as f64 / 1e6,
            summary.report.unwrap_or_default().lines().last().unwrap_or_default()
        );
    }
    Ok(())
}
