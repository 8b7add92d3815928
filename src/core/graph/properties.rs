//! The cascade of random clusters, against a collector that looks at every object again until nothing changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{Graph, descendants, parent_in_body};
use crate::model::Object;
use crate::plan::fixtures::{child_of, object};

const KINDS: [&str; 9] = [
    "Namespace",
    "CustomResourceDefinition",
    "Widget",
    "Secret",
    "Service",
    "Endpoints",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "Node",
];

#[derive(Clone, Debug)]
struct Recipe {
    kind: usize,
    /// Decides its namespace, and for some kinds its name.
    place: usize,
    owners: Vec<usize>,
    is_deleted: bool,
}

struct Cluster {
    objects: Vec<Arc<Object>>,
    deleted: Vec<Arc<Object>>,
}

fn recipes() -> impl Strategy<Value = Vec<Recipe>> {
    let parts = (0..KINDS.len(), 0..3usize, prop::collection::vec(0..24usize, 0..3), prop::bool::weighted(0.15));
    let recipe = parts.prop_map(|(kind, place, owners, is_deleted)| Recipe { kind, place, owners, is_deleted });
    prop::collection::vec(recipe, 1..24)
}

impl Cluster {
    fn new(recipes: &[Recipe]) -> Self {
        let bare = |(number, recipe): (usize, &Recipe)| {
            let name = match KINDS[recipe.kind] {
                "Namespace" => format!("n{}", recipe.place),
                "CustomResourceDefinition" if recipe.place == 0 => "widgets.example.com".to_owned(),
                "Service" | "Endpoints" => "web".to_owned(),
                _ => format!("o{number}"),
            };
            let mut made = object(KINDS[recipe.kind], &name, &[], &[]);
            made.uid = number.to_string().into();
            if made.kind.namespaced {
                made.namespace = format!("n{}", recipe.place).into();
            }
            made
        };
        let bare: Vec<Object> = recipes.iter().enumerate().map(bare).collect();
        let mut cluster = Self { objects: Vec::new(), deleted: Vec::new() };
        for (made, recipe) in bare.iter().zip(recipes) {
            let owners: Vec<&Object> = recipe.owners.iter().filter_map(|number| bare.get(*number)).collect();
            let made = Arc::new(child_of(&owners, None, made.clone()));
            if recipe.is_deleted {
                cluster.deleted.push(made.clone());
            }
            cluster.objects.push(made);
        }
        cluster
    }

    /// A volume is bound to the last claim before it.
    fn claim_of(&self, volume: &Object) -> Option<&Arc<Object>> {
        if volume.kind.id.kind != "PersistentVolume" {
            return None;
        }
        let before = self.objects.iter().take_while(|other| other.uid != volume.uid);
        before.filter(|other| other.kind.id.kind == "PersistentVolumeClaim").last()
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::of(&self.objects);
        for volume in &self.objects {
            if let Some(claim) = self.claim_of(volume) {
                let body = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"uid": claim.uid}}});
                graph.hang(volume, parent_in_body(volume, &body).unwrap());
            }
        }
        graph
    }

    fn predicted(&self, deleted: &[Arc<Object>]) -> BTreeSet<Arc<str>> {
        let along = self.graph().cascade(deleted, |_, _| false);
        along.iter().map(|along| &along.object).chain(deleted).map(|object| object.uid.clone()).collect()
    }

    fn is_collected(&self, object: &Object, gone: &BTreeSet<Arc<str>>) -> bool {
        let went = |kind: &str, namespace: &str, name: &str| {
            let fits = |o: &Object| o.kind.id.kind == kind && *o.namespace == *namespace && *o.name == *name;
            self.objects.iter().any(|other| fits(other) && gone.contains(&other.uid))
        };
        let owns = |owner: &&Arc<Object>| object.owner_refs.iter().any(|to| *to.uid == *owner.uid);
        let owners: Vec<&Arc<Object>> = self.objects.iter().filter(owns).collect();
        let is_found = |owner: &&Arc<Object>| {
            !gone.contains(&owner.uid) && (!owner.kind.namespaced || owner.namespace == object.namespace)
        };
        let is_unresolvable = !object.kind.namespaced && owners.iter().any(|owner| owner.kind.namespaced);
        let lost_an_owner = owners.iter().any(|owner| gone.contains(&owner.uid));
        (lost_an_owner && !is_unresolvable && !owners.iter().any(is_found))
            || went("Namespace", "", &object.namespace)
            || went("CustomResourceDefinition", "", &object.kind.resource())
            || (object.kind.id.kind == "Endpoints" && went("Service", &object.namespace, &object.name))
            || self.claim_of(object).is_some_and(|claim| gone.contains(&claim.uid))
    }

    fn collected(&self) -> BTreeSet<Arc<str>> {
        let mut gone: BTreeSet<Arc<str>> = self.deleted.iter().map(|object| object.uid.clone()).collect();
        while let Some(next) = self.objects.iter().find(|o| !gone.contains(&o.uid) && self.is_collected(o, &gone)) {
            gone.insert(next.uid.clone());
        }
        gone
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn the_cascade_is_what_a_collector_takes_one_by_one(recipes in recipes()) {
        let cluster = Cluster::new(&recipes);
        prop_assert_eq!(cluster.predicted(&cluster.deleted), cluster.collected());
    }

    #[test]
    fn deleting_more_never_spares_anything(recipes in recipes()) {
        let cluster = Cluster::new(&recipes);
        let some = cluster.predicted(&cluster.deleted[..cluster.deleted.len() / 2]);
        prop_assert!(some.is_subset(&cluster.predicted(&cluster.deleted)));
    }

    #[test]
    fn each_object_comes_once_and_after_its_parent(recipes in recipes()) {
        let cluster = Cluster::new(&recipes);
        let mut seen: BTreeSet<Arc<str>> = cluster.deleted.iter().map(|object| object.uid.clone()).collect();
        for along in cluster.graph().cascade(&cluster.deleted, |_, _| false) {
            prop_assert!(seen.contains(&along.parent.uid));
            prop_assert!(seen.insert(along.object.uid.clone()));
        }
    }

    #[test]
    fn descendants_are_closed_under_owner_references(recipes in recipes()) {
        let cluster = Cluster::new(&recipes);
        let found = descendants(&cluster.deleted, &cluster.objects);
        let reached: BTreeSet<&str> = found.iter().copied().chain(&cluster.deleted).map(|o| &*o.uid).collect();
        for object in cluster.objects.iter().filter(|object| !cluster.deleted.contains(object)) {
            let has_reached_owner = object.owner_refs.iter().any(|to| reached.contains(&*to.uid));
            prop_assert_eq!(found.contains(&object), has_reached_owner);
        }
    }
}
