//! The tools of MCP servers, over standard streams or HTTP. A server that has died or hung is started again.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::CallToolRequestParams,
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;

use super::{McpConfig, Tool, config::Server};
use crate::{
    http,
    message::{MAX_TEXT, Name},
    model::ToolSpec,
    program::LastWords,
    sandbox::end_group,
};

const START_PATIENCE: Duration = Duration::from_secs(60);

type Session = Arc<Started>;

struct Started {
    service: RunningService<RoleClient, ()>,
    /// Its program's process group.
    group: Option<u32>,
}

/// A program that hangs does not notice that its input is closed.
impl Drop for Started {
    fn drop(&mut self) {
        self.group.filter(|_| !self.service.is_transport_closed()).inspect(|group| end_group(*group));
    }
}

struct Connection {
    name: Name,
    server: Server,
    session: tokio::sync::Mutex<Option<Session>>,
    last_words: LastWords,
}

impl McpConfig {
    /// Starts each server, and lists its tools by name.
    pub(crate) async fn tools(self) -> Result<Vec<Tool>, String> {
        Ok(futures::future::try_join_all(self.servers.into_iter().map(Connection::tools)).await?.concat())
    }
}

impl Connection {
    async fn tools((name, server): (Name, Server)) -> Result<Vec<Tool>, String> {
        let connection = Arc::new(Self { name, server, session: Default::default(), last_words: LastWords::default() });
        let session = connection.session().await?;
        let listed =
            tokio::time::timeout(START_PATIENCE, session.service.list_all_tools()).await.ok().and_then(Result::ok);
        let mut listed =
            listed.ok_or_else(|| format!("the MCP server `{}` did not list its tools", connection.name))?;
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        let Server { confirm, repeatable, .. } = &connection.server;
        if let Some(stray) =
            confirm.iter().chain(repeatable).find(|name| listed.iter().all(|tool| tool.name != ***name))
        {
            return Err(format!("the MCP server `{}` has no tool `{stray}`", connection.name));
        }
        Ok(listed.into_iter().map(|tool| connection.tool(tool)).collect())
    }

    fn tool(self: &Arc<Self>, listed: rmcp::model::Tool) -> Tool {
        let (connection, name) = (self.clone(), Name::from(&*listed.name));
        let says_so = listed
            .annotations
            .is_some_and(|hints| hints.read_only_hint == Some(true) || hints.idempotent_hint == Some(true));
        Tool {
            spec: ToolSpec {
                name: ToolSpec::plain(&name),
                description: listed.description.unwrap_or_default().into(),
                parameters: Value::Object((*listed.input_schema).clone()),
            },
            server: Some(self.name.clone()),
            is_repeatable: says_so || self.server.repeatable.contains(&name),
            needs_approval: self.server.confirm.contains(&name),
            code: Arc::new(move |arguments| connection.clone().call(name.to_string(), arguments).boxed()),
        }
    }

    async fn session(&self) -> Result<Session, String> {
        let mut current = self.session.lock().await;
        if let Some(session) = current.as_ref().filter(|session| !session.service.is_transport_closed()) {
            return Ok(session.clone());
        }
        let started =
            tokio::time::timeout(START_PATIENCE, self.start()).await.unwrap_or(Err("it does not answer".into()));
        let session =
            started.map_err(|why| format!("cannot start the MCP server `{}`: {why}{}", self.name, self.last_words))?;
        Ok(current.insert(Arc::new(session)).clone())
    }

    async fn start(&self) -> Result<Started, String> {
        let Server { program, url, headers, .. } = &self.server;
        let Some(command) = program.command() else {
            let header = |(name, value): (&String, &String)| {
                Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
            };
            let headers = headers.iter().map(header).collect::<Option<_>>().ok_or("one of its headers is not one")?;
            let client = http::client()
                .redirect(reqwest::redirect::Policy::none())
                .default_headers(headers)
                .build()
                .map_err(http::root_cause)?;
            let config = StreamableHttpClientTransportConfig::with_uri(url.clone().unwrap_or_default());
            // The library's error would repeat the URL, which may hold a key.
            let session = ().serve(StreamableHttpClientTransport::with_client(client, config)).await;
            return session
                .map(|service| Started { service, group: None })
                .map_err(|_| "nothing at its URL speaks streamable HTTP, or its headers are refused".into());
        };
        let (name, mut process) = (command.get_program().display().to_string(), tokio::process::Command::from(command));
        // In a group of its own, so that Ctrl-C lets a call in flight finish.
        process.process_group(0).kill_on_drop(true);
        let cannot_run = |error| format!("cannot run `{name}`: {error}");
        let (errors, listener) = self.last_words.listen().map_err(cannot_run)?;
        let spawned = TokioChildProcess::builder(process).stderr(errors).max_line_length(MAX_TEXT).spawn();
        let (transport, _) = spawned.map_err(cannot_run)?;
        let group = transport.id();
        match ().serve(transport).await {
            Ok(service) => Ok(Started { service, group }),
            Err(_) => {
                let _ = tokio::task::spawn_blocking(move || LastWords::await_end(&listener)).await;
                Err("it ended, or does not speak MCP".into())
            }
        }
    }

    async fn call(self: Arc<Self>, tool: String, arguments: Value) -> Result<String, String> {
        let session = self.session().await?;
        let mut doubt = Doubt(Some((&self, &session)));
        let request =
            CallToolRequestParams::new(tool).with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = match session.service.call_tool(request).await {
            Ok(result) => Ok(result),
            Err(ServiceError::McpError(error)) => Err(error.message.into_owned()),
            Err(_) => {
                return Err(format!(
                    "The MCP server `{}` failed during the call, which may have taken effect.",
                    self.name
                ));
            }
        };
        doubt.0 = None;
        let result = result?;
        let parts = result.content.iter().map(|part| {
            let mut part = serde_json::to_value(part).unwrap_or_default();
            let text =
                part["text"].as_str().or(part["resource"]["text"].as_str()).or(part["uri"].as_str()).map(String::from);
            text.unwrap_or_else(|| format!("[{} content, which cannot be shown]", part["type"].take()))
        });
        let text = match (parts.collect::<Vec<_>>().join("\n"), &result.structured_content) {
            (text, Some(value)) if text.is_empty() => value.to_string(),
            (text, _) => text,
        };
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }
}

/// A session whose call failed or was given up gets no more. Its program ends with the last call that it still has.
struct Doubt<'a>(Option<(&'a Connection, &'a Session)>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        if let Some((connection, session)) = self.0
            && let Ok(mut current) = connection.session.try_lock()
        {
            current.take_if(|current| Arc::ptr_eq(current, session));
        }
    }
}
