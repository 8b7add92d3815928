//! Writes the world as the objects that the program reads, and reads its patches back.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::resources::Resource;
use crate::clock::{Ms, ms, timestamp, whole_second};
use crate::world::{
    Author, DELAY, Expires, Id, Kind, LIFETIME, NAMES, NOTICE, Name, Policy, RELEASES, Stamp, Thing, Writer,
};

const FINALIZER: &str = "kube-tether.dev/cleanup";
const STAMP: &str = "kube-tether.dev/stamp";
const EXPIRES: &str = "kube-tether.dev/expires";
const ADOPTED: &str = "kube-tether.dev/adopted";
/// For each policy, the label with the UID and the label with the name.
const BY_UID: [&str; 3] = ["kube-tether.dev/owner", "team-uid", "namespace-uid"];
const BY_NAME: [&str; 3] = ["tenant", "team", "namespace"];
const HELM_LABEL: &str = "app.kubernetes.io/managed-by";
const HELM_NAME: &str = "meta.helm.sh/release-name";
const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const RELEASE: &str = "web";

/// Each with the field that it is in, its key and its value.
pub const KEEP_MARKS: [[&str; 3]; 7] = [
    ["annotations", "kube-tether.dev/keep", "true"],
    ["annotations", "helm.sh/resource-policy", "keep"],
    ["annotations", "argocd.argoproj.io/sync-options", "Delete=confirm"],
    ["labels", "kustomize.toolkit.fluxcd.io/reconcile", "disabled"],
    ["annotations", "kube-tether.dev/keep", "yes"],
    ["labels", "kube-tether.dev/keep", ""],
    ["annotations", "cli-utils.sigs.k8s.io/on-remove", "keep"],
];

pub fn uid(id: Id) -> String {
    format!("00000000-0000-0000-0000-{id:012}")
}

pub fn id(uid: &str) -> Option<Id> {
    uid.strip_prefix("00000000-0000-0000-0000-")?.parse().ok()
}

pub fn stored_time(time: Ms) -> Value {
    json!(timestamp(whole_second(time)))
}

pub fn own_name(name: Name) -> &'static str {
    match name {
        Name::Team => "team",
        Name::Work => "work",
        Name::Preview => "preview",
        Name::Release | Name::ReleaseInPreview => "sh.helm.release.v1.web.v1",
        _ if name.home().is_some() => "b",
        _ => "a",
    }
}

pub fn namespace(name: Name) -> &'static str {
    match name.home() {
        Some(home) => own_name(home),
        None if name.kind().is_namespaced() => "home",
        None => "",
    }
}

pub fn name_at(kind: Kind, its_namespace: &str, its_name: &str) -> Option<Name> {
    NAMES
        .into_iter()
        .find(|name| name.kind() == kind && namespace(*name) == its_namespace && own_name(*name) == its_name)
}

pub fn reference(name: Name) -> String {
    let names = Resource::Of(name.kind()).names();
    let dot = if names.group.is_empty() { "" } else { "." };
    format!("{}{dot}{}/{}/{}", names.kind, names.group, namespace(name), own_name(name))
}

pub fn by_reference(text: &str) -> Option<Name> {
    NAMES.into_iter().find(|name| reference(*name) == text)
}

/// How a command line names it.
pub fn arguments(name: Name) -> String {
    let object = format!("{}/{}", Resource::Of(name.kind()).names().plural, own_name(name));
    if name.kind().is_namespaced() { format!("{object} -n {}", namespace(name)) } else { object }
}

