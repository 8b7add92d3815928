//! Namespaces and CRDs, whose deletion takes their contents along.

use kube_tether::sandbox::plural;

use super::rules::{has_keep_mark, must_stay, owners};
use super::story::{Moment, Version};
use crate::support::*;

/// The longest that the check of a container's contents counts as "just before" its delete.
const WINDOW: Duration = Duration::from_secs(15);

pub fn contains(container: &Value, object: &Value) -> bool {
    match container.text("/kind") {
        "Namespace" => object.namespace() == container.name(),
        "CustomResourceDefinition" => object.group() == container.text("/spec/group"),
        _ => false,
    }
}

/// Whether the object surely keeps the container from being deleted.
fn holds(then: Moment, container: &Value, object: &Value) -> bool {
    // A controller's child may have another tool's mark only because it was copied, and the design does not say.
    let inherited = object.annotation(KEEP).is_none() && !object.items("/metadata/ownerReferences").is_empty();
    let wanted = has_keep_mark(object) && !inherited || owners(object).any(|owner| then.is_live(owner));
    let goes = |object: &Value| object.is_terminating() || must_stay(then, object).is_none();
    let home_goes = || then.objects().any(|home| home["kind"] == "Namespace" && contains(home, object) && goes(home));
    let unrelated = container["kind"] != "Namespace" && !goes(object) && !home_goes();
    contains(container, object) && !object.is_terminating() && (wanted || unrelated)
}

/// Whether the design lets `owner` report the container as `InUse`.
pub fn may_be_in_use(now: Moment, owner: &Value, container: &Value) -> bool {
    // After a restore, the object that now has an owner's name may yet adopt its dependents.
    let may_claim = |uid: &str| {
        let name = now.story.lives.get(uid).map(|life| life[0].object.reference());
        let is_there = now.objects().any(|object| Some(object.reference()) == name);
        uid != owner.uid() && (is_there || now.record(uid)["keepDependents"] == true)
    };
    let wanted = |object: &Value| match container.text("/kind") {
        "Namespace" => has_keep_mark(object) || owners(object).any(may_claim),
        _ => must_stay(now, object).is_some() || owners(object).any(|uid| uid != owner.uid()),
    };
    container.annotation(DELETE_CONTENTS) != Some("true")
        && now.objects().any(|object| contains(container, object) && wanted(object))
}

/// An object that held the container all the way from the collector's last look at it to the container's deletion.
/// Kubernetes cannot make those two one step.
pub fn overlooked<'a>(then: Moment<'a>, container: &Value, deleted: &Version, calls: &[Call]) -> Option<&'a Value> {
    if container.annotation(DELETE_CONTENTS) == Some("true") {
        return None;
    }
    // Which of several DELETEs took effect is unknown, so this is the first that can have.
    let path = container.path();
    let recent = |call: &&Call| call.at <= deleted.seen && call.at + WINDOW >= deleted.seen;
    let deletes = calls.iter().filter(|call| call.method == "DELETE" && call.path == path);
    let sent = deletes.clone().find(recent).or(deletes.clone().next_back()).map_or(deleted.seen, |call| call.at);
    then.objects().filter(|object| holds(then, container, object)).find(|object| {
        let scope = if container["kind"] == "Namespace" { container.name() } else { object.text("/apiVersion") };
        let list = format!("/{scope}/{}", plural(object.text("/kind")));
        let looks =
            |call: &&Call| call.at < sent && call.path.ends_with(&list) && call.parameter("labelSelector").is_none();
        let looked = calls.iter().rfind(looks).map_or(sent, |call| call.at.max(sent - WINDOW));
        let mut window = then.story.between(then.story.by(looked).min(then.revision), then.revision);
        window.all(|then| then.get(object.uid()).is_some_and(|object| holds(then, container, object)))
    })
}
