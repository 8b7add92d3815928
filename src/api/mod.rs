//! The custom resources. Their doc comments are what `kubectl explain` prints.

mod policy;
mod record;

pub use policy::*;
pub use record::*;
