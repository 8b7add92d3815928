//! Provisions and deprovisions a template of 20 objects, beside creating and deleting the same objects directly.
//! Then it sends a broker under a memory cap the worst requests that are below its limits.
//!
//! `TETHER_BENCH_INSTANCES` (200) scales it down for a smoke run.

#![allow(clippy::unwrap_used)]

mod common;
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{Figures, interleaved};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use support::*;

const OBJECTS: usize = 20;
const AT_ONCE: usize = 20;
const MEMORY_MIB: f64 = 40.0;
/// The shipped Pod's limit.
const MEMORY_CAP_MIB: u64 = 512;
const SLOWDOWN: f64 = 4.0;
/// The first pause between polls. As with a platform, later ones grow.
const POLL: Duration = Duration::from_millis(500);

fn objects(namespace: &str, name: &str) -> impl Iterator<Item = Value> {
    (0..OBJECTS).map(move |n| config_map(namespace, &format!("{name}-{n}")).with(json!({"data": {"key": "value"}})))
}

/// Runs `job` for each number below `count`, 20 at a time, and returns the seconds that it took.
fn timed(count: usize, job: impl Fn(usize) + Sync) -> f64 {
    let began = Instant::now();
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|n| *n < count);
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| std::iter::from_fn(take).for_each(&job));
        }
    });
    began.elapsed().as_secs_f64()
}

fn outcome(platform: &Platform, purchase: &Purchase) -> Reply {
    let began = Instant::now();
    loop {
        std::thread::sleep(POLL.max(began.elapsed() / 4));
        let reply = platform.poll(purchase);
        if reply.body["state"] != "in progress" || began.elapsed().as_secs() > 300 {
            return reply;
        }
    }
}

/// Sends `count` provisions of each kind at once to a new broker, whose allocations fail past the cap.
fn worst_requests(w: &World, user: &Client, home: &str, count: usize, figures: &mut Figures) {
    let broker = Broker::start(&w.account(BROKER), "");
    let pid = Pid::from_raw(broker.process.pid() as i32);
    let cap = Some(MEMORY_CAP_MIB << 20);
    prlimit(pid, Resource::Data, Rlimit { current: cap, maximum: cap }).unwrap();
    let platform = broker.for_user(user);
    let maps = |count: usize| vec![(0..50).fold(json!(0), |inner, _| json!({"": inner})); count / 50];
    let light = platform.offer(w, template(json!([{"name": "NAME"}]), []));
    let heavy =
        platform.offer(w, template(json!([{"name": "NAME"}]), [config_map("", "a").with(json!({"a": maps(24_000)}))]));
    let long = "x".repeat(900_000);
    let cases = [
        ("1 MiB of tiny maps", &light, "", 200_000, 413),
        ("9,700 maps and a value of 900 kB", &light, &*long, 9_700, 202),
        ("the same, of a template with 24,000 maps", &heavy, &*long, 9_700, 202),
    ];
    for (name, service, value, map_count, expected) in cases {
        let purchase = Purchase::new(service, home, json!({"NAME": value}));
        let body = purchase.with(json!({"context": {"more": maps(map_count)}})).body.to_string();
        let send = || {
            let path = Purchase { id: unique("id"), ..purchase.clone() }.path("");
            platform.exchange("PUT", &path, body.as_bytes()).map_or(0, |(_, reply)| reply.code)
        };
        let codes = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..count).map(|_| scope.spawn(send)));
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
        });
        let [served, busy] = [expected, 503].map(|wanted| codes.iter().filter(|code| **code == wanted).count());
        println!(
            "{count} provisions at once, each with {name}: {served} got {expected}, and {busy} were told to repeat"
        );
        figures.at_most("other outcomes", (count - served - busy) as f64, 0.0);
        figures.at_least(&format!("answered {expected}"), served as f64, 1.0);
        figures.at_most("MiB in the broker so far", broker.process.usage().peak_rss_mib, MEMORY_CAP_MIB as f64);
    }
}

fn main() -> ExitCode {
    let count = std::env::var("TETHER_BENCH_INSTANCES").map_or(200, |count| count.parse().unwrap());
    let w = World::bare();
    let home = w.namespace();
    let user = w.requester(&home, &[rule("create get list delete", "", "configmaps secrets")]);
    let collector = w.run("--delete-rate 0");
    let instantiator = w.account(TEMPLATES).serve("instantiate");
    let broker = Broker::start(&w.account(BROKER), "");
    let platform = broker.for_user(&user).keeping_alive();
    let service = platform.offer(&w, template(json!([{"name": "NAME"}]), objects("", "${NAME}")));
    let directly = |n| {
        let made: Vec<Value> = objects(&home, &format!("direct{n}")).map(|object| user.create(object)).collect();
        made.iter().for_each(|object| user.delete(object));
    };
    let through_the_broker = |n| {
        let purchase = Purchase::new(&service, &home, json!({"NAME": format!("brokered{n}")}));
        platform.provision(&purchase).is(202);
        assert_eq!(outcome(&platform, &purchase).is(200)["state"], "succeeded");
        platform.deprovision(&purchase).is(202);
        outcome(&platform, &purchase).is(410);
    };
    println!("{count} instances of {OBJECTS} objects, {AT_ONCE} at a time");
    let [direct, brokered] = interleaved(3, [&|| timed(count, directly), &|| timed(count, through_the_broker)]);

    let places =
        [config_map(&home, ""), secret(&home, ""), template_instance(&home, ""), config_map("kube-tether", "")];
    let left: usize = places.iter().map(|like| w.list(like, "").len()).sum();
    let [b, i, c] = [&broker.process, &instantiator, &collector].map(|service| service.usage().cpu);
    println!("    CPU in all runs: broker {b:.1?}, instantiate {i:.1?}, collector {c:.1?}");
    let mut figures = Figures::default();
    figures.note("seconds directly", direct);
    figures.note("seconds through the broker", brokered);
    figures.at_most("times as long", brokered / direct, SLOWDOWN);
    figures.at_most("MiB in the broker", broker.process.usage().peak_rss_mib, MEMORY_MIB);
    figures.at_most("objects left", left as f64, 0.0);
    drop((collector, instantiator, broker));
    worst_requests(&w, &user, &home, count.min(64), &mut figures);
    figures.exit_code()
}
