//! Provisions and deprovisions a template of 20 objects, beside creating and deleting the same objects directly.
//!
//! `TETHER_BENCH_INSTANCES` (200) scales it down for a smoke run.

#![allow(clippy::unwrap_used)]

mod common;
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{Figures, interleaved};
use support::*;

const OBJECTS: usize = 20;
const AT_ONCE: usize = 20;
const MEMORY_MIB: f64 = 40.0;
const SLOWDOWN: f64 = 4.0;
/// The first pause between polls. As with a platform, later ones grow.
const POLL: Duration = Duration::from_millis(500);

fn objects(namespace: &str, name: &str) -> impl Iterator<Item = Value> {
    (0..OBJECTS).map(move |n| config_map(namespace, &format!("{name}-{n}")).with(json!({"data": {"key": "value"}})))
}

/// Runs `job` for each number below `count`, 20 at a time, and returns the seconds that it took.
fn timed(count: usize, job: impl Fn(usize) + Sync) -> f64 {
    let (began, next) = (Instant::now(), AtomicUsize::new(0));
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

fn main() -> ExitCode {
    let count = std::env::var("TETHER_BENCH_INSTANCES").map_or(200, |count| count.parse().unwrap());
    let w = World::bare();
    let home = w.namespace();
    let user = w.requester(&home, &[rule("create get list delete", "", "configmaps secrets")]);
    let (collector, instantiator) = (w.run("--delete-rate 0"), w.account(TEMPLATES).serve("instantiate"));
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
    figures.exit_code()
}
