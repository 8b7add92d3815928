//! Everything about one owner that decides which objects are its dependents.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::copies::{copy_reason_under, looks_like_a_statefulset_claim};
use super::merge::Terms;
use super::namesakes::{NameEvidence, Release, releases};
use super::{Policies, Policy, Protection, Review};
use crate::api::{Match, OwnerName, Record, TetherStatus};
use crate::facts::{Facts, Standing};
use crate::model::{Kinds, Labels, Object, Origin, OwnerKey, OwnerLink, RBAC, Uid, after, names};
use crate::other_tools::{self, ToolMark};

#[derive(Clone, Debug)]
pub struct Rules {
    /// Empty if there is no owner, or only its name is known.
    pub owner: Uid,
    pub owner_name: Option<OwnerName>,
    /// Set for an owner that exists.
    pub owner_created: Option<Timestamp>,
    /// When it was deleted, if that is known.
    pub owner_deleted: Option<Timestamp>,
    /// The CRD of an owner that is being deleted.
    pub owner_crd: Option<String>,
    /// Each way in which an object names this owner, with what it then says. The links by UID come first.
    pub links: Vec<(OwnerLink, OwnerKey)>,
    pub matching: Match,
    /// Under several policies, each link has terms of its own in place of `matching` and `kinds`.
    pub terms: Vec<(OwnerLink, Terms)>,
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
    /// The labels of an owner that goes by name. A tool's settings may make a mark of any.
    pub owner_labels: Labels,
    /// What owners of its name have let go of.
    pub releases: Vec<Release>,
    /// The same for what a later owner of its name released. That outweighs this owner's UID too.
    pub later_releases: Vec<Release>,
    /// The UIDs of the owners that had its name before.
    pub predecessors: Vec<Uid>,
    /// Set for an owner that is gone.
    pub name_evidence: Option<NameEvidence>,
    /// The record of an owner that has ended.
    pub ended: Option<Arc<TetherStatus>>,
    /// The objects that a person picked, in place of an owner's dependents.
    pub reviewed: Arc<HashMap<Uid, (Arc<Object>, Review)>>,
    /// If set, nothing else goes: these are in a backup.
    pub saved: Option<Arc<HashSet<Uid>>>,
    /// Set for a container that expires: the UIDs and the REFs of the owners inside it.
    pub owners_inside: Option<Arc<HashSet<OwnerKey>>>,
    /// Set for a preview.
    pub foreseen: Option<Arc<Foreseen>>,
}

