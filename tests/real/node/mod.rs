//! The chart and the image on a real node.
//!
//! The image is made around the tests' binary, unless `TETHER_IMAGE` names the archive of a release.

mod machine;

use std::fs;
use std::path::Path;

use machine::{Node, on_a_node};

use crate::support::*;
use crate::{CHECKOUT, tools};

const HOME: &str = "kube-tether";

impl Node {
    fn helm(&self, arguments: String) -> Output {
        run(self.command(program("helm"), format!("{arguments} --namespace {HOME}")), "")
    }

    /// Loads the image under test, and returns Helm's flags for it.
    fn our_image(&self) -> String {
        let archive = match std::env::var_os("TETHER_IMAGE") {
            Some(archive) => std::path::absolute(archive).unwrap(),
            None => self.build_image("localhost/kube-tether", Path::new(TETHER)),
        };
        image_flags(&self.load(&archive))
    }

    /// Installs or upgrades, as the manual does, and waits until the Pods are ready.
    fn install(&self, chart: &Path, flags: &str) {
        if !self.exists(&namespace(HOME)) {
            self.create(namespace(HOME).labelled("pod-security.kubernetes.io/enforce", "restricted"));
        }
        self.helm(format!("upgrade --install kube-tether {} --wait --timeout 150s {flags}", chart.display())).ok();
        block_on(self.sandbox.wait_for_admission()).unwrap();
    }

    fn pods(&self, service: &str) -> Vec<Value> {
        self.list(&pod(HOME, ""), &format!("app.kubernetes.io/component={service}"))
    }

    #[track_caller]
    fn assert_no_restart(&self) {
        for pod in self.list(&pod(HOME, ""), "") {
            let container = &pod["status"]["containerStatuses"][0];
            assert_eq!(container["restartCount"], 0, "{}: {}", pod.name(), container["lastState"]);
        }
    }
}

fn chart() -> std::path::PathBuf {
    Path::new(CHECKOUT).join("deploy/chart")
}

fn image_flags(image: &str) -> String {
    let (repository, tag) = image.rsplit_once(':').unwrap();
    format!("--set-string image.repository={repository},image.tag={tag}")
}

#[test]
fn every_service_works_and_helm_removes_them() {
    let nothing_more = || ();
    on_a_node(nothing_more, |node| {
        let [certificate, key] = self_signed();
        node.create(namespace(HOME).labelled("pod-security.kubernetes.io/enforce", "restricted"));
        node.create(secret(HOME, "kube-tether-broker-auth").with(json!({"stringData": {"users": LOGIN}})));
        let tls = json!({"stringData": {"tls.crt": certificate, "tls.key": key}});
        node.create(secret(HOME, "kube-tether-broker-tls").with(tls));
        let services = "--set broker.enabled=true,audit.enabled=true,tenantRoles.enabled=true";
        node.install(&chart(), &format!("{} {services}", node.our_image()));
        for service in [COLLECTOR, TEMPLATES, BROKER] {
            let is_ready = |pod: &&Value| pod.condition("Ready")["status"] == "True";
            assert_eq!(node.pods(service).iter().filter(is_ready).count(), 2, "{service}");
        }
        node.tether("doctor").ok();

        let owner = node.owner("default");
        let dependents = [config_map(&node.namespace(), "a"), cluster_role("a")];
        let dependents = dependents.map(|dependent| node.create(dependent.owned_by(&owner)));
        node.collect(&owner);
        assert!(!dependents.iter().any(|dependent| node.exists(dependent)));

        the_broker_answers_through_its_service(node, &certificate);
        the_audit_runs_on_its_schedule(node);
        node.assert_no_restart();

        let survivor = node.owner("default");
        let dependent = node.create(cluster_role("stays").owned_by(&survivor));
        node.helm("uninstall kube-tether --wait --timeout 150s".into()).ok();
        assert!(!node.get(&survivor).has_finalizer(FINALIZER), "the hook has not run");
        assert!(node.is_alive(&dependent) && !node.exists(&cluster_role("kube-tether-uninstall")));
    });
}

fn the_broker_answers_through_its_service(node: &Node, certificate: &str) {
    let address = node.get(&service(HOME, BROKER)).text("/spec/clusterIP").to_owned();
    let home = node.namespace();
    let user = node.requester(&home, &[rule("create get delete", "", "secrets")]);
    let platform = Platform::at(&format!("{address}:443")).trusting(certificate).for_user(&user);
    let login = secret("", "login").annotated(&format!("{EXPOSE}word"), "{.data.word}");
    let login = login.with(json!({"stringData": {"word": "${WORD}"}}));
    let offer = platform.offer(node, template(json!([{"name": "WORD"}]), [login]));

    let purchase = Purchase::new(&offer, &home, json!({"WORD": WORD}));
    platform.establish(&purchase);
    assert_eq!(platform.bind(&purchase, "b").is(201)["credentials"]["word"], WORD);
    platform.remove(&purchase);
    assert!(!node.exists(&secret(&home, "login")));
}

