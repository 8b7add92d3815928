//! What the tests of the sweep and the audit share.

use super::*;

/// Flags that make a sweep come every second, with no grace.
pub const EAGER: &str = "--sweep-interval 1s --orphan-grace 0s";

impl Client {
    /// The findings of `tether audit`, each as `Finding REF`, sorted.
    #[track_caller]
    pub fn findings(&self, flags: &str) -> Vec<String> {
        let audit = self.tether(format!("audit -o json {flags}")).exits(0).json();
        let line = |row: &Value| {
            let object = object(row.text("/apiVersion"), row.text("/kind"), row.text("/namespace"), row.text("/name"));
            finding(row.text("/finding"), &object)
        };
        let mut lines: Vec<String> = audit.items("/findings").iter().map(line).collect();
        lines.sort();
        lines
    }
}

pub fn finding(name: &str, object: &Value) -> String {
    format!("{name} {}", object.reference())
}

impl World {
    /// Creates owners of `kind` in `default`, each with that many dependents, and has them vanish while no collector
    /// runs. Their records stay.
    pub fn vanished(&self, kind: &Value, sizes: &[usize]) -> Vec<Value> {
        let collector = self.run("");
        let owners: Vec<Value> =
            sizes.iter().map(|_| self.create_owner(instance(kind, "default", "owner-*"))).collect();
        collector.kill();
        for (owner, size) in owners.iter().zip(sizes) {
            self.dependents(owner, "default", *size);
            self.force_delete(owner);
        }
        owners
    }
}

impl Process {
    /// Waits until a whole sweep that began after this call is over.
    pub fn wait_sweep(&self) {
        for _ in 0..2 {
            let last = || self.metric("kube_tether_last_sweep_timestamp_seconds", "");
            let before = last();
            eventually("a sweep", || last() > before);
        }
    }
}

/// A UID that no object has.
pub fn unknown_uid() -> String {
    format!("00000000-0000-4000-8000-{:012x}", rand::random::<u32>())
}

/// `object` with the marks that Helm gives what the release `name` in `namespace` installs.
pub fn of_release(object: Value, namespace: &str, name: &str) -> Value {
    let annotations = json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
    let marked = object.labelled("app.kubernetes.io/managed-by", "Helm");
    written_by(marked.with(json!({"metadata": {"annotations": annotations}})), "helm")
}

/// `object`, to be created under this field manager.
pub fn written_by(object: Value, manager: &str) -> Value {
    object.with(json!({"fieldManager": manager}))
}

/// The metadata of the Secret in which Helm stores one revision of a release.
pub fn helm_record(namespace: &str, name: &str, version: u32, status: &str) -> Value {
    let labels = json!({"owner": "helm", "name": name, "status": status, "version": version.to_string()});
    secret(namespace, &format!("sh.helm.release.v1.{name}.v{version}")).with(json!({"metadata": {"labels": labels}}))
}

/// `object` with the labels that Velero gives what this restore brings back.
pub fn restored(object: Value, restore: &str) -> Value {
    object.labelled("velero.io/backup-name", "nightly").labelled("velero.io/restore-name", restore)
}
