//! Everything about one owner that decides which objects are its dependents.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::namesakes::{NameEvidence, released_until};
use super::role::looks_like_a_statefulset_claim;
use super::{Policies, Policy, Protection, Review};
use crate::api::{Match, OwnerName, Record, TetherStatus};
use crate::facts::{Facts, Standing};
use crate::model::{Kinds, Object, OwnerKey, OwnerLink, Uid, after, names};
use crate::other_tools::{self, ToolMark};

#[derive(Clone, Debug)]
pub struct Rules {
    /// Empty if there is no owner, or only its name is known.
    pub owner: Uid,
    pub owner_name: Option<OwnerName>,
    /// Set for an owner that exists.
    pub owner_created: Option<Timestamp>,
    /// Each way in which an object names this owner, with what it then says. The link by UID comes first.
    pub links: Vec<(OwnerLink, OwnerKey)>,
    pub matching: Match,
    pub keep_dependents: bool,
    /// Where its dependents can be.
    pub kinds: Kinds,
    /// The links of all policies, each with whether any of its policies asks for stamps.
    pub all_links: Vec<(OwnerLink, Match)>,
    pub protection: Arc<Protection>,
    pub lateness: Lateness,
    /// The Velero restores that the owner came from.
    pub restores: Vec<String>,
    /// The other tools' owners that the owner itself names.
    pub marks: Vec<ToolMark>,
    /// What names the owner by name, and was created by then, has been released.
    pub released_until: Option<Timestamp>,
    /// The same for what a later owner of its name released. That outweighs this owner's UID too.
    pub released_later: Option<Timestamp>,
    /// The UIDs of the owners that had its name before.
    pub predecessors: Vec<Uid>,
    /// Set for an owner that is gone.
    pub name_evidence: Option<NameEvidence>,
    /// The record of a cleanup that has ended, and has kept something.
    pub ended: Option<Arc<TetherStatus>>,
    /// The objects that a person picked, in place of an owner's dependents.
    pub reviewed: Arc<HashMap<Uid, (Arc<Object>, Review)>>,
    /// If set, nothing else goes: these are in a backup.
    pub saved: Option<Arc<HashSet<Uid>>>,
}

/// Which objects that carry the owner's UID may have come by it through a restore, or too late.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lateness {
    /// While the owner exists: what was restored, unless its stamp or an adoption vouches for it.
    Cleanup,
    /// Once it is gone: what was restored and not adopted, and what was created after this time.
    Sweep(Option<Timestamp>),
    /// None, because a person has named the owner.
    Never,
}

