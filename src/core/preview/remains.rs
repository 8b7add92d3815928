//! What belongs to something that goes, and will be left.

use std::collections::{BTreeMap, HashMap};

use super::{Consequence, Effect, Going, Scene, keys, needs_a_controller};
use crate::graph::{Name, Tie, Use, can_follow};
use crate::helm_release::Part;
use crate::model::Object;
use crate::plan::{Role, follows_a_service};

/// The first reason that is given for an object stands.
struct Left<'a> {
    going: &'a Going,
    why: BTreeMap<Name, String>,
}

impl Left<'_> {
    fn note(&mut self, object: &Object, why: impl Into<String>) {
        if !self.going.has(object) {
            self.why.entry(Name::of(object)).or_insert_with(|| why.into());
        }
    }
}

impl Scene {
    pub(super) fn remains(&self, going: &Going) -> impl Iterator<Item = Consequence> {
        let mut left = Left { going, why: BTreeMap::new() };
        self.left_by_the_collector(&mut left);
        self.left_by_helm(&mut left);
        self.left_by_kubernetes(&mut left);
        self.left_by_other_tools(&mut left);
        left.why.into_iter().map(|(object, why)| Consequence { object, effect: Effect::Remains, why })
    }

    fn left_by_the_collector(&self, left: &mut Left) {
        for collection in &self.collections {
            for (object, role) in &collection.plan.stays {
                // A copy has the owner's label, and is not the owner's.
                if !matches!(role, Role::Copy(_)) {
                    left.note(object, role.explanation());
                }
            }
            if let Some(why) = &collection.not_enforced {
                for dependent in collection.plan.dependents() {
                    left.note(dependent, format!("it names {}, but {why}", collection.owner.reference()));
                }
            }
        }
    }

    fn left_by_helm(&self, left: &mut Left) {
        let Some(release) = &self.release else { return };
        for object in self.graph.objects() {
            match release.part_of(object) {
                Some(Part::Kept) => left.note(object, "Helm keeps it: it is marked helm.sh/resource-policy"),
                Some(Part::Hook(_)) => left.note(object, "it is a hook, and an uninstall leaves those"),
                Some(Part::Crds) => left.note(object, "it comes from the chart's crds/, which Helm never deletes"),
                Some(Part::Manifest) => left.note(object, "an earlier uninstall has left it"),
                None => {}
            }
        }
        for name in &self.hooks_to_come {
            if !left.going.has_namespace(&name.namespace) {
                left.why.entry(name.clone()).or_insert("the uninstall makes it as a hook, and leaves it".into());
            }
        }
    }

    fn left_by_kubernetes(&self, left: &mut Left) {
        let going = left.going;
        for parent in going.objects() {
            let named = parent.reference();
            for (child, _) in self.graph.children(parent).filter(|(_, tie)| *tie == Tie::OwnerReference) {
                let other = child.owner_refs.iter().find(|to| !going.has_uid(&to.uid));
                let why = match other {
                    _ if !can_follow(child, &parent.kind) => {
                        format!("Kubernetes never follows its ownerReference from cluster scope to {named}")
                    }
                    Some(other) => format!("beside {named} it has the owner {} {}", other.kind, other.name),
                    None => format!("it is a child of {named}, and Kubernetes will not collect it"),
                };
                left.note(child, why);
            }
            for (volume, _) in self.graph.users(parent).iter().filter(|(_, usage)| *usage == Use::Claim) {
                left.note(volume, format!("it is the volume of {named}, and does not go with it; its data stays"));
            }
            if let Some(workload) = self.workloads.get(&parent.uid).filter(|workload| workload.makes_claims()) {
                for claim in self.graph.objects().filter(|claim| workload.made_claim(claim)) {
                    left.note(claim, format!("it is a claim of {named}, which leaves its claims; its data stays"));
                }
            }
        }
    }

    fn left_by_other_tools(&self, left: &mut Left) {
        let going = left.going;
        let mut marked: HashMap<Name, Vec<(&Object, String)>> = HashMap::new();
        // Controllers copy marks to their children, whose fate is their parent's.
        let is_original = |object: &Object| object.controller().is_none() && !follows_a_service(object);
        for object in self.graph.objects().filter(|object| !going.has(object) && is_original(object)) {
            for (owner, phrase) in keys::tool_owners(object) {
                // The record says which hooks are the release's, and a namesake's are not.
                let is_settled = self.release.is_some() && owner.kind.kind == "release" && owner.namespace.is_empty();
                if !is_settled {
                    marked.entry(owner).or_default().push((object, phrase));
                }
            }
        }
        for owner in going.objects() {
            let rest = match owner.finalizers.iter().find(|finalizer| needs_a_controller(finalizer)) {
                Some(finalizer) => format!(", and only the controller behind the finalizer {finalizer} may delete it"),
                None if self.release.is_some() && keys::release_of_record(owner).is_some() => {
                    ", whose manifest no longer has it".to_owned()
                }
                None => String::new(),
            };
            for name in keys::names_as_tool_owner(owner) {
                for (object, phrase) in marked.remove(&name).unwrap_or_default() {
                    left.note(object, format!("{phrase}{rest}"));
                }
            }
        }
    }
}
