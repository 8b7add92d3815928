//! The broker as a server: credentials, bad input, limits, rotation, and what it tells an operator.

use std::fs;
use std::io::{Read, Write};

use crate::support::*;

#[test]
fn credentials_and_a_version_come_first() {
    let t = Tenant::new();
    for wrong in
        [None, Some(&*basic("platform:")), Some(&basic("other:open-sesame")), Some("Basic !"), Some("Bearer x")]
    {
        let platform = t.platform.with("Authorization", wrong);
        platform.provision(&t.purchase).is(401);
        let (head, reply) = platform.exchange("GET", "/v2/catalog", b"").unwrap();
        assert!(reply.code == 401 && head.contains("www-authenticate: Basic"), "{head}");
    }
    let speaking = |version| t.platform.with("X-Broker-API-Version", version);
    speaking(None).provision(&t.purchase).says(400, &["X-Broker-API-Version"]);
    for version in ["1.9", "3.0", "2", "2.x"] {
        speaking(Some(version)).provision(&t.purchase).says(412, &["2.17"]);
    }
    speaking(Some("2.13")).get("/v2/catalog").is(200);
    t.assert_nothing_left();
}

#[test]
fn bad_input_is_told_the_cause_and_creates_nothing() {
    let t = Tenant::new();
    let path = t.purchase.path("");
    let raw = |body: &str| t.platform.exchange("PUT", &path, body.as_bytes()).unwrap().1;
    for body in ["", &format!("{{\"parameters\": {WORD}}}"), &"[".repeat(100_000)] {
        raw(body).says(400, &["not JSON"]);
    }
    raw("[]").says(400, &["JSON object"]);
    raw(&" ".repeat(1 << 20)).is(400);
    for length in [(1 << 20) + 1, 8 << 20] {
        raw(&" ".repeat(length)).says(413, &["1 MiB"]);
    }
    let tiny_maps = t.purchase.with(json!({"context": {"more": vec![json!({"": 0}); 100_000]}}));
    t.platform.provision(&tiny_maps).says(413, &["10000 values"]);
    for (change, cause) in [
        (json!({"service_id": "unknown"}), "service_id"),
        (json!({"plan_id": "unknown"}), "plan_id"),
        (json!({"plan_id": null}), "plan_id is missing"),
        (json!({"parameters": {"WORD": null}}), "no value: WORD"),
        (json!({"parameters": {"WROD": WORD}}), "no parameter WROD"),
        (json!({"parameters": {"WORD": [WORD]}}), "WORD must be a string"),
        (json!({"parameters": WORD}), "parameters must be an object"),
        (json!({"context": {"namespace": "../kube-system"}}), "not a namespace name"),
    ] {
        let description = t.platform.provision(&t.purchase.with(change)).is(400)["description"].to_string();
        assert!(description.contains(cause) && !description.contains(WORD), "{description}");
    }
    for header in ["kubernetes", "kubernetes !", "kubernetes bm8=", &identity("kubernetes", json!({"uid": "1"}))] {
        t.platform.with(IDENTITY, Some(header)).provision(&t.purchase).says(400, &[IDENTITY]);
    }
    for method in ["PUT", "DELETE"] {
        let body = if method == "PUT" { &t.purchase.body } else { &Value::Null };
        let reply = t.platform.send(method, &path.replace("accepts_incomplete=true&", ""), body);
        assert_eq!(reply.is(422)["error"], "AsyncRequired");
    }
    t.platform.send("DELETE", &path.replace("plan_id", "plan"), &Value::Null).says(400, &["plan_id"]);
    t.platform.send("PATCH", &path, &t.purchase.body).says(422, &["cannot be updated", "volume claims and the data"]);
    t.platform.bind(&t.purchase, "b").says(400, &["no instance"]);
    t.platform.poll(&t.purchase).is(404);
    t.platform.get("/v2/service_instances/%FF").says(400, &["UTF-8"]);
    t.platform.get("/v2/service_instances/a/b").says(404, &["%2F"]);
    t.platform.send("POST", "/v2/catalog", &Value::Null).is(405);
    t.assert_nothing_left();
    assert!(!shared_broker().process.log().contains(WORD));
}

