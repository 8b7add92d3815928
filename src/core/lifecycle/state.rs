//! Where an owner stands, and how its record shows that. No other code sets a record's phase.

use jiff::Timestamp;

use super::Progress;
use crate::api::{BLOCKERS_SHOWN, Blocker, Phase, ReleasedBy, TetherStatus, Waiting};
use crate::model::{Object, names};
use crate::plan::{Pause, Policy};

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// No cleanup is asked for. A blocker here is about putting the finalizer on.
    Alive(Vec<Blocker>),
    /// It is being deleted, and its cleanup may not run. The blocker is there once the wait is worth reporting.
    Waiting(Option<Blocker>, Option<Waiting>),
    Collecting(Progress),
    Collected(Progress),
    /// Its dependents are gone, but the finalizer cannot be taken off.
    Unfinished(Blocker),
    /// It went without its cleanup having ended.
    Vanished,
    Released(ReleasedBy),
    /// `tether uninstall` has let go of it.
    Uninstalled,
}

impl State {
    fn phase(&self, keeps_dependents: bool) -> Phase {
        match self {
            Self::Alive(_) | Self::Waiting(None, _) | Self::Vanished => Phase::Active,
            Self::Collecting(progress) if !progress.is_blocked() => Phase::Collecting,
            Self::Collecting(_) | Self::Waiting(Some(_), _) | Self::Unfinished(_) => Phase::Blocked,
            Self::Collected(_) if !keeps_dependents => Phase::Collected,
            Self::Collected(_) | Self::Released(_) | Self::Uninstalled => Phase::Released,
        }
    }

    fn blockers(&self) -> &[Blocker] {
        match self {
            Self::Alive(blockers) => blockers,
            Self::Waiting(blocker, _) => blocker.as_slice(),
            Self::Collecting(progress) | Self::Collected(progress) => &progress.blockers,
            Self::Unfinished(blocker) => std::slice::from_ref(blocker),
            Self::Vanished | Self::Released(_) | Self::Uninstalled => &[],
        }
    }

    /// Writes this state into a record's status.
    pub fn show(&self, status: &mut TetherStatus, now: Timestamp) {
        status.phase = self.phase(status.keep_dependents);
        let since = |new: &Blocker| status.blockers.iter().find(|old| old.is_same(new)).map_or(now, |old| old.since);
        let dated = self.blockers().iter().take(BLOCKERS_SHOWN).map(|new| Blocker { since: since(new), ..new.clone() });
        status.blockers = dated.collect();
        status.waiting = if let Self::Waiting(_, waiting) = self { waiting.clone() } else { None };
        if status.released_by.is_some() {
            status.ended_at = None;
        }
        status.released_by = match self {
            Self::Released(by) => Some(*by),
            Self::Uninstalled => Some(ReleasedBy::Policy),
            _ => None,
        };
        if !matches!(self, Self::Alive(_)) {
            status.end_expiry();
        }
        if status.released_by.is_some() {
            status.expires_at = None;
        }
        status.next_owner_inherits = *self == Self::Released(ReleasedBy::Policy);
        match self {
            Self::Alive(_) | Self::Waiting(..) | Self::Unfinished(_) => {
                status.ended_at = None;
                status.orphaned_at = None;
                status.held = None;
            }
            Self::Collecting(progress) => progress.fill(status),
            Self::Collected(progress) => {
                progress.clone().closed().fill(status);
                // A later sweep of this record, for what came by UID, must not make it proof for names.
                status.by_name.retain(|_| status.phase == Phase::Released);
                status.ended_at = status.ended_at.or(Some(now));
                status.orphaned_at = None;
                status.held = None;
            }
            Self::Vanished if status.ended_at.is_none() => {
                (status.ended_at, status.orphaned_at) = (Some(now), Some(now))
            }
            Self::Vanished => {}
            Self::Released(_) | Self::Uninstalled => {
                (status.ended_at, status.orphaned_at, status.held) = (Some(now), None, None)
            }
        }
    }
}

/// What keeps the cleanup of an owner that is being deleted from running. The first that applies is the one that counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait<'a> {
    Pause(&'a Pause),
    Delay(Timestamp),
    Finalizers(Vec<&'a str>),
    Guard,
}

impl<'a> Wait<'a> {
    pub fn of(owner: &'a Object, policy: &Policy, pause: Option<&'a Pause>, now: Timestamp) -> Option<Self> {
        if let Some(pause) = pause {
            return Some(Self::Pause(pause));
        }
        if let Some(until) = policy.delayed_until(owner, now) {
            return Some(Self::Delay(until));
        }
        let finalizers = policy.awaited(owner);
        if !finalizers.is_empty() {
            return Some(Self::Finalizers(finalizers));
        }
        if policy.is_guarded { None } else { Some(Self::Guard) }
    }

    /// The state of `owner`, which waits like this. A pause and a delay are meant, and so are no blockers.
    pub fn state(&self, owner: &Object, policy: &Policy) -> State {
        let name = owner.reference();
        let arguments = owner.arguments();
        let waiting = |reason: &str, until, message| {
            State::Waiting(None, Some(Waiting { reason: reason.into(), message, until }))
        };
        match self {
            Self::Pause(pause) => waiting(
                "Paused",
                None,
                format!(
                    "The cleanup of {name} waits, because all deletes are {pause}. `{}` lets it go on.",
                    pause.way_out()
                ),
            ),
            Self::Delay(until) => waiting(
                "Delayed",
                Some(*until),
                format!(
                    "The dependents of {name} will be deleted at {until}. Until then, `tether release {arguments}` \
                     saves them. `kubectl annotate {arguments} {}=true` skips the wait.",
                    names::SKIP_DELAY
                ),
            ),
            Self::Finalizers(finalizers) => State::Waiting(Some(Blocker::not_started(owner, finalizers)), None),
            Self::Guard => {
                let unguarded = policy.parts().into_iter().find(|part| !part.is_guarded).unwrap_or(policy);
                State::Waiting(Some(Blocker::unguarded(&unguarded.name)), None)
            }
        }
    }
}
