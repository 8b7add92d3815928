//! The little that a preview needs to know of a workload: what it serves, what it runs, and which claims it made.

use std::sync::Arc;

use serde_json::Value;

use super::Going;
use crate::graph::{Name, items, pod_spec, text};
use crate::model::{GroupKind, Kind, Labels, Object, Origin};

/// The kinds that run programs for good. A Job's Pods end by themselves.
pub const WORKLOADS: [(&str, &str); 6] = [
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("apps", "ReplicaSet"),
    ("", "ReplicationController"),
    ("", "Pod"),
];

/// Many programs are called this, so it tells none of them from another.
const COMMON_NAMES: [&str; 6] = ["manager", "controller", "operator", "main", "app", "kubectl"];

pub fn is_workload(kind: &GroupKind) -> bool {
    WORKLOADS.iter().any(|(group, name)| kind.is(group, name))
}

pub struct Workload {
    pub object: Arc<Object>,
    pub account: Name,
    /// Whether it is a Pod that has been scheduled.
    pub is_on_a_node: bool,
    pod_labels: Labels,
    /// Its own name, and those of its containers, images and commands.
    programs: Vec<String>,
    claim_templates: Vec<String>,
}

impl Workload {
    pub fn read(object: &Arc<Object>, body: &Value) -> Self {
        let is_pod = object.kind.id.is("", "Pod");
        let pod = pod_spec(&object.kind.id, body);
        let account = pod["serviceAccountName"].as_str().unwrap_or("default");
        let template = if is_pod { body } else { &body["spec"]["template"] };
        let labels = template["metadata"]["labels"].as_object().into_iter().flatten();
        let mut programs = vec![object.name.to_string()];
        for container in items(&pod["containers"]) {
            for path in [&container["name"], &container["image"], &container["command"][0]] {
                let file = text(path).rsplit('/').next().unwrap_or_default();
                programs.extend(file.split([':', '@']).next().map(str::to_owned));
            }
        }
        let templates = items(&body["spec"]["volumeClaimTemplates"]).iter();
        Self {
            object: object.clone(),
            account: Name::new("", "ServiceAccount", &object.namespace, account),
            is_on_a_node: is_pod && !text(&pod["nodeName"]).is_empty(),
            pod_labels: labels.map(|(key, value)| (key, text(value))).collect(),
            programs,
            claim_templates: templates.map(|template| text(&template["metadata"]["name"]).to_owned()).collect(),
        }
    }

    /// Whether it is not just a part of another workload that goes.
    pub(super) fn is_topmost(&self, going: &Going) -> bool {
        let parent = going.get(&self.object).and_then(|departure| departure.parent.as_ref());
        parent.is_none_or(|parent| !is_workload(&parent.kind.id))
    }

    /// Whether a Service in `namespace` with `selector` sends requests to its Pods.
    pub(super) fn serves(&self, namespace: &str, selector: &Labels) -> bool {
        *self.object.namespace == *namespace
            && selector.iter().next().is_some()
            && selector.iter().all(|(key, value)| self.pod_labels.get(key) == Some(value))
    }

    /// Whether it has the name that a field manager has by default: its program's.
    pub(super) fn runs(&self, manager: &str) -> bool {
        !manager.is_empty() && !COMMON_NAMES.contains(&manager) && self.programs.iter().any(|name| name == manager)
    }

    pub(super) fn makes_claims(&self) -> bool {
        !self.claim_templates.is_empty()
    }

    /// A StatefulSet's claims are named `TEMPLATE-STATEFULSET-ORDINAL`.
    pub(super) fn made_claim(&self, claim: &Object) -> bool {
        if !claim.kind.id.is("", "PersistentVolumeClaim") || claim.namespace != self.object.namespace {
            return false;
        }
        let Some((stem, ordinal)) = claim.name.rsplit_once('-') else { return false };
        let has_stem = |template: &String| stem == format!("{template}-{}", self.object.name);
        ordinal.parse::<u32>().is_ok() && self.claim_templates.iter().any(has_stem)
    }
}

/// A role that is bound to a ServiceAccount.
pub struct Grant {
    pub account: Name,
    pub role: Name,
    pub rules: Vec<Value>,
}

impl Grant {
    /// Whether the role was written for a controller of `kind`. Many may update a built-in kind, or every group.
    pub(super) fn lets_control(&self, kind: &Kind) -> bool {
        let allows = |rule: &Value| {
            let lists = |field: &str, wanted: &[&str]| items(&rule[field]).iter().any(|it| wanted.contains(&text(it)));
            lists("apiGroups", &[&kind.id.group])
                && lists("resources", &["*", &kind.plural, &format!("{}/finalizers", kind.plural)])
                && lists("verbs", &["*", "update", "patch"])
        };
        kind.origin != Origin::BuiltIn && self.rules.iter().any(allows)
    }
}
