//! Watches share connections, and never keep a request waiting.

use super::relay::{Relay, Speaks};
use super::*;

fn collector_behind(w: &World, relay: &Relay) -> Client {
    let account = w.account(COLLECTOR);
    let mut config = w.sandbox.config(&account.credentials);
    config["clusters"][0]["cluster"]["server"] = format!("https://{}", relay.address).into();
    Client { kubeconfig: w.file("kubeconfig", config.to_string()), ..account }
}

#[test]
fn a_server_that_allows_few_streams_and_keeps_closing_connections() {
    let api_server = "--http2-max-streams-per-connection=10 --goaway-chance=0.02".words();
    let w = World::installed(Options { api_server, ..Options::default() });
    let relay = Relay::to(&w.sandbox.url(), Speaks::Nothing);
    let account = collector_behind(&w, &relay);
    let _collector = account.serve("run --leader-elect --delete-rate 0");
    // A watch that waited for a stream would never tell of its kind. These three are far apart in discovery.
    let owner = w.owner("default");
    w.dependents(&owner, "default", 300);
    w.give(&owner, cluster_role("a"));
    w.give(&owner, object("coordination.k8s.io/v1", "Lease", "default", "a"));
    w.wait_until(&record_of(&owner), "the count", |record| record["status"]["dependents"] == 302);
    let opened = relay.take_greetings().len();
    assert!((6..30).contains(&opened), "{opened} connections for about 60 watches");
    w.collect(&owner);
    assert_eq!(w.remaining(&owner), 0);

    // A command tries each list once, so none may be lost to a GOAWAY.
    for _ in 0..5 {
        assert_eq!(account.tether("audit -o json").json()["unreadable"], json!([]));
    }
}

#[test]
fn a_connection_that_falls_silent_is_replaced() {
    let w = stage();
    let relay = Relay::to(&w.sandbox.url(), Speaks::Nothing);
    let _collector = collector_behind(&w, &relay).serve("run");
    let owner = w.owner("default");
    let dependent = w.dependent(&owner);
    assert!(relay.take_greetings().len() <= 4, "watches do not share a connection");
    relay.fall_silent();
    // Without a ping, the watch that would tell of this delete is given up only after four minutes.
    w.collect(&owner);
    w.assert_gone([&dependent]);
}
