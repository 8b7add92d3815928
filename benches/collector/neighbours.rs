//! What a large cleanup costs another controller, with the shipped FlowSchema and without it.

use crate::arena::{Arena, UNLIMITED};
use crate::common::{Figures, interleaved};
use crate::program;
use crate::support::*;

const COUNT: usize = 5000;
/// Two cores are busy long before the default 600 seats are. With 30, requests queue as on a server that is full.
const FEW_SEATS: &str = "--max-requests-inflight=20 --max-mutating-requests-inflight=10";

/// The 95th percentile, in milliseconds, of the reads that `neighbour` makes one after another while `lasts` holds.
fn latency(neighbour: &Client, object: &Value, mut lasts: impl FnMut(usize) -> bool) -> f64 {
    let mut times = Vec::new();
    while lasts(times.len()) {
        let began = Instant::now();
        neighbour.get(object);
        times.push(began.elapsed().as_secs_f64() * 1000.0);
        std::thread::sleep(ms(10));
    }
    times.sort_by(f64::total_cmp);
    times[times.len() * 95 / 100]
}

pub fn during_a_cleanup(figures: &mut Figures) {
    for (server, flags) in [("600 seats", ""), ("30 seats", FEW_SEATS)] {
        let arena =
            Arena::on(program::installed(Options { api_server: flags.words(), ..Options::default() }), 1, json!({}));
        let w = &arena.w;
        let read = arena.w.create(secret("default", "read"));
        let neighbour = w.robot(&[rule("get", "", "secrets")]);
        let schema = w.get(&object("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "", "kube-tether"));
        let during = |rate: &str, with_schema: bool| {
            // Behind the built-in schema for service accounts, it matches nothing.
            let precedence = if with_schema { schema["spec"]["matchingPrecedence"].clone() } else { json!(9999) };
            w.patch(&schema, json!({"spec": {"matchingPrecedence": precedence}}));
            let _collector = program::collector(w, rate);
            let owner = arena.owners(1, COUNT).remove(0);
            w.delete(&owner);
            latency(&neighbour, &read, |reads| reads % 10 != 0 || w.exists(&owner))
        };
        figures.note(&format!("ms for a read, {server}, no cleanup"), latency(&neighbour, &read, |reads| reads < 200));
        for (pace, rate) in [("the shipped rate", ""), ("no rate limit", UNLIMITED)] {
            let [with, without] = interleaved(3, [&|| during(rate, true), &|| during(rate, false)]);
            figures.note(&format!("ms for a read, {server}, {pace}, with the FlowSchema"), with);
            figures.note(&format!("ms for a read, {server}, {pace}, without it"), without);
        }
    }
}
