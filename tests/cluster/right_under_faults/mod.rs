//! Random ownership graphs, used at random while requests fail and processes die. `docs/faults.md` has the method.
//!
//! ```text
//! generator → actions ──────────────→ API server ──→ history → model
//!                                          │ etcd ←── settings
//! two replicas → proxy (faults) → second API server        (victims: all three get killed)
//! ```

mod actions;
mod faults;
mod generator;
mod history;
mod model;
mod settings;
mod victims;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use self::actions::Users;
use self::faults::Faults;
use self::history::History;
use self::model::{LOCKED, POLICIES, Story, TENANT};
use self::victims::Victims;
use crate::support::*;

/// The seeds of every test run, in the syntax of `TETHER_FAULT_SEEDS`. A seed that has found a fault stays here:
///
/// - 98: a blocker ends when its object becomes kept, even while another blocker remains.
/// - 140: a replaced owner's dependents are a true reason for `InUse`.
/// - 152: a user who strips the last finalizer ends the object, even if another write slips in first.
const SEEDS: &str = "0..2,98,140,152";
/// How many seeds share a control plane, and the time between their starts.
const BATCH: usize = 100;
const STAGGER: Duration = Duration::from_millis(1200);
/// How long the owners may make no progress once the faults have stopped.
const PATIENCE: Duration = Duration::from_secs(90);

/// What the seeds on one control plane share.
struct Run {
    admin: Client,
    faults: Faults,
    history: History,
}

#[derive(Default)]
struct Report {
    totals: BTreeMap<String, usize>,
    violations: Vec<String>,
}

#[test]
fn nothing_wrong_nothing_left_and_never_silently_stuck() {
    let seeds = parse(&std::env::var("TETHER_FAULT_SEEDS").unwrap_or(SEEDS.into()));
    let mut report = Report::default();
    for batch in seeds.chunks(BATCH) {
        play(batch, &mut report);
    }
    report.add([("seeds", seeds.len()), ("violations", report.violations.len())]);
    for (what, count) in &report.totals {
        println!("{count:>8}  {what}");
    }
    let files = env!("CARGO_TARGET_TMPDIR");
    assert!(report.violations.is_empty(), "{}\nThe histories are in {files}", report.violations.join("\n"));
}

fn parse(text: &str) -> Vec<u64> {
    let number =
        |word: &str| word.trim().parse::<u64>().expect("TETHER_FAULT_SEEDS must be like 17 or 0..200 or 3,5..9");
    let ranges = text.split(',').map(|part| match part.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(part)..number(part) + 1,
    });
    let seeds: std::collections::BTreeSet<u64> = ranges.flatten().collect();
    assert!(!seeds.is_empty(), "TETHER_FAULT_SEEDS names no seed");
    seeds.into_iter().collect()
}

fn play(seeds: &[u64], report: &mut Report) {
    let world = world_for_faults();
    let run =
        Arc::new(Run { admin: world.clone(), faults: Faults::new(seeds[0]), history: History::new(&world, seeds) });
    let built_in = [config_map, secret, claim].map(|make| make("", ""));
    let unseen = object(RBAC, generator::UNSEEN, "", "");
    let others = [workload("Deployment", "", ""), unseen, cluster_role(""), crd("", true)];
    let ours = ["Tether", "CleanupPolicy", "Safeguard"].map(|kind| object(API, kind, "", ""));
    for like in built_in.into_iter().chain(others).chain(ours).chain(POLICIES.map(|policy| policy.owner("", ""))) {
        run.history.follow(&like);
    }
    world.create_all(POLICIES.map(|policy| policy.resource()));
    let mut victims = Victims::start(&world, &run);
    let users: Vec<Arc<Users>> = seeds.iter().map(|seed| Users::new(&run, generator::script(*seed))).collect();

    // A collector that is starved of CPU does nothing between kills, and so meets no race. One seed may have no delete.
    let requested = || run.faults.passed.lock().unwrap().iter().filter(|call| call.method == "DELETE").count();
    let enough = seeds.len() - 1;
    std::thread::scope(|scope| {
        let start = |(place, users): (u32, &Arc<Users>)| {
            let users = users.clone();
            scope.spawn(move || {
                std::thread::sleep(STAGGER * place);
                users.play();
            })
        };
        let scripts: Vec<_> = (0..).zip(&users).map(start).collect();
        let mut overtime = 0..PATIENCE.as_secs();
        victims.torment(|| {
            scripts.iter().all(|script| script.is_finished()) && (requested() >= enough || overtime.next().is_none())
        });
    });
    report.add([("DELETE requests before the faults stopped", requested())]);
    if requested() < enough {
        report.violations.push("the collector hardly got to delete under faults; run this on a quieter machine".into());
    }

    let mut violations = settle(&run, &mut victims, model::unexplained);
    for story in run.history.stories().values() {
        let blocked = story.now().objects().filter(|object| object["status"]["phase"] == "Blocked");
        report.add([("owners Blocked once the faults stopped", blocked.count())]);
    }
    users.iter().for_each(|users| users.give_way());
    violations.extend(settle(&run, &mut victims, model::unfinished));

    let log = victims.log.clone();
    drop(victims);
    run.history.catch_up();
    let stories = run.history.stories();
    let calls = run.faults.passed.lock().unwrap();
    for (seed, story) in stories.iter() {
        let verdict = model::judge(story, &calls);
        report.add(verdict.counts);
        violations.extend(verdict.violations.into_iter().map(|violation| (*seed, violation)));
    }
    report.add(run.faults.counts.lock().unwrap().clone());
    for (seed, violation) in violations {
        keep_evidence(seed, &stories[&seed], &log);
        report.violations.push(format!("seed {seed}: {violation}"));
    }
}

