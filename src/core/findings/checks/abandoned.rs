//! Every ownership mark on an object names an owner that is proven gone. The object is `Abandoned`; or a `Leftover` if it
//! is kept; or `Unverified` if the proof has a hole.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::facts::{Facts, Filter, Key, List, Proof};
use crate::findings::owners::{self, Holder, Owners};
use crate::findings::{Candidates, Check, Class, Context, Finding, Group, Reason, Refusal, Remedy, Subject};
use crate::model::marks::Mark;
use crate::model::{Kind, Object};
use crate::other_tools::{self, Distrust, Owner, ToolMark, helm};

pub const CHECK: Check = Check { candidates: Candidates::Nominated, judge };

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("Its owner, the {mark}, is gone: {}.", mark.tool().absence)]
    OwnerGone { mark: ToolMark },
    #[error("Its owner, the {mark}, is gone, and {keep} keeps it. {}", cost(mark))]
    Kept { mark: ToolMark, keep: &'static Mark },
    #[error("Its owner, the {mark}, may be alive: {why}.")]
    OwnerMayLive { mark: ToolMark, why: String },
    #[error("The {mark} was not found, but may not be its owner: {distrust}.")]
    Distrusted { mark: ToolMark, distrust: Distrust },
    #[error("Its owner, the {mark}, may be alive: Velero restored it, so its owner may be elsewhere or yet to come.")]
    Restored { mark: ToolMark },
}

impl Reason for Why {
    fn class(&self) -> Class {
        match self {
            Self::OwnerGone { .. } => Class::Abandoned,
            Self::Kept { .. } => Class::Leftover,
            Self::OwnerMayLive { .. } | Self::Distrusted { .. } | Self::Restored { .. } => Class::Unverified,
        }
    }
}

fn cost(mark: &ToolMark) -> &'static str {
    if helm::is_release(mark) {
        "It blocks the next install of its chart under another name or in another namespace."
    } else {
        "Nothing updates it any more."
    }
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let marks = context.tracking.marks(object);
    let first = marks.iter().find(|mark| mark.is_decisive)?;
    if !owners::stands_by_its_marks(object, context) {
        return None;
    }
    let unverified = |mark: &ToolMark, why: Why| {
        // What is kept goes nowhere, so a doubt about it is not worth a line.
        if object.marks.keep.is_some() {
            return None;
        }
        let group = Group::of_mark("unverified", mark, "cannot be verified");
        Some(Finding::new(object, why, group, Remedy::None).by_mark(mark))
    };
    let owners = owners::weigh(&marks, context, facts);
    if owners == Owners::OneLives {
        return None;
    }
    let (mark, doubt) = match (owners, wanted_otherwise(object, context, facts)) {
        (_, Proof::Alive) => return None,
        (Owners::OneMayLive(mark, why), _) => (mark, Some(why)),
        (_, Proof::Unverified(why)) => (first, Some(why)),
        (_, Proof::Gone) => (first, None),
    };
    if let Some(why) = doubt {
        return unverified(mark, Why::OwnerMayLive { mark: mark.clone(), why });
    }
    let mark = match other_tools::trusted_mark(object, &marks)? {
        Ok(mark) => mark,
        Err(distrust) => return unverified(first, Why::Distrusted { mark: first.clone(), distrust }),
    };
    if may_be_a_restored_clone(object, context) {
        return unverified(mark, Why::Restored { mark: mark.clone() });
    }
    Some(left_behind(object, mark))
}

fn left_behind(object: &Arc<Object>, mark: &ToolMark) -> Finding {
    let owners_group = Group::of_mark(mark.tool().id, mark, mark.tool().absence);
    let finding = match object.marks.keep {
        Some(keep) => {
            let group =
                Group { beside: Some(owners_group.id), ..Group::of_mark("kept", mark, "gone, and these are kept") };
            Finding::new(object, Why::Kept { mark: mark.clone(), keep }, group, Remedy::ByHand(Refusal::Kept))
        }
        None => {
            let group = Group { explains: true, ..owners_group };
            Finding::new(object, Why::OwnerGone { mark: mark.clone() }, group, Remedy::Sweep)
        }
    };
    finding.by_mark(mark)
}

/// Velero labels what is in a Namespace, and never the Namespace.
pub(super) fn may_be_a_restored_clone(object: &Object, context: &Context) -> bool {
    let holds_restored = object.kind.is_namespace() && context.restored_into.contains(&object.name);
    (object.is_restored() || holds_restored) && !object.marks.adopted
}

