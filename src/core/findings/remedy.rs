//! What mends a finding. The command line turns each remedy into a command.

use crate::model::{Kind, Origin};
use crate::other_tools::ToolMark;

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// A sweep of the finding's group deletes the object.
    Sweep,
    /// No sweep does, and a person should look at it.
    ByHand(Refusal),
    /// The owner in this mark still has the object, so it is mended there.
    AtOwner(ToolMark),
    /// A plain sweep deletes the object.
    SweepOrphans,
    /// A sweep that names the owner's UID does. Without a record of the owner, it may need the owner's kind too.
    SweepOwner {
        needs_owner_kind: bool,
    },
    /// Give the object to the owner with this REF, or to one that a person chooses.
    Adopt(Option<String>),
    AdoptReplaced,
    AdoptFromOwnerRefs,
    /// Edit the CleanupPolicy of this name.
    EditPolicy(String),
    /// Take this label off the object.
    Unlabel(String),
    /// Take off these finalizers, whose controller is gone. Only a person does that.
    SkipFinalizers(Vec<String>),
    Describe,
    Delete,
    Edit,
    /// Show what the object's cleanup waits for.
    ShowTree,
    /// Show the record of an owner that is gone.
    ShowRecord,
    RunDoctor,
    AuditAgain,
    /// There is nothing to do, as far as the audit can tell.
    None,
}

/// Why a sweep does not delete the object of a finding.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it may hold data; --include-data takes it")]
    Data,
    #[error("it would take {0} along, which may hold data; --include-data takes both")]
    TakesData(String),
    #[error("its group may still run; --include-running takes it")]
    Running,
    #[error("it is kept")]
    Kept,
    #[error("its reclaim policy is Retain")]
    Retained,
    #[error("InUse: {0}")]
    InUse(String),
    #[error("{0} still has it; mend it there")]
    Owned(String),
    #[error("it is not wholly dead; mend it by hand")]
    PartlyDead,
    #[error("such an object is only reported; mend it by hand")]
    ReportOnly,
    #[error("it is terminating already, and no finalizer is ever taken off")]
    Terminating,
    #[error("it cannot be proven now: {0}")]
    Unverified(String),
    #[error("its kind is excluded")]
    Excluded,
    #[error("it is no finding now: it is gone, replaced, kept, or wanted again")]
    Mended,
    #[error("only --read-releases can show that its release has dropped it")]
    ReleaseUnread,
    #[error("it has another finding or another owner now; run the audit again")]
    Changed,
}

impl Refusal {
    /// Whether the sweep has not done what it was asked, because the object would go if something else were mended.
    pub fn is_a_failure(&self) -> bool {
        matches!(self, Self::Unverified(_) | Self::InUse(_) | Self::Changed | Self::Running | Self::ReleaseUnread)
    }
}

/// Whether deleting an object of `kind` can destroy something that cannot be made again.
pub fn may_hold_data(kind: &Kind) -> bool {
    kind.origin != Origin::BuiltIn
        || kind.is_container()
        || crate::graph::holds_data(&kind.id)
        || kind.id.is("", "Secret")
        || kind.id.is("apps", "StatefulSet")
}
