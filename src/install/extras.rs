//! Objects that only `deploy/` has, so that only its generator needs them.

use serde_json::{Value, json};

use super::Options;
use super::collector::{COLLECT, with_reach};
use super::parts::{account, object, pod, rule};
use crate::model::names::GROUP;

/// The collector with a role that names its kinds, and flags that exclude every other built-in kind.
pub fn narrow(options: &Options) -> Vec<Value> {
    let core = [
        "configmaps",
        "limitranges",
        "namespaces",
        "persistentvolumeclaims",
        "resourcequotas",
        "serviceaccounts",
        "services",
    ];
    let own =
        ["cleanuppolicies", "cleanuppolicies/status", "templateinstances", "templates", "tethers", "tethers/status"];
    let rules = vec![
        rule("", &core, COLLECT),
        rule("apps", &["daemonsets", "deployments", "statefulsets"], COLLECT),
        rule("autoscaling", &["horizontalpodautoscalers"], COLLECT),
        rule("batch", &["cronjobs", "jobs"], COLLECT),
        rule("networking.k8s.io", &["ingresses", "networkpolicies"], COLLECT),
        rule("policy", &["poddisruptionbudgets"], COLLECT),
        rule("rbac.authorization.k8s.io", &["clusterrolebindings", "clusterroles", "rolebindings", "roles"], COLLECT),
        rule(GROUP, &own, COLLECT),
        rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["get", "list", "watch"]),
        rule("apiregistration.k8s.io", &["apiservices"], &["get", "list", "watch"]),
    ];
    // A glob may match nothing, which suits the kinds that only some releases have.
    let excluded = "endpoints nodes persistentvolumes pods podtemplates replicationcontrollers secrets \
        controllerrevisions.apps replicasets.apps ingressclasses.networking.k8s.io ipaddresses*.k8s.io \
        servicecidrs*.k8s.io *.admissionregistration.k8s.io *.apiextensions.k8s.io *.apiregistration.k8s.io \
        *.certificates.k8s.io *.coordination.k8s.io *.discovery.k8s.io *.flowcontrol.apiserver.k8s.io *.node.k8s.io \
        *.resource.k8s.io *.scheduling.k8s.io *.storage.k8s.io";
    let mut objects = with_reach(options, rules);
    for args in
        objects.iter_mut().filter_map(|o| o.pointer_mut("/spec/template/spec/containers/0/args")?.as_array_mut())
    {
        args.extend(excluded.split(' ').map(|kind| format!("--exclude-kind={kind}").into()));
    }
    objects
}

/// The Job that the chart runs before its removal, and an account that exists only for that long.
pub fn uninstall_hook(options: &Options) -> Vec<Value> {
    const NAME: &str = "kube-tether-uninstall";
    let everywhere = [rule("*", &["*"], &["get", "list", "patch"]), rule(GROUP, &["tethers/status"], &["update"])];
    let mut pod = pod(options, NAME, &["uninstall", "--yes", "--namespace", &options.namespace]);
    pod["spec"]["restartPolicy"] = "Never".into();
    let job = json!({"spec": {"backoffLimit": 2, "template": pod}});
    let mut objects = account(options, NAME, &everywhere, &[]);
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
