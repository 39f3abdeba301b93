use std::{num::NonZeroU32, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ModelName, spelling};
use crate::message::{ALL, Name};

/// Something that a role can do. Its name is the `cause_by` of its messages, which other roles watch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub(crate) name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reply: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uses: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) with: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    #[serde(default, deserialize_with = "spelling::expression", skip_serializing_if = "Option::is_none")]
    pub(crate) for_each: Option<String>,
    #[serde(default, deserialize_with = "spelling::expression", skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    #[serde(default, deserialize_with = "spelling::expression", skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<ModelName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_tokens: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<String>,
    #[serde(default, deserialize_with = "spelling::names", skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) human: Option<String>,
    #[serde(default, deserialize_with = "spelling::names", skip_serializing_if = "Vec::is_empty")]
    pub(crate) tools: Vec<Name>,
    #[serde(default, deserialize_with = "spelling::names", skip_serializing_if = "Vec::is_empty")]
    pub(crate) confirm: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_steps: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recall: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) remember: Option<String>,
    #[serde(default, deserialize_with = "spelling::condition", skip_serializing_if = "Option::is_none")]
    pub(crate) when: Option<String>,
    #[serde(default = "everyone", deserialize_with = "spelling::names")]
    pub(crate) send_to: Arc<[Name]>,
}

fn everyone() -> Arc<[Name]> {
    [ALL.into()].into()
}

