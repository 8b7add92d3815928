//! The custom resources. Their doc comments are what `kubectl explain` prints.

mod blocker;
mod history;
mod policy;
mod record;
mod safeguard;
mod template;

pub use blocker::*;
pub use history::*;
pub use policy::*;
pub use record::*;
pub use safeguard::*;
pub use template::*;
