//! What an owner that expires needs next.
//!
//! ```text
//!          `notice` before the deadline        the deadline, and `notice` after the Event
//!   Wait ───────────────────────────► Notify ────────────────────────────────────────────► Delete
//!     ▲                                  │ an extension, or a hold                            │ in use, or refused
//!     └──────────────────────────────────┘◄────────────────── Recheck ◄───────────────────────┘
//! ```
//!
//! Every way back voids the notice.

mod hold;
mod limit;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use hold::{Hold, show};
use jiff::Timestamp;
pub use limit::Ledger;

use crate::api::{Mode, Notice, Record};
use crate::model::{Catalog, Object, after, has_passed, names, whole_second};
use crate::plan::{Deadline, Due, Policies, Safeguards};

/// The server's time is known only to a second, and a notice must not fall short by that.
const MARGIN: Duration = Duration::from_secs(1);
/// How long after an owner's record is made its policy may wait for its guard without that being reported.
const GUARD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub owner: &'a Object,
    pub record: &'a Record,
    pub policies: &'a Policies,
    pub safeguards: &'a Safeguards,
    pub catalog: &'a Catalog,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Leave the record as it is, and ask again at this time or when something changes.
    Rest(Option<Timestamp>),
    /// Write this deadline and this hold, and void any notice.
    Wait {
        deadline: Option<Timestamp>,
        hold: Option<Hold>,
        until: Option<Timestamp>,
    },
    /// The delete was blocked. Look whether it still is, and if not, notify.
    Recheck(Due),
    Notify(Due),
    Delete(Due),
}

/// The next step, but for the policy's limit, which [`Ledger::admit`] applies.
pub fn next(situation: Situation) -> Step {
    let Situation { owner, record, now, .. } = situation;
    let status = &record.status;
    if owner.is_terminating() || !record.is_open() {
        return Step::Rest(None);
    }
    let due = match Deadline::of(owner, situation.policies, &situation.safeguards.protection) {
        Deadline::At(due) => due,
        Deadline::Invalid(why) => return Step::Wait { deadline: None, hold: Some(Hold::Invalid(why)), until: None },
        _ if status.expires_at.is_none() && status.expiry.is_none() => return Step::Rest(None),
        _ => return Step::Wait { deadline: None, hold: None, until: None },
    };
    let wait = |hold, until| Step::Wait { deadline: Some(due.at), hold, until };
    if due.mode == Mode::Report {
        return wait(None, None);
    }
    match standing_hold(&due, situation) {
        Some(_) if now < due.at => return wait(None, Some(due.at)),
        Some(Hold::Unguarded(_)) if !has_passed(GUARD, record.created, now) => {
            return wait(None, Some(after(record.created, GUARD)));
        }
        Some(hold) => return wait(Some(hold), None),
        None => {}
    }
    // Without the finalizer its dependents would be left behind. It is put on next, or a blocker says why not.
    if !owner.has_finalizer(names::FINALIZER) {
        return wait(None, None);
    }
    if let Some(notice) = status.notice().filter(|notice| notice.deadline == due.at) {
        let end = notice.until.max(after(after(notice.sent_at, due.notice), MARGIN));
        return if now < end { Step::Rest(Some(end)) } else { Step::Delete(due) };
    }
    let notice_at = due.at.checked_sub(due.notice).unwrap_or(Timestamp::MIN);
    if now < notice_at {
        wait(None, Some(notice_at))
    } else if status.is_expiry_blocked() && status.expires_at == Some(due.at) {
        Step::Recheck(due)
    } else {
        Step::Notify(due)
    }
}

/// What holds the owner, as far as it and the settings show.
fn standing_hold(due: &Due, Situation { owner, safeguards, catalog, .. }: Situation) -> Option<Hold> {
    if let Some(mark) = owner.marks.keep {
        Some(Hold::Kept(mark.key))
    } else if owner.controller().is_some() {
        Some(Hold::Controlled)
    } else if safeguards.exclusions.covers(&owner.kind, catalog) {
        Some(Hold::Excluded)
    } else if let Some(pause) = &safeguards.pause {
        Some(Hold::Paused(pause.clone()))
    } else if !due.is_guarded {
        Some(Hold::Unguarded(due.policy.clone()))
    } else {
        None
    }
}

/// The notice that goes out `now`, and its words.
pub fn notice(owner: &Object, due: &Due, now: Timestamp) -> (Notice, String) {
    let until = due.at.max(whole_second(after(now, due.notice)));
    let message = format!(
        "{} expires under the policy {}, and will be deleted with all that it owns at {until:.0} or soon after. To have \
         it longer, run `tether extend {} 1d`.",
        owner.reference(),
        due.policy,
        owner.arguments()
    );
    (Notice { sent_at: now, deadline: due.at, until }, message)
}
