//! The subject hierarchy. `proto/README.md` lists it.

use std::fmt::{self, Write};

use super::{RunId, WorkerId};
use crate::{
    message::{ALL, NONE},
    team::Route,
};

/// Every run's pulses.
pub(crate) const PULSES: &str = "callboard.pulse.*";
pub(crate) const CENSUS: &str = "callboard.census";
pub(crate) const PRESENCE: &str = "callboard.presence";
pub(crate) const ROLL_CALL: &str = "callboard.roll-call";

/// A subject must fit a server's control line of 4 KiB, so a longer name is cut and ends in its hash.
const MAX_TOKEN: usize = 256;

/// A subject that nobody else listens to.
pub(crate) fn echo() -> String {
    format!("callboard.echo.{}", RunId::generate())
}

/// The subjects of one run.
#[derive(Clone, Debug)]
pub(crate) struct Subjects {
    run: String,
}

impl Subjects {
    pub(crate) fn of(run: RunId) -> Self {
        Self { run: run.to_string() }
    }

    pub(crate) fn pulse(&self) -> String {
        format!("callboard.pulse.{}", self.run)
    }

    pub(crate) fn log(&self) -> String {
        self.under(format_args!("log"))
    }

    /// For what is told to whoever follows the run, and not journalled. `*` is every kind.
    pub(crate) fn live(&self, kind: &str) -> String {
        self.under(format_args!("live.{kind}"))
    }

    pub(crate) fn coordinator(&self) -> String {
        self.under(format_args!("coordinator"))
    }

    pub(crate) fn worker(&self, worker: WorkerId) -> String {
        self.under(format_args!("worker.{:x}", worker.0))
    }

    /// Where the copy of a message for one of its addresses is published.
    pub(crate) fn mail(&self, address: &str, cause: &str) -> String {
        match address {
            ALL => self.under(format_args!("env.all.{}", Token(cause))),
            NONE => self.under(format_args!("env.none.{}", Token(cause))),
            _ => self.under(format_args!("env.to.{}.{}", Token(address), Token(cause))),
        }
    }

    /// What a role subscribes to for one of its routes.
    pub(crate) fn route(&self, route: &Route) -> String {
        match route {
            Route::All { cause } => self.mail(ALL, cause),
            Route::To { address, cause } => self.mail(address, cause),
            Route::Named(name) => self.under(format_args!("env.to.{}.*", Token(name))),
        }
    }

    fn under(&self, rest: fmt::Arguments<'_>) -> String {
        let mut subject = String::with_capacity(96);
        subject.extend(["callboard.", &self.run, "."]);
        subject.write_fmt(rest).expect("a String takes any write");
        subject
    }
}

/// A name as one token: letters, digits, `_` and `-` stand for themselves, and other bytes are percent-encoded.
struct Token<'a>(&'a str);

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kept, cut) = self.0.split_at(self.0.floor_char_boundary(MAX_TOKEN));
        let is_escaped = |character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-');
        for run in kept.split_inclusive(is_escaped) {
            let plain = run.trim_end_matches(is_escaped);
            f.write_str(plain)?;
            run[plain.len()..].bytes().try_for_each(|byte| write!(f, "%{byte:02X}"))?;
        }
        if cut.is_empty() { Ok(()) } else { write!(f, "~{}", blake3::hash(self.0.as_bytes())) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_stay_readable_where_they_can() {
        assert_eq!(
            ["Write_PRD-2", "张三", "Dr. A>*%"].map(|name| Token(name).to_string()),
            ["Write_PRD-2", "张三", "Dr%2E%20A%3E%2A%25"]
        );
        assert!(Token(&".".repeat(9_000)).to_string().len() < 1_000);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn distinct_names_are_distinct_single_tokens(a in "[a.% 2E*>\n~]{1,4}", b in "[a.% 2E*>\n~]{1,4}") {
            let (left, right) = (Token(&a).to_string(), Token(&b).to_string());
            prop_assert_eq!(left == right, a == b);
            prop_assert!(!left.contains(['.', '*', '>', ' ', '\n']));
        }
    }
}
