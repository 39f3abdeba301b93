//! How much sooner the company finishes than the same calls would, one after another.
//!
//! The project has 12 files of dependency depth 3, with review and a test file for each. Every call takes a second,
//! and the replies are model-written. The tests really run, so this needs `python3`.

use std::time::{Duration, Instant};

use callboard::{
    Host, Options, Reason, Runtime, Usage, company,
    model::{Completion, Listener, ModelError, ModelRequest, Provider, Reply},
};
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

const FILES: usize = 12;
/// The files at each depth.
const WIDTH: usize = 4;
const CALL: Duration = Duration::from_secs(1);

struct SlowModel;

impl Provider for SlowModel {
    fn complete<'a>(
        &'a self,
        request: &'a ModelRequest,
        _: &'a Listener,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        let reply = Reply::whole(answer(request));
        tokio::time::sleep(CALL).map(|()| Ok(Completion { reply, usage: Some(Usage::default()) })).boxed()
    }
}

fn answer(request: &ModelRequest) -> String {
    let each = |entry: &dyn Fn(usize) -> Value| (0..FILES).map(entry).collect::<Value>();
    let path = |file: usize| format!("m{file}.py");
    let file = (0..FILES).find(|file| request.system.contains(&format!("m{file}.py"))).unwrap_or(0);
    match request.system["You are ".len()..].split([',', '.']).next().unwrap_or_default() {
        "Product Manager" => json!({"title": "Chain", "goals": ["Count"], "user_stories": ["I count"], "features": [{"priority": "P0", "behaviour": "Counts"}]}),
        "Architect" => json!({
            "language": "Python", "approach": "Layers", "calls": [], "commands": {"test": "python3 -m unittest", "run": "python3 m0.py"},
            "files": each(&|file| json!({"path": path(file), "purpose": "", "interface": [], "depends_on": Vec::from_iter(file.checked_sub(WIDTH).map(path))})),
            "tests": each(&|file| json!({"path": format!("test_{}", path(file)), "purpose": "", "covers": [path(file)]})),
        }),
        "Project Manager" => json!({"tasks": each(&|file| json!({"path": path(file), "instructions": "", "also_needs": []}))}),
        "Engineer" if file < WIDTH => return "```\nDEPTH = 1\n```".into(),
        "Engineer" => return format!("```\nimport m{0}\nDEPTH = m{0}.DEPTH + 1\n```", file - WIDTH),
        "Test Writer" => {
            let check = format!("self.assertEqual(m{file}.DEPTH, {})", file / WIDTH + 1);
            return format!("```\nimport unittest, m{file}\nclass T(unittest.TestCase):\n    def test(self):\n        {check}\n```");
        }
        _ => json!({"faults": []}),
    }
    .to_string()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let runtime =
        Runtime::embedded(company::equip(Host::new()).provider("slow", SlowModel).state_folder(folder.path()))?;
    let options =
        Options { out: Some(folder.path().join("out")), model: Some("slow/model".parse()?), ..Options::default() };
    let began = Instant::now();
    let summary = runtime.run(company::team(), "Count in layers", options).await?.finish().await?;
    let (took, serial) = (began.elapsed().as_secs_f64(), summary.spend.calls as f64 * CALL.as_secs_f64());
    assert_eq!(summary.reason, Some(Reason::Idle), "{:?} {:?}", summary.detail, summary.report);
    println!(
        "{} calls in {took:.2} s, against {serial} s one after another: {:.1}x",
        summary.spend.calls,
        serial / took
    );
    Ok(())
}
