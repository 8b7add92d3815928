//! Proxies and gateways on the way to the server.

use super::relay::{Relay, Speaks};
use super::*;

/// Checks that kubectl and tether both get through, and that each does so through `relay` only if a greeting is expected.
#[track_caller]
fn check(probe: &Probe, relay: &Relay, cluster: Value, environment: &[(&str, &str)], expected: &[&str]) {
    let case = format!("{cluster} with {environment:?}");
    for command in probe.commands(&[probe.config(cluster, json!({}))], environment) {
        probe.finds(&case, command);
        let greetings = relay.take_greetings();
        assert_eq!(greetings.is_empty(), expected.is_empty(), "{case}: {greetings:?}");
        greetings.iter().for_each(|greeting| assert_contains(greeting, expected));
    }
}

#[test]
fn the_environment_chooses_a_proxy_as_it_does_for_kubectl() {
    let w = stage();
    let probe = Probe::new(&w);
    let relay = Relay::to(&w.sandbox.url(), Speaks::Http);
    let url = format!("http://{}", relay.address);
    let port = w.sandbox.url().rsplit(':').next().unwrap().to_owned();
    // This address reaches the sandbox, and yet does not count as loopback.
    let remote = json!({"server": format!("https://0.0.0.0:{port}"), "tls-server-name": "localhost"});
    let with = |exceptions: &str, expected: &[&str]| {
        check(&probe, &relay, remote.clone(), &[("HTTPS_PROXY", &url), ("NO_PROXY", exceptions)], expected);
    };
    with("example.com,", &[&format!("CONNECT 0.0.0.0:{port} ")]);
    with("0.0.0.0:1, 10.0.0.0/99", &["CONNECT"]);
    with(&format!("example.com, 0.0.0.0:{port},"), &[]);
    with("0.0.0.0/8", &[]);
    let login = format!("me:p%40ss@{}", relay.address);
    check(&probe, &relay, remote.clone(), &[("https_proxy", &login)], &["Basic bWU6cEBzcw=="]);
    check(&probe, &relay, remote, &[("HTTP_PROXY", &url)], &[]);
    check(&probe, &relay, json!({}), &[("HTTPS_PROXY", &url)], &[]);
    check(&probe, &relay, json!({"proxy-url": url}), &[("NO_PROXY", "*")], &["CONNECT 127.0.0.1:"]);

    let socks = Relay::to(&w.sandbox.url(), Speaks::Socks);
    let cluster =
        json!({"server": format!("https://localhost:{port}"), "proxy-url": format!("socks5://a:b@{}", socks.address)});
    check(&probe, &socks, cluster, &[], &[&format!("a:b@localhost:{port}")]);

    let closed = format!("127.0.0.1:{}", free_port().unwrap());
    let error = probe.both_fail(probe.config(json!({"proxy-url": format!("http://me:hunter2@{closed}")}), json!({})));
    assert!(error.contains(&format!("through the proxy {closed}")) && !error.contains("hunter2"), "{error}");
}

#[test]
fn plain_http_has_a_variable_of_its_own() {
    let w = stage();
    let probe = Probe::new(&w);
    let port = free_port().unwrap();
    let command = format!("proxy --address=127.0.0.1 --port={port} --accept-hosts=^0.0.0.0$");
    let gateway = Process::start(probe.reader.command(program("kubectl"), command), w.file("proxy.log", ""));
    gateway.wait_log("Starting to serve");
    let relay = Relay::to(&format!("http://127.0.0.1:{port}"), Speaks::Http);
    let cluster = json!({"server": format!("http://0.0.0.0:{port}")});
    check(&probe, &relay, cluster.clone(), &[("HTTPS_PROXY", &relay.address)], &[]);
    check(&probe, &relay, cluster, &[("HTTP_PROXY", &relay.address)], &[&format!("GET http://0.0.0.0:{port}/")]);
}

#[test]
fn a_gateway_that_serves_only_the_older_discovery() {
    let w = stage();
    let proxy = Proxy::start(&w);
    proxy.on(|_| Fault::PlainJson);
    let account = w.account(COLLECTOR).through(&proxy);
    // kubectl sends no token over plain HTTP, so its control is that it finds the same kinds as anyone may.
    let anyone = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:discovery"},
        "subjects": [{"kind": "User", "name": "system:anonymous"}],
    });
    let binding = w.create(object(RBAC, "ClusterRoleBinding", "", &unique("anyone")).with(anyone));
    eventually("kubectl", || account.kubectl("api-resources -o name").stdout.contains("tethers.kube-tether.dev"));
    assert!(proxy.count("GET", "/apis/apps/v1") > 0, "kubectl was served aggregated discovery");
    w.delete(&binding);

    let collector = account.serve("run");
    let owner = w.owner("default");
    let custom = instance(&w.create(crd("Widget", false)), "", "a");
    let dependents = [w.dependent(&owner), w.give(&owner, cluster_role(&unique("role"))), w.give(&owner, custom)];
    let tree = |client: &Client| client.tether(format!("tree {}", owner.arguments())).ok();
    w.wait_until(&record_of(&owner), "the count", |record| record["status"]["dependents"] == 3);
    assert_eq!(tree(&account), tree(&w.account(COLLECTOR)), "the kinds or their waves differ");
    w.collect(&owner);
    w.assert_gone(&dependents);
    drop(collector);

    proxy.on(|call| if call.path == "/apis/batch/v1" { Fault::Status(503) } else { Fault::PlainJson });
    let report = account.tether("audit -o json").json();
    assert_eq!(report["complete"], false);
    assert_contains(&report["unreadable"].to_string(), &["batch"]);
}
