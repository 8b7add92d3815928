//! Pieces of CEL that the admission policies share. None of them fails on an object that lacks a field.

use serde_json::{Value, json};

use crate::api::OwnerKind;
use crate::model::marks::{self, Mark};
use crate::model::{GroupKind, Selector};

/// The request's resource as kubectl names it.
pub const RESOURCE: &str =
    "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)";

/// A string literal. A policy's text reaches an expression in no other way.
pub fn text(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\\".contains(&byte));
    // CEL reads every escape that JSON writes.
    if is_plain { format!("'{value}'") } else { json!(value).to_string() }
}

/// A list of string literals.
pub fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", values.into_iter().map(|value| text(value.as_ref())).collect::<Vec<_>>().join(", "))
}

pub fn any(conditions: impl IntoIterator<Item = String>) -> String {
    conditions.into_iter().reduce(|all, next| format!("{all} || {next}")).map_or("false".into(), |c| format!("({c})"))
}

pub fn all(conditions: impl IntoIterator<Item = String>) -> String {
    conditions.into_iter().reduce(|all, next| format!("{all} && {next}")).map_or("true".into(), |c| format!("({c})"))
}

/// The value of the label that the expression `key` gives, or the empty string.
pub fn label(object: &str, key: &str) -> String {
    format!("{object}.metadata.?labels[?{key}].orValue('')")
}

/// The value of the annotation `key`, or the empty string.
pub fn annotation(object: &str, key: &str) -> String {
    format!("{object}.metadata.?annotations[?{}].orValue('')", text(key))
}

/// Whether `object` carries `mark`.
pub fn carries(object: &str, mark: &Mark) -> String {
    let sections = [("labels", mark.is_label), ("annotations", mark.is_annotation)];
    any(sections.into_iter().filter(|(_, counts)| *counts).map(|(section, _)| {
        let entry = format!("{object}.metadata.?{section}[?{}]", text(mark.key));
        let value = format!("{entry}.orValue('')");
        match mark.value {
            marks::Value::Any => format!("{entry}.hasValue()"),
            marks::Value::AnyBut(other) => format!("{entry}.orValue({0}) != {0}", text(other)),
            marks::Value::Exactly(exact) => format!("{entry} == optional.of({})", text(exact)),
            marks::Value::Word(word) => says(&value, word),
            marks::Value::Containing(parts) => format!("{}.exists(part, {value}.contains(part))", texts(parts)),
        }
    }))
}

/// Whether `selector` matches `object`.
pub fn selects(selector: &Selector, object: &str) -> String {
    use crate::model::Operator::{DoesNotExist, Exists, In, NotIn};
    if selector.check().is_err() {
        return "false".into();
    }
    let exists = |key: &str| format!("{object}.metadata.?labels[?{}].hasValue()", text(key));
    let among = |key: &str, values: &[String]| {
        format!("({} && {} in {})", exists(key), label(object, &text(key)), texts(values))
    };
    let equal = selector.match_labels.iter().map(|(key, value)| among(key, std::slice::from_ref(value)));
    all(equal.chain(selector.match_expressions.iter().map(|required| match required.operator {
        In => among(&required.key, &required.values),
        NotIn => format!("!{}", among(&required.key, &required.values)),
        Exists => exists(&required.key),
        DoesNotExist => format!("!{}", exists(&required.key)),
    })))
}

pub fn is_of_kind(kind: &GroupKind) -> String {
    format!("request.kind.group == {} && request.kind.kind == {}", text(&kind.group), text(&kind.kind))
}

/// Whether the selector and the names of a policy's `owner` match `object`, which is of its kind.
pub fn is_among(owner: &OwnerKind, object: &str) -> String {
    let named = owner.names.iter().map(|globs| {
        any(globs.iter().map(|glob| format!("{object}.metadata.name.matches({})", text(&glob_as_regex(glob)))))
    });
    all(owner.selector.iter().map(|selector| selects(selector, object)).chain(named))
}

fn glob_as_regex(glob: &str) -> String {
    let part = |c: char| match c {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        c if c.is_ascii_alphanumeric() || c == '-' => c.to_string(),
        c => format!("\\x{{{:x}}}", u32::from(c)),
    };
    format!("^{}$", glob.chars().map(part).collect::<String>())
}

/// Whether the `section` of `object`'s metadata, labels or annotations, may have one of `keys`. What it costs does not
/// grow with their number.
pub fn has_key<T: AsRef<str>>(object: &str, section: &str, keys: impl IntoIterator<Item = T>) -> String {
    let map = format!("{object}.metadata.{section}");
    format!("(has({map}) && (size({map}) > 100 || {map}.exists(key, key in {})))", texts(keys))
}

/// Whether `value` is `word`, but for case and surrounding space.
fn says(value: &str, word: &str) -> String {
    format!("{value}.trim().lowerAscii() == '{word}'")
}

pub fn one_line(expression: &str) -> String {
    expression.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// A policy's `matchConditions`.
pub fn applies(condition: &str) -> Value {
    json!([{"name": "applies", "expression": one_line(condition)}])
}

/// A policy's `variables`. Each is evaluated at its first use, if there is one.
pub fn variables(named: &[(String, String)]) -> Value {
    named.iter().map(|(name, expression)| json!({"name": name, "expression": one_line(expression)})).collect()
}
