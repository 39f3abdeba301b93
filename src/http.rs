//! What every HTTP client in the process starts from.

use std::{error::Error, time::Duration};

/// An HTTP client as callboard starts its own: with its TLS provider installed, and a limit on the time to connect.
pub fn client() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
        .user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}

pub(crate) fn install_tls() {
    // This fails only where the program has installed a provider of its own, which serves as well.
    #[expect(deprecated, reason = "async-nats uses ring too, and it builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The innermost cause of an error, which is the one that says what happened, and holds no URL.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| Error::source(*error));
    causes.last().map(ToString::to_string).unwrap_or_default()
}
