//! `tether manifests`, the kustomization and the chart describe one installation.

use std::collections::BTreeMap;
use std::process::Command;

use crate::support::*;

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

type Objects = BTreeMap<String, Value>;

fn parse(yaml: String) -> Objects {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    objects.into_iter().map(|object| (object.reference(), object)).collect()
}

fn tool(name: &str, args: impl Words) -> Output {
    let mut command = Command::new(program(name));
    command.args(args.words()).current_dir(DEPLOY).env("KUBECONFIG", "/nonexistent");
    run(command, "")
}

fn manifests(flags: &str) -> Objects {
    parse(run(offline(format!("manifests {flags}")), "").ok())
}

fn helm(flags: &str) -> Output {
    tool("helm", format!("template any chart --kube-version 1.30.0 --namespace kube-tether {flags}"))
}

/// What the chart installs, without its own annotations, and with the Namespace that `like` has.
fn chart(flags: &str, like: &Objects) -> Objects {
    let mut objects = parse(helm(&format!("--no-hooks {flags}")).ok());
    for object in objects.values_mut().filter(|object| object.annotation("helm.sh/resource-policy").is_some()) {
        *object = object.take().with(json!({"metadata": {"annotations": null}}));
    }
    objects.extend(like.clone().into_iter().filter(|(_, object)| object["kind"] == "Namespace"));
    objects
}

/// Writes a kustomization of `deploy` with these components.
pub fn overlay(components: &[&str]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(DEPLOY, directory.path().join("deploy")).unwrap();
    let components: Vec<String> = components.iter().map(|name| format!("deploy/components/{name}")).collect();
    let settings = json!({"resources": ["deploy"], "components": components});
    std::fs::write(directory.path().join("kustomization.yaml"), settings.to_string()).unwrap();
    directory
}

fn kustomized(components: &[&str]) -> Objects {
    parse(tool("kubectl", ["kustomize", overlay(components).path().to_str().unwrap()]).ok())
}

