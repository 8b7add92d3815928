//! Why a request failed, in the terms that callers act on.

use std::time::Duration;

use http::HeaderMap;
use serde::Deserialize;

use crate::model::text::clip;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The API server says that there is no object of this name.
    #[error("{message}")]
    NotFound { name: String, message: String },
    /// Any other 404: an unserved path or version, or a proxy. It says nothing about an object.
    #[error("the API is not served (404): {0}")]
    NotServed(String),
    #[error("{0}")]
    AlreadyExists(String),
    /// A UID or resourceVersion precondition did not hold.
    #[error("{0}")]
    Conflict(String),
    /// A watch or a paged list has fallen too far behind (410).
    #[error("the server no longer has that version of the list (410)")]
    Expired,
    #[error("the API server does not accept the credentials (401); log in again, or check --kubeconfig and --context")]
    Unauthorized,
    /// Refused by authorization.
    #[error("{0}")]
    Forbidden(String),
    /// Refused by admission or validation.
    #[error("{0}")]
    Denied(String),
    #[error("the API server asks to slow down (429): {message}")]
    Throttled { after: Duration, message: String },
    /// The server, or a webhook or API behind it, failed.
    #[error("{0}")]
    Unavailable(String),
    #[error("cannot reach the API server at {0}; check --kubeconfig and --context")]
    Unreachable(String),
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("this process is no longer the leader")]
    Fenced,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    code: u16,
    reason: String,
    message: String,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    name: String,
    retry_after_seconds: Option<u64>,
}

impl Failure {
    pub(super) fn from_response(code: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
        let mut status = status.unwrap_or_else(|| Status {
            message: format!("HTTP {code} {}", clip(String::from_utf8_lossy(body).trim(), 200)),
            ..Status::default()
        });
        status.code = code;
        if let Some(seconds) = headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok()) {
            status.details.get_or_insert_default().retry_after_seconds = Some(seconds);
        }
        status.into()
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::NotFound { .. } | Self::AlreadyExists(_) | Self::Forbidden(_) | Self::Denied(_))
    }

    /// Whether the trouble lies with the API server as a whole, and so says nothing about one kind.
    pub fn is_general(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Unauthorized | Self::Fenced)
    }

    /// Whether what was refused is the right to act as another user, and not that user's request.
    pub fn is_of_impersonation(&self) -> bool {
        // From Kubernetes 1.36 the verb may also be `impersonate:MODE` or `impersonate-on:MODE:VERB`.
        let verbs = ["impersonate resource ", "impersonate:", "impersonate-on:"];
        let refused = |why: &str| {
            why.split_once("\" cannot ").is_some_and(|(_, act)| verbs.iter().any(|verb| act.starts_with(verb)))
        };
        matches!(self, Self::Forbidden(why) if refused(why))
    }

    /// Whether the request may have taken effect although it failed. A webhook is called before anything is stored.
    pub fn may_have_happened(&self) -> bool {
        match self {
            Self::Unavailable(why) => !why.contains("failed calling webhook"),
            other => matches!(other, Self::TimedOut(_) | Self::Unreachable(_)),
        }
    }

    /// Whether a create came before Kubernetes had set up the object's kind or its new Namespace.
    pub fn is_premature(&self) -> bool {
        let signs = ["error looking up service account", "status unknown for quota"];
        matches!(self, Self::NotServed(_))
            || matches!(self, Self::Denied(why) if signs.iter().any(|sign| why.contains(sign)))
    }

    /// Whether a role or a binding was refused because it grants more than its author has.
    pub fn is_of_escalation(&self) -> bool {
        self.to_string().contains("attempting to grant RBAC permissions not currently held")
    }

    pub fn is_denied_by(&self, admission_policy: &str) -> bool {
        matches!(self, Self::Denied(why) if why.contains(&format!("ValidatingAdmissionPolicy '{admission_policy}'")))
    }

    pub fn retry_after(&self) -> Duration {
        if let Self::Throttled { after, .. } = self { *after } else { Duration::ZERO }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let Details { name, retry_after_seconds } = status.details.unwrap_or_default();
        let message = clip(&status.message, 2000);
        match status.code {
            401 => Self::Unauthorized,
            // Admission answers 403 too. Only the authorizer words it like this.
            403 if message.contains("forbidden: User \"") && message.contains("\" cannot ") => Self::Forbidden(message),
            404 if status.reason == "NotFound" && !name.is_empty() => Self::NotFound { name, message },
            404 => Self::NotServed(message),
            409 if status.reason == "AlreadyExists" => Self::AlreadyExists(message),
            409 => Self::Conflict(message),
            410 => Self::Expired,
            429 => {
                Self::Throttled { after: Duration::from_secs(retry_after_seconds.unwrap_or(1).clamp(1, 30)), message }
            }
            400..=499 if status.code != 408 => Self::Denied(message),
            _ => Self::Unavailable(message),
        }
    }
}

/// A body that broke off.
impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Unreachable(format!("the other end of an open connection: {}", cause(&error)))
    }
}

/// The innermost error, which is the one that a person can act on.
pub(super) fn cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: u16, body: &str) -> Failure {
        Failure::from_response(code, &HeaderMap::new(), body.as_bytes())
    }

    #[test]
    fn only_a_404_that_names_an_object_is_not_found() {
        let named = r#"{"reason":"NotFound","message":"m","details":{"name":"a"}}"#;
        assert!(matches!(failure(404, named), Failure::NotFound { name, .. } if name == "a"));
        for body in ["404 page not found", "", "{}", r#"{"reason":"NotFound","message":"m","details":{}}"#] {
            assert!(matches!(failure(404, body), Failure::NotServed(_)), "{body}");
        }
    }

    #[test]
    fn a_refused_impersonation_is_told_from_the_users_own_refusal() {
        let refusal = |verb: &str| {
            let message = format!(r#"pods is forbidden: User "u" cannot {verb} resource "pods" in API group """#);
            failure(403, &serde_json::json!({"message": message}).to_string())
        };
        for verb in ["impersonate", "impersonate:user-info", "impersonate-on:serviceaccount:create"] {
            assert!(refusal(verb).is_of_impersonation(), "{verb}");
        }
        assert!(matches!(refusal("create"), Failure::Forbidden(_)) && !refusal("create").is_of_impersonation());
    }

    #[test]
    fn rbac_is_told_from_admission() {
        let rbac = r#"{"message":"pods \"a\" is forbidden: User \"u\" cannot delete resource \"pods\""}"#;
        assert!(matches!(failure(403, rbac), Failure::Forbidden(_)));
        let policy = r#"{"message":"pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' denied request"}"#;
        assert!(matches!(failure(403, policy), Failure::Denied(_)));
    }
}
