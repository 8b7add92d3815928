//! Keeps each policy's conditions, and the admission rules that they report on.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tokio::sync::watch;
use tracing::{debug, warn};

use super::guard_coverage::{Coverage, warnings};
use super::{Controller, guard};
use crate::api::{Blocker, CleanupPolicy, CleanupPolicyStatus, GUARDED, Mode, UNGUARDED, WARNING};
use crate::cluster::Failure;
use crate::plan::Fault;

impl Controller {
    pub(super) async fn keep_policy_status(self: Arc<Self>) -> Infallible {
        let (for_the_guard, seen_by_the_guard) = watch::channel(Vec::new());
        let coverage = watch::Sender::default();
        let write = async {
            let mut covered = coverage.subscribe();
            loop {
                let policies: Vec<CleanupPolicy> = self.policies.iter().map(|policy| policy.clone()).collect();
                for_the_guard.send_replace(policies.clone());
                for policy in policies {
                    let coverage: Coverage = Coverage::clone(&covered.borrow());
                    if let Err(failure) = self.write_conditions(&policy, &coverage).await {
                        debug!(policy = policy.metadata.name, "cannot write the status: {failure}");
                        let pause = if failure.is_transient() { 250 } else { 5000 };
                        tokio::time::sleep(Duration::from_millis(pause)).await;
                        self.policy_status.notify_one();
                    }
                }
                tokio::select! {
                    () = self.policy_status.notified() => {}
                    _ = covered.changed() => {}
                }
            }
        };
        tokio::select! {
            never = guard::keep(&self.collector.cluster, seen_by_the_guard, &coverage) => never,
            never = write => never,
        }
    }

    /// What is wrong with `policy`, or `None` while that is not known.
    fn readiness(&self, policy: &CleanupPolicy) -> Option<Result<(), Fault>> {
        let id = policy.spec.owner.id();
        let catalog = self.collector.catalog();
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
                Some(Err(Fault { reason, message: Blocker::unreadable("list", catalog.get(&id)?, &failure).message }))
            }
        }
    }

    async fn write_conditions(&self, policy: &CleanupPolicy, coverage: &Coverage) -> Result<(), Failure> {
        let catalog = self.collector.catalog();
        let unguarded = coverage.fault(policy, &catalog);
        // A guard that has gone is reported even while nothing else is known.
        let Some(readiness) =
            self.readiness(policy).or(unguarded.as_ref().filter(|_| policy.is_guarded()).map(|_| Ok(())))
        else {
            return Ok(());
        };
        let fault = readiness.err().or(unguarded.clone());
        let warnings = warnings(policy, &catalog);
        let kind = policy.spec.owner.id();
        let (reason, mut message) = match policy.spec.mode {
            Mode::Enforce => ("Enforcing", format!("Owners of kind {kind} are held until their dependents are gone")),
            Mode::Report => ("Reporting", format!("Owners of kind {kind} get records, and nothing is deleted")),
        };
        for warning in &warnings {
            message = format!("{}. {WARNING} {warning}", message.trim_end_matches('.'));
        }
        let mut conditions = vec![condition(policy, self.now(), "Ready", fault.as_ref(), (reason, message))];
        if policy.needs_a_guard() {
            let in_force = ("InForce", "Marking a dependent needs permission to delete it".to_owned());
            conditions.push(condition(policy, self.now(), GUARDED, unguarded.as_ref(), in_force));
        }
        let is_news = policy.ready_condition().is_none_or(|before| before.message != conditions[0].message);
        let status = CleanupPolicyStatus { conditions };
        if policy.status.as_ref() == Some(&status) {
            return Ok(());
        }
        self.collector.cluster.write_policy_status(policy, status).await?;
        let name = &policy.metadata.name;
        match fault {
            // Every new label and mapping waits for a moment.
            Some(fault)
                if fault.reason == UNGUARDED && coverage.trouble.is_none() && coverage.expiry_trouble.is_none() => {}
            Some(fault) => warn!(policy = name, reason = fault.reason, "the policy is not ready: {}", fault.message),
            None => warnings.iter().filter(|_| is_news).for_each(|warning| warn!(policy = name, "{warning}")),
        }
        Ok(())
    }
}

/// The condition `name`, which is true with this reason and message unless there is a `fault`.
fn condition(
    policy: &CleanupPolicy,
    now: jiff::Timestamp,
    name: &str,
    fault: Option<&Fault>,
    otherwise: (&str, String),
) -> Condition {
    let (status, (reason, message)) =
        fault.map_or(("True", otherwise), |fault| ("False", (fault.reason, fault.message.clone())));
    let since = policy.condition(name).filter(|before| before.status == status);
    Condition {
        type_: name.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: policy.metadata.generation,
        last_transition_time: since.map_or(Time(now), |before| before.last_transition_time.clone()),
    }
}
