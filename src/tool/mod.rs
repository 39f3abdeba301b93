//! Tools that a host brings: functions in Rust, and those of MCP servers.

mod config;
mod mcp;

use std::{fmt, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use config::McpConfig;

use crate::{answer::schema_for, message::Name, model::ToolSpec, team::HostTool, text::text_of};

type Code = dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync;

/// Something that a model can call. Cheap to clone.
#[derive(Clone)]
pub struct Tool {
    pub(crate) spec: ToolSpec,
    /// The MCP server that has it.
    pub(crate) server: Option<Name>,
    pub(crate) is_repeatable: bool,
    pub(crate) needs_approval: bool,
    pub(crate) code: Arc<Code>,
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.spec.name).finish_non_exhaustive()
    }
}

impl Tool {
    /// A tool from an async function of a struct, whose fields and their doc comments the model is shown. The model is
    /// given what the function returns, as text or JSON, and also its error.
    pub fn new<In, Out, Error, Fut>(
        name: &str,
        description: &str,
        code: impl Fn(In) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema,
        Out: Serialize,
        Error: fmt::Display,
        Fut: Future<Output = Result<Out, Error>> + Send + 'static,
    {
        let erased = move |arguments| {
            let started = serde_json::from_value(arguments).map(&code).map_err(|error| error.to_string());
            async move {
                let output = started?.await.map_err(|error| error.to_string())?;
                Ok(text_of(&serde_json::to_value(output).map_err(|error| error.to_string())?))
            }
            .boxed()
        };
        Self {
            spec: ToolSpec::of::<In>(name, description),
            server: None,
            is_repeatable: false,
            needs_approval: false,
            code: Arc::new(erased),
        }
    }

    /// Says that calling it twice does no harm. Otherwise a person is asked about a call that a crash left in doubt.
    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    /// Has a person approve each call, whatever a team says.
    #[must_use]
    pub fn needs_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    pub(crate) fn names(&self) -> HostTool<'_> {
        HostTool { name: &self.spec.name, server: self.server.as_deref() }
    }
}

impl ToolSpec {
    pub(crate) fn of<In: JsonSchema>(name: &str, description: &str) -> Self {
        let mut parameters = schema_for::<In>();
        parameters.as_object_mut().map(|keywords| keywords.shift_remove("title"));
        Self { name: Self::plain(name), description: description.into(), parameters }
    }

    /// A name as every provider takes one.
    fn plain(name: &str) -> String {
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(64).collect()
    }
}
