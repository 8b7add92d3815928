//! The limits of the shipped RBAC. That it is enough shows in every other test, which runs under it.

use std::sync::LazyLock;

use crate::support::*;

static WORLD: LazyLock<World> = LazyLock::new(World::bare);

/// Everything that `client` may do with `verb` in a namespace, as `resource.group`.
fn reach(client: &Client, verb: &str, namespace: &str) -> Vec<String> {
    let review = object("authorization.k8s.io/v1", "SelfSubjectRulesReview", "", "");
    let review = client.create(review.with(json!({"spec": {"namespace": namespace}})));
    let mut found = Vec::new();
    for rule in review.items("/status/resourceRules") {
        if rule.items("/verbs").iter().any(|granted| granted == verb || granted == "*") {
            for group in rule.items("/apiGroups") {
                found.extend(
                    rule.items("/resources").iter().map(|name| format!("{}.{}", name.text(""), group.text(""))),
                );
            }
        }
    }
    // Every user may ask about themselves.
    found.retain(|resource| !resource.starts_with("selfsubject"));
    found.sort();
    found
}

#[test]
fn the_collector_creates_only_records_safeguards_events_and_its_lease() {
    let collector = WORLD.account(COLLECTOR);
    let everywhere = ["events.events.k8s.io", "safeguards.kube-tether.dev", "tethers.kube-tether.dev"];
    assert_eq!(reach(&collector, "create", "default"), everywhere);
    let mut at_home = reach(&collector, "create", "kube-tether");
    at_home.retain(|resource| !everywhere.contains(&resource.as_str()));
    assert_eq!(at_home, ["leases.coordination.k8s.io"]);
    for verb in ["impersonate", "escalate", "bind", "deletecollection", "assign"] {
        assert_eq!(reach(&collector, verb, "kube-tether"), [""; 0], "{verb}");
    }
}

#[test]
fn the_right_to_patch_neither_creates_nor_widens_a_role() {
    let collector = WORLD.account(COLLECTOR);
    let map = config_map("default", "applied");
    let applied = collector.request("PATCH", &format!("{}?fieldManager=test", map.path()), map.clone());
    assert!(applied.code == 403 && !WORLD.exists(&map), "{applied:?}");

    let widened = collector.try_patch(&cluster_role(COLLECTOR), json!({"rules": [rule("*", "*", "*")]}));
    assert_contains(widened.message(), &["attempting to grant RBAC permissions not currently held"]);
}

/// docs/security.md tells administrators so.
#[test]
fn but_it_reaches_any_workload() {
    let deployment = WORLD.create(workload("Deployment", "default", "web"));
    let patch = json!({"spec": {"template": {"spec": {"serviceAccountName": "other"}}}});
    assert!(WORLD.account(COLLECTOR).try_patch(&deployment, patch).is_ok());
}

#[test]
fn the_other_services_touch_no_tenants_object_in_their_own_name() {
    for name in [TEMPLATES, BROKER] {
        let account = WORLD.account(name);
        for verb in ["get", "list", "create", "update", "patch", "delete", "deletecollection", "escalate", "bind"] {
            let mut foreign = reach(&account, verb, "default");
            let expected = [".kube-tether.dev", ".events.k8s.io", ".authorization.k8s.io", ".authentication.k8s.io"];
            foreign.retain(|resource| {
                resource.contains(".rbac.") || !expected.iter().any(|group| resource.ends_with(group))
            });
            // Instantiation waits for a CRD to be established, and looks at the age of its own admission policy.
            let definitions = ["customresourcedefinitions.", "validatingadmissionpolic"];
            foreign.retain(|resource| !(verb == "get" && definitions.iter().any(|start| resource.starts_with(start))));
            assert_eq!(foreign, [""; 0], "{name} may {verb}");
        }
    }
}

#[test]
fn a_lease_renewal_does_not_queue_with_the_cleanup() {
    let level_of = |account: &str, path: &str| {
        let request = http::Request::get(path).body(Vec::new().into()).unwrap();
        let response = block_on(WORLD.account(account).api.0.send(request)).unwrap();
        let uid = &response.headers()["x-kubernetes-pf-prioritylevel-uid"];
        let levels = WORLD.list(&object("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration", "", ""), "");
        levels.iter().find(|level| uid == level.uid()).unwrap().name().to_owned()
    };
    eventually("flow control", || level_of(COLLECTOR, &config_map("default", "a").path()) == "kube-tether");
    for account in [COLLECTOR, TEMPLATES] {
        let lease = object("coordination.k8s.io/v1", "Lease", "kube-tether", account);
        assert_eq!(level_of(account, &lease.path()), "leader-election");
    }
}
