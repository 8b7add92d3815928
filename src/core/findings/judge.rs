//! Runs the checks, and makes one finding of all that they say about an object.

use std::collections::HashSet;
use std::sync::Arc;

use super::checks::{CHECKS, abandoned};
use super::running::{Pods, RunningOwners};
use super::{Check, Class, Context, Dead, Finding, Group, Refusal, Remedy, Subject, owners};
use crate::facts::{Doubt, Facts, Proof, RESTORE};
use crate::model::{GroupKind, Object, has_passed};
use crate::other_tools::ToolMark;
use crate::plan::Review;

/// Of the findings that the checks have for one object, the first in this order is reported.
const PRECEDENCE: [Class; 4] = [Class::Abandoned, Class::DeadReference, Class::Leftover, Class::Unverified];

/// The findings of `subjects`, at most one for each.
pub fn conclude(subjects: &[Subject], pods: &Pods, context: &Context, facts: &Facts) -> Vec<Finding> {
    let judge_all = |context: Context| -> Vec<Finding> {
        let context = Arc::new(context);
        subjects.iter().filter_map(|subject| judge(subject, &context, facts)).collect()
    };
    let mut findings = judge_all(context.clone());
    let gone: HashSet<&ToolMark> = findings.iter().filter_map(abandoned::gone_owner).collect();
    let running = RunningOwners::among(&gone, subjects, pods, context, facts);
    let unrecorded_releases = abandoned::unrecorded_releases(&findings, |owner| running.has_a_workload(owner), facts);
    if !unrecorded_releases.is_empty() {
        findings.clear();
        findings = judge_all(Context { unrecorded_releases, ..context.clone() });
    }
    // What is dead is of no use to a Pod.
    for finding in findings.iter_mut().filter(|finding| finding.remedy == Remedy::Sweep && finding.dead.is_none()) {
        finding.running = abandoned::gone_owner(finding).and_then(|owner| running.of(owner));
    }
    findings
}

/// Whether no check is shown `object`. What is terminating is about to go, or else is `Stuck`.
pub(super) fn is_exempt(object: &Object, context: &Context) -> bool {
    object.is_terminating()
        || context.terminating_namespaces.contains(&object.namespace)
        || owners::is_the_providers(object)
}

