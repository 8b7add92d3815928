//! The planner's promises, tried on seeded random objects and ownership graphs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::fixtures::{OWNER, SECOND_LABEL, dependent, nothing, object, plan, policies, protection, rules};
use super::*;
use crate::api::Match;
use crate::facts::{Answer, Question, Standing};
use crate::model::{OwnerRef, names};

/// A choice, and whether the rules say that it saves an object.
type Choice<T> = (T, bool);

const IDENTITIES: [Choice<(&str, &str)>; 13] = [
    (("ConfigMap", "web-0"), false),
    (("Deployment", "web"), false),
    (("Widget", "default"), false),
    (("PersistentVolumeClaim", "data"), false),
    (("PersistentVolumeClaim", "data-web-0"), false),
    (("Namespace", "kubernetes"), false),
    (("Namespace", "default"), true),
    (("Namespace", "kube-system"), true),
    (("Namespace", "openshift"), true),
    (("Namespace", "prod-eu"), true),
    (("Node", "worker"), true),
    (("CustomResourceDefinition", "tethers.kube-tether.dev"), true),
    (("CustomResourceDefinition", "widgets.example.com"), false),
];

const MARKS: [Choice<(&str, &str)>; 9] = [
    (("note", "keep"), false),
    ((names::KEEP, "false"), false),
    (("argocd.argoproj.io/sync-options", "Validate=false"), false),
    ((names::DELETE_WAVE, "-3"), false),
    ((names::KEEP, "true"), true),
    (("helm.sh/resource-policy", "keep"), true),
    (("argocd.argoproj.io/sync-options", "Validate=false,Delete=false"), true),
    (("argocd.argoproj.io/sync-options", "Prune=false"), true),
    (("kustomize.toolkit.fluxcd.io/prune", "disabled"), true),
];

fn controlled_by(uid: &str) -> Box<[OwnerRef]> {
    let api_version = "v1".into();
    let kind = "ConfigMap".into();
    let name = uid.into();
    [OwnerRef { api_version, kind, name, uid: uid.into(), controller: Some(true), block_owner_deletion: None }].into()
}

fn terminating(object: &Object) -> Arc<Object> {
    Arc::new(Object { deleted: Some(Timestamp::UNIX_EPOCH), ..object.clone() })
}

/// A cluster of owners in miniature: Namespaces, one CRD and its instances, and ConfigMaps.
struct World(HashMap<Uid, Arc<Object>>);

impl World {
    /// Each node is its kind, its Namespace, and the node whose label it carries.
    fn new(nodes: &[(&str, usize, Option<usize>)]) -> Self {
        let fixed = [("Namespace", "n0"), ("Namespace", "n1"), ("CustomResourceDefinition", "widgets.example.com")];
        let node = |(i, (kind, namespace, owner)): (usize, &(&str, usize, Option<usize>))| {
            let (kind, name) = fixed.get(i).map_or((*kind, format!("o{i}")), |(kind, name)| (*kind, name.to_string()));
            let owner = owner.map(|owner| (owner % nodes.len()).to_string()).unwrap_or_default();
            let mut object = object(kind, &name, &[(names::OWNER_LABEL, &owner)], &[]);
            object.uid = i.to_string().into();
            object.finalizers = [names::FINALIZER.to_owned()].into();
            if object.kind.namespaced {
                object.namespace = format!("n{namespace}").into();
            }
            (object.uid.clone(), Arc::new(object))
        };
        Self(nodes.iter().enumerate().map(node).collect())
    }

    fn contents<'a>(&'a self, container: &'a Object) -> impl Iterator<Item = &'a Arc<Object>> {
        self.0.values().filter(|o| {
            container.kind.is_container() && [&*o.namespace, &o.kind.resource()].contains(&&*container.name)
        })
    }

    fn above(&self, owner: &Arc<Object>, policies: &Policies) -> HashSet<Uid> {
        let protection = protection();
        let mut walk = Ancestry::of(owner.clone(), policies, &protection);
        while let Some((from, link)) = walk.next_link() {
            let to = self.0.values().find(|object| match &link {
                Link::Owner(_, uid) => object.uid == *uid,
                Link::Parent(parent) => parent.is(object),
            });
            if let Some(to) = to {
                walk.reach(&from, &link, to.clone());
            }
        }
        walk.above
    }

