//! Helm 3.2 and later. A release is one Secret or ConfigMap per revision, in the release's namespace.

use std::sync::Arc;

use super::{Claim, Owner, Tool, ToolMark, flux, olm};
use crate::facts::{Facts, Filter, Found, Inventory, Key, List, Proof};
use crate::model::{GroupKind, Object, Writer};

const MANAGER: &str = "app.kubernetes.io/managed-by";
const NAME: &str = "meta.helm.sh/release-name";
const NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// Helm keeps its records in Secrets, unless it is told to use ConfigMaps.
pub const STORES: [&str; 2] = ["Secret", "ConfigMap"];
const RECORDS: &str = "owner=helm";

pub(super) const HELM: Tool = Tool {
    id: "helm",
    name: "Helm",
    keys: &[MANAGER, NAME, NAMESPACE],
    read,
    prove,
    is_a_manager,
    absence: "no release record",
    blind_spot: None,
};

fn read(object: &Object) -> Option<Claim> {
    let name = object.annotations.get(NAME)?;
    let namespace = object.annotations.get(NAMESPACE)?;
    if object.labels.get(MANAGER) != Some("Helm") || namespace.is_empty() {
        return None;
    }
    // These two run Helm and may keep its records elsewhere.
    let is_run_by_another = [&flux::HELM_RELEASE, &olm::OLM_V1].iter().any(|tool| (tool.read)(object).is_some());
    Owner::new("", "release", namespace, name).map(if is_run_by_another { Claim::Perhaps } else { Claim::Owned })
}

/// Programs that embed Helm write under their own names.
pub fn is_a_manager(writer: &Writer) -> bool {
    let manager = writer.manager.to_ascii_lowercase();
    !writer.is_kubectl() && (manager.contains("helm") || manager.starts_with("pulumi") || manager.starts_with("fleet"))
}

fn records_in(store: &str) -> List {
    List::new(GroupKind::new("", store), Filter::Selector(RECORDS), Key::Label("name"))
}

/// The label selector for the records of the release with this name, which must be a label's value.
pub fn selector_of(release: &str) -> String {
    format!("{RECORDS},name={release}")
}

/// The list that has `object`, if it is a release's record.
pub(super) fn list_with(object: &Object) -> Option<List> {
    let store = STORES.iter().find(|store| object.kind.id.is("", store))?;
    if object.labels.get("owner") == Some("helm") { Some(records_in(store)) } else { None }
}

pub fn is_release(mark: &ToolMark) -> bool {
    mark.keys() == HELM.keys
}

pub fn release_in_any_namespace(name: &str) -> Option<ToolMark> {
    ToolMark::new(&HELM, Owner::new("", "release", "", name)?, true)
}

fn revision(record: &Found) -> Option<u64> {
    record.object.labels.get("version")?.parse().ok()
}

/// Whether no later record of the same release is among `records`.
fn is_newest(record: &Found, records: &[Found]) -> bool {
    let Some(own) = revision(record) else { return true };
    !records.iter().any(|other| other.object.namespace == record.object.namespace && revision(other) > Some(own))
}

fn status(record: &Found) -> &str {
    record.object.labels.get("status").unwrap_or_default()
}

fn prove(release: &Owner, facts: &Facts) -> Proof {
    let [secrets, config_maps] = STORES.map(|store| {
        let records = facts.find(records_in(store), &release.name);
        // `helm uninstall --keep-history` leaves the records, the newest of them as uninstalled.
        records.proof(&release.namespace, |record| status(record) != "uninstalled" && is_newest(record, &records.found))
    });
    secrets.or(config_maps)
}

/// Whether there is any record of `release`, if only of its uninstall.
pub fn has_a_record(release: &Owner, facts: &Facts) -> bool {
    STORES.iter().any(|store| facts.find(records_in(store), &release.name).within(&release.namespace).next().is_some())
}

/// What the manifest and the hooks of `release` hold, if its newest revision is deployed.
pub fn inventory(release: &Owner, facts: &Facts) -> Option<Arc<Inventory>> {
    let stores = STORES.map(|store| facts.find(records_in(store), &release.name));
    let mut newest = Vec::new();
    for records in &stores {
        if records.completeness(&release.namespace) != Proof::Gone {
            return None;
        }
        newest.extend(records.within(&release.namespace).filter(|record| is_newest(record, &records.found)));
    }
    match newest[..] {
        [record] if status(record) == "deployed" => facts.manifest(&record.object).ok().cloned(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::{Holding, named, object};
    use crate::other_tools::marks;

    const MARK: [&str; 3] =
        ["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", "@meta.helm.sh/release-namespace=shop"];

    fn history(store: &str, statuses: &[(u32, &str)]) -> Holding {
        statuses.iter().fold(Holding::default(), |holding, (version, status)| {
            let labels = ["owner=helm", "name=web", &format!("version={version}"), &format!("status={status}")];
            holding.with(&format!("{store}/sh.helm.release.v1.web.v{version}"), &labels)
        })
    }

    #[test]
    fn only_the_whole_mark_names_a_release() {
        assert_eq!(named(&MARK), ["Helm release web in shop"]);
        assert!(named(&MARK[..1]).is_empty() && named(&MARK[..2]).is_empty() && named(&MARK[1..]).is_empty());
    }

    #[test]
    fn under_flux_and_olm_a_record_counts_but_its_absence_does_not() {
        let flux = ["helm.toolkit.fluxcd.io/name=web", "helm.toolkit.fluxcd.io/namespace=flux"];
        let olm = ["olm.operatorframework.io/owner-kind=ClusterExtension", "olm.operatorframework.io/owner-name=web"];
        for runner in [flux, olm] {
            let words = [&MARK[..], &runner].concat();
            let decisive = marks(&object("ConfigMap/ns/x", &words)).into_iter().map(|mark| mark.is_decisive);
            assert!(decisive.eq([false, true]));
            assert_eq!(history("Secret/shop", &[(1, "deployed")]).proves(&words), "Alive Unverified");
        }
    }

    #[test]
    fn a_release_lives_while_its_newest_record_is_not_uninstalled() {
        for status in ["deployed", "failed", "pending-install", "uninstalling"] {
            assert_eq!(history("Secret/shop", &[(7, status)]).proves(&MARK), "Alive");
        }
        assert_eq!(history("ConfigMap/shop", &[(9, "uninstalled"), (10, "deployed")]).proves(&MARK), "Alive");
        assert_eq!(history("Secret/shop", &[(9, "superseded"), (10, "uninstalled")]).proves(&MARK), "Gone");
        assert_eq!(history("Secret/other", &[(1, "deployed")]).proves(&MARK), "Gone");
    }

    #[test]
    fn a_store_that_cannot_be_read_may_hold_the_release() {
        assert_eq!(Holding::default().refusing("Secret").proves(&MARK), "Unverified");
        assert_eq!(history("ConfigMap/shop", &[(1, "deployed")]).refusing("Secret").proves(&MARK), "Alive");
    }
}
