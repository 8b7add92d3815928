//! The policies in force: which ones govern an object, and which ones are wrong.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use wildmatch::WildMatch;

use super::merge::merge;
use super::{ExpiryTerms, Protection};
use crate::api::{AppliedPolicy, CleanupPolicy, ExpirySpec, Match, Mode, Record, Start};
use crate::model::text::{clip, did_you_mean};
use crate::model::{
    Catalog, GroupKind, Kinds, Object, OwnerLink, Selector, after, check_label_key, has_passed, is_never_watched, names,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: String,
    pub kind: GroupKind,
    pub selector: Option<Selector>,
    /// Globs, of which an owner's name must match one.
    pub owner_names: Option<Vec<WildMatch>>,
    pub label: String,
    /// The ways in which a dependent names its owner: the labels, then the mappings.
    pub links: Vec<OwnerLink>,
    pub kinds: Kinds,
    pub matching: Match,
    pub start: Start,
    pub replaces: Vec<String>,
    pub delay: Duration,
    pub mode: Mode,
    /// That of a merged policy means nothing: `Deadline::of` weighs the written ones.
    pub(super) expiry: Option<ExpiryTerms>,
    /// Whether admission is known to guard its links. Until then it deletes nothing.
    pub is_guarded: bool,
    /// The policies that were merged into this one. A written one has none.
    pub(super) parts: Vec<Arc<Policy>>,
}

impl Policy {
    /// Makes every TemplateInstance an owner. No object can have its name.
    fn built_in() -> Self {
        Self {
            name: "(built-in)".into(),
            kind: GroupKind::new(names::GROUP, "TemplateInstance"),
            selector: None,
            owner_names: None,
            label: names::OWNER_LABEL.into(),
            links: vec![OwnerLink::Uid(names::OWNER_LABEL.into())],
            kinds: Kinds::all(),
            matching: Match::Stamp,
            start: Start::AfterOtherFinalizers,
            replaces: Vec::new(),
            delay: Duration::ZERO,
            mode: Mode::Enforce,
            expiry: Some(ExpiryTerms::new(&ExpirySpec::default())),
            is_guarded: true,
            parts: Vec::new(),
        }
    }

    fn new(resource: &CleanupPolicy) -> Self {
        let spec = &resource.spec;
        let kind = resource.spec.owner.id();
        let names = spec.by_name.iter().map(|mapping| OwnerLink::Name(kind.clone(), mapping.clone().into()));
        let kinds = spec.kinds.iter().map(|kind| GroupKind::new(&kind.group, &kind.kind));
        Self {
            name: resource.metadata.name.clone().unwrap_or_default(),
            selector: spec.owner.selector.clone(),
            owner_names: spec.owner.names.as_ref().map(|globs| globs.iter().map(|glob| WildMatch::new(glob)).collect()),
            label: spec.label.clone(),
            links: std::iter::once(OwnerLink::Uid(spec.label.clone())).chain(names).collect(),
            kinds: if spec.kinds.is_empty() { Kinds::all() } else { Kinds::Only(kinds.collect()) },
            matching: spec.matching,
            start: spec.start,
            replaces: spec.replaces.clone(),
            // The schema admits only what can be read. Anything else waits for a person.
            delay: spec
                .delay
                .as_deref()
                .map_or(Duration::ZERO, |text| humantime::parse_duration(text).unwrap_or(Duration::MAX)),
            mode: spec.mode,
            expiry: spec.expiry.as_ref().map(ExpiryTerms::new),
            is_guarded: resource.is_guarded(),
            parts: Vec::new(),
            kind,
        }
    }

    /// Its links by name.
    pub fn names(&self) -> &[OwnerLink] {
        &self.links[self.links.partition_point(|link| link.uid_label().is_some())..]
    }

    fn selects(&self, object: &Object) -> bool {
        self.has_kind_and_name(object) && self.selector.as_ref().is_none_or(|selector| selector.matches(&object.labels))
    }

    fn has_kind_and_name(&self, object: &Object) -> bool {
        self.kind == object.kind.id
            && self.owner_names.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(&object.name)))
    }

    /// Whether `finalizer` comes off when the cleanup is done.
    pub fn removes(&self, finalizer: &str) -> bool {
        finalizer == names::FINALIZER || self.replaces.iter().any(|replaced| replaced == finalizer)
    }

    /// Whether `owner` carries a finalizer that waits for this policy's cleanup.
    pub fn has_finalizer_on(&self, owner: &Object) -> bool {
        owner.finalizers.iter().any(|finalizer| self.removes(finalizer))
    }

    /// The finalizers on `owner` that must come off before its cleanup starts.
    pub fn awaited<'a>(&self, owner: &'a Object) -> Vec<&'a str> {
        let counts =
            |f: &&str| self.start == Start::AfterOtherFinalizers && !self.removes(f) && *f != "foregroundDeletion";
        owner.finalizers.iter().map(String::as_str).filter(counts).collect()
    }

    /// Whether `owner` is being deleted, and waits for this policy's cleanup.
    pub fn is_awaited_by(&self, owner: &Object) -> bool {
        self.mode == Mode::Enforce && owner.is_terminating() && self.has_finalizer_on(owner)
    }

    /// When the delay of `owner` ends, if it has not ended by `now`.
    pub fn delayed_until(&self, owner: &Object, now: Timestamp) -> Option<Timestamp> {
        if self.delay.is_zero() || owner.marks.skip_delay {
            return None;
        }
        let until = after(owner.deleted?, self.delay);
        // A deletion time has whole seconds, so the delete may have come up to a second after it.
        if has_passed(Duration::from_secs(1), until, now) { None } else { Some(until) }
    }

    /// Whether it is time to collect `owner`'s dependents.
    pub fn may_collect(&self, owner: &Object, now: Timestamp) -> bool {
        self.is_awaited_by(owner)
            && self.is_guarded
            && self.awaited(owner).is_empty()
            && self.delayed_until(owner, now).is_none()
    }

    fn fault(&self) -> Option<Fault> {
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
        None
    }
}

