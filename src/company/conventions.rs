//! What the company knows of languages and test runners. It is all data, in `conventions.json`.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::design::SourceFile;

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Regex::new(&format!("(?m){source}")).map(Self)
    }
}

impl Pattern {
    fn count(&self, text: &str) -> usize {
        self.0.find_iter(text).count()
    }

    /// The sum of the numbers that it captures, where a match with none counts as one.
    fn sum(&self, text: &str) -> u32 {
        self.0
            .captures_iter(text)
            .map(|found| found.get(1).and_then(|number| number.as_str().parse().ok()).unwrap_or(1))
            .fold(0, u32::saturating_add)
    }
}

/// How one family of test runners sums up.
#[derive(Deserialize)]
struct Summary {
    /// The tests that passed, or with `includes_failed` all of them.
    counted: Pattern,
    failed: Pattern,
    includes_failed: Option<Pattern>,
}

#[derive(Deserialize)]
struct Conventions {
    summaries: Vec<Summary>,
    assertion: Pattern,
    idle_assertion: Pattern,
    skip: Pattern,
    /// A way for a test to end before its assertions, or to swallow them.
    escape: Pattern,
    test: Pattern,
    /// The path of a file that serves tests and holds none.
    helper: Pattern,
    /// The path of a file in a language whose tests `test` finds.
    declares_tests: Pattern,
    /// A path with a word that says so.
    names_tests: Pattern,
    stub: Pattern,
    /// A file that declares abstract methods has empty bodies on purpose.
    abstract_code: Pattern,
    prose: Pattern,
    definition: Pattern,
}

static KNOWN: LazyLock<Conventions> =
    LazyLock::new(|| serde_json::from_str(include_str!("conventions.json")).expect("the conventions are valid"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) passed: u32,
    pub(super) failed: u32,
}

impl Counts {
    pub(super) fn run(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }
}

/// How many tests a runner's output says were run. Skipped ones were not.
pub(super) fn counts(output: &str) -> Counts {
    let read = |summary: &Summary| {
        let (counted, failed) = (summary.counted.sum(output), summary.failed.sum(output));
        let Some(skipped) = &summary.includes_failed else {
            return (counted > 0 || failed > 0).then_some(Counts { passed: counted, failed });
        };
        // One test can fail several times, once for each of its parts.
        let run = counted.saturating_sub(skipped.sum(output));
        (counted > 0).then(|| Counts { passed: run.saturating_sub(failed), failed: failed.min(run) })
    };
    KNOWN.summaries.iter().find_map(read).unwrap_or_default()
}

pub(super) fn is_prose(path: &str) -> bool {
    KNOWN.prose.0.is_match(path)
}

pub(super) fn is_helper(path: &str) -> bool {
    KNOWN.helper.0.is_match(path)
}

/// The placeholders in a source file. A function that does nothing is one only if the interface promises it.
pub(super) fn stubs(file: &SourceFile, code: &str) -> Vec<String> {
    let promised = |name: &str| file.interface.iter().any(|line| line.contains(&format!("{name}(")));
    let deliberate = |found: &regex::Captures<'_>| {
        found.name("name").is_some_and(|name| !promised(name.as_str()))
            || (found.name("empty").is_some() && KNOWN.abstract_code.0.is_match(code))
    };
    let found = KNOWN.stub.0.captures_iter(code).filter(|found| !is_prose(&file.path) && !deliberate(found));
    found.map(|found| found[0].trim().to_owned()).collect()
}

/// How many tests a file declares and does not skip.
pub(super) fn tests_in(code: &str) -> usize {
    KNOWN.test.count(code).saturating_sub(KNOWN.skip.count(code))
}

/// Whether the file's language has its tests in files of their own, where [`tests_in`] finds them.
pub(super) fn declares_tests(path: &str) -> bool {
    KNOWN.declares_tests.0.is_match(path)
}

/// A Rust file may hold its own tests, and still be code.
pub(super) fn is_a_test_file(path: &str, code: &str) -> bool {
    tests_in(code) > 0 && (declares_tests(path) || KNOWN.names_tests.0.is_match(path))
}

