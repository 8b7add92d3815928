//! How an installed object differs from the shipped one. The server adds defaults, and leaves out what is empty.

use serde_json::Value;

/// What the server fills in for an admission policy or its binding.
const DEFAULTS: [(&str, &str); 3] = [("matchPolicy", "Equivalent"), ("scope", "*"), ("failurePolicy", "Fail")];

/// Whether `found` is `wanted`, but for what the server does.
pub fn is_same(found: &Value, wanted: &Value) -> bool {
    has_all_of(found, wanted) && added_to(found, wanted).is_none()
}

/// The `spec` of an installed object, without the fields that the collector writes.
pub fn shipped_part(found: &Value) -> Value {
    let [kind, name] = [&found["kind"], &found["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
    let mut spec = found["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| !super::compiled::written_fields(kind, name).contains(&field.as_str()));
    spec.into()
}

/// Whether a binding refuses every request that its policy objects to.
pub fn denies_everywhere(binding: &Value) -> bool {
    let spec = &binding["spec"];
    spec["validationActions"].as_array().is_some_and(|actions| actions.contains(&"Deny".into()))
        && spec["policyName"] == binding["metadata"]["name"]
        && added_to(&spec["matchResources"], &Value::Null).is_none()
}

/// Whether `found` has all that `wanted` has.
pub fn has_all_of(found: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| has_all_of(&found[key], value)),
        Value::Array(items) => {
            found.as_array().map_or(0, Vec::len) == items.len()
                && items.iter().enumerate().all(|(i, item)| has_all_of(&found[i], item))
        }
        Value::Number(number) => found.as_f64() == number.as_f64(),
        Value::String(text) if text.is_empty() => found.as_str().is_none_or(str::is_empty),
        wanted => found == wanted || (found.is_null() && *wanted == false),
    }
}

/// The path of a field that `found` has beyond `wanted` and the defaults.
pub fn added_to(found: &Value, wanted: &Value) -> Option<String> {
    match found {
        Value::Object(fields) => {
            let is_default =
                |key: &str, value: &Value| value.as_str().is_some_and(|text| DEFAULTS.contains(&(key, text)));
            let mut others = fields.iter().filter(|(key, value)| !is_default(key, value));
            others.find_map(|(key, value)| Some(format!(".{key}{}", added_to(value, &wanted[key])?)))
        }
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(i, item)| Some(format!("[{i}]{}", added_to(item, &wanted[i])?)))
        }
        _ => (wanted.is_null() && !found.is_null()).then(String::new),
    }
}
