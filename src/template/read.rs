//! Finds the templates among a file's documents, and checks their shape.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use super::Error;
use super::process::items;
use super::substitute::is_name;
use crate::api::{Parameter, Template};
use crate::model::names;
use crate::model::text::{clip, did_you_mean};

const API_VERSIONS: [&str; 3] = ["template.openshift.io/v1", "v1", names::API_VERSION];
const TEMPLATE_FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "message", "objects", "parameters", "labels"];
const PARAMETER_FIELDS: [&str; 7] = ["name", "displayName", "description", "value", "generate", "from", "required"];
const MAX_WARNINGS: usize = 100;

#[derive(Default)]
pub struct Found {
    /// At least one.
    pub templates: Vec<Template>,
    pub warnings: Vec<String>,
    /// How many warnings there were beyond [`MAX_WARNINGS`].
    untold: usize,
}

pub fn read(documents: Vec<Value>) -> Result<Found, Error> {
    let mut found = Found::default();
    documents.into_iter().try_for_each(|document| found.take(document)).map_err(Error::Invalid)?;
    if found.templates.is_empty() {
        let instead = found.warnings.first().map_or("it is empty", String::as_str);
        return Err(Error::Invalid(format!("there is no `kind: Template` in it: {instead}")));
    }
    if found.untold > 0 {
        found.warnings.push(format!("{} more warnings are left out", found.untold));
    }
    Ok(found)
}

impl Found {
    fn warn(&mut self, warning: impl FnOnce() -> String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        } else {
            self.untold += 1;
        }
    }

    fn warn_of_unknown(&mut self, fields: &Fields, known: &[&'static str]) {
        for key in fields.map.keys().filter(|key| !known.contains(&key.as_str())) {
            self.warn(|| {
                let key = clip(key, 80);
                let near = did_you_mean(&key, known.iter().copied());
                format!("{}the unknown field {key:?} is ignored.{near}", fields.path)
            });
        }
    }

    fn take(&mut self, mut document: Value) -> Result<(), String> {
        if items(&document).is_some() {
            document = document["items"].take();
        }
        match document {
            Value::Array(items) => items.into_iter().try_for_each(|item| self.take(item))?,
            Value::Object(map) if map.get("kind").is_some_and(|kind| kind == "Template") => {
                let template = self.template(Fields { map, path: String::new() })?;
                self.templates.push(template);
            }
            other => self.warn(|| match other["kind"].as_str() {
                Some(kind) => format!("a document of kind {:?} is left out", clip(kind, 63)),
                None => "a document without a kind is left out".to_owned(),
            }),
        }
        Ok(())
    }

    fn template(&mut self, mut fields: Fields) -> Result<Template, String> {
        let api_version = fields.text("apiVersion")?;
        if !API_VERSIONS.contains(&api_version.as_str()) {
            return Err(format!(
                "a Template's apiVersion must be {}, not {:?}",
                API_VERSIONS[0],
                clip(&api_version, 80)
            ));
        }
        self.warn_of_unknown(&fields, &TEMPLATE_FIELDS);
        let mut metadata = Fields::new(fields.take("metadata"), "metadata")?;
        let present = |map: BTreeMap<_, _>| Some(map).filter(|map| !map.is_empty());
        let named = |name: String| Some(name).filter(|name| !name.is_empty());
        let parameters = fields.list("parameters")?.into_iter().enumerate();
        let template = Template {
            metadata: ObjectMeta {
                name: named(metadata.text("name")?),
                namespace: named(metadata.text("namespace")?),
                labels: present(metadata.texts("labels")?),
                annotations: present(metadata.texts("annotations")?),
                ..ObjectMeta::default()
            },
            message: fields.text("message")?,
            labels: fields.texts("labels")?,
            parameters: parameters.map(|(index, value)| self.parameter(value, index)).collect::<Result<_, _>>()?,
            objects: fields.list("objects")?,
            ..Template::default()
        };
        if let Some(index) = template.objects.iter().position(|object| !object["kind"].is_string()) {
            return Err(format!("objects[{index}] has no kind"));
        }
        if template.objects.is_empty() {
            self.warn(|| "the template has no objects".to_owned());
        }
        Ok(template)
    }

    fn parameter(&mut self, value: Value, index: usize) -> Result<Parameter, String> {
        let mut fields = Fields::new(value, &format!("parameters[{index}]"))?;
        let name = fields.text("name")?;
        if name.is_empty() {
            return Err(format!("parameters[{index}] has no name"));
        }
        fields.path = format!("parameter {}: ", clip(&name, 80));
        if !is_name(&name) {
            self.warn(|| format!("{}only a name of letters, digits and _ can be referred to", fields.path));
        }
        self.warn_of_unknown(&fields, &PARAMETER_FIELDS);
        Ok(Parameter {
            name,
            display_name: fields.text("displayName")?,
            description: fields.text("description")?,
            value: fields.text("value")?,
            generate: fields.text("generate")?,
            from: fields.text("from")?,
            required: match fields.take("required") {
                Value::Null => false,
                value => value.as_bool().ok_or_else(|| format!("{}required must be true or false", fields.path))?,
            },
        })
    }
}

/// A map whose fields are taken out one by one. A null counts as absent.
struct Fields {
    map: Map<String, Value>,
    /// What goes before a field's name in a message.
    path: String,
}

impl Fields {
    fn new(value: Value, name: &str) -> Result<Self, String> {
        let map = match value {
            Value::Null => Map::new(),
            Value::Object(map) => map,
            _ => return Err(format!("{name} must be a map")),
        };
        Ok(Self { map, path: format!("{name}.") })
    }

    fn take(&mut self, key: &str) -> Value {
        self.map.remove(key).unwrap_or_default()
    }

    /// A number is not taken for its spelling, which is lost by now: `1.10` has become 1.1, and `0644` 420.
    fn text(&mut self, key: &str) -> Result<String, String> {
        match self.take(key) {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text),
            other => {
                Err(format!("{}{key} must be a string, and is {}; put it in quotes", self.path, type_name(&other)))
            }
        }
    }

    fn texts(&mut self, key: &str) -> Result<BTreeMap<String, String>, String> {
        let mut inner = Self::new(self.take(key), &format!("{}{key}", self.path))?;
        let keys: Vec<String> = inner.map.keys().cloned().collect();
        keys.into_iter().map(|key| inner.text(&key).map(|text| (key, text))).collect()
    }

    fn list(&mut self, key: &str) -> Result<Vec<Value>, String> {
        match self.take(key) {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items),
            _ => Err(format!("{}{key} must be a list", self.path)),
        }
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
