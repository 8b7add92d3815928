//! When an owner expires, and what inside it makes it wait.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Judge, Policies, Policy, Protection, Role};
use crate::api::{ExpirySpec, Mode};
use crate::facts::Doubt;
use crate::model::{Expires, Object, OwnerKey, after, names, whole_second};

/// The time in which a policy's limit counts.
pub const LIMIT_WINDOW: Duration = Duration::from_hours(1);

/// A policy's `spec.expiry`.
#[derive(Clone, Debug, PartialEq)]
pub struct ExpiryTerms {
    pub after: Option<Duration>,
    pub max: Option<Duration>,
    pub notice: Duration,
    pub limit: usize,
}

impl ExpiryTerms {
    pub fn new(spec: &ExpirySpec) -> Self {
        // The schema admits only what can be read. Anything else never comes.
        let duration = |text: &str| humantime::parse_duration(text).unwrap_or(Duration::MAX);
        Self {
            after: spec.after.as_deref().map(duration),
            max: spec.max.as_deref().map(duration),
            notice: duration(&spec.notice),
            limit: spec.limit.try_into().unwrap_or_default(),
        }
    }

    /// `None` if these terms say nothing of the owner, and `Timestamp::MAX` for never.
    fn deadline(&self, created: Timestamp, asked: Option<Expires>) -> Option<Timestamp> {
        let wanted = match asked {
            None => after(created, self.after?),
            Some(Expires::At(time)) => time.max(Timestamp::UNIX_EPOCH),
            Some(Expires::After(lifetime)) => after(created, lifetime),
            Some(Expires::Never | Expires::Unreadable | Expires::Label) => Timestamp::MAX,
        };
        Some(wanted.min(after(created, self.max.unwrap_or(Duration::MAX))))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deadline {
    /// No policy that expires selects the object.
    NoPolicy,
    Never,
    /// The owner is held until its mark, or a policy, is mended. This is the cause and the way out.
    Invalid(String),
    At(Due),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    pub at: Timestamp,
    /// The policy whose deadline holds, and its limit.
    pub policy: String,
    pub limit: usize,
    pub is_built_in: bool,
    pub mode: Mode,
    /// The longest of all the policies that give a deadline.
    pub notice: Duration,
    /// Whether admission is known to guard all of those.
    pub is_guarded: bool,
}

impl Deadline {
    pub fn of(owner: &Object, policies: &Policies, protection: &Protection) -> Self {
        let expiring = expiring(owner, policies);
        if expiring.is_empty() || protection.covers(owner) {
            return Self::NoPolicy;
        }
        // Controllers copy annotations to their children.
        let asked = if owner.controller().is_none() { owner.marks.expires.as_deref().copied() } else { None };
        if let Some(why) = asked.and_then(|asked| why_invalid(owner, asked)) {
            return Self::Invalid(why);
        }
        let mut deadlines = Vec::new();
        for (policy, terms) in expiring {
            deadlines.extend(terms.deadline(owner.created, asked).map(|at| (at, policy, terms)));
        }
        let latest = deadlines.iter().max_by_key(|(at, _, terms)| (*at, Reverse(terms.limit)));
        let Some((at, policy, terms)) = latest.filter(|(at, ..)| *at < Timestamp::MAX) else { return Self::Never };
        let would_count = |faulty: &&Policy| faulty.mode == Mode::Enforce && faulty.expiry.is_some();
        if let Some(faulty) = policies.faulty_for(owner).find(would_count) {
            let name = &faulty.name;
            return Self::Invalid(format!(
                "the policy {name} may give it a later deadline, and is not Ready. Mend or delete that"
            ));
        }
        Self::At(Due {
            at: *at,
            policy: policy.name.clone(),
            limit: terms.limit,
            is_built_in: is_built_in(policy, policies),
            mode: policy.mode,
            notice: deadlines.iter().map(|(.., terms)| terms.notice).max().unwrap_or(terms.notice),
            is_guarded: deadlines.iter().all(|(_, policy, _)| policy.is_guarded),
        })
    }

    pub fn time(&self) -> Option<Timestamp> {
        if let Self::At(due) = self { Some(due.at) } else { None }
    }
}

/// The policies whose expiry counts. One that enforces replaces those that report, and then a written one the built-in one.
fn expiring<'a>(owner: &Object, policies: &'a Policies) -> Vec<(&'a Arc<Policy>, &'a ExpiryTerms)> {
    let with_terms = |policy: &'a Arc<Policy>| Some((policy, policy.expiry.as_ref()?));
    let mut expiring: Vec<_> = policies.selecting(owner).filter_map(with_terms).collect();
    if expiring.iter().any(|(policy, _)| policy.mode == Mode::Enforce) {
        expiring.retain(|(policy, _)| policy.mode == Mode::Enforce);
    }
    if expiring.len() > 1 {
        expiring.retain(|(policy, _)| !is_built_in(policy, policies));
    }
    expiring
}

fn is_built_in(policy: &Policy, policies: &Policies) -> bool {
    policy.name == policies.sound[0].name
}

fn why_invalid(owner: &Object, asked: Expires) -> Option<String> {
    let key = names::EXPIRES;
    match asked {
        Expires::Unreadable => Some(format!("its annotation {key} cannot be read. Write {}", Expires::FORMS)),
        Expires::Label => Some(format!(
            "it has {key} as a label. Write it as an annotation, and run `kubectl label {} {key}-`",
            owner.arguments()
        )),
        Expires::At(_) | Expires::After(_) | Expires::Never => None,
    }
}

/// The deadline that `owner` has once it asks for `lifetime` from `now`. A policy's `max` may make that less.
pub fn extended(
    owner: &Object,
    lifetime: Duration,
    now: Timestamp,
    policies: &Policies,
    protection: &Protection,
) -> (Timestamp, Deadline) {
    // The server's time is known only to a second.
    let wanted = whole_second(after(now, lifetime.saturating_add(Duration::from_secs(1))));
    let mut owner = owner.clone();
    owner.marks.expires = Some(Box::new(Expires::At(wanted)));
    (wanted, Deadline::of(&owner, policies, protection))
}

impl Judge<'_> {
    /// Why `content` must not go down with `container`, which is the owner and has expired. `inside` are the UIDs and
    /// the REFs of the owners that go with it.
    pub(super) fn why_expiry_waits(
        &self,
        container: &Object,
        content: &Object,
        inside: &HashSet<OwnerKey>,
    ) -> Result<Option<String>, Doubt> {
        // Controllers copy other tools' marks to their children, whose fate is their parent's.
        let is_original = content.controller().is_none();
        let why = match content.marks.keep {
            Some(mark) if mark.key == names::KEEP || is_original => Some(format!("it is marked {mark}")),
            _ if self.rules.keep_dependents && self.rules.concern(content) => {
                Some(format!("the owner is marked {}", names::KEEP_DEPENDENTS))
            }
            _ if self.rules.other_owners(content).all(|(_, owner)| inside.contains(&*owner)) => None,
            _ => self.other_live_owner(content, Some(container))?,
        };
        Ok(why.map(|why| Role::Kept(why).explanation()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::fixtures::*;
    use super::*;
    use crate::model::Kind;

    fn previews(expiry: Value) -> Value {
        json!({"owner": {"kind": "Namespace", "names": ["pr-*", "prod-*"]}, "expiry": expiry})
    }

    fn deadline(owner: &Object, specs: &[Value]) -> Deadline {
        Deadline::of(&Object { created: at(1000), ..owner.clone() }, &policies(specs), &protection())
    }

    /// The deadline of a preview that was created at second 1000.
    fn second(annotation: Option<&str>, specs: &[Value]) -> Option<i64> {
        let annotations = Vec::from_iter(annotation.map(|value| (names::EXPIRES, value)));
        deadline(&object("Namespace", "pr-1", &[], &annotations), specs).time().map(Timestamp::as_second)
    }

    #[test]
    fn the_annotation_replaces_after_within_max() {
        let cases = [
            (json!({"after": "10s"}), None, Some(1010)),
            (json!({"after": "10s"}), Some("5s"), Some(1005)),
            (json!({"after": "10s"}), Some("1970-01-01T00:20:00Z"), Some(1200)),
            (json!({"after": "10s"}), Some("never"), None),
            (json!({"after": "90s", "max": "1m"}), None, Some(1060)),
            (json!({"max": "1m"}), None, None),
            (json!({"max": "1m"}), Some("1h"), Some(1060)),
            (json!({"max": "1m"}), Some("never"), Some(1060)),
            (json!({"max": "1m"}), Some("soon"), None),
        ];
        for (expiry, annotation, expected) in cases {
            assert_eq!(second(annotation, &[previews(expiry.clone())]), expected, "{expiry} {annotation:?}");
        }
    }

    #[test]
    fn of_several_policies_the_latest_enforced_deadline_holds() {
        let short = previews(json!({"after": "10s", "max": "1m"}));
        let long = previews(json!({"after": "20s"}));
        let mut trial = previews(json!({"after": "30s"}));
        trial["mode"] = json!("Report");
        assert_eq!(second(None, &[short.clone(), long.clone(), trial.clone(), previews(json!({}))]), Some(1020));
        assert_eq!(second(Some("never"), &[short, long]), None);
        assert_eq!(second(None, &[trial]), Some(1030));
    }

    #[test]
    fn a_policy_with_a_fault_holds_the_owners_that_it_may_mean() {
        let broken = |glob: &str| {
            let selector = json!({"matchExpressions": [{"key": "long", "operator": "In", "values": []}]});
            json!({"owner": {"kind": "Namespace", "names": [glob], "selector": selector}, "expiry": {"after": "1h"}})
        };
        let short = previews(json!({"after": "10s"}));
        assert_eq!(second(None, &[short.clone(), broken("pr-*")]), None);
        assert_eq!(second(None, &[short, broken("qa-*")]), Some(1010));
    }

    #[test]
    fn a_policy_that_only_reports_leaves_a_trial_instance_its_deadline() {
        let mut instance = object("Secret", "trial", &[], &[(names::EXPIRES, "5s")]);
        instance.kind = Kind::known("kube-tether.dev/v1alpha1", "TemplateInstance", "templateinstances", true).into();
        let owner = json!({"group": names::GROUP, "kind": "TemplateInstance"});
        let due = deadline(&instance, &[json!({"owner": owner, "mode": "Report", "expiry": {}})]);
        assert!(matches!(due, Deadline::At(Due { mode: Mode::Enforce, is_built_in: true, .. })), "{due:?}");
    }

    #[test]
    fn the_annotation_counts_only_on_an_owner_without_a_controller() {
        let specs = [previews(json!({"max": "1m"}))];
        let marked = |name| object("Namespace", name, &[], &[(names::EXPIRES, "1s")]);
        assert_eq!(deadline(&marked("staging"), &specs), Deadline::NoPolicy);
        assert_eq!(deadline(&marked("prod-1"), &specs), Deadline::NoPolicy);
        assert_eq!(deadline(&child_of(&[&marked("staging")], Some(true), marked("pr-1")), &specs), Deadline::Never);
        let labelled = object("Namespace", "pr-1", &[(names::EXPIRES, "1s")], &[(names::EXPIRES, "1s")]);
        assert!(matches!(deadline(&labelled, &specs), Deadline::Invalid(_)));
    }
}
