//! What rounds are asked for: an owner's dependents, and their children. Also says which kinds a round did not cover.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Reader;

use super::rounds::{Query, Round, Target};
use crate::api::{Blocker, SeenKind};
use crate::cluster::Failure;
use crate::lifecycle::cleanup::{Listed, Listing, Setback};
use crate::model::{Catalog, GroupKind, Kind, Kinds, Object};
use crate::plan::{Rules, default_wave};

impl Round {
    /// Every owner waits out a failure that may pass. Only one that lasts lets them go on without the kind.
    pub(super) fn without_hiccups(self) -> Result<Self, Setback> {
        match self.troubles.iter().find(|trouble| !trouble.lasting) {
            Some(hiccup) => Err((hiccup.blocker(), hiccup.failure.retry_after())),
            None => Ok(self),
        }
    }
}

impl Reader {
    /// What names the owner, in any of the ways in `rules`, each object once.
    pub async fn round_for(
        &self,
        rules: &Rules,
        Listing { kinds, needed, is_routine }: Listing,
    ) -> Result<Round, Failure> {
        let mut targets: Vec<_> =
            rules.links.iter().map(|(link, owner)| Target::Naming(link.clone(), owner.clone())).collect();
        if !rules.reviewed.is_empty() {
            let reviewed = rules.reviewed.clone();
            let wanted = Arc::new(move |object: &Object| reviewed.contains_key(&object.uid));
            targets.push(Target::Within { namespace: "".into(), selector: None, wanted });
        }
        let has_several = targets.len() > 1;
        let mut round = self.round(Query { kinds, targets, needed, is_routine }).await?;
        if has_several {
            let mut seen = HashSet::new();
            round.objects.retain(|object| seen.insert((object.uid.clone(), object.kind.id.clone())));
        }
        Ok(round)
    }

    pub async fn list_for(&self, rules: &Rules, listing: Listing) -> Result<Listed, Setback> {
        let kinds = listing.kinds.clone();
        let needed = listing.needed.clone();
        let round = self.round_for(rules, listing).await.map_err(|failure| setback(&failure))?.without_hiccups()?;
        let unread = |id: GroupKind| {
            let failed = round.troubles.iter().find(|trouble| trouble.kind.id == id);
            let (wave, blocker) = match failed {
                Some(trouble) => (default_wave(&trouble.kind), trouble.blocker()),
                None => round.view.unserved.get(&id).map(|(kind, blocker)| (default_wave(kind), blocker.clone()))?,
            };
            Some((id, wave, blocker))
        };
        let unread = needed.iter().map(SeenKind::id).filter_map(unread).collect();
        Ok(Listed { unread, unverified: self.unverified(&kinds, &round), objects: round.objects })
    }

    /// Those of `kinds`, and the API groups, that `round` says nothing about.
    pub fn unverified(&self, kinds: &Kinds, round: &Round) -> Vec<String> {
        let catalog = &round.view.catalog;
        let hidden = match kinds {
            Kinds::AllBut(_) => self.exclusions().hidden(catalog),
            Kinds::Only(kinds) => kinds.iter().filter(|kind| catalog.hides(kind)).map(ToString::to_string).collect(),
        };
        let failed = round.troubles.iter().map(|trouble| trouble.kind.id.to_string());
        failed.chain(hidden).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// All that has an ownerReference, wherever children of `parents` can be. A Pod has no children.
    pub async fn possible_children(&self, parents: &[Arc<Object>], kinds: &Kinds) -> Result<Vec<Arc<Object>>, Setback> {
        let mut namespaces: BTreeSet<&str> = parents.iter().map(|parent| &*parent.namespace).collect();
        if namespaces.contains("") {
            namespaces = [""].into();
        }
        let wanted = |o: &Object| !o.owner_refs.is_empty() && (!o.kind.id.is("", "Pod") || !o.finalizers.is_empty());
        let target =
            |namespace: &str| Target::Within { namespace: namespace.into(), selector: None, wanted: Arc::new(wanted) };
        let round = self.round(Query::new(kinds.clone(), namespaces.into_iter().map(target).collect())).await;
        Ok(round.map_err(|failure| setback(&failure))?.without_hiccups()?.objects)
    }

    /// Those of `needed` that are not served, unless they are excluded or confirmed to be removed.
    pub(super) async fn unserved(
        &self,
        needed: BTreeSet<&SeenKind>,
        catalog: &Catalog,
    ) -> HashMap<GroupKind, (Kind, Blocker)> {
        let exclusions = self.exclusions();
        let mut unserved = HashMap::new();
        let missing: Vec<Kind> = needed.into_iter().map(SeenKind::unversioned).collect();
        for kind in missing {
            if catalog.get(&kind.id).is_some() || exclusions.names(&kind) {
                continue;
            }
            let blocker = match self.still_registered(&kind, catalog).await {
                Ok(why) => why.map(|why| Blocker::unserved(&kind, why)),
                Err(blocker) => Some(blocker),
            };
            unserved.extend(blocker.map(|blocker| (kind.id.clone(), (kind, blocker))));
        }
        unserved
    }

    async fn still_registered(&self, kind: &Kind, catalog: &Catalog) -> Result<Option<&'static str>, Blocker> {
        if catalog.stale_groups.contains(&kind.id.group) {
            return Ok(Some("its aggregated API server does not answer"));
        }
        let crds = Arc::new(Kind::crd());
        let services = Arc::new(Kind::api_service());
        let crd = self.cluster.get::<Object>(&crds, "", &kind.resource()).await;
        if crd.map_err(|failure| Blocker::unreadable("get", &crds, &failure))?.is_some() {
            return Ok(Some("its CRD exists, but serves no version"));
        }
        if catalog.kinds.iter().any(|served| served.id.group == kind.id.group) {
            return Ok(None);
        }
        let all = self.cluster.list_all::<Object>(&services).await;
        let all = all.map_err(|failure| Blocker::unreadable("list", &services, &failure))?;
        let serves = |service: &Object| service.name.split_once('.').is_some_and(|(_, group)| group == kind.id.group);
        if all.iter().any(serves) {
            return Ok(Some("its APIService exists, but discovery does not show it"));
        }
        Ok(None)
    }
}

pub fn setback(failure: &Failure) -> Setback {
    (Blocker::no_server(failure), failure.retry_after())
}
