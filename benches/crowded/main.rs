//! The collector on a cluster with hundreds of kinds, thousands of owners and other people's traffic.
//!
//!     cargo bench --bench crowded [-- PART...]
//!
//! Each part starts control planes of its own. The run fails if a target is missed.

#![allow(clippy::unwrap_used)]

mod admission;
#[path = "../common/arena.rs"]
mod arena;
#[path = "../common/mod.rs"]
mod common;
mod deadlines;
mod latency;
#[path = "../common/program.rs"]
mod program;
mod sockets;
#[path = "../../tests/cluster/support/mod.rs"]
mod support;
mod waiting;

fn main() -> std::process::ExitCode {
    program::run_parts(&[
        ("all-kinds", latency::beside_many_kinds),
        ("few-kinds", latency::with_spec_kinds),
        ("busy", latency::beside_many_owners),
        ("sockets", sockets::at_the_peak),
        ("waiting", waiting::requests),
        ("deadlines", deadlines::requests),
        ("admission", admission::unrelated_writes),
    ])
}
