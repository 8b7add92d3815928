//! An object has the mark of a live owner that no longer lists it. It is `Abandoned`: the owner will neither update it nor
//! delete it.

use std::sync::Arc;

use super::abandoned::{may_be_a_restored_clone, wanted_otherwise};
use crate::facts::{Facts, Inventory, Proof};
use crate::findings::owners::{self, Owners};
use crate::findings::{Candidates, Check, Class, Context, Finding, Group, Reason, Remedy, Subject};
use crate::model::Object;
use crate::other_tools::{self, ToolMark, flux, helm};

pub const CHECK: Check = Check { candidates: Candidates::Nominated, judge };

#[derive(Debug, thiserror::Error)]
#[error("The {0} is alive, but no longer has it, and will neither update it nor delete it.")]
struct Dropped(ToolMark);

impl Reason for Dropped {
    fn class(&self) -> Class {
        Class::Abandoned
    }

    fn rests_on_an_inventory(&self) -> bool {
        true
    }
}

/// All that the owner in `mark` has, if it is at rest and says so.
pub fn inventory(mark: &ToolMark, context: &Context, facts: &Facts) -> Option<Arc<Inventory>> {
    if helm::is_release(mark) && context.reads_releases {
        return helm::inventory(&mark.owner, facts);
    }
    flux::inventory(mark, facts)
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let marks = context.tracking.marks(object);
    let mark = other_tools::trusted_mark(object, &marks)?.ok()?;
    if object.marks.keep.is_some()
        || !owners::stands_by_its_marks(object, context)
        || !was_applied_by_its_tool(object, mark)
        || may_be_a_restored_clone(object, context)
    {
        return None;
    }
    if inventory(mark, context, facts)?.has(&object.reference()) {
        return None;
    }
    let others = marks.iter().filter(|other| *other != mark);
    if owners::weigh(others, context, facts) != Owners::AllGone
        || wanted_otherwise(object, context, facts) != Proof::Gone
    {
        return None;
    }
    let group = Group::of_mark("dropped", mark, "alive, but has dropped these");
    Some(Finding::new(object, Dropped(mark.clone()), group, Remedy::Sweep).by_mark(mark))
}

/// Operators pass the labels of their custom resource on to what they make, and that is in no inventory.
fn was_applied_by_its_tool(object: &Object, mark: &ToolMark) -> bool {
    mark.keys().iter().all(|key| other_tools::was_deployed(object, key))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::findings::fixtures::*;

    fn kustomization(change: (&str, Value)) -> Holding {
        let entries =
            json!([{"id": "a_listed__Secret"}, {"id": "_system__reader_rbac.authorization.k8s.io_ClusterRole"}]);
        let ready = json!([{"type": "Ready", "status": "True", "observedGeneration": 2}]);
        let mut body = json!({
            "metadata": {"generation": 2},
            "spec": {"suspend": false, "kubeConfig": null},
            "status": {"observedGeneration": 2, "conditions": ready, "inventory": {"entries": entries}},
        });
        *body.pointer_mut(change.0).unwrap() = change.1;
        Holding::default().with_body(KUSTOMIZATION, &[], body)
    }

    #[test]
    fn a_kustomization_at_rest_has_dropped_what_its_inventory_lacks() {
        let at_rest = kustomization(("/spec/suspend", json!(false)));
        let applied = |named: &str| written_by("apply:kustomize-controller", named, &FLUX);
        assert_eq!(verdict(&at_rest, &applied("Secret/a/other")), "Abandoned, swept");
        assert_eq!(verdict(&at_rest, &applied("Secret/a/listed")), "nothing");
        assert_eq!(verdict(&at_rest, &applied("ClusterRole.rbac.authorization.k8s.io//system:reader")), "nothing");
        assert_eq!(verdict(&at_rest, &written_by("operator", "Secret/a/other", &FLUX)), "nothing");
        for change in [
            ("/spec/suspend", json!(true)),
            ("/spec/kubeConfig", json!({})),
            ("/metadata/generation", json!(3)),
            ("/status/conditions/0/status", json!("Unknown")),
            ("/status/inventory", Value::Null),
            ("/status/inventory/entries/0/id", json!("garbled")),
        ] {
            assert_eq!(verdict(&kustomization(change.clone()), &applied("Secret/a/other")), "nothing", "{change:?}");
        }
    }

    #[test]
    fn a_release_is_read_only_on_request_and_only_if_it_is_deployed() {
        let cluster = || deployed().with_manifest(&["Secret/a/listed"]);
        let judged = |cluster: Holding, named: &str, reads_releases| {
            words(found_in(Context { reads_releases, ..context() }, &cluster, &written_by("helm", named, &HELM)))
        };
        assert_eq!(judged(cluster(), "Secret/a/other", true), "Abandoned, swept");
        assert_eq!(judged(cluster(), "Secret/a/other", false), "nothing");
        assert_eq!(judged(cluster(), "Secret/a/listed", true), "nothing");
        let failed = cluster().with("Secret/shop/newer", &["owner=helm", "name=web", "version=2", "status=failed"]);
        assert_eq!(judged(failed, "Secret/a/other", true), "nothing");
    }
}
