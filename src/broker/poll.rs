//! How an instance stands: `last_operation`, and fetching it.

use http::StatusCode;
use serde_json::json;

use super::Broker;
use super::deprovision::{Progress, gone};
use super::locator::Locator;
use super::reply::{BrokerError, DEPROVISION, PROVISION, Reply, answer};
use super::request::Request;
use crate::api::TemplateInstance;
use crate::template::{READY, State};

const IN_PROGRESS: &str = "in progress";
const FAILED: &str = "failed";

pub fn not_found() -> BrokerError {
    BrokerError::new(StatusCode::NOT_FOUND, "there is no provisioned instance with this ID")
}

/// Whether the instance can be fetched and bound.
pub fn is_usable(locator: &Locator, instance: &TemplateInstance) -> bool {
    locator.deprovisioner.is_none() && State::of(instance) == State::Ready
}

impl Broker {
    pub(super) async fn poll(&self, request: &Request) -> Reply {
        let user = self.user_if_any(&request.origin)?;
        let operation = request.query("operation");
        if operation.is_some_and(|name| name != PROVISION && name != DEPROVISION) {
            return Err(BrokerError::bad(format!("operation must be {PROVISION} or {DEPROVISION}")));
        }
        let Some(locator) = self.locate(&request.instance_id).await? else {
            // Only the answer to a deprovision names that operation, so a platform that does was told of one.
            let is_gone = match operation {
                Some(name) => name == DEPROVISION,
                None => self.was_deprovisioned(&request.instance_id).await?,
            };
            return Err(if is_gone { gone() } else { not_found() });
        };
        let instance = self.instance_for(user, &locator).await?;
        let (state, description) = match (&locator.deprovisioner, operation) {
            (Some(_), Some(PROVISION)) => (FAILED, "the instance is being deprovisioned".to_owned()),
            (Some(_), _) => match self.advance(&locator, instance).await? {
                Progress::Done => return Err(gone()),
                Progress::Waiting(why) => (IN_PROGRESS, why),
            },
            (None, Some(DEPROVISION)) => {
                return Err(BrokerError::bad("no deprovision of this instance has been accepted"));
            }
            (None, _) => self.state_of_provision(&locator, instance.as_ref()),
        };
        answer(StatusCode::OK, json!({"state": state, "description": description}))
    }

    /// The parameters are left out, because any of them may be a password.
    pub(super) async fn fetch_instance(&self, request: &Request) -> Reply {
        let user = self.user_if_any(&request.origin)?;
        let locator = self.locate(&request.instance_id).await?.ok_or_else(not_found)?;
        let instance = self.instance_for(user, &locator).await?;
        instance.filter(|instance| is_usable(&locator, instance)).ok_or_else(not_found)?;
        let Locator { service_id, plan_id, namespace, name, .. } = locator;
        let metadata = json!({"attributes": {"namespace": namespace, "templateInstance": name}});
        answer(StatusCode::OK, json!({"service_id": service_id, "plan_id": plan_id, "metadata": metadata}))
    }

    /// The specification's word for the state, and a description.
    fn state_of_provision(&self, locator: &Locator, instance: Option<&TemplateInstance>) -> (&'static str, String) {
        let is_in_default_namespace = self.settings.default_namespace.as_ref() == Some(&locator.namespace);
        let shown = locator.shown();
        let status = instance.and_then(|instance| instance.status.clone()).unwrap_or_default();
        let warnings = &status.warnings;
        let has_reason = |reason: &str| status.conditions.iter().any(|c| c.type_ == READY && c.reason == reason);
        let lacks_values = has_reason("WaitingForSecret");
        if !locator.placed && (instance.is_none() || lacks_values) {
            return match locator.claimed_until(self.cluster.now()) {
                Some(_) => (IN_PROGRESS, format!("creating {shown}")),
                None => (FAILED, "the provision was cut short; repeat it, or deprovision".to_owned()),
            };
        }
        match instance.map(State::of) {
            Some(State::Ready) if warnings.is_empty() => ("succeeded", format!("{shown} is ready")),
            Some(State::Ready) => ("succeeded", format!("{shown} is ready, with warnings: {}", warnings.join("; "))),
            Some(State::Working(progress)) => (IN_PROGRESS, format!("{shown}: {progress}")),
            Some(State::New) => {
                (IN_PROGRESS, format!("{shown} waits for `tether instantiate`; if this lasts, check that it runs"))
            }
            Some(State::Failed(why)) if has_reason("AlreadyExists") && is_in_default_namespace => {
                let shared =
                    format!("The broker puts the instances of all spaces and users into {}", locator.namespace);
                (FAILED, format!("{shown} has failed: {why}. {shared}, unless the platform sends context.namespace"))
            }
            Some(State::Failed(why)) => (FAILED, format!("{shown} has failed: {why}")),
            Some(State::Deleting) | None => (FAILED, format!("{shown} was deleted in the cluster; deprovision it")),
        }
    }
}
