//! What the broker answers. No description holds a parameter's value or a credential.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use crate::cluster::Failure;
use crate::model::text::clip;

/// The values of `operation`.
pub const PROVISION: &str = "provision";
pub const DEPROVISION: &str = "deprovision";

pub type Reply = Result<Response, BrokerError>;

pub fn answer(status: StatusCode, body: Value) -> Reply {
    Ok((status, Json(body)).into_response())
}

pub fn accepted(operation: &str) -> Reply {
    answer(StatusCode::ACCEPTED, json!({"operation": operation}))
}

#[derive(Clone, Debug)]
pub struct BrokerError {
    pub status: StatusCode,
    /// One of the specification's error codes.
    code: Option<&'static str>,
    pub description: String,
}

impl BrokerError {
    pub fn new(status: StatusCode, description: impl AsRef<str>) -> Self {
        Self { status, code: None, description: clip(description.as_ref(), 4000) }
    }

    pub fn bad(description: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, description)
    }

    pub fn unprocessable(description: impl AsRef<str>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, description)
    }

    pub fn coded(code: &'static str, description: &str) -> Self {
        Self { code: Some(code), ..Self::unprocessable(description) }
    }

    pub fn concurrent(description: &str) -> Self {
        Self::coded("ConcurrencyError", description)
    }

    pub fn unavailable(description: impl AsRef<str>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, description)
    }

    /// For a request that was made as a user. It is a 4xx only if the API server has certainly changed nothing.
    pub fn of_user(failure: Failure) -> Self {
        match failure {
            Failure::Forbidden(ref why) if !failure.is_of_impersonation() => Self::new(StatusCode::FORBIDDEN, why),
            Failure::Denied(why) | Failure::NotFound { message: why, .. } => Self::bad(why),
            other => other.into(),
        }
    }
}

/// A failure of the broker's own request is never the platform's fault.
impl From<Failure> for BrokerError {
    fn from(failure: Failure) -> Self {
        let way_out = match failure {
            Failure::Forbidden(_) | Failure::NotServed(_) => {
                "`tether manifests --image IMAGE --with-broker` has what it needs"
            }
            _ => "repeat the request",
        };
        Self::unavailable(format!("the broker's request to the API server failed: {failure}; {way_out}"))
    }
}

impl IntoResponse for BrokerError {
    fn into_response(self) -> Response {
        let mut body = json!({"description": self.description});
        if let Some(code) = self.code {
            body["error"] = code.into();
        }
        let mut response = (self.status, Json(body)).into_response();
        // For the log.
        response.extensions_mut().insert(self);
        response
    }
}
