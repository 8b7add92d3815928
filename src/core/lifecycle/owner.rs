//! What one owner needs next: a record, the finalizer, a cleanup, or to be let go.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{State, Wait};
use crate::api::{Mode, Phase, Record, ReleasedBy};
use crate::model::{Object, after, between, names};
use crate::plan::{OwnerStatus, Policies, Policy, Safeguards};

/// How long other finalizers may keep a cleanup from starting before that is reported.
const OTHER_FINALIZERS: Duration = Duration::from_secs(10);
/// The same for a policy whose guard is not yet in force.
const GUARD: Duration = Duration::from_secs(3);
/// How long `tether release` has for letting go of the dependents before the controller takes the finalizer off.
const RELEASE: Duration = Duration::from_secs(30);
/// The shortest and the longest time until an owner whose record is final is read again, if that has failed.
const READ_AGAIN: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

/// All that is known of one UID.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// What a watch or a read shows of the owner. `None` if neither has.
    pub owner: Option<&'a OwnerStatus>,
    /// Whether `owner` was read just now, and does not come from a watch.
    pub is_fresh: bool,
    pub record: Option<&'a Record>,
    /// Whether the sweep wants its orphans collected.
    pub is_swept: bool,
    pub policies: &'a Policies,
    pub safeguards: &'a Safeguards,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Command {
    /// Nothing, until something changes or this time has passed.
    Rest(Option<Duration>),
    /// Read the owner, and ask again.
    Read,
    /// The owner cannot be read. Ask again later.
    Retry(String),
    /// Describe the owner in its record with this state, and then see that it has the finalizer, or has not.
    Keep {
        owner: Arc<Object>,
        policy: Arc<Policy>,
        state: State,
        finalizer: bool,
        again: Option<Duration>,
    },
    Collect {
        owner: Arc<Object>,
        policy: Arc<Policy>,
    },
    CollectOrphans,
    /// Write this state into the record, if there is one to write, and then take the finalizer off this owner. The
    /// record comes first: without the finalizer, the owner may vanish at any moment.
    Leave {
        state: Option<State>,
        owner: Option<Arc<Object>>,
    },
}

pub fn next(situation: Situation) -> Command {
    let Situation { record, policies, is_swept, .. } = situation;
    if record.is_some_and(|record| !record.is_understood) {
        return Command::Rest(None);
    }
    match (situation.owner, record.filter(|record| record.is_evidence())) {
        (Some(OwnerStatus::Alive(owner)), _) => while_it_exists(owner, situation),
        (_, None) => Command::Rest(None),
        (None, Some(record)) => {
            // A record is final before the finalizer is off, and without a policy no watch shows that it is still on.
            let may_be_held =
                record.status.released_by == Some(ReleasedBy::Policy) || policies.behind(record).is_none();
            if record.is_open() || may_be_held || is_swept { Command::Read } else { Command::Rest(None) }
        }
        (Some(OwnerStatus::Unreadable(why)), Some(record)) if record.is_open() || is_swept => {
            Command::Retry(why.clone())
        }
        // The finalizer may still be on. But the kind may also be out of reach for good, so this asks ever more seldom.
        (Some(OwnerStatus::Unreadable(_)), Some(record)) => {
            let age = between(record.status.ended_at.unwrap_or(record.created), situation.now);
            Command::Rest(Some(age.clamp(READ_AGAIN.0, READ_AGAIN.1)))
        }
        (Some(_), Some(_)) if is_swept => Command::CollectOrphans,
        (Some(_), Some(record)) => once_it_is_gone(record, policies),
    }
}

