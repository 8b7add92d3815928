//! A volume has outlived its claim, or an attachment its Node or its volume. Both are only reported: deleting the object
//! would leave the disk behind, and take away the last trace of it.

use crate::facts::Facts;
use crate::findings::dead::{self, Verdict};
use crate::findings::{Candidates, Check, Context, Dead, Refusal, Subject};
use crate::graph::{Name, Use, text};
use crate::model::has_passed;

pub const VOLUME: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[("", "PersistentVolume")],
        fields: &[
            "/spec/claimRef",
            "/spec/persistentVolumeReclaimPolicy",
            "/status/phase",
            "/status/lastPhaseTransitionTime",
        ],
    },
    judge: |subject, context, facts| dead::finding(subject, Ok(volume(subject, context)), context, facts),
};

pub const ATTACHMENT: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[("storage.k8s.io", "VolumeAttachment")],
        fields: &["/spec/nodeName", "/spec/source/persistentVolumeName"],
    },
    judge: |subject, context, facts| dead::finding(subject, attachment(subject, facts), context, facts),
};

fn volume(subject: &Subject, context: &Context) -> Option<Dead> {
    let body = subject.body.parse();
    let is_retained = body["spec"]["persistentVolumeReclaimPolicy"] == "Retain";
    let since = text(&body["status"]["lastPhaseTransitionTime"]).parse::<jiff::Timestamp>();
    let is_overdue = since.is_ok_and(|since| has_passed(context.stuck_after, since, context.now));
    let harm = match text(&body["status"]["phase"]) {
        "Released" if is_retained => {
            "the volume is Released. The disk and its data stay, and no new claim can bind it."
        }
        "Released" if is_overdue => "the volume is Released, and its driver has not deleted it. The disk stays.",
        "Failed" => "the volume was to be reclaimed, but that has Failed. The disk stays.",
        _ => return None,
    };
    let unnamed = Name::new("", "PersistentVolumeClaim", "", "that it was bound to");
    let claim = dead::named(subject, Use::Claim).pop().unwrap_or(unnamed);
    let refusal = if is_retained { Refusal::Retained } else { Refusal::ReportOnly };
    Some(Dead { refusal: Some(refusal), ..Dead::without(vec![claim], harm)? })
}

fn attachment(subject: &Subject, facts: &Facts) -> Verdict {
    let node = dead::absent(&dead::named(subject, Use::Node), facts);
    let volume = dead::absent(&dead::named(subject, Use::Volume), facts);
    let missing = match node {
        Ok(node) if !node.is_empty() => node,
        node => [node?, volume?].concat(),
    };
    let harm = "the disk may count as attached, and then no other Node can attach it.";
    Ok(Dead::without(missing, harm).map(Dead::only_reported))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::findings::fixtures::*;

    #[test]
    fn a_released_volume_is_dead_once_nothing_will_reclaim_it() {
        let volume = |phase: &str, policy: &str, since: &str| {
            let status = json!({"phase": phase, "lastPhaseTransitionTime": format!("1970-01-01T{since}:00Z")});
            let body = json!({"spec": {"persistentVolumeReclaimPolicy": policy}, "status": status});
            verdict(&Holding::default(), &whole("PersistentVolume//b", &[], body))
        };
        assert_eq!(volume("Released", "Retain", "23:59"), "DeadReference");
        assert_eq!(volume("Failed", "Delete", "23:59"), "DeadReference");
        assert_eq!(volume("Released", "Delete", "23:00"), "DeadReference");
        assert_eq!(volume("Released", "Delete", "23:01"), "nothing");
        assert_eq!(volume("Bound", "Retain", "00:00"), "nothing");
    }

    #[test]
    fn an_attachment_needs_its_node_and_its_volume() {
        let cluster = Holding::default().with("Node//up", &[]).with("PersistentVolume//up", &[]);
        let attachment = |node: &str, source| {
            let body = json!({"spec": {"nodeName": node, "source": source}});
            verdict(&cluster, &whole("VolumeAttachment.storage.k8s.io//b", &[], body))
        };
        assert_eq!(attachment("down", json!({"persistentVolumeName": "up"})), "DeadReference");
        assert_eq!(attachment("up", json!({"persistentVolumeName": "down"})), "DeadReference");
        assert_eq!(attachment("up", json!({"persistentVolumeName": "up"})), "nothing");
        assert_eq!(attachment("up", json!({"inlineVolumeSpec": {}})), "nothing");
    }
}