#[test]
fn any_string_is_an_id() {
    let t = Tenant::of([config_map("", "app-*")]);
    let ids = ["a/b/../c".to_owned(), "..".into(), "数据库 🐘 ?#%2F\n".into(), "x".repeat(255), "é".repeat(255)];
    let purchases = ids.map(|id| Purchase { id, ..t.purchase.clone() });
    for purchase in &purchases {
        t.platform.establish(purchase);
        t.platform.bind(purchase, &purchase.id).is(201);
    }
    assert_eq!(t.instances().len(), purchases.len());
    for purchase in &purchases {
        t.platform.unbind(purchase, &purchase.id).is(200);
        t.platform.deprovision(purchase).is(202);
    }
    purchases.iter().for_each(|purchase| _ = t.platform.outcome(purchase).is(410));
    t.assert_nothing_left();
}

#[test]
fn a_stalled_client_is_dropped_and_delays_nobody() {
    let platform = &shared_broker().platform;
    let in_body = platform.head("PUT", "/v2/service_instances/stalled", 100) + "{";
    let stalls = [(&Platform::at(&platform.address), ""), (platform, "GET /v2/cat"), (platform, &in_body)];
    let streams = stalls.map(|(platform, sent)| {
        let mut stream = platform.connect().unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    });
    platform.get("/v2/catalog").is(200);
    let replies = streams.map(|mut stream| {
        let mut reply = String::new();
        let gave_up = stream.read_to_string(&mut reply).is_err_and(|e| e.kind() == std::io::ErrorKind::WouldBlock);
        assert!(!gave_up, "the connection is still open");
        reply
    });
    assert_contains(&replies[2], &["408", "did not arrive"]);
}

#[test]
fn rotated_passwords_and_certificates_are_taken_up() {
    let mut broker = Broker::start(&world().account(BROKER), "");
    let [users, certificate_file, key_file] = &broker.files;
    fs::write(users, "\u{feff}# rotated\r\nplatform:\"new:secret\" \r\nhalf-a-line\r\nann:a # hers\r\n").unwrap();
    let renewed = broker.platform.with("Authorization", Some(&basic("platform:new:secret")));
    eventually("the new password", || renewed.get("/v2/catalog").code == 200);
    broker.platform.get("/v2/catalog").is(401);

    let [certificate, key] = self_signed();
    let trusting = renewed.trusting(&certificate);
    fs::write(certificate_file, certificate).unwrap();
    broker.process.wait_log("keeping the old certificate");
    renewed.get("/v2/catalog").is(200);
    fs::write(key_file, key).unwrap();
    eventually("the new certificate", || trusting.exchange("GET", "/v2/catalog", b"").is_ok());
    assert!(renewed.exchange("GET", "/v2/catalog", b"").is_err());
    let log = broker.process.log();
    assert!(log.contains("line 3 is not user:password") && !log.contains("half-a-line"), "{log}");
    assert!(log.contains("line 4: the # and what follows") && !log.contains("hers"), "{log}");
    assert_eq!(broker.process.stop(), 0);
}

#[test]
fn requests_show_in_the_log_and_the_metrics() {
    let w = world();
    let proxy = Proxy::start(world());
    proxy.fail("GET", "/templates", Fault::Status(500));
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let users = w.file("users", LOGIN);
    let arguments = format!("broker --listen {address} --auth-file {}", users.display());
    let mut broker = w.account(BROKER).through(&proxy).spawn(arguments);
    let platform = Platform::at(&address).with("X-Broker-API-Request-Identity", Some("trace-42"));
    broker.address = address;
    broker.wait_log("cannot list the Templates");
    assert_eq!(["/healthz", "/readyz"].map(|path| broker.http(path).unwrap().0), [200, 503]);
    platform.get("/v2/catalog").is(503);
    proxy.heal();
    broker.wait_ready();

    let (head, _) = platform.exchange("GET", "/v2/catalog", b"").unwrap();
    assert_contains(&head, &["200 OK", "x-broker-api-request-identity: trace-42"]);
    assert_contains(&broker.log(), &["trace-42"]);
    platform.get("/v2/service_instances/absent/last_operation").is(404);
    for labels in [r#"route="catalog",status="200""#, r#"status="503""#, r#"route="last_operation",status="404""#] {
        assert_eq!(broker.metric("kube_tether_broker_requests_total", labels), 1.0, "{labels}");
    }
}

#[test]
fn it_does_not_start_unprotected() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let start = |flags: &str| run(offline(format!("broker --auth-file {} {flags}", file.path().display())), "");
    assert_contains(&start("--listen 0.0.0.0:0").exits(2).stderr, &["--tls-cert", "--insecure-http"]);
    assert_contains(&start("").failure(), &["no user:password line"]);
    fs::write(&file, LOGIN).unwrap();
    assert_contains(&start(&format!("--tls-cert {0} --tls-key {0}", file.path().display())).failure(), &["no PEM"]);
}
