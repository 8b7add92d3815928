//! Warning Events.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Call, Cluster, Failure};
use crate::api::{BLOCKERS_SHOWN, OwnerName};
use crate::model::text::clip;
use crate::model::{Kind, names};

/// The most that the API server takes in an Event's note.
const NOTE_BYTES: usize = 1024;
const EVENTS: &str = "events.k8s.io/v1";

impl Cluster {
    /// Puts a Warning on an object. An Event is a courtesy, so a failure is only logged.
    pub async fn warn(&self, uid: &str, regarding: &OwnerName, reason: &str, note: &str) {
        self.warn_from(("collector", "Collect"), uid, regarding, reason, note).await;
    }

    /// The last few Warnings that kube-tether has put on the object with `uid` in `namespace`, oldest first.
    pub async fn warnings(&self, uid: &str, namespace: &str) -> Result<Vec<String>, Failure> {
        let kind = Kind::known("v1", "Event", "events", true);
        let call = Call::collection(&kind, if namespace.is_empty() { "default" } else { namespace });
        let list: Value = self.json(&call.query("fieldSelector", &format!("involvedObject.uid={uid}"))).await?;
        let text = |event: &Value, field: &str| event[field].as_str().unwrap_or_default().to_owned();
        let ours = list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|e| text(e, "reportingComponent").starts_with(names::GROUP));
        let mut lines: Vec<_> =
            ours.map(|e| (text(e, "eventTime"), format!("{}: {}", text(e, "reason"), text(e, "message")))).collect();
        lines.sort();
        Ok(lines.drain(lines.len().saturating_sub(BLOCKERS_SHOWN)..).map(|(_, line)| line).collect())
    }

    /// The same as `warn`, from another controller and about another action.
    pub async fn warn_from(&self, source: (&str, &str), uid: &str, regarding: &OwnerName, reason: &str, note: &str) {
        let event = self.warning(source, uid, regarding, reason, note);
        let home = home_of(regarding);
        let mut result = self.send_event(home, &event).await;
        // A Namespace that is terminating or gone takes no new objects.
        if home != "default" && matches!(result, Err(Failure::Denied(_) | Failure::NotFound { .. })) {
            result = self.send_event("default", &event).await;
        }
        if let Err(failure) = result {
            tracing::warn!(object = regarding.reference(), "cannot write an Event: {failure}");
        }
    }

    /// For a warning without which something must not be done. It counts only where the object's users see it.
    pub async fn must_warn(&self, uid: &str, regarding: &OwnerName, reason: &str, note: &str) -> Result<(), Failure> {
        self.send_event(home_of(regarding), &self.warning(("collector", "Expire"), uid, regarding, reason, note)).await
    }

    async fn send_event(&self, namespace: &str, event: &Value) -> Result<(), Failure> {
        let kind = Kind::known(EVENTS, "Event", "events", true);
        self.json::<IgnoredAny>(&Call::collection(&kind, namespace).post(event)).await.map(drop)
    }

    fn warning(&self, source: (&str, &str), uid: &str, regarding: &OwnerName, reason: &str, note: &str) -> Value {
        let (controller, action) = source;
        let mut reference = json!(regarding);
        reference["uid"] = json!(uid);
        json!({
            "apiVersion": EVENTS,
            "kind": "Event",
            "metadata": {"generateName": format!("{}-", names::APP)},
            "eventTime": format!("{:.6}", self.now()),
            "reportingController": format!("{}/{controller}", names::GROUP),
            "reportingInstance": names::APP,
            "type": "Warning",
            "action": action,
            "reason": reason,
            "regarding": reference,
            "note": clip(note, NOTE_BYTES),
        })
    }
}

fn home_of(regarding: &OwnerName) -> &str {
    if regarding.namespace.is_empty() { "default" } else { &regarding.namespace }
}
