//! `Safeguard`: what kube-tether must not delete, stored where the collector and every command see it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The globs that the name of a Namespace can match, and those that the name of a kind can.
pub(super) const NAMESPACE_GLOB: &str = "^[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?$";
const KIND_GLOB: &str = "^[A-Za-z0-9*?][-A-Za-z0-9.*?]*$";
pub(super) const NO_NAMESPACE_MATCHES: &str = "no Namespace can match this glob. Write one glob to an entry, such as \
    prod-*, with lower-case letters, digits, - and the wildcards * and ?";
const NO_KIND_MATCHES: &str = "no kind can match this. Write one kind or glob to an entry, such as \
    persistentvolumeclaims or *.example.com";

/// What must not be deleted. All Safeguards count together.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kube-tether.dev",
    version = "v1alpha1",
    kind = "Safeguard",
    category = "kube-tether",
    doc = "A Safeguard keeps kube-tether from deleting: anything at all, certain Namespaces, or certain kinds. The \
           collector and every command obey all Safeguards.",
    printcolumn = r#"{"name":"Paused","type":"boolean","jsonPath":".spec.paused"}"#,
    printcolumn = r#"{"name":"Protects","type":"string","jsonPath":".spec.protectNamespaces"}"#,
    printcolumn = r#"{"name":"Excludes","type":"string","jsonPath":".spec.excludeKinds"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.by"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct SafeguardSpec {
    /// Nothing is deleted while this is true. Owners keep their finalizer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Why. It is shown on the owners that wait.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 300))]
    pub reason: String,
    /// Who asked for it. It is shown too, and not checked.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 300))]
    pub by: String,
    /// Globs of Namespaces that are never deleted, such as prod-*.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4096), extend("items" = globs(NAMESPACE_GLOB, NO_NAMESPACE_MATCHES)))]
    pub protect_namespaces: Vec<String>,
    /// Kinds that are left alone, as kubectl names them, or globs such as *.example.com. Exclude a kind that is a
    /// view of one of them too. At each start, the collector sets this field of the Safeguard named collector to its flags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4096), extend("items" = globs(KIND_GLOB, NO_KIND_MATCHES)))]
    pub exclude_kinds: Vec<String>,
    /// The paths of the fields that the stored Safeguard has beside these.
    #[serde(skip)]
    pub unknown_fields: Vec<String>,
}

fn globs(pattern: &str, message: &str) -> serde_json::Value {
    let rule = serde_json::json!({"rule": format!("self.matches('{pattern}')"), "message": message});
    serde_json::json!({"type": "string", "maxLength": 317, "x-kubernetes-validations": [rule]})
}

/// What the schema checks of `protectNamespaces`, for flags and for what was stored without that check.
pub fn check_namespace_glob(glob: &str) -> Result<String, &'static str> {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-*?".contains(c);
    if glob.is_empty() || glob.starts_with('-') || glob.ends_with('-') || !glob.chars().all(fits) {
        return Err(NO_NAMESPACE_MATCHES);
    }
    Ok(glob.to_owned())
}

/// The same for `excludeKinds`.
pub fn check_kind_glob(glob: &str) -> Result<String, &'static str> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-.*?".contains(c);
    if glob.is_empty() || glob.starts_with(['-', '.']) || !glob.chars().all(fits) {
        return Err(NO_KIND_MATCHES);
    }
    Ok(glob.to_owned())
}
