//! What a sweep takes. [`Case::select`] is the one answer, for the periodic sweep and for `tether sweep`.

use std::time::Duration;

use jiff::Timestamp;

use super::namesakes::Release;
use super::{Case, Grounds, Lateness, OwnerStatus, Policies};
use crate::api::Record;
use crate::model::{after, is_uid};

/// Who sweeps, and how far they go. `doubt` says why an owner without a record may exist although it was not found.
#[derive(Clone, Copy)]
pub enum Sweeper<'a> {
    /// The collector, which takes orphans once they have waited out the grace.
    Periodic { grace: Duration },
    /// `tether sweep`, which takes orphans now.
    Person,
    /// `tether sweep --unknown`, which also takes what is `Unknown` and was created by `newest`.
    Unknown { newest: Option<Timestamp>, doubt: Option<&'a str> },
    /// `tether sweep --uid`, for this owner.
    Named { doubt: Option<&'a str> },
}

#[derive(Debug)]
pub enum Selection {
    /// On these grounds, and with this in place of the case's own lateness.
    Take(Box<Grounds>, Option<Lateness>),
    /// Not before this time, if that is known yet.
    Wait(Option<Timestamp>),
    /// The owner may be alive. It may help to say in which kind it would be.
    Doubt {
        why: String,
        needs_owner_kind: bool,
    },
    Leave,
}

impl Case {
    pub fn select(&self, sweeper: Sweeper, policies: &Policies, now: Timestamp) -> Selection {
        let has_evidence = self.record.as_ref().is_some_and(Record::is_evidence);
        // No object has a UID such as `web`, so its absence proves nothing.
        let may_be_an_owner = has_evidence || is_uid(&self.rules.owner);
        // A record out of a backup permits no delete, but it still forbids one.
        let was_released = self.record.as_ref().is_some_and(|record| Release::of(record, None).is_some());
        let is_unknown = self.evidence().is_none()
            && !was_released
            && matches!(self.owner, OwnerStatus::Gone | OwnerStatus::Unrecorded);
        let doubt = |why: &str, needs_owner_kind| Selection::Doubt { why: why.to_owned(), needs_owner_kind };
        let chosen = |is_named, lateness| {
            Selection::Take(Grounds::Chosen { record: self.record.clone(), is_named }.into(), Some(lateness))
        };
        match (sweeper, &self.owner) {
            (_, OwnerStatus::Alive(_)) => Selection::Leave,
            _ if !may_be_an_owner => Selection::Leave,
            (Sweeper::Named { .. }, OwnerStatus::Unreadable(why)) => doubt(why, false),
            (Sweeper::Named { doubt: Some(why) }, OwnerStatus::Unrecorded) => doubt(why, true),
            (Sweeper::Named { .. }, _) => chosen(true, Lateness::Never),
            (Sweeper::Unknown { doubt: Some(why), .. }, _) if is_unknown && !has_evidence => doubt(why, true),
            (Sweeper::Unknown { newest, .. }, _) if is_unknown => chosen(false, Lateness::Sweep(newest)),
            _ => self.select_orphans(sweeper, policies, now),
        }
    }

    /// When the grace of these orphans began, given what the record says of that. It runs only while there are any, so an
    /// owner that was replaced for a time starts it afresh.
    pub fn grace_start(&self, noted: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        if self.has_orphans() { Some(noted.unwrap_or(now)) } else { None }
    }

    fn select_orphans(&self, sweeper: Sweeper, policies: &Policies, now: Timestamp) -> Selection {
        let Some(record) = self.proof().filter(|record| !policies.only_reports(record)) else {
            return Selection::Leave;
        };
        let status = &record.status;
        let policy = policies.behind(record);
        // A cleanup that has ended has waited out the delay already.
        let delay = match &policy {
            Some(policy) if record.is_open() => policy.delay,
            _ => Duration::ZERO,
        };
        let (ripe, policy) = match (sweeper, policy) {
            (Sweeper::Periodic { grace }, Some(policy)) if policy.is_guarded && status.held.is_none() => {
                (status.orphaned_at.map(|since| after(since, grace.max(delay))), Some(policy))
            }
            (Sweeper::Periodic { .. }, _) => return Selection::Leave,
            _ if delay.is_zero() => (Some(now), None),
            _ => (status.ended_at.map(|since| after(since, delay)), None),
        };
        match ripe {
            Some(ripe) if ripe <= now => {
                Selection::Take(Grounds::Orphaned { record: record.clone(), policy }.into(), None)
            }
            until => Selection::Wait(until),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::fixtures::*;
    use super::super::{Plan, Rules};
    use super::*;
    use crate::model::{Object, names};

    const UID: &str = "7d1e6a52-0b0c-4b6e-9a55-2f4c8d3e9b10";

    /// Whether each sweeper takes the case at the second 100: periodic with a grace of 30 s, plain, unknown and named.
    fn takes(uid: &str, status: Option<Value>, owner: OwnerStatus, delay: &str) -> [bool; 4] {
        let policies = policies(&[json!({"owner": {"kind": "ConfigMap"}, "delay": delay})]);
        let record = status
            .map(|status| record(&Object { uid: uid.into(), ..object("ConfigMap", "acme", &[], &[]) }, 0, status));
        let case = Case {
            rules: Rules::for_uid(uid, names::OWNER_LABEL, &policies, &protection()),
            record,
            owner,
            plan: Plan::default(),
        };
        let sweepers = [
            Sweeper::Periodic { grace: Duration::from_secs(30) },
            Sweeper::Person,
            Sweeper::Unknown { newest: None, doubt: None },
            Sweeper::Named { doubt: None },
        ];
        sweepers.map(|sweeper| matches!(case.select(sweeper, &policies, at(100)), Selection::Take(..)))
    }

    #[test]
    fn each_sweeper_takes_what_it_has_proof_of() {
        let gone = |status: Value, delay| takes(UID, Some(status), OwnerStatus::Gone, delay);
        let since = |second| json!({"endedAt": at(second), "orphanedAt": at(second)});
        assert_eq!(gone(since(70), "0s"), [true; 4]);
        assert_eq!(gone(since(71), "0s"), [false, true, true, true]);
        assert_eq!(gone(since(41), "1m"), [false, false, false, true]);
        assert_eq!(gone(since(40), "1m"), [true; 4]);
        assert_eq!(gone(json!({"orphanedAt": at(0), "held": "SweepLimit"}), "0s"), [false, true, true, true]);
        assert_eq!(gone(json!({"orphanedAt": at(0), "mode": "Report"}), "0s"), [false, false, false, true]);
        assert_eq!(gone(json!({"orphanedAt": at(0), "phase": "Released"}), "0s"), [false, false, false, true]);
        assert_eq!(gone(json!({"orphanedAt": at(0), "recordUid": "restored"}), "0s"), [false, false, true, true]);
        assert_eq!(takes(UID, Some(since(0)), OwnerStatus::Unreadable(String::new()), "0s"), [false; 4]);
        assert_eq!(takes(UID, None, OwnerStatus::Unrecorded, "0s"), [false, false, true, true]);
        assert_eq!(takes("web", None, OwnerStatus::Unrecorded, "0s"), [false; 4]);
    }
}
