//! Keeps each policy's `Ready` condition.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tracing::{debug, warn};

use super::Controller;
use crate::api::{CleanupPolicy, CleanupPolicyStatus, Mode};
use crate::cluster::Failure;
use crate::collect::Obstacle;
use crate::plan::Fault;

impl Controller {
    pub(super) async fn keep_policy_status(self: Arc<Self>) -> Infallible {
        loop {
            self.policy_status.notified().await;
            let policies: Vec<CleanupPolicy> = self.policies.iter().map(|policy| policy.clone()).collect();
            for policy in policies {
                if let Err(failure) = self.write_readiness(&policy).await {
                    debug!(policy = policy.metadata.name, "cannot write the status: {failure}");
                    tokio::time::sleep(Duration::from_millis(if failure.is_transient() { 250 } else { 5000 })).await;
                    self.policy_status.notify_one();
                }
            }
        }
    }

    /// What is wrong with `policy`, or `None` while that is not known.
    fn readiness(&self, policy: &CleanupPolicy) -> Option<Result<(), Fault>> {
        let (id, catalog) = (policy.spec.owner.id(), self.collector.catalog());
        if let Some(fault) = self.collector.policies().fault(policy.metadata.name.as_deref()?, &id, &catalog) {
            return Some(Err(fault));
        }
        match self.owner_lists.get(&id)?.clone() {
            Ok(()) => Some(Ok(())),
            Err(failure)
                if failure.is_general() || matches!(failure, Failure::Throttled { .. }) && policy.is_ready() =>
            {
                None
            }
            Err(failure) => {
                let reason = if matches!(failure, Failure::Forbidden(_)) { "Forbidden" } else { "Unavailable" };
                Some(Err(Fault { reason, message: Obstacle::unreadable("list", catalog.get(&id)?, &failure).message }))
            }
        }
    }

    async fn write_readiness(&self, policy: &CleanupPolicy) -> Result<(), Failure> {
        let Some(readiness) = self.readiness(policy) else { return Ok(()) };
        let kind = policy.spec.owner.id();
        let (status, reason, message) = match (&readiness, policy.spec.mode) {
            (Ok(()), Mode::Enforce) => {
                ("True", "Enforcing", format!("Owners of kind {kind} are held until their dependents are gone"))
            }
            (Ok(()), Mode::Report) => {
                ("True", "Reporting", format!("Owners of kind {kind} get records, and nothing is deleted"))
            }
            (Err(fault), _) => ("False", fault.reason, fault.message.clone()),
        };
        let before = policy.ready_condition();
        let since = before.filter(|before| before.status == status).map(|before| before.last_transition_time.clone());
        let condition = Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: reason.into(),
            message,
            observed_generation: policy.metadata.generation,
            last_transition_time: since.unwrap_or_else(|| Time(jiff::Timestamp::now())),
        };
        if before == Some(&condition) {
            return Ok(());
        }
        self.collector.cluster.write_policy_status(policy, CleanupPolicyStatus { conditions: vec![condition] }).await?;
        if let Err(fault) = readiness {
            warn!(policy = policy.metadata.name, reason = fault.reason, "the policy is not ready: {}", fault.message);
        }
        Ok(())
    }
}
