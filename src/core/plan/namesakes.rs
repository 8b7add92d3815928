//! What the records of one name prove. A name is used again and again, so it is weaker evidence than a UID.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Policies, Rules};
use crate::api::{Mode, Phase, Record, ReleasedBy, TetherStatus};
use crate::facts::RESTORE;
use crate::model::{Object, OwnerLink, after, whole_second};

/// What is known of a name that no object has now.
#[derive(Clone, Debug, Default)]
pub struct NameEvidence {
    /// When its last owner ended. What was created since waits for the next one.
    ended: Option<Timestamp>,
    /// Whether this is the record of the last owner that had the name, and is evidence.
    pub is_newest: bool,
    /// Whether that owner went without a cleanup.
    pub vanished: bool,
    /// The mappings that were enforced then, and still are.
    enforced: Vec<OwnerLink>,
    /// The record, if the owner's cleanup has ended.
    collected: Option<Arc<TetherStatus>>,
}

impl NameEvidence {
    pub(super) fn of(record: &Record, namesakes: &[&Record], policies: &Policies, now: Timestamp) -> Self {
        let status = &record.status;
        let is_newest = record.is_evidence() && newest(namesakes).is_some_and(|newest| newest.uid == record.uid);
        let mut evidence = Self {
            // Creation times have whole seconds, so an object of the very second of the end may have come after it.
            ended: Some(status.ended_at.map_or(now, whole_second)),
            is_newest,
            vanished: is_newest && record.is_open(),
            ..Self::default()
        };
        let Some(policy) = policies.behind(record).filter(|policy| policy.mode == Mode::Enforce) else {
            return evidence;
        };
        if evidence.vanished {
            let was_enforced = |link: &&OwnerLink| matches!(link, OwnerLink::Name(_, m) if status.by_name.contains(m));
            evidence.enforced = policy.names().iter().filter(was_enforced).cloned().collect();
        } else if is_newest && status.phase == Phase::Collected {
            let was_enforced = |link: &&OwnerLink| status.policies.iter().any(|then| then.enforced && then.has(link));
            evidence.enforced = policy.names().iter().filter(was_enforced).cloned().collect();
            evidence.collected = Some(status.clone().into());
        }
        evidence
    }

    /// Whether a sweep may take `object`, which gives the name through `link`. Unless a person `has_named` the owner, that
    /// is only what an enforcing policy has missed. What a cleanup has seen and spared stays.
    pub(super) fn proves(&self, link: &OwnerLink, object: &Object, has_named: bool) -> bool {
        let was_missed = self.collected.as_ref().is_none_or(|status| status.has_missed(link, &object.kind.id));
        (has_named && self.is_newest) || (self.enforced.contains(link) && was_missed)
    }
}

impl Rules {
    /// Whether `object` was created too late for a name to make it this owner's. It waits for the next of that name.
    pub(super) fn came_after_the_owner(&self, object: &Object) -> bool {
        let ended = self.name_evidence.as_ref().and_then(|evidence| evidence.ended);
        ended.is_some_and(|ended| object.created >= ended)
            || self.owner_deleted.is_some_and(|deleted| object.created > deleted)
    }
}

/// The record of the last owner that had the name.
pub(super) fn newest<'a>(namesakes: &[&'a Record]) -> Option<&'a Record> {
    namesakes.iter().copied().max_by_key(|record| (record.created, record.status.ended_at.unwrap_or(Timestamp::MAX)))
}

/// An owner has let go of what named it by name, and no later owner of that name gets it.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    at: Timestamp,
    /// When its record came back from a backup, if it has.
    restored: Option<Timestamp>,
}