fn the_audit_runs_on_its_schedule(node: &Node) {
    let dead = node.create(object(RBAC, "ClusterRoleBinding", "", "left-behind").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "gone"},
        "subjects": [{"kind": "User", "name": "dana"}],
    })));
    let schedule = object("batch/v1", "CronJob", HOME, "kube-tether-audit");
    node.patch(&schedule, json!({"spec": {"schedule": "* * * * *"}}));
    let has_ended = |pod: &Value| ["Succeeded", "Failed"].contains(&pod.text("/status/phase"));
    let pod = within(150, "the audit's Pod", || node.pods("kube-tether-audit").into_iter().find(has_ended));
    node.patch(&schedule, json!({"spec": {"suspend": true}}));
    assert_contains(&node.log(&pod), &["DeadReference", dead.uid()]);
    assert_eq!(pod["status"]["phase"], "Failed", "a finding fails the Job");
}

#[test]
fn an_upgrade_in_the_middle_of_a_cleanup_loses_nothing() {
    const DEPENDENTS: usize = 1000;
    let fetch = || drop(tools::previous_binary());
    on_a_node(fetch, |node| {
        let previous = node.load(&node.build_image("localhost/previous", &tools::previous_binary()));
        let ours = node.our_image();
        // At this rate the previous version cannot finish before the test's patience ends.
        let slowly = format!("{} --set collector.extraArgs={{--delete-rate=2}}", image_flags(&previous));
        node.install(&tools::previous_chart(&node.sandbox.directory().join("previous")), &slowly);
        let kind = node.owner_kind(json!({}));
        let [going, staying] = ["going", "staying"].map(|name| node.create_owner(instance(&kind, "default", name)));
        node.dependents(&going, "default", DEPENDENTS);
        node.dependents(&staying, "default", 10);
        let last = node.create(cluster_role("last").owned_by(&going));
        let kept = node.create(cluster_role("kept").owned_by(&going).kept());
        node.delete(&going);
        eventually("the first deletes", || node.remaining(&going) < DEPENDENTS - 5);

        node.install(&chart(), &format!("{ours} --reset-values"));

        node.wait_gone(&going);
        assert!(node.remaining(&going) == 0 && !node.exists(&last));
        assert!(node.is_alive(&kept) && node.remaining(&staying) == 10);
        node.wait_phase(&going, "Collected");
        node.collect(&staying);
        assert_eq!(node.remaining(&staying), 0);
        node.tether("doctor").ok();
        node.assert_no_restart();
    });
}

/// `TETHER_BACKLOG` is the number of dependents.
#[test]
fn a_backlog_fits_the_memory_limit() {
    let nothing_more = || ();
    on_a_node(nothing_more, |node| {
        let backlog: usize = std::env::var("TETHER_BACKLOG").map_or(100_000, |number| number.parse().unwrap());
        let one_at_full_speed = "--set collector.replicas=1,collector.extraArgs={--delete-rate=0}";
        node.install(&chart(), &format!("{} {one_at_full_speed}", node.our_image()));
        let owner = node.owner("default");
        for made in (0..backlog).step_by(1000) {
            node.dependents(&owner, "default", 1000.min(backlog - made));
        }

        node.delete(&owner);
        within(90 + backlog as u64 / 100, "the cleanup", || !node.exists(&owner));

        assert_eq!(node.remaining(&owner), 0);
        node.assert_no_restart();
        let pid = pid_of_the_collector();
        let cgroup = |files: [&str; 2]| {
            let read = |file| fs::read_to_string(format!("/proc/{pid}/root/sys/fs/cgroup/{file}")).ok();
            files.into_iter().find_map(read).unwrap().trim().parse::<u64>().unwrap() >> 20
        };
        let limit = cgroup(["memory.max", "memory/memory.limit_in_bytes"]);
        let peak = cgroup(["memory.peak", "memory/memory.max_usage_in_bytes"]);
        let resident = Usage::of(pid).peak_rss_mib;
        println!(
            "{backlog} dependents: {resident:.0} MiB resident at most; the cgroup's peak was {peak} of {limit} MiB"
        );
        assert_eq!(limit, 512, "the limit is not in force");
    });
}

fn pid_of_the_collector() -> u32 {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_it = |pid: &u32| {
        fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(b"/usr/local/bin/tether\0run\0"))
    };
    pids.into_iter().find(is_it).unwrap()
}

/// The node has no route to any registry.
#[test]
fn an_image_that_cannot_be_pulled_is_named_and_can_be_removed() {
    let nothing_more = || ();
    on_a_node(nothing_more, |node| {
        node.install(&chart(), &node.our_image());
        let owner = node.owner("default");
        let absent = "localhost/absent:1";
        node.helm(format!("upgrade kube-tether {} {}", chart().display(), image_flags(absent))).ok();
        eventually("the doctor to name the image", || {
            let report = node.tether("doctor");
            let names_it = report.code == 1 && report.stdout.contains(&format!("cannot pull the image {absent} ("));
            if names_it { Ok(()) } else { Err(report.stdout) }
        });

        node.helm("uninstall kube-tether --timeout 5s".into()).failure();
        let manual = include_str!("../../../docs/install.md");
        let (_, section) = manual.split_once("### If the image cannot be pulled").unwrap();
        let commands = section.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
        for command in commands.lines() {
            let (name, arguments) = command.split_once(' ').unwrap();
            let path = if name == "tether" { TETHER.into() } else { program(name) };
            run(node.command(path, arguments), "").ok();
        }
        assert!(!node.get(&owner).has_finalizer(FINALIZER));
        assert_eq!(node.list(&cluster_role(""), "app.kubernetes.io/name=kube-tether"), [Value::Null; 0]);
        eventually("the Pods to go", || node.list(&pod(HOME, ""), "").is_empty());
    });
}
