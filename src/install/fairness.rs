//! Where the API server's priority and fairness puts kube-tether's requests.
//!
//! The collector has a priority level of its own, so a large cleanup fills no queue that other controllers wait in.
//! The Leases go with the control plane's, so a renewal does not wait behind that cleanup.

use serde_json::{Value, json};

use super::parts::object;
use super::{Options, templates};
use crate::model::names::APP;

const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";

pub fn objects(options: &Options) -> Vec<Value> {
    // The share of the built-in controllers' level. Long queues, because a start lists every kind.
    let queuing = json!({"queues": 64, "handSize": 6, "queueLengthLimit": 200});
    let limits = json!({
        "nominalConcurrencyShares": 40,
        "lendablePercent": 50,
        "limitResponse": {"type": "Queue", "queuing": queuing},
    });
    let level = json!({"spec": {"type": "Limited", "limited": limits}});

    let leases = json!({"resourceRules": [{
        "apiGroups": ["coordination.k8s.io"],
        "resources": ["leases"],
        "verbs": ["get", "create", "update"],
        "namespaces": [options.namespace],
    }]});
    let everything = json!({
        "resourceRules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"], "namespaces": ["*"], "clusterScope": true}],
        "nonResourceRules": [{"nonResourceURLs": ["*"], "verbs": ["*"]}],
    });
    let schema = |name: &str, precedence: u32, level: &str, by: &str, accounts: &[&str], mut rule: Value| {
        let subject =
            |name| json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": options.namespace, "name": name}});
        rule["subjects"] = accounts.iter().map(subject).collect();
        let spec = json!({
            "matchingPrecedence": precedence,
            "priorityLevelConfiguration": {"name": level},
            "distinguisherMethod": {"type": by},
            "rules": [rule],
        });
        object(FLOW_CONTROL, "FlowSchema", "", name, json!({"spec": spec}))
    };
    vec![
        object(FLOW_CONTROL, "PriorityLevelConfiguration", "", APP, level),
        schema("kube-tether-leases", 210, "leader-election", "ByUser", &[APP, templates::NAME], leases),
        schema(APP, 1000, APP, "ByNamespace", &[APP], everything),
    ]
}
