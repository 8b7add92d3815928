//! kube-tether beside the real thing: a node, Argo CD, and an operator on kopf. Plain `cargo test` leaves these out.
//!
//! ```sh
//! cargo test --test real              # as root; CONTRIBUTING.md has the variables
//! cargo test --test real argo_cd      # this and `kopf` need only the right to create a user namespace
//! ```

#![allow(clippy::unwrap_used)]

mod argo_cd;
mod isolation;
mod kopf;
mod node;
#[path = "../cluster/support/mod.rs"]
mod support;
mod tools;

/// The root of the repository.
const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
