//! Turns a template and its values into objects, as `oc process` does.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::read::type_name;
use super::substitute::{Substitution, references};
use super::{Error, MAX_INSTANCE_MEMORY, Values, legacy};
use crate::api::Template;
use crate::document::{KEY_SIZE, MAP_SIZE, MAX_EXPANSION, NODE_SIZE};
use crate::model::text::clip;

/// What becomes of a `List` among the objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Keep,
    /// As for an instance, whose objects must also be complete, and expand less.
    Flatten,
}

pub struct Processed {
    pub objects: Vec<Value>,
    /// They quote the template, never a value.
    pub warnings: Vec<String>,
}

/// `values` are what [`choose`](super::choose) returned. `labels` win over the template's.
pub fn process(
    mut template: Template,
    values: &Values,
    labels: &BTreeMap<String, String>,
    lists: Lists,
) -> Result<Processed, Error> {
    let objects = std::mem::take(&mut template.objects);
    let substitution = Substitution::new(&template, values);
    let labels = || template.labels.iter().chain(labels);
    let length = |text: &String| text.len() + substitution.text_growth(text);
    let per_object: usize = labels().map(|(key, value)| KEY_SIZE + NODE_SIZE + length(key) + length(value)).sum();
    // An object lies inside the template's map and its list of objects.
    let growth = objects.iter().map(|object| substitution.growth(object, 2)).sum::<Result<usize, _>>()?;
    let within_limits = |of_labels: usize| match growth.saturating_add(of_labels) {
        added if added > MAX_EXPANSION => Err(Error::Expansion),
        added if added > MAX_INSTANCE_MEMORY && lists == Lists::Flatten => Err(Error::InstanceExpansion),
        _ => Ok(()),
    };
    within_limits(per_object)?;
    let mut run = Run {
        labels: labels().map(|(key, value)| (substitution.text(key), substitution.text(value).into())).collect(),
        substitution,
        lists,
        done: Processed { objects: Vec::new(), warnings: Vec::new() },
    };
    objects.into_iter().for_each(|object| run.expand(object));
    if per_object > 0 {
        within_limits(run.done.objects.iter().map(|object| label_growth(object, per_object)).sum())?;
    }
    for (index, object) in run.done.objects.iter_mut().enumerate() {
        finish(object, &run.labels, lists).map_err(|why| Error::Invalid(format!("objects[{index}] {why}")))?;
    }
    Ok(run.done)
}

/// The template's `message`. A generated parameter that is not in `values` stays a reference.
pub fn message(template: &Template, values: &Values) -> Result<String, Error> {
    let substitution = Substitution::new(template, values);
    if substitution.text_growth(&template.message) > MAX_EXPANSION {
        return Err(Error::Expansion);
    }
    Ok(substitution.text(&template.message))
}

struct Run<'a> {
    substitution: Substitution<'a>,
    labels: Map<String, Value>,
    lists: Lists,
    done: Processed,
}

impl Run<'_> {
    fn expand(&mut self, mut source: Value) {
        if self.lists == Lists::Flatten
            && let Some(items) = items_mut(&mut source)
        {
            return items.drain(..).for_each(|item| self.expand(item));
        }
        if let Some(why) = drop_namespace(&mut source) {
            let [kind, name] =
                [&source["kind"], &source["metadata"]["name"]].map(|text| clip(text.as_str().unwrap_or_default(), 253));
            self.done.warnings.push(format!("{kind} {name}: {why}"));
        }
        self.add(self.substitution.value(source));
    }

    /// A parameter may have brought a List of its own.
    fn add(&mut self, mut object: Value) {
        if self.lists == Lists::Flatten
            && let Some(items) = items_mut(&mut object)
        {
            return items.drain(..).for_each(|item| self.add(item));
        }
        self.done.objects.push(object);
    }
}

/// Takes off a namespace that refers to no parameter, and returns the warning. oc leaves "" for one that is no string.
fn drop_namespace(object: &mut Value) -> Option<String> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let found = match metadata.get("namespace")? {
        Value::String(text) if text.is_empty() || references(text).next().is_some() => return None,
        Value::String(text) => {
            let text = clip(text, 253);
            metadata.remove("namespace");
            return Some(format!(
                "its literal namespace {text:?} is dropped; to keep one, write it as a parameter, such as ${{NAMESPACE}}"
            ));
        }
        Value::Null => None,
        other => Some(type_name(other)),
    };
    metadata.insert("namespace".into(), "".into());
    found.map(|found| format!("its namespace is {found}, and is dropped; a parameter is written as ${{NAMESPACE}}"))
}

