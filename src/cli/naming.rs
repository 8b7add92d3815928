//! Objects as people name them: `deploy/web` as kubectl does, or a REF such as `ConfigMap/team/settings`.

use std::sync::Arc;

use anyhow::{Context, anyhow};

use crate::api::Record;
use crate::collect::Collector;
use crate::model::{Kind, Object, names, reference};
use crate::plan::Rules;

#[derive(Clone)]
pub struct Name {
    kind: String,
    namespace: Option<String>,
    name: String,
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
        Ok(Self { kind: kind.to_owned(), namespace, name: name.to_owned() })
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
    pub has_policy: bool,
}

impl Owner {
    /// The rules are its policy's, or else its record's, or else the defaults.
    pub async fn of(collector: &Collector, object: Arc<Object>) -> anyhow::Result<Self> {
        let record = collector.cluster.record(&object.uid).await.context("cannot read the owner's record")?;
        let (policies, protection) = (collector.policies(), &collector.settings.protection);
        let policy = policies.governing(&object, protection);
        let mut rules = match (policy, record.as_ref().filter(|record| record.is_evidence())) {
            (Some(policy), _) => policies.rules_for(policy, &object, protection),
            (None, Some(record)) => policies.rules_from(record, protection),
            (None, None) => policies.rules(&object.uid, names::OWNER_LABEL, protection),
        };
        rules.keep_dependents = object.keeps_dependents();
        Ok(Self { has_policy: policy.is_some(), object, record, rules })
    }
}
