//! Checks the broker's replies against the specification's `openapi.yaml`, if its path is in `TETHER_OSB_OPENAPI`.

use std::sync::LazyLock;

use super::*;

static SPECIFICATION: LazyLock<Option<Value>> = LazyLock::new(|| {
    let path = std::env::var_os("TETHER_OSB_OPENAPI")?;
    Some(serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap())
});

pub fn has_specification() -> bool {
    SPECIFICATION.is_some()
}

/// Refusals that the specification's text allows on any route, and that the file lists on few or none.
const ANYWHERE: [u16; 6] = [401, 403, 408, 412, 413, 503];

#[track_caller]
pub fn check_reply(method: &str, path: &str, reply: &Reply) {
    let Some(specification) = &*SPECIFICATION else { return };
    let segments = || path.split('?').next().unwrap().split('/');
    let fits = |route: &str| {
        route.split('/').count() == segments().count()
            && route.split('/').zip(segments()).all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
    };
    let route = specification["paths"].as_object().unwrap().iter().find(|(route, _)| fits(route));
    let operation = route.map_or(&Value::Null, |(_, methods)| &methods[method.to_lowercase()]);
    let mut schema = &operation["responses"][reply.code.to_string()]["content"]["application/json"]["schema"];
    if schema.is_null() {
        let allowed = ANYWHERE.contains(&reply.code) || reply.code == 400 || (operation.is_null() && reply.code > 400);
        assert!(allowed, "{method} {path} may not answer {reply:?}");
        schema = &specification["components"]["schemas"]["Error"];
    }
    assert!(is_valid(specification, schema, &reply.body), "{method} {path}: {reply:?} is not a {schema}");
}

/// It knows the keywords that the file uses, and panics on any other.
fn is_valid(specification: &Value, schema: &Value, value: &Value) -> bool {
    let valid = |schema, value| is_valid(specification, schema, value);
    schema.as_object().unwrap().iter().all(|(keyword, rule)| match (keyword.as_str(), rule.text("")) {
        ("$ref", pointer) => valid(specification.pointer(&pointer[1..]).unwrap(), value),
        ("type", "object") => value.is_object(),
        ("type", "array") => value.is_array(),
        ("type", "string") => value.is_string(),
        ("type", "boolean") => value.is_boolean(),
        ("type", "integer") => value.is_i64(),
        ("enum", _) => rule.items("").contains(value),
        ("required", _) => rule.items("").iter().all(|name| value.get(name.text("")).is_some()),
        ("items", _) => value.items("").iter().all(|item| valid(rule, item)),
        ("properties", _) => {
            rule.as_object().unwrap().iter().all(|(name, rule)| value.get(name).is_none_or(|field| valid(rule, field)))
        }
        ("description" | "default" | "deprecated", _) => true,
        _ => panic!("the schema has {keyword}: {rule}"),
    })
}
