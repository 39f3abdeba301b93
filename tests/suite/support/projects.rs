//! A scripted company: small projects in three languages, each with a bug and its repair. All are model-written.

use serde_json::{Value, json};

use super::endpoint::{Answer, Call, says};

#[derive(Clone)]
pub(crate) struct Script {
    /// Each file's path, text and dependencies. The first holds the bug: `-` where `+` belongs.
    pub(crate) files: Vec<(&'static str, String, Vec<&'static str>)>,
    pub(crate) test: (&'static str, String),
    pub(crate) commands: Value,
    /// The file that is blamed for a failure, and the answers when that is repaired, of which the last repeats.
    pub(crate) blamed: &'static str,
    pub(crate) repairs: Vec<String>,
}

impl Script {
    fn new(files: &[(&'static str, &str, &[&'static str])], test: (&'static str, &str), commands: Value) -> Self {
        let files: Vec<_> =
            files.iter().map(|(path, text, needs)| (*path, (*text).to_owned(), needs.to_vec())).collect();
        Self {
            blamed: files[0].0,
            repairs: vec![files[0].1.replace("a - b", "a + b")],
            files,
            test: (test.0, test.1.into()),
            commands,
        }
    }

    pub(crate) fn python() -> Self {
        let test = "import unittest\nfrom calc.ops import add\n\nclass T(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add(1, 0), 1)\n\n    def test_sum(self):\n        self.assertEqual(add(2, 3), 5)\n";
        Self::new(
            &[
                ("calc/ops.py", "def add(a, b):\n    return a - b\n", &[]),
                ("main.py", "from calc.ops import add\n\nprint(add(20, 22))\n", &["calc/ops.py"]),
            ],
            ("test_ops.py", test),
            json!({"test": "python3 -m unittest", "run": "python3 main.py"}),
        )
    }

    pub(crate) fn rust() -> Self {
        Self::new(
            &[
                ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n", &[]),
                ("src/main.rs", "fn main() {\n    println!(\"{}\", calc::add(20, 22));\n}\n", &["src/lib.rs"]),
                ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n", &[]),
            ],
            (
                "tests/ops.rs",
                "#[test]\nfn zero() {\n    assert_eq!(calc::add(1, 0), 1);\n}\n\n#[test]\nfn sum() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n",
            ),
            json!({"build": "cargo build", "test": "cargo test", "run": "cargo run -q"}),
        )
    }

    pub(crate) fn javascript() -> Self {
        let test = "const test = require('node:test');\nconst assert = require('node:assert');\nconst { add } = require('./lib/ops');\n\ntest('zero', () => assert.equal(add(1, 0), 1));\ntest('sum', () => assert.equal(add(2, 3), 5));\n";
        Self::new(
            &[
                ("lib/ops.js", "exports.add = (a, b) => a - b;\n", &[]),
                ("main.js", "console.log(require('./lib/ops').add(20, 22));\n", &["lib/ops.js"]),
            ],
            ("ops.test.js", test),
            json!({"test": "node --test", "run": "node main.js"}),
        )
    }

    pub(crate) fn design(&self) -> Value {
        let file = |(path, _, needs): &(&str, String, Vec<&str>)| json!({"path": path, "purpose": "A part.", "interface": ["def add(a, b)"], "depends_on": needs});
        json!({
            "language": "Any", "approach": "Keep it plain.", "files": self.files.iter().map(file).collect::<Value>(),
            "tests": [{"path": self.test.0, "purpose": "Checks add.", "covers": [self.files[0].0]}],
            "calls": [{"from": "User", "to": self.files[0].0, "call": "add(20; 22)"}], "commands": self.commands,
        })
    }

    /// Answers as each of the company's roles.
    pub(crate) fn endpoint(self) -> impl Fn(&Call, usize) -> Answer + Send + Sync {
        let repairs = parking_lot::Mutex::new(0);
        let fenced = |text: &str| says(&format!("```\n{text}```"));
        move |call, _| {
            let task = |file: &(&str, String, Vec<&str>)| json!({"path": file.0, "instructions": "Write it.", "also_needs": []});
            let json = match call.role() {
                "Product Manager" if call.prompt.contains("Name the few") => {
                    json!({"read": [self.files[0].0, self.test.0]})
                }
                "Product Manager" => {
                    let features = json!([{"priority": "P1", "behaviour": "It prints."}, {"priority": "P0", "behaviour": "add(2, 3) is 5."}]);
                    json!({"title": "Adder", "goals": ["Add"], "user_stories": ["I see a sum"], "features": features, "headings": {"goals": "Ziele"}})
                }
                "Architect" => self.design(),
                "Project Manager" => json!({"tasks": self.files.iter().map(task).collect::<Value>()}),
                "Engineer" => {
                    return fenced(
                        &self
                            .files
                            .iter()
                            .find(|file| call.prompt.contains(&format!("The file is {}.", file.0)))
                            .unwrap()
                            .1,
                    );
                }
                "Test Writer" => return fenced(&self.test.1),
                "Reviewer" => json!({"faults": []}),
                "Tester" => json!({"reason": "By the requirements.", "faulty_files": [self.blamed]}),
                _ => {
                    let mut made = repairs.lock();
                    *made += 1;
                    return fenced(&self.repairs[(*made - 1).min(self.repairs.len() - 1)]);
                }
            };
            says(&json.to_string())
        }
    }
}
