//! The policies in force: which one governs an object, and which ones are wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Protection, Rules};
use crate::api::{CleanupPolicy, Match, Mode, Record, Start};
use crate::model::text::did_you_mean;
use crate::model::{Catalog, GroupKind, Object, Selector, check_label_key, is_never_watched, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: String,
    pub kind: GroupKind,
    pub selector: Option<Selector>,
    pub label: String,
    pub matching: Match,
    pub start: Start,
    pub replaces: Vec<String>,
    pub mode: Mode,
}

impl Policy {
    /// Makes every TemplateInstance an owner. No object can have its name.
    fn built_in() -> Self {
        Self {
            name: "(built-in)".into(),
            kind: GroupKind::new(names::GROUP, "TemplateInstance"),
            selector: None,
            label: names::OWNER_LABEL.into(),
            matching: Match::Stamp,
            start: Start::AfterOtherFinalizers,
            replaces: Vec::new(),
            mode: Mode::Enforce,
        }
    }

    fn selects(&self, object: &Object) -> bool {
        self.kind == object.kind.id && self.selector.as_ref().is_none_or(|selector| selector.matches(&object.labels))
    }

    /// Whether `finalizer` comes off when the cleanup is done.
    pub fn removes(&self, finalizer: &str) -> bool {
        finalizer == names::FINALIZER || self.replaces.iter().any(|replaced| replaced == finalizer)
    }

    /// Whether `owner` carries a finalizer that waits for this policy's cleanup.
    pub fn holds(&self, owner: &Object) -> bool {
        owner.finalizers.iter().any(|finalizer| self.removes(finalizer))
    }

    /// The finalizers on `owner` that must come off before its cleanup starts.
    pub fn awaited<'a>(&self, owner: &'a Object) -> Vec<&'a str> {
        let counts =
            |f: &&str| self.start == Start::AfterOtherFinalizers && !self.removes(f) && *f != "foregroundDeletion";
        owner.finalizers.iter().map(String::as_str).filter(counts).collect()
    }

    /// Whether it is time to collect `owner`'s dependents.
    pub fn is_due(&self, owner: &Object) -> bool {
        self.mode == Mode::Enforce && owner.is_terminating() && self.holds(owner) && self.awaited(owner).is_empty()
    }

    fn fault(&self, earlier: &[Arc<Policy>]) -> Option<Fault> {
        let fault = |reason, message| Some(Fault { reason, message });
        if let Err(why) = check_label_key(&self.label) {
            return fault("InvalidLabel", format!("spec.label: {why}"));
        }
        if let Some(Err(why)) = self.selector.as_ref().map(Selector::check) {
            return fault("InvalidSelector", format!("spec.owner.selector matches nothing: {why}"));
        }
        if self.kind.is("", "Node") || is_never_watched(&self.kind) {
            return fault("UnsupportedKind", format!("a {} cannot be an owner; choose another kind", self.kind));
        }
        let other = earlier.iter().find(|other| other.overlaps(self))?;
        let message = format!(
            "the policy {} already governs these objects of kind {}; delete one of the two, or give them selectors \
             that exclude each other",
            other.name, self.kind
        );
        fault("Conflict", message)
    }

    /// Whether every owner of one of the two is bound to be the other's as well.
    fn overlaps(&self, other: &Self) -> bool {
        self.kind == other.kind
            && match (&self.selector, &other.selector) {
                (Some(a), Some(b)) => a.includes(b) || b.includes(a),
                _ => true,
            }
    }
}

/// Why a policy is not `Ready`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Debug, PartialEq)]
pub struct Policies {
    /// In order of precedence.
    pub sound: Vec<Arc<Policy>>,
    pub faults: BTreeMap<String, Fault>,
}

