//! What an audit or a sweep can find an object to be.

use serde::{Deserialize, Serialize};

/// In the order of a report: the harmful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Finding {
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
    Unverified,
}
