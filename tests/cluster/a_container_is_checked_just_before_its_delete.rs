use std::sync::Once;

use crate::support::*;

#[test]
fn also_when_the_delete_had_to_wait() {
    let w = World::bare();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let home = w.create(namespace("owned").owned_by(&owner));
    let admin = w.clone();
    let first = Once::new();
    proxy.on(move |call| {
        let mut fault = Fault::Pass;
        if call.is("DELETE", "/namespaces/owned") {
            first.call_once(|| {
                admin.create(config_map("owned", "data").kept());
                fault = Fault::Status(429);
            });
        }
        fault
    });
    w.delete(&owner);

    w.wait_blocker(&owner, "InUse");
    assert!(w.is_alive(&home));
}
