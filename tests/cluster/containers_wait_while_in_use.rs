//! A Namespace or a CRD takes its contents with it, so it waits while it holds something that must stay.

use crate::support::*;

#[track_caller]
fn wait_in_use(owner: &Value, container: &Value, content: &Value) {
    let w = world();
    let names_both = |blocker: &Value| {
        blocker["reason"] == "InUse"
            && blocker["object"] == container.reference()
            && blocker.text("/message").contains(&content.reference())
    };
    let record = w.wait_until(&record_of(owner), "InUse", |now| now.items("/status/blockers").iter().any(names_both));
    assert_eq!(record["status"]["phase"], "Blocked");
    w.assert_alive([container, content]);
}

#[test]
fn a_namespace_until_one_of_the_ways_out_is_taken() {
    let w = world();
    let owner = tenant();
    let neighbour = tenant();
    let spaces = [(); 4].map(|()| w.give(&owner, namespace(&unique("owned"))));
    let contents = [
        w.give(&owner, config_map(spaces[0].name(), "kept").kept()),
        w.create(secret(spaces[1].name(), "unlabelled").annotated("helm.sh/resource-policy", "keep")),
        w.give(&neighbour, config_map(spaces[2].name(), "theirs")),
        w.create(config_map(spaces[3].name(), "unmarked-later").kept()),
    ];
    w.delete(&owner);
    spaces.iter().zip(&contents).for_each(|(space, content)| wait_in_use(&owner, space, content));
    assert_contains(w.wait_event(&owner, "InUse").text("/message"), &[KEEP, DELETE_CONTENTS]);

    w.patch(&spaces[0], json!({}).kept());
    w.patch(&spaces[1], json!({}).annotated(DELETE_CONTENTS, "true"));
    w.collect(&neighbour);
    w.patch(&contents[3], json!({}).annotated(KEEP, "false"));
    w.wait_gone(&owner);
    w.assert_let_go([&spaces[0], &contents[0]]);
    w.assert_gone(spaces[1..].iter().chain(&contents[1..]));
}

#[test]
fn but_not_for_what_the_namespace_itself_owns() {
    let w = World::full();
    let spaces = json!({"kind": "Namespace", "selector": {"matchLabels": {"owns": "yes"}}});
    w.create(object(API, "CleanupPolicy", "", "spaces").with(json!({"spec": {"owner": spaces}})));
    let _collector = w.run("");
    let owner = w.owner("default");
    let space = w.create_owner(namespace("owned").labelled("owns", "yes").owned_by(&owner));
    let inside = w.give(&space, config_map("owned", "inside"));
    let outside = w.dependent(&space);

    w.collect(&owner);

    w.assert_gone([&space, &inside, &outside]);
}

#[test]
fn a_crd_until_one_of_the_ways_out_is_taken() {
    let w = world();
    let owner = tenant();
    let neighbour = tenant();
    let kinds = [(); 3].map(|()| w.give(&owner, crd("Widget", true)));
    let contents = [
        w.give(&owner, instance(&kinds[0], "default", "kept").kept()),
        w.give(&neighbour, instance(&kinds[1], "default", "theirs")),
        w.create(instance(&kinds[2], "default", "unrelated")),
    ];
    let later = w.dependent(&owner);
    w.delete(&owner);
    kinds.iter().zip(&contents).for_each(|(kind, content)| wait_in_use(&owner, kind, content));
    w.assert_alive([&later]);

    w.patch(&kinds[0], json!({}).kept());
    w.patch(&kinds[1], json!({}).annotated(DELETE_CONTENTS, "true"));
    w.delete(&contents[2]);
    w.wait_gone(&owner);
    w.assert_let_go([&kinds[0], &contents[0]]);
    w.assert_gone(kinds[1..].iter().chain([&later]));
}

#[test]
fn unrelated_instances_go_only_with_a_namespace_that_is_about_to_go() {
    let w = world();
    let owner = tenant();
    let kind = w.give(&owner, crd("Widget", true));
    let space = w.give(&owner, namespace(&unique("owned")));
    let stranger = w.create(instance(&kind, space.name(), "unrelated"));
    let anchor = w.create(config_map(space.name(), "anchor").kept());
    w.delete(&owner);
    wait_in_use(&owner, &kind, &stranger);
    w.delete(&anchor);
    w.wait_gone(&owner);
    w.assert_gone([&kind, &space]);
}

#[test]
fn a_namespace_that_stays_terminating_is_reported_in_its_own_words() {
    let w = world();
    let owner = tenant();
    let space = w.give(&owner, namespace(&unique("owned")));
    let stuck = w.create(config_map(space.name(), "stuck").with_finalizers(&[HOLD]));
    w.delete(&owner);
    w.wait_until(&record_of(&owner), "the conditions", |now| now.text("/status/blockers/0/message").contains(HOLD));
    assert_eq!(w.wait_blocker(&owner, "Finalizer")["object"], space.reference());
    assert_eq!(w.record(&owner)["status"]["phase"], "Blocked");
    w.unhold(&stuck);
    w.wait_gone(&owner);
    w.assert_gone([&space]);
}
