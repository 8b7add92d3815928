use std::process::Command;

use super::*;

const ALERTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../deploy/chart/monitoring/dashboard.json");
const ABANDONED: &str = r#"finding="Abandoned",tool="helm""#;

/// A Prometheus that scrapes `target` and evaluates the shipped alerts.
fn prometheus(w: &World, target: &Process) -> Process {
    let scrape = json!({"job_name": "audit", "static_configs": [{"targets": [target.address]}]});
    let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
    let config = json!({"global": global, "rule_files": [ALERTS], "scrape_configs": [scrape]});
    let config = w.file("prometheus.yaml", config.to_string());
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let flags = format!("--config.file={} --web.listen-address={address}", config.display());
    let mut prometheus = Process::start(w.command(program("prometheus"), flags), w.file("prometheus.log", ""));
    prometheus.address = address;
    prometheus
}

/// Waits until `query` has a result.
fn wait_result(prometheus: &Process, query: &str) {
    let encoded: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
    eventually(query, || {
        let (_, answer) = prometheus.http(&format!("/api/v1/query?query={encoded}")).unwrap_or_default();
        let parsed: Value = serde_json::from_str(&answer).unwrap_or_default();
        if parsed.items("/data/result").is_empty() { Err(answer) } else { Ok(()) }
    });
}

/// Applies what the chart renders for the service, and returns the arguments of its container.
fn install_by_chart(w: &World) -> Vec<String> {
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
    let render = |values: &str| {
        let mut helm = Command::new(program("helm"));
        helm.args(format!("template t {chart} -n kube-tether --set collector.enabled=false,{values}").words());
        run(helm, "").ok()
    };
    let rules = render("audit.every=1h,monitoring.prometheusRule=true");
    assert!(rules.contains("KubeTetherAuditFindings") && !rules.contains("KubeTetherDown"), "{rules}");
    let objects = render("audit.enabled=true,audit.every=500ms");
    assert!(!objects.contains("CronJob"));
    w.create(namespace("kube-tether"));
    w.kubectl(["apply", "-f", w.file("chart.yaml", objects).to_str().unwrap()]).ok();
    let deployment = w.get(&workload("Deployment", "kube-tether", "kube-tether-audit"));
    let words = deployment.items("/spec/template/spec/containers/0/args").iter().map(|word| word.text(""));
    words.filter(|word| !["--listen", "0.0.0.0:8080"].contains(word)).map(str::to_owned).collect()
}