#[track_caller]
fn assert_same(found: &Objects, expected: &Objects) {
    assert_eq!(found.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
    for (found, expected) in found.values().zip(expected.values()) {
        assert_eq!(found, expected);
    }
}

#[test]
fn with_each_choice_of_services() {
    let choices: [(&str, &str, &[&str]); 3] = [
        ("", "", &[]),
        ("--with-templates", "--set templates.enabled=true", &["templates"]),
        ("--with-broker", "--set broker.enabled=true", &["templates", "broker"]),
    ];
    for (count, (flags, values, components)) in (1..).zip(choices) {
        let expected = manifests(flags);
        assert_eq!(expected.values().filter(|object| object["kind"] == "Deployment").count(), count);
        assert_same(&chart(values, &expected), &expected);
        assert_same(&kustomized(components), &expected);
    }
    let expected = manifests("--with-audit --with-tenant-roles");
    assert_same(&chart("--set audit.enabled=true,tenantRoles.enabled=true", &expected), &expected);
    assert_same(&kustomized(&["audit", "tenant-roles"]), &expected);
    let expected = manifests("--audit-only");
    assert_eq!(expected.len(), 5);
    assert_same(&chart("--set audit.enabled=true,collector.enabled=false", &expected), &expected);
    assert_same(&parse(tool("kubectl", "kustomize ../crds").ok()), &manifests("--crds"));
    let narrow = kustomized(&["narrow-role"]);
    assert_same(&chart("--set collector.narrowRole=true", &narrow), &narrow);
}

#[test]
fn with_another_image_and_namespace() {
    // YAML would read this name as a number.
    let expected = manifests("--with-broker --image example.com/tether:edge -n 0123");
    let values = "--set broker.enabled=true,image.repository=example.com/tether,image.tag=edge --namespace 0123";
    assert_same(&chart(values, &expected), &expected);
    assert!(expected.values().all(|object| ["", "0123"].contains(&object.namespace())));
}

#[test]
fn the_charts_values_reach_the_pods() {
    let values = "--set collector.replicas=3,collector.extraArgs={--delete-rate=9},collector.resources.limits.memory=1Gi \
                  --set nodeSelector.pool=infra,podLabels.team=a,collector.extraEnv[0].name=RUST_LOG";
    let objects = parse(helm(values).ok());
    let spec = &objects["Deployment.apps/kube-tether/kube-tether"]["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(spec["replicas"], 3);
    assert_eq!(spec["template"].label("team"), Some("a"));
    assert_eq!(spec["selector"]["matchLabels"]["team"], Value::Null);
    assert_eq!(container.items("/args").last().unwrap(), "--delete-rate=9");
    assert_eq!(container["env"], json!([{"name": "RUST_LOG"}]));
    assert_eq!(
        container["resources"],
        json!({"limits": {"memory": "1Gi"}, "requests": {"cpu": "50m", "memory": "64Mi"}})
    );
    let hook = &objects["Job.batch/kube-tether/kube-tether-uninstall"];
    assert_eq!(hook.text("/spec/template/spec/nodeSelector/pool"), "infra");
}

#[test]
fn the_charts_values_make_policies_and_set_the_audit() {
    let values = "--set shippedPolicies.helm.enabled=true,shippedPolicies.olm.enabled=true,policies.maps.owner.kind=ConfigMap \
                  --set shippedPolicies.olm.spec.mode=Report --api-versions kube-tether.dev/v1alpha1/CleanupPolicy \
                  --set audit.enabled=true,audit.schedule=@hourly,audit.failOn={all},audit.extraArgs={--stuck-after=5m}";
    let objects = parse(helm(values).ok());
    let policy = |name: &str| objects[&format!("CleanupPolicy.kube-tether.dev//{name}")].clone();
    let file = |name| {
        serde_saphyr::from_str::<Value>(&std::fs::read_to_string(format!("{DEPLOY}/policies/{name}.yaml")).unwrap())
            .unwrap()
    };
    assert_eq!(policy("helm-releases"), file("helm-releases"));
    assert_eq!(policy("olm-operators"), file("olm-operators").with(json!({"spec": {"mode": "Report"}})));
    assert_eq!(policy("maps")["spec"], json!({"owner": {"kind": "ConfigMap"}}));
    let audit = &objects["CronJob.batch/kube-tether/kube-tether-audit"]["spec"];
    assert_eq!(audit["schedule"], "@hourly");
    let args = audit.items("/jobTemplate/spec/template/spec/containers/0/args");
    assert_eq!(args, ["audit", "-o", "json", "--fail-on=all", "--stuck-after=5m"]);
    // A sync would undo a pause.
    assert!(objects.values().all(|object| object["kind"] != "Safeguard"));
}

#[test]
fn the_charts_values_only_narrow_a_shipped_selector() {
    let expression = "shippedPolicies.olm.spec.owner.selector.matchExpressions[0]";
    let values = format!("--set shippedPolicies.olm.enabled=true,{expression}.key=team,{expression}.operator=Exists");
    let objects = parse(helm(&values).ok());
    let selector = &objects["CleanupPolicy.kube-tether.dev//olm-operators"]["spec"]["owner"]["selector"];
    let keys: Vec<&str> = selector.items("/matchExpressions").iter().map(|e| e.text("/key")).collect();
    assert_eq!(keys, ["olm.copiedFrom", "team"]);
}

#[test]
fn a_wrong_value_or_namespace_is_refused() {
    assert_contains(&helm("--set policies.a.owner.kind=Secret,policies.a.mod=Report").failure(), &["mod"]);
    assert_contains(&helm("--set shippedPolicies.helm.spec.selector.matchLabels.a=b").failure(), &["selector"]);
    assert_contains(&helm("--set collector.replica=3").failure(), &["replica"]);
    assert_contains(&helm("--set collector.replicas=many").failure(), &["replicas", "integer"]);
    for needy in ["templates.enabled", "shippedPolicies.helm.enabled"] {
        assert_contains(
            &helm(&format!("--set collector.enabled=false,{needy}=true")).failure(),
            &["need the collector"],
        );
    }
    assert_contains(&helm("--namespace default").failure(), &["one of its own"]);
    for (namespace, cause) in
        [("default", "one of its own"), ("A_b", "not a namespace name"), ("", "not a namespace name")]
    {
        assert_contains(&run(offline(["manifests", "-n", namespace]), "").exits(2).stderr, &[cause]);
    }
    tool("helm", "lint chart --strict --namespace kube-tether").ok();
}

#[test]
fn the_chart_carries_the_alerts_and_the_dashboard() {
    let values = "--set monitoring.podMonitor=true,monitoring.prometheusRule=true,monitoring.dashboard=true,monitoring.labels.a=b";
    let objects = parse(helm(values).ok());
    let file = |name| std::fs::read_to_string(format!("{DEPLOY}/chart/monitoring/{name}")).unwrap();
    let rules = &objects["PrometheusRule.monitoring.coreos.com/kube-tether/kube-tether"];
    let alerts: Value = serde_saphyr::from_str(&file("alerts.yaml")).unwrap();
    assert_eq!(rules["spec"]["groups"], json!([alerts["groups"][0]]));
    let with_the_audit = parse(helm(&format!("{values},audit.enabled=true,audit.every=1h")).ok());
    assert_eq!(with_the_audit[&rules.reference()]["spec"], alerts);
    let dashboard = &objects["ConfigMap/kube-tether/kube-tether-dashboard"];
    assert_eq!(dashboard["data"]["kube-tether.json"], file("dashboard.json"));
    assert_eq!([dashboard.label("a"), dashboard.label("grafana_dashboard")], [Some("b"), Some("1")]);

    let monitor = &objects["PodMonitor.monitoring.coreos.com/kube-tether/kube-tether"]["spec"];
    let pod = &objects["Deployment.apps/kube-tether/kube-tether"]["spec"]["template"];
    assert_eq!(monitor["podMetricsEndpoints"][0]["port"], pod["spec"]["containers"][0]["ports"][0]["name"]);
    assert_eq!(pod.clone().with(json!({"metadata": {"labels": monitor["selector"]["matchLabels"]}})), *pod);
}
