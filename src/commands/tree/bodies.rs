//! Reads beyond the metadata, as far as what goes calls for it. No Secret and no ConfigMap is read whole.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::census::Shelf;
use super::survey::Survey;
use crate::graph::{self, Name, Use, items, text};
use crate::model::{GroupKind, Labels, Object, Origin, RBAC};
use crate::preview::{Going, Grant, WORKLOADS, Workload, is_workload, needs_a_controller};

fn shelf(group: &str, kind: &str, namespace: &str) -> Shelf {
    Shelf { kind: GroupKind::new(group, kind), namespace: namespace.into() }
}

fn awaits_a_controller(object: &Object) -> bool {
    object.finalizers.iter().any(|finalizer| needs_a_controller(finalizer))
}

impl Survey<'_> {
    /// Reads the kinds whose parent only their body shows, once such a parent goes. Returns whether it read any.
    pub(super) async fn read_parents_in_bodies(&mut self, going: &Going) -> bool {
        let mut shelves = BTreeSet::new();
        for (parent, group, child) in [
            ("PersistentVolumeClaim", "", "PersistentVolume"),
            ("Service", "networking.k8s.io", "IPAddress"),
            ("Node", "", "Pod"),
        ] {
            if going.objects().any(|object| object.kind.id.is("", parent)) && self.hung_kinds.insert(child) {
                shelves.insert(shelf(group, child, ""));
            }
        }
        let graph = &mut self.scene.graph;
        let hang = |object: Arc<Object>, body: &Value| {
            // More may turn out to go. But Pods are many, and no Node is a dependent.
            if let Some(parent) = graph::parent_in_body(&object, body)
                && (parent.tie != graph::Tie::Node || going.named(&parent.name).is_some())
            {
                graph.hang(&object, parent);
            }
        };
        self.census.read_bodies(&shelves, hang).await;
        !shelves.is_empty()
    }

    /// Reads all that it takes to tell what breaks and what hangs.
    pub(super) async fn read_users(&mut self, going: &Going) {
        self.read_referrers(going).await;
        self.read_selectors(going).await;
        if going.objects().any(|object| object.kind.origin != Origin::BuiltIn && awaits_a_controller(object)) {
            self.read_grants(going).await;
        }
    }

    async fn read_referrers(&mut self, going: &Going) {
        let has_finalizers = going.objects().any(|object| awaits_a_controller(object));
        let mut shelves = BTreeSet::new();
        let mut seen = HashSet::new();
        for object in going.objects().filter(|object| seen.insert((&object.kind.id, &object.namespace))) {
            let namespace_goes = going.has_namespace(&object.namespace);
            // The holders of gates have been read.
            for kind in graph::referrers(object).into_iter().filter(|kind| !graph::has_gates(kind)) {
                if graph::refers_across_namespaces(&kind) {
                    shelves.insert(Shelf { kind, namespace: Box::default() });
                } else if !namespace_goes {
                    shelves.insert(Shelf { kind, namespace: object.namespace.clone() });
                }
            }
            if is_workload(&object.kind.id) && (has_finalizers || !namespace_goes) {
                shelves.extend(WORKLOADS.map(|(group, kind)| shelf(group, kind, &object.namespace)));
            }
        }
        let scene = &mut self.scene;
        let note = |object: Arc<Object>, body: &Value| {
            let references = graph::references(&object, body);
            if references.iter().any(|reference| going.named(&reference.to).is_some()) {
                scene.graph.refer(&object, references);
            }
            if is_workload(&object.kind.id) {
                scene.workloads.insert(object.uid.clone(), Workload::read(&object, body));
            }
        };
        self.census.read_bodies(&shelves, note).await;
    }

    /// A Service that the API server calls may stay, and lose its Pods.
    async fn read_selectors(&mut self, going: &Going) {
        let workloads = going.objects().filter(|object| is_workload(&object.kind.id));
        let namespaces: HashSet<&str> = workloads.map(|workload| &*workload.namespace).collect();
        let graph = &self.scene.graph;
        let holders = graph.objects().filter(|object| graph::has_gates(&object.kind.id));
        let mut services: BTreeSet<Name> =
            holders.flat_map(|it| graph.references(it)).map(|it| it.to.clone()).collect();
        services.retain(|service| namespaces.contains(&*service.namespace) && going.named(service).is_none());
        for service in services {
            let body = self.body_of(&service).await;
            let pairs = body["spec"]["selector"].as_object().into_iter().flatten();
            let selector: Labels = pairs.map(|(key, value)| (key, text(value))).collect();
            self.scene.selectors.insert(service, selector);
        }
    }

    /// The roles of a workload show which kinds it is a controller of.
    async fn read_grants(&mut self, going: &Going) {
        let workloads = self.scene.workloads.values().filter(|workload| going.has(&workload.object));
        let accounts: HashSet<&Name> = workloads.map(|workload| &workload.account).collect();
        if accounts.is_empty() {
            return;
        }
        let mut bound = BTreeSet::new();
        let note = |binding: Arc<Object>, body: &Value| {
            let references = graph::references(&binding, body);
            let Some(role) = references.iter().find(|reference| reference.usage == Use::Role) else { return };
            for subject in references.iter().filter(|reference| accounts.contains(&reference.to)) {
                bound.insert((subject.to.clone(), role.to.clone()));
            }
        };
        let bindings = [shelf(RBAC, "RoleBinding", ""), shelf(RBAC, "ClusterRoleBinding", "")];
        self.census.read_bodies(&bindings.into(), note).await;
        for (account, role) in bound {
            let rules = items(&self.body_of(&role).await["rules"]).to_vec();
            self.scene.grants.push(Grant { account, role, rules });
        }
    }

    /// Null if there is no such object, or it cannot be read.
    async fn body_of(&self, name: &Name) -> Value {
        let catalog = self.collector.catalog();
        let Some(kind) = catalog.get(&name.kind) else { return Value::Null };
        let read = self.collector.cluster.read(kind, &name.namespace, &name.name).await;
        if read.is_err() {
            self.census.note_unreadable(name.kind.to_string());
        }
        read.ok().flatten().unwrap_or_default()
    }
}
