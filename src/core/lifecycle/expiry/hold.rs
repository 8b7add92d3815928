//! What keeps an owner past its deadline, and how its record shows that.

use jiff::Timestamp;

use crate::api::{Blocker, ExpiryHold, ExpiryStatus, Notice, TetherStatus};
use crate::model::Object;
use crate::plan::Pause;

pub(super) const LIMIT: &str = "ExpiryLimit";

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Invalid(String),
    /// With the key of the keep mark.
    Kept(&'static str),
    Controlled,
    Excluded,
    Paused(Pause),
    /// With the name of the policy.
    Unguarded(String),
    Limit {
        policy: String,
        limit: usize,
    },
    Blocked(Blocker),
}

impl Hold {
    pub fn describe(&self, owner: &Object) -> ExpiryHold {
        let (reason, why) = match self {
            Self::Blocked(Blocker { reason, message, .. }) => {
                return ExpiryHold { reason: format!("{reason:?}"), message: message.clone(), blocked: true };
            }
            Self::Invalid(why) => ("InvalidExpiry", why.clone()),
            Self::Kept(key) => ("Kept", format!("it is marked {key}. Take that mark off, or extend it")),
            Self::Controlled => {
                ("Controlled", "another object controls it. Let that one expire, or narrow the policy".to_owned())
            }
            Self::Excluded => ("Excluded", "its kind is excluded. See `kubectl get safeguards`".to_owned()),
            Self::Paused(pause) => ("Paused", format!("all deletes are {pause}. `{}` ends that", pause.way_out())),
            Self::Unguarded(policy) => (
                "Unguarded",
                format!("the admission rule for the policy {policy} is not in force. Run `tether doctor`"),
            ),
            Self::Limit { policy, limit } => (
                LIMIT,
                format!("the policy {policy} may expire only {limit} in an hour. Wait, or raise its spec.expiry.limit"),
            ),
        };
        let message = format!("{} does not expire, because {why}.", owner.reference());
        ExpiryHold { reason: reason.to_owned(), message, blocked: false }
    }

    /// Writes the hold into `status`, after [`show`].
    pub fn show(&self, owner: &Object, status: &mut TetherStatus, since: Timestamp) {
        if let Self::Blocked(blocker) = self {
            status.blockers = vec![Blocker { since, ..blocker.clone() }];
        }
        status.set_expiry(ExpiryStatus { held: Some(self.describe(owner)), ..ExpiryStatus::default() });
    }
}

/// Writes a deadline and its notice into `status`, in place of all that it said of expiry.
pub fn show(status: &mut TetherStatus, deadline: Option<Timestamp>, notice: Option<Notice>) {
    if status.is_expiry_blocked() {
        status.blockers.clear();
    }
    status.expires_at = deadline;
    status.set_expiry(ExpiryStatus { notice, ..ExpiryStatus::default() });
}
