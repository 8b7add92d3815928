//! What names an owner that is not known to be alive. The periodic sweep, `tether sweep` and the audit all group such
//! objects with [`suspects`], and judge them as a [`Case`].

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::namesakes::newest;
use super::{Class, Lateness, OwnerStatus, Plan, Policies, Protection, Role, Rules, inherits_its_label};
use crate::api::{OwnerName, Record};
use crate::model::{Object, OwnerLink, Uid};

/// The objects that name one owner, before that owner has been looked for.
pub struct Suspect<'a> {
    /// The owner's UID and the label that holds it. `None` if only its name is known.
    pub uid: Option<(Uid, String)>,
    pub name: Option<OwnerName>,
    /// Whether or not it counts.
    pub record: Option<&'a Record>,
    namesakes: Vec<&'a Record>,
    pub objects: Vec<Arc<Object>>,
}

/// Groups `objects` by the owners that they name through `links`. A name stands for the owner in its newest record. The
/// owner of each record in `also` is a suspect even if nothing names it.
pub fn suspects<'a>(
    objects: &[Arc<Object>],
    links: &[OwnerLink],
    records: &[&'a Record],
    also: &[&'a Record],
) -> Vec<Suspect<'a>> {
    let by_uid: HashMap<&str, &Record> = records.iter().map(|record| (&*record.owner_uid, *record)).collect();
    let mut by_name: HashMap<String, Vec<&Record>> = HashMap::new();
    records.iter().for_each(|record| by_name.entry(record.owner.reference()).or_default().push(record));

    // A UID with its label, or else a name that no record proves anything of.
    type Key = Result<(Uid, String), OwnerName>;
    let key_of = |record: &Record| Ok((record.owner_uid.clone(), record.status.label.clone()));
    let mut groups: BTreeMap<Key, Vec<Arc<Object>>> = also.iter().map(|record| (key_of(record), Vec::new())).collect();
    for (object, link) in objects.iter().flat_map(|object| links.iter().map(move |link| (object, link))) {
        let Some(owner) = link.owner_of(object) else { continue };
        let key = match link {
            OwnerLink::Uid(label) => match by_uid.get(&*owner) {
                Some(record) if record.status.policies.iter().any(|policy| policy.has(link)) => key_of(record),
                _ => Ok((owner.into(), label.clone())),
            },
            OwnerLink::Name(kind, _) => match by_name.get(&*owner).and_then(|namesakes| newest(namesakes)) {
                Some(record) if record.is_evidence() => key_of(record),
                _ => Err(OwnerName::parse(kind, &owner)),
            },
        };
        let group = groups.entry(key).or_default();
        if !group.last().is_some_and(|last| Arc::ptr_eq(last, object)) {
            group.push(object.clone());
        }
    }
    let suspect = |(key, objects): (Key, _)| {
        let record = key.as_ref().ok().and_then(|(uid, _)| by_uid.get(&**uid).copied());
        let name = record.map(|record| record.owner.clone()).or(key.clone().err());
        let namesakes = name.as_ref().and_then(|name| by_name.get(&name.reference())).cloned().unwrap_or_default();
        Suspect { uid: key.ok(), name, record, namesakes, objects }
    };
    groups.into_iter().map(suspect).collect()
}

impl Suspect<'_> {
    /// Whether any of the objects could be a finding although their owner lives.
    pub fn matters_alive(&self, policies: &Policies) -> bool {
        let policy = self.record.and_then(|record| policies.behind(record));
        let may_be_left = |object: &Arc<Object>| {
            policy
                .as_ref()
                .is_some_and(|policy| policy.parts().iter().any(|part| !part.kinds.includes(&object.kind.id)))
                || (object.is_restored() && !object.marks.adopted && object.marks.stamp.is_none())
        };
        self.record.is_some() && self.objects.iter().any(may_be_left)
    }

    /// The rules for these objects, now that it is known what became of their owner. `None` if they are nobody's case.
    pub fn rules(
        &self,
        owner: &OwnerStatus,
        timing: (Duration, Timestamp),
        policies: &Policies,
        protection: &Arc<Protection>,
    ) -> Option<Rules> {
        let Some((uid, label)) = &self.uid else {
            if !matches!(owner, OwnerStatus::Gone | OwnerStatus::Unreadable(_)) {
                return None;
            }
            return Some(Rules::for_name(self.name.clone()?, policies, protection));
        };
        let evidence = self.record.filter(|record| record.is_evidence() && record.status.label == *label);
        let mut rules = match (owner, evidence) {
            (OwnerStatus::Alive(owner), _) => {
                return evidence.map(|_| Rules::for_owner(owner, evidence, &self.namesakes, policies, protection));
            }
            (_, Some(record)) => Rules::for_orphans(record, &self.namesakes, timing, policies, protection),
            (_, None) => Rules { lateness: Lateness::Sweep(None), ..Rules::for_uid(uid, label, policies, protection) },
        };
        // What goes by name belongs to whatever has the name now.
        if matches!(owner, OwnerStatus::Replaced(_)) {
            rules.links.retain(|(link, _)| link.uid_label().is_some());
            rules.owner_name = None;
        }
        Some(rules)
    }
}

