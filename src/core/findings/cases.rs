//! The findings about kube-tether's own marks, and how they stand beside the others.
//!
//! A policy never weakens a finding: what the collector will not take is judged as without the policy.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Class, Finding, Group, Owner, Reason, Remedy, Source};
use crate::api::{Held, OwnerName, Phase};
use crate::facts::Doubt;
use crate::model::{Object, OwnerLink, Uid, is_uid};
use crate::other_tools::{self, Distrust};
use crate::plan::{Case, Late, OwnerStatus, Policies, Role, Selection, Sweeper};

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("Its owner lives, but its kind is not in the policy's spec.kinds, so it will not go with the owner.")]
    Unlisted,
    #[error("It may be a clone, so it does not go with the owner that it names: {0}.")]
    Unadopted(Late),
    #[error("{0}. It may be a clone, or its owner may be yet to come.")]
    Restored(Late),
    #[error("The value of {label} is no UID, so it proves nothing about an owner, and no command deletes on it.")]
    NoUid { label: String },
    #[error("It was created after the last owner of that name had ended, and waits for the next.")]
    AwaitsTheNextOwner,
    #[error("It was created after its owner was deleted, and waits for the next owner of that name.")]
    CreatedAfterTheDelete,
    #[error("Its owner is gone, but {0}, so it may be meant to stay.")]
    Late(Late),
    #[error("Its owner is gone, and left it for a person's sweep: {0}.")]
    Left(String),
    #[error("It names an owner that is gone, in a mark that permits no delete: {0}.")]
    Distrusted(Distrust),
    #[error("It names an owner by name, whose kind cannot be read.")]
    NameUnreadable,
    #[error("It names an owner that does not exist and was never seen. It may be waiting for that owner.")]
    NameNeverSeen,
    #[error(
        "It names an owner that is gone, and no policy that enforced its cleanup covered it. It goes with the next owner of that name, or when a person names this one."
    )]
    NameUnproven,
    #[error("An object of the owner's name exists with another UID, as after a restore.")]
    Replaced,
    #[error("No live owner has its UID, but it only looks like a dependent ({0}), so no sweep deletes it.")]
    Copy(&'static str),
    #[error("Its owner is gone. The policy only reports, so it stays until a person names the owner.")]
    OnlyReported,
    #[error("Its owner is gone. Its kind is not in the policy's spec.kinds, so it waits for a person.")]
    OrphanUnlisted,
    #[error("Its owner is gone. It was beyond --sweep-limit, so it waits for a person.")]
    BeyondTheLimit,
    #[error("Its owner is gone, as are most of the policy's, so it waits for a person.")]
    MostOwnersGone,
    #[error("Its owner's record shows that the owner existed, and it is gone.")]
    Orphaned,
    #[error("It may have to stay: {0}.")]
    Undecided(String),
    #[error("Its owner cannot be read, and may be alive: {0}")]
    OwnerUnreadable(String),
    #[error("Its owner was released before it went, so nothing says that this should go.")]
    OwnerReleased,
    #[error("kube-tether has no record of an owner with the UID in {label}. None was found, but {doubt}.")]
    OwnerInDoubt { label: String, doubt: String },
    #[error(
        "No object has the UID in {label}. kube-tether has no record of such an owner, so it leaves this to a person."
    )]
    Unrecorded { label: String },
}

/// [`Case::findings`] decides the class, for the collector's sweep too.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
struct Explained {
    class: Class,
    why: Why,
}

impl Reason for Explained {
    fn class(&self) -> Class {
        self.class
    }
}

/// The owners that were not found alive, and what the search for them knew.
pub struct Cases<'a> {
    pub cases: &'a [Case],
    pub policies: &'a Policies,
    /// Why an owner without a record may exist although it was not found.
    pub doubt: Option<&'a str>,
    pub now: Timestamp,
}

