//! Reaching a NATS server, with whatever it asks for.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event};
use futures::StreamExt;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// A connection that answers none of three pings is given up, so a cut link is noticed within seconds.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_RECONNECT_DELAY: Duration = Duration::from_millis(250);

/// Where a NATS server or cluster is, and how to be let in. Its secrets are never printed.
#[derive(Clone, Debug)]
pub struct Nats {
    servers: Vec<Url>,
    login: Option<Login>,
    authority: Option<PathBuf>,
    certificate: Option<(PathBuf, PathBuf)>,
    pub(crate) replicas: usize,
}

#[derive(Clone, Debug)]
enum Login {
    Token(SecretString),
    Password(String, SecretString),
    Credentials(PathBuf),
}

const NO_LOGIN: &str =
    "no token, password or credentials file; see NATS_TOKEN, NATS_USER, NATS_PASSWORD and --nats-creds";

impl Login {
    fn kind(&self) -> &'static str {
        match self {
            Self::Token(_) => "a token",
            Self::Password(..) => "a user and a password",
            Self::Credentials(_) => "a credentials file",
        }
    }
}

/// Why NATS cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// A server's address is not one. It is not repeated, since it may hold a password.
    #[error(
        "a NATS address is not of the form nats://HOST:PORT or tls://HOST:PORT; in a password, percent-encode , / ? # and @"
    )]
    Address,
    /// No server answered.
    #[error("cannot reach NATS at {0}: {1}; is nats-server running there?")]
    Unreachable(String, String),
    /// The server did not accept the login, or wants one.
    #[error("NATS at {0} refused the login, which had {1}")]
    Refused(String, &'static str),
    /// The login may not use callboard's subjects.
    #[error("the login for NATS at {0} may not both publish and subscribe on `callboard.>`")]
    Forbidden(String),
    /// The secure connection failed.
    #[error("TLS with NATS at {0} failed: {1}{advice}", advice = tls_advice(.1))]
    Tls(String, String),
    /// A file of credentials or certificates cannot be used.
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, std::io::Error),
    /// The server cannot hold a journal.
    #[error("NATS at {0} has no JetStream, which holds the journal; start nats-server with -js")]
    NoJetStream(String),
    /// Replicas were asked of a server that stands alone.
    #[error("NATS at {0} is not a cluster, so a journal there can have only one replica")]
    NoCluster(String),
    /// The server cannot keep two coordinators apart on a replicated journal.
    #[error("a replicated journal needs nats-server 2.10.27 or later, and this is {0}")]
    TooOld(String),
}

/// By words in the TLS library's error.
const TLS_ADVICE: [(&str, &str); 5] = [
    ("UnknownIssuer", "; give the authority that signed the server's certificate, by --nats-ca or NATS_CA"),
    ("CaUsedAsEndEntity", "; the server needs a certificate with CA:FALSE, which is not the authority's own"),
    ("CertificateRequired", "; the server wants a client certificate, which --nats-cert and --nats-key give"),
    ("fatal alert", "; the server may not trust the client's certificate"),
    ("could not add certificate", "; the client's certificate must be X.509 v3, and the key must be its own"),
];

fn tls_advice(cause: &str) -> &'static str {
    TLS_ADVICE.iter().find(|(words, _)| cause.contains(words)).map_or("", |(_, advice)| advice)
}

impl Nats {
    /// One URL, or several with commas between them. A URL may hold `USER:PASSWORD@` or `TOKEN@`.
    ///
    /// # Errors
    /// When one of them is not a server's address.
    pub fn new(urls: &str) -> Result<Self, ConnectError> {
        let mut nats = Self { servers: Vec::new(), login: None, authority: None, certificate: None, replicas: 1 };
        for text in urls.split(',').map(str::trim) {
            let scheme = if text.contains("://") { "" } else { "nats://" };
            let mut url = Url::parse(&format!("{scheme}{text}")).map_err(|_| ConnectError::Address)?;
            let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            match (url.username(), url.password()) {
                (user, Some(password)) => nats = nats.password(decoded(user), decoded(password)),
                ("", None) => {}
                (token, None) => nats = nats.token(decoded(token)),
            }
            url.set_username("").and_then(|()| url.set_password(None)).map_err(|()| ConnectError::Address)?;
            if !matches!(
                (url.scheme(), url.path(), url.query(), url.fragment()),
                ("nats" | "tls", "" | "/", None, None)
            ) {
                return Err(ConnectError::Address);
            }
            nats.servers.push(url);
        }
        Ok(nats)
    }

