//! An autoscaler has no workload, or an admission policy's binding has no policy.

use std::time::Duration;

use crate::facts::Facts;
use crate::findings::dead::{self, Verdict};
use crate::findings::{Candidates, Check, Context, Dead, Subject};
use crate::graph::Use;
use crate::model::has_passed;

/// The target of a younger object may be about to follow.
const TO_FOLLOW: Duration = Duration::from_secs(60);

pub const CHECK: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[
            ("autoscaling", "HorizontalPodAutoscaler"),
            ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
            ("admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding"),
        ],
        fields: &["/spec/scaleTargetRef", "/spec/policyName"],
    },
    judge: |subject, context, facts| dead::finding(subject, target(subject, context, facts), context, facts),
};

fn target(subject: &Subject, context: &Context, facts: &Facts) -> Verdict {
    if !has_passed(TO_FOLLOW, subject.object.created, context.now) {
        return Ok(None);
    }
    let (usage, harm) = if subject.object.kind.id.group == "autoscaling" {
        (Use::ScaleTarget, "it scales nothing now, and will scale the next workload of that name.")
    } else {
        (Use::AdmissionPolicy, "the binding enforces nothing now, and will enforce the next policy of that name.")
    };
    Ok(Dead::without(dead::absent(&dead::named(subject, usage), facts)?, harm))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::findings::fixtures::*;

    #[test]
    fn a_target_is_missing_only_after_a_minute() {
        let policy = "ValidatingAdmissionPolicy.admissionregistration.k8s.io//up";
        let cluster = Holding::default().with("Deployment.apps/a/up", &[]).with(policy, &[]);
        for named in [
            "HorizontalPodAutoscaler.autoscaling/a/b",
            "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io//b",
        ] {
            let judged = |target: &str, second: i64| {
                let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": target});
                let subject = whole(named, &[], json!({"spec": {"scaleTargetRef": workload, "policyName": target}}));
                let now = jiff::Timestamp::from_second(second).unwrap();
                words(found_in(Context { now, ..context() }, &cluster, &subject))
            };
            assert_eq!(judged("down", 60), "DeadReference, swept");
            assert_eq!(judged("down", 59), "nothing");
            assert_eq!(judged("up", 60), "nothing");
        }
    }
}
