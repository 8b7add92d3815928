//! The custom resources. Their doc comments are what `kubectl explain` prints.

mod blocker;
mod expiry;
mod history;
mod policy;
mod record;
mod safeguard;
mod template;
mod unknown_fields;

pub use blocker::*;
pub use expiry::*;
pub use history::*;
pub use policy::*;
pub use record::*;
pub use safeguard::*;
pub use template::*;
pub use unknown_fields::*;
