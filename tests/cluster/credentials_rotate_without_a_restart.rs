//! A new token, client certificate, CA or kubeconfig is taken up by a running collector, and a broken one is not.

use std::fs;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio_util::sync::CancellationToken;

use crate::support::*;

const BROKEN: &str = "keeping the old credentials";

/// Starts a collector with this `user` and, unless it is null, this `cluster` in its kubeconfig.
fn run_as(w: &World, user: Value, cluster: Value) -> (Process, Client) {
    let mut config = w.sandbox.config(&Credentials::Anonymous);
    config["users"][0]["user"] = user;
    if !cluster.is_null() {
        config["clusters"][0]["cluster"] = cluster;
    }
    let client = Client { kubeconfig: w.file("kubeconfig", config.to_string()), ..Client::clone(w) };
    (client.serve("run"), client)
}

/// The collector's rules without `delete`, so that a cleanup ends only under new credentials.
fn all_but_delete() -> [Value; 1] {
    [rule("get list watch patch create update", "*", "*")]
}

fn token(client: &Client) -> &str {
    let Credentials::Token(token) = &client.credentials else { panic!("not a token") };
    token
}

/// Shows that the old credentials are in use, and returns an owner that only the new ones can finish.
#[track_caller]
fn blocked_owner(w: &World) -> Value {
    let owner = w.owner("default");
    w.dependent(&owner);
    w.delete(&owner);
    w.wait_blocker(&owner, "Forbidden");
    owner
}

#[test]
fn a_token_file() {
    let w = stage();
    let file = w.file("token", token(&w.robot(&all_but_delete())));
    let (collector, _) = run_as(&w, json!({"tokenFile": file}), Value::Null);
    for (count, broken) in ["", "not-a-valid-token"].into_iter().enumerate() {
        fs::write(&file, broken).unwrap();
        collector.signal(Signal::HUP);
        eventually("a complaint", || collector.log().matches(BROKEN).count() > count);
    }
    let owner = blocked_owner(&w);
    let account = w.account(COLLECTOR);
    fs::write(&file, format!("{}\r\n", token(&account))).unwrap();
    w.wait_gone(&owner);
    assert!(!collector.log().contains(token(&account)) && !collector.log().contains("not-a-valid-token"));
}

#[test]
fn a_client_certificate_whose_key_comes_later() {
    let w = stage();
    let pair = |credentials| match credentials {
        Credentials::Certificate(certificate, key) => [certificate, key],
        _ => panic!("not a certificate"),
    };
    let files = pair(w.user(&all_but_delete()).credentials).map(|pem| w.file("client.pem", pem));
    let (collector, _) = run_as(&w, json!({"client-certificate": files[0], "client-key": files[1]}), Value::Null);
    let new = pair(w.sandbox.certificate(&w.account(COLLECTOR).user, None).unwrap());
    fs::write(&files[0], &new[0]).unwrap();
    collector.signal(Signal::HUP);
    collector.wait_log(BROKEN);
    let owner = blocked_owner(&w);
    fs::write(&files[1], &new[1]).unwrap();
    w.wait_gone(&owner);
}

#[test]
fn a_whole_kubeconfig() {
    let w = stage();
    let (collector, client) = run_as(&w, json!({"token": token(&w.robot(&all_but_delete()))}), Value::Null);
    fs::write(&client.kubeconfig, "users: [{token: hunter2").unwrap();
    collector.wait_log(BROKEN);
    let owner = blocked_owner(&w);
    fs::copy(w.account(COLLECTOR).kubeconfig, &client.kubeconfig).unwrap();
    w.wait_gone(&owner);
    assert!(!collector.log().contains("hunter2"));
}

#[test]
fn but_not_to_another_cluster() {
    let w = stage();
    let other = World::empty(Options::default());
    let account = w.account(COLLECTOR);
    let collector = account.serve("run");
    fs::copy(&other.kubeconfig, &account.kubeconfig).unwrap();
    collector.wait_log("another cluster");
    w.collect(&w.owner("default"));
}

/// The collector cannot see a plugin's token change, so only the signal or the refusal can make it ask again.
#[test]
fn a_plugins_token_on_sighup_or_a_401() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let answer = |client: &Client| {
        let status = json!({"token": token(client)});
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
    };
    let weak = w.robot(&all_but_delete());
    for by_signal in [true, false] {
        let file = w.file("credential.json", answer(&weak));
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [file], "interactiveMode": "Never",
        });
        let (collector, _) = run_as(&w, json!({"exec": exec}), json!({"server": proxy.url}));
        let owner = blocked_owner(&w);
        fs::write(&file, answer(&w.account(COLLECTOR))).unwrap();
        if by_signal {
            collector.signal(Signal::HUP);
        } else {
            proxy.fail("DELETE", "/configmaps/", Fault::Status(401));
        }
        collector.wait_log("reloaded the credentials");
        proxy.heal();
        w.wait_gone(&owner);
    }
}

/// A new CA in PEM, and a TLS server that it vouches for.
fn new_authority() -> (String, tokio_rustls::TlsAcceptor) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, unique("authority"));
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    #[allow(deprecated, reason = "ring is the provider that kube brings")]
    let server = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into().unwrap());
    (authority.pem(), Arc::new(server.unwrap()).into())
}

#[test]
fn a_certificate_authority() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let old = new_authority();
    let new = new_authority();
    let current = Arc::new(Mutex::new((old.1, CancellationToken::new())));
    let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let front = current.clone();
    let behind = proxy.url.replace("http://", "");
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let ((tls, rotated), behind) = (front.lock().unwrap().clone(), behind.clone());
            tokio::spawn(rotated.run_until_cancelled_owned(async move {
                let mut outer = tls.accept(stream).await?;
                let mut inner = tokio::net::TcpStream::connect(behind).await?;
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await
            }));
        }
    });
    let file = w.file("ca.crt", old.0);
    let user = json!({"token": token(&w.account(COLLECTOR))});
    let (collector, _) = run_as(&w, user, json!({"server": server, "certificate-authority": file}));

    // The file changes before the server does.
    fs::write(&file, new.0).unwrap();
    collector.signal(Signal::HUP);
    collector.wait_log(BROKEN);
    let owner = w.owner("default");
    let dependent = w.dependent(&owner);
    std::mem::replace(&mut *current.lock().unwrap(), (new.1, CancellationToken::new())).1.cancel();
    w.collect(&owner);
    w.assert_gone([&dependent]);
}