/// One object of a case.
#[derive(Clone, Copy)]
struct Member<'a> {
    case: &'a Case,
    object: &'a Arc<Object>,
    role: &'a Role,
    class: Class,
}

impl Cases<'_> {
    /// The findings of the cases and the `others`, which would be there without any policy. An object keeps one of the two.
    pub fn merge(&self, others: Vec<Finding>) -> Vec<Finding> {
        let mut others: HashMap<Uid, Finding> =
            others.into_iter().map(|other| (other.object.uid.clone(), other)).collect();
        let mut findings = Vec::new();
        let mut replaced = HashSet::new();
        for case in self.cases {
            for (object, role, class) in case.findings() {
                let member = Member { case, object, role, class };
                let mut finding = self.finding(member);
                if let Some(other) = others.get_mut(&object.uid) {
                    if !self.outweighs(member, other) {
                        continue;
                    }
                    finding.dead = other.dead.clone();
                    replaced.insert(&object.uid);
                }
                findings.push(finding);
            }
        }
        findings.extend(others.into_values().filter(|other| !replaced.contains(&other.object.uid)));
        findings
    }

    fn outweighs(&self, member: Member, other: &Finding) -> bool {
        let Member { case, object, role, class } = member;
        // Only a sweep that names the owner takes what was left.
        if case.rules.is_labelled(object) || matches!(role, Role::Left(_)) {
            return true;
        }
        let selection = case.select(Sweeper::Person, self.policies, self.now);
        if class == Class::Orphaned
            && *role == Role::Dependent
            && matches!(selection, Selection::Take(..) | Selection::Wait(_))
        {
            return true;
        }
        let is_own_link = |link: &OwnerLink| link.owner_of(object).is_some() && !other_tools::is_read_from_a_mark(link);
        class != Class::Unverified
            && other.class() == Class::Unverified
            && case.rules.links.iter().any(|(link, _)| is_own_link(link))
    }

    fn finding(&self, member: Member) -> Finding {
        let Member { case, object, class, .. } = member;
        let (why, remedy) = match &case.owner {
            OwnerStatus::Alive(owner) => beside_a_live_owner(member, owner),
            _ => self.without_an_owner(member),
        };
        let owner = Owner::Object { name: case.owner_name().cloned(), uid: case.owner_uid().to_owned() };
        let mut group = Group::of_owner(&owner);
        if class == Class::Unverified {
            let name = owner.to_string();
            group = Group::new("unverified", &name, &[], format!("{}: cannot be verified", group.title));
        }
        let finding = Finding::new(object, Explained { class, why }, group, remedy);
        Finding { source: Source::TETHER, owner: Some(owner), ..finding }
    }

    fn without_an_owner(&self, member: Member) -> (Why, Remedy) {
        let Member { case, object, role, class } = member;
        let label = case.rules.label().unwrap_or_default().to_owned();
        let is_labelled = case.rules.is_labelled(object);
        let by_its_owner = Remedy::SweepOwner { needs_owner_kind: false };
        if is_labelled && case.evidence().is_none() && !is_uid(case.owner_uid()) {
            return (Why::NoUid { label }, Remedy::Describe);
        }
        match (class, role) {
            (Class::Late, Role::Late(late @ (Late::Restored | Late::HoldsRestored))) => {
                (Why::Restored(*late), Remedy::Adopt(None))
            }
            (Class::Late, Role::Late(Late::AfterTheEnd)) if !is_labelled => (Why::AwaitsTheNextOwner, Remedy::Describe),
            (Class::Late, Role::Late(late)) => (Why::Late(*late), by_its_owner),
            (Class::Orphaned, Role::Left(why)) => (Why::Left(why.clone()), by_its_owner),
            (Class::Unverified, Role::Distrusted(distrust)) => (Why::Distrusted(distrust.clone()), Remedy::None),
            (Class::Orphaned, Role::Unproven) => (Why::OnlyReported, by_its_owner),
            (_, Role::Unproven) => unproven(case),
            (Class::Replaced, _) => (Why::Replaced, Remedy::AdoptReplaced),
            (_, Role::Copy(why)) => (Why::Copy(why), Remedy::Unlabel(label)),
            (Class::Orphaned, _) => self.orphaned(member),
            (_, Role::Undecided(Doubt::Unreadable(why))) => (Why::Undecided(why.clone()), Remedy::AuditAgain),
            _ => match (&case.owner, case.evidence(), self.doubt) {
                (OwnerStatus::Unreadable(why), ..) => (Why::OwnerUnreadable(why.clone()), Remedy::RunDoctor),
                (_, Some(record), _) if record.status.phase == Phase::Released => (Why::OwnerReleased, by_its_owner),
                (.., Some(doubt)) => (
                    Why::OwnerInDoubt { label, doubt: doubt.to_owned() },
                    Remedy::SweepOwner { needs_owner_kind: true },
                ),
                _ => (Why::Unrecorded { label }, by_its_owner),
            },
        }
    }

    fn orphaned(&self, Member { case, object, .. }: Member) -> (Why, Remedy) {
        let Some(record) = case.evidence() else { return (Why::Orphaned, Remedy::SweepOrphans) };
        if self.policies.only_reports(record) {
            return (Why::OnlyReported, Remedy::SweepOwner { needs_owner_kind: false });
        }
        let is_unlisted = self.policies.behind(record).is_some_and(|policy| !policy.kinds.includes(&object.kind.id));
        let why = match record.status.held {
            _ if is_unlisted => Why::OrphanUnlisted,
            Some(Held::SweepLimit) => Why::BeyondTheLimit,
            Some(_) => Why::MostOwnersGone,
            None => Why::Orphaned,
        };
        (why, Remedy::SweepOrphans)
    }
}

