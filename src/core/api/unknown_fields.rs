//! Fields of a policy or a Safeguard that its schema does not have.
//!
//! The API server drops such a field unless the client is strict, and a policy without its `selector` selects
//! everything. So the CRDs preserve them, an admission rule refuses them, and this module finds those that are stored.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{CleanupPolicy, Safeguard};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

pub static POLICY_FIELDS: LazyLock<Fields> = LazyLock::new(|| Fields::of(&json!(CleanupPolicy::crd())));
pub static SAFEGUARD_FIELDS: LazyLock<Fields> = LazyLock::new(|| Fields::of(&json!(Safeguard::crd())));

/// Every place in a resource at which a person writes named fields.
pub struct Fields(pub Vec<Section>);

pub struct Section {
    /// The way to it from the top of the resource.
    pub path: Vec<Step>,
    pub known: Vec<String>,
}

#[derive(Clone)]
pub enum Step {
    Field(String),
    EachItem,
}

impl Fields {
    fn of(crd: &Value) -> Self {
        let mut fields = Self(Vec::new());
        let known = ["apiVersion", "kind", "metadata", "spec", "status"].map(String::from).into();
        fields.0.push(Section { path: Vec::new(), known });
        if let Some(schema) = crd.pointer(SCHEMA) {
            fields.add(&schema["properties"]["spec"], vec![Step::Field("spec".into())]);
        }
        fields
    }

    fn add(&mut self, schema: &Value, path: Vec<Step>) {
        let below = |step| [path.clone(), vec![step]].concat();
        if let Some(items) = schema.get("items") {
            self.add(items, below(Step::EachItem));
        }
        if let Some(properties) = schema["properties"].as_object() {
            self.0.push(Section { path: path.clone(), known: properties.keys().cloned().collect() });
            for (name, property) in properties {
                self.add(property, below(Step::Field(name.clone())));
            }
        }
    }

    /// Makes `crd` store the fields that it does not know.
    pub fn preserve_in(&self, crd: &mut Value) {
        for section in &self.0 {
            let mut pointer = SCHEMA.to_owned();
            for step in &section.path {
                match step {
                    Step::Field(name) => pointer.extend(["/properties/", name]),
                    Step::EachItem => pointer.push_str("/items"),
                }
            }
            if let Some(schema) = crd.pointer_mut(&pointer) {
                schema["x-kubernetes-preserve-unknown-fields"] = true.into();
            }
        }
    }

    /// The paths of the unknown fields of `resource`, such as `spec.mod`.
    pub fn unknown_in(&self, resource: &Value) -> Vec<String> {
        let mut unknown = Vec::new();
        for section in &self.0 {
            let objects = section.values_in(resource).into_iter().filter_map(Value::as_object);
            for key in objects.flat_map(|object| object.keys()) {
                if !section.known.contains(key) {
                    unknown.push(format!("{}{key}", section.prefix()));
                }
            }
        }
        unknown
    }
}

impl Section {
    /// What stands before the name of a field here, such as `spec.byName[].`.
    pub fn prefix(&self) -> String {
        let mut prefix = String::new();
        for step in &self.path {
            match step {
                Step::Field(name) => prefix.extend([name, "."]),
                Step::EachItem => prefix.insert_str(prefix.len() - 1, "[]"),
            }
        }
        prefix
    }

    fn values_in<'a>(&self, resource: &'a Value) -> Vec<&'a Value> {
        let mut values = vec![resource];
        for step in &self.path {
            values = match step {
                Step::Field(name) => values.into_iter().filter_map(|value| value.get(name)).collect(),
                Step::EachItem => values.into_iter().filter_map(Value::as_array).flatten().collect(),
            };
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_unknown_at_any_depth_but_the_key_of_a_label_is_none() {
        let owner = json!({"kind": "Secret", "selector": {"matchLabels": {"any": "thing"}, "matchLabel": {}}});
        let mappings = json!([{"name": {"label": "a"}}, {"name": {"lable": "a"}}]);
        let policy = json!({"mode": "Report", "spec": {"owner": owner, "byName": mappings, "mod": "Report"}});
        let expected = ["mode", "spec.mod", "spec.byName[].name.lable", "spec.owner.selector.matchLabel"];
        assert_eq!(POLICY_FIELDS.unknown_in(&policy), expected);
    }
}
