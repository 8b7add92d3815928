//! Objects whose fate is another object's: a child's is its parents', Endpoints' their Service's, a volume's its
//! claim's, and a view's that of the object which it shows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Judge, Role, default_wave, may_be_reached};
use crate::facts::{Doubt, Facts, Sighting};
pub use crate::graph::descendants;
use crate::graph::{can_follow, holds_data};
use crate::model::{GroupKind, Object, Origin};

/// Whether these are Endpoints that may have inherited their Service's labels. They get none of its annotations, and so
/// neither its stamp nor its keep mark.
pub fn follows_a_service(object: &Object) -> bool {
    object.kind.id.is("", "Endpoints") && object.marks.stamp.is_none()
}

/// Whether `object` may have its label from what it is attached to. A stamp would cut it loose from that.
pub fn inherits_its_label(object: &Object) -> bool {
    follows_a_service(object) || (object.marks.stamp.is_none() && !object.owner_refs.is_empty())
}

/// Whether Kubernetes deletes `child` once its parents are gone.
pub fn can_be_collected(child: &Object, facts: &Facts) -> Result<bool, Doubt> {
    if child.kind.namespaced {
        return Ok(true);
    }
    let catalog = facts.catalog()?;
    let mut kinds = child.owner_refs.iter().filter_map(|to| catalog.get(&GroupKind::of(&to.api_version, &to.kind)));
    Ok(kinds.all(|kind| can_follow(child, kind)))
}

fn is_volume(object: &Object) -> bool {
    object.kind.id.is("", "PersistentVolume")
}

/// The objects that name the owner, by the ways in which attachments point to them. They save a read each.
pub(super) struct Neighbours<'a> {
    /// Of several with one UID, the one that is stored.
    by_uid: HashMap<&'a str, &'a Arc<Object>>,
    services: HashMap<(&'a str, &'a str), &'a Arc<Object>>,
    namespaces: HashMap<&'a str, &'a Arc<Object>>,
}

impl<'a> Neighbours<'a> {
    pub fn of(objects: &'a [Arc<Object>]) -> Self {
        let (views, stored): (Vec<_>, Vec<_>) = objects.iter().partition(|o| o.kind.origin == Origin::Aggregated);
        let of_kind = |kind: &'static str| objects.iter().filter(move |object| object.kind.id.is("", kind));
        Self {
            by_uid: views.into_iter().chain(stored).map(|object| (&*object.uid, object)).collect(),
            services: of_kind("Service").map(|object| ((&*object.namespace, &*object.name), object)).collect(),
            namespaces: of_kind("Namespace").map(|object| (&*object.name, object)).collect(),
        }
    }
}

/// What becomes of a claim, or of an object by its ownerReferences alone.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    /// It stays, until a person sweeps it.
    Left,
    /// In this wave, or in `i32::MIN` if there is none to wait for.
    Goes(i32),
    /// Kubernetes deletes it, but only after the owner, or after something that may be waiting for the owner.
    GoesLater,
}

impl<'a> Judge<'a> {
    /// Whether an aggregated API only shows, as `object`, what is stored as another kind.
    pub(super) fn is_view(&self, object: &Object) -> bool {
        let is_stored = |twin: &&Arc<Object>| twin.kind.origin != Origin::Aggregated;
        object.kind.origin == Origin::Aggregated && self.neighbours().by_uid.get(&*object.uid).is_some_and(is_stored)
    }

    /// The role of `object`, which would go by itself, if it is attached to something that stays.
    pub(super) fn attachment(&self, object: &Object) -> Result<Option<Role>, Doubt> {
        if object.is_terminating() {
            return Ok(None);
        }
        if object.marks.stamp.is_none() && self.fate_by_references(object, true)? == Fate::Stays {
            return Ok(Some(Role::Copy("it is the child of an object that stays")));
        }
        if follows_a_service(object) {
            return self.role_beside_service(object);
        }
        if !is_volume(object) {
            return Ok(None);
        }
        let is_labelled = self.rules.is_labelled(object);
        Ok(match self.fate_of_claim(object)? {
            Fate::Goes(_) => None,
            Fate::Left => Some(Role::Left("its claim is left".into())),
            Fate::GoesLater if is_labelled => Some(Role::Deferred),
            // No sweep takes what a cleanup has spared, if it has only the owner's name.
            Fate::GoesLater => Some(Role::Left("its claim goes later".into())),
            Fate::Stays if is_labelled && self.may_lose_its_claim(object)? => Some(Role::Deferred),
            Fate::Stays => Some(Role::Kept("its claim stays".into())),
        })
    }

