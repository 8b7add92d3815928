//! A history is a list of steps. Any list is a valid one, which is what lets it shrink.

use crate::clock::Ms;
use crate::server::resources::Resource;
use crate::world::{Expires, Kind, Name, Writer};

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// With the UID of the last object that had this name.
    Label(Name),
    ByName(Name),
    /// Helm's mark, for this release.
    Helm(Name, Writer),
    /// A person made it with kubectl.
    ByHand,
    /// `kubectl expose` made it.
    Exposed,
    Stamp,
    /// Takes off every mark that names an owner, and the stamp.
    Strip,
    Keep(usize),
    Unkeep,
    ChildOf(Name),
    ControlledBy(Name),
    Replica,
    Adopted,
    /// Another controller's finalizer.
    Held,
    Locked,
    /// Ends `Held` and `Locked`.
    Free,
    /// kube-tether's finalizer, as the creator of an owner may set it.
    Finalized,
    Select(bool),
    KeepDependents(bool),
    /// The annotation with a deadline, so long from now.
    ExpiresIn(Ms),
    Expires(Option<Expires>),
    SkipDelay,
    DeleteContents,
}

#[derive(Clone, Copy, Debug)]
pub enum Setting {
    Deleted,
    Report,
    Delay,
    Stamp,
    NoNames,
    Immediately,
    Expiry,
}

#[derive(Clone, Debug)]
pub enum Step {
    Create(Name, Vec<Mark>),
    Mark(Name, Vec<Mark>),
    Delete(Name),
    /// Deletes it, and strips its finalizers.
    Force(Name),
    /// Makes the second name with the first one's labels and annotations.
    Copy(Name, Name),
    /// One of two Velero restores brings it back as it last was, with a new UID.
    Restore(Name, u8),
    /// The record of the last owner of this name, which is gone, comes back from a backup.
    RestoreRecord(Name),
    Policy(Kind, Setting, bool),
    /// A second policy for the Namespaces reads Helm's mark.
    ReadHelm,
    /// The admission rule that guards the policies' marks is deleted.
    Unguard(bool),
    Pause(bool),
    Protect(bool),

    /// `tether release`. Like the sweeps, it runs while the history goes on.
    Release(Name),
    /// `tether release`, which is killed as soon as it has written the record.
    BrokenRelease(Name),
    Extend(Name),
    Sweep,
    SweepUnknown,
    /// With the UID of the last object that had this name.
    SweepUid(Name),
    /// `tether audit`, whose findings are saved.
    Audit,
    SweepFindings {
        include_data: bool,
    },

    Wait(Ms),
    /// Waits until a write to a dependent is on its way, and then marks that object.
    Ambush(Vec<Mark>),
    /// The collector is killed, and starts again after this time.
    Crash(Ms),
    /// From here on the programs' clock is so many milliseconds ahead of the API server's.
    Skew(i64),
    /// The watches show nothing until this is undone.
    Lag(Resource, bool),
    /// The watches end as too old.
    Relist(Resource),
    /// How long every watch takes from here on.
    Latency(Ms),
    /// After some more requests, some fail. With `lost`, they are carried out and only the answer is lost.
    Fail {
        after: u8,
        count: u8,
        lost: bool,
    },
    Unreadable(Kind, bool),
}

impl Step {
    /// Those of these with which a history begins hold before the collector starts.
    pub fn is_a_setting(&self) -> bool {
        matches!(self, Self::Policy(..) | Self::ReadHelm | Self::Latency(_) | Self::Skew(_))
    }

    pub fn is_a_fault(&self) -> bool {
        matches!(self, Self::Crash(_) | Self::Lag(..) | Self::Relist(_) | Self::Fail { .. } | Self::Unreadable(..))
    }

    fn marks(&mut self) -> Option<&mut Vec<Mark>> {
        match self {
            Self::Create(_, marks) | Self::Mark(_, marks) | Self::Ambush(marks) => Some(marks),
            _ => None,
        }
    }
}

/// Leaves out steps, and then marks, as long as the history still `fails`.
pub fn shrink(mut steps: Vec<Step>, mut fails: impl FnMut(&[Step]) -> bool) -> Vec<Step> {
    for size in [16, 8, 4, 2, 1, 1] {
        let mut end = steps.len();
        while end > 0 {
            let start = end.saturating_sub(size);
            let shorter = [&steps[..start], &steps[end..]].concat();
            if fails(&shorter) {
                steps = shorter;
            }
            end = start;
        }
    }
    for place in 0..steps.len() {
        let count = steps[place].marks().map(|marks| marks.len()).unwrap_or_default();
        for mark in (0..count).rev() {
            let mut plainer = steps.clone();
            plainer[place].marks().unwrap().remove(mark);
            if fails(&plainer) {
                steps = plainer;
            }
        }
    }
    steps
}
