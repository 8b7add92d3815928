//! The problem: what the built-in collector does with an ownerReference that leaves its namespace.

use std::time::Duration;

use serde_json::{Value, json};

use super::stage::{AWAY, HOME, Stage, object};

pub async fn play(stage: &mut Stage) -> anyhow::Result<()> {
    stage.scene("An ownerReference works only inside one namespace")?;
    let owner = stage.create(object("v1", "ConfigMap", HOME, "old-app"), "the owner").await?;
    let owned = |mut dependent: Value| {
        let name = &owner["metadata"]["name"];
        let uid = &owner["metadata"]["uid"];
        dependent["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}]);
        dependent
    };
    let remark = "with an ownerReference to it";
    let near = stage.create(owned(object("v1", "Secret", HOME, "old-app")), remark).await?;
    let far = stage.create(owned(object("v1", "Secret", AWAY, "old-app")), remark).await?;
    let role =
        stage.create(owned(object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "old-app")), remark).await?;

    stage.wait_gone(&far).await?;
    let alive = stage.api.get(&owner).await?.is_some();
    anyhow::ensure!(alive, "the owner was deleted, which this demo did not expect");
    stage.report("LOST", &far, "Kubernetes deleted it while its owner is alive")?;

    stage.delete(&owner).await?;
    stage.wait_gone(&near).await?;
    stage.report("gone", &near, &format!("{}, as it should be", stage.elapsed()))?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    stage.stays("LEAKED", &role, &format!("still there {}, and nothing will delete it", stage.elapsed())).await?;
    Ok(())
}
