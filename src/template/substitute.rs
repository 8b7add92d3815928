//! Replaces `${NAME}` and `${{NAME}}` in one pass, so that a value is never expanded again.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::parameters::declared;
use super::{Error, Values};
use crate::api::Template;
use crate::document::{KEY_SIZE, MAX_DEPTH, Size, whole_number};

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Each `${NAME}` in `text`: where it starts, and the name.
pub fn references(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('$').filter_map(move |(at, _)| {
        let rest = text[at + 1..].strip_prefix('{')?;
        let (name, after) = rest.split_at(rest.bytes().take_while(|byte| is_name_byte(*byte)).count());
        (!name.is_empty() && after.starts_with('}')).then_some((at, name))
    })
}

struct Replacement<'a> {
    text: &'a str,
    size: OnceCell<Size>,
}

impl Replacement<'_> {
    /// The size of [`Self::json`], found without building it.
    fn size(&self) -> &Size {
        self.size.get_or_init(|| match serde_json::from_str::<IgnoredAny>(self.text) {
            Ok(_) => Size::of_json(self.text.as_bytes()),
            Err(_) => Size { bytes: self.text.len(), values: 1, ..Size::default() },
        })
    }

    /// The value of `${{NAME}}`.
    fn json(&self) -> Value {
        let integer = self.text.trim().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let starts_a_collection = self.text.trim_start().starts_with(['{', '[']);
        // What only begins like JSON is not parsed: the part before the mistake has not been counted.
        if starts_a_collection && self.size().depth == 0 {
            return self.text.into();
        }
        let mut value = match serde_json::from_str::<Value>(self.text) {
            // Digits that no integer can hold stay text, instead of being rounded.
            Ok(value) if !(integer && value.is_f64()) => value,
            _ => self.text.into(),
        };
        respell_whole_numbers(&mut value);
        value
    }
}

fn respell_whole_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_whole_numbers),
        Value::Object(map) => map.values_mut().for_each(respell_whole_numbers),
        Value::Number(number) => *number = whole_number(number).unwrap_or_else(|| number.clone()),
        _ => {}
    }
}

pub struct Substitution<'a>(HashMap<&'a str, Replacement<'a>>);

impl<'a> Substitution<'a> {
    /// A parameter that is not in `values` has its default. If it has none and would be generated, it is left alone.
    pub fn new(template: &'a Template, values: &'a Values) -> Self {
        let replacements = declared(template).into_iter().filter_map(|(name, parameter)| {
            if !is_name(name) {
                return None;
            }
            let default = Some(&parameter.value).filter(|value| !value.is_empty() || parameter.generate.is_empty());
            let text = values.get(name).or(default)?;
            Some((name, Replacement { text, size: OnceCell::new() }))
        });
        Self(replacements.collect())
    }

    /// The parameter that `text` is wholly a `${{NAME}}` of.
    fn whole(&self, text: &str) -> Option<(&&'a str, &Replacement<'a>)> {
        self.0.get_key_value(text.strip_prefix("${{")?.strip_suffix("}}")?)
    }

    /// At most how many bytes substitution adds to `text`.
    pub fn text_growth(&self, text: &str) -> usize {
        match self.whole(text) {
            Some((_, replacement)) => replacement.size().memory() + replacement.size().keys * KEY_SIZE,
            None => references(text).filter_map(|(_, name)| self.0.get(name)).map(|found| found.text.len()).sum(),
        }
    }

    /// At most how many bytes substitution adds to `value`, which lies inside `depth` maps and lists.
    pub fn growth(&self, value: &Value, depth: usize) -> Result<usize, Error> {
        match value {
            Value::String(text) => match self.whole(text) {
                Some((name, found)) if depth + found.size().depth > MAX_DEPTH => Err(Error::TooDeep((*name).into())),
                _ => Ok(self.text_growth(text)),
            },
            Value::Array(items) => items.iter().map(|item| self.growth(item, depth + 1)).sum(),
            Value::Object(map) => {
                map.iter().map(|(key, value)| Ok(self.text_growth(key) + self.growth(value, depth + 1)?)).sum()
            }
            _ => Ok(0),
        }
    }

    /// For a place where only a string can go.
    pub fn text(&self, text: &str) -> String {
        if let Some((_, replacement)) = self.whole(text) {
            return serde_json::from_str(replacement.text).unwrap_or_else(|_| replacement.text.to_owned());
        }
        let mut out = String::with_capacity(text.len());
        let mut copied = 0;
        for (at, name) in references(text) {
            if let Some(replacement) = self.0.get(name) {
                out.extend([&text[copied..at], replacement.text]);
                copied = at + name.len() + "${}".len();
            }
        }
        out + &text[copied..]
    }

    /// It takes `value` apart as it goes, so that a template is never in memory twice.
    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) if text.contains('$') => match self.whole(&text) {
                Some((_, replacement)) => replacement.json(),
                None => self.text(&text).into(),
            },
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(old) => {
                let mut map = serde_json::Map::new();
                for (key, old) in old {
                    let was_null = old.is_null();
                    let new = self.value(old);
                    if was_null || !new.is_null() {
                        map.insert(if key.contains('$') { self.text(&key) } else { key }, new);
                    }
                }
                map.into()
            }
            Value::Number(number) => whole_number(&number).unwrap_or(number).into(),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn with<T>(a: &str, b: &str, test: impl FnOnce(Substitution) -> T) -> T {
        let parameters = json!([{"name": "A", "value": a}, {"name": "B", "value": b}]);
        let template = serde_json::from_value(json!({"parameters": parameters})).unwrap();
        test(Substitution::new(&template, &Values::new()))
    }

    #[test]
    fn double_braces_give_json_only_as_a_whole_string() {
        for (text, expected) in [
            ("3", json!({"k": 3})),
            ("9007199254740993", json!({"k": 9007199254740993u64})),
            ("123456789012345678901234", json!({"k": "123456789012345678901234"})),
            (r#"{"x": ["${B}", 1.0]}"#, json!({"k": {"x": ["${B}", 1]}})),
            ("not json", json!({"k": "not json"})),
            ("null", json!({})),
        ] {
            assert_eq!(with(text, "b", |s| s.value(json!({"k": "${{A}}"}))), expected);
        }
        let untouched = json!({"k": "x${{A}}", "l": "${{C}}", "m": null});
        assert_eq!(with("1", "b", |s| s.value(untouched.clone())), untouched);
    }

    proptest! {
        #![proptest_config(crate::template::seeded())]

        #[test]
        fn substitution_is_one_pass_and_within_its_estimate(
            text in r"(\$\{[ABC]\}|\$\{|[${}ABé ]){0,12}x",
            a in r"(\$\{[AB]\}|[$}é]){0,4}",
            b in r"\PC{0,4}",
        ) {
            let reference = regex::Regex::new(r"\$\{([AB])\}").unwrap();
            let expected = reference.replace_all(&text, |name: &regex::Captures| if &name[1] == "A" { &a } else { &b });
            let (result, growth) = with(&a, &b, |s| (s.value(json!({&text: [&text]})), s.text_growth(&text)));
            prop_assert_eq!(result, json!({&*expected: [&expected]}));
            prop_assert!(expected.len() <= text.len() + growth);
        }

        #[test]
        fn no_value_panics_as_json(a in r#"(null|1e999|-|0|[\[\]{}:,"\\é ]){0,8}"#) {
            let list = with(&a, "", |s| s.value(json!(["${{A}}", {"${{A}}": 1}])));
            prop_assert!(list[0] == a || serde_json::from_str::<Value>(&a).is_ok());
        }
    }
}