    /// Logs in with a token.
    #[must_use]
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { login: Some(Login::Token(token.into().into())), ..self }
    }

    /// Logs in with a user and password.
    #[must_use]
    pub fn password(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some(Login::Password(user.into(), password.into().into())), ..self }
    }

    /// Logs in with a `.creds` file.
    #[must_use]
    pub fn credentials(self, file: impl Into<PathBuf>) -> Self {
        Self { login: Some(Login::Credentials(file.into())), ..self }
    }

    /// Requires TLS, and trusts the certificate authority in a PEM file.
    #[must_use]
    pub fn authority(self, file: impl Into<PathBuf>) -> Self {
        Self { authority: Some(file.into()), ..self }
    }

    /// Requires TLS, and presents a client certificate and its key from PEM files.
    #[must_use]
    pub fn certificate(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { certificate: Some((certificate.into(), key.into())), ..self }
    }

    /// Sets how many servers of a cluster hold a new run's journal.
    #[must_use]
    pub fn replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// Whether it has a way to log in.
    #[must_use]
    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    /// The servers' URLs, without their secrets.
    #[must_use]
    pub fn servers(&self) -> String {
        self.servers.iter().map(Url::as_str).collect::<Vec<_>>().join(",")
    }

    /// Connects, and sends itself one message under `callboard.>`.
    ///
    /// # Errors
    /// When it cannot connect, or the message does not come.
    pub async fn probe(&self) -> Result<(), ConnectError> {
        let (client, subject) = (self.connect().await?, crate::protocol::subject::echo());
        let echo = async {
            let mut echoes = client.subscribe(subject.clone()).await.ok()?;
            client.publish(subject, Default::default()).await.ok()?;
            echoes.next().await
        };
        match tokio::time::timeout(CONNECT_PATIENCE, echo).await {
            Ok(Some(_)) => Ok(()),
            _ => Err(ConnectError::Forbidden(self.servers())),
        }
    }

    /// The first connection must succeed. After that the client reconnects for as long as it takes.
    pub(crate) async fn connect(&self) -> Result<Client, ConnectError> {
        let addresses: Vec<&str> = self.servers.iter().map(Url::as_str).collect();
        let client = self.options().await?.connect(addresses).await.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    ConnectError::Refused(self.servers(), self.login.as_ref().map_or(NO_LOGIN, Login::kind))
                }
                ConnectErrorKind::Tls => ConnectError::Tls(self.servers(), cause),
                _ if cause.contains("certificate") || !tls_advice(&cause).is_empty() => {
                    ConnectError::Tls(self.servers(), cause)
                }
                _ => ConnectError::Unreachable(self.servers(), cause),
            }
        })?;
        match client.server_info() {
            server if !server.jetstream => Err(ConnectError::NoJetStream(self.servers())),
            server if self.replicas > 1 && server.cluster.is_none() => Err(ConnectError::NoCluster(self.servers())),
            server if self.replicas > 1 && !client.is_server_compatible(2, 10, 27) => {
                Err(ConnectError::TooOld(server.version))
            }
            _ => Ok(client),
        }
    }

    async fn options(&self) -> Result<ConnectOptions, ConnectError> {
        let was_lost = AtomicBool::new(false);
        let mut options = ConnectOptions::new()
            .name("callboard")
            .connection_timeout(CONNECT_PATIENCE)
            .ping_interval(PING_INTERVAL)
            .max_reconnects(None)
            .reconnect_delay_callback(|tries| {
                LONGEST_RECONNECT_DELAY.min(Duration::from_millis(20 * tries.saturating_sub(1) as u64))
            })
            .event_callback(move |event| {
                match event {
                    Event::Disconnected if !was_lost.swap(true, Ordering::Relaxed) => {
                        tracing::warn!("lost the connection to NATS; reconnecting");
                    }
                    Event::Connected if was_lost.swap(false, Ordering::Relaxed) => {
                        tracing::warn!("connected to NATS again");
                    }
                    Event::ServerError(error) => tracing::warn!("NATS says: {error}"),
                    other => tracing::debug!("NATS: {other}"),
                }
                async {}
            });
        let readable = |file: &PathBuf| {
            std::fs::File::open(file).map(|_| file.clone()).map_err(|error| ConnectError::File(file.clone(), error))
        };
        if let Some(authority) = &self.authority {
            options = options.require_tls(true).add_root_certificates(readable(authority)?);
        }
        if let Some((certificate, key)) = &self.certificate {
            options = options.require_tls(true).add_client_certificate(readable(certificate)?, readable(key)?);
        }
        Ok(match &self.login {
            None => options,
            Some(Login::Token(token)) => options.token(token.expose_secret().into()),
            Some(Login::Password(user, password)) => {
                options.user_and_password(user.clone(), password.expose_secret().into())
            }
            Some(Login::Credentials(file)) => {
                options.credentials_file(file).await.map_err(|error| ConnectError::File(file.clone(), error))?
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_a_url_are_taken_out_of_it() {
        let nats = Nats::new("nats://ann:hunter%2F2@a:4222, b:4223").unwrap();
        assert_eq!(nats.servers(), "nats://a:4222,nats://b:4223");
        assert!(
            matches!(&nats.login, Some(Login::Password(user, password)) if user == "ann" && password.expose_secret() == "hunter/2")
        );
        assert!(!format!("{nats:?}").contains("hunter"));
    }

    #[test]
    fn a_password_that_breaks_the_url_is_not_repeated() {
        for url in ["nats://ann:12/hunter@a", "nats://ann:12#hunter@a", "http://hunter", ""] {
            assert!(matches!(Nats::new(url), Err(ConnectError::Address)), "{url}");
        }
    }
}
