use std::fs;

use super::*;

#[test]
fn and_its_neighbour_with_a_longer_name_stays() {
    let w = World::full();
    w.kubectl(format!("apply -f {}/deploy/policies/helm-releases.yaml", env!("CARGO_MANIFEST_DIR"))).ok();
    let _collector = w.run("");
    let elsewhere = w.namespace();
    let chart = w.sandbox.directory().join("chart");
    let leftovers = |name: &str| [cluster_role(name), config_map(&elsewhere, name)];
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    for (n, object) in leftovers("{{ .Release.Namespace }}").iter().chain([&config_map("", "inside")]).enumerate() {
        fs::write(chart.join(format!("templates/{n}.yaml")), format!("{object:#}")).unwrap();
    }
    let helm = |name: &str| {
        let arguments = format!("upgrade --install app {} -n {name} --create-namespace", chart.display());
        run(w.command(program("helm"), arguments), "").ok();
        enforced(&w, w.wait_until(&namespace(name), "the finalizer", |home| home.has_finalizer(FINALIZER)));
        leftovers(name).map(|object| w.get(&object))
    };
    let going = helm("pr-1");
    let staying = helm("pr-10");

    w.kubectl("delete namespace pr-1").ok();

    w.assert_gone(&going);
    assert_untouched(&w, &staying);
    assert_eq!(helm("pr-10").map(|object| object.uid().to_owned()), staying.map(|object| object.uid().to_owned()));
    helm("pr-1");
}
