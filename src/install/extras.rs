//! Objects that only `deploy/` has, so that only its generator needs them.

use serde_json::{Value, json};

use super::Options;
use super::collector::{COLLECT, with_reach};
use super::parts::{account, object, pod, rule};
use crate::model::names::{API_VERSION, GROUP};

/// The narrow role's rules, with `verbs` on the kinds that it collects.
fn named_kinds(verbs: &[&str]) -> Vec<Value> {
    let read: Vec<&str> = verbs.iter().copied().filter(|verb| ["get", "list", "watch"].contains(verb)).collect();
    let core = [
        "configmaps",
        "limitranges",
        "namespaces",
        "persistentvolumeclaims",
        "resourcequotas",
        "serviceaccounts",
        "services",
    ];
    let own = [
        "cleanuppolicies",
        "cleanuppolicies/status",
        "safeguards",
        "templateinstances",
        "templates",
        "tethers",
        "tethers/status",
    ];
    vec![
        rule("", &core, verbs),
        // A claim waits for the Pods that mount it, and for a volume that is kept.
        rule("", &["persistentvolumes", "pods"], &["list"]),
        rule("apps", &["daemonsets", "deployments", "statefulsets"], verbs),
        rule("autoscaling", &["horizontalpodautoscalers"], verbs),
        rule("batch", &["cronjobs", "jobs"], verbs),
        rule("networking.k8s.io", &["ingresses", "networkpolicies"], verbs),
        rule("policy", &["poddisruptionbudgets"], verbs),
        rule("rbac.authorization.k8s.io", &["clusterrolebindings", "clusterroles", "rolebindings", "roles"], verbs),
        rule(GROUP, &own, verbs),
        rule("apiextensions.k8s.io", &["customresourcedefinitions"], &read),
        rule("apiregistration.k8s.io", &["apiservices"], &read),
    ]
}

/// The collector with a role that names its kinds, and flags that exclude every other built-in kind.
pub fn narrow(options: &Options) -> Vec<Value> {
    // A glob may match nothing, which suits the kinds that only some releases have.
    let excluded = "endpoints nodes persistentvolumes pods podtemplates replicationcontrollers secrets \
        controllerrevisions.apps replicasets.apps ingressclasses.networking.k8s.io ipaddresses*.k8s.io \
        servicecidrs*.k8s.io *.admissionregistration.k8s.io *.apiextensions.k8s.io *.apiregistration.k8s.io \
        *.certificates.k8s.io *.coordination.k8s.io *.discovery.k8s.io *.flowcontrol.apiserver.k8s.io *.node.k8s.io \
        *.resource.k8s.io *.scheduling.k8s.io *.storage.k8s.io";
    let mut objects = with_reach(options, named_kinds(COLLECT));
    for args in
        objects.iter_mut().filter_map(|o| o.pointer_mut("/spec/template/spec/containers/0/args")?.as_array_mut())
    {
        args.extend(excluded.split(' ').map(|kind| format!("--exclude-kind={kind}").into()));
    }
    objects
}

/// The Job that the chart runs before its removal, and an account that exists only for that long.
pub fn uninstall_hook(options: &Options, narrow: bool) -> Vec<Value> {
    const NAME: &str = "kube-tether-uninstall";
    let verbs = ["get", "list", "patch"];
    let mut everywhere = if narrow { named_kinds(&verbs) } else { vec![rule("*", &["*"], &verbs)] };
    everywhere.extend([rule(GROUP, &["tethers/status"], &["update"]), rule(GROUP, &["safeguards"], &["list"])]);
    let mut pod = pod(options, NAME, &["uninstall", "--yes", "--namespace", &options.namespace]);
    pod["spec"]["restartPolicy"] = "Never".into();
    let job = json!({"spec": {"backoffLimit": 2, "template": pod}});
    let mut objects = account(options, NAME, &everywhere, &[rule("coordination.k8s.io", &["leases"], &["get"])]);
    objects.push(object("batch/v1", "Job", &options.namespace, NAME, job));
    for (order, object) in objects.iter_mut().enumerate() {
        object["metadata"]["annotations"] = json!({
            "helm.sh/hook": "pre-delete",
            "helm.sh/hook-weight": order.to_string(),
            "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
        });
    }
    objects
}

/// The policies that are shipped but off, each with the name of its file.
pub fn policies() -> [(&'static str, Value); 2] {
    let policy = |name, spec| (name, object(API_VERSION, "CleanupPolicy", "", name, json!({"spec": spec})));
    let helm = json!({
        "owner": {"group": "", "kind": "Namespace"},
        "byName": [{
            "name": {"annotation": "meta.helm.sh/release-namespace"},
            "selector": {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}},
        }],
    });
    // OLM copies a ClusterServiceVersion into every namespace that it serves, and removes those copies at will.
    let original = json!({"matchExpressions": [{"key": "olm.copiedFrom", "operator": "DoesNotExist"}]});
    let olm = json!({
        "owner": {"group": "operators.coreos.com", "kind": "ClusterServiceVersion", "selector": original},
        "byName": [{
            "name": {"label": "olm.owner"},
            "namespace": {"label": "olm.owner.namespace"},
            "selector": {"matchLabels": {"olm.owner.kind": "ClusterServiceVersion"}},
        }],
    });
    [policy("helm-releases", helm), policy("olm-operators", olm)]
}
