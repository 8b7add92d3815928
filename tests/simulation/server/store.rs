//! Objects as JSON, with a log of their changes for the watches.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::resources::{Address, Resource};

pub struct Stored {
    pub resource: Resource,
    pub namespace: String,
    pub name: String,
    pub json: Value,
    version: usize,
    whole: String,
    metadata_only: String,
}

impl Stored {
    fn new(resource: Resource, mut json: Value, version: usize) -> Rc<Self> {
        json["apiVersion"] = json!(resource.api_version());
        json["kind"] = json!(resource.names().kind);
        json["metadata"]["resourceVersion"] = json!(version.to_string());
        let metadata = &json["metadata"];
        Rc::new(Self {
            resource,
            version,
            namespace: metadata["namespace"].as_str().unwrap_or_default().to_owned(),
            name: metadata["name"].as_str().unwrap().to_owned(),
            whole: json.to_string(),
            metadata_only: format!(
                r#"{{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{metadata}}}"#
            ),
            json,
        })
    }

    pub fn text(&self, is_metadata_only: bool) -> &str {
        if is_metadata_only { &self.metadata_only } else { &self.whole }
    }
}

pub struct Change {
    pub before: Option<Rc<Stored>>,
    /// For a removal, the last state under the new resourceVersion.
    pub after: Rc<Stored>,
    pub is_removal: bool,
}

impl Change {
    /// The object in an event of this type. One that leaves a selector is shown as it last matched.
    pub fn shown(&self, event: &str) -> Rc<Stored> {
        match &self.before {
            Some(before) if event == "DELETED" => Stored::new(before.resource, before.json.clone(), self.after.version),
            _ => self.after.clone(),
        }
    }
}

#[derive(Default)]
pub struct Store {
    /// By their resource's plural, and then by namespace and name.
    objects: BTreeMap<&'static str, BTreeMap<(String, String), Rc<Stored>>>,
    /// The length of this is the resourceVersion.
    pub log: Vec<Change>,
}

impl Store {
    pub fn get(&self, resource: Resource, namespace: &str, name: &str) -> Option<Rc<Stored>> {
        self.objects.get(resource.names().plural)?.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    pub fn all(&self, resource: Resource) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(resource.names().plural).into_iter().flat_map(BTreeMap::values)
    }

    pub fn put(&mut self, resource: Resource, json: Value) -> Rc<Stored> {
        let after = Stored::new(resource, json, self.log.len() + 1);
        let place = (after.namespace.clone(), after.name.clone());
        let before = self.objects.entry(resource.names().plural).or_default().insert(place, after.clone());
        self.log.push(Change { before, after: after.clone(), is_removal: false });
        after
    }

    pub fn remove(&mut self, resource: Resource, namespace: &str, name: &str) {
        let objects = self.objects.entry(resource.names().plural).or_default();
        if let Some(before) = objects.remove(&(namespace.to_owned(), name.to_owned())) {
            let after = Stored::new(resource, before.json.clone(), self.log.len() + 1);
            self.log.push(Change { before: Some(before), after, is_removal: true });
        }
    }
}

/// What a list or a watch asks for.
pub struct Filter {
    pub resource: Resource,
    namespace: String,
    labels: Vec<Term>,
    fields: Vec<Term>,
}

struct Term {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Filter {
    pub fn of(address: &Address) -> Self {
        Self {
            resource: address.resource,
            namespace: address.namespace.clone(),
            labels: terms(address.parameter("labelSelector")),
            fields: terms(address.parameter("fieldSelector")),
        }
    }

    pub fn matches(&self, object: &Stored) -> bool {
        let label = |key: &str| object.json["metadata"]["labels"][key].as_str();
        let field = |path: &str| path.split('.').fold(&object.json, |json, step| &json[step]).as_str();
        object.resource == self.resource
            && (self.namespace.is_empty() || self.namespace == object.namespace)
            && self.labels.iter().all(|term| term.allows(label(&term.key)))
            && self.fields.iter().all(|term| term.allows(field(&term.key)))
    }

    /// The type of the event with which a watch shows `change`.
    pub fn event(&self, change: &Change) -> Option<&'static str> {
        let was_shown = change.before.as_ref().is_some_and(|before| self.matches(before));
        let is_shown = !change.is_removal && self.matches(&change.after);
        match (was_shown, is_shown) {
            (false, false) => None,
            (false, true) => Some("ADDED"),
            (true, true) => Some("MODIFIED"),
            (true, false) => Some("DELETED"),
        }
    }
}

impl Term {
    fn parse(text: &str) -> Self {
        for (operator, is_negated) in [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)] {
            if let Some((key, values)) = text.split_once(operator) {
                let values = values.trim_matches(['(', ')']).split(',').map(|value| value.trim().to_owned()).collect();
                return Self { key: key.to_owned(), values: Some(values), is_negated };
            }
        }
        Self { key: text.trim_start_matches('!').to_owned(), values: None, is_negated: text.starts_with('!') }
    }

    fn allows(&self, value: Option<&str>) -> bool {
        let is_among = match (value, &self.values) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(value), Some(values)) => values.iter().any(|it| it == value),
        };
        is_among != self.is_negated
    }
}

fn terms(selector: &str) -> Vec<Term> {
    let mut is_in_a_set = false;
    let ends_a_term = move |character: char| {
        is_in_a_set = character == '(' || (is_in_a_set && character != ')');
        character == ',' && !is_in_a_set
    };
    selector.split(ends_a_term).map(str::trim).filter(|term| !term.is_empty()).map(Term::parse).collect()
}
