//! How long a record stays.

use std::time::Duration;

use jiff::Timestamp;

use super::namesakes::Release;
use super::rules::Tie;
use super::{LIMIT_WINDOW, Rules};
use crate::api::Record;
use crate::model::{Object, has_passed};

/// What becomes of a record once nothing needs it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tidy {
    Delete,
    /// Its owner vanished, and has left nothing.
    Close,
}

/// What is due for `record`, whose owner no policy governs any more.
pub fn tidy(
    record: &Record,
    namesakes: &[&Record],
    (ttl, grace): (Duration, Duration),
    now: Timestamp,
) -> Option<Tidy> {
    let ended = if record.is_evidence() { record.status.ended_at } else { None };
    if record.is_open() {
        return if has_passed(grace, ended?, now) { Some(Tidy::Close) } else { None };
    }
    // Without this record, an older one of the same name would pass for the newest.
    let outranks =
        |other: &&Record| other.is_open() && other.created <= record.created && !other.status.by_name.is_empty();
    // The next leader learns from it what counts against the policy's limit.
    let counts = record.status.expired().is_some_and(|expired| !has_passed(LIMIT_WINDOW, expired.at, now));
    let is_spent = record.is_understood && !counts && !namesakes.iter().any(outranks);
    if is_spent && has_passed(ttl, ended.unwrap_or(record.created), now) { Some(Tidy::Delete) } else { None }
}

impl Rules {
    /// Whether `record`, from which these rules are, must stay as it is for the sake of `object`.
    pub fn need_record(&self, record: &Record, object: &Object) -> bool {
        match self.tie(object) {
            Some(Tie::Uid(_)) => true,
            Some(Tie::Name(_)) => {
                let is_seen_gone = self.name_evidence.as_ref().is_some_and(|name| name.is_newest);
                let may_be_swept = object.marks.keep.is_none() && self.copy_reason(object).is_none();
                Release::of(record, None).is_some_and(|release| release.covers(object))
                    || (is_seen_gone && may_be_swept && !self.came_after_the_owner(object))
            }
            Some(Tie::Reviewed(..)) | None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    #[test]
    fn a_record_stays_its_time_and_while_it_outranks_an_older_one() {
        let owner = |uid: &str| Object { uid: uid.into(), ..object("Namespace", "acme", &[], &[]) };
        let due = |record: &Record, others: &[&Record], now| {
            tidy(record, others, (Duration::from_secs(60), Duration::from_secs(10)), at(now))
        };
        let collected = record(&owner("b"), 20, json!({"phase": "Collected", "endedAt": at(30)}));
        let vanished = record(&owner("a"), 0, json!({"endedAt": at(10), "byName": [{"name": {"label": "a"}}]}));
        assert_eq!([due(&collected, &[], 89), due(&collected, &[], 90)], [None, Some(Tidy::Delete)]);
        assert_eq!([due(&vanished, &[], 19), due(&vanished, &[], 20)], [None, Some(Tidy::Close)]);
        assert_eq!(due(&collected, &[&vanished], 90), None);
        assert_eq!(due(&Record { is_understood: false, ..collected }, &[], 90), None);
    }
}
