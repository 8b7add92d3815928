//! `Template` and `TemplateInstance`, with the fields of their namesakes in `template.openshift.io/v1`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use kube::core::{ApiResource, NamespaceResourceScope};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::names;

/// A list of objects with parameters, as in OpenShift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Template {
    /// kube-tether.dev/v1alpha1. Inside a TemplateInstance it is not looked at.
    pub api_version: String,
    /// Template.
    pub kind: String,
    /// The template's name, and the annotations that describe it in a catalog.
    #[schemars(schema_with = "any_object")]
    pub metadata: ObjectMeta,
    /// What to tell the user once the objects exist. Parameters are substituted in it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The objects to create. ${NAME} in any string stands for a parameter's value, and "${{NAME}}" for that value
    /// read as JSON. An object goes to another namespace only if its metadata.namespace holds a ${NAME}.
    #[schemars(schema_with = "any_objects")]
    pub objects: Vec<Value>,
    /// The parameters that the objects refer to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    /// Labels for every object. They win over the object's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Parameter {
    /// The name that ${NAME} refers to.
    pub name: String,
    /// The name to show in a form.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What the parameter is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The default. If there is one, nothing is generated.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// expression: make a random value from the pattern in `from`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub generate: String,
    /// The pattern of a generated value, such as [a-z0-9]{8}.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from: String,
    /// Whether an empty value is an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}

impl Default for Template {
    fn default() -> Self {
        Self {
            api_version: names::API_VERSION.to_owned(),
            kind: "Template".to_owned(),
            metadata: ObjectMeta::default(),
            message: String::new(),
            objects: Vec::new(),
            parameters: Vec::new(),
            labels: BTreeMap::new(),
        }
    }
}

/// A Template has no `spec`, and kube's derive needs one. This gives the definition with the fields under `spec`,
/// and `Template::crd` moves them to the top.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kube-tether.dev",
    version = "v1alpha1",
    kind = "Template",
    root = "NestedTemplate",
    namespaced,
    category = "kube-tether",
    doc = "A Template is a list of objects with parameters, as in OpenShift. `tether register` stores one, and \
           `tether new --template` and the broker make TemplateInstances of it.",
    printcolumn = r#"{"name":"Title","type":"string","jsonPath":".metadata.annotations.openshift\\.io/display-name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Description","type":"string","priority":1,"jsonPath":".metadata.annotations.description"}"#
)]
struct NestedFields {
    #[serde(flatten)]
    fields: Template,
}

impl Resource for Template {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        NestedTemplate::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        NestedTemplate::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        NestedTemplate::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        NestedTemplate::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl CustomResourceExt for Template {
    fn crd() -> CustomResourceDefinition {
        let mut crd = NestedTemplate::crd();
        for root in crd.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut()) {
            let mut fields = root.properties.take().and_then(|mut p| p.remove("spec")?.properties).unwrap_or_default();
            fields.retain(|name, _| !matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
            root.properties = Some(fields);
            root.required = None;
            root.title = Some("Template".to_owned());
        }
        crd
    }

    fn crd_name() -> &'static str {
        NestedTemplate::crd_name()
    }

    fn api_resource() -> ApiResource {
        NestedTemplate::api_resource()
    }

    fn shortnames() -> &'static [&'static str] {
        NestedTemplate::shortnames()
    }
}

/// What to create, and as whom. Immutable.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kube-tether.dev",
    version = "v1alpha1",
    kind = "TemplateInstance",
    namespaced,
    category = "kube-tether",
    status = "TemplateInstanceStatus",
    doc = "A TemplateInstance creates a template's objects, in any namespace and at cluster scope, with the rights \
           of its requester. Deleting it deletes all of them.",
    printcolumn = r#"{"name":"Template","type":"string","jsonPath":".spec.template.metadata.name"}"#,
    printcolumn = r#"{"name":"Requester","type":"string","jsonPath":".spec.requester.username"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "is immutable; delete the instance and create another"}
]))]
pub struct TemplateInstanceSpec {
    /// A full copy of the template.
    pub template: Template,
    /// The Secret, in this namespace, whose keys are parameter names and whose values are theirs. It is read as the
    /// requester.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SecretName>,
    /// The user as whom the objects are created. It must be the caller, unless the caller may `assign`
    /// templateinstances. `kubectl auth whoami -o yaml` prints it.
    pub requester: Requester,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// A digest of the Secret's data. With it, a Secret that somebody else has written is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requester {
    /// The user's name.
    #[schemars(length(min = 1))]
    pub username: String,
    /// The user's UID, if the authenticator gives one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The user's groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// What else the authenticator says of the user, such as a token's scopes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// How far the instantiation has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateInstanceStatus {
    /// Ready is True once every object exists, and those that ask for it are ready. InstantiateFailure is True once
    /// the instantiation has been given up; its message gives the cause and the way out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The objects that were created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<CreatedObject>,
    /// The Secret with the given and the generated values that the objects were made with. It is in this namespace if
    /// the requester may create, get and delete Secrets here, and otherwise in kube-tether's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<SecretName>,
    /// What the API server said of the objects when it accepted them, such as that it dropped an unknown field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CreatedObject {
    /// The object's apiVersion, kind, namespace, name and UID.
    #[serde(rename = "ref")]
    pub reference: ObjectReference,
    /// Whether Ready waits for this object, because of its annotation template.alpha.openshift.io/wait-for-ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaited: bool,
}

impl CreatedObject {
    /// The apiVersion, kind, namespace and name.
    pub fn address(&self) -> [&str; 4] {
        let to = &self.reference;
        [&to.api_version, &to.kind, &to.namespace, &to.name].map(|field| field.as_deref().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_fields_are_at_the_top_of_its_schema() {
        let crd = serde_json::to_value(Template::crd()).unwrap();
        let fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].as_object().unwrap();
        assert_eq!(fields.keys().collect::<Vec<_>>(), ["labels", "message", "objects", "parameters"]);
        assert_eq!(fields["objects"]["items"]["x-kubernetes-preserve-unknown-fields"], true);
        assert_eq!(crd["metadata"]["name"], "templates.kube-tether.dev");
    }
}
