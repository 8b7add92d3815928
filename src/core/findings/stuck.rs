//! When an object is `Stuck`: a deletion has taken too long, and of all that wait for one another, this one waits for no
//! other object.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::checks::dead_service;
use super::{Class, Context, Finding, Group, Reason, Refusal, Remedy, Subject};
use crate::facts::{Facts, Filter, Key, List};
use crate::graph::{items, text};
use crate::model::text::age;
use crate::model::{Kind, Object, Uid};

const FOREGROUND: &str = "foregroundDeletion";
const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";
const CLAIM_IN_USE: &str = "kubernetes.io/pvc-protection";
const VOLUME_IN_USE: &str = "kubernetes.io/pv-protection";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Stuck(String);

impl Reason for Stuck {
    fn class(&self) -> Class {
        Class::Stuck
    }
}

/// `subjects` are the objects whose bodies the audit has read: volumes and APIServices among them.
pub fn findings(terminating: &[Arc<Object>], subjects: &[Subject], context: &Context, facts: &Facts) -> Vec<Finding> {
    let mut claims = HashMap::new();
    for volume in
        subjects.iter().filter(|it| it.object.is_terminating() && it.object.kind.id.is("", "PersistentVolume"))
    {
        claims.insert(&*volume.object.uid, text(&volume.body.parse()["spec"]["claimRef"]["uid"]).to_owned());
    }
    let claims = claims.iter().map(|(volume, claim)| (*volume, &**claim)).collect();
    let overdue = context.now.checked_sub(context.stuck_after).unwrap_or(Timestamp::MIN);
    let mut findings = Vec::new();
    for cause in find(terminating, &claims, overdue) {
        let object = &cause.object;
        let mut why = cause.explain(&Value::Null, &[]);
        if object.kind.is_namespace() {
            let namespaces =
                facts.find(List::new(object.kind.id.clone(), Filter::All, Key::Name).whole(), &object.name);
            if let Some(namespace) = namespaces.found.first() {
                why = cause.explain(&namespace.body, &dead_apis(subjects, facts));
            }
        }
        let since = context.now.duration_since(object.deleted.unwrap_or(context.now));
        let group = Group::of_object("stuck", object, None, &format!("terminating for {}", age(since)));
        let mut finding = Finding::new(object, Stuck(why), group, Remedy::ByHand(Refusal::Terminating));
        if let Some(subject) = subjects.iter().find(|subject| subject.object.uid == object.uid) {
            finding.dead = super::judge::dead_reference(subject, context, facts);
        }
        findings.push(finding);
    }
    findings
}

/// The REFs of the APIServices that have no Service.
fn dead_apis(subjects: &[Subject], facts: &Facts) -> Vec<String> {
    let kind = Kind::api_service().id;
    let is_dead =
        |api: &&Subject| api.object.kind.id == kind && matches!(dead_service::api_service(api, facts), Ok(Some(_)));
    subjects.iter().filter(is_dead).map(|api| api.object.reference()).collect()
}

struct RootCause {
    object: Arc<Object>,
    /// The overdue objects that wait for it, however indirectly.
    waiting: Vec<Arc<Object>>,
}

/// The root causes for those of `terminating` that were deleted at `overdue` or before. `claims` gives the UID of the
/// claim of each volume.
fn find(terminating: &[Arc<Object>], claims: &HashMap<&str, &str>, overdue: Timestamp) -> Vec<RootCause> {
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
    fn explain(&self, body: &Value, dead_apis: &[String]) -> String {
        const MOST_NAMED: usize = 3;
        let finalizers = self.object.finalizers.iter().map(String::as_str);
        let finalizers = finalizers.chain(items(&body["spec"]["finalizers"]).iter().map(text));
        let finalizers: Vec<String> = finalizers.map(|name| format!("{name}{}", meaning(name))).collect();
        let mut why = match &finalizers[..] {
            [] if self.object.kind.id.is("", "Pod") => {
                "It has no finalizer: its node has not confirmed that it has stopped.".to_owned()
            }
            [] => "It is terminating, and has no finalizer in its metadata.".to_owned(),
            [only] => format!("It waits for the finalizer {only}."),
            all => format!("It waits for the finalizers {}.", all.join(", ")),
        };
        for condition in items(&body["status"]["conditions"]).iter().filter(|condition| condition["status"] == "True") {
            let name = text(&condition["type"]);
            if name == "NamespaceDeletionDiscoveryFailure" && !dead_apis.is_empty() {
                why += &format!(" The root cause is {}, without a Service.", dead_apis.join(" and "));
            } else {
                why += &format!(" {name}: {}.", text(&condition["message"]).trim_end_matches('.'));
            }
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
        causes.iter().map(|cause| format!("{}: {}", cause.object.name, cause.explain(&Value::Null, &[]))).collect()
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