pub fn object(name: Name, thing: &Thing) -> Value {
    let mut metadata = json!({"name": own_name(name), "uid": uid(thing.id)});
    metadata["creationTimestamp"] = stored_time(thing.created);
    if name.kind().is_namespaced() {
        metadata["namespace"] = json!(namespace(name));
    }
    if let Some(deleted) = thing.deleted {
        metadata["deletionTimestamp"] = stored_time(deleted);
    }
    let finalizers = [(thing.finalized, FINALIZER), (thing.held, "example.com/held")];
    metadata["finalizers"] = finalizers.iter().filter(|(has_it, _)| *has_it).map(|(_, name)| *name).collect();
    if let Some(parent) = thing.parent {
        let resource = Resource::Of(parent.name.kind());
        metadata["ownerReferences"] = json!([{
            "apiVersion": resource.api_version(),
            "kind": resource.names().kind,
            "name": own_name(parent.name),
            "uid": uid(parent.id),
            "controller": parent.controls,
        }]);
    }
    metadata["labels"] = labels(name, thing);
    metadata["annotations"] = annotations(name, thing);
    if let Some(which) = thing.keep {
        let [field, key, value] = KEEP_MARKS[which];
        metadata[field][key] = json!(value);
    }
    metadata["managedFields"] = managed_fields(thing, &metadata);
    let mut object = body(name, thing);
    object["metadata"] = metadata;
    object
}

fn labels(name: Name, thing: &Thing) -> Value {
    let mut labels = json!({});
    for (key, owner) in BY_UID.into_iter().zip(thing.labels) {
        if let Some(owner) = owner {
            labels[key] = json!(uid(owner));
        }
    }
    if let Some(owner) = thing.names {
        labels[BY_NAME[owner.kind() as usize]] = json!(own_name(owner));
        if owner.kind().is_namespaced() {
            labels["tenant-namespace"] = json!(namespace(owner));
        }
    }
    if thing.selected {
        labels["managed"] = json!("true");
    }
    if let Some(which) = thing.restore {
        labels["velero.io/restore-name"] = json!(format!("restore-{which}"));
    }
    if thing.helm.is_some() {
        labels[HELM_LABEL] = json!("Helm");
    }
    if RELEASES.contains(&name) {
        for (key, value) in [("owner", "helm"), ("name", RELEASE), ("version", "1"), ("status", "deployed")] {
            labels[key] = json!(value);
        }
    }
    labels
}

fn annotations(name: Name, thing: &Thing) -> Value {
    let mut annotations = json!({});
    match thing.stamp {
        Stamp::None => {}
        Stamp::Own => annotations[STAMP] = json!(reference(name)),
        Stamp::Foreign => annotations[STAMP] = json!("ConfigMap/elsewhere/original"),
    }
    match thing.expires {
        None => {}
        Some(Expires::At(time)) => annotations[EXPIRES] = json!(timestamp(time)),
        Some(Expires::Never) => annotations[EXPIRES] = json!("never"),
        Some(Expires::Unreadable) => annotations[EXPIRES] = json!("soon"),
    }
    if thing.adopted {
        annotations[ADOPTED] = json!(uid(thing.id));
    }
    if let Some(mark) = thing.helm {
        annotations[HELM_NAME] = json!(RELEASE);
        annotations[HELM_NAMESPACE] = json!(namespace(mark.release));
    }
    let switches = [
        (thing.replica, "replicator.v1.mittwald.de/replicated-at"),
        (thing.keep_dependents, "kube-tether.dev/keep-dependents"),
        (thing.skip_delay, "kube-tether.dev/skip-delay"),
        (thing.delete_contents, "kube-tether.dev/delete-contents"),
    ];
    for (is_on, key) in switches {
        if is_on {
            annotations[key] = json!("true");
        }
    }
    annotations
}

fn managed_fields(thing: &Thing, metadata: &Value) -> Value {
    let entry = |manager: &str, operation: &str, time: Ms, is_held: &dyn Fn(&str) -> bool| {
        let fields = |field: &str| -> Map<String, Value> {
            let keys = metadata[field].as_object().unwrap().keys();
            keys.filter(|key| is_held(key)).map(|key| (format!("f:{key}"), json!({}))).collect()
        };
        json!({
            "manager": manager,
            "operation": operation,
            "time": stored_time(time),
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": fields("labels"), "f:annotations": fields("annotations")}},
        })
    };
    let is_helms = |key: &str| [HELM_LABEL, HELM_NAME, HELM_NAMESPACE].contains(&key);
    let author = match thing.author {
        Author::Operator => "operator",
        Author::Person => "kubectl-create",
        Author::Expose => "kubectl-expose",
    };
    let mut entries = vec![entry(author, "Update", thing.created, &|key| !is_helms(key))];
    match thing.helm.map(|mark| mark.writer) {
        None => {}
        Some(Writer::Unrecorded) => entries.clear(),
        Some(Writer::Helm) => entries.push(entry("helm", "Update", thing.created, &is_helms)),
        Some(Writer::Kubectl) => entries.push(entry("kubectl-client-side-apply", "Update", thing.created, &is_helms)),
        Some(Writer::TakenOver) => {
            entries.push(entry("helm", "Update", thing.created, &is_helms));
            entries.push(entry("deployer", "Apply", thing.created + 1000, &|key| key == HELM_LABEL));
        }
    }
    entries.into()
}

