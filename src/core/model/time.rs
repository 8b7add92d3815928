//! Arithmetic on times that the cluster gives, which may be anything. None of it can overflow.

use std::time::Duration;

use jiff::Timestamp;

/// How long it is from `earlier` to `later`, or zero if they are the other way round.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::try_from(later.duration_since(earlier)).unwrap_or_default()
}

pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

pub fn has_passed(wait: Duration, since: Timestamp, now: Timestamp) -> bool {
    after(since, wait) <= now
}

/// `time` as the API server stores a creation time.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
