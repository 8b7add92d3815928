//! Objects as people name them: `deploy/web` as kubectl does, or a REF such as `ConfigMap/team/settings`.

use std::sync::Arc;

use anyhow::{Context, anyhow};

use crate::api::{OwnerName, Record};
use crate::collect::Collector;
use crate::model::{GroupKind, Kind, Object, reference};
use crate::plan::{Policy, Rules};

#[derive(Clone)]
pub struct Name {
    kind: String,
    namespace: Option<String>,
    name: String,
    /// Whether it was written with all three parts.
    is_a_ref: bool,
}

/// Where a [`Name`] points in one cluster.
pub struct Place {
    pub kind: Arc<Kind>,
    pub namespace: String,
    pub name: String,
}

impl std::str::FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, "", name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => ("", "", ""),
        };
        if kind.is_empty() || name.is_empty() {
            return Err("write it as KIND/NAME, or KIND/NAMESPACE/NAME");
        }
        let namespace = Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty());
        Ok(Self { kind: kind.to_owned(), namespace, name: name.to_owned(), is_a_ref: text.matches('/').count() == 2 })
    }
}

impl Name {
    pub fn has_namespace(&self) -> bool {
        self.namespace.is_some()
    }

    /// `namespace` is the one for a name that has none.
    pub fn place(&self, collector: &Collector, namespace: &str) -> anyhow::Result<Place> {
        let kind = collector.catalog().resolve(&self.kind).map_err(|why| anyhow!(why))?.clone();
        let namespace = if kind.namespaced { self.namespace.as_deref().unwrap_or(namespace) } else { "" };
        Ok(Place { kind, namespace: namespace.to_owned(), name: self.name.clone() })
    }

    /// The REF of an object that need not exist. Nor need its kind, if it is written out or is among `former` ones.
    pub fn reference(
        &self,
        collector: &Collector,
        namespace: &str,
        mut former: impl Iterator<Item = GroupKind>,
    ) -> anyhow::Result<String> {
        self.place(collector, namespace).map(|place| place.reference()).or_else(|error| {
            let is_meant = |id: &GroupKind| {
                [id.to_string(), id.kind.clone()].iter().any(|kind| kind.eq_ignore_ascii_case(&self.kind))
            };
            let kind = former
                .find(is_meant)
                .map(|id| id.to_string())
                .or(self.is_a_ref.then(|| self.kind.clone()))
                .ok_or(error)?;
            let namespace = self.namespace.as_deref().unwrap_or(if self.is_a_ref { "" } else { namespace });
            Ok(format!("{kind}/{namespace}/{}", self.name))
        })
    }

    pub async fn fetch(&self, collector: &Collector, namespace: &str) -> anyhow::Result<Arc<Object>> {
        let place = self.place(collector, namespace)?;
        place.get(collector).await?.ok_or_else(|| place.not_found())
    }
}

impl Place {
    pub fn reference(&self) -> String {
        reference(&self.kind.id, &self.namespace, &self.name)
    }

    pub async fn get(&self, collector: &Collector) -> anyhow::Result<Option<Arc<Object>>> {
        let object = collector.cluster.get(&self.kind, &self.namespace, &self.name).await;
        Ok(object.with_context(|| format!("cannot read {}", self.reference()))?.map(Arc::new))
    }

    pub fn not_found(&self) -> anyhow::Error {
        let hint = if self.kind.namespaced { "; -n, or KIND/NAMESPACE/NAME, names another namespace" } else { "" };
        anyhow!("{} does not exist{hint}", self.reference())
    }
}

/// An owner that exists, with the rules for its dependents.
pub struct Owner {
    pub object: Arc<Object>,
    pub record: Option<Record>,
    pub rules: Rules,
    pub policy: Option<Arc<Policy>>,
}

impl Owner {
    pub async fn of(collector: &Collector, object: Arc<Object>) -> anyhow::Result<Self> {
        let record = collector.cluster.record(&object.uid).await.context("cannot read the owner's record")?;
        let mut namesakes = Vec::new();
        if collector.policies().names_of(&object.kind.id).next().is_some() {
            namesakes =
                collector.cluster.namesakes(&OwnerName::of(&object)).await.context("cannot list the records")?;
        }
        Ok(Self::new(collector, object, record, &namesakes))
    }

    pub fn new(collector: &Collector, object: Arc<Object>, record: Option<Record>, namesakes: &[Record]) -> Self {
        let policies = collector.policies();
        let protection = collector.protection();
        let namesakes: Vec<&Record> = namesakes.iter().chain(&record).collect();
        let rules = Rules::for_owner(&object, record.as_ref(), &namesakes, &policies, &protection);
        Self { policy: policies.governing(&object, &protection), object, record, rules }
    }
}
