//! Looks into a Namespace or a CRD, with live lists, just before it is deleted.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Reader;
use super::rounds::{Filter, Query, Target};
use crate::api::Blocker;
use crate::facts::{Doubt, Facts};
use crate::model::text::clip;
use crate::model::{Catalog, GroupKind, Kind, Kinds, Object, Origin, Uid};
use crate::plan::{Judge, Obstacle, Rules, kept_data_below, kind_of_instances, needs_a_look};

/// How long a look into a container is good for.
pub const LOOK: Duration = Duration::from_secs(1);

/// How long the list of an excluded kind that is not built in may take.
const EXCLUDED: Duration = Duration::from_secs(3);

/// Picks the contents that may have to stay, without a look-up.
fn may_have_to_stay(rules: &Arc<Rules>, container: &Arc<Object>) -> Filter {
    let rules = rules.clone();
    let container = container.clone();
    Arc::new(move |content| {
        Judge::new(&rules, &Facts::default(), &[]).why_in_use(&container, content, false) != Ok(None)
    })
}

impl Reader {
    /// Checks that `container` takes nothing with it that must stay. `namespaces` are those that go with the same owner.
    /// What it was `last_obstacle` the last time is cheaper to ask about than all that is in it.
    pub async fn check_contents(
        &self,
        rules: &Arc<Rules>,
        container: &Arc<Object>,
        namespaces: &[Arc<Object>],
        last_obstacle: Option<&Obstacle>,
    ) -> Result<(), Obstacle> {
        if !needs_a_look(container) {
            return Ok(());
        }
        if let Some(content) = last_obstacle.and_then(|obstacle| obstacle.content.as_ref())
            && let Ok(Some(now)) = self.cluster.refresh(content).await
        {
            self.check_each(rules, container, &[now.into()], &|_| true).await?;
        }
        if container.kind.is_namespace() {
            self.check_namespace(rules, container).await
        } else {
            self.check_crd(rules, container, namespaces).await
        }
    }

