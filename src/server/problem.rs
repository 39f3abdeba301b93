//! Why a request was refused, and reading a request so that every refusal has the same form.

use axum::{
    Json,
    body::Bytes,
    extract::{
        FromRequest, FromRequestParts, Request,
        rejection::{BytesRejection, PathRejection, QueryRejection},
    },
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use callboard::{Error, JournalError, ShelfError, model::ModelError};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    pub(super) status: StatusCode,
    /// What is wrong, for a person.
    pub(super) error: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub(super) fn bad(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Journal(JournalError::Missing(_)) => {
                return Self::new(StatusCode::NOT_FOUND, "there is no such run");
            }
            Error::Journal(JournalError::Busy | JournalError::Fenced) => {
                return Self::new(StatusCode::CONFLICT, "the run is live; cancel it first");
            }
            Error::Journal(JournalError::Storage(_))
            | Error::Model(ModelError::Busy { .. })
            | Error::Nats(_)
            | Error::Shelf(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Answered => StatusCode::CONFLICT,
            Error::Team(_) | Error::Usage(_) | Error::Unpriced(_) | Error::Model(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<ShelfError> for Problem {
    fn from(error: ShelfError) -> Self {
        Error::Shelf(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// A JSON body, whatever its content type. An empty one is an empty object.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes =
            Bytes::from_request(request, state).await.map_err(|error: BytesRejection| match error.status() {
                status @ StatusCode::PAYLOAD_TOO_LARGE => {
                    Problem::new(status, format!("the request is larger than {} MiB", super::MAX_BODY >> 20))
                }
                status => Problem::new(status, error.body_text()),
            })?;
        let body = Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes });
        body.map(|Json(body)| Self(body)).map_err(|error| Problem::bad(error.body_text()))
    }
}

pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|error: PathRejection| Problem::new(StatusCode::NOT_FOUND, error.body_text()))
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::from_request_parts(parts, state).await;
        query.map(|query| Self(query.0)).map_err(|error: QueryRejection| Problem::bad(error.body_text()))
    }
}
