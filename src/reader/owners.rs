//! Live reads of owners. No cache ever proves that an owner is gone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Reader;
use crate::api::{OwnerName, Record};
use crate::cluster::{Failure, record_kind};
use crate::model::{Kind, Object, OwnerLink, Uid};
use crate::plan::{Ancestry, Link, OwnerStatus};

impl Reader {
    /// What has become of the owner that `record` names.
    pub async fn locate(&self, record: &Record) -> OwnerStatus {
        let owner = &record.owner;
        if !record.is_understood {
            return OwnerStatus::Unreadable("its record was written by a later release of kube-tether".into());
        }
        let why = match self.catalog().get(&owner.id()) {
            Some(kind) => match self.cluster.get::<Object>(kind, &owner.namespace, &owner.name).await {
                Ok(namesake) => return OwnerStatus::of(&record.owner_uid, namesake.map(Arc::new)),
                Err(failure @ Failure::NotServed(_)) => failure.to_string(),
                Err(failure) => return OwnerStatus::Unreadable(failure.to_string()),
            },
            None => format!("the kind {} is not served", owner.id()),
        };
        let mut is_crd_gone = false;
        if let Some(crd) = &record.status.owner_crd {
            is_crd_gone = self.cluster.get::<Object>(&Kind::crd().into(), "", crd).await == Ok(None);
        }
        OwnerStatus::of_unserved(why, is_crd_gone)
    }

    /// What has each of these names, of which no record knows. It takes one list for each kind.
    pub async fn locate_names(&self, names: &[&OwnerName]) -> HashMap<String, OwnerStatus> {
        let catalog = self.catalog();
        let mut found = HashMap::new();
        for id in names.iter().map(|name| name.id()).collect::<BTreeSet<_>>() {
            let wanted: HashSet<String> =
                names.iter().filter(|name| name.id() == id).map(|name| name.reference()).collect();
            let pick = |object: Object| if wanted.contains(&object.reference()) { vec![object] } else { Vec::new() };
            let listed = match catalog.get(&id) {
                Some(kind) => self.list_kind(kind, pick).await.map_err(|trouble| trouble.failure.to_string()),
                None => Err(format!("the kind {id} is not served")),
            };
            let others = listed.as_ref().map_or_else(|why| OwnerStatus::Unreadable(why.clone()), |_| OwnerStatus::Gone);
            found.extend(wanted.into_iter().map(|name| (name, others.clone())));
            found.extend(
                listed.into_iter().flatten().map(|object| (object.reference(), OwnerStatus::Alive(object.into()))),
            );
        }
        found
    }

    /// How many owners the CRD of this name had when it was deleted, by their records. None, unless it is terminating.
    pub(super) async fn owners_at_deletion(&self, name: &str) -> Result<usize, Failure> {
        let Some(crd) = self.cluster.get::<Object>(&Kind::crd().into(), "", name).await? else { return Ok(0) };
        let Some(deleted) = crd.deleted else { return Ok(0) };
        // It is counted once, because the records of the first owners may expire before the last one is done.
        let count = self.owner_counts.entry(crd.uid).or_default().clone();
        let list = async || {
            let mut owners = 0;
            let add = |record: Record| owners += usize::from(record.was_alive_at(name, deleted));
            self.cluster.list(&record_kind(), "", None, add).await.map(|_| owners)
        };
        count.get_or_try_init(list).await.copied()
    }

    /// The UIDs of `owner` and of all that cannot go before it.
    pub async fn above(&self, owner: &Object) -> Result<HashSet<Uid>, Failure> {
        let Some(owner) = self.cluster.refresh(owner).await? else { return Ok(HashSet::new()) };
        let policies = self.policies();
        let protection = self.protection();
        let mut walk = Ancestry::of(owner.into(), &policies, &protection);
        while let Some((from, link)) = walk.next_link() {
            match self.follow(&link).await {
                Ok(Some(to)) => walk.reach(&from, &link, to),
                // What may not be read was not deleted by this collector either.
                Ok(None) | Err(Failure::Forbidden(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(walk.above)
    }

    async fn follow(&self, link: &Link) -> Result<Option<Arc<Object>>, Failure> {
        let (id, namespace, name) = match link {
            Link::Parent(parent) => (parent.name.kind.clone(), parent.name.namespace.clone(), parent.name.name.clone()),
            Link::Owner(OwnerLink::Name(kind, _), reference) => {
                let OwnerName { namespace, name, .. } = OwnerName::parse(kind, reference);
                (kind.clone(), namespace, name)
            }
            Link::Owner(OwnerLink::Uid(_), uid) => {
                let Some(record) = self.cluster.record(uid).await? else { return Ok(None) };
                return Ok(if let OwnerStatus::Alive(owner) = self.locate(&record).await { Some(owner) } else { None });
            }
        };
        match self.catalog().get(&id).filter(|kind| !kind.namespaced || !namespace.is_empty()) {
            Some(kind) => Ok(self.cluster.get(kind, &namespace, &name).await?.map(Arc::new)),
            None => Ok(None),
        }
    }
}
