//! Runs a kubeconfig's `exec` plugin, the program that prints a token or a client certificate.
//!
//! kube runs it three times for one client, and again for each request in a token's last minute. Each run can be a
//! prompt or a billed call, so here its answer is used until it expires.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::bearer;
use super::dial::ClientCertificate;
use super::kubeconfig::{Exec, Server, documents};

pub struct Plugin {
    exec: Exec,
    /// What the plugin is told of the cluster, if it asks.
    cluster: Value,
}

pub struct Issued {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExecCredential {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: String,
    client_certificate_data: String,
    client_key_data: String,
    expiration_timestamp: Option<Timestamp>,
}

impl Plugin {
    pub fn new(exec: &Exec, server: &Server, authority: &str) -> Self {
        let own = server.extensions.iter().find(|extension| extension.name == "client.authentication.k8s.io/exec");
        let mut cluster = json!({
            "server": server.server,
            "tls-server-name": server.tls_server_name,
            "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
            "certificate-authority-data": BASE64_STANDARD.encode(authority),
            "proxy-url": server.proxy_url,
            "config": own.map(|own| &own.extension),
        });
        if let Some(fields) = cluster.as_object_mut() {
            fields.retain(|_, value| *value != "" && *value != false);
        }
        Self { exec: exec.clone(), cluster }
    }

    pub async fn run(&self) -> anyhow::Result<Issued> {
        let issued = async { read_answer(&self.output().await?) };
        issued.await.with_context(|| format!("the credential plugin {} failed", self.exec.command.display()))
    }

    async fn output(&self) -> anyhow::Result<Vec<u8>> {
        let exec = &self.exec;
        let interactive = self.is_interactive()?;
        let mut request =
            json!({"kind": "ExecCredential", "apiVersion": exec.api_version, "spec": {"interactive": interactive}});
        if exec.provide_cluster_info {
            request["spec"]["cluster"] = self.cluster.clone();
        }
        let mut command = tokio::process::Command::new(&exec.command);
        command.args(&exec.args).envs(exec.env.iter().map(|variable| (&variable.name, &variable.value)));
        command.env("KUBERNETES_EXEC_INFO", request.to_string()).kill_on_drop(true);
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
        let child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound if exec.install_hint.is_empty() => anyhow!("it is not installed"),
            ErrorKind::NotFound => anyhow!("it is not installed\n{}", exec.install_hint.trim()),
            _ => error.into(),
        })?;
        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "it ended with {}", output.status);
        Ok(output.stdout)
    }

    fn is_interactive(&self) -> anyhow::Result<bool> {
        match (self.exec.interactive_mode.as_str(), std::io::stdin().is_terminal()) {
            ("Never", _) => Ok(false),
            ("Always", false) => bail!("its interactiveMode is Always, and standard input is not a terminal"),
            ("" | "IfAvailable" | "Always", is_terminal) => Ok(is_terminal),
            (other, _) => bail!("its interactiveMode is {other:?}, and must be Never, IfAvailable or Always"),
        }
    }
}

fn read_answer(output: &[u8]) -> anyhow::Result<Issued> {
    let answer = documents::<ExecCredential>(output).context("its answer is not an ExecCredential")?.into_iter().next();
    let Status { token, client_certificate_data: chain, client_key_data: key, expiration_timestamp } =
        answer.unwrap_or_default().status;
    ensure!(!token.is_empty() || !chain.is_empty(), "its answer has neither a token nor a client certificate");
    Ok(Issued {
        authorization: (!token.is_empty()).then(|| bearer(&token)).transpose()?,
        certificate: (!chain.is_empty()).then_some(ClientCertificate { chain, key }),
        // Go writes the year 1 for a time that is not set.
        expires: expiration_timestamp.filter(|time| *time > Timestamp::UNIX_EPOCH),
    })
}
