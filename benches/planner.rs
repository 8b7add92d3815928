//! The index and the planner, without a cluster.

use std::collections::HashSet;
use std::hint::black_box;
use std::sync::Arc;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use kube_tether::internals::{Feed, Index, KEEP_MARKS, Kind, Object, OwnerLink, Plan, Policies, Protection, Rules};

const LABEL: &str = "kube-tether.dev/owner";
const OWNER: &str = "5f0c1c9e-7c55-4a55-9d0e-3c1f3b7f2a10";

/// Stamped dependents of one owner in three waves, of which every tenth is kept.
fn objects(count: usize) -> Vec<Object> {
    let kinds = [
        Kind::known("v1", "ConfigMap", "configmaps", true),
        Kind::known("v1", "Service", "services", true),
        Kind::deployment(),
    ];
    let kinds = kinds.map(Arc::new);
    let object = |n: usize| {
        let mut object = Object::new(kinds[n % 3].clone(), "team", &format!("object-{n}"), &format!("{n:036}"));
        object.labels = [("app.kubernetes.io/name", "shop"), (LABEL, OWNER)].into_iter().collect();
        object.marks.stamp = Some(object.reference().into());
        object.marks.keep = KEEP_MARKS.first().filter(|_| n.is_multiple_of(10));
        object
    };
    (0..count).map(object).collect()
}

fn list(feed: &mut Feed, objects: Vec<Object>) {
    feed.begin_list();
    objects.into_iter().for_each(|object| feed.apply(object, |_, change, _| drop(black_box(change))));
    feed.end_list();
}

fn benchmarks(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("objects");
    group
        .sample_size(10)
        .measurement_time(std::time::Duration::from_secs(2))
        .warm_up_time(std::time::Duration::from_millis(500));
    let rules = Rules::for_uid(OWNER, LABEL, &Policies::new([]), &Arc::new(Protection::new(&[])));
    for count in [10_000, 100_000] {
        let all = objects(count);
        let index = Arc::new(Index::default());
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new("index", count), |timer| {
            let fill = |objects| {
                let mut feed = Feed::new(Arc::default(), OwnerLink::Uid(LABEL.into()));
                list(&mut feed, objects);
                feed
            };
            timer.iter_batched(|| all.clone(), fill, BatchSize::PerIteration);
        });
        let mut feed = Feed::new(index.clone(), OwnerLink::Uid(LABEL.into()));
        list(&mut feed, all.clone());
        group.bench_function(BenchmarkId::new("relist", count), |timer| {
            timer.iter_batched(|| all.clone(), |objects| list(&mut feed, objects), BatchSize::PerIteration);
        });
        let nominees = index.objects([&OWNER.into()]);
        group.bench_function(BenchmarkId::new("plan", count), |timer| {
            timer.iter(|| Plan::new(&rules, &Default::default(), &nominees).step(&HashSet::new(), i32::MAX, |_| false));
        });
    }
    group.finish();
}

criterion_group!(benches, benchmarks);
criterion_main!(benches);
