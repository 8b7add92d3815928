use super::*;

const OWNERS: usize = 20;

fn lists_of_records(proxy: &Proxy) -> usize {
    proxy.calls().iter().filter(|call| call.is_list_of("tethers")).count()
}

#[test]
fn and_miss_no_release_that_the_watch_has_yet_to_show() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let proxy = Proxy::start(&w);
    let valve = Valve::default();
    let lagging = valve.clone();
    proxy.on(move |call| if call.is("WATCH", "/tethers") { Fault::Through(lagging.clone()) } else { Fault::Pass });
    let _collector = w.account(COLLECTOR).through(&proxy).serve("run");

    let alone = named_owner(&w, &kind, &unique("alone"));
    let dependent = w.create(naming(alone.name()));
    proxy.take_calls();
    w.collect(&alone);
    w.assert_gone([&dependent]);
    assert_eq!(lists_of_records(&proxy), 0);

    // An earlier owner of the first name turns out to have let go, while the watch of the records stands still.
    let names: Vec<String> = (0..OWNERS).map(|_| unique("acme")).collect();
    let earlier = named_owner(&w, &kind, &names[0]);
    w.collect(&earlier);
    let dependents = w.create_all(names.iter().map(|name| naming(name)));
    let owners: Vec<Value> = names.iter().map(|name| named_owner(&w, &kind, name)).collect();
    valve.close_for(Duration::from_secs(600));
    let released = json!({"phase": "Released", "releasedBy": "Person", "endedAt": jiff::Timestamp::now()});
    w.patch_status(&record_of(&earlier), released);
    proxy.take_calls();
    owners.iter().for_each(|owner| w.delete(owner));
    owners.iter().for_each(|owner| w.wait_gone(owner));

    assert_untouched(&w, &dependents[..1]);
    w.assert_gone(&dependents[1..]);
    assert!((1..OWNERS).contains(&lists_of_records(&proxy)), "{} lists", lists_of_records(&proxy));
}
