//! A kubeconfig that kubectl takes works, however loosely it is written.

use super::*;

#[test]
fn an_empty_or_null_field_is_an_absent_one() {
    let w = stage();
    let probe = Probe::new(&w);
    let authority = w.file("ca.crt", w.sandbox.authority());
    let token = w.file("token", probe.token());
    let each = |fields: &str, blank: &Value| Value::from_iter(fields.split(' ').map(|field| (field, blank.clone())));
    for blank in [json!(""), Value::Null] {
        let cluster = each("certificate-authority tls-server-name proxy-url", &blank);
        let user = each(
            "client-certificate client-certificate-data client-key client-key-data tokenFile username password as as-uid",
            &blank,
        );
        let mut config = probe.config(cluster, user);
        config["contexts"][0]["context"]["namespace"] = blank.clone();
        probe.both_find(&format!("{blank} beside data"), &[config]);

        let cluster = json!({"certificate-authority-data": blank, "certificate-authority": authority});
        let config = probe.config(cluster, json!({"token": blank, "tokenFile": token}));
        probe.both_find(&format!("{blank} beside files"), &[config]);
    }
    let cluster = each("insecure-skip-tls-verify disable-compression extensions", &Value::Null);
    let user = each("exec auth-provider as-groups as-user-extra extensions", &Value::Null);
    probe.both_find("null for what is not text", &[probe.config(cluster, user)]);
    let unchecked = json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true});
    probe.both_find("no authority", &[probe.config(unchecked, json!({"tokenFile": "absent"}))]);
}

#[test]
fn only_the_entries_in_use_must_be_whole() {
    let w = stage();
    let probe = Probe::new(&w);
    let whole = probe.config(json!({}), json!({}));
    let first =
        json!({"apiVersion": "v1", "kind": "Config", "current-context": "", "clusters": null, "preferences": {}});
    probe.both_find("no current context in the first file", &[first, whole.clone()]);

    let unused = json!({
        "contexts": [{"name": "a", "context": {"user": "b"}}, {"name": "b", "context": null}, {"name": "c"}],
        "clusters": [{"name": "a", "cluster": {"certificate-authority": "absent"}}],
        "users": [{"name": "b", "user": {"exec": {"command": "absent"}}}, {"name": "c", "user": null}],
    });
    probe.both_find("loose entries", &[unused, whole.clone()]);

    let data = whole.text("/clusters/0/cluster/certificate-authority-data").as_bytes();
    let lines: Vec<_> = data.chunks(76).map(|line| str::from_utf8(line).unwrap()).collect();
    for ending in ["\n", "\r\n"] {
        let cluster = json!({"certificate-authority-data": lines.join(ending) + ending});
        probe.both_find("base64 in lines", &[probe.config(cluster, json!({}))]);
    }
}

#[test]
fn a_server_without_a_scheme_is_plain_http_and_gets_no_credentials() {
    let w = stage();
    let probe = Probe::new(&w);
    let port = free_port().unwrap();
    let command = probe.reader.command(program("kubectl"), format!("proxy --address=127.0.0.1 --port={port}"));
    let gateway = Process::start(command, w.file("proxy.log", ""));
    gateway.wait_log("Starting to serve");
    // The gateway adds the reader's token only to a request that has none.
    for host in ["127.0.0.1", "localhost"] {
        let config = probe.config(json!({"server": format!("{host}:{port}")}), json!({"token": "not-valid"}));
        probe.both_find(host, &[config]);
    }
    let tls = w.sandbox.url().replace("https://", "");
    assert_contains(&probe.both_fail(probe.config(json!({"server": tls}), json!({}))), &["HTTPS server"]);
}

#[test]
fn what_kubectl_refuses_is_refused_with_the_field_and_without_the_secret() {
    let w = stage();
    let probe = Probe::new(&w);
    let admin = w.sandbox.config(&w.credentials)["users"][0]["user"].take();
    let other = w.sandbox.config(&w.sandbox.admin().unwrap())["users"][0]["user"].take();
    for (cluster, user, cause) in [
        (json!({"server": ""}), json!({"token": ["hunter2"]}), "users[0].user.token has the wrong type"),
        (json!({"server": "https://"}), json!({}), "its server is not a URL"),
        (json!({"certificate-authority-data": "hunter2!"}), json!({}), "certificate-authority-data is not base64"),
        (json!({"certificate-authority-data": "aHVudGVyMg=="}), json!({}), "holds no certificate"),
        (json!({"proxy-url": "ftp://me:hunter2@127.0.0.1"}), json!({}), "its proxy-url is wrong"),
        (json!({}), json!({"token": "hunter2\nhunter2"}), "a token is one line"),
        (json!({}), admin.clone().with(json!({"client-key-data": ""})), "it needs a client-key"),
        (json!({}), admin.with(json!({"client-key-data": other["client-key-data"]})), "another certificate"),
    ] {
        let error = probe.both_fail(probe.config(cluster, user));
        assert!(error.contains(cause) && !error.contains("hunter2"), "{cause}: {error}");
    }
}
