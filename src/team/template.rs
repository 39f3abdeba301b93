//! Jinja templates and expressions, within limits of time and size.

use std::io;

use foldhash::HashMap;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value, machinery, value::Rest};

use super::{Team, Variables, did_you_mean, variables};
use crate::{message::MAX_TEXT, text::excerpt};

/// Steps for one rendering: enough to print a history of a million messages. Making 64 bytes of text is a step too.
const FUEL: u64 = 20_000_000;
/// The most items in a `for_each`.
const MAX_ITEMS: usize = 1_000_000;

/// A mistake in a template.
#[derive(Clone, Debug)]
pub(super) struct Flaw {
    pub(super) line: usize,
    pub(super) message: String,
}

/// A team's templates, compiled once each.
#[derive(Debug)]
pub(crate) struct Templates {
    environment: Environment<'static>,
    /// Each of them, and whether it reads the history.
    own: HashMap<String, bool>,
}

impl Default for Templates {
    fn default() -> Self {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        // Printing a value that is not there is an error; testing for it is not.
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_fuel(Some(FUEL));
        environment.set_debug(true);
        // What Jinja has in Python: filters such as `truncate`, and methods such as `upper()`.
        minijinja_contrib::add_to_environment(&mut environment);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        for (filter, field) in [("caused_by", "cause_by"), ("sent_by", "sent_from")] {
            environment.add_filter(filter, move |messages: Value, names: Rest<Value>| {
                let is_named = |message: &Value| message.get_attr(field).is_ok_and(|name| names.contains(&name));
                Ok(messages.try_iter()?.filter(is_named).collect::<Value>())
            });
        }
        environment.add_filter("code", crate::answer::code_in);
        environment.add_filter("recent", |messages: Value, count: usize| {
            let all: Vec<Value> = messages.try_iter()?.collect();
            Ok(Value::from(all[all.len().saturating_sub(count)..].to_vec()))
        });
        Self { environment, own: HashMap::default() }
    }
}

impl Templates {
    pub(crate) fn of(team: &Team) -> Self {
        let mut templates = Self::default();
        for (_, source) in team.roles.iter().flat_map(|role| &role.actions).flat_map(super::Action::templates) {
            if !templates.own.contains_key(source) {
                templates.own.insert(source.to_owned(), templates.reads_history(source));
                // One that does not compile fails with the same error when it is rendered.
                let _ = templates.environment.add_template_owned(source.to_owned(), source.to_owned());
            }
        }
        templates
    }

    pub(crate) fn render(&self, source: &str, variables: Variables) -> Result<String, String> {
        let mut text = Capped(Vec::new());
        let template = self.environment.get_template(source).or_else(|_| self.environment.template_from_str(source));
        template
            .and_then(|template| template.render_captured_to(Value::from_object(variables), &mut text).map(drop))
            .map_err(|error| describe(&error, source))?;
        String::from_utf8(text.0).map_err(|error| error.to_string())
    }

    pub(crate) fn reads_history(&self, source: &str) -> bool {
        let reads = |template: minijinja::Template<'_, '_>| template.undeclared_variables(false).contains("history");
        source.contains("history")
            && self
                .own
                .get(source)
                .copied()
                .unwrap_or_else(|| self.environment.template_from_str(source).is_ok_and(reads))
    }

    /// Compiles an expression, for evaluating many times.
    pub(crate) fn expression(
        &self,
        source: &str,
    ) -> Result<impl Fn(Variables) -> Result<serde_json::Value, String>, String> {
        let expression =
            self.environment.compile_expression_owned(source.to_owned()).map_err(|error| describe(&error, source))?;
        Ok(move |variables| {
            let value = expression.eval(Value::from_object(variables)).map_err(|error| describe(&error, source))?;
            if value.as_str().is_none() && value.len().is_some_and(|items| items > MAX_ITEMS) {
                return Err(format!("it gives more than {MAX_ITEMS} items"));
            }
            serde_json::to_value(value).map_err(|error| error.to_string())
        })
    }

    /// The first mistake that shows without rendering. An `open` template may use variables beyond the usual ones.
    pub(super) fn flaw(&self, source: &str, open: bool) -> Option<Flaw> {
        let flaw_of =
            |error: minijinja::Error| Flaw { line: error.line().unwrap_or(1), message: describe(&error, source) };
        let template = match self.environment.template_from_str(source) {
            Ok(template) => template,
            Err(error) => return Some(flaw_of(error)),
        };
        let instructions = &machinery::get_compiled_template(&template).instructions;
        let unknown_function =
            (0..).map_while(|index| Some((index, instructions.get(index)?))).find_map(|(index, instruction)| {
                let (kind, name, probe) = match instruction {
                    machinery::Instruction::ApplyFilter(name, ..) => ("filter", name, format!("0 | {name}")),
                    machinery::Instruction::PerformTest(name, ..) => ("test", name, format!("0 is {name}")),
                    _ => return None,
                };
                let error = self.environment.compile_expression_owned(probe).and_then(|probe| probe.eval(())).err()?;
                matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest).then(|| Flaw {
                    line: instructions.get_line(index).unwrap_or(1),
                    message: format!("there is no {kind} `{name}`"),
                })
            });
        let known = || variables::NAMES.iter().copied().chain(self.environment.globals().map(|(name, _)| name));
        let unknown_variable = || {
            let undeclared = template.undeclared_variables(false).into_iter();
            let name = undeclared.filter(|name| !open && !known().any(|known| known == name)).min()?;
            let line = source.lines().position(|line| line.contains(&name)).map_or(1, |index| index + 1);
            Some(Flaw { line, message: format!("there is no variable `{name}`{}", did_you_mean(&name, known())) })
        };
        unknown_function.or_else(unknown_variable)
    }

    pub(super) fn expression_flaw(&self, source: &str) -> Option<Flaw> {
        match self.expression(source) {
            Ok(_) => self.flaw(&format!("{{{{ {source} }}}}"), false),
            Err(message) => Some(Flaw { line: 1, message }),
        }
    }
}

fn describe(error: &minijinja::Error, source: &str) -> String {
    let what = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => return format!("it takes more than {FUEL} steps"),
        (ErrorKind::WriteFailure, _) => return format!("it gives more than {} MiB of text", MAX_TEXT >> 20),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    match error.line().and_then(|line| source.lines().nth(line.checked_sub(1)?)) {
        Some(line) => format!("{what} (in `{}`)", excerpt(line.trim(), 120)),
        None => what,
    }
}

struct Capped(Vec<u8>);

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