    /// Whether the deletion of `from` waits for `to`, found from the top down.
    fn waits_for(&self, from: &Object, to: &Uid, seen: &mut HashSet<Uid>) -> bool {
        let owns =
            |object: &&Arc<Object>| !from.finalizers.is_empty() && object.owner(names::OWNER_LABEL) == Some(&from.uid);
        from.uid == *to
            || (seen.insert(from.uid.clone())
                && self.0.values().filter(owns).chain(self.contents(from)).any(|next| self.waits_for(next, to, seen)))
    }

    /// Lets the collector and Kubernetes each take one step for one terminating object.
    fn advance(&mut self, uid: &Uid, policies: &Policies) {
        let Some(owner) = self.0.get(uid).filter(|object| object.is_terminating()).cloned() else { return };
        let mut delete: Vec<Arc<Object>> = self.contents(&owner).cloned().collect();
        if owner.finalizers.is_empty() && delete.is_empty() {
            self.0.remove(uid);
        } else if !owner.finalizers.is_empty() {
            let rules = Rules::for_uid(uid, names::OWNER_LABEL, policies, &protection());
            let plan =
                plan(&rules, &self.0.values().map(|object| (**object).clone()).collect::<Vec<_>>(), &[], nothing);
            let step = plan.step(&self.above(&owner, policies), i32::MAX, |_| false);
            if step.delete.is_empty() && step.wait.is_empty() {
                for left in plan.dependents() {
                    assert!(
                        left.is_terminating() && self.waits_for(left, uid, &mut HashSet::new()),
                        "{left:?} was left"
                    );
                }
                self.0.insert(uid.clone(), Arc::new(Object { finalizers: [].into(), ..(*owner).clone() }));
            }
            delete.extend(step.delete);
        }
        for object in delete {
            self.0.entry(object.uid.clone()).and_modify(|now| *now = terminating(now));
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 512, failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_plans_to_delete_exactly_the_dependents(
        ((kind, name), protected) in select(&IDENTITIES[..]),
        (mark, kept) in prop_oneof![3 => select(&MARKS[..4]), 1 => select(&MARKS[4..])],
        label in select(&[OWNER, OWNER, OWNER, OWNER, "", "other"][..]),
        second_owner in select(&["", "", OWNER, "over", "live", "unreadable"][..]),
        controller in select(&[None, None, Some(OWNER), Some("other")][..]),
        stamp in select(&[None, Some(true), Some(true), Some(false)][..]),
        matching in select(&[Match::Label, Match::Stamp][..]),
        keep_dependents in prop::bool::weighted(0.1),
    ) {
        let mut object = object(kind, name, &[(names::OWNER_LABEL, label), (SECOND_LABEL, second_owner)], &[mark]);
        object.owner_refs = controller.map(controlled_by).unwrap_or_default();
        object.marks.stamp = stamp.map(|own| if own { object.reference() } else { "ConfigMap/ns/original".into() }.into());
        let answer = |question: &Question| match question {
            Question::Owner(_, uid) if **uid == *"live" => Answer::Standing(Standing::Live(Match::Label)),
            Question::Owner(_, uid) if **uid == *"unreadable" => Answer::Unreadable("forbidden".into()),
            question => nothing(question),
        };
        let copy = controller == Some("other")
            || stamp == Some(false)
            || (stamp.is_none() && (matching == Match::Stamp || name == "data-web-0"));
        // Under the second label, an object that this owner controls is a copy.
        let shared = second_owner == "unreadable" || (second_owner == "live" && controller.is_none());
        let stays = label != OWNER || copy || protected || kept || keep_dependents || shared;

        let plan = plan(&Rules { matching, keep_dependents, ..rules() }, &[object], &[], answer);
        prop_assert_eq!(plan.step(&HashSet::new(), i32::MAX, |_| false).delete.len(), usize::from(!stays));
    }

    #[test]
    fn every_ownership_graph_ends(
        nodes in prop::collection::vec((select(&["ConfigMap", "Widget"][..]), 0..2usize, prop::option::weighted(0.85, 0..64usize)), 4..10),
        deleted in prop::collection::vec(0..64usize, 1..3),
        order in Just((0..10).collect::<Vec<usize>>()).prop_shuffle(),
    ) {
        let kinds = [("", "ConfigMap"), ("", "Namespace"), ("example.com", "Widget"), ("apiextensions.k8s.io", "CustomResourceDefinition")];
        let policies = policies(&kinds.map(|(group, kind)| json!({"owner": {"group": group, "kind": kind}})));
        let mut world = World::new(&nodes);
        for node in deleted {
            world.0.entry((node % nodes.len()).to_string().into()).and_modify(|object| *object = terminating(object));
        }
        loop {
            let before = world.0.clone();
            order.iter().for_each(|node| world.advance(&node.to_string().into(), &policies));
            if world.0 == before {
                break;
            }
        }
        let stuck: Vec<_> = world.0.values().filter(|object| object.is_terminating()).collect();
        prop_assert!(stuck.is_empty(), "{stuck:?}");
    }
}

fn next_step(objects: Vec<Arc<Object>>) -> Vec<String> {
    let objects: Vec<Object> = objects.iter().map(|object| (**object).clone()).collect();
    let step = plan(&rules(), &objects, &[], nothing).step(&HashSet::new(), i32::MAX, |_| false);
    step.delete.iter().map(|object| object.kind.id.kind.clone()).collect()
}

#[test]
fn kinds_go_in_the_order_of_their_waves() {
    let order = [
        "ValidatingWebhookConfiguration",
        "Widget",
        "CustomResourceDefinition",
        "Service",
        "Deployment",
        "Secret",
        "Namespace",
    ];
    for first in 0..order.len() {
        let objects = order[first..].iter().rev().map(|kind| dependent(kind, "x", &[]).into()).collect();
        assert_eq!(next_step(objects), [order[first]]);
    }
    let moved = dependent("Namespace", "x", &[(names::DELETE_WAVE, "5")]);
    assert_eq!(next_step(vec![dependent("Widget", "x", &[]).into(), moved.into()]), ["Namespace"]);
}

#[test]
fn only_a_volume_in_use_does_not_hold_its_wave() {
    let beside_a_namespace = |finalizers: &[&str]| {
        let finalizers = finalizers.iter().map(|name| name.to_string()).collect();
        let claim = Object { finalizers, ..dependent("PersistentVolumeClaim", "data", &[]) };
        next_step(vec![terminating(&claim), dependent("Namespace", "ns", &[]).into()])
    };
    assert_eq!(beside_a_namespace(&["kubernetes.io/pvc-protection"]), ["Namespace"]);
    assert!(beside_a_namespace(&["kubernetes.io/pvc-protection", "example.com/backup"]).is_empty());
}

#[test]
fn a_generated_stamp_fits_only_its_own_kind_namespace_and_prefix() {
    let fits = |stamp| dependent("ConfigMap", "web-x7k2p", &[(names::STAMP, stamp)]).stamp_is_own();
    assert_eq!(fits("ConfigMap/ns/web-*"), Some(true));
    for stamp in
        ["ConfigMap/ns/db-*", "Secret/ns/web-*", "ConfigMap/other/web-*", "ConfigMap/ns/*", "*", "ConfigMap/ns/web-"]
    {
        assert_eq!(fits(stamp), Some(false), "{stamp}");
    }
}

#[test]
fn policies_may_share_owners_but_not_have_an_empty_selector() {
    let with = |selector| json!({"owner": {"kind": "ConfigMap", "selector": {"matchLabels": selector}}});
    let all = policies(&[
        with(json!({"a": "1"})),
        with(json!({"a": "2"})),
        with(json!({"a": "1", "b": "1"})),
        json!({"owner": {"kind": "ConfigMap"}}),
        with(json!({})),
    ]);
    let faults: Vec<_> = all.faults.iter().map(|(name, fault)| (name.as_str(), fault.reason)).collect();
    assert_eq!(faults, [("p4", "InvalidSelector")]);
}
