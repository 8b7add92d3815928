//! Client certificates, exec plugins and impersonation.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_client_certificate_as_openssl_makes_it() {
    let w = stage();
    let probe = Probe::new(&w);
    // The key file begins with a section of parameters, and the certificate has version 1.
    let script = "openssl ecparam -name prime256v1 -genkey -out old.key
        openssl req -new -key old.key -subj /CN=old/O=system:masters |
            openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 1 -out old.crt
        openssl x509 -in old.crt -noout -text";
    if !run(w.command("bash", ["-ec", script]), "").ok().contains("Version: 1 ") {
        eprintln!("version 1 is not tested, because OpenSSL 3.2 and later do not make it");
    }
    let user = json!({"token": "", "client-certificate": "old.crt", "client-key": "old.key"});
    probe.both_find("version 1", &[probe.config(json!({}), user)]);
}

/// A plugin that prints what it is told to, and notes what each run was asked.
struct Plugin {
    program: PathBuf,
    answer: PathBuf,
    runs: PathBuf,
}

impl Plugin {
    const VERSION: &str = "client.authentication.k8s.io/v1beta1";

    fn new(w: &World) -> Self {
        let answer = w.file("answer.json", "");
        let runs = w.file("runs", "");
        Self { program: "sh".into(), answer, runs }
    }

    fn answers(&self, status: Value) {
        let answer = json!({"apiVersion": Self::VERSION, "kind": "ExecCredential", "spec": {}, "status": status});
        let next = self.answer.with_extension("next");
        fs::write(&next, answer.to_string()).unwrap();
        fs::rename(next, &self.answer).unwrap();
    }

    /// A kubeconfig's user, with these further fields in its `exec`.
    fn user(&self, mut exec: Value) -> Value {
        let script = r#"echo $KUBERNETES_EXEC_INFO >>"$0"; cat "$1""#;
        exec["apiVersion"] = Self::VERSION.into();
        exec["command"] = json!(self.program);
        exec["args"] = json!(["-c", script, self.runs, self.answer]);
        json!({"token": "", "exec": exec})
    }

    fn take_runs(&self) -> Vec<Value> {
        let runs = fs::read_to_string(&self.runs).unwrap();
        fs::write(&self.runs, "").unwrap();
        runs.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn in_seconds(seconds: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds))
}

#[test]
fn a_plugin_runs_once_and_is_asked_what_kubectl_asks() {
    let w = stage();
    let probe = Probe::new(&w);
    let plugin = Plugin::new(&w);
    let Credentials::Certificate(certificate, key) = &w.credentials else { panic!("not a certificate") };
    let token = probe.token();
    let own = json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "", "tries": 2}}]);
    let loose = json!({"interactiveMode": "", "env": null, "provideClusterInfo": null, "installHint": null});
    let cases: [(Value, &dyn Fn() -> Value); 4] = [
        (
            loose,
            &|| json!({"token": token, "clientCertificateData": "", "clientKeyData": "", "expirationTimestamp": null}),
        ),
        (
            json!({"env": [{"name": "A", "value": null}]}),
            &|| json!({"token": token, "expirationTimestamp": in_seconds(55)}),
        ),
        (
            json!({"interactiveMode": null}),
            &|| json!({"token": "", "clientCertificateData": certificate, "clientKeyData": key}),
        ),
        (json!({"interactiveMode": "Never", "provideClusterInfo": true}), &|| json!({"token": token})),
    ];
    for (exec, status) in cases {
        let case = exec.to_string();
        let config = probe.config(json!({"extensions": own}), plugin.user(exec));
        let [of_kubectl, of_tether] = probe.commands(&[config], &[]).map(|command| {
            plugin.answers(status());
            probe.finds(&case, command);
            plugin.take_runs()
        });
        assert_eq!((of_tether.len(), &of_tether), (1, &of_kubectl), "{case}");
    }
}

#[test]
fn a_plugin_that_fails_is_named() {
    let w = stage();
    let probe = Probe::new(&w);
    let plugin = Plugin::new(&w);
    let error = |user| probe.both_fail(probe.config(json!({}), user));
    plugin.answers(json!({"token": ""}));
    assert_contains(&error(plugin.user(json!({}))), &["plugin sh failed", "neither a token nor"]);
    assert_contains(&error(plugin.user(json!({"interactiveMode": "Always"}))), &["not a terminal"]);
    let absent = Plugin { program: "absent".into(), ..plugin };
    assert_contains(&error(absent.user(json!({"installHint": "Ask for it."}))), &["not installed", "Ask for it."]);

    // A command with a slash is relative to the kubeconfig.
    let file = w.file("plugin", "#!/bin/sh\necho hunter2; echo Log in first. >&2; exit 3");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    let failing = Plugin { program: PathBuf::from(".").join(file.file_name().unwrap()), ..absent };
    let said = error(failing.user(json!({})));
    assert!(said.contains("Log in first.") && said.contains("exit status: 3") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_service_runs_the_plugin_again_when_its_answer_expires() {
    let w = stage();
    let probe = Probe::new(&w);
    let plugin = Plugin::new(&w);
    let Credentials::Token(token) = w.account(COLLECTOR).credentials else { panic!("not a token") };
    // The server goes on accepting the reader's token, so no 401 tells the collector to ask again.
    plugin.answers(json!({"token": probe.token(), "expirationTimestamp": in_seconds(3)}));
    let kubeconfig = probe.file(&probe.config(json!({}), plugin.user(json!({}))));
    let _collector = Client { kubeconfig, ..w.clone() }.spawn("run");
    eventually("the first run", || !plugin.take_runs().is_empty());
    eventually("a run after the expiry", || !plugin.take_runs().is_empty());
    plugin.answers(json!({"token": token, "expirationTimestamp": in_seconds(3600)}));
    let owner = w.owner("default");
    plugin.take_runs();
    w.dependents(&owner, "default", 20);
    w.collect(&owner);
    assert_eq!(plugin.take_runs().len(), 0);
}

#[test]
fn impersonation_keeps_the_case_of_extra_keys() {
    let w = stage();
    let probe = Probe::new(&w);
    let someone = w.user(&[rule("get list", "*", "*")]).user;
    let extra = rule("impersonate", "authentication.k8s.io", "userextras/example.com/accessKeyId");
    w.grant(&probe.reader, "", &[rule("impersonate", "", "users"), extra]);
    let tether = |key: &str| {
        let config = probe.config(json!({}), json!({"as": someone, "as-user-extra": {key: ["A"]}}));
        let [_, tether] = probe.commands(&[config], &[]);
        tether
    };
    probe.finds("the key that is granted", tether("example.com/accessKeyId"));
    assert_contains(&run(tether("example.com/accessKeyID"), "").failure(), &["userextras/example.com/accessKeyID"]);
}
