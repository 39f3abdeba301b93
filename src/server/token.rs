//! The one secret that opens the API.

use std::{fs, io::Write, path::Path};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use callboard::Error;
use secrecy::{ExposeSecret, SecretString};

use super::Problem;

const SHORTEST: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Token(SecretString);

impl Token {
    pub(crate) fn given(token: String) -> Result<Self, Error> {
        if token.len() < SHORTEST || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Usage(format!("the token must be at least {SHORTEST} ASCII characters, with no space")));
        }
        Ok(Self(token.into()))
    }

    pub(crate) fn fresh() -> std::io::Result<Self> {
        secret().map(|secret| Self(secret.into()))
    }

    /// The token in `file`, which is generated if there is none. Only its owner can read it.
    pub(crate) fn kept_in(file: &Path) -> Result<Self, Error> {
        let keep = || {
            if !file.exists() {
                let folder = file.parent().unwrap_or(file);
                fs::create_dir_all(folder)?;
                let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                writeln!(draft, "{}", secret()?)?;
                draft.as_file().sync_all()?;
                // Of two servers that start at once, the first one's stands.
                drop(draft.persist_noclobber(file));
            }
            fs::read_to_string(file)
        };
        let token =
            keep().map_err(|error| Error::Usage(format!("cannot keep a token in {}: {error}", file.display())))?;
        Self::given(token.trim().into())
    }

    pub(crate) fn reveal(&self) -> &str {
        self.0.expose_secret()
    }
}

pub(super) fn secret() -> std::io::Result<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(data_encoding::HEXLOWER.encode(&random))
}

/// The hash of the token that a request offers. Hashes are compared in constant time.
pub(super) fn offered(headers: &HeaderMap) -> Option<blake3::Hash> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| blake3::hash(token.trim().as_bytes()))
}

/// This comes before any of the body is read.
pub(super) async fn require(State(token): State<Token>, request: Request, next: Next) -> Response {
    if offered(request.headers()) == Some(blake3::hash(token.reveal().as_bytes())) {
        return next.run(request).await;
    }
    let problem = Problem::new(StatusCode::UNAUTHORIZED, "send the server's token as `Authorization: Bearer TOKEN`");
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}
