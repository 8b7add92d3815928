//! How an installed object differs from the shipped one. The server adds defaults, and leaves out what is empty.

use serde_json::Value;

/// What the server fills in for an admission policy or its binding.
const DEFAULTS: [(&str, &str); 3] = [("matchPolicy", "Equivalent"), ("scope", "*"), ("failurePolicy", "Fail")];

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
