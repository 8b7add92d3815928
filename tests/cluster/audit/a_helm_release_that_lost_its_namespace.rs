//! With the real Helm, in both of its versions.

use std::fs;
use std::path::PathBuf;

use super::*;

struct Release {
    helm: PathBuf,
    chart: PathBuf,
    home: String,
    /// What it has outside its own Namespace.
    outside: Vec<Value>,
    kept: Value,
}

impl Release {
    /// Its objects' names do not depend on the release's, so Helm installs it again only once they are gone.
    fn new(w: &World, version: u8) -> Self {
        let name = format!("ingress-{version}");
        let home = w.namespace();
        let away = w.namespace();
        let outside = vec![
            cluster_role(&name),
            binding("", &name, &name, &home, &["controller"]),
            webhooks("Validating", &name, &home, &["admission"]),
            config_map(&away, "dashboard"),
            secret(&away, "certificate"),
        ];
        let inside = [service(&home, "admission"), object("v1", "ServiceAccount", &home, "controller")];
        let kept = config_map(&away, "{{ .Release.Name }}").annotated("helm.sh/resource-policy", "keep");
        let chart = w.sandbox.directory().join(&name);
        fs::create_dir_all(chart.join("templates")).unwrap();
        fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: ingress, version: 1.0.0}").unwrap();
        for (n, object) in outside.iter().chain(&inside).chain([&kept]).enumerate() {
            fs::write(chart.join(format!("templates/{n}.yaml")), format!("{object:#}")).unwrap();
        }
        let release = Self {
            helm: program(&format!("helm={version}")),
            chart,
            home,
            outside,
            kept: config_map(&away, "ingress"),
        };
        assert!(run(w.command(&release.helm, "version --short"), "").ok().starts_with(&format!("v{version}.")));
        release
    }

    fn install(&self, w: &World, name: &str) -> Output {
        run(w.command(&self.helm, ["install", name, self.chart.to_str().unwrap(), "-n", &self.home]), "")
    }
}

#[test]
fn is_found_whole_and_can_be_installed_again_after_the_sweep() {
    let flags = "--kube-api-qps=500 --kube-api-burst=500".words();
    let w = World::empty(Options { controller_manager: Some(flags), ..Options::default() });
    let auditor = w.robot(&[rule("get list", "*", "*")]);
    w.wait_until(&config_map("default", "kube-root-ca.crt"), "kube-controller-manager", |_| true);
    assert_contains(&auditor.tether("audit --fail-on all -v").ok(), &["Checked", "No findings among"]);

    let releases = [3, 4].map(|version| Release::new(&w, version));
    releases.iter().for_each(|release| drop(release.install(&w, "ingress").ok()));
    assert_contains(&auditor.tether("audit --fail-on all -v").ok(), &["2 of Helm", "No findings among"]);

    releases.iter().for_each(|release| w.delete(&namespace(&release.home)));
    releases.iter().for_each(|release| w.wait_gone(&namespace(&release.home)));
    let kept = || releases.iter().map(|release| ("Leftover", &release.kept));
    let abandoned = releases.iter().flat_map(|release| &release.outside).map(|object| ("Abandoned", object));
    let left = lines(abandoned.chain(kept()));
    assert_eq!(auditor.findings(""), left);
    releases.iter().for_each(|release| drop(w.create(namespace(&release.home))));
    assert_eq!(auditor.findings(""), left);

    for release in &releases {
        let table = auditor.tether(format!("audit -v -n {}", release.home)).ok();
        let heading = format!("Helm release ingress in {}: no release record; 4 objects", release.home);
        assert_contains(&table, &[&heading, "SQL", "hub", "prune: false", "6 findings"]);
        assert!(
            table.starts_with("ValidatingWebhookConfiguration") && table.contains("refuses every write"),
            "{table}"
        );
        assert_eq!(table.matches("--only helm-ingress-").count(), 1, "{table}");
        assert_contains(&release.install(&w, "second").failure(), &["invalid ownership metadata"]);
    }

    let audit = auditor.tether("audit -o json").json();
    w.tether(format!("{} --include-data", sweep_of(&w, &audit, audit.items("/findings")))).ok();
    releases.iter().for_each(|release| drop(release.install(&w, "second").ok()));
    assert_eq!(auditor.findings(""), lines(kept()));
}
