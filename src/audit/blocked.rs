//! Finds the owners whose deletion is not getting anywhere.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::api::{OwnerName, Phase, Record};
use crate::model::{Object, Uid, names};
use crate::plan::{Policies, Protection};

/// A running collector begins a cleanup, or says why not, well within this time.
const TO_BEGIN: SignedDuration = SignedDuration::from_secs(10);
/// A cleanup that reports no blocker may be large, or its collector may have died.
const TO_END: SignedDuration = SignedDuration::from_mins(15);

pub struct Blocked {
    pub uid: Uid,
    pub name: OwnerName,
    /// `None` for an owner that is gone, and whose sweep is blocked.
    pub owner: Option<Arc<Object>>,
    pub why: String,
}

/// `named` are the UIDs that labels name, which makes an object an owner even where nothing is installed.
pub(super) fn find(
    objects: &[Arc<Object>],
    records: &HashMap<Uid, Record>,
    named: &BTreeSet<Uid>,
    policies: &Policies,
    protection: &Protection,
) -> Vec<Blocked> {
    let terminating: HashMap<&Uid, &Arc<Object>> =
        objects.iter().filter(|o| o.is_terminating()).map(|o| (&o.uid, o)).collect();
    let phase = |uid: &Uid| records.get(uid).filter(|record| record.is_evidence()).map(|record| record.status.phase);
    let mut blocked = Vec::new();
    for record in records.values().filter(|record| phase(&record.owner_uid) == Some(Phase::Blocked)) {
        let causes: Vec<String> =
            record.status.blockers.iter().map(|b| format!("{:?}: {}", b.reason, b.message)).collect();
        let owner = terminating.get(&record.owner_uid).map(|owner| Arc::clone(owner));
        blocked.push(Blocked {
            uid: record.owner_uid.clone(),
            name: record.owner.clone(),
            owner,
            why: causes.join(" "),
        });
    }
    for (uid, owner) in terminating {
        let age = owner.deleted.map(|deleted| Timestamp::now().duration_since(deleted)).unwrap_or_default();
        let is_ours = owner.has_finalizer(names::FINALIZER);
        let waiting = records.get(uid).and_then(|record| record.status.waiting.as_ref());
        // A cleanup that was delayed has its time from the end of the delay.
        let delay =
            policies.governing(owner, protection).filter(|_| !owner.marks.skip_delay).map(|policy| policy.delay);
        let late = age.saturating_sub(delay.unwrap_or_default().try_into().unwrap_or(SignedDuration::MAX));
        let why = match phase(uid) {
            Some(Phase::Blocked) => continue,
            _ if is_ours && late < TO_BEGIN => continue,
            Some(_) if let Some(waiting) = waiting.filter(|waiting| waiting.until.is_none()) => waiting.message.clone(),
            Some(Phase::Collecting) if late < TO_END => continue,
            _ if age < TO_BEGIN || owner.finalizers.is_empty() || !(is_ours || named.contains(uid)) => continue,
            _ if !is_ours => format!("It waits for the finalizers {}.", owner.finalizers.join(", ")),
            _ if policies.governing(owner, protection).is_none() => {
                format!(
                    "It has the finalizer {}, but no policy selects it. Write one, or release it.",
                    names::FINALIZER
                )
            }
            _ => "Its cleanup is not going on. `tether doctor` shows whether the collector is running.".to_owned(),
        };
        let why = format!("It has been terminating for {}. {why}", crate::model::text::age(age));
        blocked.push(Blocked { uid: uid.clone(), name: OwnerName::of(owner), owner: Some(owner.clone()), why });
    }
    blocked
}
