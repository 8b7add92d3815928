//! The admission rules that the collector compiles, and what a policy says of them.

mod a_policy_that_cannot_work_says_why;
mod a_policy_waits_for_its_guard;
mod a_setting_that_is_nearly_right_keeps;
mod a_tenant_sees_only_their_own;

use crate::support::*;

/// Waits until the compiled rules, and no longer the slower ones, guard the policy for `kind`.
#[track_caller]
pub fn wait_compiled(w: &World, kind: &Value) -> Value {
    w.wait_until(&policy(kind), "the compiled rules", |now| {
        now.label("kube-tether.dev/compiled").is_some()
            && now.condition("Ready")["status"] == "True"
            && now.condition("Ready")["observedGeneration"] == now["metadata"]["generation"]
    })
}
