//! Proves that an instance's requester was checked. Without that, anyone who can create an instance could be anyone.

use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::StepError;
use crate::api::TemplateInstance;
use crate::cluster::{Call, Cluster, instance_kind};
use crate::model::Kind;
use crate::model::names::{API_VERSION, PROBE_USER, REQUESTER_RULE};

const WAY_OUT: &str = "apply `tether manifests --image IMAGE`, then delete this instance and create it again";

pub async fn prove(cluster: &Cluster, instance: &TemplateInstance) -> Result<(), StepError> {
    let unchecked = |why: &str| {
        let rule = format!("the requester rule, ValidatingAdmissionPolicy {REQUESTER_RULE},");
        StepError::Fail("RequesterUnverified", format!("{rule} {why}, so spec.requester may be forged; {WAY_OUT}"))
    };
    if !refuses_a_forgery(cluster, instance).await? {
        return Err(unchecked("is not in force"));
    }
    // An instance that is older than the rule may have been planted while there was none.
    let created = json!(instance.metadata.creation_timestamp);
    for (kind, plural) in [
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    ] {
        let kind = Kind::known("admissionregistration.k8s.io/v1", kind, plural, false);
        let part: Value = cluster.read(&kind, "", REQUESTER_RULE).await?.ok_or_else(|| unchecked("was deleted"))?;
        if last_change(&part["metadata"]) > created.as_str() {
            return Err(unchecked("was installed or changed after this instance was created"));
        }
    }
    Ok(())
}

/// A dry run with a requester that nobody may assign, where the instance is, since a binding can leave places out.
async fn refuses_a_forgery(cluster: &Cluster, instance: &TemplateInstance) -> Result<bool, StepError> {
    let kind = instance_kind();
    let forgery = json!({
        "apiVersion": API_VERSION,
        "kind": kind.id.kind,
        "metadata": {"generateName": "probe-", "labels": instance.labels()},
        "spec": {"template": {}, "requester": {"username": PROBE_USER}},
    });
    let call = Call::collection(&kind, &instance.namespace().unwrap_or_default()).query("dryRun", "All");
    match cluster.json::<IgnoredAny>(&call.post(&forgery)).await {
        Ok(_) => Ok(false),
        Err(failure) if failure.is_denied_by(REQUESTER_RULE) => Ok(true),
        Err(failure) => {
            Err(StepError::Wait("Retrying", format!("cannot test the requester rule with a dry run: {failure}")))
        }
    }
}

/// The server writes all of these times in one form, in which they sort as text.
fn last_change(metadata: &Value) -> Option<&str> {
    let writes = metadata["managedFields"].as_array().into_iter().flatten();
    let of_spec = writes.filter(|write| write["fieldsV1"].get("f:spec").is_some()).map(|write| &write["time"]);
    of_spec.chain([&metadata["creationTimestamp"]]).filter_map(Value::as_str).max()
}