pub struct Case {
    pub rules: Rules,
    /// The record of the UID, whether or not it counts.
    pub record: Option<Record>,
    pub owner: OwnerStatus,
    pub plan: Plan,
}

impl Case {
    /// The record, if it is evidence about this label.
    pub fn evidence(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| record.is_evidence() && Some(&*record.status.label) == self.rules.label())
    }

    /// The record, if it proves that the dependents are orphans: the owner existed, was not released, and is gone.
    pub fn proof(&self) -> Option<&Record> {
        self.evidence().filter(|record| record.permits_a_sweep() && self.owner == OwnerStatus::Gone)
    }

    /// Whether a cleanup would have anything to do, if only to close the record.
    pub fn has_orphans(&self) -> bool {
        self.proof().is_some_and(|record| record.is_open() || self.plan.has_work(&self.rules))
    }

    /// The owner's kind, namespace and name, if they are known.
    pub fn owner_name(&self) -> Option<&OwnerName> {
        self.record.as_ref().map(|record| &record.owner).or(self.rules.owner_name.as_ref())
    }

    /// Empty for a name that no owner is known to have had.
    pub fn owner_uid(&self) -> &str {
        &self.rules.owner
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.plan.objects()
    }

    pub fn findings(&self) -> impl Iterator<Item = (&Arc<Object>, &Role, Class)> {
        let dependents = self.plan.dependents().map(|object| (object, &Role::Dependent));
        let all = dependents.chain(self.plan.stays.iter().map(|(object, role)| (object, role)));
        all.filter_map(|(object, role)| Some((object, role, self.finding(object, role)?)))
    }

    /// The first row that fits wins.
    fn finding(&self, object: &Object, role: &Role) -> Option<Class> {
        let is_gone = matches!(self.owner, OwnerStatus::Gone | OwnerStatus::Replaced(_));
        let has_parent = object.controller().is_some() || (inherits_its_label(object) && !object.owner_refs.is_empty());
        let was_only_reported = || {
            let has_vanished = self.rules.name_evidence.as_ref().is_some_and(|evidence| evidence.vanished);
            has_vanished && self.proof().is_some_and(|record| record.status.mode == crate::api::Mode::Report)
        };
        match (role, &self.owner) {
            (Role::Unlisted, OwnerStatus::Alive(_)) => Some(Class::Unlisted),
            (Role::Late(_), OwnerStatus::Alive(_)) => Some(Class::Late),
            (Role::Unrelated, _) | (_, OwnerStatus::Alive(_)) => None,
            (Role::Copy(_), _) if has_parent || !self.rules.is_labelled(object) => None,
            (Role::Copy(_), _) if is_gone => Some(Class::Copy),
            (_, OwnerStatus::Replaced(_)) => Some(Class::Replaced),
            (Role::Kept(_) | Role::Protected | Role::Deferred | Role::GoesAlong(_), _) => None,
            (Role::Distrusted(_), _) => Some(Class::Unverified),
            (Role::Left(_), _) if is_gone => Some(Class::Orphaned),
            (Role::Late(_), _) => Some(Class::Late),
            (Role::Dependent | Role::Unlisted, _) if self.proof().is_some() => Some(Class::Orphaned),
            (Role::Unproven, _) if was_only_reported() => Some(Class::Orphaned),
            _ => Some(Class::Unknown),
        }
    }
}
