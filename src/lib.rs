//! kube-tether is a Kubernetes garbage collector for what ownerReferences cannot own.
//!
//! This crate is the `tether` program. With `default-features = false` it is a small library for operators instead: the
//! types of the custom resources, and [`mark()`], which makes an object a dependent. `docs/operators.md` has an example.
//!
//! # The modules
//!
//! A module imports only from the rows below its own, and from its right.
//!
//! ```text
//! parse, print and ask    cli  demo  sandbox
//! the commands            commands  audit  doctor
//! the services            controller  instance  broker  service
//! requests                collect  reader  cluster
//! files, without I/O      install  template  document
//! the rules               the crate kube-tether-core, in src/core
//! ```

use kube_tether_core::{api, model};
#[cfg(feature = "cli")]
use kube_tether_core::{facts, findings, graph, helm_release, index, lifecycle, other_tools, plan, preview};

#[cfg(feature = "cli")]
mod audit;
#[cfg(feature = "cli")]
mod broker;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod cluster;
#[cfg(feature = "cli")]
mod collect;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod controller;
#[cfg(feature = "cli")]
mod doctor;
#[cfg(feature = "cli")]
mod document;
#[cfg(feature = "cli")]
mod install;
#[cfg(feature = "cli")]
mod instance;
#[cfg(feature = "cli")]
mod reader;
#[cfg(feature = "cli")]
mod service;
#[cfg(feature = "cli")]
mod template;

#[cfg(feature = "sandbox")]
mod demo;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;

pub use kube_tether_core::mark::{MarkError, mark, mark_with};

/// The custom resources of `kube-tether.dev/v1alpha1`, and the types of their fields.
pub mod v1alpha1 {
    pub use crate::api::{
        AppliedPolicy, Blocker, Child, CleanupPolicy, CleanupPolicySpec, CleanupPolicyStatus, CreatedObject,
        DependentKind, Held, History, Left, Match, Mode, OwnerKind, OwnerName, Parameter, Phase, Reason, ReleasedBy,
        Requester, Safeguard, SafeguardSpec, SecretName, SeenKind, Start, Template, TemplateInstance,
        TemplateInstanceSpec, TemplateInstanceStatus, Tether, TetherSpec, TetherStatus, Waiting,
    };
    pub use crate::model::{NameMapping, Operator, Requirement, Selector, Source};
}

/// For the benchmarks and the simulation alone. Like `sandbox`, it is no interface, and changes without notice.
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod internals {
    pub use crate::cli::in_process::{Outcome, tether};
    pub use crate::cluster::Server;
    pub use crate::index::{Feed, Index};
    pub use crate::model::marks::{KEEP_MARKS, Value as MarkValue};
    pub use crate::model::{Kind, Object, OwnerLink};
    pub use crate::plan::{Plan, Policies, Protection, Rules};
}

/// Runs `tether` with the arguments of this process.
#[cfg(feature = "cli")]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