/// Waits until no seed has a complaint, and returns those that are left once they have stopped getting fewer.
fn settle(run: &Run, victims: &mut Victims, complaints: fn(&Story) -> Vec<String>) -> Vec<(u64, String)> {
    let mut fewest = usize::MAX;
    let mut since = Instant::now();
    run.history.catch_up();
    loop {
        victims.revive();
        let of_seed = |(&seed, story)| complaints(story).into_iter().map(move |text| (seed, text));
        let left: Vec<_> = run.history.stories().iter().flat_map(of_seed).collect();
        if left.len() < fewest {
            fewest = left.len();
            since = Instant::now();
        }
        if left.is_empty() || since.elapsed() > PATIENCE {
            return left;
        }
        // Judging many seeds more often would starve the collector.
        std::thread::sleep(ms(1000));
    }
}

fn world_for_faults() -> World {
    let controllers = "namespace,garbagecollector,serviceaccount,serviceaccount-token,pvc-protection";
    let flags = format!("--kube-api-qps=500 --kube-api-burst=500 --controllers={controllers}").words();
    let world = World::installed(Options { controller_manager: Some(flags), ..Options::default() });
    world.create_all(generator::COMMONS.map(namespace));
    for rules in POLICIES.iter().filter(|policy| policy.kind != "Namespace") {
        let name = format!("{}s.example.com", rules.kind.to_lowercase());
        let kind = crd(rules.kind, rules.kind == TENANT.kind);
        world.create(kind.with(json!({"metadata": {"name": name}, "spec": {"group": "example.com"}})));
    }
    let admission =
        |kind, spec| object("admissionregistration.k8s.io/v1", kind, "", "locked").with(json!({"spec": spec}));
    let deletes = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]});
    let lock = json!({
        "matchConstraints": {"resourceRules": [deletes], "objectSelector": {"matchLabels": {LOCKED: "true"}}},
        "validations": [{"expression": "!request.userInfo.username.endsWith(':kube-tether')"}],
    });
    world.create(admission("ValidatingAdmissionPolicy", lock));
    world.create(admission(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "locked", "validationActions": ["Deny"]}),
    ));
    world
}

fn keep_evidence(seed: u64, story: &Story, log: &Path) {
    let line = |version: &model::Version| {
        let object = &version.object;
        let state = if version.gone { "gone" } else { "is" };
        let next = if story.users_changed.contains(&version.revision) { " (then changed by a user)" } else { "" };
        format!(
            "{} {} {state} {} {}{next}\n",
            version.revision,
            object.reference(),
            object["metadata"],
            object["status"]
        )
    };
    let files = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let history: String = story.versions().into_iter().map(line).collect();
    std::fs::write(files.join(format!("seed-{seed}.history")), history).unwrap();
    std::fs::copy(log, files.join(format!("seed-{seed}.log"))).unwrap();
}

impl Report {
    fn add(&mut self, counts: impl IntoIterator<Item = (&'static str, usize)>) {
        for (what, count) in counts {
            *self.totals.entry(what.to_owned()).or_default() += count;
        }
    }
}
