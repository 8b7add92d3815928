//! Searches the cluster for the owners that objects name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use super::scan::OnProgress;
use super::{Reader, Scan};
use crate::api::Record;
use crate::cluster::{Failure, record_kind};
use crate::model::{GroupKind, Kind, Object, OwnerLink, Uid, names};
use crate::plan::{Case, OwnerStatus, Rules, Suspect, suspects};

/// With more owners of one kind than this, one list of the kind is cheaper than a read of each.
const READS_PER_KIND: usize = 20;
const READS_AT_ONCE: usize = 16;

pub struct Inquiry<'a> {
    /// The labels to look for. Without any: the policies', kube-tether's and OpenShift's.
    pub labels: &'a [String],
    /// The kinds in which an owner without a record can be. Without any: all.
    pub owner_kinds: &'a [Arc<Kind>],
    pub grace: Duration,
    pub reach: Reach,
    pub progress: OnProgress<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Only labelled objects, and the owners that have a record.
    Recorded,
    /// Also searches for the owners that have none.
    Labelled,
    /// Every object, for ownerReferences and stuck owners too.
    Everything,
}

/// What has become of the owners that the objects of a scan name.
pub struct Owners {
    /// For each owner that was not found alive, and each live one that something names without being its dependent.
    pub cases: Vec<Case>,
    pub alive: BTreeSet<Uid>,
    pub named: BTreeSet<Uid>,
    pub records: HashMap<Uid, Record>,
    /// Why an owner without a record may exist although it was not found. `None` if complete lists lack all of them.
    pub doubt: Option<String>,
}

impl Reader {
    pub async fn find_cases(&self, scan: &mut Scan, links: &[OwnerLink], inquiry: &Inquiry<'_>) -> Owners {
        // After the objects, so that the owner of each of them has had its chance of a record.
        let records = self.all_records().await.unwrap_or_else(|failure| {
            scan.unreadable.insert(record_kind().id.to_string(), failure.to_string());
            HashMap::new()
        });

        let all: Vec<&Record> = records.values().collect();
        let mut suspects = suspects(&scan.objects, links, &all, &[]);
        let has_a_given_label = |(_, label): &(Uid, String)| inquiry.labels.contains(label);
        suspects.retain(|suspect| inquiry.labels.is_empty() || suspect.uid.as_ref().is_some_and(has_a_given_label));
        let uids: BTreeSet<Uid> = suspects.iter().filter_map(|suspect| Some(suspect.uid.clone()?.0)).collect();
        let missing = uids.iter().filter(|uid| scan.namespace_of(uid).is_none()).cloned().collect();
        let (owners, doubt) = self.find_owners(missing, &records, inquiry).await;
        let alive: BTreeSet<Uid> = uids.iter().filter(|uid| !owners.contains_key(*uid)).cloned().collect();

        // A cleanup finds other owners by their record or their policy, and these may have neither.
        let may_live =
            |uid: &&Uid| owners.get(*uid).is_none_or(|owner| *owner == OwnerStatus::Unrecorded && doubt.is_some());
        for uid in uids.iter().filter(may_live).filter(|uid| !records.contains_key(*uid)) {
            self.presumed_live.insert(uid.clone());
        }

        let policies = self.policies();
        let names: Vec<_> =
            suspects.iter().filter(|suspect| suspect.uid.is_none()).flat_map(|suspect| &suspect.name).collect();
        let named = self.locate_names(&names).await;
        let mut located = Vec::new();
        for suspect in suspects {
            let owner = match (&suspect.uid, suspect.record) {
                (None, _) => suspect.name.as_ref().and_then(|name| named.get(&name.reference())).cloned(),
                (Some((uid, _)), _) if owners.contains_key(uid) => owners.get(uid).cloned(),
                (_, Some(record)) if suspect.matters_alive(&policies) => Some(self.locate(record).await),
                _ => None,
            };
            located.extend(owner.map(|owner| (suspect, owner)));
        }
        let cases = self.open_cases(located, inquiry.grace, |rules, _| rules.respecting(links)).await;
        Owners { cases, alive, named: uids, records, doubt }
    }