pub(super) fn assertions(code: &str) -> usize {
    KNOWN.assertion.count(code).saturating_sub(KNOWN.idle_assertion.count(code))
}

/// Whether `code` checks at least as much as its version `before`, if that held tests.
pub(super) fn no_weaker(code: &str, before: &str) -> Result<(), String> {
    match (assertions(code), assertions(before)) {
        _ if KNOWN.test.count(before) == 0 => Ok(()),
        (now, then) if now < then => {
            Err(format!("it has {now} assertions where there were {then}; correct tests, and remove none"))
        }
        _ if KNOWN.skip.count(code) > KNOWN.skip.count(before) || tests_in(code) < tests_in(before) => {
            Err("it skips or drops a test".into())
        }
        _ => Ok(()),
    }
}

/// The same for a repair, which has no reason to add a way out of a test.
pub(super) fn no_escape(code: &str, before: &str) -> Result<(), String> {
    if KNOWN.escape.count(code) > KNOWN.escape.count(before) {
        Err("it lets a test end early, or swallows its failure".into())
    } else {
        Ok(())
    }
}

/// How the definition of the function in an interface's line begins, up to its bracket.
pub(super) fn definition(interface: &str) -> Option<&str> {
    KNOWN.definition.0.find(interface).map(|found| found.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_summary_is_read() {
        for (output, passed, failed) in [
            ("Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)", 2, 2),
            ("Ran 1 test in 0.001s\n\nFAILED (failures=3)", 0, 1),
            ("Ran 0 tests in 0.000s\n\nOK", 0, 0),
            ("==== 1 failed, 3 passed, 1 skipped in 0.02s ====", 3, 1),
            (
                "test result: ok. 2 passed; 0 failed; 1 ignored\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
                3,
                1,
            ),
            ("# tests 4\n# pass 3\n# fail 1\n", 3, 1),
            ("ℹ pass 0\nℹ fail 2\n", 0, 2),
            ("Test Suites: 1 passed, 1 total\nTests:       1 failed, 4 passed, 5 total", 4, 1),
            ("--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)", 1, 1),
            ("All is well", 0, 0),
        ] {
            assert_eq!(counts(output), Counts { passed, failed }, "{output}");
        }
    }

    #[test]
    fn stubs_are_found_and_honest_code_is_left_alone() {
        let file = SourceFile {
            path: "a.py".into(),
            purpose: String::new(),
            interface: vec!["def f(x)".into()],
            depends_on: Vec::new(),
        };
        for code in [
            "def f(x):\n    '''Doc.'''\n    pass\n",
            "fn f() { todo!() }",
            "// TODO: implement\n",
            "throw new Error('Not implemented')",
        ] {
            assert_eq!(stubs(&file, code).len(), 1, "{code}");
        }
        for code in
            ["def quiet(self):\n    pass\n", "# TODO list storage\n", "@abstractmethod\ndef f(self):\n    pass\n"]
        {
            assert_eq!(stubs(&file, code), [""; 0], "{code}");
        }
    }

    #[test]
    fn a_file_with_tests_in_it_is_code_unless_its_language_or_its_name_says_otherwise() {
        for path in
            ["tests/a.rs", "src/tests.rs", "src/sum_test.rs", "src/SumTest.java", "src/TestSum.java", "latest.py"]
        {
            assert!(is_a_test_file(path, "#[test]"), "{path}");
        }
        for path in ["src/latest.rs", "src/contest/mod.rs", "src/testimony.rs", "src/Attestation.java"] {
            assert!(!is_a_test_file(path, "#[test]"), "{path}");
        }
    }

    #[test]
    fn a_test_file_may_be_corrected_and_not_gutted() {
        let before =
            "import assert from 'node:assert';\ntest('a', () => assert.equal(f(1), 2));\nassert.equal(f(2), 5);";
        assert_eq!(no_weaker(&before.replace('5', "4"), before), Ok(()));
        for last in [
            "",
            "// assert.equal(f(2), 5);",
            "assert.ok(true);",
            "assert.equal(5, 5);",
            "test.skip('x', () => assert.equal(f(2), 5));",
        ] {
            assert!(no_weaker(&before.replace("assert.equal(f(2), 5);", last), before).is_err(), "{last}");
        }
    }
}
