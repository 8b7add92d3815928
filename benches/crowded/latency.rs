//! How long an owner with 10 dependents takes to go, beside many kinds and beside many other owners.

use std::cell::RefCell;

use crate::arena::Arena;
use crate::common::{Figures, interleaved, runs};
use crate::program::collector;
use crate::support::*;

const CRDS: usize = 300;
const RUNS: usize = 15;
/// Between two runs, so that each owner is timed alone, and not behind what the one before it left to do.
const REST: Duration = Duration::from_millis(300);

/// Returns what times one more small owner with each call. The first owner, which opens connections, is not timed.
fn small_owners(arena: &Arena) -> impl Fn() -> f64 {
    let owners = RefCell::new(arena.owners(runs(RUNS) + 1, 10));
    let next = move || {
        std::thread::sleep(REST);
        arena.collect(owners.borrow_mut().pop().as_slice())
    };
    next();
    next
}

pub fn beside_many_kinds(figures: &mut Figures) {
    let arena = Arena::new(1);
    arena.add_kinds(CRDS);
    let _collector = collector(&arena.w, "");
    let owner = small_owners(&arena);
    let lists = arena.lists_of_all_kinds();
    let list = || {
        std::thread::sleep(REST);
        arena.list(&lists, 16)
    };
    list();
    let [ours, bare] = interleaved(RUNS, [&owner, &list]);
    figures.note(&format!("ms for one list of all {} kinds by the bare client", lists.len()), bare * 1000.0);
    figures.note(&format!("ms for an owner with 10 dependents beside {CRDS} CRDs"), ours * 1000.0);
    figures.at_most("times the list", ours / bare, 1.3);
}

pub fn with_spec_kinds(figures: &mut Figures) {
    let arenas = [0, CRDS].map(|crds| {
        let arena = Arena::with_policy(1, json!({"kinds": [{"group": "", "kind": "ConfigMap"}]}));
        arena.add_kinds(crds);
        (collector(&arena.w, ""), arena)
    });
    let [empty, crowded] = interleaved(RUNS, [&small_owners(&arenas[0].1), &small_owners(&arenas[1].1)]);
    figures.note("ms for an owner with 10 dependents and spec.kinds, on an empty cluster", empty * 1000.0);
    figures.note(&format!("ms beside {CRDS} CRDs"), crowded * 1000.0);
    figures.at_most("times as long", crowded / empty, 1.5);
}

pub fn beside_many_owners(figures: &mut Figures) {
    let [alone, busy] = [(); 2].map(|()| Arena::new(1));
    let _collectors = [&alone, &busy].map(|arena| collector(&arena.w, ""));
    busy.owners(2500, 1);
    busy.block(&busy.owners_with(500, 1, |dependent| dependent.with_finalizers(&[HOLD])));
    let lists = [&alone, &busy].map(|arena| (arena, arena.lists_of_all_kinds()));
    let [few, many] = lists.each_ref().map(|(arena, lists)| move || arena.list(lists, 16));
    let [alone, busy, few, many] = interleaved(RUNS, [&small_owners(&alone), &small_owners(&busy), &few, &many]);
    figures.note("ms for an owner with 10 dependents, alone", alone * 1000.0);
    figures.note("ms beside 500 owners that wait and 2,500 that live", busy * 1000.0);
    // An etcd that cannot vouch for the API server's cache has to send every object for a consistent list.
    figures.note("ms more for the bare client's list of all kinds there", (many - few) * 1000.0);
    figures.note("times as long", busy / alone);
    figures.at_most("the same without what the bare client needs more", (busy - (many - few).max(0.0)) / alone, 1.5);
}
