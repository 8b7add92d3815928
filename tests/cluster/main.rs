//! Behaviour on a real control plane, one file for each. `support` has the tour of the harness.

#![allow(clippy::unwrap_used)]

mod support;

mod the_sandbox;