#[test]
fn as_a_service_that_prometheus_scrapes() {
    let w = World::empty(Options::default());
    let arguments = install_by_chart(&w);
    let proxy = Proxy::start(&w);
    let auditor = w.account("kube-tether-audit");
    eventually("the role", || auditor.may("list", "", "secrets", ""));
    let mut service = auditor.through(&proxy).serve(arguments);
    let prometheus = prometheus(&w, &service);
    let abandoned = || service.metric("kube_tether_audit_findings", ABANDONED);
    eventually("a complete audit", || service.metric("kube_tether_audit_complete", "") == 1.0);
    assert_eq!(service.metric("kube_tether_audit_findings", ""), 0.0);

    let leak = w.create(of_release(config_map("default", "very-private"), "nowhere", "confidential"));
    service.wait_log("a group has appeared");
    assert_eq!(abandoned(), 1.0);
    let (_, page) = service.http("/metrics").unwrap();
    assert!(["private", "confidential", "nowhere"].iter().all(|name| !page.contains(name)), "{page}");
    let findings = |page: &str| page.lines().filter(|line| line.contains("_findings")).collect::<Vec<_>>().join("\n");
    assert_eq!(findings(&auditor.tether("audit -o prometheus").ok()), findings(&page));
    wait_result(&prometheus, &format!(r#"ALERTS{{alertname="KubeTetherAuditFindings",{ABANDONED}}}"#));
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let queries = dashboard.items("/panels").iter().flat_map(|panel| panel.items("/targets"));
    let queries: Vec<&str> = queries.map(|it| it.text("/expr")).filter(|query| query.contains("_audit_")).collect();
    assert!(queries.len() >= 3);
    for query in queries {
        wait_result(&prometheus, query);
    }

    proxy.on(|_| Fault::Hangup);
    wait_result(&prometheus, r#"ALERTS{alertname="KubeTetherAuditIncomplete"}"#);
    service.wait_log("the audit failed");
    assert_eq!(service.http("/healthz").unwrap().0, 200);
    proxy.heal();
    w.delete(&leak);
    eventually("the finding to go", || abandoned() == 0.0 && service.metric("kube_tether_audit_complete", "") == 1.0);
    assert_contains(&service.log(), &["a group is gone"]);
    assert!(proxy.calls().iter().all(|call| call.method == "GET"));
    assert_eq!(service.stop(), 0);
}

#[test]
fn several_clusters_side_by_side() {
    let worlds = [stage(), stage()];
    let mut config = json!({"contexts": [], "clusters": [], "users": []});
    let mut add = |name: &str, cluster: Value, user: Value| {
        let context = json!({"cluster": name, "user": name});
        for (list, field, value) in
            [("contexts", "context", context), ("clusters", "cluster", cluster), ("users", "user", user)]
        {
            config[list].as_array_mut().unwrap().push(json!({"name": name, field: value}));
        }
    };
    let names = ["east", "we\"st side"];
    let mut leaks = Vec::new();
    let release = unique("release");
    for (w, name) in worlds.iter().zip(names) {
        let own = w.sandbox.config(&w.credentials);
        add(name, own["clusters"][0]["cluster"].clone(), own["users"][0]["user"].clone());
        leaks.push(w.create(of_release(config_map("default", &unique("leak")), "nowhere", &release)));
    }
    let closed = Proxy::start(&worlds[0]);
    closed.on(|_| Fault::Hangup);
    add("down", json!({"server": closed.url}), json!({}));
    let config = worlds[0].file("kubeconfig", config.to_string());
    let tether = |words: &[&str]| worlds[0].tether([words, &["--kubeconfig", config.to_str().unwrap()]].concat());

    let audit = tether(&["audit", "--all-contexts", "--tool=helm", "-o=json", "--fail"]).exits(4).json();
    assert_eq!(audit["complete"], false);
    for (leak, name) in leaks.iter().zip(names) {
        assert_eq!(row(&audit, leak)["cluster"], name);
    }
    let totals: Vec<Value> =
        audit.items("/clusters").iter().map(|it| json!([it["name"], it["findings"], it["complete"]])).collect();
    assert_eq!(json!(totals), json!([["east", 1, true], [names[1], 1, true], ["down", 0, false]]));
    let both = ["audit", "--context", names[0], "--context", names[1], "--tool=helm"];
    let text = tether(&[&both[..], &["--fail"]].concat()).exits(3).stdout;
    assert_contains(&text, &["[east] ", "By cluster", "--context 'we\"st side'", "2 findings"]);
    let page = tether(&[&both[..], &["-o=prometheus"]].concat()).ok();
    assert_contains(&page, &[&format!(r#"{{cluster="we\"st side",{ABANDONED}}} 1"#)]);
    assert_contains(&tether(&["sweep", "--context=east", "--context=down"]).exits(2).stderr, &["only `tether audit`"]);

    // The groups have one ID, and the fix takes only its own cluster's.
    let fix = row(&audit, &leaks[1]).text("/fix").replacen("tether", TETHER, 1) + " --yes";
    run(worlds[0].command("sh", ["-c", &fix]), "").ok();
    worlds[1].assert_gone(&leaks[1..]);
    worlds[0].assert_alive(&leaks[..1]);
    worlds[0].delete(&leaks[0]);
}

#[test]
fn while_a_crd_is_deleted_during_the_scan() {
    let w = stage();
    let kind = w.create(crd("Passing", true));
    w.create(instance(&kind, "default", "one"));
    let proxy = Proxy::start(&w);
    let gate = proxy.hold("GET", "/passings");
    let mut audit = w.robot(&[rule("get list", "*", "*")]).through(&proxy).spawn("audit -o prometheus");
    gate.wait_held(1);
    w.delete(&kind);
    w.wait_gone(&kind);
    let group = format!("/apis/{}", kind.text("/spec/group"));
    eventually("the kind to go", || !w.request("GET", &group, Value::Null).is_ok());
    gate.open();

    assert_eq!(audit.wait_exit(), 0);
    assert_contains(&audit.log(), &["kube_tether_audit_complete 1"]);
}
