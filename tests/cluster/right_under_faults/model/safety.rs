//! Nothing wrong, and nothing left: judges every change in a history that no user made.

use std::collections::{BTreeMap, HashSet};

use super::containers::{contains, overlooked};
use super::rules::{POLICIES, Policy, must_stay, owners, policy_of};
use super::story::{Moment, Story, Version};
use crate::support::*;

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<String>,
    pub counts: BTreeMap<&'static str, usize>,
}

/// `calls` are the collector's reads and deletes.
pub fn judge(story: &Story, calls: &[Call]) -> Verdict {
    let mut verdict = Verdict::default();
    for life in story.lives.values().filter(|life| life[0].object["kind"] != "Tether") {
        verdict.count("objects");
        if policy_of(&life[0].object).is_some() {
            verdict.count("objects: owners");
        }
        for (old, new) in life.iter().zip(&life[1..]) {
            if story.users_changed.contains(&old.revision) || new.gone && story.users_ended.contains(old.object.uid()) {
                verdict.count("changes and deletes by users");
            } else {
                verdict.change(story.at(new.revision - 1), &old.object, new, calls);
            }
        }
    }
    verdict
}

impl Verdict {
    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn object(&mut self, rule: &str, object: &Value, then: Moment, why: &str) {
        self.violations.push(format!("{rule}: {} at revision {}: {why}", object.reference(), then.revision + 1));
    }

    fn change(&mut self, then: Moment, old: &Value, new: &Version, calls: &[Call]) {
        if !old.is_terminating() && (new.gone || new.object.is_terminating()) {
            self.deletion(then, old, new, calls);
        }
        for finalizer in old.items("/metadata/finalizers").iter().filter_map(Value::as_str) {
            match finalizer {
                _ if !new.gone && new.object.has_finalizer(finalizer) => {}
                FINALIZER => self.release(then, old),
                "foregroundDeletion" => {}
                _ if finalizer.contains("kubernetes.io/") || finalizer.contains("k8s.io") => {}
                _ => self.object("wrongly changed", old, then, "it lost another controller's finalizer"),
            }
        }
        for policy in POLICIES.iter().filter(|policy| new.object.label(policy.label) != old.label(policy.label)) {
            self.count("labels taken off kept objects");
            if old.label(policy.label).is_none_or(|owner| then.is_live(owner)) {
                self.object("wrongly changed", old, then, "it lost the label of a live owner");
            }
        }
    }

    fn deletion(&mut self, then: Moment, object: &Value, deleted: &Version, calls: &[Call]) {
        let emptied = then.objects().any(|container| container.is_terminating() && contains(container, object));
        let parents = object.items("/metadata/ownerReferences");
        if emptied || parents.iter().any(|parent| then.get(parent.text("/uid")).is_none()) {
            return self.count("deletes by Kubernetes");
        }
        self.count("deletes by the collector");
        if owners(object).all(|owner| then.get(owner).is_none()) {
            self.count("deletes by the collector: orphans");
        }
        if matches!(object.text("/kind"), "Namespace" | "CustomResourceDefinition") {
            self.count("deletes by the collector: containers");
        }
        if let Some(why) = must_stay(then, object) {
            self.object("wrongly deleted", object, then, why);
        } else if let Some(holder) = overlooked(then, object, deleted, calls) {
            self.object("wrongly deleted", object, then, &format!("it holds {}", holder.reference()));
        }
    }

    fn release(&mut self, then: Moment, owner: &Value) {
        self.count("finalizers taken off");
        let (story, policy) = (then.story, policy_of(owner).unwrap());
        let Some(began) = story.deletion(owner.uid()).filter(|_| owner.is_terminating()) else {
            return self.object("released early", owner, then, "nobody has deleted it");
        };
        let record = then.record(owner.uid());
        if owner.annotation(KEEP_DEPENDENTS) == Some("true") && record["phase"] != "Released" {
            self.object("released early", owner, then, "its record does not say that the dependents stay");
        }
        let span = || story.between(began.revision, then.revision);
        for left in then.objects().filter(|object| policy.owner_of(object) == Some(owner.uid())) {
            if !span().all(|moment| is_due(moment, left, policy, owner)) {
                continue;
            }
            let kind = format!("{}.{}", left.text("/kind"), left.group());
            let unverified = record.items("/unverified").iter().any(|name| name == kind.trim_end_matches('.'));
            if left.is_terminating() && waits_for(span(), left, owner) {
                self.count("left terminating: cannot go before the owner");
            } else if unverified && !record.items("/kinds").iter().any(|seen| seen["kind"] == left["kind"]) {
                self.count("left: kind reported as unverified");
            } else {
                self.object("left behind", left, then, &format!("{} lost its finalizer", owner.reference()));
            }
        }
    }
}

/// Whether the owner has to delete the object or take its label off. A kept one that is going anyway needs neither.
fn is_due(then: Moment, object: &Value, policy: &Policy, owner: &Value) -> bool {
    then.get(object.uid()).is_some_and(|object| {
        let kept = must_stay(then, object).is_some() && policy.has_started(then.get(owner.uid()).unwrap());
        policy.owner_of(object) == Some(owner.uid()) && !(kept && object.is_terminating())
    })
}

/// Whether `first` cannot be gone before `last` is, by what owned or contained what at some of these moments.
fn waits_for<'a>(moments: impl Iterator<Item = Moment<'a>>, first: &'a Value, last: &Value) -> bool {
    let mut edges = HashSet::new();
    for then in moments {
        for object in then.objects() {
            let containers = then.objects().filter(|container| contains(container, object)).map(Json::uid);
            edges.extend(owners(object).chain(containers).map(|waiter| (waiter, object.uid())));
        }
    }
    let mut reached = HashSet::from([first.uid()]);
    while let Some((_, next)) = edges.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to)) {
        reached.insert(next);
    }
    reached.contains(last.uid())
}
