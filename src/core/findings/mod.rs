//! What an audit finds. Every finding is a proof that an owner, or something that an object refers to, does not exist.
//!
//! ```text
//! scan ─ Survey ─ suspects ─ second look ─ checks ─┬─ Finding
//!                     cases, owner_references ─────┤
//!                              blocked, stuck ─────┘
//! ```
//!
//! A finding about one object is a [`Check`], in a file of its own under `checks/`. The same check runs again before a
//! sweep deletes the object.

mod along;
pub mod blocked;
pub mod cases;
mod check;
mod checks;
mod dead;
mod finding;
#[cfg(test)]
mod fixtures;
mod group;
mod judge;
pub mod owner_references;
mod owners;
mod remedy;
pub mod review;
pub mod running;
pub mod stuck;
mod survey;

pub use along::Children;
pub use check::{Body, Candidates, Check, Context, Subject, fields_of};
pub use checks::tool_ids;
pub use dead::Dead;
pub use finding::{Finding, Owner, Reason, Source};
pub use group::Group;
pub use judge::conclude;
pub use remedy::{Refusal, Remedy, may_hold_data};
pub use survey::{Survey, Suspects, Wanted};

pub use crate::plan::Class;