    async fn check_each(
        &self,
        rules: &Rules,
        container: &Object,
        contents: &[Arc<Object>],
        namespace_goes: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<(), Obstacle> {
        let first_obstacle = |facts: &Facts| {
            let judge = Judge::new(rules, facts, contents);
            for content in contents {
                match judge.why_in_use(container, content, namespace_goes(&content.namespace)) {
                    Ok(None) | Err(Doubt::Unasked) => {}
                    Ok(Some(why)) | Err(Doubt::Unreadable(why)) => {
                        let blocker = Blocker::in_use(container, &content.reference(), &why);
                        return Err(Obstacle { blocker, content: Some(content.clone()) });
                    }
                }
            }
            Ok(())
        };
        self.settle(first_obstacle).await
    }

    async fn check_namespace(&self, rules: &Arc<Rules>, namespace: &Arc<Object>) -> Result<(), Obstacle> {
        self.look_for_keep_marks(rules, namespace).await?;
        let stale = self.look_into(rules, namespace, Kinds::all()).await?;
        // One slow kind must not leave the look at all the others out of date.
        if !stale.is_empty() {
            self.look_into(rules, namespace, Kinds::Only(stale)).await?;
        }
        Ok(())
    }

    /// The kinds that are excluded go with a Namespace all the same, so they are read for keep marks. One that cannot be
    /// read is passed over, as that is the usual reason to exclude it.
    async fn look_for_keep_marks(&self, rules: &Rules, namespace: &Object) -> Result<(), Obstacle> {
        let mut excluded = self.excluded_kinds();
        excluded.retain(|kind| kind.namespaced);
        let list = async |kind: &Arc<Kind>| {
            let mut kept = Vec::new();
            let keep = |object: Object| {
                if object.marks.keep.is_some() {
                    kept.push(Arc::new(object));
                }
            };
            let patience = if kind.origin == Origin::BuiltIn { None } else { Some(EXCLUDED) };
            match self.cluster.impatient().list_within(patience, kind, &namespace.name, None, keep).await {
                Err(failure) if failure.is_transient() && kind.origin == Origin::BuiltIn => {
                    Err(Blocker::unchecked(namespace, &Blocker::unreadable("list", kind, &failure)))
                }
                _ => Ok(kept),
            }
        };
        let mut lists = Vec::new();
        for kind in &excluded {
            lists.push(list(kind));
        }
        let kept = futures::future::try_join_all(lists).await?.concat();
        self.check_each(rules, namespace, &kept, &|_| true).await
    }

    /// What deleting `object` would destroy of kept claims, volumes and Namespaces.
    pub async fn check_kept_data(&self, object: &Arc<Object>) -> Result<(), Blocker> {
        let protection = self.protection();
        match self.settle(|facts| kept_data_below(object, &protection, facts)).await {
            Ok(None) => Ok(()),
            Ok(Some(loss)) => Err(loss.blocker()),
            Err(Doubt::Unreadable(why)) => Err(Blocker::undecided(object, &why)),
            Err(Doubt::Unasked) => Err(Blocker::undecided(object, "it has not been looked into")),
        }
    }

    /// Returns the kinds whose list is too old by now.
    async fn look_into(
        &self,
        rules: &Arc<Rules>,
        namespace: &Arc<Object>,
        kinds: Kinds,
    ) -> Result<BTreeSet<GroupKind>, Obstacle> {
        let target = Target::Within {
            namespace: namespace.name.clone(),
            selector: None,
            wanted: may_have_to_stay(rules, namespace),
        };
        let round =
            self.round(Query::new(kinds, vec![target])).await.map_err(|failure| Blocker::no_server(&failure))?;
        self.check_each(rules, namespace, &round.objects, &|_| true).await?;
        let unreadable =
            round.troubles.first().map(|trouble| trouble.blocker()).or_else(|| self.hidden(&round.view.catalog));
        if let Some(unreadable) = unreadable {
            return Err(Blocker::unchecked(namespace, &unreadable).into());
        }
        Ok(round.view.listed.iter().filter(|(_, at)| at.elapsed() >= LOOK).map(|(kind, _)| kind.id.clone()).collect())
    }

    /// Tells of an API group whose server is down. Kubernetes does not delete the objects of a CRD that serves no version
    /// with their Namespace, so those are no matter here.
    fn hidden(&self, catalog: &Catalog) -> Option<Blocker> {
        let group = self.exclusions().hidden(catalog).into_iter().find(|name| name.starts_with("*."))?;
        let message = format!("The API server of {group} does not answer; see `kubectl get apiservices`.");
        Some(Blocker::new(crate::api::Reason::Unavailable, group, message))
    }

    async fn check_crd(
        &self,
        rules: &Arc<Rules>,
        crd: &Arc<Object>,
        namespaces: &[Arc<Object>],
    ) -> Result<(), Obstacle> {
        let catalog = self.rediscover().await.map_err(|failure| Blocker::no_server(&failure))?;
        let Some(kind) = kind_of_instances(crd, &catalog)? else { return Ok(()) };
        let mut instances = self.instances(rules, crd, kind).await?;
        let mut going: Vec<&str> = Vec::new();
        for namespace in namespaces {
            let matters = instances.iter().any(|instance| instance.namespace == namespace.name);
            if matters && (!needs_a_look(namespace) || self.check_namespace(rules, namespace).await.is_ok()) {
                going.push(&namespace.name);
            }
        }
        if !going.is_empty() {
            instances = self.instances(rules, crd, kind).await?;
        }
        self.check_each(rules, crd, &instances, &|namespace| going.contains(&namespace)).await
    }

    async fn instances(
        &self,
        rules: &Arc<Rules>,
        crd: &Arc<Object>,
        kind: &Arc<Kind>,
    ) -> Result<Vec<Arc<Object>>, Blocker> {
        let may_have_to_stay = may_have_to_stay(rules, crd);
        let pick = |object: Object| if may_have_to_stay(&object) { vec![Arc::new(object)] } else { Vec::new() };
        self.list_kind(kind, pick).await.map_err(|trouble| Blocker::unchecked(crd, &trouble.blocker()))
    }

    /// What each terminating Namespace or CRD says is wrong.
    pub async fn conditions(&self, containers: &[Arc<Object>]) -> HashMap<Uid, Vec<String>> {
        let mut all = HashMap::new();
        for container in containers {
            let Ok(Some(whole)) = self.cluster.read::<Value>(&container.kind, "", &container.name).await else {
                continue;
            };
            let is_trouble = |c: &&Value| {
                c["status"] == "True" && (container.kind.is_namespace() || c["reason"] == "InstanceDeletionFailed")
            };
            let troubles = whole["status"]["conditions"].as_array().into_iter().flatten().filter(is_trouble);
            all.insert(
                container.uid.clone(),
                troubles.filter_map(|c| Some(clip(c["message"].as_str()?, 300))).collect(),
            );
        }
        all
    }
}
