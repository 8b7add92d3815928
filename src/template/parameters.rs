//! Gives each parameter its value: the one given, else its default, else a generated one.

use std::collections::{BTreeMap, BTreeSet};

use rand::CryptoRng;

use super::Error;
use super::expression::Expression;
use crate::api::{Parameter, Template};
use crate::document::MAX_EXPANSION;

/// Parameter values by name.
pub type Values = BTreeMap<String, String>;

/// The parameters by name. Of two with the same name, the last counts.
pub(super) fn declared(template: &Template) -> BTreeMap<&str, &Parameter> {
    template.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter)).collect()
}

/// The names that the template declares more than once.
pub fn repeated(template: &Template) -> BTreeSet<&str> {
    let mut seen = BTreeSet::new();
    template.parameters.iter().map(|parameter| parameter.name.as_str()).filter(|name| !seen.insert(*name)).collect()
}

/// The names in `given` that the template has no parameter for.
pub fn unknown<'a>(template: &Template, given: &'a Values) -> Vec<&'a str> {
    let declared = declared(template);
    given.keys().map(String::as_str).filter(|name| !declared.contains_key(name)).collect()
}

/// Whether [`choose`] will succeed.
pub fn check(template: &Template, given: &Values) -> Result<(), Error> {
    generators(template, given).map(drop)
}

/// As [`check`], and whether a Secret can hold what [`choose`] returns. It generates nothing.
pub fn check_for_instance(template: &Template, given: &Values) -> Result<(), Error> {
    let generated = generators(template, given)?.into_iter().map(|(name, from)| (name, from.length()));
    let known = declared(template).into_keys().filter_map(|name| Some((name, given.get(name)?.len())));
    super::limits::check_values(known.chain(generated))
}

/// The values that are not the template's defaults: those given for its parameters, and those generated now. Given
/// its own result, it returns that again.
pub fn choose(template: &Template, given: &Values, rng: &mut impl CryptoRng) -> Result<Values, Error> {
    let generated = generators(template, given)?.into_iter().map(|(name, from)| (name.to_owned(), from.generate(rng)));
    let declared = declared(template);
    let known = given.iter().filter(|(name, _)| declared.contains_key(name.as_str()));
    Ok(known.map(|(name, value)| (name.clone(), value.clone())).chain(generated).collect())
}

fn generators<'a>(template: &'a Template, given: &Values) -> Result<Vec<(&'a str, Expression<'a>)>, Error> {
    let mut generators = Vec::new();
    let mut missing = Vec::new();
    let mut total = 0;
    for (name, parameter) in declared(template) {
        let mut length = given.get(name).unwrap_or(&parameter.value).len();
        if length == 0 && !given.contains_key(name) && !parameter.generate.is_empty() {
            let expression = expression(parameter).map_err(|why| Error::Invalid(format!("parameter {name}: {why}")))?;
            length = expression.length();
            total += length;
            generators.push((name, expression));
        }
        if length == 0 && parameter.required {
            missing.push(name.to_owned());
        }
    }
    if total > MAX_EXPANSION {
        return Err(Error::Expansion);
    }
    if missing.is_empty() { Ok(generators) } else { Err(Error::Missing(missing)) }
}

fn expression(parameter: &Parameter) -> Result<Expression<'_>, String> {
    if parameter.generate != "expression" {
        return Err(format!("there is no generator {:?}; write `generate: expression`", parameter.generate));
    }
    Expression::parse(&parameter.from).map_err(|why| {
        let from = crate::model::text::clip(&parameter.from, 80);
        format!("cannot generate from {from}: {why}; write a pattern like [a-zA-Z0-9]{{16}}")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_given_value_wins_even_if_empty_and_a_choice_is_stable() {
        let random = |name: &str| json!({"name": name, "generate": "expression", "from": "[a-z]{20}"});
        let parameters = json!([random("CLEARED"), random("RANDOM"), {"name": "DEFAULT", "value": "d"}]);
        let template: Template = serde_json::from_value(json!({"parameters": parameters})).unwrap();
        let given = Values::from([("CLEARED".into(), String::new()), ("OTHER".into(), "x".into())]);
        let chosen = choose(&template, &given, &mut rand::rng()).unwrap();
        assert_eq!(chosen.iter().map(|(k, v)| (&**k, v.len())).collect::<Vec<_>>(), [("CLEARED", 0), ("RANDOM", 20)]);
        assert_eq!(choose(&template, &chosen, &mut rand::rng()).unwrap(), chosen);
        assert_ne!(choose(&template, &given, &mut rand::rng()).unwrap(), chosen);
        assert_eq!(unknown(&template, &given), ["OTHER"]);
    }
}
