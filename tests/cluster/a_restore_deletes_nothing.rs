use crate::support::*;

/// Creates `exported` again as a backup tool does: with a new UID, and with its status if that has to be written.
fn restore(w: &World, exported: &Value, with_status: bool) -> Value {
    let restored = w.create(exported.clone().with(json!({"metadata": {"uid": null, "resourceVersion": null}})));
    if with_status && exported["status"].is_object() {
        w.patch_status(&restored, exported["status"].clone())
    } else {
        restored
    }
}

#[test]
fn in_any_order_and_one_command_adopts_again() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let collector = w.run("");
    let backups: Vec<[Value; 3]> = (0..orders.len())
        .map(|n| {
            let owner = w.create_owner(instance(&kind, "default", &format!("owner-{n}")));
            [w.record(&owner), w.create(config_map("default", &format!("dependent-{n}")).owned_by(&owner)), owner]
        })
        .collect();
    collector.kill();
    backups.iter().flatten().for_each(|object| w.force_delete(object));

    let collector = w.run(EAGER);
    let mut restored = backups.clone();
    for step in 0..3 {
        for (n, order) in orders.iter().enumerate() {
            restored[n][order[step]] = restore(&w, &backups[n][order[step]], n % 2 == 0);
        }
        collector.wait_sweep();
        w.tether("sweep --yes").ok();
    }
    let copy = w.create(claim("default", "data-web-0").owned_by(&backups[0][2]));
    w.tether("sweep --unknown --yes").ok();

    let replaced = restored.iter().map(|[_, dependent, _]| finding("Replaced", dependent));
    assert_eq!(w.findings(""), [finding("Copy", &copy)].into_iter().chain(replaced).collect::<Vec<_>>());
    w.tether("adopt --replaced --dry-run").ok();
    assert_eq!(w.remaining(&backups[0][2]), 1);

    let kept = w.create(service("default", "web").owned_by(&backups[0][2]).kept());
    let endpoints = w.create(object("v1", "Endpoints", "default", "web").owned_by(&backups[0][2]));
    w.tether(format!("adopt {} --from-uid {}", restored[0][2].arguments(), backups[0][2].uid())).ok();
    assert_contains(&w.tether("adopt --replaced").ok(), &["Adopted 5 objects."]);
    for [_, dependent, owner] in &restored {
        assert_eq!(w.get(dependent).annotation(STAMP), Some(&*dependent.reference()));
        w.collect(owner);
        assert!(!w.exists(dependent));
    }
    collector.wait_sweep();
    w.assert_let_go([&kept, &endpoints]);
    assert_eq!(w.get(&copy)["metadata"], copy["metadata"], "a stamp would have made the claim a dependent");
}