impl Policies {
    pub fn new<'a>(resources: impl IntoIterator<Item = &'a CleanupPolicy>) -> Self {
        let mut resources: Vec<&CleanupPolicy> = resources.into_iter().collect();
        // Creation times have whole seconds, and a policy that is at work must not lose to a newcomer.
        resources.sort_by_key(|p| (!p.is_at_work(), p.metadata.creation_timestamp.clone(), p.metadata.name.clone()));
        let mut policies = Self { sound: vec![Arc::new(Policy::built_in())], faults: BTreeMap::new() };
        for CleanupPolicy { metadata, spec, .. } in resources {
            let policy = Policy {
                name: metadata.name.clone().unwrap_or_default(),
                kind: spec.owner.id(),
                selector: spec.owner.selector.clone(),
                label: spec.label.clone(),
                matching: spec.matching,
                start: spec.start,
                replaces: spec.replaces.clone(),
                mode: spec.mode,
            };
            match policy.fault(&policies.sound) {
                _ if metadata.deletion_timestamp.is_some() => {}
                Some(fault) => drop(policies.faults.insert(policy.name, fault)),
                None => policies.sound.push(Arc::new(policy)),
            }
        }
        policies
    }

    /// What is wrong with the policy `name`, whose owners are of the kind `id`, as far as can be told without asking.
    pub fn fault(&self, name: &str, id: &GroupKind, catalog: &Catalog) -> Option<Fault> {
        if self.faults.contains_key(name) || catalog.get(id).is_some() {
            return self.faults.get(name).cloned();
        }
        if catalog.hides(id) {
            let message =
                format!("the kind {id} is registered but not served; check its CRD's versions or its APIService");
            return Some(Fault { reason: "Unavailable", message });
        }
        let served: Vec<String> = catalog.kinds.iter().map(|kind| kind.id.to_string()).collect();
        let near = did_you_mean(&id.to_string(), served.iter().map(String::as_str));
        let message = format!(
            "the cluster serves no kind {id}; install its CRD, or write the policy again with the right spec.owner.{near}"
        );
        Some(Fault { reason: "UnknownKind", message })
    }

    /// The policies that users wrote.
    pub fn written(&self) -> &[Arc<Policy>] {
        &self.sound[1..]
    }

    pub fn selecting<'a>(&'a self, object: &Object) -> impl Iterator<Item = &'a Arc<Policy>> {
        self.sound.iter().filter(|policy| policy.selects(object))
    }

    /// The policy that makes `object` an owner.
    pub fn governing(&self, object: &Object, protection: &Protection) -> Option<&Arc<Policy>> {
        self.selecting(object).next().filter(|_| !protection.covers(object))
    }

    /// The policy under which a vanished owner's dependents would be collected.
    pub fn behind(&self, record: &Record) -> Option<&Arc<Policy>> {
        let kind = record.owner.id();
        let fits = || self.sound.iter().filter(|policy| policy.kind == kind && policy.label == record.status.label);
        // A policy that was written again under another name stands for the old one only if it selects everything.
        fits().find(|policy| policy.name == record.status.policy).or_else(|| fits().find(|p| p.selector.is_none()))
    }

    /// Whether the policy of a vanished owner only reports, or did when the owner went.
    pub fn only_reports(&self, record: &Record) -> bool {
        record.status.mode == Mode::Report || self.behind(record).is_some_and(|policy| policy.mode == Mode::Report)
    }

    /// Each label once, with `Stamp` if any of its policies asks for stamps.
    pub fn labels(&self) -> Vec<(String, Match)> {
        let mut labels = BTreeMap::new();
        for policy in &self.sound {
            let matching = labels.entry(policy.label.clone()).or_default();
            if policy.matching == Match::Stamp {
                *matching = Match::Stamp;
            }
        }
        labels.into_iter().collect()
    }

    /// The rules for an owner of which only the UID and the label are known.
    pub fn rules(&self, owner: &str, label: &str, protection: &Arc<Protection>) -> Rules {
        let written = || self.written().iter().filter(|policy| policy.label == label);
        let all_stamp = written().next().is_some() && written().all(|policy| policy.matching == Match::Stamp);
        Rules {
            owner: owner.into(),
            label: label.to_owned(),
            matching: if all_stamp { Match::Stamp } else { Match::Label },
            keep_dependents: false,
            labels: self.labels(),
            protection: protection.clone(),
            lateness: None,
        }
    }

    pub fn rules_for(&self, policy: &Policy, owner: &Object, protection: &Arc<Protection>) -> Rules {
        let rules = self.rules(&owner.uid, &policy.label, protection);
        Rules { matching: policy.matching, keep_dependents: owner.keeps_dependents(), ..rules }
    }

    pub fn rules_from(&self, record: &Record, protection: &Arc<Protection>) -> Rules {
        let rules = self.rules(&record.owner_uid, &record.status.label, protection);
        Rules { matching: record.status.matching, keep_dependents: record.status.keep_dependents, ..rules }
    }
}
