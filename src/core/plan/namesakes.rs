//! What the records of one name prove. A name is used again and again, so it is weaker evidence than a UID.

use jiff::Timestamp;

use super::Policies;
use crate::api::{Mode, Phase, Record};
use crate::model::{Object, OwnerLink, whole_second};

/// What is known of a name that no object has now.
#[derive(Clone, Debug, Default)]
pub struct NameEvidence {
    /// When its last owner ended. What was created since waits for the next one.
    ended: Option<Timestamp>,
    /// Whether the newest record of the name shows that its owner went without a cleanup.
    pub vanished: bool,
    /// The mappings that were enforced then, and still are.
    enforced: Vec<OwnerLink>,
}

impl NameEvidence {
    pub(super) fn of(record: &Record, namesakes: &[&Record], policies: &Policies, now: Timestamp) -> Self {
        let is_newest = newest(namesakes).is_some_and(|newest| newest.uid == record.uid);
        let vanished = is_newest && record.is_open();
        let policy = policies.behind(record).filter(|policy| vanished && policy.mode == Mode::Enforce);
        let was_enforced =
            |link: &&OwnerLink| matches!(link, OwnerLink::Name(_, m) if record.status.by_name.contains(m));
        Self {
            // Creation times have whole seconds, so an object of the very second of the end may have come after it.
            ended: Some(record.status.ended_at.map_or(now, whole_second)),
            vanished,
            enforced: policy.iter().flat_map(|policy| policy.names()).filter(was_enforced).cloned().collect(),
        }
    }

    pub(super) fn proves(&self, link: &OwnerLink) -> bool {
        self.enforced.contains(link)
    }

    pub(super) fn ended_before(&self, object: &Object) -> bool {
        self.ended.is_some_and(|ended| object.created >= ended)
    }
}

/// The record of the last owner that had the name.
pub(super) fn newest<'a>(namesakes: &[&'a Record]) -> Option<&'a Record> {
    namesakes.iter().copied().max_by_key(|record| (record.created, record.status.ended_at.unwrap_or(Timestamp::MAX)))
}

/// When the owner in `record` last let go of what names it, as far as that binds `successor`, who has the name now.
pub(super) fn release_time(record: &Record, successor: Option<&Object>) -> Option<Timestamp> {
    let status = &record.status;
    let has_let_go = match successor {
        // A policy that selects an owner again gives it its dependents back.
        Some(owner) if owner.uid == record.owner_uid => record.is_released_by_a_person(),
        _ => {
            !record.is_understood
                || (record.is_evidence() && (status.phase == Phase::Released || status.keep_dependents))
        }
    };
    // An end that nobody has noted yet came before the name was taken again.
    let ended = || status.ended_at.unwrap_or(successor.map_or(Timestamp::MAX, |owner| owner.created));
    has_let_go.then(ended).max(record.released_at)
}

/// What names this name, and was created by the time that this returns, stays released.
pub(super) fn released_until(namesakes: &[&Record], owner: Option<&Object>) -> Option<Timestamp> {
    namesakes.iter().filter_map(|record| release_time(record, owner)).max()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::super::fixtures::*;
    use super::super::{OwnerStatus, Rules, suspects};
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
        let all_live = |_: &Question| Answer::Standing(Standing::Live(Default::default()));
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
}
