//! The owners whose deletion is not getting anywhere.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Class, Finding, Group, Owner, Reason, Remedy, Source};
use crate::api::{OwnerName, Phase, Record};
use crate::model::text::age;
use crate::model::{Kind, Object, Uid, names};
use crate::plan::{Policies, Protection};

/// A running collector begins a cleanup, or says why not, well within this time.
const TO_BEGIN: SignedDuration = SignedDuration::from_secs(10);
/// A cleanup that reports no blocker may be large, or its collector may have died.
const TO_END: SignedDuration = SignedDuration::from_mins(15);

#[derive(Debug, thiserror::Error)]
enum Why {
    /// The blockers in its record.
    #[error("{0}")]
    Recorded(String),
    #[error("It has been terminating for {}. {cause}", age(*time))]
    Overdue { time: SignedDuration, cause: Cause },
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Waiting(String),
    #[error("It waits for the finalizers {0}.")]
    Finalizers(String),
    #[error("It has the finalizer {}, but no policy selects it. Write one, or release it.", names::FINALIZER)]
    NoPolicy,
    #[error("Its cleanup is not going on. `tether doctor` shows whether the collector is running.")]
    NoCleanup,
}

impl Reason for Why {
    fn class(&self) -> Class {
        Class::Blocked
    }
}

/// What is known of the owners of a cluster.
pub struct Owners<'a> {
    pub records: &'a HashMap<Uid, Record>,
    /// The UIDs that labels name, which makes an object an owner even where nothing is installed.
    pub named: &'a BTreeSet<Uid>,
    pub policies: &'a Policies,
    pub protection: &'a Protection,
    pub now: Timestamp,
}

impl Owners<'_> {
    pub fn blocked(&self, terminating: &[Arc<Object>]) -> Vec<Finding> {
        let by_uid: HashMap<&Uid, &Arc<Object>> = terminating.iter().map(|owner| (&owner.uid, owner)).collect();
        let mut findings = Vec::new();
        for record in self.records.values().filter(|record| self.phase(&record.owner_uid) == Some(Phase::Blocked)) {
            let blockers =
                record.status.blockers.iter().map(|blocker| format!("{:?}: {}", blocker.reason, blocker.message));
            let why = Why::Recorded(blockers.collect::<Vec<_>>().join(" "));
            findings.push(match by_uid.get(&record.owner_uid) {
                Some(owner) => finding(owner, why, Remedy::ShowTree),
                None => finding(&as_recorded(record), why, Remedy::ShowRecord),
            });
        }
        for owner in terminating {
            findings.extend(self.why_overdue(owner).map(|why| finding(owner, why, Remedy::ShowTree)));
        }
        findings
    }

    fn phase(&self, uid: &Uid) -> Option<Phase> {
        self.records.get(uid).filter(|record| record.is_evidence()).map(|record| record.status.phase)
    }

    fn why_overdue(&self, owner: &Object) -> Option<Why> {
        let time = self.now.duration_since(owner.deleted?);
        let is_ours = owner.has_finalizer(names::FINALIZER);
        let policy = self.policies.governing(owner, self.protection);
        // A cleanup that was delayed has its time from the end of the delay.
        let mut late = time;
        if let Some(policy) = &policy
            && !owner.marks.skip_delay
        {
            late = time.saturating_sub(policy.delay.try_into().unwrap_or(SignedDuration::MAX));
        }
        let waiting = self.records.get(&owner.uid).and_then(|record| record.status.waiting.as_ref());
        let is_an_owner = is_ours || self.named.contains(&owner.uid);
        let cause = match (self.phase(&owner.uid), waiting) {
            (Some(Phase::Blocked), _) => return None,
            _ if is_ours && late < TO_BEGIN => return None,
            (Some(_), Some(waiting)) if waiting.until.is_none() => Cause::Waiting(waiting.message.clone()),
            (Some(Phase::Collecting), _) if late < TO_END => return None,
            _ if time < TO_BEGIN || owner.finalizers.is_empty() || !is_an_owner => return None,
            _ if !is_ours => Cause::Finalizers(owner.finalizers.join(", ")),
            _ if policy.is_none() => Cause::NoPolicy,
            _ => Cause::NoCleanup,
        };
        Some(Why::Overdue { time, cause })
    }
}

/// An owner that is gone, and whose sweep is blocked.
fn as_recorded(record: &Record) -> Arc<Object> {
    let name = &record.owner;
    let kind = Kind::known(&name.api_version, &name.kind, "", !name.namespace.is_empty());
    Arc::new(Object::new(kind.into(), &name.namespace, &name.name, &record.owner_uid))
}

fn finding(object: &Arc<Object>, why: Why, remedy: Remedy) -> Finding {
    let owner = Owner::Object { name: Some(OwnerName::of(object)), uid: object.uid.to_string() };
    let finding = Finding::new(object, why, Group::of_owner(&owner), remedy);
    Finding { source: Source::TETHER, owner: Some(owner), ..finding }
}
