//! Holds the findings of an earlier audit against a new one. A file proves nothing: it only says what a person has seen,
//! and so bounds what may be deleted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Children, Class, Finding, Refusal, Remedy, may_hold_data};
use crate::model::{GroupKind, Object, Uid, reference};

/// A finding of an earlier audit.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub class: Class,
    pub uid: String,
    /// A filter may have dropped it.
    pub group: Option<String>,
    pub kind: GroupKind,
    pub namespace: String,
    pub name: String,
}

impl Saved {
    pub fn of(finding: &Finding) -> Self {
        let object = &finding.object;
        Self {
            class: finding.class(),
            uid: object.uid.to_string(),
            group: Some(finding.group.id.clone()),
            kind: object.kind.id.clone(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
        }
    }

    /// Whether a sweep of its group takes findings like this one at all.
    pub fn is_for_removal(&self) -> bool {
        matches!(self.class, Class::Abandoned | Class::DeadReference | Class::Leftover)
    }
}

/// How far a person lets a sweep go.
#[derive(Clone, Copy, Default)]
pub struct Limits<'a> {
    /// The IDs of the groups to take. Without any: all but those of `Leftover`s.
    pub only: &'a [String],
    /// Only the findings that concern it count.
    pub namespace: Option<&'a str>,
    pub include_data: bool,
    pub include_running: bool,
}

/// What would become of one group.
#[derive(Default)]
pub struct Proposal<'a> {
    /// Any of its findings that still holds.
    pub sample: Option<&'a Finding>,
    pub goes: Vec<&'a Finding>,
    /// What Kubernetes deletes with those, by the UID of the one that takes it.
    pub along: HashMap<Uid, Vec<Arc<Object>>>,
    /// By REF.
    pub stays: Vec<(String, Refusal)>,
}

/// The IDs of the groups that have a ready Pod, or may have one.
pub fn running_groups(findings: &[Finding]) -> HashSet<&str> {
    findings.iter().filter(|finding| finding.running.is_some()).map(|finding| &*finding.group.id).collect()
}

/// A proposal for each group of `saved`, by its ID. `unseen` says why the new audit cannot have a finding like a saved one.
pub fn review<'a>(
    saved: &[Saved],
    now: &'a [Finding],
    unseen: impl Fn(&Saved) -> Option<Refusal>,
    limits: Limits,
) -> BTreeMap<String, Proposal<'a>> {
    let by_uid: HashMap<&str, &Finding> = now.iter().map(|finding| (&*finding.object.uid, finding)).collect();
    let running = running_groups(now);
    let mut proposals = BTreeMap::<String, Proposal>::new();
    let mut seen = HashSet::new();
    for saved in saved.iter().filter(|saved| saved.is_for_removal() && seen.insert(&saved.uid)) {
        let finding = by_uid.get(&*saved.uid).copied();
        let id = saved.group.as_ref().or(finding.map(|finding| &finding.group.id)).unwrap_or(&saved.uid);
        if !limits.cover(saved, id, finding) {
            continue;
        }
        let proposal = proposals.entry(id.clone()).or_default();
        let refusal = match finding {
            Some(finding) if finding.class() == saved.class && finding.group.id == *id => {
                proposal.sample = Some(finding);
                match limits.refusal(finding, running.contains(&**id)) {
                    Some(refusal) => refusal,
                    None => {
                        proposal.goes.push(finding);
                        continue;
                    }
                }
            }
            Some(finding) if finding.class() == Class::Unverified => Refusal::Unverified(finding.message()),
            Some(finding) if finding.class() == Class::Stuck => Refusal::Terminating,
            Some(finding) if finding.remedy == Remedy::ByHand(Refusal::Kept) => Refusal::Kept,
            Some(_) => Refusal::Changed,
            None => unseen(saved).unwrap_or(Refusal::Mended),
        };
        let name = match finding {
            Some(finding) => finding.object.reference(),
            None => reference(&saved.kind, &saved.namespace, &saved.name),
        };
        proposal.stays.push((name, refusal));
    }
    proposals
}

/// Notes what goes along with each of `proposals`. An object that would take data along stays, unless that is included.
pub fn add_what_goes_along(proposals: &mut BTreeMap<String, Proposal>, children: &Children, limits: Limits) {
    let going = |proposals: &BTreeMap<String, Proposal>| -> Vec<Arc<Object>> {
        proposals.values().flat_map(|proposal| &proposal.goes).map(|finding| finding.object.clone()).collect()
    };
    if !limits.include_data {
        let along = children.along(&going(proposals));
        for Proposal { goes, stays, .. } in proposals.values_mut() {
            goes.retain(|finding| {
                let data = along.get(&finding.object.uid).into_iter().flatten().find(|it| may_hold_data(&it.kind));
                let refusal = match (data, &children.unread_claims) {
                    (Some(data), _) => Refusal::TakesData(data.reference()),
                    (None, Some(why)) => {
                        Refusal::Unverified(format!("a claim may go along, which --include-data allows; {why}"))
                    }
                    (None, None) => return true,
                };
                stays.push((finding.object.reference(), refusal));
                false
            });
        }
    }
    let mut along = children.along(&going(proposals));
    for proposal in proposals.values_mut() {
        proposal.along = proposal.goes.iter().filter_map(|finding| along.remove_entry(&finding.object.uid)).collect();
    }
}

