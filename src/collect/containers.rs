//! Looks into a Namespace or a CRD, with live lists, just before it is deleted.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;

use super::{Collector, Obstacle};
use crate::api::Reason;
use crate::model::{Catalog, Object};
use crate::plan::{Role, Rules, Standings};

/// Why a container cannot be deleted now.
#[derive(Clone)]
pub struct Hold {
    pub obstacle: Obstacle,
    /// The object inside that must stay, if that is the reason.
    pub content: Option<Arc<Object>>,
}

impl From<Obstacle> for Hold {
    fn from(obstacle: Obstacle) -> Self {
        Self { obstacle, content: None }
    }
}

impl Hold {
    pub(super) fn may_be_a_hiccup(&self) -> bool {
        matches!(self.obstacle.reason, Reason::Unavailable)
    }

    fn by(content: &Arc<Object>, container: &Object, why: &str) -> Self {
        Self { obstacle: Obstacle::in_use(container, &content.reference(), why), content: Some(content.clone()) }
    }
}

impl Collector {
    /// Checks that `object` takes nothing with it that must stay. `namespaces` are those that go with the same owner.
    pub async fn check_contents(
        &self,
        rules: &Rules,
        object: &Object,
        namespaces: &HashMap<Box<str>, Arc<Object>>,
    ) -> Result<(), Hold> {
        if !needs_a_look(object) {
            return Ok(());
        }
        let catalog = self.rediscover().await.map_err(|failure| Obstacle::no_server(&failure))?;
        if object.kind.is_namespace() {
            self.check_namespace(rules, object, &catalog).await
        } else {
            self.check_crd(rules, object, namespaces, &catalog).await
        }
    }

    /// Whether what held `container` the last time still does, which is cheaper to ask than what is in it.
    pub(super) async fn still_holds(&self, rules: &Rules, container: &Object, hold: &Hold) -> bool {
        let Some(content) = hold.content.as_ref().filter(|_| needs_a_look(container)) else { return false };
        let Ok(Some(now)) = self.cluster.refresh(content).await else { return false };
        self.first_that_stays(rules, container, vec![now]).await.is_err()
    }

    async fn first_that_stays(&self, rules: &Rules, container: &Object, contents: Vec<Object>) -> Result<(), Hold> {
        let contents: Vec<Arc<Object>> = contents.into_iter().map(Arc::new).collect();
        let mut standings = Standings::new();
        self.look_up_other_owners(rules, &contents, &mut standings).await;
        let hold = |content| Some(Hold::by(content, container, &rules.must_stay(content, &standings)?));
        contents.iter().find_map(hold).map_or(Ok(()), Err)
    }

    async fn check_namespace(&self, rules: &Rules, namespace: &Object, catalog: &Catalog) -> Result<(), Hold> {
        let kinds = self.settings.exclusions.scope(catalog);
        let unknown = Standings::new();
        let may_stay =
            |content: &Object| content.namespace == namespace.name && rules.must_stay(content, &unknown).is_some();
        let namespaced = kinds.iter().filter(|kind| kind.namespaced);
        let lists: Vec<_> = namespaced.map(|kind| self.list_wanted(kind, &namespace.name, None, may_stay)).collect();
        let mut lists = futures::stream::iter(lists).buffered(4);
        let mut contents = Vec::new();
        while let Some(result) = lists.next().await {
            match result {
                Ok(objects) => contents.extend(objects),
                Err(trouble) if trouble.lasting => {}
                Err(trouble) => return Err(Obstacle::unreadable("list", &trouble.kind, &trouble.failure).into()),
            }
        }
        self.first_that_stays(rules, namespace, contents).await
    }

    async fn check_crd(
        &self,
        rules: &Rules,
        crd: &Object,
        namespaces: &HashMap<Box<str>, Arc<Object>>,
        catalog: &Catalog,
    ) -> Result<(), Hold> {
        let Some(kind) = catalog.kinds.iter().find(|kind| *kind.resource() == *crd.name) else {
            // A CRD that was never established has no instances.
            if !catalog.unserved.contains_key(&*crd.name) {
                return Ok(());
            }
            return Err(Obstacle::in_use(crd, "instances that cannot be seen", "it serves no version").into());
        };
        let unknown = Standings::new();
        let matters = |instance: &Object| rules.holds_crd(instance, &unknown, false).is_some();
        let instances = self.list_wanted(kind, "", None, matters).await;
        let instances = instances.map_err(|trouble| Obstacle::unreadable("list", kind, &trouble.failure))?;
        let mut goes: HashMap<&str, bool> = HashMap::new();
        let strangers = instances.iter().filter(|i| matches!(rules.role(i, &unknown), Role::Unrelated | Role::Copy(_)));
        for instance in strangers {
            if !goes.contains_key(&*instance.namespace) {
                let is_free = match namespaces.get(&instance.namespace) {
                    Some(namespace) => {
                        !needs_a_look(namespace) || self.check_namespace(rules, namespace, catalog).await.is_ok()
                    }
                    None => false,
                };
                goes.insert(&instance.namespace, is_free);
            }
            if goes.get(&*instance.namespace) != Some(&true) {
                return Err(Hold::by(&Arc::new(instance.clone()), crd, "not a dependent of this owner"));
            }
        }
        self.first_that_stays(rules, crd, instances).await
    }
}

fn needs_a_look(object: &Object) -> bool {
    object.kind.is_container() && !object.marks.delete_contents && !object.is_terminating()
}
