//! Whether an object has a ready Pod. What still runs may be wanted in a way that no rule foresees.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Context, Finding, Remedy, Subject};
use crate::facts::{Facts, Filter, Found, Key, List, Proof};
use crate::graph::items;
use crate::model::workload::INSTALLED_AS;
use crate::model::{GroupKind, Object};
use crate::other_tools::ToolMark;

/// Each kind of workload, and the field of its status that counts its ready Pods.
const WORKLOADS: [(&str, &str, &str); 6] = [
    ("apps", "Deployment", "readyReplicas"),
    ("apps", "StatefulSet", "readyReplicas"),
    ("apps", "ReplicaSet", "readyReplicas"),
    ("apps", "DaemonSet", "numberReady"),
    ("batch", "Job", "ready"),
    ("", "ReplicationController", "readyReplicas"),
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Running {
    #[error("it has a ready Pod")]
    Ready,
    #[error("another object of its owner has a ready Pod")]
    Sibling,
    #[error("it may have a ready Pod: {0}")]
    Unknown(String),
}

/// The Pods of the scan, by the UID of each object from which ownerReferences lead to them.
#[derive(Default)]
pub struct Pods(HashMap<Box<str>, Vec<Arc<Object>>>);

impl Pods {
    /// Those below the objects with these `uids`. `children` are all objects that have an ownerReference.
    pub fn below(uids: &HashSet<&str>, children: &[Arc<Object>]) -> Self {
        let mut pods = Self::default();
        if uids.is_empty() {
            return pods;
        }
        let by_uid: HashMap<&str, &Object> = children.iter().map(|child| (&*child.uid, &**child)).collect();
        for pod in children.iter().filter(|child| is_pod(child)) {
            let mut seen = HashSet::new();
            let mut pending = vec![&**pod];
            while let Some(child) = pending.pop() {
                for parent in child.owner_refs.iter().filter(|parent| seen.insert(&*parent.uid)) {
                    if uids.contains(&*parent.uid) {
                        pods.0.entry(parent.uid.clone()).or_default().push(pod.clone());
                    }
                    pending.extend(by_uid.get(&*parent.uid));
                }
            }
        }
        pods
    }
}

fn is_pod(object: &Object) -> bool {
    object.kind.id.is("", "Pod")
}

fn is_ready(pod: &Found) -> bool {
    let conditions = items(&pod.body["status"]["conditions"]);
    conditions.iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn pods_in(namespace: &str, key: Key) -> List {
    List::new(GroupKind::new("", "Pod"), Filter::All, key).in_namespace(namespace).whole()
}

fn running(proof: Proof) -> Option<Running> {
    match proof {
        Proof::Alive => Some(Running::Ready),
        Proof::Unverified(why) => Some(Running::Unknown(why)),
        Proof::Gone => None,
    }
}

/// Whether `object` is a ready Pod, counts one in its status, or has one below it.
pub(super) fn of_workload(object: &Object, pods: &Pods, facts: &Facts) -> Option<Running> {
    if let Some((.., field)) = WORKLOADS.iter().find(|(group, kind, _)| object.kind.id.is(group, kind)) {
        let namesakes = facts.find(List::new(object.kind.id.clone(), Filter::All, Key::Name).whole(), &object.name);
        let counts_one = |workload: &Found| workload.body["status"][field].as_u64().is_some_and(|ready| ready > 0);
        if let Some(running) = running(namesakes.proof(&object.namespace, counts_one)) {
            return Some(running);
        }
    }
    let mut own: Vec<&Object> = pods.0.get(&*object.uid).into_iter().flatten().map(|pod| &**pod).collect();
    if is_pod(object) {
        own.push(object);
    }
    let proof =
        |pod: &&Object| facts.find(pods_in(&pod.namespace, Key::Name), &pod.name).proof(&pod.namespace, is_ready);
    running(own.iter().map(proof).fold(Proof::Gone, Proof::or))
}

/// Which of some gone owners still have a workload that runs. Any object with the owner's mark counts, also one that is
/// kept, taken over or of an excluded kind.
#[derive(Default)]
pub(super) struct RunningOwners {
    by_mark: HashMap<ToolMark, Running>,
    /// Why there may be more.
    gap: Option<String>,
}

impl RunningOwners {
    pub fn among(
        owners: &HashSet<&ToolMark>,
        subjects: &[Subject],
        pods: &Pods,
        context: &Context,
        facts: &Facts,
    ) -> Self {
        let mut found = Self::default();
        if owners.is_empty() {
            return found;
        }
        let kinds = INSTALLED_AS.map(|kind| GroupKind::new("apps", kind));
        let served = kinds.into_iter().filter(|kind| !facts.lacks(kind));
        let lists: Vec<_> = served.map(|kind| facts.find(List::new(kind, Filter::All, Key::None), "")).collect();
        // Whoever may read only one namespace is judged by that one.
        let gap = lists.iter().filter_map(|list| list.gap()).find(|gap| gap.except_in.is_none());
        found.gap = gap.map(|gap| gap.why.clone());

        let workloads = lists.iter().flat_map(|list| list.found.iter()).map(|workload| &workload.object);
        for object in workloads.chain(subjects.iter().map(|subject| &*subject.object)) {
            let mut marks = context.tracking.marks(object);
            marks.retain(|mark| owners.contains(mark) && found.by_mark.get(mark) != Some(&Running::Ready));
            if !marks.is_empty()
                && !object.is_terminating()
                && let Some(running) = of_workload(object, pods, facts)
            {
                found.by_mark.extend(marks.into_iter().map(|mark| (mark, running.clone())));
            }
        }
        found
    }

    pub fn has_a_workload(&self, owner: &ToolMark) -> bool {
        self.by_mark.contains_key(owner)
    }

    pub fn of(&self, owner: &ToolMark) -> Option<Running> {
        match self.by_mark.get(owner) {
            Some(Running::Ready) => Some(Running::Sibling),
            Some(running) => Some(running.clone()),
            None => self.gap.clone().map(Running::Unknown),
        }
    }
}

/// As [`of_workload`], where a Namespace has the Pods that are in it. `None` also for what no sweep deletes.
pub fn of(finding: &Finding, pods: &Pods, facts: &Facts) -> Option<Running> {
    let object = &finding.object;
    if !matches!(finding.remedy, Remedy::Sweep | Remedy::SweepOwner { .. } | Remedy::SweepOrphans) {
        return None;
    }
    if object.kind.is_namespace() {
        return running(facts.find(pods_in(&object.name, Key::None), "").proof(&object.name, is_ready));
    }
    of_workload(object, pods, facts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    fn child(named: &str, parent: &str) -> Arc<Object> {
        let parents = json!([{"apiVersion": "v1", "kind": "", "name": "", "uid": parent}]);
        Arc::new(Object { owner_refs: serde_json::from_value(parents).unwrap(), ..object(named, &[]) })
    }

    #[test]
    fn a_workload_runs_by_its_status_or_by_a_pod_below_it() {
        let deployment = "Deployment.apps/a/web";
        let children =
            [child("ReplicaSet.apps/a/web-1", deployment), child("Pod/a/web-1-x", "ReplicaSet.apps/a/web-1")];
        let pods = Pods::below(&[deployment].into(), &children);
        let cluster = |ready: u32, status: &str| {
            let pod = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
            let holding = Holding::default().with_body("Pod/a/web-1-x", &[], pod);
            holding.with_body(deployment, &[], json!({"status": {"readyReplicas": ready}}))
        };
        let runs = |cluster: Holding| cluster.settle(|facts| of_workload(&object(deployment, &[]), &pods, facts));
        assert_eq!(runs(cluster(1, "False")), Some(Running::Ready));
        assert_eq!(runs(cluster(0, "True")), Some(Running::Ready));
        assert_eq!(runs(cluster(0, "False")), None);
        assert!(matches!(runs(cluster(0, "False").refusing("Pod")), Some(Running::Unknown(_))));
    }
}