impl Limits<'_> {
    fn cover(&self, saved: &Saved, id: &String, now: Option<&Finding>) -> bool {
        let is_chosen = if self.only.is_empty() { saved.class != Class::Leftover } else { self.only.contains(id) };
        let concerns = |only: &str| saved.namespace == only || now.is_some_and(|finding| finding.concerns(only));
        is_chosen && self.namespace.is_none_or(concerns)
    }

    /// Keep marks, protections and the rules for containers apply afterwards, as to any deletion.
    fn refusal(&self, finding: &Finding, group_runs: bool) -> Option<Refusal> {
        match &finding.remedy {
            Remedy::Sweep if group_runs && !self.include_running => Some(Refusal::Running),
            Remedy::Sweep if may_hold_data(&finding.object.kind) && !self.include_data => Some(Refusal::Data),
            Remedy::Sweep => None,
            Remedy::ByHand(refusal) => Some(refusal.clone()),
            Remedy::AtOwner(mark) => Some(Refusal::Owned(format!("the {mark}"))),
            _ => Some(Refusal::ReportOnly),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::*;
    use super::super::running::Running;
    use super::*;

    fn abandoned(named: &str, more: &[&str]) -> Finding {
        found(&Holding::default(), &subject(named, &[more, &HELM].concat())).unwrap()
    }

    /// Why each object of the only group stays, after how many go.
    fn fates(file: &[Saved], now: &[Finding], limits: Limits) -> (usize, Vec<Refusal>) {
        let unseen = |saved: &Saved| saved.kind.is("", "Service").then_some(Refusal::Excluded);
        let proposals = review(file, now, unseen, limits);
        assert_eq!(proposals.len(), 1);
        let proposal = proposals.into_values().next().unwrap();
        (proposal.goes.len(), proposal.stays.into_iter().map(|(_, refusal)| refusal).collect())
    }

    #[test]
    fn only_what_is_in_the_file_and_is_proven_again_in_the_same_way_goes() {
        let map = |name: &str, more: &[&str]| abandoned(&format!("ConfigMap/a/{name}"), more);
        let mut file = ["same", "same", "mended", "moved", "kept"].map(|name| Saved::of(&map(name, &[]))).to_vec();
        file.push(Saved { uid: "older".into(), ..Saved::of(&map("replaced", &[])) });
        file.push(Saved::of(&abandoned("Service/a/unread", &[])));
        file.push(Saved::of(&map("doubtful", &[])));
        let now = [
            map("same", &[]),
            map("replaced", &[]),
            map("unseen", &[]),
            map("moved", &["@meta.helm.sh/release-namespace=other"]),
            map("kept", &["@helm.sh/resource-policy=keep"]),
            map("doubtful", &FLUX),
        ];
        let (goes, stays) = fates(&file, &now, Limits::default());
        assert_eq!(goes, 1);
        assert_eq!(stays[..5], [Refusal::Mended, Refusal::Changed, Refusal::Kept, Refusal::Mended, Refusal::Excluded]);
        assert!(matches!(stays[5..], [Refusal::Unverified(_)]));
    }

    #[test]
    fn data_goes_only_on_request() {
        for named in
            ["Secret/a/b", "PersistentVolumeClaim/a/b", "StatefulSet.apps/a/b", "Shop.x.io/a/b", "Namespace//b"]
        {
            let now = [abandoned(named, &[])];
            let file = [Saved::of(&now[0])];
            assert_eq!(fates(&file, &now, Limits::default()), (0, vec![Refusal::Data]));
            assert_eq!(fates(&file, &now, Limits { include_data: true, ..Limits::default() }), (1, vec![]));
        }
    }

    #[test]
    fn nothing_of_a_running_group_goes_even_if_the_file_lacks_the_workload() {
        let workload = Finding { running: Some(Running::Ready), ..abandoned("Deployment.apps/a/b", &[]) };
        let now = [abandoned("ConfigMap/a/b", &[]), workload];
        let file = [Saved::of(&now[0])];
        assert_eq!(fates(&file, &now, Limits::default()), (0, vec![Refusal::Running]));
        assert_eq!(fates(&file, &now, Limits { include_running: true, ..Limits::default() }), (1, vec![]));
    }

    #[test]
    fn a_leftover_is_offered_only_if_its_group_is_named() {
        let now = [abandoned("ConfigMap/a/b", &["@helm.sh/resource-policy=keep"])];
        let file = [Saved::of(&now[0])];
        assert!(review(&file, &now, |_| None, Limits::default()).is_empty());
        let only = [now[0].group.id.clone()];
        assert_eq!(fates(&file, &now, Limits { only: &only, ..Limits::default() }), (0, vec![Refusal::Kept]));
    }
}
