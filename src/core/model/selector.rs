//! Label syntax and label selectors. An empty or malformed selector matches nothing.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Labels;

/// A label selector. It must hold at least one requirement, and all of them must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must have exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements on the presence and the values of labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// At least one value for In and NotIn; none for Exists and DoesNotExist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    fn requirements(&self) -> BTreeSet<Requirement> {
        let equal = |(key, value): (&String, &String)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        };
        self.match_labels.iter().map(equal).chain(self.match_expressions.iter().cloned()).collect()
    }

    /// Says what is wrong with the selector.
    pub fn check(&self) -> Result<(), String> {
        let requirements = self.requirements();
        if requirements.is_empty() {
            return Err("it is empty; leave it out to select every object of the kind".into());
        }
        for Requirement { key, operator, values } in &requirements {
            check_label_key(key)?;
            if matches!(operator, Operator::In | Operator::NotIn) == values.is_empty() {
                let needs = if values.is_empty() { "needs at least one value" } else { "takes no values" };
                return Err(format!("{operator:?} on {key:?} {needs}"));
            }
            if let Some(value) = values.iter().find(|value| !is_label_value(value)) {
                return Err(format!("{value:?} is not a valid label value"));
            }
        }
        Ok(())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let holds = |r: &Requirement| {
            let value = labels.get(&r.key);
            let listed = value.is_some_and(|value| r.values.iter().any(|v| v == value));
            match r.operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
            && self.check().is_ok()
    }
}

/// The form that a list takes. Only a selector that passes [`Selector::check`] has one.
impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let written = |Requirement { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key,
            Operator::DoesNotExist => format!("!{key}"),
        };
        f.write_str(&self.requirements().into_iter().map(written).collect::<Vec<_>>().join(","))
    }
}

/// As `kubectl -l` takes it.
impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_a_set = false;
        let ends_a_requirement = |c: char| {
            is_in_a_set = c == '(' || (is_in_a_set && c != ')');
            c == ',' && !is_in_a_set
        };
        let requirement = |part: &str| {
            let set = part.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
            let (key, operator, values) = match (set, part.split_once("!="), part.split_once('=')) {
                (Some((head, values)), ..) => match head.split_whitespace().collect::<Vec<_>>()[..] {
                    [key, "in"] => (key, Operator::In, Some(values)),
                    [key, "notin"] => (key, Operator::NotIn, Some(values)),
                    _ => return Err(format!("{part:?} is no requirement; write one like `tier in (web,db)`")),
                },
                (_, Some((key, value)), _) => (key, Operator::NotIn, Some(value)),
                (_, _, Some((key, value))) => (key, Operator::In, Some(value.strip_prefix('=').unwrap_or(value))),
                _ => part
                    .trim()
                    .strip_prefix('!')
                    .map_or((part, Operator::Exists, None), |key| (key, Operator::DoesNotExist, None)),
            };
            let values = values.into_iter().flat_map(|values| values.split(',')).map(|value| value.trim().to_owned());
            Ok(Requirement { key: key.trim().to_owned(), operator, values: values.collect() })
        };
        let match_expressions = text.split(ends_a_requirement).map(requirement).collect::<Result<_, _>>()?;
        let selector = Self { match_expressions, ..Self::default() };
        selector.check().map(|()| selector)
    }
}

pub fn is_label_value(value: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    value.is_empty()
        || (value.len() <= 63
            && value.starts_with(edge)
            && value.ends_with(edge)
            && value.chars().all(|c| edge(c) || "-_.".contains(c)))
}

pub fn check_label_key(key: &str) -> Result<(), String> {
    let dns_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    let (prefix_is_valid, name) = match key.split_once('/') {
        Some((prefix, name)) => (prefix.len() <= 253 && prefix.split('.').all(dns_part), name),
        None => (true, key),
    };
    if prefix_is_valid && !name.is_empty() && is_label_value(name) {
        return Ok(());
    }
    Err(format!("{key:?} is not a valid label key; write one like example.com/owner"))
}

/// Returns `name`, or says why no namespace can have it.
pub fn namespace_name(name: &str) -> Result<String, String> {
    // The prefix of a label key is made of names with a namespace's syntax.
    if name.len() > 63 || name.contains('.') || check_label_key(&format!("{name}/x")).is_err() {
        let name = super::text::clip(name, 80);
        return Err(format!("{name:?} is not a namespace name: use up to 63 lower-case letters, digits and dashes"));
    }
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn matches(selector: serde_json::Value) -> bool {
        let labels = [("tier", "web"), ("empty", "")].into_iter().collect();
        serde_json::from_value::<Selector>(selector).unwrap().matches(&labels)
    }

    fn expression(key: &str, operator: &str, values: &[&str]) -> serde_json::Value {
        json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
    }

    #[test]
    fn every_operator_selects_as_in_kubernetes() {
        assert!(matches(json!({"matchLabels": {"tier": "web", "empty": ""}})));
        assert!(!matches(json!({"matchLabels": {"tier": "db"}})));
        assert!(matches(expression("tier", "In", &["db", "web"])));
        assert!(!matches(expression("tier", "NotIn", &["web"])));
        assert!(matches(expression("absent", "NotIn", &["web"])));
        assert!(matches(expression("empty", "Exists", &[])));
        assert!(!matches(expression("tier", "DoesNotExist", &[])));
    }

    #[test]
    fn an_empty_or_malformed_selector_matches_nothing() {
        assert!(!matches(json!({})));
        assert!(!matches(expression("tier", "NotIn", &[])));
        assert!(!matches(expression("bad key", "DoesNotExist", &[])));
        assert!(!matches(expression("tier", "NotIn", &["a,b"])));
    }

    #[test]
    fn a_selector_is_read_as_kubectl_reads_it() {
        let selector: Selector = "a=1, b == 2,c!=3,d in (4, 5),e notin (6),f,!g".parse().unwrap();
        assert_eq!(selector.to_string(), "a in (1),b in (2),c notin (3),d in (4,5),e notin (6),f,!g");
        for text in ["", "a=1,", "a=b=c", "a in 1", "a on (1)", "a=1&watch=true"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_label_key_cannot_smuggle_a_selector() {
        for key in ["", "a,b", "!a", "a in (b)", "A.com/x", "a/b/c", "/a", "a/"] {
            assert!(check_label_key(key).is_err(), "{key}");
        }
        assert_eq!(check_label_key("example.com/Owner_1"), Ok(()));
    }
}