/// What a delete that has not been sent will have done.
#[derive(Debug)]
pub struct Foreseen {
    pub deleted: HashSet<Uid>,
    /// The UIDs and the REFs of the owners whose cleanup it starts.
    pub ended: HashSet<OwnerKey>,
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
            owner_labels: Labels::default(),
            releases: Vec::new(),
            name_evidence: None,
            later_releases: Vec::new(),
            terms: Vec::new(),
            owner_deleted: None,
            owner_crd: None,
            predecessors: Vec::new(),
            ended: None,
            reviewed: Arc::default(),
            saved: None,
            owners_inside: None,
            foreseen: None,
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
            (Some(policy), _) => Self::for_uid(&owner.uid, &policy.label, policies, protection).under(&policy, owner),
            (None, Some(record)) => Self::from_record(record, policies, protection),
            (None, None) => Self::for_uid(&owner.uid, names::OWNER_LABEL, policies, protection),
        };
        rules.owner_name = Some(OwnerName::of(owner));
        rules.owner_created = Some(owner.created);
        rules.keep_dependents = owner.keeps_dependents();
        rules.restores = record.map(|record| record.status.restores.clone()).unwrap_or_default();
        rules.restores.extend(owner.restore().map(str::to_owned));
        rules.releases = releases(namesakes, Some(owner));
        rules.owner_deleted = owner.deleted;
        if owner.is_terminating() && owner.kind.origin == Origin::Custom {
            rules.owner_crd = Some(owner.kind.resource());
        }
        rules.predecessors = namesakes.iter().map(|record| record.owner_uid.clone()).collect();
        rules
    }

    fn under(mut self, policy: &Policy, owner: &Object) -> Self {
        self.add_links(&owner.reference(), &policy.links);
        if policy.parts().len() > 1 {
            self.terms = policy.links.iter().filter_map(|link| Some((link.clone(), policy.terms(link)?))).collect();
        }
        if self.goes_by_name() {
            self.marks = other_tools::possible_marks(owner);
            self.owner_labels = owner.labels.clone();
        }
        Self { matching: policy.matching, kinds: policy.kinds.clone(), ..self }
    }

    /// It goes by the record's labels, and by no name.
    fn from_record(record: &Record, policies: &Policies, protection: &Arc<Protection>) -> Self {
        let status = &record.status;
        let links = record.links();
        let mut rules = Self {
            owner: record.owner_uid.clone(),
            owner_name: Some(record.owner.clone()),
            matching: status.matching,
            keep_dependents: status.keep_dependents,
            restores: status.restores.clone(),
            ..Self::new(policies, protection)
        };
        rules.add_links("", links.iter().filter(|link| link.uid_label().is_some()));
        if status.policies.len() > 1 {
            let terms = |link: &OwnerLink| Terms { matching: recorded_match(record, link), kinds: Kinds::all() };
            rules.terms = links.iter().map(|link| (link.clone(), terms(link))).collect();
        }
        rules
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
        let reference = record.owner.reference();
        let recorded = record.links();
        rules.add_links(&reference, &recorded);
        // A mapping that the record does not know counts on the strictest terms that it has now.
        for (link, matching) in policies.links() {
            if matches!(&link, OwnerLink::Name(kind, _) if *kind == record.owner.id()) && !recorded.contains(&link) {
                rules.add_links(&reference, [&link]);
                rules.terms.push((link, Terms { matching, kinds: Kinds::all() }));
            }
        }
        let is_later = |other: &&Record| other.uid != record.uid && other.created >= record.created;
        let later: Vec<&Record> = namesakes.iter().copied().filter(is_later).collect();
        Self {
            lateness: Lateness::Sweep(status.ended_at.map(|end| after(end, grace))),
            releases: releases(namesakes, None),
            owner_deleted: status.deleted_at,
            name_evidence: Some(NameEvidence::of(record, namesakes, policies, now)),
            later_releases: releases(&later, None),
            ended: status.ended_at.map(|_| status.clone().into()),
            ..rules
        }
    }

    /// For a name that no record vouches for.
    pub(super) fn for_name(name: OwnerName, policies: &Policies, protection: &Arc<Protection>) -> Self {
        let mut rules = Self::new(policies, protection);
        rules.add_links(&name.reference(), policies.names_of(&name.id()));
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
    pub fn within(mut self, policy: Option<&Policy>) -> Self {
        let Some(policy) = policy else { return self };
        self.kinds = policy.kinds.clone();
        for (link, terms) in &mut self.terms {
            terms.kinds = policy.terms(link).map_or(Kinds::Only(BTreeSet::new()), |now| now.kinds);
        }
        self
    }

    /// `reference` is the owner's REF, which a link by name gives.
    fn add_links<'a>(&mut self, reference: &str, links: impl IntoIterator<Item = &'a OwnerLink>) {
        for link in links {
            if !self.links.iter().any(|(known, _)| known == link) {
                let owner = if link.uid_label().is_some() { self.owner.clone() } else { reference.into() };
                self.links.push((link.clone(), owner));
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

    /// The link by which `object` names this owner. Of several, it is the first on whose terms it can be a dependent,
    /// and another tool's mark comes last.
    pub(super) fn link_of(&self, object: &Object) -> Option<&OwnerLink> {
        let names_it =
            |(link, owner): &&(OwnerLink, OwnerKey)| link.owner_of(object).is_some_and(|named| *named == **owner);
        let mut links = self.links.iter().filter(names_it).map(|(link, _)| link).peekable();
        let first = links.next()?;
        if links.peek().is_none() {
            return Some(first);
        }
        let admits = |link: &&OwnerLink| {
            self.covers(link, object)
                && copy_reason_under(object, &self.owner, self.matching_of(link), link).is_none()
                && other_tools::distrust_of_link(object, link).is_none()
        };
        Some(
            std::iter::once(first)
                .chain(links)
                .filter(admits)
                .min_by_key(|link| other_tools::is_read_from_a_mark(link))
                .unwrap_or(first),
        )
    }

    fn terms_of(&self, link: &OwnerLink) -> Option<&Terms> {
        self.terms.iter().find(|(known, _)| known == link).map(|(_, terms)| terms)
    }

    fn matching_of(&self, link: &OwnerLink) -> Match {
        self.terms_of(link).map_or(self.matching, |terms| terms.matching)
    }

    /// Whether `object` is of a kind in which `link` finds dependents.
    pub(super) fn covers(&self, link: &OwnerLink, object: &Object) -> bool {
        self.terms_of(link).map_or(&self.kinds, |terms| &terms.kinds).includes(&object.kind.id)
    }

    /// Why `object`, which names this owner, is only a copy, as far as the object itself shows.
    pub fn copy_reason(&self, object: &Object) -> Option<&'static str> {
        let link = self.link_of(object)?;
        copy_reason_under(object, &self.owner, self.matching_of(link), link)
    }

    /// Whether the owner is a Namespace, and `object` is in it. Kubernetes deletes it then, whatever kube-tether does.
    pub fn is_in_the_owner(&self, object: &Object) -> bool {
        let is_its_namespace = |owner: &OwnerName| {
            owner.kind == "Namespace" && *owner.name == *object.namespace && owner.id().is("", "Namespace")
        };
        self.name_evidence.is_none() && self.owner_name.as_ref().is_some_and(is_its_namespace)
    }

    /// Whether `object` is the owner's Namespace or CRD, which cannot go before it.
    pub(super) fn is_around_the_owner(&self, object: &Object) -> bool {
        let is_its_namespace = |owner: &OwnerName| object.kind.is_namespace() && *owner.namespace == *object.name;
        let is_its_crd = object.kind.is_crd() && self.owner_crd.as_deref() == Some(&object.name);
        is_its_crd || self.owner_name.as_ref().is_some_and(is_its_namespace)
    }

    pub(super) fn foresees_the_delete_of(&self, object: &Object) -> bool {
        self.foreseen.as_ref().is_some_and(|foreseen| foreseen.deleted.contains(&object.uid))
    }

    pub(super) fn tie(&self, object: &Object) -> Option<Tie<'_>> {
        match self.link_of(object) {
            Some(link) => Some(link.uid_label().map_or(Tie::Name(link), Tie::Uid)),
            None => self.reviewed.get(&object.uid).map(|(reviewed, review)| Tie::Reviewed(reviewed, review)),
        }
    }

    /// Whether `object` names this owner in any way.
    pub fn concern(&self, object: &Object) -> bool {
        self.tie(object).is_some()
    }

    pub fn is_labelled(&self, object: &Object) -> bool {
        self.links.iter().any(|(link, owner)| link.uid_label().is_some_and(|label| object.owner(label) == Some(owner)))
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
            _ if self.foreseen.as_ref().is_some_and(|foreseen| foreseen.ended.contains(&**owner)) => false,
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
            Some(Tie::Name(link)) => {
                // A tool's settings may make a mark of any label.
                before.labels == now.labels
                    && other_tools::possible_marks(before) == other_tools::possible_marks(now)
                    && other_tools::distrust_of_link(before, link) == other_tools::distrust_of_link(now, link)
            }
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
        let Some(status) = &self.ended else { return false };
        if status.kept == 0 || object.kind.id.group != RBAC {
            return false;
        }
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
        if !self.is_labelled(object) {
            return None;
        }
        let is_own =
            |link: &OwnerLink| link.uid_label().is_some() && link.owner_of(object).as_deref() == Some(&self.owner);
        let needs_stamp = |(link, strictest): &(OwnerLink, Match)| {
            let Some(owner) = link.owner_of(object) else { return false };
            if is_own(link) {
                return false;
            }
            let matching =
                if let Ok(Standing::Live(theirs)) = facts.standing(link, &owner) { theirs } else { *strictest };
            let is_doubtful = object.is_restored() || object.marks.copied.is_some() || !object.owner_refs.is_empty();
            matching == Match::Stamp || is_doubtful || looks_like_a_statefulset_claim(object)
        };
        let mut change = json!({});
        for (link, _) in self.links.iter().filter(|(link, _)| is_own(link)) {
            change["labels"][link.key()] = Value::Null;
        }
        if object.stamp_is_own() == Some(true) && !self.all_links.iter().any(needs_stamp) {
            change["annotations"] = json!({names::STAMP: null});
        }
        Some(change)
    }
}

/// The `match` under which `link` named the owner in `record`.
pub(super) fn recorded_match(record: &Record, link: &OwnerLink) -> Match {
    let mut with_the_link = record.status.policies.iter().filter(|policy| policy.has(link)).peekable();
    if with_the_link.peek().is_none() {
        return record.status.matching;
    }
    if with_the_link.any(|policy| policy.matching == Match::Stamp) { Match::Stamp } else { Match::Label }
}
