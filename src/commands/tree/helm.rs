//! What `helm uninstall` starts from: the release's records, and what the newest of them declares.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};

use crate::collect::Collector;
use crate::graph::Name;
use crate::helm_release::{HelmRelease, Part};
use crate::model::text::clip;
use crate::model::{Catalog, Kind, Object, is_label_value};
use crate::other_tools::helm;
use crate::preview::Scene;
use crate::reader::newest_helm_record;

pub struct Uninstall {
    pub newest_record: Arc<Object>,
    pub release: HelmRelease,
    pub scene: Scene,
}

pub async fn uninstall_of(collector: &Collector, name: &str, namespace: &str) -> anyhow::Result<Uninstall> {
    ensure!(!name.is_empty() && is_label_value(name), "{:?} is not the name of a Helm release", clip(name, 80));
    let records = records_of(collector, name, namespace).await?;
    let newest_record = newest_helm_record(&records).cloned().with_context(|| {
        format!("the namespace {namespace} has no Helm release {name}; `helm list -A` shows where each release is")
    })?;
    let release = collector.helm_release(&newest_record).await.map_err(|why| anyhow!(why))?;
    let hooks_to_come = hooks_to_come(&release, &collector.catalog());
    let scene = Scene { deleted: records, release: Some(release.clone()), hooks_to_come, ..Scene::default() };
    Ok(Uninstall { newest_record, release, scene })
}

async fn records_of(collector: &Collector, name: &str, namespace: &str) -> anyhow::Result<Vec<Arc<Object>>> {
    let selector = helm::selector_of(name);
    let mut refusal = None;
    for store in helm::STORES {
        let kind = Arc::new(Kind::known("v1", store, &format!("{}s", store.to_lowercase()), true));
        let mut records = Vec::new();
        match collector.cluster.list(&kind, namespace, Some(&selector), |record| records.push(Arc::new(record))).await {
            Ok(_) if records.is_empty() => {}
            Ok(_) => return Ok(records),
            Err(failure) => refusal = refusal.or(Some(failure)),
        }
    }
    match refusal {
        Some(failure) => Err(failure).with_context(|| format!("cannot list Helm's records in {namespace}")),
        None => Ok(Vec::new()),
    }
}

fn hooks_to_come(release: &HelmRelease, catalog: &Catalog) -> Vec<Name> {
    let mut hooks = Vec::new();
    for (name, part) in release.declared() {
        if let Part::Hook(hook) = part
            && hook.runs_at_uninstall()
            && !part.is_uninstalled(&name.kind)
            && release.status != "uninstalled"
            && let Some(kind) = catalog.get(&name.kind)
        {
            let namespace = if kind.namespaced { name.namespace.clone() } else { String::new() };
            hooks.push(Name { namespace, ..name.clone() });
        }
    }
    hooks
}
