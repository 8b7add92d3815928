//! Writes the world as the labels, annotations and policies that the core reads.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::api::{CleanupPolicy, Safeguard, SafeguardSpec};
use crate::clock::whole_second;
use crate::history::KEEP_MARKS;
use crate::model::{self, Annotations, GroupKind, Labels, Marks, Object, Origin, OwnerRef, Uid};
use crate::plan::{Policies, Safeguards};
use crate::world::{DELAY, IDS, Id, KINDS, Kind, NAMES, Name, Policy, Stamp, Thing, World};

pub const FINALIZER: &str = "kube-tether.dev/cleanup";
/// For each policy, the label with the UID and the label with the name.
pub const LABELS: [&str; 3] = ["kube-tether.dev/owner", "team-uid", "namespace-uid"];
const BY_NAME: [&str; 3] = ["tenant", "team", "namespace"];
const KEEP: [(&str, &str); KEEP_MARKS as usize] = [
    ("kube-tether.dev/keep", "true"),
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Delete=confirm"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
];

/// What is the same in every history, and slow to make.
pub struct Stock {
    kinds: [Arc<model::Kind>; KINDS.len()],
    uids: Vec<Uid>,
    references: [String; NAMES.len()],
    policies: RefCell<HashMap<[Policy; 3], Arc<Policies>>>,
    resources: RefCell<HashMap<(usize, Policy), CleanupPolicy>>,
    safeguards: [Arc<Safeguards>; 4],
}

thread_local! {
    pub static STOCK: &'static Stock = Box::leak(Box::new(Stock::new()));
}

fn place(name: Name) -> (&'static str, &'static str) {
    let own = ["a", "b", "team", "work", "preview", "a", "b", "a", "b", "a", "b", "a"][name as usize];
    (name.home().map_or(if name.is_namespaced() { "home" } else { "" }, |home| place(home).1), own)
}

pub fn id(uid: &str) -> Id {
    uid[uid.len() - 2..].parse().unwrap()
}

impl Stock {
    fn new() -> Self {
        let known = model::Kind::known;
        let custom = |kind, plural, namespaced| model::Kind {
            origin: Origin::Custom,
            ..known("example.com/v1", kind, plural, namespaced)
        };
        let kinds = KINDS.map(|kind| match kind {
            Kind::Tenant => custom("Tenant", "tenants", true),
            Kind::Team => custom("Team", "teams", false),
            Kind::Namespace => model::Kind::namespace(),
            Kind::Widget => custom("Widget", "widgets", true),
            Kind::ConfigMap => known("v1", "ConfigMap", "configmaps", true),
            Kind::Secret => known("v1", "Secret", "secrets", true),
            Kind::Role => known("rbac.authorization.k8s.io/v1", "Role", "roles", true),
        });
        let safeguards = |which: usize| {
            let protect_namespaces = Vec::from_iter((which & 2 != 0).then(|| "w*".to_owned()));
            let spec = SafeguardSpec { paused: which & 1 != 0, protect_namespaces, ..SafeguardSpec::default() };
            Arc::new(Safeguards::new(&SafeguardSpec::default(), &[Safeguard::new("stored", spec)]))
        };
        Self {
            references: NAMES.map(|n| format!("{}/{}/{}", kinds[n.kind() as usize].id, place(n).0, place(n).1)),
            kinds: kinds.map(Arc::new),
            uids: (0..IDS).map(|id| format!("00000000-0000-0000-0000-{id:012}").into()).collect(),
            policies: RefCell::default(),
            resources: RefCell::default(),
            safeguards: std::array::from_fn(safeguards),
        }
    }

    pub fn kind(&self, kind: Kind) -> &Arc<model::Kind> {
        &self.kinds[kind as usize]
    }

    pub fn uid(&self, id: impl Into<Id>) -> &Uid {
        &self.uids[id.into()]
    }

    pub fn reference(&self, name: Name) -> &str {
        &self.references[name as usize]
    }

    pub fn by_reference(&self, reference: &str) -> Option<Name> {
        NAMES.into_iter().find(|name| self.reference(*name) == reference)
    }

    pub fn name(&self, kind: &GroupKind, namespace: &str, own: &str) -> Option<Name> {
        let is_there = |name: Name| place(name).1 == own && (!name.is_namespaced() || place(name).0 == namespace);
        NAMES.into_iter().find(|name| is_there(*name) && self.kind(name.kind()).id == *kind)
    }

