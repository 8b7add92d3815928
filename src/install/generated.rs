//! The files in `crds/` and `deploy/` that are made from this module, and the test that keeps them so.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::*;

const REGENERATE: &str = "TETHER_REGENERATE=1 cargo test --lib generated";
const VALUES_SCHEMA: &str = "deploy/chart/values.schema.json";
/// The directories that hold nothing but generated files.
const DIRECTORIES: [&str; 9] = [
    "crds",
    "deploy/base",
    "deploy/components/templates",
    "deploy/components/broker",
    "deploy/components/narrow-role",
    "deploy/components/audit",
    "deploy/components/tenant-roles",
    "deploy/policies",
    "deploy/chart/objects",
];

#[derive(Default)]
struct Files(BTreeMap<String, String>);

impl Files {
    fn add(&mut self, path: String, documents: &[Value]) {
        self.0.insert(path, format!("# Generated from src/install by: {REGENERATE}\n{}", to_yaml(documents)));
    }

    /// A directory of `parts`, with a kustomization that holds them and `settings`.
    fn kustomization(&mut self, directory: &str, mut settings: Value, parts: Vec<(String, Vec<Value>)>) {
        let version = if settings["kind"] == "Component" { "v1alpha1" } else { "v1beta1" };
        settings["apiVersion"] = format!("kustomize.config.k8s.io/{version}").into();
        let mut resources = settings["resources"].as_array().cloned().unwrap_or_default();
        for (name, objects) in parts {
            resources.push(format!("{name}.yaml").into());
            self.add(format!("{directory}/{name}.yaml"), &objects);
        }
        settings["resources"] = resources.into();
        self.add(format!("{directory}/kustomization.yaml"), &[settings]);
    }
}

fn files() -> Files {
    let mut files = Files::default();
    let options = Options::default();
    let by_plural = |crd: Value| (crd["spec"]["names"]["plural"].as_str().unwrap().to_owned(), vec![crd]);
    files.kustomization("crds", json!({"kind": "Kustomization"}), crds().into_iter().map(by_plural).collect());
    let base = vec![
        ("namespace".into(), vec![parts::namespace(&options)]),
        ("admission".into(), admission()),
        ("collector".into(), collector::objects(&options)),
    ];
    files.kustomization("deploy/base", json!({"kind": "Kustomization", "resources": ["../../crds"]}), base);
    let components = [
        ("templates", templates::objects(&options)),
        ("broker", broker::objects(&options)),
        ("audit", audit::objects(&options)),
        ("tenant-roles", tenants::objects()),
    ];
    for (name, objects) in components {
        let directory = format!("deploy/components/{name}");
        files.kustomization(&directory, json!({"kind": "Component"}), vec![(name.into(), objects)]);
    }

    for (name, policy) in extras::policies() {
        files.add(format!("deploy/chart/objects/{name}.yaml"), std::slice::from_ref(&policy));
        files.add(format!("deploy/policies/{name}.yaml"), &[policy]);
    }

    let wide = collector::objects(&options);
    let narrow = extras::narrow(&options);
    // The kustomize in kubectl 1.30 takes one patch from a file.
    let mut patches = Vec::new();
    for changed in narrow.into_iter().filter(|object| !wide.contains(object)) {
        let name = format!("{}.yaml", changed["kind"].as_str().unwrap().to_lowercase());
        files.add(format!("deploy/components/narrow-role/{name}"), &[changed]);
        patches.push(json!({"path": name}));
    }
    let settings = json!({"kind": "Component", "patches": patches});
    files.kustomization("deploy/components/narrow-role", settings, Vec::new());

    // The chart's template puts the release's namespace in, and then the values.
    let options = Options { namespace: "{namespace}".into(), ..options };
    let chart = [
        ("kept", [crds(), templates::admission().into()].concat()),
        ("admission", collector_admission()),
        ("collector", collector::objects(&options)),
        ("collector-narrow", extras::narrow(&options)),
        ("templates", templates::objects(&options)),
        ("broker", broker::objects(&options)),
        ("audit", audit::objects(&options)),
        ("audit-service", audit::service(&options)),
        ("tenant-roles", tenants::objects()),
        ("uninstall", extras::uninstall_hook(&options, false)),
        ("uninstall-narrow", extras::uninstall_hook(&options, true)),
    ];
    for (name, objects) in chart {
        files.add(format!("deploy/chart/objects/{name}.yaml"), &[objects.into()]);
    }
    files.0.insert(VALUES_SCHEMA.to_owned(), values_schema());
    files
}

/// The chart's schema, whose last definition is made from the CRD.
fn values_schema() -> String {
    let start = "\n    \"policySpec\": ";
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(VALUES_SCHEMA)).unwrap();
    let (written, _) = text.split_once(start).unwrap();
    let spec = closed(&crds()[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    let spec = serde_json::to_string_pretty(&spec).unwrap().replace('\n', "\n    ");
    format!("{written}{start}{spec}\n  }}\n}}\n")
}

/// The fields and types of `schema`, and no others. None is required, because values are merged over a shipped policy.
fn closed(schema: &Value) -> Value {
    let mut result = json!({});
    for key in ["type", "enum", "pattern", "additionalProperties"] {
        if let Some(value) = schema.get(key) {
            result[key] = value.clone();
        }
    }
    if let Some(items) = schema.get("items") {
        result["items"] = closed(items);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        result["properties"][name] = closed(property);
        result["additionalProperties"] = false.into();
    }
    result
}

#[test]
fn the_chart_has_the_version_of_the_crate() {
    let chart = document::documents(include_bytes!("../../deploy/chart/Chart.yaml")).unwrap();
    assert_eq!([&chart[0]["version"], &chart[0]["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn the_files_are_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let Files(files) = files();
    if std::env::var_os("TETHER_REGENERATE").is_some() {
        for directory in DIRECTORIES {
            let _ = fs::remove_dir_all(root.join(directory));
            fs::create_dir_all(root.join(directory)).unwrap();
        }
        files.iter().for_each(|(path, text)| fs::write(root.join(path), text).unwrap());
    }
    for (path, text) in &files {
        let current = fs::read_to_string(root.join(path)).is_ok_and(|found| found == *text);
        assert!(current, "{path} differs from src/install; run: {REGENERATE}");
    }
    for directory in DIRECTORIES {
        for entry in fs::read_dir(root.join(directory)).unwrap() {
            let path = format!("{directory}/{}", entry.unwrap().file_name().display());
            assert!(files.contains_key(&path), "{path} is not made from src/install; run: {REGENERATE}");
        }
    }
}
