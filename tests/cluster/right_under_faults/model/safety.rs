//! Nothing wrong, and nothing left: judges every change in a history that no user made.

use std::collections::{BTreeMap, HashSet};

use super::containers::{contains, has_a_released_namesake, may_be_the_next_owners, overlooked, sent};
use super::policies::{POLICIES, claims, has_a_uid, owners, policy_of};
use super::rules::{RESTORE, Stay, hangs_from_what_stays, has_keep_mark, has_restored_contents, must_stay, second};
use super::story::{Moment, Story, Version};
use crate::support::*;

/// A delete is sent within 3 seconds of the reads that permit it. The rest is for a busy machine.
const NOTICE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<String>,
    pub counts: BTreeMap<&'static str, usize>,
}

/// `calls` are the collector's reads and deletes.
pub fn judge(story: &Story, calls: &[Call]) -> Verdict {
    let mut verdict = Verdict::default();
    for life in story.lives.values().filter(|life| life[0].object["apiVersion"] != API) {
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
            let owner = old.label(policy.label);
            if owner.is_some_and(|owner| then.story.users_released.contains(owner)) {
                self.count("labels taken off by `tether release`");
            } else if owner.is_none_or(|owner| then.is_live(owner)) {
                self.object("wrongly changed", old, then, "it lost the label of a live owner");
            } else {
                self.count("labels taken off kept objects");
            }
        }
        let differs = |field: &str| old["metadata"][field] != new.object["metadata"][field];
        if !has_a_uid(old) && (differs("labels") || differs("annotations")) {
            self.object("wrongly changed", old, then, "nothing is written to what has no owner's UID");
        }
    }

    fn deletion(&mut self, then: Moment, object: &Value, deleted: &Version, calls: &[Call]) {
        let emptied = then.objects().any(|container| container.is_terminating() && contains(container, object));
        let parents = object.items("/metadata/ownerReferences");
        if emptied || parents.iter().any(|parent| then.get(parent.text("/uid")).is_none()) {
            return self.count("deletes by Kubernetes");
        }
        self.count("deletes by the collector");
        let kinds = [
            ("deletes by the collector: orphans", owners(then, object).all(|owner| then.get(owner).is_none())),
            ("deletes by the collector: Namespaces", object["kind"] == "Namespace"),
            ("deletes by the collector: CRDs", object["kind"] == "CustomResourceDefinition"),
            ("deletes by the collector: by name", !has_a_uid(object)),
            ("deletes by the collector: generated names", !object.text("/metadata/generateName").is_empty()),
            ("deletes by the collector: restored", object.label(RESTORE).is_some()),
            (
                "deletes by the collector: of a Namespace's",
                claims(then, object).any(|it| it.policy.kind == "Namespace"),
            ),
        ];
        kinds.into_iter().filter(|(_, applies)| *applies).for_each(|(what, _)| self.count(what));
        let has_lasted = || {
            let since = then.story.by(sent(deleted, calls) - NOTICE).min(then.revision);
            then.story.between(since, then.revision).all(|then| must_stay(then, object).is_some())
        };
        let why = match must_stay(then, object) {
            Some(Stay::Now(why)) => Some(why.to_owned()),
            Some(Stay::Soon(why)) if has_lasted() => Some(why.to_owned()),
            _ if is_before_the_delay(then, object, deleted) => Some("its policy's delay has not passed".into()),
            _ => overlooked(then, object, deleted, calls).map(|holder| format!("it holds {}", holder.reference())),
        };
        if let Some(why) = why {
            self.object("wrongly deleted", object, then, &why);
        }
    }

    fn release(&mut self, then: Moment, owner: &Value) {
        self.count("finalizers taken off");
        let story = then.story;
        let policy = policy_of(owner).unwrap();
        let record = then.record(owner.uid());
        if story.users_released.contains(owner.uid()) {
            return self.count("finalizers taken off: by `tether release`");
        }
        if policy.changes && (record.is_null() || record["releasedBy"] == "Policy" || record["mode"] == "Report") {
            return self.count("finalizers taken off: the policy changed");
        }
        let Some(began) = story.deletion(owner.uid()).filter(|_| owner.is_terminating()) else {
            return self.object("released early", owner, then, "nobody has deleted it");
        };
        if owner.annotation(KEEP_DEPENDENTS) == Some("true") && record["phase"] != "Released" {
            self.object("released early", owner, then, "its record does not say that the dependents stay");
        }
        let span = || story.between(began.revision, then.revision);
        for left in then.objects().filter(|object| owners(then, object).any(|uid| uid == owner.uid())) {
            if !span().all(|moment| is_due(moment, left, owner)) {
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

fn is_before_the_delay(then: Moment, object: &Value, deleted: &Version) -> bool {
    let seen = (jiff::Timestamp::now() - deleted.seen.elapsed()).as_second();
    claims(then, object).all(|claim| {
        let began = then.get(claim.owner).and_then(|owner| second(owner.text("/metadata/deletionTimestamp")));
        !claim.is_by_name && claim.policy.delay > 0 && began.is_some_and(|began| seen < began + claim.policy.delay)
    })
}

/// Whether the owner surely has to delete the object or take its label off.
fn is_due(then: Moment, object: &Value, owner: &Value) -> bool {
    let Some(object) = then.get(object.uid()) else { return false };
    let Some(claim) = claims(then, object).find(|claim| claim.owner == owner.uid()) else { return false };
    let may_be_late = (claim.is_by_name || object.annotation(STAMP).is_none())
        && (object.label(RESTORE).is_some() || has_restored_contents(then, object));
    let may_be_kept = matches!(must_stay(then, object), Some(Stay::Now(_))) || claims(then, object).count() > 1;
    let is_settled = match claim.is_by_name {
        // Nothing is written to it, so if it is kept there is nothing to do.
        true => {
            has_keep_mark(object)
                || object.name().starts_with("openshift-")
                || claims(then, object).count() > 1
                || owner.annotation(KEEP_DEPENDENTS).is_some()
                || has_a_released_namesake(then, owner)
                || may_be_the_next_owners(object, owner)
        }
        false => may_be_kept && object.is_terminating() && claim.policy.has_started(then.get(owner.uid()).unwrap()),
    };
    claim.policy.lists(object) && !hangs_from_what_stays(then, object) && !may_be_late && !is_settled
}

/// Whether `first` cannot be gone before `last` is, by what owned or contained what at some of these moments.
fn waits_for<'a>(moments: impl Iterator<Item = Moment<'a>>, first: &'a Value, last: &Value) -> bool {
    let mut edges = HashSet::new();
    for then in moments {
        for object in then.objects() {
            let containers = then.objects().filter(|container| contains(container, object)).map(Json::uid);
            edges.extend(owners(then, object).chain(containers).map(|waiter| (waiter, object.uid())));
        }
    }
    let mut reached = HashSet::from([first.uid()]);
    while let Some((_, next)) = edges.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to)) {
        reached.insert(next);
    }
    reached.contains(last.uid())
}
