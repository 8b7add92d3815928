//! Every rule of kube-tether that decides a deletion or a finding. There is no I/O, no clock and no async here: a rule
//! takes what is known and the time, and returns a decision or a question.
//!
//! A module imports only from the rows below its own, and from its right.
//!
//! ```text
//! the audit         findings
//! state machines    lifecycle
//! rules             preview  plan  other_tools
//! knowledge         facts  helm_release  graph  index
//! vocabulary        mark  api  model
//! ```

pub mod api;
pub mod facts;
pub mod findings;
pub mod graph;
pub mod helm_release;
pub mod index;
pub mod lifecycle;
pub mod mark;
pub mod model;
pub mod other_tools;
pub mod plan;
pub mod preview;
