//! Pieces of CEL that the admission policies share. None of them fails on an object that lacks a field.

use serde_json::{Value, json};

/// The request's resource as kubectl names it.
pub const RESOURCE: &str =
    "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)";

/// The value of the label that the expression `key` gives, or the empty string.
pub fn label(object: &str, key: &str) -> String {
    format!("{object}.metadata.?labels[?{key}].orValue('')")
}

/// The value of the annotation `key`, or the empty string.
pub fn annotation(object: &str, key: &str) -> String {
    format!("{object}.metadata.?annotations[?'{key}'].orValue('')")
}

/// Whether `value` is `word`, but for case and surrounding space.
pub fn says(value: &str, word: &str) -> String {
    format!("{value}.trim().lowerAscii() == '{word}'")
}

pub fn one_line(expression: &str) -> String {
    expression.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// A policy's `variables`. Each is evaluated at its first use, if there is one.
pub fn variables(named: &[(String, String)]) -> Value {
    named.iter().map(|(name, expression)| json!({"name": name, "expression": one_line(expression)})).collect()
}