impl Release {
    /// The last release in `record` that binds `successor`, who has the name now. A record out of a backup permits no
    /// delete, but it still forbids one.
    pub(super) fn of(record: &Record, successor: Option<&Object>) -> Option<Self> {
        let status = &record.status;
        let has_let_go = match successor {
            // A policy that selects an owner again gives it its dependents back.
            Some(owner) if owner.uid == record.owner_uid => status.released_by == Some(ReleasedBy::Person),
            _ => {
                let is_inherited = status.next_owner_inherits && status.released_by == Some(ReleasedBy::Policy);
                !record.is_understood || status.keep_dependents || (status.phase == Phase::Released && !is_inherited)
            }
        };
        let mut at = record.released_at;
        if has_let_go {
            // An end that nobody has noted yet came before the name was taken again.
            at = at.max(Some(status.ended_at.unwrap_or(successor.map_or(Timestamp::MAX, |owner| owner.created))));
        }
        Some(Self { at: at?, restored: if record.is_evidence() { None } else { Some(record.created) } })
    }

    /// What came back with the record has a new creation time, too.
    pub fn covers(&self, object: &Object) -> bool {
        let came_back = |restored: Timestamp| {
            object.created <= restored || (object.is_restored() && object.created <= after(restored, RESTORE))
        };
        object.created <= self.at || self.restored.is_some_and(came_back)
    }
}

