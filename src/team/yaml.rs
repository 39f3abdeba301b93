//! Team files and settings. The only module that knows the YAML parser.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Error, Spanned};

use serde_json::{Value, json};

use super::{
    Action, Problem, Problems, Severity, Team,
    problem::{Place, Step, hint_or},
};
use crate::{
    message::{ALL, USER_REQUIREMENT},
    text::excerpt,
};

/// A team, with the text that it was read from so that a problem can be shown on its line.
#[derive(Clone, Debug)]
pub struct TeamFile {
    /// The team that the file describes.
    pub team: Team,
    source: Source,
}

#[derive(Clone, Debug)]
struct Source {
    name: String,
    text: String,
}

impl TeamFile {
    /// The largest team file, in bytes.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Reads YAML, or JSON, in UTF-8 or in UTF-16 with a byte order mark. `name` is for messages.
    ///
    /// # Errors
    /// When the file is empty, too large, not YAML, or has a key or value that a team does not. The wiring, the
    /// templates and the schemas are checked when the team runs, or by [`Host::check`](crate::Host::check).
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Problems> {
        let (text, _, garbled) = encoding_rs::UTF_8.decode(bytes);
        let source = Source { name: name.to_owned(), text: text.into_owned() };
        let blank = |line: &str| line.trim().is_empty() || line.trim() == "---" || line.trim_start().starts_with('#');
        if bytes.len() > Self::MAX_BYTES {
            Err(source.refusal(None, format!("the team file is larger than {} MiB", Self::MAX_BYTES >> 20)))
        } else if garbled {
            let line = source.text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            Err(source.refusal(line.map(|index| index + 1), "this is not UTF-8; save the file as UTF-8".into()))
        } else if source.text.lines().all(blank) {
            Err(source.refusal(None, "the team file is empty".into()))
        } else {
            match source.parse::<Team>() {
                Ok(team) => Ok(Self { team: team.with_referee(), source }),
                Err(error) => Err(source.refusal(error.location().map(|at| at.line() as usize), describe(&error))),
            }
        }
    }

    /// Gives each problem of this file's team its line.
    #[must_use]
    pub fn locate(&self, mut problems: Problems) -> Problems {
        if problems.0.is_empty() {
            return problems;
        }
        let outline = self.source.parse::<Spanned<Outline>>().ok();
        let lines: Vec<&str> = self.source.text.lines().collect();
        for problem in &mut problems.0 {
            let line = outline.as_ref().map(|outline| line_of(problem, outline, &lines));
            problem.place = Some(self.source.place(line, &lines));
        }
        problems
    }
}

impl Team {
    /// The team as a file that [`TeamFile::parse`] reads back, without the keys that have their defaults.
    #[must_use]
    pub fn to_yaml(&self) -> String {
        fn prune(fields: &mut Value) {
            let usual = json!({ "watch": [USER_REQUIREMENT], "react": "react", "send_to": [ALL] });
            fields
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|key, value| !value.is_null() && usual[key] != *value));
        }
        let roles = self.roles.iter().filter(|role| !role.actions.iter().any(Action::is_referee)).cloned().collect();
        let mut team = json!(Self { roles, ..self.clone() });
        team.get_mut("prices")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|prices| prices.values_mut())
            .for_each(prune);
        for role in team["roles"].as_array_mut().into_iter().flatten() {
            prune(role);
            role["actions"].as_array_mut().into_iter().flatten().for_each(prune);
        }
        serde_saphyr::to_string(&team).expect("JSON is YAML")
    }
}

/// Reads the user's settings, or gives `None` if they are empty. An error quotes no line, since one may hold a key.
pub(crate) fn parse_settings<T: DeserializeOwned>(text: &str) -> Result<Option<T>, String> {
    let parsed = Source { name: String::new(), text: text.into() }.parse();
    parsed.map_err(|error| format!("line {}: {}", error.location().map_or(1, |at| at.line()), describe(&error)))
}

