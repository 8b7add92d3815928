//! OpenShift templates, from a file to the objects that an instance creates.
//!
//! ```text
//! file ─ read ─▶ Template ─┬─ choose ─▶ values ─ process ─▶ objects
//!                          └─ NewInstance ─▶ a TemplateInstance and its Secret ─ ... ─▶ State
//! ```

mod expression;
mod legacy;
mod limits;
mod new_instance;
mod parameters;
mod process;
mod read;
mod redact;
mod state;
mod substitute;

use limits::MAX_VALUE_BYTES;
pub use limits::{MAX_INSTANCE_MEMORY, check_weight};
pub use new_instance::{NewInstance, ValuesSecret, values_in};
pub use parameters::{Values, check, check_for_instance, choose, repeated, unknown};
pub use process::{Lists, message, metadata_map, process};
pub use read::read;
pub use redact::redact;
pub use state::{FAILURE, READY, State};

use crate::document::{MAX_DEPTH, MAX_EXPANSION};

/// Why a template cannot be used. No message holds a parameter's value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("required parameters have no value: {}", .0.join(", "))]
    Missing(Vec<String>),
    #[error("the parameters expand the template past the limit of {} MiB", MAX_EXPANSION >> 20)]
    Expansion,
    #[error("the parameters expand the template past an instance's limit of {} MiB; split it", MAX_INSTANCE_MEMORY >> 20)]
    InstanceExpansion,
    #[error("the template's maps and lists pass an instance's limit of {} MiB in memory; split it", MAX_INSTANCE_MEMORY >> 20)]
    InstanceSize,
    #[error("the given and generated values pass an instance's limit of {} KiB; use shorter ones", MAX_VALUE_BYTES >> 10)]
    ValuesSize,
    #[error("the value of {0} nests the template deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep(String),
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
