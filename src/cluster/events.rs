//! Warning Events.

use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, Cluster, Failure};
use crate::api::OwnerName;
use crate::model::text::clip;
use crate::model::{Kind, names};

/// The most that the API server takes in an Event's note.
const NOTE_BYTES: usize = 1024;

impl Cluster {
    /// Puts a Warning on an object. An Event is a courtesy, so a failure is only logged.
    pub async fn warn(&self, uid: &str, regarding: &OwnerName, reason: &str, note: &str) {
        self.warn_from(("collector", "Collect"), uid, regarding, reason, note).await;
    }

    /// The same, from another controller and about another action.
    pub async fn warn_from(&self, source: (&str, &str), uid: &str, regarding: &OwnerName, reason: &str, note: &str) {
        let (controller, action) = source;
        let kind = Kind::known("events.k8s.io/v1", "Event", "events", true);
        let mut reference = json!(regarding);
        reference["uid"] = json!(uid);
        let event = json!({
            "apiVersion": kind.api_version(),
            "kind": kind.id.kind,
            "metadata": {"generateName": format!("{}-", names::APP)},
            "eventTime": format!("{:.6}", jiff::Timestamp::now()),
            "reportingController": format!("{}/{controller}", names::GROUP),
            "reportingInstance": names::APP,
            "type": "Warning",
            "action": action,
            "reason": reason,
            "regarding": reference,
            "note": clip(note, NOTE_BYTES),
        });
        let home = if regarding.namespace.is_empty() { "default" } else { &regarding.namespace };
        let mut result = self.json::<IgnoredAny>(&Call::collection(&kind, home).post(&event)).await;
        // A Namespace that is terminating or gone takes no new objects.
        if home != "default" && matches!(result, Err(Failure::Denied(_) | Failure::NotFound { .. })) {
            result = self.json(&Call::collection(&kind, "default").post(&event)).await;
        }
        if let Err(failure) = result {
            tracing::warn!(object = regarding.reference(), "cannot write an Event: {failure}");
        }
    }
}
