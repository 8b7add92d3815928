//! When an object is `Stuck`: a deletion has taken too long, and of all that wait for one another, this one waits for no
//! other object.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::body::Body;
use crate::model::{Object, Uid};

const FOREGROUND: &str = "foregroundDeletion";
const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";
const CLAIM_IN_USE: &str = "kubernetes.io/pvc-protection";
const VOLUME_IN_USE: &str = "kubernetes.io/pv-protection";

pub struct RootCause {
    pub object: Arc<Object>,
    /// The overdue objects that wait for it, however indirectly.
    pub waiting: Vec<Arc<Object>>,
}

/// The root causes for those of `terminating` that were deleted at `overdue` or before. `claims` gives the UID of the
/// claim of each volume.
pub fn find(terminating: &[Arc<Object>], claims: &HashMap<&str, &str>, overdue: Timestamp) -> Vec<RootCause> {
    let graph = Waits::among(terminating, claims);
    let mut causes: BTreeMap<&Uid, RootCause> = BTreeMap::new();
    for late in terminating.iter().filter(|object| object.deleted.is_some_and(|deleted| deleted <= overdue)) {
        for root in graph.roots_below(late) {
            let cause =
                causes.entry(&root.uid).or_insert_with(|| RootCause { object: root.clone(), waiting: Vec::new() });
            cause.waiting.extend((root.uid != late.uid).then(|| late.clone()));
        }
    }
    causes.into_values().collect()
}

