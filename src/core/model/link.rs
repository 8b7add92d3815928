//! How an object names its owner. This is the only code that reads an owner out of a label or an annotation.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GroupKind, Object, Selector, reference};

/// What a link says of an owner: its UID, or its REF. Only a REF has a slash in it.
pub type OwnerKey = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OwnerLink {
    /// The value of this label is the owner's UID.
    Uid(String),
    /// The mapping gives the name of an owner of this kind.
    Name(GroupKind, Box<NameMapping>),
}

/// Where on a dependent its owner's name is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = super::link_schema::mapping)]
pub struct NameMapping {
    /// The label or the annotation that holds the owner's name.
    pub name: Source,
    /// The label or the annotation that holds the owner's namespace, or that namespace as a value. Leave it out for a
    /// cluster-scoped owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Source>,
    /// Only objects that match are dependents. It is required where no label is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
}

/// Exactly one of label, annotation and value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = super::link_schema::source)]
pub struct Source {
    /// The key of a label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The key of an annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation: Option<String>,
    /// The same for every dependent. Only for the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl Source {
    pub fn key(&self) -> Option<&str> {
        self.label.as_deref().or(self.annotation.as_deref())
    }

    /// What cannot be a name names nobody.
    fn read<'a>(&'a self, object: &'a Object) -> Option<&'a str> {
        let text = match (&self.label, &self.annotation) {
            (Some(label), _) => object.labels.get(label),
            (None, Some(annotation)) => object.annotations.get(annotation),
            (None, None) => self.value.as_deref(),
        };
        text.filter(|text| !matches!(*text, "" | "." | "..") && !text.contains(['/', '%']))
    }
}

impl NameMapping {
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.name).chain(&self.namespace)
    }

    /// The keys of all labels and annotations that decide whom an object names in this way.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let selected = self.selector.iter().flat_map(|selector| {
            selector.match_labels.keys().chain(selector.match_expressions.iter().map(|required| &required.key))
        });
        self.sources().filter_map(Source::key).chain(selected.map(String::as_str))
    }
}

impl OwnerLink {
    /// The owner that `object` names in this way.
    pub fn owner_of<'a>(&self, object: &'a Object) -> Option<Cow<'a, str>> {
        match self {
            Self::Uid(label) => object.owner(label).map(Cow::Borrowed),
            Self::Name(kind, mapping) => {
                let name = mapping.name.read(object)?;
                let namespace = mapping.namespace.as_ref().map_or(Some(""), |source| source.read(object))?;
                let is_selected = mapping.selector.as_ref().is_none_or(|selector| selector.matches(&object.labels));
                if is_selected { Some(reference(kind, namespace, name).into()) } else { None }
            }
        }
    }

    /// A label selector for all that names any owner in this way.
    pub fn selector(&self) -> String {
        match self {
            Self::Uid(label) => label.clone(),
            Self::Name(_, mapping) => {
                let labels = mapping.sources().filter_map(|source| source.label.clone());
                labels.chain(mapping.selector.as_ref().map(Selector::to_string)).collect::<Vec<_>>().join(",")
            }
        }
    }

    /// A label selector for all that names one of `owners`. It may select more.
    pub fn selector_for<'a>(&self, owners: impl Iterator<Item = &'a str>) -> String {
        /// More values than this would make too long a URL.
        const MOST: usize = 100;
        let mut values: Vec<&str> = owners.filter_map(|owner| owner.rsplit('/').next()).take(MOST + 1).collect();
        values.sort_unstable();
        let is_narrow = (1..=MOST).contains(&values.len()) && values.iter().all(|value| super::is_label_value(value));
        match self {
            Self::Uid(label) if is_narrow => format!("{label} in ({})", values.join(",")),
            Self::Name(_, mapping) if is_narrow && let Some(label) = &mapping.name.label => {
                format!("{},{label} in ({})", self.selector(), values.join(","))
            }
            _ => self.selector(),
        }
    }

    /// Whether it reads the label or the annotation `key` for a name.
    pub fn reads(&self, key: &str) -> bool {
        matches!(self, Self::Name(_, mapping) if mapping.sources().any(|source| source.key() == Some(key)))
    }

    /// The key of the label or the annotation that holds the owner's UID or name.
    pub fn key(&self) -> &str {
        match self {
            Self::Uid(label) => label,
            Self::Name(_, mapping) => mapping.name.key().unwrap_or_default(),
        }
    }

    /// The label that holds the UID, unless this is a link by name.
    pub fn uid_label(&self) -> Option<&str> {
        if let Self::Uid(label) = self { Some(label) } else { None }
    }
}

/// The key that holds the owner's UID or name.
impl std::fmt::Display for OwnerLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.key())
    }
}

/// Whether `value` is written as the API server writes a UID. No object has a UID such as `web`, so that value's absence
/// from the cluster proves nothing.
pub fn is_uid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Kind;

    fn link(mapping: Value) -> OwnerLink {
        OwnerLink::Name(GroupKind::new("example.com", "Tenant"), serde_json::from_value(mapping).unwrap())
    }

    fn owner(link: &OwnerLink, labels: &[(&str, &str)], annotations: &[(&str, &str)]) -> Option<String> {
        let object = Object {
            labels: labels.iter().copied().collect(),
            annotations: annotations.iter().copied().collect(),
            ..Object::new(Kind::namespace().into(), "", "x", "x")
        };
        link.owner_of(&object).map(Cow::into_owned)
    }

    #[test]
    fn half_a_name_or_an_empty_one_names_nobody() {
        let link = link(json!({"name": {"label": "n"}, "namespace": {"annotation": "ns"}}));
        assert_eq!(owner(&link, &[("n", "acme")], &[("ns", "home")]).unwrap(), "Tenant.example.com/home/acme");
        assert_eq!(owner(&link, &[("n", "acme")], &[]), None);
        assert_eq!(owner(&link, &[("n", "")], &[("ns", "home")]), None);
        assert_eq!(owner(&link, &[("n", "acme")], &[("ns", "")]), None);
        assert_eq!(owner(&link, &[("n", "acme")], &[("ns", "home/other")]), None);
    }

    #[test]
    fn a_mapping_is_watched_by_its_labels_and_its_selector() {
        let helm = link(json!({"name": {"annotation": "a"}, "selector": {"matchLabels": {"by": "Helm"}}}));
        assert_eq!(helm.selector_for(["Tenant.example.com//acme"].into_iter()), "by in (Helm)");
        assert_eq!(owner(&helm, &[], &[("a", "acme")]), None);
        assert!(owner(&helm, &[("by", "Helm")], &[("a", "acme")]).is_some());
        let labelled = link(json!({"name": {"label": "n"}, "namespace": {"value": "home"}}));
        assert_eq!(labelled.selector_for(["Tenant.example.com/home/acme"].into_iter()), "n,n in (acme)");
        assert_eq!(labelled.selector_for(["Tenant.example.com/home/a,b"].into_iter()), "n");
    }

    #[test]
    fn a_name_is_no_uid() {
        assert!(is_uid("7d1e6a52-0b0c-4b6e-9a55-2f4c8d3e9b10"));
        for value in ["", "web", "7D1E6A52-0B0C-4B6E-9A55-2F4C8D3E9B10", "7d1e6a52-0b0c-4b6e-9a55-2f4c8d3e9b1"] {
            assert!(!is_uid(value), "{value}");
        }
    }
}