pub(super) fn judge(subject: &Subject, context: &Arc<Context>, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    if is_exempt(object, context) {
        return None;
    }
    let mut found: Vec<(&'static Check, Finding)> = Vec::new();
    for check in CHECKS.iter().filter(|check| check.candidates.include(object)) {
        found.extend((check.judge)(subject, context, facts).map(|finding| (*check, finding)));
    }
    found.sort_by_key(|(_, finding)| PRECEDENCE.iter().position(|class| *class == finding.class()));
    let mut found = found.into_iter();
    let (check, mut finding) = found.next()?;
    for (other_check, other) in found {
        if other_check.reads_bodies() && finding.dead.is_none() {
            finding = beside_its_references(finding, other);
        }
    }
    if let Some(time) = object.restored_by_sweep() {
        finding.group = finding.group.restored(time);
    }
    if finding.remedy == Remedy::Sweep {
        match refusal(subject, context) {
            Some(refusal) => finding.remedy = Remedy::ByHand(refusal),
            None => finding.review = Some(review(check, subject, context, &finding)),
        }
    }
    Some(finding)
}

/// The dead reference in `subject`, even if it is exempt from the checks.
pub(super) fn dead_reference(subject: &Subject, context: &Context, facts: &Facts) -> Option<Arc<Dead>> {
    let mut checks = CHECKS.iter().filter(|check| check.reads_bodies() && check.candidates.include(&subject.object));
    checks.find_map(|check| (check.judge)(subject, context, facts)?.dead)
}

/// Whether `kind` sends the API server's requests to a Service. Deleting one changes what the whole cluster accepts.
fn is_gate(kind: &GroupKind) -> bool {
    kind.is("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
        || kind.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
        || kind.is("apiregistration.k8s.io", "APIService")
}

/// `finding`, of an object that has the weaker finding `references` too. Consent to an owner's group never covers a gate
/// that is dead, or may be.
fn beside_its_references(finding: Finding, references: Finding) -> Finding {
    if !is_gate(&finding.object.kind.id) || finding.remedy != Remedy::Sweep {
        return Finding { dead: references.dead, ..finding };
    }
    let Some(dead) = references.dead else { return references };
    let own = Group::of_object("dead", &finding.object, finding.mark(), &dead.summary());
    Finding { group: Group { beside: Some(finding.group.id.clone()), ..own }, dead: Some(dead), ..finding }
}

/// Why no sweep takes `subject`, whatever its finding.
fn refusal(subject: &Subject, context: &Context) -> Option<Refusal> {
    let object = &subject.object;
    if object.marks.keep.is_some() {
        return Some(Refusal::Kept);
    }
    if object.is_restored() && !object.marks.adopted && !has_passed(RESTORE, object.created, context.now) {
        return Some(Refusal::Unverified("Velero has just restored it, and what it needs may be yet to come".into()));
    }
    if object.kind.id.is("", "PersistentVolume")
        && subject.body.parse()["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    {
        return Some(Refusal::Retained);
    }
    None
}

/// Has `check` run again before the delete. It must then have the same finding, with the same owner.
fn review(check: &'static Check, subject: &Subject, context: &Arc<Context>, finding: &Finding) -> Review {
    let body = subject.body.clone();
    let context = context.clone();
    let class = finding.class();
    let owner = finding.owner.clone();
    let holds = move |object: &Object, facts: &Facts| {
        let subject = Subject { object: Arc::new(object.clone()), body: body.clone() };
        if is_exempt(object, &context) || !check.candidates.include(object) {
            return Proof::Alive;
        }
        match (check.judge)(&subject, &context, facts) {
            Some(now) if now.class() == class && now.owner == owner && now.remedy == Remedy::Sweep => Proof::Gone,
            Some(now) => Proof::Unverified(now.message()),
            None => Proof::Alive,
        }
    };
    let objection = move |object: &Object, facts: &Facts| -> Result<Option<String>, Doubt> {
        Ok(match facts.final_proof(|facts| holds(object, facts))? {
            Proof::Gone => None,
            Proof::Alive => Some("it is no finding now".to_owned()),
            Proof::Unverified(message) => Some(format!("its finding has changed. {message}")),
        })
    };
    // A body is not read again, so what rests on one holds only for that version of the object.
    Review::new(objection, check.reads_bodies())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    const WEBHOOKS: &str = "MutatingWebhookConfiguration.admissionregistration.k8s.io//b";

    fn calling(service: &str) -> serde_json::Value {
        json!({"webhooks": [{"clientConfig": {"service": {"namespace": "a", "name": service}}}]})
    }

    #[test]
    fn a_gate_that_is_dead_or_may_be_is_never_in_its_owners_group() {
        let cluster = || Holding::default().with("Service/a/up", &[]);
        let release = found(&cluster(), &subject("Secret/a/b", &HELM)).unwrap().group.id;
        assert!(release.starts_with("helm-web-"));
        let gate = |cluster: Holding, service| found(&cluster, &whole(WEBHOOKS, &HELM, calling(service))).unwrap();
        assert_eq!(gate(cluster(), "up").group.id, release);

        let dead = gate(cluster(), "down");
        assert_eq!((dead.class(), &dead.group.beside), (Class::Abandoned, &Some(release)));
        assert!(dead.group.id.starts_with("dead-b-") && dead.breaks_requests());
        assert!(dead.group.title.contains("of the Helm release web in shop"));
        assert_eq!(gate(cluster().refusing("Service"), "down").class(), Class::Unverified);
    }

    #[test]
    fn what_a_provider_manages_is_never_abandoned_or_dead() {
        for word in ["kubernetes.azure.com/managedby=aks", "@rbac.authorization.kubernetes.io/autoupdate=true"] {
            let cluster = Holding::default().with("Service/a/up", &[]);
            let words = [&HELM[..], &[word]].concat();
            assert_eq!(verdict(&cluster, &whole(WEBHOOKS, &words, calling("down"))), "nothing");
        }
    }

    #[test]
    fn a_retained_volume_is_never_swept() {
        let volume = |policy: &str| {
            let body = json!({"spec": {"persistentVolumeReclaimPolicy": policy}});
            found(&Holding::default(), &whole("PersistentVolume//b", &HELM, body)).unwrap().remedy
        };
        assert_eq!(volume("Delete"), Remedy::Sweep);
        assert_eq!(volume("Retain"), Remedy::ByHand(Refusal::Retained));
    }

    #[test]
    fn what_came_back_from_a_backup_has_another_group() {
        let group =
            |more: &[&str]| found(&Holding::default(), &subject("Secret/a/b", &[&HELM, more].concat())).unwrap();
        assert_ne!(group(&[]).group.id, group(&["@kube-tether.dev/restored=2030-01-01T00:00:00Z"]).group.id);
    }

    #[test]
    fn a_review_runs_the_check_again() {
        let objects = |subject: Subject, before: &Holding, after: &Holding| {
            let review = found(before, &subject).unwrap().review.unwrap();
            after.settle(|facts| review.objection(&subject.object, facts)).unwrap().is_some()
        };
        let before = Holding::default().with("Service/a/other", &[]);
        for (subject, mended) in [
            (whole(WEBHOOKS, &[], calling("web")), Holding::default().with("Service/a/web", &[])),
            (subject("Secret/a/b", &HELM), deployed()),
        ] {
            assert!(!objects(subject.clone(), &before, &before));
            assert!(objects(subject, &before, &mended));
        }
    }
}