/// A field that is not understood may have been meant to narrow the policy.
fn unknown_fields(resource: &CleanupPolicy) -> Option<Fault> {
    let field = clip(resource.spec.unknown_fields.first()?, 200);
    let message =
        format!("the field {field} is unknown; correct or remove it, as `kubectl explain cleanuppolicy` shows");
    Some(Fault { reason: "UnknownField", message })
}

/// Why a policy is not `Ready`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Debug, PartialEq)]
pub struct Policies {
    /// The oldest first.
    pub sound: Vec<Arc<Policy>>,
    pub faults: BTreeMap<String, Fault>,
    faulty: Vec<Policy>,
}

impl Policies {
    pub fn new<'a>(resources: impl IntoIterator<Item = &'a CleanupPolicy>) -> Self {
        let mut resources: Vec<&CleanupPolicy> = resources.into_iter().collect();
        // Creation times have whole seconds, and a newcomer must not change the name and the label in records.
        resources.sort_by_key(|p| (!p.is_at_work(), p.metadata.creation_timestamp.clone(), p.metadata.name.clone()));
        let mut policies =
            Self { sound: vec![Arc::new(Policy::built_in())], faults: BTreeMap::new(), faulty: Vec::new() };
        for resource in resources {
            let policy = Policy::new(resource);
            match unknown_fields(resource).or_else(|| policy.fault()) {
                _ if resource.metadata.deletion_timestamp.is_some() => {}
                Some(fault) => {
                    policies.faults.insert(policy.name.clone(), fault);
                    policies.faulty.push(policy);
                }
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

    /// The policies with a fault that may have been meant for `object`.
    pub(super) fn faulty_for<'a>(&'a self, object: &Object) -> impl Iterator<Item = &'a Policy> {
        self.faulty.iter().filter(|policy| policy.has_kind_and_name(object))
    }

    /// All the policies that make `object` an owner, merged.
    pub fn governing(&self, object: &Object, protection: &Protection) -> Option<Arc<Policy>> {
        if protection.covers(object) { None } else { merge(self.selecting(object)) }
    }

    /// The policy under which a vanished owner's dependents would be collected.
    pub fn behind(&self, record: &Record) -> Option<Arc<Policy>> {
        let kind = record.owner.id();
        if record.status.policies.len() > 1 {
            let applied = |policy: &&Arc<Policy>| {
                let is_it = |applied: &AppliedPolicy| applied.name == policy.name && applied.label == policy.label;
                policy.kind == kind && record.status.policies.iter().any(is_it)
            };
            return merge(self.sound.iter().filter(applied));
        }
        let fits = || self.sound.iter().filter(|policy| policy.kind == kind && policy.label == record.status.label);
        // A policy that was written again under another name stands for the old one only if it selects everything.
        fits()
            .find(|policy| policy.name == record.status.policy)
            .or_else(|| fits().find(|p| p.selector.is_none() && p.owner_names.is_none()))
            .cloned()
    }

    /// Whether the policy of a vanished owner only reports, or did when the owner went.
    pub fn only_reports(&self, record: &Record) -> bool {
        record.status.mode == Mode::Report || self.behind(record).is_some_and(|policy| policy.mode == Mode::Report)
    }

    /// Each link once, with `Stamp` if any of its policies asks for stamps.
    pub fn links(&self) -> Vec<(OwnerLink, Match)> {
        let mut links = BTreeMap::new();
        for (policy, link) in self.sound.iter().flat_map(|policy| policy.links.iter().map(move |link| (policy, link))) {
            let matching = links.entry(link).or_default();
            if policy.matching == Match::Stamp {
                *matching = Match::Stamp;
            }
        }
        links.into_iter().map(|(link, matching)| (link.clone(), matching)).collect()
    }

    /// `Stamp` only if every written policy with `link` asks for stamps.
    pub(super) fn loosest_match(&self, link: &OwnerLink) -> Match {
        let mut users = self.written().iter().filter(|policy| policy.links.contains(link)).peekable();
        if users.peek().is_some() && users.all(|policy| policy.matching == Match::Stamp) {
            Match::Stamp
        } else {
            Match::Label
        }
    }

    /// The mappings that name owners of `kind`.
    pub fn names_of(&self, kind: &GroupKind) -> impl Iterator<Item = &OwnerLink> + use<'_> {
        let policies: Vec<&Arc<Policy>> = self.sound.iter().filter(|policy| policy.kind == *kind).collect();
        policies.into_iter().flat_map(|policy| policy.names())
    }
}