/// Whether something other than the owners in its marks has `object`.
pub(super) fn wanted_otherwise(object: &Object, context: &Context, facts: &Facts) -> Proof {
    let by_policy = match owners::holder_by_policy(object, context, facts) {
        Some(Holder::Unknown(why)) => Proof::Unverified(why),
        Some(_) => return Proof::Alive,
        None => Proof::Gone,
    };
    // Endpoints inherit the labels of their Service, and go with it.
    if object.kind.id.is("", "Endpoints")
        && let Some(service) = Owner::new("", "Service", &object.namespace, &object.name)
    {
        return by_policy.or(other_tools::exists(&service, facts));
    }
    if object.kind.is_crd() {
        return by_policy.or(owned_instance(object, context, facts));
    }
    by_policy
}

/// Tools never delete a CRD with its owner, so one in use keeps the marks of whoever installed it first.
fn owned_instance(crd: &Object, context: &Context, facts: &Facts) -> Proof {
    let Ok(catalog) = facts.catalog() else { return Proof::Unverified("its kind has not been looked up".into()) };
    let Some(kind) = catalog.kinds.iter().find(|kind| kind.resource() == *crd.name) else { return Proof::Gone };
    let owner_of = |instance: &Object| {
        // A parent of the same API group may be left behind with it.
        if !instance.owner_refs.is_empty() {
            let group = format!("{}/", kind.id.group);
            let has_another = instance.owner_refs.iter().any(|parent| !parent.api_version.starts_with(&group));
            return if has_another { Proof::Alive } else { Proof::Gone };
        }
        match owners::holder(instance, context, facts, |_| false) {
            Some(Holder::Marked(_) | Holder::Other(_)) => Proof::Alive,
            Some(Holder::Unknown(why)) => Proof::Unverified(format!("it has {}, and {why}", instance.reference())),
            None => Proof::Gone,
        }
    };
    let instances = facts.find(List::new(kind.id.clone(), Filter::All, Key::None), "");
    instances.found.iter().map(|found| owner_of(&found.object)).fold(instances.completeness(""), Proof::or)
}

/// The owner in another tool's mark that `finding` calls gone.
pub fn gone_owner(finding: &Finding) -> Option<&ToolMark> {
    let is_left = matches!(finding.class(), Class::Abandoned | Class::Leftover);
    if is_left && !finding.reason.rests_on_an_inventory() { finding.mark() } else { None }
}