    /// Whether the claim of `volume`, which this cleanup does not delete, may yet go with what is being deleted.
    fn may_lose_its_claim(&self, volume: &Object) -> Result<bool, Doubt> {
        let Sighting::Present(claim) = self.facts.claim(volume)? else { return Ok(false) };
        let is_deleted_here = |object: &Object| {
            let may_go = self.own_role(object)? == Role::Dependent && !is_volume(object);
            Ok(may_go && (object.marks.stamp.is_some() || self.fate_by_references(object, false)? != Fate::Stays))
        };
        match may_be_reached(claim, (self.rules, self.facts), &is_deleted_here) {
            // The sweep will ask again, and meanwhile the owner need not wait.
            Err(Doubt::Unreadable(_)) => Ok(true),
            result => result,
        }
    }

    /// `object` stays if some chain of ownerReferences leads from it to one that stays. A claim that hangs from its own
    /// volume would send this round in circles, so unless it may `ask_claims`, every volume stays.
    fn fate_by_references<'o>(&self, object: &'o Object, ask_claims: bool) -> Result<Fate, Doubt>
    where
        'a: 'o,
    {
        let mut wave = i32::MIN;
        let mut goes_later = false;
        if object.owner_refs.is_empty() {
            return Ok(Fate::Goes(wave));
        }
        let mut pending = vec![(object, false)];
        let mut seen = HashSet::from([&*self.rules.owner, &*object.uid]);
        while let Some((child, is_dependent)) = pending.pop() {
            goes_later |= !is_dependent && child.owner_refs.iter().any(|to| *to.uid == *self.rules.owner);
            for to in child.owner_refs.iter().filter(|to| seen.insert(&to.uid)) {
                let known = self.neighbours().by_uid.get(&*to.uid).map(|parent| Ok(Sighting::Present(parent)));
                let parent = match known.unwrap_or_else(|| self.facts.parent(child, to))? {
                    Sighting::Excluded => return Ok(Fate::Stays),
                    Sighting::Absent => continue,
                    Sighting::Present(parent) => parent,
                };
                goes_later |= !is_dependent && self.may_wait_for_the_owner(parent);
                if parent.is_terminating() {
                    continue;
                }
                match self.own_role(parent)? {
                    Role::Dependent
                        if is_volume(parent)
                            && (!ask_claims || matches!(self.fate_of_claim(parent)?, Fate::Stays | Fate::Left)) =>
                    {
                        return Ok(Fate::Stays);
                    }
                    Role::Dependent => {
                        wave = wave.max(own_wave(parent));
                        if parent.marks.stamp.is_none() {
                            pending.push((parent, true));
                        }
                    }
                    Role::Unrelated | Role::Copy(_) | Role::Distrusted(_)
                        if !parent.owner_refs.is_empty()
                            && parent.marks.keep.is_none()
                            && can_be_collected(parent, self.facts)? =>
                    {
                        pending.push((parent, false));
                    }
                    _ => return Ok(Fate::Stays),
                }
            }
        }
        Ok(if goes_later { Fate::GoesLater } else { Fate::Goes(wave) })
    }

    /// The owner's own container does, and so may whatever someone else is deleting.
    fn may_wait_for_the_owner(&self, object: &Object) -> bool {
        self.rules.is_around_the_owner(object) || (object.is_terminating() && !self.rules.concern(object))
    }

    fn role_beside_service(&self, endpoints: &Object) -> Result<Option<Role>, Doubt> {
        let namespace = &*endpoints.namespace;
        let name = &*endpoints.name;
        let known = self.neighbours().services.get(&(namespace, name)).map(|service| Ok(Sighting::Present(service)));
        let role =
            match known.unwrap_or_else(|| self.facts.object(GroupKind::new("", "Service"), namespace, name, None))? {
                Sighting::Present(service) if !service.is_terminating() => self.decide(service)?,
                Sighting::Excluded => Role::Unlisted,
                _ => return Ok(None),
            };
        Ok(match role {
            Role::Dependent | Role::Unproven => None,
            Role::Kept(_) | Role::Unrelated => Some(Role::Kept("its Service stays".into())),
            // The Service keeps the label, so their controller would put it back.
            _ => Some(Role::Copy("its Service stays")),
        })
    }

    fn fate_of_claim(&self, volume: &Object) -> Result<Fate, Doubt> {
        let claim = match self.facts.claim(volume)? {
            Sighting::Excluded => return Ok(Fate::Stays),
            Sighting::Present(claim) => self.neighbours().by_uid.get(&*claim.uid).copied().unwrap_or(claim),
            Sighting::Absent => return Ok(Fate::Goes(i32::MIN)),
        };
        let fate = self.fate(claim)?;
        let is_left = match self.own_role(claim)? {
            Role::Dependent => fate != Fate::Stays && self.why_left(claim)?.is_some(),
            role => matches!(role, Role::Left(_)),
        };
        Ok(if is_left { Fate::Left } else { fate })
    }

    /// What becomes of a claim or a Pod: by its own marks, its Namespace or its ownerReferences.
    fn fate(&self, object: &Object) -> Result<Fate, Doubt> {
        if object.is_terminating() || self.rules.is_in_the_owner(object) {
            return Ok(Fate::Goes(i32::MIN));
        }
        let by_references = self.fate_by_references(object, false)?;
        let role = match self.own_role(object)? {
            Role::Dependent if by_references == Fate::Stays && object.marks.stamp.is_none() => Role::Unrelated,
            role => role,
        };
        let goes_with_others = matches!(role, Role::Unrelated | Role::Copy(_) | Role::Distrusted(_) | Role::Unlisted);
        if role == Role::Dependent {
            return Ok(Fate::Goes(own_wave(object)));
        }
        if !goes_with_others || object.marks.keep.is_some() {
            return Ok(Fate::Stays);
        }
        if let Some(namespace) = self.neighbours().namespaces.get(&*object.namespace)
            && self.own_role(namespace)? == Role::Dependent
        {
            return Ok(if self.why_left(namespace)?.is_some() { Fate::Left } else { Fate::Goes(own_wave(namespace)) });
        }
        Ok(if object.owner_refs.is_empty() { Fate::Stays } else { by_references })
    }

    /// Whether `pod` outlives the owner and its cleanup.
    pub(super) fn stays(&self, pod: &Object) -> Result<bool, Doubt> {
        Ok(matches!(self.fate(pod)?, Fate::Stays | Fate::Left))
    }

    /// Why Kubernetes deletes `object`, which kube-tether would not. A kept claim, volume or Namespace holds its parents.
    pub(super) fn why_it_goes_along(&self, object: &Object) -> Result<Option<&'static str>, Doubt> {
        if self.rules.is_in_the_owner(object) {
            return Ok(Some("Kubernetes deletes all that is in the Namespace"));
        }
        let holds_its_parents =
            object.marks.keep.is_some() && (holds_data(&object.kind.id) || object.kind.is_namespace());
        if object.owner_refs.is_empty() || holds_its_parents || !can_be_collected(object, self.facts)? {
            return Ok(None);
        }
        // With no wave, its parents are gone already, and whether Kubernetes will see to it is not known.
        match self.fate_by_references(object, true)? {
            Fate::Goes(wave) if wave > i32::MIN => Ok(Some("Kubernetes deletes it with its parent")),
            _ => Ok(None),
        }
    }

    /// The wave of a dependent. A volume goes after its claim, which may yet turn out to stay.
    pub(super) fn wave(&self, object: &Object) -> i32 {
        if is_volume(object)
            && !object.is_terminating()
            && let Ok(Fate::Goes(claim)) = self.fate_of_claim(object)
        {
            return own_wave(object).max(claim.saturating_add(1));
        }
        own_wave(object)
    }
}

