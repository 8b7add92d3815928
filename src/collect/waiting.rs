//! Says why a terminating dependent has not gone, once it has had its time.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Collector, Obstacle};
use crate::api::Reason;
use crate::model::text::clip;
use crate::model::{Object, names};

/// How long another controller's finalizer may take before it is reported.
const USUAL: Duration = Duration::from_secs(5);
/// The same for what Kubernetes or kube-tether is itself working through.
const SLOW: Duration = Duration::from_secs(15);

fn is_routine(finalizer: &str) -> bool {
    matches!(finalizer, names::FINALIZER | "foregroundDeletion" | "customresourcecleanup.apiextensions.k8s.io")
}

/// Whether `object` has been terminating for long enough to be looked into.
pub fn is_slow(object: &Object, now: Timestamp) -> bool {
    is_older_than(object, USUAL, now)
}

/// Whether `object` may only be waiting its turn, given how long ago anything else of its owner's went. The built-in
/// collector finishes just a few foreground deletes a second.
pub fn is_queued(object: &Object, stalled: Duration) -> bool {
    stalled < SLOW && !object.finalizers.is_empty() && object.finalizers.iter().all(|finalizer| is_routine(finalizer))
}

fn is_older_than(object: &Object, limit: Duration, now: Timestamp) -> bool {
    object
        .deleted
        .and_then(|deleted| Duration::try_from(now.duration_since(deleted)).ok())
        .is_some_and(|age| age >= limit)
}

impl Collector {
    pub async fn why_terminating(&self, object: &Object) -> Option<Obstacle> {
        let now = Timestamp::now();
        if !is_slow(object, now) {
            return None;
        }
        let conditions = if object.kind.is_container() { self.conditions(object).await } else { Vec::new() };
        let is_routine = object.finalizers.iter().all(|finalizer| is_routine(finalizer));
        if is_routine && conditions.is_empty() && !is_older_than(object, SLOW, now) {
            return None;
        }
        let name = object.reference();
        let finalizers = clip(&object.finalizers.join(", "), 300);
        let cause = if !conditions.is_empty() {
            format!("Clear up what is left in it. Its conditions say: {}", conditions.join("; "))
        } else if !is_routine {
            format!("It waits for the finalizers {finalizers}. Check the controllers behind them.")
        } else if object.has_finalizer(names::FINALIZER) {
            format!("It is an owner itself: see `tether tree {}`.", object.arguments())
        } else if object.kind.is_container() {
            "It waits for Kubernetes to delete its contents. Check kube-controller-manager, and their finalizers."
                .into()
        } else if object.finalizers.is_empty() {
            "Its grace period is over. Check its Node.".into()
        } else {
            format!("It waits for its Pods ({finalizers}). Check them, and kube-controller-manager.")
        };
        Some(Obstacle::new(Reason::Finalizer, &name, format!("{name} is still terminating. {cause}")))
    }

    /// What a terminating Namespace or CRD says is wrong.
    async fn conditions(&self, container: &Object) -> Vec<String> {
        let whole: Option<Value> = self.cluster.read(&container.kind, "", &container.name).await.ok().flatten();
        let all = whole.iter().filter_map(|whole| whole["status"]["conditions"].as_array()).flatten();
        let is_trouble = |c: &&Value| {
            c["status"] == "True" && (container.kind.is_namespace() || c["reason"] == "InstanceDeletionFailed")
        };
        all.filter(is_trouble).filter_map(|condition| Some(clip(condition["message"].as_str()?, 300))).collect()
    }
}
