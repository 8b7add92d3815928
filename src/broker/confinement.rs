//! `--confine`: the broker acts for its default user in its default namespace, whatever a platform claims.

use http::StatusCode;

use super::Settings;
use super::reply::BrokerError;
use crate::api::Requester;

fn outside(what: &str) -> BrokerError {
    BrokerError::new(StatusCode::FORBIDDEN, format!("this broker runs with --confine, and serves only {what}"))
}

impl Settings {
    pub(super) fn require_user(&self, user: &Requester) -> Result<(), BrokerError> {
        match &self.default_requester {
            Some(only) if self.is_confined && only.username != user.username => {
                Err(outside(&format!("the user {}", only.username)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_namespace(&self, namespace: &str) -> Result<(), BrokerError> {
        match &self.default_namespace {
            Some(only) if self.is_confined && only != namespace => Err(outside(&format!("the namespace {only}"))),
            _ => Ok(()),
        }
    }
}
