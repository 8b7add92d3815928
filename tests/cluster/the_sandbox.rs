//! The sandbox and the fault proxy, on which every other test rests.

use crate::support::*;

#[test]
fn it_keeps_its_data_over_a_restart() {
    let w = World::empty(Options::default());
    let map = w.create(config_map(&w.namespace(), "a"));
    w.restart_api_server();
    assert!(w.is_alive(&map));
}

#[test]
fn it_leaves_nothing_behind() {
    let w = World::empty(Options { controller_manager: Some(Vec::new()), ..Options::default() });
    let directory = w.sandbox.directory().to_owned();
    let pids = ["etcd", "kube-apiserver", "kube-controller-manager"].map(|server| w.sandbox.pid(server).unwrap());
    drop(w);
    assert!(!directory.exists());
    assert!(pids.iter().all(|pid| !std::path::Path::new(&format!("/proc/{pid}")).exists()));
}

#[test]
fn the_proxy_passes_breaks_and_counts_requests() {
    let w = World::empty(Options::default());
    let proxy = Proxy::start(&w);
    let robot = w.robot(&[rule("get watch delete", "", "configmaps")]).through(&proxy);
    let config = kube::config::Kubeconfig::read_from(&robot.kubeconfig).unwrap();
    let api = block_on(async {
        let mut config = kube::Config::from_custom_kubeconfig(config, &Default::default()).await.unwrap();
        config.proxy_url = None;
        kube_tether::sandbox::Api(config.try_into().unwrap())
    });
    let send = |method, path: &str| block_on(api.send(method, path, &Value::Null));
    let map = w.create(config_map(&w.namespace(), "a"));

    assert_eq!(send("GET", &map.path()).unwrap().body.uid(), map.uid());
    assert_eq!(send("GET", "/api/v1/secrets").unwrap().code, 403);
    proxy.fail("GET", "/configmaps/", Fault::Status(500));
    assert_eq!(send("GET", &map.path()).unwrap().code, 500);
    assert_eq!(proxy.count("GET", "/configmaps/"), 2);

    let gate = proxy.hold("WATCH", "/configmaps");
    std::thread::scope(|scope| {
        let watch = scope.spawn(|| send("GET", "/api/v1/configmaps?watch=true"));
        gate.wait_held(1);
        gate.open();
        proxy.cut_watches();
        assert_eq!(watch.join().unwrap().unwrap().code, 200);
    });

    proxy.fail("DELETE", "", Fault::LoseReply);
    assert!(send("DELETE", &map.path()).is_err());
    assert!(!w.exists(&map));
}
