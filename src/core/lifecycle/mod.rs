//! An owner's life, as two state machines without I/O. Each takes what is known and the time, and says what to do next.
//!
//! [`next`] gives the [`Command`] for one owner, and [`State`] is where that owner stands:
//!
//! ```text
//!             deleted          may start            verified
//!    Alive ───────────► Waiting ─────────► Collecting ───────► Collected
//!      │                   ▲    paused, or    │   ▲
//!      │                   └─ policy changed ─┘   │ swept
//!      ├── gone without a cleanup ───────────► Vanished
//!      └── no policy, or `tether release`, from any state ───► Released
//! ```
//!
//! While it is `Collecting`, a [`cleanup::Cleanup`] says what to list, delete and wait for.

pub mod cleanup;
mod describe;
pub mod expiry;
mod owner;
mod progress;
mod state;

pub use describe::{Census, describe, has_lost_its_marks};
pub use owner::{Command, Departure, Situation, at_departure, next};
pub use progress::Progress;
pub use state::{State, Wait};
