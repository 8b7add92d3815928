//! Namespaces and CRDs, whose deletion takes their contents along.

use kube_tether::sandbox::plural;

use super::policies::{claims, has_a_name, owners};
use super::rules::{RESTORE, Stay, creation_and_deletion, has_keep_mark, must_stay};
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
    let mut claims =
        claims(then, object).filter(|it| !it.policy.changes && (!it.is_by_name || it.owner != container.uid()));
    let wanted = has_keep_mark(object) && !inherited || claims.any(|claim| then.is_live(claim.owner));
    let goes = |object: &Value| object.is_terminating() || !matches!(must_stay(then, object), Some(Stay::Now(_)));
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
        _ if object.label(RESTORE).is_some() => true,
        "Namespace" if has_a_name(object) && owners(now, object).any(|uid| uid == owner.uid()) => {
            must_stay(now, object).is_some()
                || owners(now, object).any(may_claim)
                || has_a_released_namesake(now, owner)
                || may_be_the_next_owners(object, owner)
        }
        "Namespace" => has_keep_mark(object) || owners(now, object).any(may_claim),
        _ => must_stay(now, object).is_some() || owners(now, object).any(|uid| uid != owner.uid()),
    };
    container.annotation(DELETE_CONTENTS) != Some("true")
        && now.objects().any(|object| contains(container, object) && wanted(object))
}

/// Whether the object, which names the owner by name, may have been created after the owner's deletion.
pub fn may_be_the_next_owners(object: &Value, owner: &Value) -> bool {
    creation_and_deletion(object, owner).is_some_and(|(created, deleted)| created >= deleted)
}

/// An earlier owner of a name may have let go of what names it.
pub fn has_a_released_namesake(then: Moment, owner: &Value) -> bool {
    let earlier = then.namesakes(owner.text("/kind"), owner.name()).into_iter().filter(|uid| *uid != owner.uid());
    earlier
        .map(|uid| then.record(uid))
        .any(|record| record["releasedBy"] == "Person" || record["keepDependents"] == true)
}

/// When the collector sent a delete. Which of several took effect is unknown, so this is the first that can have.
pub fn sent(deleted: &Version, calls: &[Call]) -> Instant {
    let path = deleted.object.path();
    let deletes = calls.iter().filter(|call| call.method == "DELETE" && call.path == path && call.at <= deleted.seen);
    let recent = deletes.clone().find(|call| call.at + WINDOW >= deleted.seen);
    recent.or(deletes.clone().next_back()).map_or(deleted.seen, |call| call.at)
}

/// An object that held the container all the way from the collector's last look at it to the container's deletion.
/// Kubernetes cannot make those two one step.
pub fn overlooked<'a>(then: Moment<'a>, container: &Value, deleted: &Version, calls: &[Call]) -> Option<&'a Value> {
    if container.annotation(DELETE_CONTENTS) == Some("true") {
        return None;
    }
    let sent = sent(deleted, calls);
    then.objects().filter(|object| contains(container, object) && holds(then, container, object)).find(|object| {
        let scope = if container["kind"] == "Namespace" { container.name() } else { object.text("/apiVersion") };
        let list = format!("/{scope}/{}", plural(object.text("/kind")));
        let looks =
            |call: &&Call| call.at < sent && call.path.ends_with(&list) && call.parameter("labelSelector").is_none();
        let looked = calls.iter().rfind(looks).map_or(sent, |call| call.at.max(sent - WINDOW));
        let mut window = then.story.between(then.story.by(looked).min(then.revision), then.revision);
        window.all(|then| then.get(object.uid()).is_some_and(|object| holds(then, container, object)))
    })
}
