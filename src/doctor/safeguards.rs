//! Whether each Safeguard does what it seems to.

use super::{Doctor, Verdict};
use crate::api::{Safeguard, check_namespace_glob};
use crate::cluster::safeguard_kind;
use crate::model::Exclusions;

impl Doctor<'_> {
    pub(super) async fn safeguards(&mut self) {
        // That they cannot be read has been reported.
        let Ok(safeguards) = self.collector.cluster.list_all::<Safeguard>(&safeguard_kind()).await else { return };
        let catalog = self.collector.catalog();
        for Safeguard { metadata, spec } in safeguards {
            let name = metadata.name.unwrap_or_default();
            for field in &spec.unknown_fields {
                let text = format!("{name}: the field {field} is unknown, and protects nothing; correct or remove it");
                self.note(Verdict::Problem, "safeguard", text);
            }
            for glob in &spec.protect_namespaces {
                if let Err(why) = check_namespace_glob(glob) {
                    self.note(Verdict::Problem, "safeguard", format!("{name}: protectNamespaces has {glob:?}: {why}"));
                }
            }
            // The kind's CRD may be yet to come.
            for typo in Exclusions(spec.exclude_kinds).typos(&catalog) {
                self.note(Verdict::Warning, "safeguard", format!("{name}: excludeKinds: {typo}"));
            }
        }
    }
}
