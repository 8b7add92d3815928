//! When an object is `Stuck`: a deletion has taken too long, and this object is a cause. One that only waits for other
//! terminating objects is none.

mod controller;
mod holds;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use holds::Holds;

use super::{Context, Finding, Group, Refusal, Remedy, Subject};
use crate::facts::{Facts, Filter, Found, Key, List, Sighting};
use crate::graph::{self, Gate, Graph, Server, text};
use crate::model::text::age;
use crate::model::{GroupKind, Kind, Object, Uid, has_passed};

/// What the audit has read of a cluster.
pub struct Scene<'a> {
    pub terminating: &'a [Arc<Object>],
    /// The objects that have an ownerReference.
    pub children: &'a [Arc<Object>],
    /// The objects whose bodies were read, volumes among them.
    pub subjects: &'a [Subject],
    /// The kinds of which there are objects, by namespace.
    pub kinds: &'a HashMap<Box<str>, Vec<Arc<Kind>>>,
    pub gates: &'a [(Gate, Server)],
}

pub fn is_overdue(object: &Object, context: &Context) -> bool {
    object.deleted.is_some_and(|deleted| has_passed(context.stuck_after, deleted, context.now))
}

pub fn findings(scene: &Scene, context: &Context, facts: &Facts) -> Vec<Finding> {
    let overdue: Vec<&Arc<Object>> = scene.terminating.iter().filter(|object| is_overdue(object, context)).collect();
    if overdue.is_empty() {
        return Vec::new();
    }
    let graph = graph_of(scene, facts);
    let mut holds: HashMap<&Uid, Holds> = HashMap::new();
    for object in scene.terminating {
        holds.insert(&object.uid, Holds::of(object, &graph, scene.gates, facts));
    }
    // The overdue objects that wait for each cause, however indirectly.
    let mut waiting: BTreeMap<&Uid, Vec<&Arc<Object>>> = BTreeMap::new();
    for late in overdue {
        for cause in causes_below(&late.uid, &holds) {
            let others = waiting.entry(cause).or_default();
            if *cause != late.uid {
                others.push(late);
            }
        }
    }
    let mut controllers = controller::Controllers::new(scene.gates, context, facts);
    let subjects: HashMap<&Uid, &Subject> = scene.subjects.iter().map(|it| (&it.object.uid, it)).collect();
    let mut findings = Vec::new();
    for (cause, waiting) in waiting {
        let Some(holds) = holds.get(cause) else { continue };
        let object = holds.object;
        let abandoned = controllers.gone_from(object);
        let remedy = if abandoned.is_empty() {
            Remedy::ByHand(Refusal::Terminating)
        } else {
            Remedy::SkipFinalizers(abandoned.iter().map(|gone| gone.finalizer.clone()).collect())
        };
        let since = context.now.duration_since(object.deleted.unwrap_or(context.now));
        let group = Group::of_object("stuck", object, None, &format!("terminating for {}", age(since)));
        let mut finding = Finding::new(object, holds.explain(&abandoned, &waiting), group, remedy);
        if let Some(subject) = subjects.get(&object.uid) {
            finding.dead = super::judge::dead_reference(subject, context, facts);
        }
        findings.push(finding);
    }
    findings
}

/// In a cycle without another cause, that is `start` itself.
fn causes_below<'a>(start: &'a Uid, holds: &HashMap<&Uid, Holds<'a>>) -> Vec<&'a Uid> {
    let mut seen = HashSet::from([start]);
    let mut pending = vec![start];
    let mut causes = Vec::new();
    while let Some(uid) = pending.pop() {
        let Some(holds) = holds.get(uid) else { continue };
        if holds.is_a_cause() {
            causes.push(uid);
        }
        pending.extend(holds.terminating.iter().map(|awaited| &awaited.uid).filter(|awaited| seen.insert(awaited)));
    }
    if causes.is_empty() { vec![start] } else { causes }
}

/// What is terminating, and the live objects that it may wait for.
fn graph_of(scene: &Scene, facts: &Facts) -> Graph {
    let mut graph = Graph::of(scene.terminating);
    let claims = scene.terminating.iter().filter(|object| object.kind.id.is("", "PersistentVolumeClaim"));
    for namespace in claims.map(|claim| &*claim.namespace).collect::<HashSet<_>>() {
        let pods = facts.find(all_of(GroupKind::new("", "Pod")).in_namespace(namespace).whole(), "");
        // A claim is not protected for a Pod that has no node.
        for Found { object, body } in pods.found.iter().filter(|pod| !pod.text("/spec/nodeName").is_empty()) {
            let pod = graph.get(&object.uid).cloned().unwrap_or_else(|| Arc::new(object.clone()));
            graph.refer(&pod, graph::references(object, body));
        }
    }
    for Subject { object, body } in scene.subjects {
        if object.is_terminating() && object.kind.id.is("", "PersistentVolume") {
            let body = body.parse();
            let uid = text(&body["spec"]["claimRef"]["uid"]);
            let mut references = graph::references(object, &body);
            references.retain(|reference| {
                let to = &reference.to;
                let Ok(Sighting::Present(claim)) = facts.object(to.kind.clone(), &to.namespace, &to.name, Some(uid))
                else {
                    return false;
                };
                graph.add(claim);
                true
            });
            graph.refer(object, references);
        }
    }
    // Kubernetes deletes contents and children itself. They stay alive only if something is in the way.
    if scene.gates.iter().any(|(gate, server)| gate.outage(*server).is_some()) {
        add_what_is_still_to_be_deleted(&mut graph, scene, facts);
    }
    graph
}

fn add_what_is_still_to_be_deleted(graph: &mut Graph, scene: &Scene, facts: &Facts) {
    let is_terminating = |graph: &Graph, uid: &str| graph.get(uid).is_some_and(|parent| parent.is_terminating());
    for child in scene.children {
        if child.owner_refs.iter().any(|parent| is_terminating(graph, &parent.uid)) {
            graph.add(child);
        }
    }
    let mut lists = HashSet::new();
    for container in scene.terminating {
        if container.kind.is_namespace() {
            let kinds = scene.kinds.get(&container.name).into_iter().flatten();
            lists.extend(kinds.map(|kind| all_of(kind.id.clone()).in_namespace(&container.name)));
        } else if container.kind.is_crd() {
            let kinds = scene.kinds.values().flatten().filter(|kind| *kind.resource() == *container.name);
            lists.extend(kinds.map(|kind| all_of(kind.id.clone())));
        }
    }
    for list in lists {
        for content in facts.find(list, "").found.iter() {
            graph.add(&Arc::new(content.object.clone()));
        }
    }
}

fn all_of(kind: GroupKind) -> List {
    List::new(kind, Filter::All, Key::None)
}
