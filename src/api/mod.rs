//! The custom resources. Their doc comments are what `kubectl explain` prints.

mod policy;
mod record;
mod template;

pub use policy::*;
pub use record::*;
pub use template::*;
