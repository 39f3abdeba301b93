//! Testing a team file on a scripted model, as a `#[tokio::test]` of your own would: `cargo run --example testing`.

use callboard::{
    Host, Options, Reason, Runtime, TeamFile,
    model::{ModelRequest, Scripted},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let script =
        |request: &ModelRequest| Ok(if request.prompt.starts_with("Rebut") { "No." } else { "Yes." }.to_owned());
    let folder = tempfile::tempdir()?;
    let runtime = Runtime::embedded(Host::new().provider("script", Scripted(script)).state_folder(folder.path()))?;

    let team = TeamFile::parse("debate.yaml", include_bytes!("debate.yaml"))?.team;
    let options =
        Options { model: Some("script/any".parse()?), out: Some(folder.path().join("out")), ..Options::default() };
    let summary = runtime.run(team, "tea beats coffee", options).await?.finish().await?;

    let history = runtime.history(summary.run.into()).await?;
    assert_eq!(summary.reason, Some(Reason::Rounds));
    assert_eq!(
        history[1..].iter().map(|message| &*message.content).collect::<Vec<_>>(),
        ["Yes.", "No.", "Yes.", "No."]
    );
    println!("The debate goes as it should.");
    Ok(())
}
