//! Some aggregated APIs can be listed but not watched.

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::{Config, Error, watcher};

use crate::support::*;

#[test]
fn is_listed_again_and_again() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    proxy.fail("WATCH", "/configmaps", Fault::Status(405));
    proxy.cut_watches();
    let first = w.give(&owner, config_map("default", &unique("map")));
    w.wait_seen(&owner, &first);
    let second = w.give(&owner, config_map("default", &unique("map")));
    w.wait_until(&record_of(&owner), "the second dependent", |record| record["status"]["dependents"] == 2);
    w.collect(&owner);
    w.assert_gone([&first, &second]);
}

/// Once this fails, try kube's watcher in the place of `cluster/watch.rs`.
#[test]
fn kubes_watcher_stays_blind() {
    let w = world();
    let proxy = Proxy::start(w);
    let home = w.namespace();
    proxy.fail("WATCH", "/configmaps", Fault::Status(405));
    let through = w.robot(&[rule("list watch", "", "configmaps")]).through(&proxy);
    let kubeconfig = kube::config::Kubeconfig::read_from(&through.kubeconfig).unwrap();
    block_on(async {
        let api = kube::Api::<ConfigMap>::namespaced(kubeconfig.try_into().unwrap(), &home);
        let refusals = watcher(api, Config::default()).filter_map(async |event| event.err());
        refusals.take(20).for_each(async |error| assert!(!matches!(error, Error::InitialListFailed(_)))).await;
    });
    assert_eq!((proxy.count("GET", "/configmaps"), proxy.count("WATCH", "/configmaps")), (1, 20));
}