/// The items, if `object` is a `List`, a `ConfigMapList` or the like.
pub(super) fn items(object: &Value) -> Option<&Vec<Value>> {
    if object["kind"].as_str()?.ends_with("List") { object["items"].as_array() } else { None }
}

fn items_mut(object: &mut Value) -> Option<&mut Vec<Value>> {
    items(object)?;
    object["items"].as_array_mut()
}

/// What labelling adds to `object`: the labels, and the maps that it lacks for them.
fn label_growth(object: &Value, per_object: usize) -> usize {
    if let Some(items) = items(object) {
        return items.iter().map(|item| label_growth(item, per_object)).sum();
    }
    let maps = [object, &object["metadata"], &object["metadata"]["labels"]];
    per_object + MAP_SIZE * maps.iter().filter(|map| map.as_object().is_none_or(Map::is_empty)).count()
}

fn finish(object: &mut Value, labels: &Map<String, Value>, lists: Lists) -> Result<(), &'static str> {
    let kind = object["kind"].as_str().filter(|kind| !kind.is_empty()).ok_or("has no kind")?;
    match object["apiVersion"].as_str().unwrap_or_default() {
        "v1" => object["apiVersion"] = legacy::api_version(kind).unwrap_or("v1").into(),
        "" if lists == Lists::Flatten => return Err("has no apiVersion"),
        "" => object["apiVersion"] = "".into(),
        _ => {}
    }
    label(object, labels)
}

fn label(object: &mut Value, labels: &Map<String, Value>) -> Result<(), &'static str> {
    if labels.is_empty() {
        return Ok(());
    }
    if let Some(items) = items_mut(object) {
        return items.iter_mut().try_for_each(|item| label(item, labels));
    }
    let own = metadata_map(object, "labels").ok_or("has metadata or labels that are not a map")?;
    own.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    own.extend(labels.clone());
    Ok(())
}

/// An object's `labels` or `annotations`, added if absent. `None` if something else is in their place.
pub fn metadata_map<'a>(object: &'a mut Value, field: &str) -> Option<&'a mut Map<String, Value>> {
    ["metadata", field].into_iter().try_fold(object.as_object_mut()?, |parent, key| {
        let child = parent.entry(key).or_insert(Value::Null);
        if child.is_null() {
            *child = Map::new().into();
        }
        child.as_object_mut()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(template: Value, lists: Lists) -> Result<Processed, Error> {
        process(serde_json::from_value(template).unwrap(), &Values::new(), &BTreeMap::new(), lists)
    }

    #[test]
    fn the_items_of_a_flattened_list_are_objects_like_any_other() {
        let route = json!({"apiVersion": "v1", "kind": "Route", "metadata": {"name": "r", "namespace": "literal"}});
        let list = |item| json!({"apiVersion": "v1", "kind": "List", "items": [item]});
        let template = json!({"objects": [list(list(route))]});
        assert_eq!(run(template.clone(), Lists::Keep).unwrap().objects, template["objects"].as_array().unwrap()[..]);
        let flat = run(template, Lists::Flatten).unwrap();
        let expected = json!({"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": {"name": "r"}});
        assert_eq!((flat.objects, flat.warnings.len()), (vec![expected], 1));
    }

    #[test]
    fn labels_count_towards_the_expansion() {
        let template = json!({"labels": {"a": "x".repeat(1 << 20)}, "objects": vec![json!({"kind": "A"}); 65]});
        assert_eq!(run(template, Lists::Keep).err(), Some(Error::Expansion));
        let template = json!({"labels": {"a": "x".repeat(1 << 20)}, "objects": vec![json!({"kind": "A"}); 17]});
        assert_eq!(run(template, Lists::Flatten).err(), Some(Error::InstanceExpansion));
    }

    #[test]
    fn a_misshapen_object_is_an_error() {
        for object in [json!(1), json!({}), json!({"kind": "A", "metadata": 1}), json!({"kind": "List", "items": [1]})]
        {
            let result = run(json!({"labels": {"a": "b"}, "objects": [object]}), Lists::Keep);
            assert!(matches!(result, Err(Error::Invalid(why)) if why.starts_with("objects[0] ")));
        }
    }
}
