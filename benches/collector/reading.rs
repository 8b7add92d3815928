//! What it costs to read a cluster with many records, many Helm objects or large objects.

use std::cell::Cell;

use futures::{StreamExt, TryStreamExt};

use crate::arena::{Arena, until};
use crate::common::{Figures, median, runs, scaled};
use crate::program;
use crate::support::*;

const MIB: f64 = (1 << 20) as f64;

fn with_the_helm_policy() -> Arena {
    let arena = Arena::new(10);
    arena.w.kubectl(format!("apply -f {}/deploy/policies/helm-releases.yaml", env!("CARGO_MANIFEST_DIR"))).ok();
    arena
}

/// Creates a Namespace whose release has left a ClusterRole outside it, and waits until the collector has seen that.
fn helm_namespace(w: &World) -> Value {
    let owner = w.create_owner(namespace(&unique("release")));
    let outside = w.create(of_release(cluster_role(owner.name()), owner.name(), "app"));
    w.wait_seen(&owner, &outside);
    w.wait_condition(&object(API, "CleanupPolicy", "", "helm-releases"), "Ready", "True");
    owner
}

/// Without kube-controller-manager the Namespace itself stays.
fn collect_namespace(w: &World, owner: &Value) {
    w.delete(owner);
    until(|| {
        std::thread::sleep(ms(50));
        !w.get(owner).has_finalizer(FINALIZER)
    });
    assert!(!w.exists(&cluster_role(owner.name())));
}

/// Creates the records of owners that were collected just now.
fn add_records(arena: &Arena, count: usize) {
    let add = async |_| {
        let gone = instance(&arena.kind, "default", &unique("gone"));
        let owner = json!({"apiVersion": gone["apiVersion"], "kind": gone["kind"], "namespace": "default", "name": gone.name()});
        let uid = format!("00000000-0000-4000-8000-{:012x}", rand::random::<u64>() >> 16);
        let record = object(API, "Tether", "", &uid).with(json!({"spec": {"owner": owner}}));
        let record = arena.w.api.create(&record).await?;
        let deleted: Vec<String> = (0..10).map(|n| format!("ConfigMap/default/{}-{n}", gone.name())).collect();
        let status = json!({
            "phase": "Collected",
            "recordUid": record.uid(),
            "policy": policy(&arena.kind).name(),
            "deleted": deleted.len(),
            "endedAt": jiff::Timestamp::now(),
            "history": {"cause": "OwnerDeleted", "kinds": {"ConfigMap": deleted.len()}, "deleted": deleted},
        });
        let path = format!("{}/status", record.path());
        arena.w.api.call("PUT", &path, &record.with(json!({"status": status}))).await.map(drop)
    };
    block_on(futures::stream::iter(0..count).map(add).buffer_unordered(32).try_collect::<()>()).unwrap();
}

pub fn beside_records(figures: &mut Figures) {
    let arena = with_the_helm_policy();
    let server = arena.w.sandbox.pid("kube-apiserver").unwrap();
    let mut records = 0;
    let [few, many] = [scaled(2000), scaled(20_000)].map(|count| {
        add_records(&arena, count - records);
        records = count;
        let (_collector, proxy) = program::collector_behind_proxy(&arena.w, "");
        let cpu_for = |work: &dyn Fn()| {
            arena.level();
            let before = Usage::of(server).cpu;
            work();
            (Usage::of(server).cpu - before).as_secs_f64()
        };
        let mut ours = Vec::new();
        let mut bare = Vec::new();
        let lists = arena.lists_of_all_kinds();
        for _ in 0..runs(9) {
            let owner = helm_namespace(&arena.w);
            proxy.take_calls();
            ours.push(cpu_for(&|| collect_namespace(&arena.w, &owner)));
            assert!(!proxy.calls().iter().any(|call| call.is_list_of("tethers")));
            bare.push(cpu_for(&|| _ = arena.list(&lists, 16)));
        }
        let [ours, bare] = [ours, bare].map(median);
        figures.note(&format!("seconds of the API server's CPU for one Namespace beside {count} records"), ours);
        figures.note("for the bare client's list of all other kinds", bare);
        ours / bare
    });
    // Every request costs a server with a larger heap more.
    figures.at_most("times as much for ten times the records, against the bare client", many / few, 1.5);

    let (_, memory) = program::measure(arena.w.command(program::tether(), "history --since 1s"));
    figures.at_most(&format!("MiB for `history --since 1s` beside {records} records"), memory, 40.0);
}

pub fn beside_helm_objects(figures: &mut Figures) {
    let count = scaled(50_000);
    let arena = with_the_helm_policy();
    arena.fill(count, |n, object| {
        let home = object.namespace().to_owned();
        of_release(object, &home, &format!("app-{}", n % 500))
    });
    let (_collector, proxy) = program::collector_behind_proxy(&arena.w, "");
    let downloaded = |fault: Fault| {
        let owner = helm_namespace(&arena.w);
        proxy.on(move |_| fault.clone());
        let before = proxy.downloaded();
        collect_namespace(&arena.w, &owner);
        (proxy.downloaded() - before) as f64 / MIB
    };
    let plain = downloaded(Fault::Uncompressed);
    figures.note(&format!("MiB downloaded for one Namespace beside {count} Helm objects, without gzip"), plain);
    figures.at_most("MiB with it", downloaded(Fault::Pass), plain / 5.0);
}

/// The small objects come first, so that the pages have grown by the time that the large ones come.
pub fn large_objects(figures: &mut Figures) {
    let arena = Arena::new(1);
    let first_life = program::collector(&arena.w, "");
    let owner = arena.owners(1, scaled(3500)).remove(0);
    first_life.kill();
    let filler = "x".repeat(200_000);
    let made = Cell::new(0);
    while made.get() < scaled(1500) {
        let large = |_| {
            let name = format!("large-{}", made.replace(made.get() + 1));
            config_map(owner.namespace(), &name).annotated("example.com/filler", &filler).owned_by(&owner)
        };
        arena.w.create_all((0..50).map(large));
    }
    let (_, memory) = program::measure(arena.w.command(program::tether(), "audit -o json"));
    figures.at_most(&format!("MiB for the audit, with {} annotations of 200 kB", made.get()), memory, 100.0);
    let collector = program::collector(&arena.w, crate::arena::UNLIMITED);
    arena.collect(&[owner]);
    figures.at_most(
        "MiB for the collector, from its start until they are collected",
        collector.usage().peak_rss_mib,
        100.0,
    );
}