fn body(name: Name, thing: &Thing) -> Value {
    const RBAC: &str = "rbac.authorization.k8s.io";
    match name.kind() {
        Kind::Namespace => json!({"status": {"phase": if thing.is_terminating() { "Terminating" } else { "Active" }}}),
        Kind::RoleBinding => json!({
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": own_name(Name::Role)},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "ann"}],
        }),
        Kind::Pod => json!({
            "spec": {
                "containers": [{"name": "main", "image": "main"}],
                "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": own_name(Name::Claim)}}],
            },
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }),
        Kind::PersistentVolumeClaim => json!({"spec": {}, "status": {"phase": "Pending"}}),
        _ => json!({}),
    }
}

/// `thing` with the changes in `patched`. `None` if it has one that kube-tether must never make.
pub fn read_back(name: Name, thing: &Thing, patched: &Value) -> Option<Thing> {
    let metadata = &patched["metadata"];
    let mut thing = *thing;
    thing.finalized = finalizers(metadata).contains(FINALIZER);
    for (key, label) in BY_UID.into_iter().zip(&mut thing.labels) {
        if metadata["labels"][key].is_null() {
            *label = None;
        }
    }
    if metadata["annotations"][STAMP].is_null() {
        thing.stamp = Stamp::None;
    }
    if metadata["annotations"][ADOPTED].is_null() {
        thing.adopted = false;
    }
    if let Some(Ok(time)) = metadata["annotations"][EXPIRES].as_str().map(str::parse) {
        thing.expires = Some(Expires::At(ms(time)));
    }
    let expected = object(name, &thing);
    let expected = &expected["metadata"];
    let has_the_same_marks = ["labels", "annotations", "ownerReferences"].iter().all(|it| metadata[it] == expected[it]);
    if has_the_same_marks && finalizers(metadata) == finalizers(expected) { Some(thing) } else { None }
}

fn finalizers(metadata: &Value) -> BTreeSet<&str> {
    metadata["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The shipped policy's mapping, with the most lenient settings, so that those of the first policy hold.
pub fn helm_policy_spec(first: &Policy) -> Value {
    let lenient = Policy { reports: first.reports, starts_at_once: true, ..Policy::default() };
    let mut spec = policy_spec(Kind::Namespace, &lenient);
    let selector = json!({"matchLabels": {HELM_LABEL: "Helm"}});
    spec["byName"] = json!([{"name": {"annotation": HELM_NAMESPACE}, "selector": selector}]);
    spec
}

pub fn policy_spec(kind: Kind, policy: &Policy) -> Value {
    let names = Resource::Of(kind).names();
    let mut spec = json!({
        "owner": {"group": names.group, "kind": names.kind, "selector": {"matchLabels": {"managed": "true"}}},
        "label": BY_UID[kind as usize],
        "match": if policy.needs_stamp { "Stamp" } else { "Label" },
        "start": if policy.starts_at_once { "Immediately" } else { "AfterOtherFinalizers" },
        "mode": if policy.reports { "Report" } else { "Enforce" },
    });
    if !policy.ignores_names {
        let mut mapping = json!({"name": {"label": BY_NAME[kind as usize]}});
        if kind.is_namespaced() {
            mapping["namespace"] = json!({"label": "tenant-namespace"});
        }
        spec["byName"] = json!([mapping]);
    }
    if policy.expires {
        spec["expiry"] = json!({"after": format!("{}s", LIFETIME / 1000), "notice": format!("{}s", NOTICE / 1000)});
    }
    if policy.delays {
        spec["delay"] = json!(format!("{}s", DELAY / 1000));
    }
    spec
}