/// The Helm releases that would be called gone, but look as if their records were kept outside the cluster: there is no
/// record at all, their Namespace is older than their objects, and one of their workloads runs.
pub fn unrecorded_releases(
    findings: &[Finding],
    is_running: impl Fn(&ToolMark) -> bool,
    facts: &Facts,
) -> HashSet<ToolMark> {
    let mut releases: HashMap<&ToolMark, Vec<&Object>> = HashMap::new();
    for finding in findings {
        if let Some(mark) = gone_owner(finding).filter(|mark| helm::is_release(mark)) {
            releases.entry(mark).or_default().push(&finding.object);
        }
    }
    let mut unrecorded = HashSet::new();
    for (mark, objects) in releases {
        if !is_running(mark) || helm::has_a_record(&mark.owner, facts) {
            continue;
        }
        let home = facts.find(List::new(Kind::namespace().id, Filter::All, Key::Name), &mark.owner.namespace);
        let is_older = |home: &Object| objects.iter().any(|object| home.created <= object.created);
        if home.proof("", |home| is_older(&home.object)) != Proof::Gone {
            unrecorded.insert(mark.clone());
        }
    }
    unrecorded
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::findings::conclude;
    use crate::findings::fixtures::*;
    use crate::findings::running::{Pods, Running};
    use crate::model::{GroupKind, OwnerLink};

    fn with_helm(cluster: &Holding, named: &str, more: &[&str]) -> String {
        verdict(cluster, &subject(named, &[&HELM, more].concat()))
    }

    #[test]
    fn every_mark_must_name_an_owner_that_is_gone() {
        let live = || Holding::default().with(KUSTOMIZATION, &[]);
        let other = Holding::default().with(&format!("{KUSTOMIZATION}-2"), &[]);
        assert_eq!(with_helm(&Holding::default(), "Secret/a/b", &[]), "Abandoned, swept");
        assert_eq!(with_helm(&other, "Secret/a/b", &FLUX), "Abandoned, swept");
        assert_eq!(with_helm(&live(), "Secret/a/b", &FLUX), "nothing");
        assert_eq!(with_helm(&live().refusing("Secret"), "Secret/a/b", &FLUX), "nothing");
        assert_eq!(with_helm(&Holding::default(), "Secret/a/b", &FLUX), "Unverified");
    }

    #[test]
    fn copies_and_what_is_kept_or_protected_are_never_abandoned() {
        let cluster = Holding::default().with("Service/a/web", &[]);
        for (named, more, expected) in [
            ("Secret/a/b", &["@helm.sh/resource-policy=keep"][..], "Leftover"),
            ("Secret/a/b", &["@kubed.appscode.com/origin={}"], "nothing"),
            ("Secret/a/b", &["@argocd.argoproj.io/tracking-id=web:/Secret:other/b"], "nothing"),
            ("Secret/a/b", &["velero.io/restore-name=monday"], "Unverified"),
            ("PersistentVolumeClaim/a/data-db-0", &[], "nothing"),
            ("PersistentVolumeClaim/a/data", &[], "Abandoned, swept"),
            ("Endpoints/a/web", &[], "nothing"),
            ("Endpoints/other/web", &[], "Abandoned, swept"),
            ("Namespace//kube-system", &[], "nothing"),
        ] {
            assert_eq!(with_helm(&cluster, named, more), expected, "{named} {more:?}");
        }
        let parent = json!([{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "p"}]);
        let child = Object { owner_refs: serde_json::from_value(parent).unwrap(), ..object("Secret/a/b", &HELM) };
        assert_eq!(verdict(&cluster, &Subject::of_metadata(child.into())), "nothing");
    }

    #[test]
    fn a_mark_that_another_wrote_is_unverified_only_if_its_owner_is_gone() {
        let copy = written_by("kubectl-client-side-apply", "Secret/a/b", &HELM);
        assert!(found(&Holding::default(), &copy).unwrap().message().contains("kubectl-client-side-apply wrote"));
        assert_eq!(verdict(&Holding::default(), &copy), "Unverified");
        assert_eq!(verdict(&deployed(), &copy), "nothing");
    }

    #[test]
    fn a_crd_is_no_finding_while_a_live_owner_has_an_instance() {
        let crd = subject("CustomResourceDefinition.apiextensions.k8s.io//shops.example.com", &FLUX);
        let cluster =
            |words: &[&str]| deployed().with(&format!("{KUSTOMIZATION}-2"), &[]).with("Shop.example.com/a/b", words);
        assert_eq!(verdict(&cluster(&HELM), &crd), "nothing");
        assert_eq!(verdict(&cluster(&FLUX), &crd), "Abandoned, swept");
        assert_eq!(verdict(&cluster(&[]), &crd), "Abandoned, swept");
        assert_eq!(verdict(&cluster(&[]).refusing("Shop"), &crd), "Unverified");
        assert_eq!(verdict(&cluster(&HELM).refusing("Secret"), &crd), "Unverified");
    }

    #[test]
    fn only_an_owner_that_is_not_read_from_the_mark_hides_it() {
        let under = |key: &str| {
            let mapping = serde_json::from_value(json!({"name": {"annotation": key}})).unwrap();
            let links = [OwnerLink::Name(GroupKind::new("", "Namespace"), mapping)];
            let plain = context();
            let context = Context::new(plain.now, plain.stuck_after, plain.protection, &links);
            let secret = subject("Secret/a/b", &[&HELM[..], &["@tenant=shop"]].concat());
            words(found_in(context, &Holding::default().with("Namespace//shop", &[]), &secret))
        };
        assert_eq!(under("meta.helm.sh/release-namespace"), "Abandoned, swept");
        assert_eq!(under("tenant"), "nothing");
    }

    #[test]
    fn a_group_runs_by_a_workload_that_is_no_finding_or_cannot_be_read() {
        let running = |cluster: Holding| {
            let subjects = [subject("Secret/a/b", &HELM)];
            let findings = cluster.settle(|facts| conclude(&subjects, &Pods::default(), &context(), facts));
            findings[0].running.clone()
        };
        let with = |words: &[&str]| {
            let cluster = Holding::default().with("Namespace//other", &[]);
            cluster.with_body("Deployment.apps/away/web", words, json!({"status": {"readyReplicas": 1}}))
        };
        assert_eq!(running(with(&HELM)), Some(Running::Sibling));
        assert_eq!(running(with(&FLUX)), None);
        assert!(matches!(running(with(&FLUX).refusing("Deployment")), Some(Running::Unknown(_))));
    }

    #[test]
    fn a_release_that_runs_without_any_record_may_be_stored_elsewhere() {
        let class = |cluster: Holding, ready: u32| {
            let workload = "Deployment.apps/away/web";
            let cluster = cluster.with_body(workload, &HELM, json!({"status": {"readyReplicas": ready}}));
            let subjects = [subject("Secret/a/b", &HELM), subject(workload, &HELM)];
            cluster.settle(|facts| conclude(&subjects, &Pods::default(), &context(), facts))[0].class()
        };
        let home = || Holding::default().with("Namespace//shop", &[]);
        assert_eq!(class(home(), 1), Class::Unverified);
        assert_eq!(class(home(), 0), Class::Abandoned);
        assert_eq!(class(Holding::default().with("Namespace//other", &[]), 1), Class::Abandoned);
        let history = ["owner=helm", "name=web", "version=1", "status=uninstalled"];
        assert_eq!(class(home().with("Secret/shop/record", &history), 1), Class::Abandoned);
    }
}
