//! The collector on a real control plane, beside kube-controller-manager's collector and a bare client.
//!
//!     cargo bench --bench collector [-- PART...]
//!
//! Each part starts control planes of its own. The run fails if a target is missed.

#![allow(clippy::unwrap_used)]

#[path = "../common/arena.rs"]
mod arena;
mod backlog;
#[path = "../common/mod.rs"]
mod common;
mod footprint;
mod neighbours;
mod profile;
#[path = "../common/program.rs"]
mod program;
mod reading;
mod speed;
#[path = "../../tests/cluster/support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    program::run_parts(&[
        ("first", speed::three_thousand),
        ("large", speed::ten_thousand),
        ("built-in", speed::beside_the_built_in),
        ("by-name", speed::by_name),
        ("requests", speed::requests),
        ("profile", profile::cpu),
        ("shipped", speed::as_shipped),
        ("small", speed::small_owners),
        ("owners", speed::many_owners),
        ("at-once", backlog::deleted_at_once),
        ("backlog", backlog::at_the_start),
        ("blocked", backlog::that_waits),
        ("owners-by-name", backlog::by_name),
        ("records", reading::beside_records),
        ("helm-objects", reading::beside_helm_objects),
        ("large-objects", reading::large_objects),
        ("neighbours", neighbours::during_a_cleanup),
        ("idle", footprint::idle),
        ("dependents", footprint::many_dependents),
        ("dependents-by-name", footprint::many_dependents_by_name),
        ("kinds", footprint::many_kinds),
    ])
}
