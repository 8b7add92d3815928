//! Helm 3.2 and later. A release is one Secret or ConfigMap per revision, in the release's namespace.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::facts::{Answer, Matches, Question};

use super::{Claim, Owner, Tool, ToolMark, flux, olm};
use crate::facts::Key;
use crate::facts::{Facts, Filter, Found, List, Proof};
use crate::model::{Catalog, GroupKind, Object, Writer};

const MANAGER: &str = "app.kubernetes.io/managed-by";
const NAME: &str = "meta.helm.sh/release-name";
const NAMESPACE: &str = "meta.helm.sh/release-namespace";
const STORES: [&str; 2] = ["Secret", "ConfigMap"];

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
pub(super) fn is_a_manager(writer: &Writer) -> bool {
    let manager = writer.manager.to_ascii_lowercase();
    !writer.is_kubectl() && (manager.contains("helm") || manager.starts_with("pulumi") || manager.starts_with("fleet"))
}

fn records_in(store: &str) -> List {
    List::new(GroupKind::new("", store), Filter::Selector("owner=helm"), Key::Label("name"))
}

fn prove(release: &Owner, facts: &Facts) -> Proof {
    let [secrets, config_maps] = STORES.map(|store| {
        let records = facts.find(records_in(store), &release.name);
        let revision = |record: &Found| record.object.labels.get("version").and_then(|v| v.parse::<u64>().ok());
        let newest = records.within(&release.namespace).map(revision).max().flatten();
        // `helm uninstall --keep-history` leaves the records, the newest of them as uninstalled.
        records.proof(&release.namespace, |record| {
            revision(record).is_none_or(|n| Some(n) == newest)
                && record.object.labels.get("status") != Some("uninstalled")
        })
    });
    secrets.or(config_maps)
}

/// The release records that a scan has met. They spare a second list of every Secret and ConfigMap if all releases live.
#[derive(Default)]
pub struct MetRecords(Vec<Found>);

impl MetRecords {
    pub fn see(&mut self, object: &Object) {
        if object.labels.get("owner") == Some("helm") && STORES.iter().any(|store| object.kind.id.is("", store)) {
            self.0.push(Found { object: object.clone(), body: Value::Null });
        }
    }

    /// Those of `marks` whose release lived at the time. The others need a new list: an install may have been under way.
    pub fn alive<'a>(self, marks: impl Iterator<Item = &'a ToolMark>, catalog: Arc<Catalog>) -> HashSet<&'a ToolMark> {
        let mut by_question: HashMap<Question, Vec<Found>> = HashMap::new();
        for record in self.0 {
            let list = records_in(&record.object.kind.id.kind);
            for name in list.keys_of(&record) {
                by_question.entry(Question::Listed(list.clone(), name)).or_default().push(record.clone());
            }
        }
        let mut facts = Facts::default();
        facts.learn([(Question::Catalog, Answer::Catalog(catalog))]);
        facts.learn(
            by_question
                .into_iter()
                .map(|(question, found)| (question, Answer::Matches(Matches::new(found.into(), None)))),
        );
        marks.filter(|mark| mark.prove(&facts) == Proof::Alive).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::MetRecords;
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
    fn a_scan_vouches_only_for_a_release_whose_newest_record_it_met_alive() {
        let marks = marks(&object("ConfigMap/ns/x", &MARK));
        let vouches = |records: &[(&str, &str)]| {
            let mut met = MetRecords::default();
            for (named, labels) in records {
                met.see(&object(named, &labels.split(' ').collect::<Vec<_>>()));
            }
            met.alive(
                marks.iter(),
                Holding::default().settle(|facts| facts.catalog().ok().cloned().unwrap_or_default().into()),
            )
            .contains(&marks[0])
        };
        let live = "owner=helm name=web version=1 status=deployed";
        assert!(vouches(&[("Secret/shop/a", live)]) && vouches(&[("ConfigMap/shop/a", live)]));
        assert!(!vouches(&[]) && !vouches(&[("Secret/other/a", live)]) && !vouches(&[("Service/shop/a", live)]));
        assert!(!vouches(&[("Secret/shop/a", "owner=me name=web version=1 status=deployed")]));
        let kept_history = ("Secret/shop/b", "owner=helm name=web version=2 status=uninstalled");
        assert!(!vouches(&[("Secret/shop/a", live), kept_history]));
    }

    #[test]
    fn a_store_that_cannot_be_read_may_hold_the_release() {
        assert_eq!(Holding::default().refusing("Secret").proves(&MARK), "Unverified");
        assert_eq!(history("ConfigMap/shop", &[(1, "deployed")]).refusing("Secret").proves(&MARK), "Alive");
    }
}
