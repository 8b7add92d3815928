//! kube-tether at its main job, and at a cleanup that cannot go on.

use anyhow::ensure;
use serde_json::{Value, json};

use super::stage::{AWAY, HOME, Stage, object, text};
use crate::model::names::{API_VERSION, FINALIZER, KEEP, OWNER_LABEL};
use crate::sandbox::object_path;

const LABELLED: &str = "labelled with its UID";

pub async fn play(stage: &mut Stage) -> anyhow::Result<()> {
    stage.scene("kube-tether: a label and a finalizer work everywhere")?;
    stage.api.create(&tenant_crd()).await?;
    let mut policy = object(API_VERSION, "CleanupPolicy", "", "tenants");
    policy["spec"] = json!({"owner": {"group": "example.com", "kind": "Tenant"}});
    stage.create(policy, "makes every Tenant an owner").await?;
    let owner = new_owner(stage, "acme").await?;

    let mut dependents = Vec::new();
    for dependent in [
        object("v1", "Secret", AWAY, "acme"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "acme"),
        object("v1", "Namespace", "", "acme"),
    ] {
        dependents.push(stage.create(owned(dependent, &owner), LABELLED).await?);
    }
    let mut kept = owned(object("v1", "ConfigMap", AWAY, "invoices"), &owner);
    kept["metadata"]["annotations"] = json!({KEEP: "true"});
    let kept = stage.create(kept, "labelled too, but annotated to be kept").await?;
    stage.show(&["tree", "tenant/acme", "-n", HOME]).await?;

    stage.delete(&owner).await?;
    stage.watch_go(&owner, dependents).await?;
    let kept = stage.stays("kept", &kept, "it has only lost the label").await?;
    ensure!(kept["metadata"]["labels"][OWNER_LABEL].is_null(), "the kept object still has the label");
    Ok(())
}

pub async fn play_blocked(stage: &mut Stage) -> anyhow::Result<()> {
    stage.scene("A cleanup that cannot go on says why, and resumes by itself")?;
    let owner = new_owner(stage, "globex").await?;
    let mut held = owned(object("v1", "ConfigMap", AWAY, "globex"), &owner);
    held["metadata"]["finalizers"] = json!(["example.com/backup"]);
    let held = stage.create(held, "labelled, and held by a controller that is down").await?;

    stage.delete(&owner).await?;
    let record = object(API_VERSION, "Tether", "", text(&owner["metadata"]["uid"]));
    let record = stage.wait_until(&record, |record| record["status"]["phase"] == "Blocked").await?;
    let blocker = &record["status"]["blockers"][0];
    stage.report("blocked", &owner, &format!("{}, says its record:", stage.elapsed()))?;
    stage.say(&format!("\n  {}: {}\n ", text(&blocker["reason"]), text(&blocker["message"])))?;

    stage.api.call("PATCH", &object_path(&held), &json!({"metadata": {"finalizers": null}})).await?;
    stage.report("patched", &held, "its finalizer comes off")?;
    stage.watch_go(&owner, vec![held]).await
}

async fn new_owner(stage: &Stage, name: &str) -> anyhow::Result<Value> {
    let owner = stage.api.create(&object("example.com/v1", "Tenant", HOME, name)).await?;
    let owner = stage.wait_until(&owner, |owner| owner["metadata"]["finalizers"][0] == FINALIZER).await?;
    stage.report("created", &owner, "the owner; kube-tether has added its finalizer")?;
    Ok(owner)
}

fn owned(mut dependent: Value, owner: &Value) -> Value {
    dependent["metadata"]["labels"] = json!({OWNER_LABEL: owner["metadata"]["uid"]});
    dependent
}

fn tenant_crd() -> Value {
    let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "tenants.example.com");
    crd["spec"] = json!({
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Tenant", "plural": "tenants"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
    });
    crd
}