    /// A case for each suspect, given what became of its owner. `adjust` gets each one's rules before they are used.
    pub async fn open_cases(
        &self,
        located: Vec<(Suspect<'_>, OwnerStatus)>,
        grace: Duration,
        adjust: impl Fn(Rules, Option<&Record>) -> Rules,
    ) -> Vec<Case> {
        let policies = self.policies();
        let protection = self.protection();
        let now = self.cluster.now();
        let mut ruled = Vec::new();
        for (suspect, owner) in located {
            let rules = suspect.rules(&owner, (grace, now), &policies, &protection);
            ruled.extend(rules.map(|rules| (adjust(rules, suspect.record), suspect, owner)));
        }
        let inputs: Vec<_> = ruled.iter().map(|(rules, suspect, _)| (rules, &suspect.objects[..])).collect();
        let plans = self.plans(&inputs).await;
        let case = |((rules, suspect, owner), plan): ((_, Suspect, _), _)| Case {
            rules,
            record: suspect.record.cloned(),
            owner,
            plan,
        };
        ruled.into_iter().zip(plans).map(case).collect()
    }

    /// The labels that are `given`, or else those of all policies and OpenShift's. The links by name always come too:
    /// a cleanup deletes by them, so its plan must show what they find.
    pub fn links_to_search(&self, given: &[String]) -> Vec<OwnerLink> {
        let by_name =
            self.policies().links().into_iter().map(|(link, _)| link).filter(|link| link.uid_label().is_none());
        self.labels_to_search(given).into_iter().map(OwnerLink::Uid).chain(by_name).collect()
    }

    /// The same, and the links in records. The policy of an owner may have been deleted with it.
    pub async fn links_with_recorded(&self, given: &[String]) -> Vec<OwnerLink> {
        let mut links = self.links_to_search(given);
        if self.catalog().get(&record_kind().id).is_none() {
            return links;
        }
        let add = |record: Record| {
            for link in record.links() {
                if !links.contains(&link) && (given.is_empty() || link.uid_label().is_none()) {
                    links.push(link);
                }
            }
        };
        // `find_cases` reads the records again, and reports it if they cannot be read.
        drop(self.cluster.list(&record_kind(), "", None, add).await);
        links
    }

    fn labels_to_search(&self, given: &[String]) -> BTreeSet<String> {
        if !given.is_empty() {
            return given.iter().cloned().collect();
        }
        let known = self.policies().sound.iter().map(|policy| policy.label.clone()).collect::<Vec<_>>().into_iter();
        known.chain([names::OPENSHIFT_OWNER_LABEL.to_owned()]).collect()
    }

    /// Every record, by its owner's UID. There are none where kube-tether is not installed.
    pub async fn all_records(&self) -> Result<HashMap<Uid, Record>, Failure> {
        if self.catalog().get(&record_kind().id).is_none() {
            return Ok(HashMap::new());
        }
        let records: Vec<Record> = self.cluster.list_all(&record_kind()).await?;
        Ok(records.into_iter().map(|record| (record.owner_uid.clone(), record)).collect())
    }

    /// What became of those of `uids` that are not alive, and the doubt about the unrecorded ones.
    async fn find_owners(
        &self,
        uids: Vec<Uid>,
        records: &HashMap<Uid, Record>,
        inquiry: &Inquiry<'_>,
    ) -> (HashMap<Uid, OwnerStatus>, Option<String>) {
        // An owner may be newer than the first list of its kind, or than discovery, so only what begins now can show that
        // it is gone.
        let searches = inquiry.reach != Reach::Recorded
            && uids.iter().any(|uid| !records.get(uid).is_some_and(Record::is_evidence));
        let undiscovered = if searches { self.rediscover().await.err() } else { None };
        let catalog = self.catalog();
        let mut per_kind: HashMap<GroupKind, usize> = HashMap::new();
        uids.iter()
            .filter_map(|uid| records.get(uid))
            .for_each(|record| *per_kind.entry(record.owner.id()).or_default() += 1);
        let crowded =
            per_kind.iter().filter(|(_, count)| **count > READS_PER_KIND && inquiry.reach != Reach::Everything);
        let mut kinds: Vec<Arc<Kind>> = crowded.filter_map(|(id, _)| catalog.get(id)).cloned().collect();

        // Excluding a kind says that it holds no dependents; it may still hold the owner.
        let everywhere = crate::model::Exclusions::default();
        let places =
            if inquiry.owner_kinds.is_empty() { everywhere.scope(&catalog) } else { inquiry.owner_kinds.to_vec() };
        if searches {
            kinds.retain(|kind| !places.contains(kind));
            kinds.extend(places);
        }
        let mut second = self.scan(&kinds, &[None], &|_| false, inquiry.progress).await;
        if inquiry.owner_kinds.is_empty() {
            second.note_hidden(everywhere.hidden(&catalog));
        }
        let doubt = match second.unreadable.keys().next() {
            _ if !searches => Some("it was not searched for".to_owned()),
            Some(kind) => Some(format!("it may be a {kind}, which cannot be read")),
            None => undiscovered.map(|failure| format!("the kinds cannot be discovered: {failure}")),
        };

        let mut reads = Vec::new();
        for uid in uids.into_iter().filter(|uid| second.namespace_of(uid).is_none()) {
            reads.push(async move {
                match records.get(&uid) {
                    Some(record) => (uid, self.locate(record).await),
                    None => (uid, OwnerStatus::Unrecorded),
                }
            });
        }
        let mut owners: HashMap<_, _> = futures::stream::iter(reads).buffer_unordered(READS_AT_ONCE).collect().await;
        owners.retain(|_, owner| !matches!(owner, OwnerStatus::Alive(_)));
        (owners, doubt)
    }

    /// The objects that `wanted` picks, of all kinds that are not excluded and of those in `also`, and what could not be
    /// read.
    pub async fn find_everywhere(
        &self,
        also: &BTreeSet<GroupKind>,
        wanted: &(dyn Fn(&Object) -> bool + Sync),
    ) -> (Vec<Arc<Object>>, BTreeMap<String, String>) {
        let catalog = self.catalog();
        let mut kinds = self.scope();
        kinds.retain(|kind| !also.contains(&kind.id));
        kinds.extend(also.iter().filter_map(|id| catalog.get(id)).cloned());
        let mut scan = self.scan(&kinds, &[None], wanted, &|_, _| {}).await;
        scan.note_hidden(also.iter().filter(|id| catalog.hides(id)).map(ToString::to_string).collect());
        (scan.objects, scan.unreadable)
    }

    /// What carries `uid`, by label, and what could not be read. `labels` are as in an [`Inquiry`].
    pub async fn find_labelled(
        &self,
        labels: &[String],
        uid: &str,
    ) -> (Vec<(String, Vec<Arc<Object>>)>, BTreeMap<String, String>) {
        let labels = self.labels_to_search(labels);
        let selectors: Vec<String> = labels.iter().map(|label| format!("{label}={uid}")).collect();
        let selectors: Vec<Option<&str>> = selectors.iter().map(|selector| Some(selector.as_str())).collect();
        let scan = self.scan_scope(&selectors, &|_| true, &|_, _| {}).await;
        let carrying =
            |label: &str| scan.objects.iter().filter(|object| object.owner(label) == Some(uid)).cloned().collect();
        (labels.into_iter().map(|label| (label.clone(), carrying(&label))).collect(), scan.unreadable)
    }

    pub async fn scan_scope(
        &self,
        selectors: &[Option<&str>],
        wanted: &(dyn Fn(&Object) -> bool + Sync),
        progress: OnProgress<'_>,
    ) -> Scan {
        let mut scan = self.scan(&self.scope(), selectors, wanted, progress).await;
        scan.note_hidden(self.exclusions().hidden(&self.catalog()));
        scan
    }
}