    pub fn object(&self, name: Name, thing: &Thing) -> Arc<Object> {
        let (uid, (namespace, own)) = (self.uid(thing.id), place(name));
        let by_uid = LABELS.into_iter().zip(thing.labels).map(|(key, id)| Some((key, &**self.uid(id?))));
        let labels = [
            thing.names.map(|owner| (BY_NAME[owner.kind() as usize], place(owner).1)),
            thing.names.filter(|owner| owner.is_namespaced()).map(|owner| ("tenant-namespace", place(owner).0)),
            thing.selected.then_some(("managed", "true")),
            thing.restore.map(|which| ("velero.io/restore-name", ["monday", "friday"][usize::from(which)])),
        ];
        let labels: Labels = by_uid.chain(labels).flatten().collect();
        let stamp = if thing.stamp == Stamp::Own { self.reference(name) } else { "ConfigMap/elsewhere/original" };
        let annotations = [
            (thing.stamp != Stamp::None).then_some(("kube-tether.dev/stamp", stamp)),
            thing.keep.map(|which| KEEP[usize::from(which)]),
            thing.replica.then_some(("replicator.v1.mittwald.de/replicated-at", "noon")),
            thing.adopted.then_some(("kube-tether.dev/adopted", &**uid)),
            thing.keep_dependents.then_some(("kube-tether.dev/keep-dependents", "true")),
            thing.skip_delay.then_some(("kube-tether.dev/skip-delay", "true")),
            thing.delete_contents.then_some(("kube-tether.dev/delete-contents", "true")),
        ];
        let annotations = || annotations.into_iter().flatten();
        let finalizers = [thing.finalized.then_some(FINALIZER), thing.held.then_some("example.com/held")];
        let reference = |parent: crate::world::Parent| OwnerRef {
            api_version: self.kind(parent.name.kind()).api_version().into(),
            kind: self.kind(parent.name.kind()).id.kind.as_str().into(),
            name: place(parent.name).1.into(),
            uid: (**self.uid(parent.id)).into(),
            controller: parent.controls.then_some(true),
            block_owner_deletion: None,
        };
        Arc::new(Object {
            resource_version: thing.version.to_string().into(),
            created: whole_second(thing.created),
            deleted: thing.deleted.map(whole_second),
            finalizers: finalizers.into_iter().flatten().map(String::from).collect(),
            owner_refs: thing.parent.into_iter().map(reference).collect(),
            marks: Marks::read(uid, &labels, |key| annotations().find(|(k, _)| *k == key).map(|(_, value)| value)),
            annotations: annotations().collect::<Annotations>(),
            labels,
            ..Object::new(self.kind(name.kind()).clone(), namespace, own, uid)
        })
    }

    pub fn safeguards(&self, world: &World) -> Arc<Safeguards> {
        self.safeguards[usize::from(world.is_paused) + 2 * usize::from(world.protects_work)].clone()
    }

    pub fn policies(&self, policies: [Policy; 3]) -> Arc<Policies> {
        let make = || {
            let mut resources = self.resources.borrow_mut();
            let keys = || policies.into_iter().enumerate().filter(|(_, policy)| !policy.is_deleted);
            for key in keys() {
                resources.entry(key).or_insert_with(|| self.resource(key));
            }
            Arc::new(Policies::new(keys().map(|key| &resources[&key])))
        };
        self.policies.borrow_mut().entry(policies).or_insert_with(make).clone()
    }

    fn resource(&self, (which, policy): (usize, Policy)) -> CleanupPolicy {
        let kind = &self.kinds[which];
        let namespace = kind.namespaced.then(|| json!({"label": "tenant-namespace"}));
        let mapping = json!({"name": {"label": BY_NAME[which]}, "namespace": namespace});
        let guarded = json!({
            "type": "Guarded",
            "status": if policy.is_unguarded { "False" } else { "True" },
            "reason": "",
            "message": "",
            "lastTransitionTime": whole_second(0),
        });
        let spec = json!({
            "owner": {"group": kind.id.group, "kind": kind.id.kind, "selector": {"matchLabels": {"managed": "true"}}},
            "label": LABELS[which],
            "byName": Vec::from_iter((!policy.ignores_names).then_some(mapping)),
            "delay": policy.delays.then(|| format!("{}s", DELAY / 1000)),
            "match": if policy.needs_stamp { "Stamp" } else { "Label" },
            "start": if policy.starts_at_once { "Immediately" } else { "AfterOtherFinalizers" },
            "mode": if policy.reports { "Report" } else { "Enforce" },
        });
        let resource = json!({
            "apiVersion": "kube-tether.dev/v1alpha1",
            "kind": "CleanupPolicy",
            "metadata": {"name": kind.plural},
            "spec": spec,
            "status": {"conditions": [guarded]},
        });
        serde_json::from_value(resource).unwrap()
    }
}
