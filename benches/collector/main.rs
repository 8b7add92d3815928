//! The collector on a real control plane, beside kube-controller-manager's collector and a bare client.
//!
//!     cargo bench --bench collector [-- PART...]
//!
//! Each part starts control planes of its own. The run fails if a target is missed.

#![allow(clippy::unwrap_used)]

mod chart;
#[path = "../common/mod.rs"]
mod common;
mod contenders;
mod footprint;
mod neighbours;
mod profile;
mod speed;
#[path = "../../tests/cluster/support/mod.rs"]
mod support;

use common::Figures;

type Part = fn(&mut Figures);

const PARTS: [(&str, Part); 10] = [
    ("first", speed::three_thousand),
    ("large", speed::ten_thousand),
    ("profile", profile::cpu),
    ("shipped", speed::as_shipped),
    ("small", speed::small_owners),
    ("owners", speed::many_owners),
    ("neighbours", neighbours::during_a_cleanup),
    ("idle", footprint::idle),
    ("dependents", footprint::many_dependents),
    ("kinds", footprint::many_kinds),
];

fn main() -> std::process::ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut figures = Figures::default();
    for (name, part) in PARTS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        println!("{name}");
        part(&mut figures);
    }
    figures.exit_code()
}
