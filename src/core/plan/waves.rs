//! The order in which kinds go, and how.

use crate::model::{Kind, Object, Origin, names};

const EVERYTHING_ELSE: i32 = 50;

pub fn default_wave(kind: &Kind) -> i32 {
    match (kind.id.group.as_str(), kind.id.kind.as_str()) {
        // A webhook that outlived its Service would refuse every later delete.
        ("admissionregistration.k8s.io", _) => 10,
        // Without its policy an owner is released, and would leave its own dependents behind.
        (names::GROUP, "CleanupPolicy") => 70,
        // Their operator has to be alive to finalize them.
        _ if kind.origin != Origin::BuiltIn => 20,
        ("apiextensions.k8s.io" | "apiregistration.k8s.io", _) => 25,
        ("", "Service") | ("networking.k8s.io", "Ingress") => 30,
        ("", "Pod") => 40,
        _ if deletes_in_foreground(kind) => 40,
        ("", "Namespace") => 60,
        _ => EVERYTHING_ELSE,
    }
}

/// What goes in `wave` by default, to follow its number.
pub fn wave_name(wave: i32) -> &'static str {
    match wave {
        10 => ": admission",
        20 => ": custom resources",
        25 => ": CRDs and APIServices",
        30 => ": Services and Ingresses",
        40 => ": workloads",
        EVERYTHING_ELSE => ": everything else",
        60 => ": Namespaces",
        70 => ": CleanupPolicies",
        _ => "",
    }
}

/// Whether objects of `kind` go before the general run of objects, which they may need in order to go.
pub fn goes_early(kind: &Kind) -> bool {
    default_wave(kind) < EVERYTHING_ELSE
}

/// Whether `kind` is a built-in workload, which counts as gone only when its Pods are.
pub fn deletes_in_foreground(kind: &Kind) -> bool {
    matches!(
        (kind.id.group.as_str(), kind.id.kind.as_str()),
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
            | ("batch", "Job" | "CronJob")
            | ("", "ReplicationController")
    )
}

/// Whether it pays to look for children of `object` that a later wave must wait for. That lists every kind, so it is done
/// for what operators act on and for what someone has put in order. Kubernetes waits for a workload's children itself.
pub fn may_have_slow_children(object: &Object) -> bool {
    let kind = &object.kind;
    let is_acted_on = kind.origin != Origin::BuiltIn || (kind.namespaced && goes_early(kind));
    (is_acted_on || object.marks.wave.is_some()) && !deletes_in_foreground(kind) && !kind.is_container()
}

/// Whether `object` only waits for what uses it, which may go in a later wave.
pub fn waits_only_for_volume_users(object: &Object) -> bool {
    let protects_a_volume = |finalizer: &String| {
        matches!(
            finalizer.as_str(),
            "kubernetes.io/pvc-protection"
                | "kubernetes.io/pv-protection"
                | "kubernetes.io/vac-protection"
                | "kubernetes.io/pv-controller"
                | "external-provisioner.volume.kubernetes.io/finalizer"
        )
    };
    !object.finalizers.is_empty() && object.finalizers.iter().all(protects_a_volume)
}
