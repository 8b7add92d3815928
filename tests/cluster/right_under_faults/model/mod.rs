//! The judge. It knows the rules from the design and the facts from the history, and shares no code with the product.
//!
//! Where the design leaves a choice, so does the model: an object must go, must stay, or may do either.

mod containers;
mod policies;
mod progress;
mod rules;
mod safety;
mod story;

pub use policies::{POLICIES, PREVIEW, PROJECT, REPLICA, TEAM, TENANT, policy_of};
pub use progress::{unexplained, unfinished};
pub use rules::{KEEP_MARKS, LOCKED, ORPHAN_GRACE, RESTORE};
pub use safety::judge;
pub use story::{Story, Version, revision};
