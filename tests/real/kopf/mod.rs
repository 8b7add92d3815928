//! The Python operator of `docs/operators.md`, with the permissions that the page names.

use crate::isolation::isolated;
use crate::support::*;
use crate::{CHECKOUT, tools};

/// Prints the object in its first argument as `kopf.adopt()` leaves it for the owner in its second.
const ADOPT: &str = "import json, sys, kopf
dependent, owner = map(json.loads, sys.argv[1:])
kopf.adopt(dependent, owner=owner)
print(json.dumps(dependent))";

#[test]
fn an_operator_needs_no_cleanup_of_its_own_even_once_it_is_uninstalled() {
    assert!(include_str!("../../../docs/operators.md").contains(include_str!("teams.py")), "the page has other code");
    let fetch = || drop(tools::python());
    isolated(fetch, || {
        let w = World::full();
        let _collector = w.run("");
        let names = json!({"metadata": {"name": "teams.example.com"}, "spec": {"group": "example.com"}});
        let kind = w.create(crd("Team", true).with(names));
        w.create(policy(&kind).with(json!({"spec": {"match": "Stamp"}})));
        let account = w.robot(&[
            rule("list watch patch", "example.com", "teams"),
            rule("create", "rbac.authorization.k8s.io", "clusterroles"),
            rule("create", "", "events"),
        ]);
        let source = format!("{CHECKOUT}/tests/real/kopf/teams.py");
        let kopf = account.command(tools::python(), ["-B", "-m", "kopf", "run", "--standalone", "-A", &source]);
        let mut operator = Process::start(kopf, w.file("kopf.log", ""));

        let teams = ["blue", "green", "red"].map(|name| w.create_owner(instance(&kind, "default", name)));
        let roles = teams.each_ref().map(|team| {
            w.wait_until(&cluster_role(&format!("team:default:{}", team.name())), "the operator", |_| true)
        });
        w.collect(&teams[0]);
        assert!(!w.exists(&roles[0]));

        // What the page warns of: Kubernetes deletes the dependent, though its owner lives.
        let elsewhere = config_map(&w.namespace(), "adopted");
        let adopt = w.command(tools::python(), ["-c", ADOPT, &elsewhere.to_string(), &teams[1].to_string()]);
        w.wait_gone(&w.create(run(adopt, "").json()));
        assert!(w.is_alive(&teams[1]));

        operator.stop();
        assert_eq!(w.findings(""), [""; 0]);
        w.collect(&teams[1]);
        assert!(!w.exists(&roles[1]) && w.is_alive(&roles[2]));
        w.collect(&kind);
        assert!(!w.exists(&roles[2]));
    });
}
