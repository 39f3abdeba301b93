use std::fmt;

/// Whether a problem keeps a team from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The team is refused.
    Error,
    /// The team runs, but probably not as was meant.
    Warning,
}

/// One step from the top of a team towards one of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Key(&'static str),
    Index(usize),
}

/// A place in a team file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) file: String,
    /// The line's number, from 1, and its text.
    pub(super) line: Option<(usize, String)>,
}

/// A mistake in a team, or something that looks like one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Whether the team is refused for it.
    pub severity: Severity,
    /// What is wrong, with the role and action that it is in.
    pub message: String,
    pub(super) path: Vec<Step>,
    /// For a value of several lines, the line in it, from 1.
    pub(super) line_in_value: usize,
    pub(super) place: Option<Place>,
}

impl Problem {
    pub(super) fn new(severity: Severity, path: Vec<Step>, message: String) -> Self {
        Self { severity, message, path, line_in_value: 1, place: None }
    }

    /// The line of the team file that it is on, from 1.
    #[must_use]
    pub fn line(&self) -> Option<usize> {
        Some(self.place.as_ref()?.line.as_ref()?.0)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        write!(f, "{severity}: {}", self.message)?;
        match &self.place {
            Some(Place { file, line: Some((number, text)) }) => write!(f, "\n  --> {file}:{number}\n   | {text}"),
            Some(Place { file, line: None }) => write!(f, "\n  --> {file}"),
            None => Ok(()),
        }
    }
}

/// All that is wrong with a team, errors first.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    const SHOWN: usize = 20;

    /// Whether the team is refused.
    #[must_use]
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|problem| problem.severity == Severity::Error)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<String> = self.0.iter().take(Self::SHOWN).map(Problem::to_string).collect();
        f.write_str(&shown.join("\n"))?;
        match self.0.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

/// "; did you mean …?" for the nearest of `known`, or nothing if none is near.
#[must_use]
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = crate::text::excerpt(word, 100).to_lowercase();
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&word, &known.to_lowercase());
    let ranked = known.into_iter().map(|known| (likeness(known), known)).filter(|(likeness, _)| *likeness >= 0.55);
    let nearest = ranked.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
    nearest.map(|(_, known)| format!("; did you mean `{known}`?")).unwrap_or_default()
}

/// The same, or `otherwise` if none is near.
pub(super) fn hint_or<'a>(word: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    Some(did_you_mean(word, known)).filter(|hint| !hint.is_empty()).unwrap_or_else(|| otherwise.into())
}
