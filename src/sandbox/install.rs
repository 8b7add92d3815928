//! Installs kube-tether in a sandbox. With no kubelet the Deployments start nothing: the caller runs the services.

use serde_json::{Value, json};

use super::{Sandbox, object_path, wait_for};
use crate::install;
use crate::model::names;

impl Sandbox {
    /// Creates what `tether manifests --with-templates --with-broker` prints, and waits until it is in force.
    pub async fn install(&self) -> anyhow::Result<()> {
        let api = self.api(&self.admin()?).await?;
        let options = install::Options { templates: true, broker: true, ..Default::default() };
        for object in install::objects(&options) {
            api.create(&object).await?;
        }
        self.wait_for_admission().await
    }

    /// Waits until the API server enforces the admission policies, by provoking the last of them.
    pub async fn wait_for_admission(&self) -> anyhow::Result<()> {
        let api = self.api(&self.admin()?).await?;
        let metadata = json!({"name": "admission-probe", "labels": {"admission-probe": ""}});
        let owner = json!({"kind": "PriorityClass", "group": "scheduling.k8s.io", "selector": {"matchLabels": metadata["labels"]}});
        let probes = [
            json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata}),
            json!({"apiVersion": names::API_VERSION, "kind": "CleanupPolicy", "metadata": metadata, "spec": {"owner": owner}}),
        ];
        for probe in &probes {
            api.create(probe).await?;
        }
        let orphan = json!({"propagationPolicy": "Orphan", "dryRun": ["All"]});
        wait_for("the admission policies", async || {
            Ok((api.send("DELETE", &object_path(&probes[0]), &orphan).await?.code == 403).then_some(()))
        })
        .await?;
        for probe in &probes {
            api.call("DELETE", &object_path(probe), &Value::Null).await?;
        }
        Ok(())
    }
}