fn own_wave(object: &Object) -> i32 {
    object.marks.wave.unwrap_or_else(|| default_wave(&object.kind))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::*;
    use super::*;
    use crate::facts::{Answer, Question};
    use crate::model::names;

    const KEPT: &[(&str, &str)] = &[(names::KEEP, "true")];

    #[test]
    fn what_hangs_by_any_chain_from_something_that_stays_stays() {
        let kept = dependent("Widget", "kept", KEPT);
        let going = dependent("Widget", "going", &[]);
        let stranger = object("Widget", "stranger", &[], &[]);
        let gone = object("Widget", "gone", &[], &[]);
        let between = child_of(&[&kept], Some(true), object("Pod", "between", &[], &[]));
        let leaving = child_of(&[&going], Some(true), object("Pod", "leaving", &[], &[]));
        let cases: [(&[&Object], &str); 7] = [
            (&[&kept], "copy"),
            (&[&stranger], "copy"),
            (&[&between], "copy"),
            (&[&going, &kept], "copy"),
            (&[&going], "dependent"),
            (&[&leaving], "dependent"),
            (&[&gone], "dependent"),
        ];
        for (parents, expected) in cases {
            let child = child_of(parents, None, dependent("Secret", "child", &[]));
            let of = |child: &Object| {
                fate(
                    &plan(
                        &rules(),
                        &[kept.clone(), going.clone(), child.clone()],
                        &[&stranger, &between, &leaving],
                        nothing,
                    ),
                    child,
                )
            };
            assert_eq!(
                (&*of(&child), &*of(&stamped(child.clone()))),
                (expected, "dependent"),
                "{:?}",
                child.owner_refs
            );
        }
    }

    #[test]
    fn a_ring_of_references_goes() {
        let a = dependent("Secret", "a", &[]);
        let b = dependent("Secret", "b", &[]);
        let ring = [child_of(&[&b], None, a.clone()), child_of(&[&a], None, b)];
        assert_eq!(plan(&rules(), &ring, &[], nothing).dependents().count(), 2);
    }

    #[test]
    fn a_child_stays_with_a_parent_that_kubernetes_will_not_collect() {
        let going = dependent("ConfigMap", "going", &[]);
        let parent = child_of(&[&going], None, object("Namespace", "parent", &[], &[]));
        let child = child_of(&[&parent], None, dependent("Secret", "child", &[]));
        let body = serde_json::json!({});
        let plan = plan_in(&rules(), &[going.clone(), child.clone()], &[(&parent, body.clone()), (&going, body)]);
        assert_eq!(fate(&plan, &child), "copy");

        let kept = child_of(&[&going], None, dependent("CustomResourceDefinition", "kept", KEPT));
        let plan = plan_in(&rules(), &[going.clone(), kept.clone()], &[(&going, serde_json::json!({}))]);
        assert_eq!(fate(&plan, &kept), "kept");
    }

    #[test]
    fn endpoints_share_the_fate_of_their_service() {
        let endpoints = dependent("Endpoints", "web", &[]);
        let copy = dependent("Service", "web", &[(names::STAMP, "Service/a/b")]);
        for (service, expected) in [
            (dependent("Service", "web", KEPT), "kept"),
            (copy, "copy"),
            (dependent("Service", "web", &[]), "dependent"),
        ] {
            assert_eq!(fate(&plan(&rules(), &[service, endpoints.clone()], &[], nothing), &endpoints), expected);
        }
        let beside =
            |cluster: &[&Object]| fate(&plan(&rules(), std::slice::from_ref(&endpoints), cluster, nothing), &endpoints);
        assert_eq!([beside(&[&object("Service", "web", &[], &[])]), beside(&[])], ["kept", "dependent"]);
    }

    #[test]
    fn a_volume_stays_with_its_claim_and_goes_after_it() {
        let volume = dependent("PersistentVolume", "disk", &[]);
        let wave = |claim: Object, more: &[Object]| {
            let answer = |q: &Question| {
                if let Question::Claim(_) = q { Answer::Object(Some(claim.clone().into())) } else { nothing(q) }
            };
            let plan = plan(&rules(), &[&[volume.clone(), claim.clone()], more].concat(), &[], answer);
            plan.waves.iter().find(|(_, objects)| objects.iter().any(|o| o.uid == volume.uid)).map(|(wave, _)| *wave)
        };
        let kind = "PersistentVolumeClaim";
        let home = [dependent("Namespace", "ns", &[])];
        assert_eq!(wave(dependent(kind, "data", KEPT), &[]), None);
        assert_eq!(wave(dependent(kind, "data-0", &[]), &[]), None);
        assert_eq!(wave(object(kind, "data", &[], &[]), &[]), None);
        assert_eq!(wave(object(kind, "data", &[], KEPT), &home), None);
        assert_eq!(wave(dependent(kind, "data", &[]), &[]), Some(51));
        assert_eq!(wave(object(kind, "data", &[], &[]), &home), Some(61));
    }

    #[test]
    fn a_volume_is_not_let_go_of_when_kubernetes_will_delete_its_claim() {
        let volume = dependent("PersistentVolume", "disk", &[]);
        let kind = "PersistentVolumeClaim";
        let going = dependent("Widget", "going", &[]);
        let kept = dependent("Widget", "kept", KEPT);
        let owner = Object { uid: OWNER.into(), ..object("Widget", "owner", &[], &[]) };
        let anothers = Object { deleted: Some(at(1)), ..object("Widget", "anothers", &[], &[]) };
        for (parent, claim, expected) in [
            (&anothers, object(kind, "data", &[], &[]), "deferred"),
            (&going, object(kind, "data", &[], &[]), "dependent"),
            (&owner, dependent(kind, "data", &[]), "dependent"),
            (&owner, object(kind, "data", &[], &[]), "deferred"),
            (&kept, dependent(kind, "data", &[]), "kept"),
            (&volume, dependent(kind, "data", &[]), "kept"),
        ] {
            let claim = child_of(&[parent], None, claim);
            let answer = |q: &Question| {
                if let Question::Claim(_) = q { Answer::Object(Some(claim.clone().into())) } else { nothing(q) }
            };
            let plan = plan(
                &rules(),
                &[volume.clone(), going.clone(), kept.clone(), claim.clone()],
                &[&anothers, &kept, &volume],
                answer,
            );
            assert_eq!(fate(&plan, &volume), expected, "{}", parent.name);
        }
    }

    #[test]
    fn a_volume_keeps_the_label_while_another_delete_may_reach_its_claim() {
        let volume = dependent("PersistentVolume", "disk", &[]);
        let claim = object("PersistentVolumeClaim", "data", &[], &[]);
        let answer = |q: &Question| {
            if let Question::Claim(_) = q { Answer::Object(Some(claim.clone().into())) } else { nothing(q) }
        };
        let beside = |home: &Object| fate(&plan(&rules(), std::slice::from_ref(&volume), &[home], answer), &volume);
        let home = object("Namespace", "ns", &[], &[]);
        assert_eq!(beside(&home), "kept");
        assert_eq!(beside(&Object { deleted: Some(at(1)), ..home }), "deferred");
    }

    #[test]
    fn a_view_is_never_deleted_in_the_place_of_what_it_shows() {
        let stored = dependent("Widget", "a", KEPT);
        let view = Object { uid: stored.uid.clone(), ..dependent("View", "a", &[]) };
        assert_eq!(fate(&plan(&rules(), &[view.clone(), stored], &[], nothing), &view), "copy");
        assert_eq!(fate(&plan(&rules(), std::slice::from_ref(&view), &[], nothing), &view), "dependent");
    }
}