fn beside_a_live_owner(member: Member, owner: &Object) -> (Why, Remedy) {
    match (member.role, member.case.evidence()) {
        (Role::Unlisted, Some(record)) => (Why::Unlisted, Remedy::EditPolicy(record.status.policy.clone())),
        (Role::Late(Late::AfterTheEnd | Late::PutBack), _) => (Why::CreatedAfterTheDelete, Remedy::Describe),
        (Role::Late(late), _) => (Why::Unadopted(*late), Remedy::Adopt(Some(owner.reference()))),
        _ => (Why::Undecided(member.role.explanation()), Remedy::Describe),
    }
}

fn unproven(case: &Case) -> (Why, Remedy) {
    match (&case.owner, case.evidence()) {
        (OwnerStatus::Unreadable(_), _) => (Why::NameUnreadable, Remedy::Describe),
        (_, None) => (Why::NameNeverSeen, Remedy::Describe),
        (_, Some(_)) => (Why::NameUnproven, Remedy::SweepOwner { needs_owner_kind: false }),
    }
}

/// An owner that kept or released an object, and is gone.
#[derive(Clone, Debug)]
pub struct LetGo {
    pub owner: OwnerName,
    pub owner_uid: Uid,
    pub is_kept: bool,
}

/// The objects of `case` that stay on purpose, and still name its owner.
pub(super) fn let_go(case: &Case) -> Vec<(&Arc<Object>, LetGo)> {
    let (OwnerStatus::Gone, Some(record)) = (&case.owner, case.evidence()) else { return Vec::new() };
    let mut objects = Vec::new();
    for (object, _) in case.plan.stays.iter().filter(|(_, role)| matches!(role, Role::Kept(_))) {
        let is_kept = object.marks.keep.is_some() || case.rules.keep_dependents;
        let is_released = case.rules.releases.iter().any(|release| release.covers(object));
        if is_kept || is_released {
            objects.push((object, LetGo { owner: record.owner.clone(), owner_uid: record.owner_uid.clone(), is_kept }));
        }
    }
    objects
}
