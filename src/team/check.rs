//! Finds the mistakes in a team before anything is spent on it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Action, Memory, ModelName, Problem, Problems, React, Role, Severity, Team, did_you_mean, doubts,
    problem::{
        Step::{self, Index, Key},
        hint_or,
    },
    reach,
    template::{Flaw, Templates},
    tools,
};
use crate::{
    answer::Schema,
    budget::PriceList,
    message::{ALL, NONE, PLAN, SELF, SUMMARY, USER_REQUIREMENT, WORLD_CALL},
};

/// Suggesting a name takes a pass over all the others, so the search ends once this many mistakes are in hand.
const ENOUGH: usize = 100;

/// What the host can supply to a team, and how bad it is to name anything else: workers elsewhere may know more.
#[derive(Debug)]
pub(crate) struct Known<'a> {
    pub(crate) providers: (Vec<&'a str>, Severity),
    pub(crate) code: (Vec<&'a str>, Severity),
    /// Beside the built-in ones, with the MCP servers.
    pub(crate) tools: (Vec<tools::HostTool<'a>>, Severity),
    pub(crate) worlds: (Vec<&'a str>, Severity),
}

/// A role or one of its actions, as the subject of a problem.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) role: (usize, &'a Role),
    pub(super) action: Option<(usize, &'a Action)>,
}

impl Subject<'_> {
    pub(super) fn problem(self, severity: Severity, steps: &[Step], message: &str) -> Problem {
        let (seat, role) = self.role;
        let mut path = vec![Key("roles"), Index(seat)];
        let mut subject = format!("role `{}`", role.name);
        if let Some((index, action)) = self.action {
            path.extend([Key("actions"), Index(index)]);
            subject = format!("{subject}, action `{}`", action.name);
        }
        path.extend(steps);
        Problem::new(severity, path, format!("{subject}: {message}"))
    }
}

struct Checker<'a> {
    known: &'a Known<'a>,
    causes: BTreeSet<&'a str>,
    addresses: BTreeSet<&'a str>,
    templates: Templates,
    /// Large teams repeat a few templates many times.
    flaws: HashMap<(&'a str, bool), Option<Flaw>>,
    problems: Vec<Problem>,
}

impl Team {
    pub(crate) fn can_approve(&self, name: &str) -> bool {
        self.roles
            .iter()
            .any(|role| (name == PLAN && role.plans()) || role.actions.iter().any(|action| action.name == name))
    }

    pub(crate) fn problems(&self, known: &Known<'_>) -> Problems {
        let actions = self.roles.iter().flat_map(|role| &role.actions);
        let addresses = self.roles.iter().flat_map(Role::all_addresses).map(|address| &**address);
        let mut checker = Checker {
            known,
            causes: actions.map(|action| &*action.name).chain([USER_REQUIREMENT]).collect(),
            addresses: addresses.chain([ALL, SELF, NONE]).collect(),
            templates: Templates::default(),
            flaws: HashMap::new(),
            problems: Vec::new(),
        };
        checker.team(self);
        let mut problems = Problems(checker.problems);
        if !problems.has_errors() {
            problems.0.extend(reach::warnings(self));
        }
        problems.0.sort_by_key(|problem| problem.severity);
        problems
    }
}

impl<'a> Checker<'a> {
    fn error(&mut self, subject: Subject<'_>, steps: &[Step], message: &str) {
        self.problems.push(subject.problem(Severity::Error, steps, message));
    }

    fn warn(&mut self, subject: Subject<'_>, doubts: doubts::Doubts) {
        self.problems
            .extend(doubts.into_iter().map(|(key, doubt)| subject.problem(Severity::Warning, &[Key(key)], &doubt)));
    }

    fn team(&mut self, team: &'a Team) {
        if team.roles.is_empty() {
            self.problems.push(Problem::new(Severity::Error, vec![Key("roles")], "the team has no roles".into()));
        }
        if let Some(message) = self.unknown_provider(team.model.as_ref()) {
            self.problems.push(Problem::new(self.known.providers.1, vec![Key("model")], message));
        }
        self.world(team);
        for (index, action) in team.approve.iter().enumerate().filter(|(_, action)| !team.can_approve(action)) {
            let message = format!(
                "no action is named `{action}`, so it cannot be approved{}",
                did_you_mean(action, self.causes.iter().copied())
            );
            self.problems.push(Problem::new(Severity::Error, vec![Key("approve"), Index(index)], message));
        }
        let models = team.models();
        for message in
            team.fallbacks.values().flatten().filter_map(|model| self.unknown_provider(Some(model))).collect::<Vec<_>>()
        {
            self.problems.push(Problem::new(self.known.providers.1, vec![Key("fallbacks")], message));
        }
        let (limited, backed) = (team.rate_limits.keys(), team.fallbacks.keys());
        let named = limited.map(|model| ("rate_limits", model)).chain(backed.map(|model| ("fallbacks", model)));
        // A team may describe models that only `--model` would bring in, so these are doubted only where they look misspelt.
        let is_misspelt = |model: &ModelName| {
            models.iter().any(|used| strsim::damerau_levenshtein(used, model) <= 2)
                && !PriceList::built_in().models.contains_key(&**model)
        };
        let described = team
            .prices
            .keys()
            .map(|model| ("prices", model))
            .chain(team.windows.keys().map(|model| ("windows", model)));
        let named = named.chain(described.filter(|(_, model)| !models.contains(model) && is_misspelt(model)));
        for (key, model) in named.filter(|(_, model)| !models.contains(model) && !team.lacks_model()) {
            let hint = did_you_mean(model, models.iter().map(|model| &***model));
            let message = format!("`{key}` names `{model}`, which no role uses{hint}");
            self.problems.push(Problem::new(Severity::Warning, vec![Key(key)], message));
        }
        let mut names = HashSet::new();
        for role in team.roles.iter().enumerate() {
            let subject = Subject { role, action: None };
            if !names.insert(&role.1.name) {
                self.error(subject, &[Key("name")], "an earlier role has the same name; roles can share a `profile`");
            }
            self.role(subject);
            if self.problems.len() >= ENOUGH && self.problems.iter().any(|found| found.severity == Severity::Error) {
                break;
            }
        }
    }

    fn world(&mut self, team: &Team) {
        let (known, severity) = &self.known.worlds;
        let unknown = team.world.as_ref().filter(|world| !known.contains(&&*world.name)).map(|world| {
            let hint = hint_or(&world.name, known.iter().copied(), "; name the worlds' programs with --world-config");
            (*severity, format!("there is no world `{}`{hint}", world.name))
        });
        let flaws = unknown.into_iter().chain(team.world_flaw().map(|flaw| (Severity::Error, flaw)));
        self.problems.extend(flaws.map(|(severity, message)| Problem::new(severity, vec![Key("world")], message)));
    }

    fn role(&mut self, subject: Subject<'a>) {
        let role = subject.role.1;
        if role.name.trim().is_empty() {
            self.error(subject, &[Key("name")], "the name is empty");
        }
        if let Some(reserved) = role.all_addresses().find(|address| [ALL, SELF, NONE].contains(&&***address)) {
            self.error(subject, &[], &format!("`{reserved}` has a meaning of its own, and cannot be a role's address"));
        }
        if role.actions.is_empty() {
            self.error(subject, &[Key("actions")], "it has no actions");
        }
        if role.max_react_loop.is_some_and(|most| most.get() > 1) && !role.chooses() {
            let why = match role.react {
                React::ByOrder => "`by_order` runs each action once",
                React::PlanAndAct => "the plan says which actions run",
                React::React => "one action runs once",
            };
            let message = format!("`max_react_loop` has no effect: {why}");
            self.problems.push(subject.problem(Severity::Warning, &[Key("max_react_loop")], &message));
        }
        for (index, cause) in role.watch.iter().enumerate() {
            if !self.causes.contains(&**cause) {
                let hint = match did_you_mean(cause, self.causes.iter().copied()) {
                    _ if self.addresses.contains(&**cause) => "; `watch` takes actions, not roles".into(),
                    _ if cause.contains(',') => "; a list goes in brackets".into(),
                    hint => hint,
                };
                self.error(subject, &[Key("watch"), Index(index)], &format!("no action is named `{cause}`{hint}"));
            }
        }
        self.model(subject, role.model.as_ref());
        self.model(subject, role.memory.as_ref().map(|memory| &memory.model));
        if let Some(flaw) = role.memory.as_ref().and_then(Memory::flaw) {
            self.error(subject, &[Key("memory")], flaw);
        }
        self.warn(subject, doubts::about_role(role));
        let mut names = HashSet::new();
        for action in role.actions.iter().enumerate() {
            let subject = Subject { action: Some(action), ..subject };
            if !names.insert(&action.1.name) {
                self.error(subject, &[Key("name")], "an earlier action of this role has the same name");
            }
            self.keys(subject, action.1);
            self.values(subject, action.1);
            for (key, severity, message) in tools::flaws(role, action.1, self.known) {
                self.problems.push(subject.problem(severity, &[Key(key)], &message));
            }
            self.warn(subject, doubts::about_action(action.1));
        }
    }

    /// Keys that need or exclude each other.
    fn keys(&mut self, subject: Subject<'_>, action: &Action) {
        let (code, each, command) = (action.uses.is_some(), action.for_each.is_some(), action.run.is_some());
        let kinds = [code || action.prompt.is_some(), action.reply.is_some(), command, action.human.is_some()]
            .into_iter()
            .filter(|kind| *kind)
            .count();
        let rules = [
            ("name", action.name.trim().is_empty(), "the name is empty"),
            ("name", [SUMMARY, WORLD_CALL].contains(&&*action.name), "that name has a meaning of its own"),
            (
                "images",
                !action.images.is_empty() && (code || action.prompt.is_none()),
                "`images` go with a `prompt`; code uses `Ask::image`",
            ),
            ("name", kinds == 0, "it needs one of `prompt`, `reply`, `run`, `human` and `uses`"),
            (
                if command { "run" } else { "reply" },
                kinds > 1,
                "it has more than one of `prompt`, `reply`, `run`, `human` and `uses`",
            ),
            (
                "uses",
                code && (each || action.file.is_some()),
                "its code writes files and submits jobs, so it takes no `file` or `for_each`",
            ),
            ("run", action.run.as_ref().is_some_and(Vec::is_empty), "`run` needs a program"),
            (
                "run",
                command && (action.file.is_some() || action.output.is_some()),
                "a command takes no `file` or `output`",
            ),
            (
                "timeout_s",
                action.timeout_s.is_some() && !command && !code && action.tools.is_empty(),
                "`timeout_s` is for commands and tools",
            ),
            (
                "timeout_s",
                action.timeout_s.is_some_and(|time| !(time > 0.0 && time <= 86_400.0)),
                "`timeout_s` is more than 0, and at most a day",
            ),
            ("with", !code && !action.with.is_null(), "`with` is for the code that `uses` names"),
            ("id", !each && action.id.is_some(), "`id` names the items of a `for_each`, and there is none"),
            ("after", !each && action.after.is_some(), "`after` orders the items of a `for_each`, and there is none"),
            ("send_to", action.send_to.is_empty(), "`send_to` is empty; write `<none>` to reach nobody"),
            (
                "temperature",
                action.temperature.is_some_and(|t| !(0.0..=2.0).contains(&t)),
                "`temperature` goes from 0 to 2",
            ),
        ];
        for (key, _, message) in rules.into_iter().filter(|(_, broken, _)| *broken) {
            self.error(subject, &[Key(key)], message);
        }
    }

    fn values(&mut self, subject: Subject<'_>, action: &'a Action) {
        for (index, address) in action.send_to.iter().enumerate() {
            if !self.addresses.contains(&**address) {
                let hint = did_you_mean(address, self.addresses.iter().copied());
                self.error(
                    subject,
                    &[Key("send_to"), Index(index)],
                    &format!("no role has the address `{address}`{hint}"),
                );
            }
        }
        for (key, source) in action.templates() {
            // Code supplies variables of its own.
            let open = action.uses.is_some();
            let flaw = self.flaws.entry((source, open)).or_insert_with(|| self.templates.flaw(source, open)).clone();
            self.flaw(subject, key, flaw);
        }
        for (key, source) in action.expressions() {
            self.flaw(subject, key, self.templates.expression_flaw(source));
        }
        if let Some(Err(error)) = action.output.clone().map(Schema::compile) {
            let hint = match &action.output {
                Some(serde_json::Value::String(_)) => "; the path of a file goes in `file`",
                _ if error.contains("/type,") => {
                    "; the types are object, array, string, number, integer, boolean and null"
                }
                _ => "",
            };
            self.error(subject, &[Key("output")], &format!("`output` is not a valid JSON Schema: {error}{hint}"));
        }
        if let Some(code) =
            action.uses.as_ref().filter(|code| action.is_hosts_code() && !self.known.code.0.contains(&&***code))
        {
            let hint = did_you_mean(code, self.known.code.0.iter().copied());
            let message = format!("this program has no code registered as `{code}`{hint}");
            self.problems.push(subject.problem(self.known.code.1, &[Key("uses")], &message));
        }
        self.model(subject, action.model.as_ref());
    }

    fn flaw(&mut self, subject: Subject<'_>, key: &'static str, flaw: Option<Flaw>) {
        if let Some(Flaw { line, message }) = flaw {
            let problem = subject.problem(Severity::Error, &[Key(key)], &format!("in `{key}`, {message}"));
            self.problems.push(Problem { line_in_value: line, ..problem });
        }
    }

    fn model(&mut self, subject: Subject<'_>, model: Option<&ModelName>) {
        if let Some(message) = self.unknown_provider(model) {
            self.problems.push(subject.problem(self.known.providers.1, &[Key("model")], &message));
        }
    }

    fn unknown_provider(&self, model: Option<&ModelName>) -> Option<String> {
        let provider = model.map(ModelName::provider).filter(|provider| !self.known.providers.0.contains(provider))?;
        let known = &self.known.providers.0;
        let hint = hint_or(provider, known.iter().copied(), &format!(", only {}", known.join(", ")));
        Some(format!("this program has no provider `{provider}`{hint}"))
    }
}
