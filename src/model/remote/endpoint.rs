//! Where a service's requests go, and the one place that its key is put.

use reqwest::{
    Client,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use secrecy::ExposeSecret;
use url::{Position, Url};

use super::{Api, Remote, Service};
use crate::http;

#[derive(Debug)]
pub(super) struct Endpoint {
    pub(super) client: Client,
    pub(super) url: Url,
    /// Whether it is the service itself, and not another server that is given in its name.
    pub(super) is_official: bool,
}

impl Endpoint {
    pub(super) fn of(remote: &Remote) -> Result<Self, String> {
        let service @ Service { url_variable, key_variable, .. } = &remote.service;
        let (given, mut headers) = (remote.url.clone()?, HeaderMap::new());
        match &remote.key {
            None if service.free => {}
            None if given.is_some() => {
                return Err(format!("{key_variable} is not set; for a server that wants none, any word will do"));
            }
            None => return Err(format!("{key_variable} is not set")),
            Some(key) => {
                let (name, scheme) =
                    service.key_header.as_deref().map_or(service.api.wire().key_header(), |name| (name, ""));
                let value = Some(key.expose_secret()).filter(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
                let value = value.and_then(|key| HeaderValue::try_from(format!("{scheme}{key}")).ok());
                let mut value = value.ok_or(format!("{key_variable} holds a space or a character that no key has"))?;
                value.set_sensitive(true);
                headers
                    .insert(HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header's name"))?, value);
            }
        }
        if service.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let url = given.as_ref().or(service.url.as_ref()).ok_or(format!("{url_variable} is not set"))?;
        let mut url =
            parse(url, service.api).ok_or(format!("{url_variable} is not a URL such as http://localhost:8000/v1"))?;
        let path = url.path().trim_end_matches('/');
        url.set_path(&format!("{}{}", path.strip_suffix(&service.path).unwrap_or(path), service.path));
        let mut client =
            http::client().redirect(redirect::Policy::none()).default_headers(headers).timeout(remote.timeouts.0);
        if url.scheme() == "http" {
            // Reading the system's certificates would take longer than the rest of a run's start.
            client = client.tls_certs_only([]);
        }
        let own = service.url.as_deref().and_then(|url| parse(url, service.api));
        let is_official =
            own.is_none_or(|own| url.host_str().unwrap_or_default().ends_with(own.host_str().unwrap_or_default()));
        Ok(Self { client: client.build().map_err(http::root_cause)?, url, is_official })
    }

    pub(super) fn host(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }
}

/// Ollama's own clients take a bare host, with or without its port.
fn parse(text: &str, api: Api) -> Option<Url> {
    if api == Api::Ollama && !text.contains("://") {
        let mut url =
            Url::parse(&format!("http://{}{text}", if text.starts_with(':') { "127.0.0.1" } else { "" })).ok()?;
        url.set_port(url.port().or((!text.ends_with(":80")).then_some(11_434))).ok()?;
        return Some(url);
    }
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
