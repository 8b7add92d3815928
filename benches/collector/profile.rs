//! Where the CPU goes in a large cleanup.

use crate::arena::{Arena, UNLIMITED};
use crate::common::{Figures, median};
use crate::program;
use crate::support::*;

const COUNT: usize = 5000;
pub const COLUMNS: &str = "µs an object: API server, etcd, kube-tether, this client; elapsed";

/// The microseconds of CPU for each of `count` objects that the API server, etcd, `collector` and this process use during
/// `work`, and those that pass.
pub fn cost(arena: &Arena, count: usize, collector: Option<&Process>, work: impl FnOnce()) -> [f64; 5] {
    let server = |name| arena.w.sandbox.pid(name);
    let pids = [server("kube-apiserver"), server("etcd"), collector.map(Process::pid), Some(std::process::id())];
    let used = || pids.map(|pid| pid.map_or(Duration::ZERO, |pid| Usage::of(pid).cpu));
    arena.level();
    let before = used();
    let began = Instant::now();
    work();
    let after = used();
    let took = began.elapsed();
    std::array::from_fn(|n| if n < 4 { after[n] - before[n] } else { took }.as_secs_f64() * 1e6 / count as f64)
}

pub fn cpu(_: &mut Figures) {
    let bare = |is_watched: bool| {
        let arena = Arena::new(1);
        arena.compile_the_rules();
        let uid = unknown_uid();
        let collector = is_watched.then(|| program::collector(&arena.w, UNLIMITED));
        let objects = arena.fill(COUNT, |_, object| object.labelled(OWNER, &uid));
        cost(&arena, COUNT, collector.as_ref(), || arena.delete_all(&objects))
    };
    let tether = || {
        let arena = Arena::new(1);
        let collector = program::collector(&arena.w, UNLIMITED);
        let owners = arena.owners(1, COUNT);
        cost(&arena, COUNT, Some(&collector), || _ = arena.collect(&owners))
    };
    let runs: Vec<_> = (0..3).map(|_| [bare(false), bare(true), tether()]).collect();
    println!("    {COLUMNS}");
    for (n, who) in ["the bare client", "the same, while kube-tether only watches", "kube-tether"].iter().enumerate() {
        let medians: [f64; 5] = std::array::from_fn(|part| median(runs.iter().map(|run| run[n][part]).collect()));
        println!("    {medians:>5.0?}  {who}");
    }
}
