//! What a policy says of expiry, and what a record remembers of it.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, TetherStatus};
use crate::model::has_passed;

/// When owners are deleted. An owner's annotation kube-tether.dev/expires replaces after: it is a time, a date, a
/// duration from creation, or never.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExpirySpec {
    /// How long after its creation an owner expires, such as 7d. It needs owner.names or owner.selector. Without it,
    /// only an owner with the annotation expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(r"^([0-9]{1,6}(s|m|h|d))+$"))]
    pub after: Option<String>,
    /// No deadline is later than this after the owner's creation, and never does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(r"^([0-9]{1,6}(s|m|h|d))+$"))]
    pub max: Option<String>,
    /// A Warning Event goes out this long before the deadline, and the owner is deleted no sooner than this after it.
    #[schemars(length(max = 32), pattern(r"^([0-9]{1,6}(s|m|h|d))+$"))]
    pub notice: String,
    /// How many owners this policy may expire in an hour. With 0, none expires.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self >= 0", "message": "cannot be negative"}]))]
    pub limit: i32,
}

impl Default for ExpirySpec {
    fn default() -> Self {
        Self { after: None, max: None, notice: "1h".to_owned(), limit: 20 }
    }
}

/// How the owner's expiry stands, from its notice on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExpiryStatus {
    /// The warning that has gone out. An extension or a hold voids it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
    /// Why the owner stays although its deadline has passed, or cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<ExpiryHold>,
    /// Written just before kube-tether deletes the owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expired: Option<Expired>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// When the API server had accepted the Event.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub sent_at: Timestamp,
    /// The deadline that it is for.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub deadline: Timestamp,
    /// The time that it named. The owner is not deleted earlier.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExpiryHold {
    /// InvalidExpiry, Paused, Kept, Controlled, Excluded, Unguarded, ExpiryLimit, or the reason of a blocker.
    pub reason: String,
    /// The cause and the way out.
    pub message: String,
    /// Whether it is in blockers too. Only another look at the cluster can tell that such a hold has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expired {
    /// When.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// The policy against whose limit it counts.
    pub policy: String,
}

impl TetherStatus {
    pub fn notice(&self) -> Option<&Notice> {
        self.expiry.as_ref()?.notice.as_ref()
    }

    pub fn expiry_hold(&self) -> Option<&ExpiryHold> {
        self.expiry.as_ref()?.held.as_ref()
    }

    /// Whether something holds the owner, or its delete has been failing for a minute.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        let is_late = |notice: &Notice| has_passed(Duration::from_mins(1), notice.until, now);
        let is_alive = self.phase == Phase::Active && self.deleted_at.is_none() && self.ended_at.is_none();
        is_alive && (self.expiry_hold().is_some() || self.notice().is_some_and(is_late))
    }

    pub fn expired(&self) -> Option<&Expired> {
        self.expiry.as_ref()?.expired.as_ref()
    }

    /// Whether the blockers are about the owner's expiry.
    pub fn is_expiry_blocked(&self) -> bool {
        self.expiry_hold().is_some_and(|hold| hold.blocked)
    }

    pub fn set_expiry(&mut self, expiry: ExpiryStatus) {
        self.expiry = if expiry == ExpiryStatus::default() { None } else { Some(Box::new(expiry)) };
    }

    pub fn set_expired(&mut self, expired: Option<Expired>) {
        self.set_expiry(ExpiryStatus { notice: self.notice().cloned(), held: None, expired });
    }

    /// For an owner that is going, gone or released. It needs a new notice if it ever becomes active again.
    pub fn end_expiry(&mut self) {
        self.set_expiry(ExpiryStatus { expired: self.expired().cloned(), ..ExpiryStatus::default() });
    }
}
