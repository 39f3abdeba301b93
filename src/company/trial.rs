//! RunTests: trying each repair, keeping it only if it is no worse, and deciding who repairs what next.

use std::{cmp::Ordering, collections::BTreeMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    conventions,
    design::{SourceFile, TestFile},
    documents,
    project::{Project, listings},
    settings::Settings,
    size::Size,
    verdict::Verdict,
};
use crate::{ActionError, Answer, Context, NONE, schema_for};

/// How many repairs in a row may bring no gain.
const MOST_STALLS: u32 = 3;
/// How many of an existing project's other files may be blamed at one time.
const MOST_SUSPECTS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Testing {
    /// On the version that is on disk, which is the best so far.
    best: Verdict,
    repairs: u32,
    stalls: u32,
    /// The files to repair, and why.
    pub(super) blamed: Vec<String>,
    reason: String,
    /// A repair's new files, by path. They are written only once they have been tried.
    pub(super) proposed: BTreeMap<String, String>,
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
    let (mut project, mut changes) = (Project::of(&context)?, BTreeMap::new());
    // Code and tests may both have been repaired in the last round.
    for message in context.news() {
        changes.extend(message.data_as::<Project>()?.testing.proposed);
    }
    project.testing.proposed.clear();
    let verdict = Verdict::on(&context, &project, &changes).await?;
    let testing = &mut project.testing;
    let change = if testing.repairs == 0 { Ordering::Greater } else { verdict.against(&testing.best) };
    testing.stalls = if change.is_gt() { 0 } else { testing.stalls + 1 };
    if change.is_ge() {
        changes.iter().try_for_each(|(path, code)| context.write(path, code.as_str()))?;
        testing.best = verdict;
    }
    let said = format!(
        "{}{}",
        if change.is_lt() { "The repair made things worse, and is dropped. " } else { "" },
        testing.best.in_words()
    );
    // A small model's repair is a new draw, so one that failed says nothing of the next.
    let stuck = testing.stalls >= MOST_STALLS && Size::of(&context)? == Size::Large;
    let over = testing.best.is_green() || stuck || testing.repairs >= context.settings::<Settings>()?.repairs;
    report(&context, &project)?;
    if over {
        return Ok(project.hand_on(said)?.send_to([NONE]));
    }
    match blame(&context, &mut project).await {
        Err(error) if error.is_bad_answer() => {
            return Ok(project.hand_on(format!("{said} No fault was found: {error}"))?.send_to([NONE]));
        }
        blamed => (project.testing.blamed, project.testing.reason) = blamed?,
    }
    project.testing.repairs += 1;
    let Testing { blamed, reason, .. } = &project.testing;
    let owners =
        blamed.iter().map(|path| if project.design.test(path).is_some() { "Test Repairer" } else { "Code Repairer" });
    Ok(project.hand_on(format!("{said} To repair: {}. {reason}", blamed.join(", ")))?.send_to(owners))
}

fn report(context: &Context, project: &Project) -> Result<(), ActionError> {
    let (Testing { best, repairs, .. }, design) = (&project.testing, &project.design);
    if best.is_green() {
        let tests: Vec<&str> = design.tests.iter().map(|test| test.path.as_str()).collect();
        context.report(format!(
            "{} The team's are in {}.\nRun it from that folder with: {}",
            best.in_words(),
            tests.join(", "),
            design.commands.run
        ));
    } else {
        context.report_failure(format!("{} That is the best version seen; repairs tried: {repairs}.", best.in_words()));
    }
    documents::save(context, documents::TESTS, project).map(drop)
}

/// The files at fault, and why. The model judges between code and tests, by the requirements. A file of an existing
/// project that is blamed joins the design.
async fn blame(context: &Context, project: &mut Project) -> Result<(Vec<String>, String), ActionError> {
    let (design, testing, size) = (&project.design, &project.testing, Size::of(context)?);
    let tests = design.tests.iter().map(|test| test.path.clone());
    if !testing.best.stubs.is_empty() {
        return Ok((
            testing.best.stubs.keys().cloned().collect(),
            "Placeholders stand where the code should be.".into(),
        ));
    } else if let Some(doubt) = &testing.best.doubt {
        return Ok((tests.collect(), doubt.clone()));
    }
    let mut paths: Vec<String> = design.paths().into_iter().chain(tests).collect();
    let others = project.existing_files(context).await?;
    let named: Vec<String> = others
        .into_iter()
        .filter(|path| !paths.contains(path) && testing.best.output.contains(path))
        .take(MOST_SUSPECTS)
        .collect();
    paths.extend(named.iter().cloned());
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
    for file in shown.into_iter().filter(|file| named.contains(&file.path) && paths.contains(&file.path)) {
        let (path, purpose) = (file.path, "It was there before the change.".to_owned());
        if conventions::is_a_test_file(&path, &file.code) {
            project.design.tests.push(TestFile { path, purpose, covers: Vec::new() });
        } else {
            let source = SourceFile { path, purpose, interface: Vec::new(), depends_on: Vec::new() };
            project.old_stubs.insert(source.path.clone(), conventions::stubs(&source, &file.code).len());
            project.design.files.push(source);
        }
    }
    Ok((paths, reason))
}