/// How an object comes under the rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tie<'a> {
    Uid(&'a str),
    Name(&'a OwnerLink),
    Reviewed(&'a Arc<Object>, &'a Review),
}

impl Rules {
    fn new(policies: &Policies, protection: &Arc<Protection>) -> Self {
        Self {
            owner: Uid::default(),
            owner_name: None,
            owner_created: None,
            links: Vec::new(),
            matching: Match::Label,
            keep_dependents: false,
            kinds: Kinds::all(),
            all_links: policies.links(),
            protection: protection.clone(),
            lateness: Lateness::Cleanup,
            restores: Vec::new(),
            marks: Vec::new(),
            released_until: None,
            name_evidence: None,
            released_later: None,
            predecessors: Vec::new(),
            ended: None,
            reviewed: Arc::default(),
            saved: None,
        }
    }

    /// For an owner of which only the UID and the label are known.
    pub fn for_uid(uid: &str, label: &str, policies: &Policies, protection: &Arc<Protection>) -> Self {
        let link = OwnerLink::Uid(label.to_owned());
        let matching = policies.loosest_match(&link);
        let owner = Uid::from(uid);
        Self { links: vec![(link, owner.clone())], owner, matching, ..Self::new(policies, protection) }
    }

    /// For an owner that exists: its policy's rules, or else its record's, or else the defaults. `namesakes` are the
    /// records of all owners that have had its name.
    pub fn for_owner(
        owner: &Object,
        record: Option<&Record>,
        namesakes: &[&Record],
        policies: &Policies,
        protection: &Arc<Protection>,
    ) -> Self {
        let policy = policies.governing(owner, protection);
        let record = record.filter(|record| record.is_evidence());
        let mut rules = match (policy, record) {
            (Some(policy), _) => Self::for_uid(&owner.uid, &policy.label, policies, protection).under(policy, owner),
            (None, Some(record)) => Self::from_record(record, policies, protection),
            (None, None) => Self::for_uid(&owner.uid, names::OWNER_LABEL, policies, protection),
        };
        rules.owner_name = Some(OwnerName::of(owner));
        rules.owner_created = Some(owner.created);
        rules.keep_dependents = owner.keeps_dependents();
        rules.restores = record.map(|record| record.status.restores.clone()).unwrap_or_default();
        rules.restores.extend(owner.restore().map(str::to_owned));
        rules.released_until = released_until(namesakes, Some(owner));
        rules.predecessors = namesakes.iter().map(|record| record.owner_uid.clone()).collect();
        rules
    }

    fn under(mut self, policy: &Policy, owner: &Object) -> Self {
        self.add_names(&owner.reference(), policy.names());
        let marks = if self.goes_by_name() { other_tools::possible_marks(owner) } else { Vec::new() };
        Self { matching: policy.matching, kinds: policy.kinds.clone(), marks, ..self }
    }

    fn from_record(record: &Record, policies: &Policies, protection: &Arc<Protection>) -> Self {
        let status = &record.status;
        let label = Some(&*status.label).filter(|label| !label.is_empty()).unwrap_or(names::OWNER_LABEL);
        Self {
            owner_name: Some(record.owner.clone()),
            matching: status.matching,
            keep_dependents: status.keep_dependents,
            restores: status.restores.clone(),
            ..Self::for_uid(&record.owner_uid, label, policies, protection)
        }
    }

    /// For the owner in `record`, which is gone. What comes more than `grace` after its end is late.
    pub fn for_orphans(
        record: &Record,
        namesakes: &[&Record],
        (grace, now): (Duration, Timestamp),
        policies: &Policies,
        protection: &Arc<Protection>,
    ) -> Self {
        let mut rules = Self::from_record(record, policies, protection);
        let status = &record.status;
        let recorded = status.by_name.iter().map(|mapping| OwnerLink::Name(record.owner.id(), mapping.clone().into()));
        let current = policies.names_of(&record.owner.id()).cloned();
        rules.add_names(&record.owner.reference(), &current.chain(recorded).collect::<Vec<_>>());
        let is_later = |other: &&Record| other.uid != record.uid && other.created >= record.created;
        let later: Vec<&Record> = namesakes.iter().copied().filter(is_later).collect();
        Self {
            lateness: Lateness::Sweep(status.ended_at.map(|end| after(end, grace))),
            released_until: released_until(namesakes, None),
            name_evidence: Some(NameEvidence::of(record, namesakes, policies, now)),
            released_later: released_until(&later, None),
            ended: (status.ended_at.is_some() && status.kept > 0).then(|| status.clone().into()),
            ..rules
        }
    }

    /// For a name that no record vouches for.
    pub(super) fn for_name(name: OwnerName, policies: &Policies, protection: &Arc<Protection>) -> Self {
        let mut rules = Self::new(policies, protection);
        rules.add_names(&name.reference(), policies.names_of(&name.id()));
        Self { owner_name: Some(name), name_evidence: Some(NameEvidence::default()), ..rules }
    }

    /// For objects that a person has reviewed and wants gone.
    pub fn for_reviewed(objects: &[(Arc<Object>, Review)], policies: &Policies, protection: &Arc<Protection>) -> Self {
        Self {
            kinds: Kinds::Only(objects.iter().map(|(object, _)| object.kind.id.clone()).collect()),
            reviewed: Arc::new(objects.iter().map(|picked| (picked.0.uid.clone(), picked.clone())).collect()),
            lateness: Lateness::Never,
            ..Self::new(policies, protection)
        }
    }

    /// For the periodic sweep, which keeps to the policy's kinds.
    pub fn within(self, policy: Option<&Arc<Policy>>) -> Self {
        Self { kinds: policy.map_or(Kinds::all(), |policy| policy.kinds.clone()), ..self }
    }

    fn add_names<'a>(&mut self, reference: &str, links: impl IntoIterator<Item = &'a OwnerLink>) {
        for link in links {
            if !self.links.iter().any(|(known, _)| known == link) {
                self.links.push((link.clone(), reference.into()));
            }
        }
    }

    /// Also takes these links, which no policy need have, for other owners' claims.
    pub fn respecting(mut self, links: &[OwnerLink]) -> Self {
        for link in links {
            if !self.all_links.iter().any(|(known, _)| known == link) {
                self.all_links.push((link.clone(), Match::Label));
            }
        }
        self
    }

    pub fn goes_by_name(&self) -> bool {
        self.links.iter().any(|(link, _)| link.uid_label().is_none())
    }

    /// The label that holds the owner's UID.
    pub fn label(&self) -> Option<&str> {
        self.links.first()?.0.uid_label()
    }

    pub(super) fn tie(&self, object: &Object) -> Option<Tie<'_>> {
        match self.links.iter().find(|(link, owner)| link.owner_of(object).is_some_and(|named| *named == **owner)) {
            Some((link, _)) => Some(link.uid_label().map_or(Tie::Name(link), Tie::Uid)),
            None => self.reviewed.get(&object.uid).map(|(reviewed, review)| Tie::Reviewed(reviewed, review)),
        }
    }

    /// Whether `object` names this owner in any way.
    pub fn concern(&self, object: &Object) -> bool {
        self.tie(object).is_some()
    }

    pub fn is_labelled(&self, object: &Object) -> bool {
        matches!(self.tie(object), Some(Tie::Uid(_)))
    }

    pub fn is_named_by_name(&self, object: &Object) -> bool {
        self.links.iter().any(|(link, owner)| {
            link.uid_label().is_none() && link.owner_of(object).is_some_and(|named| *named == **owner)
        })
    }

    /// Each other owner that `object` names, and how. Nothing owns itself by name.
    pub fn other_owners<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = (&'a OwnerLink, Cow<'a, str>)> {
        let named = self.all_links.iter().filter_map(|(link, _)| Some((link, link.owner_of(object)?)));
        named.filter(|(link, owner)| match link {
            // What has the name is the successor's at once, whichever UID it still carries.
            OwnerLink::Uid(_) => {
                **owner != *self.owner
                    && !(self.predecessors.iter().any(|uid| **uid == **owner) && self.is_named_by_name(object))
            }
            // A review proves the owner in the mark itself gone. One that a policy derives from the mark says no more.
            OwnerLink::Name(..) if !self.reviewed.is_empty() && other_tools::is_read_from_a_mark(link) => false,
            OwnerLink::Name(..) => {
                **owner != *object.reference() && self.owner_name.as_ref().is_none_or(|own| **owner != *own.reference())
            }
        })
    }

    /// Whether two states of one object are the same in all that its role rests on.
    pub fn is_unchanged(&self, before: &Object, now: &Object) -> bool {
        let tie = self.tie(now);
        let is_alike = match tie {
            Some(Tie::Reviewed(_, review)) if review.is_exact => before.resource_version == now.resource_version,
            Some(Tie::Reviewed(..)) => {
                (&before.labels, &before.annotations, &before.writers) == (&now.labels, &now.annotations, &now.writers)
            }
            Some(Tie::Name(_)) => other_tools::possible_marks(before) == other_tools::possible_marks(now),
            Some(Tie::Uid(_)) | None => true,
        };
        is_alike
            && tie == self.tie(before)
            && (&before.marks, &before.owner_refs, before.restore()) == (&now.marks, &now.owner_refs, now.restore())
            && self.other_owners(before).eq(self.other_owners(now))
    }

    /// Whether an earlier cleanup kept `object`, and had to leave the label on. RBAC lets only those change a role or a
    /// binding who hold all that it grants.
    pub(super) fn was_kept_before(&self, object: &Object) -> bool {
        let Some(status) = self.ended.as_ref().filter(|_| object.kind.id.group == RBAC) else { return false };
        match &status.history {
            _ if status.ended_at.is_some_and(|end| object.created > end) => false,
            Some(history) if history.kept.len() as i64 >= status.kept => history.kept.contains(&object.reference()),
            _ => status.kinds.iter().any(|seen| seen.id() == object.kind.id),
        }
    }

    /// Whether `object`, if it is kept, loses the label. Nothing is written to what names its owner by name.
    pub fn lets_go_of(&self, object: &Object) -> bool {
        self.is_labelled(object) && !self.was_kept_before(object)
    }

    /// The change to `object`'s metadata that lets go of it. The stamp stays where another owner needs it to tell the
    /// object from a copy.
    pub fn letting_go(&self, object: &Object, facts: &Facts) -> Option<Value> {
        let Tie::Uid(label) = self.tie(object)? else { return None };
        let needs_stamp = |(link, strictest): &(OwnerLink, Match)| {
            let Some(owner) = link.owner_of(object).filter(|_| link.uid_label() != Some(label)) else { return false };
            let matching =
                if let Ok(Standing::Live(theirs)) = facts.standing(link, &owner) { theirs } else { *strictest };
            let is_doubtful = object.is_restored() || object.marks.copied.is_some() || !object.owner_refs.is_empty();
            matching == Match::Stamp || is_doubtful || looks_like_a_statefulset_claim(object)
        };
        let mut change = json!({"labels": {label: null}});
        if object.stamp_is_own() == Some(true) && !self.all_links.iter().any(needs_stamp) {
            change["annotations"] = json!({names::STAMP: null});
        }
        Some(change)
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";
