//! OpenShift templates, from a file to the objects that an instance creates.
//!
//! ```text
//! file ─ read ─▶ Template ─┬─ choose ─▶ values ─ process ─▶ objects
//!                          └─ Order ─▶ a TemplateInstance and its Secret ─ ... ─▶ State
//! ```

mod expression;
mod legacy;
mod order;
mod parameters;
mod process;
mod read;
mod redact;
mod state;
mod substitute;

pub use order::{Order, Sealed, values_in};
pub use parameters::{Values, check, choose, unknown};
pub use process::{Lists, message, metadata_map, process};
pub use read::read;
pub use redact::redact;
pub use state::{FAILURE, READY, State};

use crate::manifest::{MAX_DEPTH, MAX_EXPANSION};

/// One controller holds the objects of every tenant's instances in its memory.
const MAX_INSTANCE_EXPANSION: usize = 16 << 20;

/// Why a template cannot be used. No message holds a parameter's value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("required parameters have no value: {}", .0.join(", "))]
    Missing(Vec<String>),
    #[error("the parameters expand the template past the limit of {} MiB", MAX_EXPANSION >> 20)]
    Expansion,
    #[error("the parameters expand the template past an instance's limit of {} MiB; split it", MAX_INSTANCE_EXPANSION >> 20)]
    InstanceExpansion,
    #[error("the value of {0} nests the template deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep(String),
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