fn while_it_exists(owner: &Arc<Object>, situation: Situation) -> Command {
    let Situation { policies, safeguards, now, .. } = situation;
    let record = situation.record.filter(|record| record.is_evidence());
    let release = |state| Command::Leave { state, owner: Some(owner.clone()) };
    let by_policy = record.filter(|record| record.is_open()).map(|_| State::Released(ReleasedBy::Policy));
    if let Some(record) = record.filter(|record| record.is_released_by_a_person()) {
        let left = record.status.ended_at.and_then(|since| left_of(RELEASE, since, now));
        return if left.is_some() && owner.has_finalizer(names::FINALIZER) {
            Command::Rest(left)
        } else {
            release(None)
        };
    }
    let Some(policy) = policies.governing(owner, &safeguards.protection) else { return release(by_policy) };
    let keep = |state, again| {
        let finalizer = policy.mode == Mode::Enforce;
        Command::Keep { owner: owner.clone(), policy: policy.clone(), state, finalizer, again }
    };
    let Some(deleted) = owner.deleted else {
        let is_settled = (policy.mode == Mode::Enforce) == owner.has_finalizer(names::FINALIZER);
        // What kept the finalizer from being changed stands until it has been, and so does what blocks an expiry.
        let blockers = match record {
            Some(record) if !is_settled || record.status.is_expiry_blocked() => {
                super::Progress::of(&record.status).blockers
            }
            _ => Vec::new(),
        };
        return keep(State::Alive(blockers), None);
    };
    if record.is_some_and(|record| !record.is_open()) {
        if !policy.is_awaited_by(owner) {
            return release(None);
        }
        // Most likely the watch has yet to show that the finalizer is off.
        if !situation.is_fresh {
            return Command::Read;
        }
    }
    if policy.mode == Mode::Report && owner.has_finalizer(names::FINALIZER) && by_policy.is_some() {
        return release(by_policy);
    }
    if !policy.is_awaited_by(owner) {
        return keep(State::Alive(Vec::new()), None);
    }
    let Some(wait) = Wait::of(owner, &policy, safeguards.pause.as_ref(), now) else {
        return Command::Collect { owner: owner.clone(), policy: policy.clone() };
    };
    match wait {
        Wait::Pause(_) => keep(wait.state(owner, &policy), None),
        Wait::Delay(until) => {
            keep(wait.state(owner, &policy), Some(between(now, after(until, Duration::from_secs(1)))))
        }
        Wait::Finalizers(_) | Wait::Guard => {
            match left_of(if wait == Wait::Guard { GUARD } else { OTHER_FINALIZERS }, deleted, now) {
                None => keep(wait.state(owner, &policy), None),
                left => keep(State::Waiting(None, None), left),
            }
        }
    }
}

fn once_it_is_gone(record: &Record, policies: &Policies) -> Command {
    let status = &record.status;
    let was_under_way = status.mode == Mode::Enforce && (status.phase != Phase::Active || status.waiting.is_some());
    let state = match policies.behind(record) {
        _ if !record.is_open() => None,
        None => Some(State::Released(ReleasedBy::Policy)),
        Some(policy) if policy.mode == Mode::Report && was_under_way && status.ended_at.is_none() => {
            Some(State::Released(ReleasedBy::Policy))
        }
        // No cleanup of it is running, whatever the record says.
        Some(_) if status.ended_at.is_none() || status.phase != Phase::Active => Some(State::Vanished),
        Some(_) => None,
    };
    state.map_or(Command::Rest(None), |state| Command::Leave { state: Some(state), owner: None })
}

/// What to write into the record of an owner that has just gone.
pub enum Departure {
    DescribeUnder(Arc<Policy>),
    Release,
}

/// An owner can change and go before it has been looked at, and its record must say how it was at the end. `policies`
/// are those of that time: one that is enforced later has no claim on it.
pub fn at_departure(last: &Object, policies: &Policies, situation: Situation) -> Option<Departure> {
    let Situation { record, safeguards, .. } = situation;
    if record.is_some_and(|record| !record.is_understood || (record.is_evidence() && !record.is_open())) {
        return None;
    }
    let was_enforced = record.is_some_and(|record| record.is_evidence() && record.status.mode == Mode::Enforce);
    match policies.governing(last, &safeguards.protection) {
        Some(policy) if policy.mode == Mode::Enforce || !was_enforced => Some(Departure::DescribeUnder(policy)),
        _ => record.filter(|record| record.is_evidence()).map(|_| Departure::Release),
    }
}

/// How much of `wait` is left, counted from `since`.
fn left_of(wait: Duration, since: Timestamp, now: Timestamp) -> Option<Duration> {
    wait.checked_sub(between(since, now)).filter(|left| !left.is_zero())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixtures::{at, object, policies, record};

    #[test]
    fn an_owner_that_may_still_have_the_finalizer_is_read_again_after_a_failure() {
        let policies = policies(&[]);
        let safeguards = Safeguards::new(&Default::default(), &[]);
        let policies = &policies;
        let safeguards = &safeguards;
        let unread = OwnerStatus::Unreadable(String::new());
        for (phase, by) in [("Collected", None), ("Released", Some("Policy"))] {
            let status = json!({"phase": phase, "releasedBy": by, "endedAt": at(100)});
            let record = record(&object("Widget", "a", &[], &[]), 0, status);
            let owner = Some(&unread);
            let record = Some(&record);
            let commands = [100, 130, 9000].map(at).map(|now| {
                next(Situation { owner, is_fresh: true, record, is_swept: false, policies, safeguards, now })
            });
            assert_eq!(commands, [1, 30, 600].map(|seconds| Command::Rest(Some(Duration::from_secs(seconds)))));
        }
    }
}
