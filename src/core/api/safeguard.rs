//! `Safeguard`: what kube-tether must not delete, stored where the collector and every command see it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    pub protect_namespaces: Vec<String>,
    /// Kinds that are left alone, as kubectl names them, or globs such as *.example.com. Exclude a kind that is a
    /// view of one of them too. At each start, the collector sets this field of the Safeguard named collector to its flags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_kinds: Vec<String>,
}
