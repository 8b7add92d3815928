//! What one revision of a Helm release declares. It holds the names of objects, and none of their values.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::graph::{Name, items, text};
use crate::model::{GroupKind, Object};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HelmRelease {
    pub name: String,
    pub namespace: String,
    pub revision: u64,
    /// `deployed`, `failed`, `pending-upgrade` and so on.
    pub status: String,
    /// Each name has a namespace, the release's by default, because a manifest does not show which kinds have none.
    declared: BTreeMap<Name, Part>,
}

/// Where in a release an object is declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Manifest,
    /// In the manifest, with `helm.sh/resource-policy`.
    Kept,
    Hook(Hook),
    /// In the chart's `crds/`. A record does not hold those of subcharts.
    Crds,
}

#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Hook {
    pub events: Vec<String>,
    pub delete_policies: Vec<String>,
}

impl Hook {
    pub fn runs_at_uninstall(&self) -> bool {
        self.events.iter().any(|event| event == "pre-delete" || event == "post-delete")
    }
}

impl Part {
    /// Whether an uninstall that succeeds leaves no object of `kind` that is declared here.
    pub fn is_uninstalled(&self, kind: &GroupKind) -> bool {
        match self {
            Self::Manifest => true,
            Self::Kept | Self::Crds => false,
            // Helm never deletes a hook that is a CRD.
            Self::Hook(hook) => {
                hook.runs_at_uninstall()
                    && hook.delete_policies.iter().any(|policy| policy == "hook-succeeded")
                    && kind.kind != "CustomResourceDefinition"
            }
        }
    }
}

impl HelmRelease {
    pub fn new(name: &str, namespace: &str, revision: u64, status: &str) -> Self {
        let name = name.to_owned();
        Self { name, namespace: namespace.to_owned(), revision, status: status.to_owned(), declared: BTreeMap::new() }
    }

    /// Notes the object in `document`, or each of them if it is a List. Helm looks for its keep mark only at the top.
    pub fn declare(&mut self, document: &Value, part: &Part) {
        let is_kept = *part == Part::Manifest && !document["metadata"]["annotations"][RESOURCE_POLICY].is_null();
        self.note(document, if is_kept { &Part::Kept } else { part });
    }

    fn note(&mut self, document: &Value, part: &Part) {
        let metadata = &document["metadata"];
        if text(&document["kind"]).ends_with("List") && document["items"].is_array() {
            for item in items(&document["items"]) {
                self.note(item, part);
            }
        } else if let Some(name) = metadata["name"].as_str() {
            let kind = GroupKind::of(text(&document["apiVersion"]), text(&document["kind"]));
            let namespace = match text(&metadata["namespace"]) {
                "" => self.namespace.clone(),
                given => given.to_owned(),
            };
            self.declared.entry(Name { kind, namespace, name: name.to_owned() }).or_insert_with(|| part.clone());
        }
    }

    /// All that it declares. The namespace of a name means nothing if its kind is cluster-scoped.
    pub fn declared(&self) -> impl Iterator<Item = (&Name, &Part)> {
        self.declared.iter()
    }

    /// Where it declares `object`, if it does.
    pub fn part_of(&self, object: &Object) -> Option<&Part> {
        if object.kind.namespaced {
            return self.declared.get(&Name::of(object));
        }
        let is_it = |name: &Name| *name.name == *object.name && name.kind == object.kind.id;
        self.declared().find(|(name, _)| is_it(name)).map(|(_, part)| part)
    }
}

const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::other_tools::fixtures::object;

    #[test]
    fn lists_are_expanded_and_the_namespace_is_the_releases_by_default() {
        let named = |kind: &str, metadata: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        let mut release = HelmRelease::new("web", "shop", 1, "deployed");
        let listed = [named("Secret", json!({"name": "a"})), named("Secret", json!({"name": "b", "namespace": "far"}))];
        release.declare(&json!({"kind": "List", "items": listed}), &Part::Manifest);
        let kept = json!({"name": "c", "namespace": "ignored", "annotations": {RESOURCE_POLICY: "keep"}});
        release.declare(&named("Node", kept), &Part::Manifest);
        let part = |named: &str| release.part_of(&object(named, &[])).cloned();
        assert_eq!([part("Secret/shop/a"), part("Secret/far/b")], [Some(Part::Manifest), Some(Part::Manifest)]);
        assert_eq!([part("Node//c"), part("Secret/shop/b"), part("ConfigMap/shop/a")], [Some(Part::Kept), None, None]);
    }

    #[test]
    fn an_uninstall_removes_only_a_hook_that_it_runs_and_that_asks_for_it() {
        let is_uninstalled = |event: &str, policy: &str| {
            let hook = Hook { events: vec![event.into()], delete_policies: vec![policy.into()] };
            Part::Hook(hook).is_uninstalled(&GroupKind::new("batch", "Job"))
        };
        assert!(is_uninstalled("pre-delete", "hook-succeeded"));
        assert!(!is_uninstalled("post-delete", "before-hook-creation"));
        assert!(!is_uninstalled("pre-install", "hook-succeeded"));
    }
}
