//! The collector and the commands under libfaketime, beside an API server whose clock is right.

use std::process::Command;

use jiff::Timestamp;

use crate::support::*;

const TENANT: &str = "example.com/tenant";
const DELAY: i64 = 4;

/// `tether`, with a clock that is off by so many seconds.
fn skewed(client: &Client, seconds: i64, arguments: &str) -> Command {
    // The wrapper would stay between this test and the process, so it is only asked where its library is.
    let mut wrapper = Command::new(program("faketime"));
    wrapper.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]);
    let library = run(wrapper, "").ok();
    let fake = |mut command: Command| {
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME", format!("{seconds:+}"));
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        command
    };
    let mut date = Command::new("date");
    date.arg("+%s");
    let shown: i64 = run(fake(date), "").ok().trim().parse().unwrap();
    assert!((shown - Timestamp::now().as_second() - seconds).abs() < 30, "libfaketime has no effect");
    fake(client.command(TETHER, arguments))
}

fn time(object: &Value, pointer: &str) -> Timestamp {
    object.text(pointer).parse().unwrap()
}

fn check_with_a_skew_of(seconds: i64) {
    let w = stage();
    let began = Timestamp::now().as_second();
    let by_name = json!({"byName": [{"name": {"label": TENANT}, "namespace": {"label": "example.com/home"}}]});
    let kind = w.owner_kind(by_name.with(json!({"delay": format!("{DELAY}s")})));
    let naming = |owner: &Value| {
        let object = config_map("default", &unique("named"));
        w.create(object.labelled(TENANT, owner.name()).labelled("example.com/home", "default"))
    };
    let create_owner = |name: &str| {
        let owner = w.create_owner(instance(&kind, "default", name));
        w.wait_until(&record_of(&owner), "the mapping", |record| !record.items("/status/byName").is_empty());
        owner
    };
    let account = w.account(COLLECTOR);
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let flags = format!("run --leader-elect -n kube-tether --listen {address} {EAGER}");
    let mut collector = Process::start(skewed(&account, seconds, &flags), account.file("tether.log", ""));
    collector.address = address;
    collector.wait_ready();
    let [delayed, keeping, vanishing] = ["delayed", "keeping", "vanishing"].map(|name| create_owner(&unique(name)));
    let [waited, saved, orphan] = [&delayed, &keeping, &vanishing].map(naming);

    w.patch(&keeping, json!({}).annotated("kube-tether.dev/keep-dependents", "true"));
    w.delete(&keeping);
    w.delete(&delayed);
    let deleted = time(&w.get(&delayed), "/metadata/deletionTimestamp").as_second();
    let event = w.wait_event(&delayed, "Delayed");
    w.wait_gone(&waited);
    assert!(Timestamp::now().as_second() >= deleted + DELAY, "the delay was cut short");

    w.wait_gone(&keeping);
    let heir = create_owner(keeping.name());
    w.delete(&heir);
    w.force_delete(&vanishing);
    let record = w.wait_until(&record_of(&vanishing), "its end", |record| record["status"]["endedAt"].is_string());
    let late = naming(&vanishing);
    w.wait_gone(&orphan);
    w.wait_gone(&heir);
    collector.wait_sweep();
    w.assert_alive([&saved, &late]);

    let lease = w.get(&collector_lease());
    for written in [time(&event, "/eventTime"), time(&record, "/status/endedAt"), time(&lease, "/spec/renewTime")] {
        assert!((began..=Timestamp::now().as_second()).contains(&written.as_second()), "{written}");
    }
    let recent = run(skewed(&w, seconds, "history --since 5m"), "").ok();
    assert_contains(&recent, &[delayed.name()]);
    let just_now = run(skewed(&w, seconds, "history --since 1ms"), "").ok();
    assert!(!just_now.contains(delayed.name()), "{just_now}");
}

#[test]
fn if_it_is_ahead() {
    check_with_a_skew_of(600);
}

#[test]
fn if_it_is_behind() {
    check_with_a_skew_of(-600);
}