/// What a terminating object can be waited for as.
#[derive(PartialEq, Eq, Hash)]
enum Relation<'a> {
    InNamespace(&'a str),
    PodIn(&'a str),
    InstanceOf(String),
    ChildOf(&'a str),
    Itself(&'a str),
}

struct Waits<'a> {
    related: HashMap<Relation<'a>, Vec<&'a Arc<Object>>>,
    claims: &'a HashMap<&'a str, &'a str>,
    closing_namespaces: HashSet<&'a str>,
}

impl<'a> Waits<'a> {
    fn among(terminating: &'a [Arc<Object>], claims: &'a HashMap<&'a str, &'a str>) -> Self {
        let mut related: HashMap<Relation, Vec<&Arc<Object>>> = HashMap::new();
        for object in terminating {
            let parents = object.owner_refs.iter().filter(|parent| parent.block_owner_deletion == Some(true));
            let relations = parents
                .map(|parent| Relation::ChildOf(&parent.uid))
                .chain([
                    Relation::InNamespace(&object.namespace),
                    Relation::InstanceOf(object.kind.resource()),
                    Relation::Itself(&object.uid),
                ])
                .chain(object.kind.id.is("", "Pod").then_some(Relation::PodIn(&object.namespace)));
            relations.for_each(|relation| related.entry(relation).or_default().push(object));
        }
        let namespaces = terminating.iter().filter(|object| object.kind.is_namespace());
        Self { related, claims, closing_namespaces: namespaces.map(|namespace| &*namespace.name).collect() }
    }

    /// What Kubernetes itself waits for before it lets `object` go.
    fn awaited_by(&self, object: &'a Object) -> Vec<&'a Arc<Object>> {
        let relation = |finalizer: &String| match finalizer.as_str() {
            FOREGROUND => Some(Relation::ChildOf(&object.uid)),
            CRD_CLEANUP => Some(Relation::InstanceOf(object.name.to_string())),
            VOLUME_IN_USE => self.claims.get(&*object.uid).map(|claim| Relation::Itself(claim)),
            // Which Pod uses a claim is not in the metadata. In such a Namespace it is a terminating one.
            CLAIM_IN_USE if self.closing_namespaces.contains(&*object.namespace) => {
                Some(Relation::PodIn(&object.namespace))
            }
            _ => None,
        };
        let contents = object.kind.is_namespace().then_some(Relation::InNamespace(&object.name));
        let relations = object.finalizers.iter().filter_map(relation).chain(contents);
        relations.filter_map(|relation| self.related.get(&relation)).flatten().copied().collect()
    }

    /// In a cycle, that is `start` itself.
    fn roots_below(&self, start: &'a Arc<Object>) -> Vec<&'a Arc<Object>> {
        let mut seen = HashSet::from([&start.uid]);
        let mut next = vec![start];
        let mut roots = Vec::new();
        while let Some(object) = next.pop() {
            let awaited = self.awaited_by(object);
            roots.extend(awaited.is_empty().then_some(object));
            next.extend(awaited.into_iter().filter(|awaited| seen.insert(&awaited.uid)));
        }
        if roots.is_empty() { vec![start] } else { roots }
    }
}

impl RootCause {
    /// `body` is that of a Namespace. `dead_apis` are the REFs of the APIServices that have no Service.
    pub fn explain(&self, body: Option<&Body>, dead_apis: &[String]) -> String {
        const MOST_NAMED: usize = 3;
        let finalizers = self.object.finalizers.iter().chain(body.iter().flat_map(|body| &body.spec.finalizers));
        let finalizers: Vec<String> = finalizers.map(|name| format!("{name}{}", meaning(name))).collect();
        let mut why = match &finalizers[..] {
            [] if self.object.kind.id.is("", "Pod") => {
                "It has no finalizer: its node has not confirmed that it has stopped.".to_owned()
            }
            [] => "It is terminating, and has no finalizer in its metadata.".to_owned(),
            [only] => format!("It waits for the finalizer {only}."),
            all => format!("It waits for the finalizers {}.", all.join(", ")),
        };
        let conditions = body.iter().flat_map(|body| body.status.conditions.iter().flatten());
        for condition in conditions.filter(|condition| condition.status == "True") {
            why += &match condition.r#type == "NamespaceDeletionDiscoveryFailure" && !dead_apis.is_empty() {
                true => format!(" The root cause is {}, without a Service.", dead_apis.join(" and ")),
                false => format!(" {}: {}.", condition.r#type, condition.message.trim_end_matches('.')),
            };
        }
        // Namespaces first: they are what people notice.
        let mut waiting: Vec<_> = self.waiting.iter().map(|it| (!it.kind.is_namespace(), it.reference())).collect();
        waiting.sort();
        let named: Vec<&str> = waiting.iter().take(MOST_NAMED).map(|(_, name)| &**name).collect();
        match waiting.len() - named.len() {
            _ if named.is_empty() => why,
            0 => format!("{why} It holds up {}.", named.join(", ")),
            more => format!("{why} It holds up {} and {more} more.", named.join(", ")),
        }
    }
}

/// What one of Kubernetes' own finalizers waits for.
fn meaning(finalizer: &str) -> &'static str {
    match finalizer {
        FOREGROUND => " (until its children are gone)",
        CRD_CLEANUP => " (until its objects are gone)",
        CLAIM_IN_USE => " (until no Pod uses it)",
        VOLUME_IN_USE => " (until its claim is gone)",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::other_tools::fixtures::object;

    /// Deleted in the second `at`, and blocking `parent`.
    fn terminating(named: &str, at: i64, finalizer: &str, parent: &str) -> Arc<Object> {
        let parents = json!([{"apiVersion": "v1", "kind": "", "name": "", "uid": parent, "blockOwnerDeletion": true}]);
        Arc::new(Object {
            deleted: Timestamp::from_second(at).ok(),
            finalizers: finalizer.split_whitespace().map(str::to_owned).collect(),
            owner_refs: serde_json::from_value(parents).unwrap(),
            ..object(named, &[])
        })
    }

    fn explained(objects: &[Arc<Object>]) -> Vec<String> {
        let claims = HashMap::from([("PersistentVolume//disk", "PersistentVolumeClaim/a/data")]);
        let causes = find(objects, &claims, Timestamp::from_second(10).unwrap());
        causes.iter().map(|cause| format!("{}: {}", cause.object.name, cause.explain(None, &[]))).collect()
    }

    #[test]
    fn only_the_end_of_a_chain_is_named_even_if_it_is_not_overdue_itself() {
        let chain = [
            terminating("Namespace//a", 1, "", ""),
            terminating("Deployment.apps/a/web", 2, FOREGROUND, ""),
            terminating("PersistentVolume//disk", 2, VOLUME_IN_USE, ""),
            terminating("PersistentVolumeClaim/a/data", 2, CLAIM_IN_USE, ""),
            terminating("Pod/a/web-1", 11, "example.com/drain", "Deployment.apps/a/web"),
            terminating("Pod/b/young", 11, "example.com/drain", ""),
        ];
        let why = "web-1: It waits for the finalizer example.com/drain. It holds up Namespace//a, Deployment.apps/a/web, \
                   PersistentVolume//disk and 1 more.";
        assert_eq!(explained(&chain), [why]);
    }

    #[test]
    fn a_crd_waits_for_its_objects_and_a_cycle_for_itself() {
        let crd = terminating("CustomResourceDefinition.apiextensions.k8s.io//shops.example.com", 1, CRD_CLEANUP, "");
        let found = explained(&[crd, terminating("Shop.example.com/a/web", 1, "example.com/close", "")]);
        assert!(matches!(&found[..], [only] if only.starts_with("web: ") && only.contains("shops.example.com")));
        let cycle = [
            terminating("Secret/a/x", 1, FOREGROUND, "Secret/a/y"),
            terminating("Secret/a/y", 1, FOREGROUND, "Secret/a/x"),
        ];
        assert_eq!(explained(&cycle).len(), 2);
    }
}