impl Action {
    fn named(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            description: None,
            prompt: None,
            reply: None,
            uses: None,
            run: None,
            timeout_s: None,
            with: Value::Null,
            output: None,
            file: None,
            for_each: None,
            id: None,
            after: None,
            model: None,
            max_tokens: None,
            temperature: None,
            human: None,
            tools: Vec::new(),
            confirm: Vec::new(),
            max_steps: None,
            recall: None,
            remember: None,
            when: None,
            effort: None,
            images: Vec::new(),
            send_to: everyone(),
        }
    }

    /// Asks the model, with a Jinja template as the last user message.
    #[must_use]
    pub fn prompt(name: impl Into<Name>, template: impl Into<String>) -> Self {
        Self { prompt: Some(template.into()), ..Self::named(name) }
    }

    /// Answers with a rendered Jinja template. No model is called.
    #[must_use]
    pub fn reply(name: impl Into<Name>, template: impl Into<String>) -> Self {
        Self { reply: Some(template.into()), ..Self::named(name) }
    }

    /// Puts a rendered Jinja template to a person, whose answer is the message.
    #[must_use]
    pub fn human(name: impl Into<Name>, template: impl Into<String>) -> Self {
        Self { human: Some(template.into()), ..Self::named(name) }
    }

    /// Lets its model call these tools, or all those of these MCP servers.
    #[must_use]
    pub fn tools<'a>(mut self, tools: impl IntoIterator<Item = &'a str>) -> Self {
        self.tools.extend(tools.into_iter().map(Name::from));
        self
    }

    /// Has a person approve each call of this tool, or of any of this MCP server's.
    #[must_use]
    pub fn confirm(mut self, tool: impl Into<Name>) -> Self {
        self.confirm.push(tool.into());
        self
    }

    /// Sets how many replies may call tools before the model must answer. The default is 25.
    #[must_use]
    pub fn max_steps(mut self, most: NonZeroU32) -> Self {
        self.max_steps = Some(most);
        self
    }

    /// Looks a rendered template up in the role's long-term memory. Its other templates see what is found as `memories`.
    #[must_use]
    pub fn recall(mut self, query: impl Into<String>) -> Self {
        self.recall = Some(query.into());
        self
    }

    /// Stores a rendered template, which sees the `answer` and its `data`, in the role's long-term memory.
    #[must_use]
    pub fn remember(mut self, text: impl Into<String>) -> Self {
        self.remember = Some(text.into());
        self
    }

    /// Runs a command in the sandbox. Each word is a Jinja template, and no shell reads them.
    #[must_use]
    pub fn run<'a>(name: impl Into<Name>, words: impl IntoIterator<Item = &'a str>) -> Self {
        Self { run: Some(words.into_iter().map(Into::into).collect()), ..Self::named(name) }
    }

    /// Sets when its commands are ended. The default is a minute.
    #[must_use]
    pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
        self.timeout_s = Some(timeout.as_secs_f64());
        self
    }

    /// Runs the Rust function that the host has registered as `code`, or for `python/NAME` that of a Python worker.
    #[must_use]
    pub fn uses(name: impl Into<Name>, code: impl Into<Name>) -> Self {
        Self { uses: Some(code.into()), ..Self::named(name) }
    }

    /// Sets the settings that the Rust function reads.
    #[must_use]
    pub fn with(mut self, settings: Value) -> Self {
        self.with = settings;
        self
    }

    /// Sets what the model is told about the action when it chooses one.
    #[must_use]
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Requires the answer to fit a JSON Schema. It becomes the message's data.
    #[must_use]
    pub fn output(mut self, schema: Value) -> Self {
        self.output = Some(schema);
        self
    }

    /// Writes the answer to the file that a template names.
    #[must_use]
    pub fn file(mut self, path: impl Into<String>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Answers once for each `item` of the list that a Jinja expression gives, as jobs that any replica may take.
    #[must_use]
    pub fn for_each(mut self, items: impl Into<String>) -> Self {
        self.for_each = Some(items.into());
        self
    }

    /// Orders the jobs by two expressions over `item`: its own `id`, and the ids that it comes `after`.
    #[must_use]
    pub fn ordered(mut self, id: impl Into<String>, after: impl Into<String>) -> Self {
        (self.id, self.after) = (Some(id.into()), Some(after.into()));
        self
    }

    /// Has it passed over unless a Jinja expression is true.
    #[must_use]
    pub fn when(mut self, condition: impl Into<String>) -> Self {
        self.when = Some(condition.into());
        self
    }

    /// Sets its model.
    #[must_use]
    pub fn model(mut self, model: ModelName) -> Self {
        self.model = Some(model);
        self
    }

    /// Sets the longest answer. The default is 8,192 tokens, or the model's limit if that is lower.
    #[must_use]
    pub fn max_tokens(mut self, most: NonZeroU32) -> Self {
        self.max_tokens = Some(most);
        self
    }

    /// Sets the sampling temperature. Without one, the provider's default holds.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.temperature = Some(temperature);
        self
    }

    /// Sets how hard the model reasons, in its provider's own word, such as `low` or `high`.
    #[must_use]
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.effort = Some(effort.into());
        self
    }

    /// Shows the model one of the run's files, whose path a template gives, as an image.
    #[must_use]
    pub fn image(mut self, path: impl Into<Name>) -> Self {
        self.images.push(path.into());
        self
    }

    /// Sets the addresses of its messages. The default is `<all>`.
    #[must_use]
    pub fn send_to<'a>(mut self, addresses: impl IntoIterator<Item = &'a str>) -> Self {
        self.send_to = addresses.into_iter().map(Name::from).collect();
        self
    }

    /// Whether what it `uses` is to be registered with the host that takes its turns.
    pub(crate) fn is_hosts_code(&self) -> bool {
        self.uses.is_some() && !self.is_referee() && self.guest_code().is_none()
    }

    /// What it `uses`, where that is `LANGUAGE/NAME`: code that a worker of its own does as a job.
    pub(crate) fn guest_code(&self) -> Option<&Name> {
        self.uses.as_ref().filter(|code| code.contains('/'))
    }

    /// Its templates, each with its key.
    pub(crate) fn templates(&self) -> impl Iterator<Item = (&'static str, &str)> {
        present([("prompt", &self.prompt), ("reply", &self.reply), ("file", &self.file)])
            .chain(present([("human", &self.human), ("recall", &self.recall), ("remember", &self.remember)]))
            .chain(self.run.iter().flatten().map(|word| ("run", word.as_str())))
            .chain(self.images.iter().map(|path| ("images", &**path)))
    }

    /// Its expressions, each with its key.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = (&'static str, &str)> {
        present([("for_each", &self.for_each), ("id", &self.id), ("after", &self.after), ("when", &self.when)])
    }
}

fn present<'a, const N: usize>(
    keys: [(&'static str, &'a Option<String>); N],
) -> impl Iterator<Item = (&'static str, &'a str)> {
    keys.into_iter().filter_map(|(key, source)| Some((key, source.as_deref()?)))
}
