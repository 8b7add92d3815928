//! Dependents that name their owner by its name.

mod a_helm_release_goes_with_its_namespace;
mod a_name_is_weaker_evidence;
mod a_tools_mark_is_the_weakest_evidence;
mod dependents_go_and_are_never_written_to;
mod owners_share_their_reads_of_the_records;
mod several_policies_add_up;
mod what_comes_later_is_not_the_old_owners;
mod what_names_a_gone_owner_can_be_swept;

use crate::support::*;

const TENANT: &str = "example.com/tenant";
const HOME: &str = "example.com/tenant-namespace";

fn mapping() -> Value {
    json!({"byName": [{"name": {"label": TENANT}, "namespace": {"annotation": HOME}}]})
}

/// A new ConfigMap that names the owner `name` in `default`, not yet created.
fn naming(name: &str) -> Value {
    config_map("default", &unique("named")).labelled(TENANT, name).annotated(HOME, "default")
}

/// Creates the owner `name`, and waits until its record says that the mapping is enforced.
fn named_owner(w: &World, kind: &Value, name: &str) -> Value {
    enforced(w, w.create_owner(instance(kind, "default", name)))
}

fn enforced(w: &World, owner: Value) -> Value {
    w.wait_until(&record_of(&owner), "the mapping", |record| !record.items("/status/byName").is_empty());
    owner
}

#[track_caller]
fn assert_untouched<'a>(w: &World, objects: impl IntoIterator<Item = &'a Value>) {
    for object in objects {
        assert_eq!(w.try_get(object).as_ref(), Some(object));
    }
}

/// Waits until the second in which `object` was created is over: creation times tell no finer order.
fn outlive_the_second_of(object: &Value) {
    let created: jiff::Timestamp = object.text("/metadata/creationTimestamp").parse().unwrap();
    eventually("the next second", || jiff::Timestamp::now().as_second() > created.as_second());
}
