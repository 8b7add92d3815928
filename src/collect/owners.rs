//! Live reads of owners. No cache ever proves that an owner is gone.

use std::collections::HashSet;
use std::sync::Arc;

use super::Collector;
use crate::api::{Phase, Record};
use crate::cluster::Failure;
use crate::model::{GroupKind, Kind, Object, Uid};
use crate::plan::{Ancestry, Link, OwnerStatus, Role, Rules, Standing, Standings};

impl Collector {
    /// What has become of the owner that `record` names.
    pub async fn locate(&self, record: &Record) -> OwnerStatus {
        let owner = &record.owner;
        let why = match self.catalog().get(&owner.id()) {
            Some(kind) => match self.cluster.get::<Object>(kind, &owner.namespace, &owner.name).await {
                Ok(Some(now)) if now.uid == record.owner_uid => return OwnerStatus::Alive(now.into()),
                Ok(Some(now)) => return OwnerStatus::Replaced(now.into()),
                Ok(None) => return OwnerStatus::Gone,
                Err(failure @ Failure::NotServed(_)) => failure.to_string(),
                Err(failure) => return OwnerStatus::Unreadable(failure.to_string()),
            },
            None => format!("the kind {} is not served", owner.id()),
        };
        match &record.status.owner_crd {
            Some(crd) if self.cluster.get::<Object>(&Kind::crd().into(), "", crd).await == Ok(None) => {
                OwnerStatus::Gone
            }
            _ => OwnerStatus::Unreadable(why),
        }
    }

    /// Adds to `standings` the other owners that `objects` name, unless they are known or cannot matter.
    pub async fn look_up_other_owners(&self, rules: &Rules, objects: &[Arc<Object>], standings: &mut Standings) {
        let mut wanted: HashSet<(&str, &str)> = HashSet::new();
        for object in objects {
            let mut unknown = rules.other_owners(object).filter(|(_, uid)| !standings.contains_key(*uid)).peekable();
            if unknown.peek().is_some() && !matches!(rules.role(object, standings), Role::Kept(_) | Role::Protected) {
                wanted.extend(unknown);
            }
        }
        for (label, uid) in wanted {
            let standing = self.standing(label, uid).await;
            let unknown = |failure| Standing::Unknown(format!("that owner cannot be read: {failure}"));
            standings.insert(uid.into(), standing.unwrap_or_else(unknown));
        }
    }

    async fn standing(&self, label: &str, uid: &str) -> Result<Standing, Failure> {
        if self.presumed_live.contains(uid) {
            return Ok(Standing::Live(Default::default()));
        }
        let Some(record) = self.cluster.record(uid).await? else {
            return Ok(self
                .find_unrecorded(label, uid)
                .await?
                .map_or(Standing::Over, |owner| self.standing_of(&owner)));
        };
        let live = Standing::Live(record.status.matching);
        let collected = record.is_evidence() && record.status.phase == Phase::Collected;
        Ok(match self.locate(&record).await {
            OwnerStatus::Unreadable(why) => return Err(Failure::Unavailable(why)),
            _ if collected => Standing::Over,
            OwnerStatus::Alive(owner) => self.standing_of(&owner),
            // After a restore, the new owner has yet to adopt them.
            OwnerStatus::Replaced(_) => live,
            _ if record.status.keep_dependents => live,
            _ => Standing::Over,
        })
    }

    fn standing_of(&self, owner: &Object) -> Standing {
        match self.policies().governing(owner, &self.settings.protection) {
            Some(policy) if policy.is_due(owner) && !owner.keeps_dependents() => Standing::Over,
            policy => Standing::Live(policy.map(|policy| policy.matching).unwrap_or_default()),
        }
    }

    /// Looks for an owner so new that it has no record yet, in the kinds whose policies use `label`.
    async fn find_unrecorded(&self, label: &str, uid: &str) -> Result<Option<Object>, Failure> {
        let (policies, catalog) = (self.policies(), self.catalog());
        let mut found = None;
        for policy in policies.sound.iter().filter(|policy| policy.label == label) {
            if catalog.hides(&policy.kind) {
                return Err(Failure::NotServed(policy.kind.to_string()));
            }
            let Some(kind) = catalog.get(&policy.kind) else { continue };
            let look = |object: Object| found = found.take().or(Some(object).filter(|object| *object.uid == *uid));
            self.cluster.list(kind, "", None, look).await?;
        }
        Ok(found)
    }

    /// The UIDs of `owner` and of all that cannot go before it.
    pub(super) async fn above(&self, owner: &Object) -> Result<HashSet<Uid>, Failure> {
        let Some(owner) = self.cluster.refresh(owner).await? else { return Ok(HashSet::new()) };
        let policies = self.policies();
        let mut walk = Ancestry::of(owner.into(), &policies, &self.settings.protection);
        while let Some((from, link)) = walk.next() {
            match self.follow(&from, &link).await {
                Ok(Some(to)) => walk.reach(&from, &link, to),
                // What may not be read was not deleted by this collector either.
                Ok(None) | Err(Failure::Forbidden(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(walk.above)
    }

    async fn follow(&self, from: &Object, link: &Link) -> Result<Option<Arc<Object>>, Failure> {
        let (kind, name): (Arc<Kind>, &str) = match link {
            Link::Namespace(name) => (Kind::namespace().into(), name),
            Link::Crd(name) => (Kind::crd().into(), name),
            Link::Parent(parent) => match self.catalog().get(&GroupKind::of(&parent.api_version, &parent.kind)) {
                Some(kind) if !kind.namespaced || from.kind.namespaced => (kind.clone(), &parent.name),
                _ => return Ok(None),
            },
            Link::Owner { uid, .. } => {
                let Some(record) = self.cluster.record(uid).await? else { return Ok(None) };
                return Ok(if let OwnerStatus::Alive(owner) = self.locate(&record).await { Some(owner) } else { None });
            }
        };
        Ok(self.cluster.get(&kind, &from.namespace, name).await?.map(Arc::new))
    }
}
