//! A claim that Kubernetes made for a StatefulSet that is gone. Such claims stay by default, so it is a `Leftover`.

use crate::facts::{Facts, Filter, Found, Key, List, Proof};
use crate::findings::{Candidates, Check, Class, Context, Finding, Group, Reason, Remedy, Subject, owners};
use crate::graph::{Use, items, references};
use crate::model::{GroupKind, Object};

/// The field managers of Kubernetes' StatefulSet controller: on its own, and where it is embedded.
const CONTROLLERS: [&str; 3] = ["kube-controller-manager", "k3s", "kubelite"];

pub const CHECK: Check = Check { candidates: Candidates::Matching(|object| stem(object).is_some()), judge };

#[derive(Debug, thiserror::Error)]
#[error(
    "Its StatefulSet is gone, and no Pod mounts it. It still takes storage, and the next StatefulSet of that name will \
     start with its data."
)]
struct StatefulSetGone;

impl Reason for StatefulSetGone {
    fn class(&self) -> Class {
        Class::Leftover
    }
}

/// `TEMPLATE-SET`, of a claim `TEMPLATE-SET-ORDINAL` that the controller labelled.
fn stem(object: &Object) -> Option<&str> {
    if !object.kind.id.is("", "PersistentVolumeClaim") || !object.owner_refs.is_empty() {
        return None;
    }
    let (stem, ordinal) = object.name.rsplit_once('-')?;
    let is_labelled = object.writers.iter().any(|it| it.wrote_a_label() && CONTROLLERS.contains(&&*it.manager));
    if is_labelled && stem.contains('-') && ordinal.parse::<u32>().is_ok() { Some(stem) } else { None }
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let claim = &subject.object;
    let stem = stem(claim)?;
    if statefulset(stem, &claim.namespace, facts) != Proof::Gone || mounting_pod(claim, facts) != Proof::Gone {
        return None;
    }
    if claim.is_restored() || !owners::has_no_owner(claim, context, facts) {
        return None;
    }
    let title = format!("Claims {stem}-* in {}: their StatefulSet is gone", claim.namespace);
    let group = Group::new("claims", stem, &[&claim.namespace], title);
    Some(Finding::new(claim, StatefulSetGone, group, Remedy::Sweep))
}

/// Both names can have dashes, so every split of `stem` is tried.
fn statefulset(stem: &str, namespace: &str, facts: &Facts) -> Proof {
    let mut proof = Proof::Gone;
    for (at, _) in stem.match_indices('-') {
        let template = &stem[..at];
        let list = List::new(GroupKind::new("apps", "StatefulSet"), Filter::All, Key::Name).whole();
        let has_template = |set: &Found| {
            items(&set.body["spec"]["volumeClaimTemplates"]).iter().any(|it| it["metadata"]["name"] == template)
        };
        proof = proof.or(facts.find(list, &stem[at + 1..]).proof(namespace, has_template));
    }
    proof
}

fn mounting_pod(claim: &Object, facts: &Facts) -> Proof {
    let pods = List::new(GroupKind::new("", "Pod"), Filter::All, Key::None).in_namespace(&claim.namespace).whole();
    let mounts =
        |pod: &Found| references(&pod.object, &pod.body).iter().any(|it| it.usage == Use::Mount && it.to.is(claim));
    facts.find(pods, "").proof(&claim.namespace, mounts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::findings::fixtures::*;

    #[test]
    fn a_claim_is_left_over_without_its_statefulset_and_without_a_pod() {
        let judged = |manager: &str, set: &str, template: &str, mounted: &str| {
            let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": template}}]}});
            let pod = json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": mounted}}]}});
            let cluster = Holding::default().with_body(&format!("StatefulSet.apps/{set}"), &[], templates);
            let claim = written_by(manager, "PersistentVolumeClaim/a/data-my-db-7", &["app=db"]);
            verdict(&cluster.with_body("Pod/a/p", &[], pod), &claim)
        };
        let controller = "kube-controller-manager";
        assert_eq!(judged(controller, "other/my-db", "data", "other"), "Leftover, swept");
        assert_eq!(judged(controller, "a/my-db", "logs", "other"), "Leftover, swept");
        assert_eq!(judged(controller, "a/my-db", "data", "other"), "nothing");
        assert_eq!(judged(controller, "a/db", "data-my", "other"), "nothing");
        assert_eq!(judged(controller, "other/my-db", "data", "data-my-db-7"), "nothing");
        assert_eq!(judged("kruise-manager", "other/my-db", "data", "other"), "nothing");
    }
}