pub(super) fn releases(namesakes: &[&Record], owner: Option<&Object>) -> Vec<Release> {
    namesakes.iter().filter_map(|record| Release::of(record, owner)).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::super::fixtures::*;
    use super::super::{Lateness, OwnerStatus, suspects};
    use super::*;
    use crate::facts::{Answer, Question, Standing};
    use crate::model::names;

    fn owner(uid: &str) -> Object {
        Object { uid: uid.into(), created: at(300), ..object("Namespace", "acme", &[], &[]) }
    }

    /// What becomes of two objects that name `acme`, from the seconds 100 and 200.
    fn fates(rules: impl Fn(&Policies) -> Rules) -> [String; 2] {
        let rules =
            rules(&policies(&[json!({"owner": {"kind": "Namespace"}, "byName": [{"name": {"label": "tenant"}}]})]));
        let objects = [100, 200].map(|second| Object {
            created: at(second),
            ..object("Secret", &second.to_string(), &[("tenant", "acme")], &[])
        });
        let plan = plan(&rules, &objects, &[], nothing);
        objects.map(|object| fate(&plan, &object))
    }

    #[test]
    fn the_sweep_takes_by_name_only_on_the_newest_record_of_an_owner_that_vanished() {
        let swept = |change: Value, others: &[&Record]| {
            let mut status = json!({"endedAt": "1970-01-01T00:03:20.9Z", "byName": [{"name": {"label": "tenant"}}]});
            change.as_object().unwrap().iter().for_each(|(field, value)| status[field] = value.clone());
            let record = record(&owner("a"), 50, status);
            fates(|policies| {
                Rules::for_orphans(
                    &record,
                    &[others, &[&record]].concat(),
                    (Duration::MAX, at(999)),
                    policies,
                    &protection(),
                )
            })
        };
        assert_eq!(swept(json!({}), &[]), ["dependent", "late"]);
        assert_eq!(swept(json!({"byName": []}), &[])[0], "unproven");
        assert_eq!(swept(json!({"phase": "Collected"}), &[])[0], "unproven");
        assert_eq!(swept(json!({}), &[&record(&owner("newer"), 250, json!({"recordUid": "restored"}))])[0], "unproven");
        assert_eq!(
            swept(json!({}), &[&record(&owner("older"), 10, json!({"phase": "Released", "endedAt": at(100)}))])[0],
            "kept"
        );
    }

    #[test]
    fn what_was_released_stays_so_for_later_owners() {
        let beside =
            |record: Record| fates(|policies| Rules::for_owner(&owner("b"), None, &[&record], policies, &protection()));
        let released =
            |uid, by| record(&owner(uid), 10, json!({"phase": "Released", "releasedBy": by, "endedAt": at(150)}));
        assert_eq!(beside(released("a", "Person")), ["kept", "dependent"]);
        assert_eq!(beside(released("a", "Policy")), ["kept", "dependent"]);
        let mut unselected = released("a", "Policy");
        unselected.status.next_owner_inherits = true;
        assert_eq!(beside(unselected), ["dependent"; 2]);
        let restored = Record { uid: "new".into(), created: at(250), ..released("a", "Person") };
        assert_eq!(beside(restored), ["kept"; 2]);
        assert_eq!(beside(released("b", "Policy")), ["dependent"; 2]);
        assert_eq!(
            beside(Record { released_at: Some(at(150)), ..record(&owner("b"), 10, json!({})) }),
            ["kept", "dependent"]
        );
        assert_eq!(beside(record(&owner("a"), 10, json!({"keepDependents": true}))), ["kept"; 2]);
        assert_eq!(beside(record(&owner("a"), 10, json!({"endedAt": at(150)}))), ["dependent"; 2]);
    }

    #[test]
    fn what_has_both_a_name_and_the_uid_of_an_earlier_owner_is_the_later_ones() {
        let policies = policies(&[json!({"owner": {"kind": "Namespace"}, "byName": [{"name": {"label": "tenant"}}]})]);
        let both = Object { created: at(100), ..dependent("Secret", "both", &[]) };
        let both = Object { labels: [("tenant", "acme"), (names::OWNER_LABEL, OWNER)].into_iter().collect(), ..both };
        let old = record(&owner(OWNER), 50, json!({"endedAt": at(150)}));
        let successor = owner("b");
        let all_live = |question: &Question| match question {
            Question::Owner(..) => Answer::Standing(Standing::Live(Default::default())),
            _ => nothing(question),
        };
        let of = |rules: Rules| fate(&plan(&rules, std::slice::from_ref(&both), &[], all_live), &both);
        let for_old = |status: OwnerStatus, records: &[&Record]| {
            let links: Vec<_> = policies.links().into_iter().map(|(link, _)| link).collect();
            let all = suspects(&[both.clone().into()], &links, records, &[]);
            let suspect = all.iter().find(|suspect| suspect.record == Some(&old)).unwrap();
            of(suspect.rules(&status, (Duration::MAX, at(999)), &policies, &protection()).unwrap())
        };

        assert_eq!(of(Rules::for_owner(&successor, None, &[&old], &policies, &protection())), "dependent");
        assert_eq!(for_old(OwnerStatus::Replaced(successor.clone().into()), &[&old]), "kept");
        let released = record(&successor, 300, json!({"phase": "Released", "endedAt": at(400)}));
        assert_eq!(
            [for_old(OwnerStatus::Gone, &[&old]), for_old(OwnerStatus::Gone, &[&old, &released])],
            ["dependent", "kept"]
        );
    }

    #[test]
    fn a_plain_sweep_takes_what_an_enforcing_policy_missed_and_a_named_one_the_rest() {
        let swept = |applied: Value, unverified: &[&str], lateness: Option<Lateness>| {
            let mut policy = json!({"name": "p0", "label": names::OWNER_LABEL, "match": "Label", "enforced": true,
                "byName": [{"name": {"label": "tenant"}}]});
            applied.as_object().unwrap().iter().for_each(|(field, value)| policy[field] = value.clone());
            let status = json!({"phase": "Collected", "endedAt": at(250), "deletedAt": at(150), "policies": [policy],
                "unverified": unverified});
            let record = record(&owner("a"), 50, status);
            fates(|policies| {
                let rules = Rules::for_orphans(&record, &[&record], (Duration::MAX, at(999)), policies, &protection());
                Rules { lateness: lateness.unwrap_or(rules.lateness), ..rules }
            })
        };
        assert_eq!(swept(json!({"kinds": ["ConfigMap"]}), &[], None), ["dependent", "late"]);
        assert_eq!(swept(json!({}), &["Secret"], None), ["dependent", "late"]);
        assert_eq!(swept(json!({}), &[], None), ["unproven", "late"]);
        assert_eq!(swept(json!({"enforced": false}), &["Secret"], None), ["unproven", "late"]);
        assert_eq!(swept(json!({"enforced": false}), &[], Some(Lateness::Never)), ["dependent", "late"]);
    }

    #[test]
    fn what_is_created_after_the_delete_waits_for_the_next_owner() {
        let deleted = Object { deleted: Some(at(100)), ..owner("a") };
        assert_eq!(
            fates(|policies| Rules::for_owner(&deleted, None, &[], policies, &protection())),
            ["dependent", "late"]
        );
    }
}
