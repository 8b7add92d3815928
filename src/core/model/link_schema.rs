//! What the API server checks of a mapping by name, so that one that cannot work is refused when it is applied.

use schemars::Schema;
use serde_json::{Value, json};

const KEY: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";
const NAMESPACE: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const NO_KEY: &str = "is not a valid key; write one like example.com/tenant";

pub fn source(schema: &mut Schema) {
    let sources = "(has(self.label) ? 1 : 0) + (has(self.annotation) ? 1 : 0) + (has(self.value) ? 1 : 0)";
    add(schema, "", checks(&[(&format!("{sources} == 1"), "give exactly one of label, annotation and value")]));
    for (field, rule, message) in [
        ("label", format!("self.matches('{KEY}')"), NO_KEY),
        ("annotation", format!("self.lowerAscii().matches('{KEY}')"), NO_KEY),
        ("value", format!("self.matches('{NAMESPACE}')"), "is not the name of a namespace"),
    ] {
        let field = format!("/properties/{field}");
        add(schema, &field, checks(&[(&rule, message)]));
        add(schema, &field, json!({"maxLength": 317}));
    }
}

pub fn mapping(schema: &mut Schema) {
    let selects_by_label = "has(self.name.label) || (has(self.__namespace__) && has(self.__namespace__.label)) \
        || (has(self.selector) && ((has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0) \
        || (has(self.selector.matchExpressions) \
        && self.selector.matchExpressions.exists(e, e.operator in ['In', 'Exists']))))";
    let can_match = "!has(self.name.label) || !has(self.selector) || !has(self.selector.matchExpressions) \
        || !self.selector.matchExpressions.exists(e, e.operator == 'DoesNotExist' && e.key == self.name.label)";
    let rules = [
        ("!has(self.name.value)", "the name must be read from a label or an annotation; only namespace takes a value"),
        (
            selects_by_label,
            "a mapping that reads no label needs a selector that requires one, or every object in the cluster would be \
             watched",
        ),
        (can_match, "the selector excludes the label that holds the name, so nothing would match"),
    ];
    add(schema, "", checks(&rules));
    selector(schema);
}

/// The server accepts a rule only if it can bound its cost, so every list and string here has a limit.
fn selector(schema: &mut Schema) {
    let mut at = |path: &str, fields| add(schema, &format!("/properties/selector{path}"), fields);
    let has_a_requirement = "(has(self.matchLabels) && size(self.matchLabels) > 0) \
        || (has(self.matchExpressions) && size(self.matchExpressions) > 0)";
    at("", checks(&[(has_a_requirement, "an empty selector matches nothing; leave it out, or give it a requirement")]));
    let value = json!({"maxLength": 63, "pattern": LABEL_VALUE});

    at("/properties/matchLabels", json!({"maxProperties": 16}));
    let keys = format!("self.all(key, key.matches('{KEY}'))");
    at("/properties/matchLabels", checks(&[(&keys, "has a key that is not valid; write one like example.com/tier")]));
    at("/properties/matchLabels/additionalProperties", value.clone());

    at("/properties/matchExpressions", json!({"maxItems": 16}));
    let has_values = "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)";
    let message = "In and NotIn need at least one value, and Exists and DoesNotExist take none";
    at("/properties/matchExpressions/items", checks(&[(has_values, message)]));
    at("/properties/matchExpressions/items/properties/key", json!({"maxLength": 317, "pattern": KEY}));
    at("/properties/matchExpressions/items/properties/values", json!({"maxItems": 64}));
    at("/properties/matchExpressions/items/properties/values/items", value);
}

fn checks(rules: &[(&str, &str)]) -> Value {
    let rules: Vec<Value> = rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect();
    json!({"x-kubernetes-validations": rules})
}

/// Adds `fields` to the part of `schema` that a JSON pointer names.
fn add(schema: &mut Schema, pointer: &str, fields: Value) {
    let part = if pointer.is_empty() {
        schema.as_object_mut()
    } else {
        schema.pointer_mut(pointer).and_then(Value::as_object_mut)
    };
    if let (Some(part), Value::Object(fields)) = (part, fields) {
        part.extend(fields);
    }
}
