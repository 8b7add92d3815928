//! The audit: what a Helm release leaves when its Namespace is deleted, and how a person removes that.

use crate::model::RBAC;
use std::collections::BTreeSet;

use anyhow::ensure;
use serde_json::{Value, json};

use super::stage::{AWAY, Stage, object, text};

const NAME: &str = "ingress";

pub async fn play(stage: &mut Stage) -> anyhow::Result<()> {
    stage.scene("tether audit finds what has leaked; it only reads, and needs nothing installed")?;
    let home = stage.api.create(&object("v1", "Namespace", "", NAME)).await?;
    let mut record = object("v1", "Secret", NAME, "sh.helm.release.v1.ingress.v1");
    record["metadata"]["labels"] = json!({"owner": "helm", "name": NAME, "status": "deployed", "version": "1"});
    stage.api.create(&record).await?;
    stage.say("A release of an ingress controller, marked as Helm marks what it installs:")?;
    let mut outside = Vec::new();
    for mut part in parts() {
        part["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
        part["metadata"]["annotations"] =
            json!({"meta.helm.sh/release-name": NAME, "meta.helm.sh/release-namespace": NAME});
        part["fieldManager"] = "helm".into();
        let part = stage.create(part, "").await?;
        outside.extend((part["metadata"]["namespace"] != NAME).then_some(part));
    }
    stage.delete(&home).await?;
    stage.wait_gone(&home).await?;
    stage.report("gone", &home, &format!("{}, and Helm's record of the release with it", stage.elapsed()))?;
    stage.show(&["audit"]).await?;

    let audit: Value = serde_json::from_slice(&stage.output(&["audit", "-o", "json"]).await?)?;
    let groups: BTreeSet<&str> =
        audit["findings"].as_array().into_iter().flatten().map(|row| text(&row["group"])).collect();
    let only = groups.into_iter().flat_map(|group| ["--only", group]);
    stage.show(&["sweep"].into_iter().chain(only).chain(["--yes"]).collect::<Vec<_>>()).await?;
    for part in &outside {
        ensure!(stage.api.get(part).await?.is_none(), "the sweep left {}", super::stage::name(part));
    }
    stage.show(&["audit"]).await
}

/// What the chart of an ingress controller typically holds.
fn parts() -> [Value; 6] {
    let mut service = object("v1", "Service", NAME, "admission");
    service["spec"] = json!({"ports": [{"port": 443}]});
    let mut binding = object(&format!("{RBAC}/v1"), "ClusterRoleBinding", "", NAME);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": NAME});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "namespace": NAME, "name": NAME}]);
    let mut webhook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", NAME);
    webhook["webhooks"] = json!([{
        "name": "ingress.example.com",
        "clientConfig": {"service": {"namespace": NAME, "name": "admission"}},
        "rules": [{"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["ingresses"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }]);
    let account = object("v1", "ServiceAccount", NAME, NAME);
    let role = object(&format!("{RBAC}/v1"), "ClusterRole", "", NAME);
    [service, account, role, binding, webhook, object("v1", "ConfigMap", AWAY, "ingress-dashboard")]
}
