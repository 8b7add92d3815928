//! What an audit or a sweep can find an object to be.

use serde::{Deserialize, Serialize};

/// The name of a finding. In the order of a report: the harmful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Class {
    DeadReference,
    Stuck,
    Orphaned,
    Blocked,
    Abandoned,
    Replaced,
    Late,
    Unknown,
    Unlisted,
    Copy,
    BadOwnerRef,
    Leftover,
    Unverified,
}

impl Class {
    pub const ALL: [Self; 13] = [
        Self::DeadReference,
        Self::Stuck,
        Self::Orphaned,
        Self::Blocked,
        Self::Abandoned,
        Self::Replaced,
        Self::Late,
        Self::Unknown,
        Self::Unlisted,
        Self::Copy,
        Self::BadOwnerRef,
        Self::Leftover,
        Self::Unverified,
    ];

    /// Whether it only advises, and so is no reason for `--fail`.
    pub fn is_advice(self) -> bool {
        matches!(self, Self::Leftover | Self::Unverified)
    }

    /// The finding of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|finding| format!("{finding:?}").eq_ignore_ascii_case(name))
    }
}
