//! One file for each finding about a single object. To add one, write its file and list it here.

pub(super) mod abandoned;
mod certificate_secret;
mod dead_binding;
mod dead_route;
mod dead_service;
mod dead_target;
mod dead_volume;
pub(super) mod dropped;
pub(super) mod helm_hook;
mod let_go;
mod lost_namespace;
mod statefulset_claim;

use super::{Check, Source};
use crate::other_tools::TOOLS;

/// Of two findings of one class for the same object, the earlier in this list is reported.
pub(super) const CHECKS: &[&Check] = &[
    &abandoned::CHECK,
    &dropped::CHECK,
    &lost_namespace::CHECK,
    &dead_service::WEBHOOKS,
    &dead_service::API_SERVICE,
    &dead_service::CONVERSION,
    &dead_binding::CHECK,
    &dead_route::CHECK,
    &dead_target::CHECK,
    &dead_volume::VOLUME,
    &dead_volume::ATTACHMENT,
    &let_go::CHECK,
    &helm_hook::CHECK,
    &statefulset_claim::CHECK,
    &certificate_secret::CHECK,
];

/// The ID of every [`Source`] that a finding can have.
pub fn tool_ids() -> Vec<&'static str> {
    let others = [certificate_secret::CERT_MANAGER, Source::TETHER, Source::KUBERNETES];
    let mut ids: Vec<&str> = TOOLS.iter().map(|tool| tool.id).chain(others.map(|source| source.id)).collect();
    ids.dedup();
    ids
}
