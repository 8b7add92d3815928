//! kube-tether is a Kubernetes garbage collector for what ownerReferences cannot own.
//!
//! This crate is the `tether` program. Its interface is the command line and the custom resources, not Rust.
//!
//! Imports point one way, and everything right of `cluster` is free of I/O, clocks and async:
//!
//! ```text
//! cli → operator → {controller, instance, broker} → collect → cluster → {index, plan, template, manifest, install, api} → model
//! ```

mod api;
mod audit;
mod broker;
mod cli;
mod cluster;
mod collect;
mod commands;
mod controller;
#[cfg(feature = "sandbox")]
mod demo;
mod doctor;
mod index;
mod install;
mod instance;
mod lifecycle;
mod manifest;
mod model;
mod operator;
mod plan;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;
mod template;
mod tools;

/// For `benches/` alone. Like `sandbox`, it is no interface, and changes without notice.
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod internals {
    pub use crate::index::{Feed, Index};
    pub use crate::model::marks::{KEEP_MARKS, Value as MarkValue};
    pub use crate::model::{Kind, Object, OwnerLink};
    pub use crate::plan::{Plan, Policies, Protection, Rules};
}

/// Runs `tether` with the arguments of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