impl Source {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let options = serde_saphyr::options! {
            // `no` and `y` are words and property names far more often than they are truth values.
            strict_booleans: true,
            with_snippet: false,
            budget: serde_saphyr::budget! { max_merge_keys: 100_000, max_aliases: 100_000, enforce_alias_anchor_ratio: false },
        };
        serde_saphyr::from_str_with_options(&self.text, options)
    }

    fn place(&self, line: Option<usize>, lines: &[&str]) -> Place {
        let line = line.and_then(|number| Some((number, excerpt(lines.get(number.checked_sub(1)?)?.trim(), 160))));
        Place { file: self.name.clone(), line }
    }

    fn refusal(&self, line: Option<usize>, message: String) -> Problems {
        let place = self.place(line, &self.text.lines().collect::<Vec<_>>());
        let message = match &place.line {
            Some((_, text)) if text.contains(":\u{a0}") => {
                format!("{message}; a no-break space follows the `:`, so type a plain one")
            }
            Some((_, text)) if text.starts_with("```") => "the Markdown fence around the team must be removed".into(),
            _ => message,
        };
        Problems(vec![Problem { place: Some(place), ..Problem::new(Severity::Error, Vec::new(), message) }])
    }
}

fn describe(error: &Error) -> String {
    let choose = |kind: &str, word: &str, expected: &[&str]| {
        let hint = hint_or(word, expected.iter().copied(), &format!("; expected one of {}", expected.join(", ")));
        format!("unknown {kind} `{}`{hint}", excerpt(word, 80))
    };
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => choose("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => choose("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::Unexpected { expected, .. } if expected.contains("string") => {
            "expected text, and found a list or a mapping; put a value in quotes if it starts with `{` or `[`".into()
        }
        Error::InvalidScalar { .. } => "expected a plain number in range, with no quotes, sign or unit".into(),
        other if other.to_string().contains("mapping values are not allowed") => {
            "a value that holds `: ` needs quotes around it, or a line is indented wrongly".into()
        }
        Error::Unexpected { expected, .. } if expected.contains("sequence") => {
            "expected a list, such as [one, two]".into()
        }
        Error::Budget { breach, .. } => {
            format!("the file is too deep or too large once its aliases are expanded ({breach:?})")
        }
        other => excerpt(&other.render_with_formatter(&serde_saphyr::UserMessageFormatter), 400),
    }
}

/// The line of the value that a problem is about, or of the nearest one around it that the file spells out.
fn line_of(problem: &Problem, outline: &Spanned<Outline>, lines: &[&str]) -> usize {
    let mut node = outline;
    for step in &problem.path {
        let child = match (&node.value, step) {
            (Outline::Map(entries), Step::Key(key)) => {
                entries.iter().find(|entry| entry.0 == *key).map(|entry| &entry.1)
            }
            (Outline::List(items), Step::Index(index)) => items.get(*index),
            _ => None,
        };
        let Some(child) = child else { break };
        node = child;
    }
    let line = node.defined.line() as usize;
    let opens_block = |line: usize| {
        let text = line.checked_sub(1).and_then(|index| lines.get(index)).copied().unwrap_or_default();
        text.split(" #").next().unwrap_or_default().trim_end().trim_end_matches(['-', '+']).ends_with('|')
    };
    match node.value {
        Outline::Scalar if opens_block(line) => line + problem.line_in_value,
        Outline::Scalar if opens_block(line.saturating_sub(1)) => line + problem.line_in_value - 1,
        _ => line,
    }
}

/// The structure of a YAML document, without its values.
enum Outline {
    Scalar,
    List(Vec<Spanned<Outline>>),
    Map(Vec<(String, Spanned<Outline>)>),
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

macro_rules! scalars {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Outline, E> {
            Ok(Outline::Scalar)
        })*
    };
}

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML")
    }

    scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Outline, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Outline::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Outline, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Outline::Map)
    }
}
