//! A platform orders a template through the broker, binds to it, and gives it back.

use std::fs;

use anyhow::{bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::stage::{AWAY, HOME, Stage, object, text};
use crate::install::{BROKER, TEMPLATES};
use crate::model::names::{API_VERSION, APP};
use crate::sandbox::{Api, Credentials, Reply, free_port};
use crate::template::ValuesSecret;

const INSTANCE: &str = "/v2/service_instances/shop";
const BINDING: &str = "/v2/service_instances/shop/service_bindings/app";
const OPERATION: &str = "/v2/service_instances/shop/last_operation";

struct Platform {
    api: Api,
    login: String,
    query: String,
}

pub async fn play(stage: &mut Stage) -> anyhow::Result<()> {
    stage.scene("The broker: a template as a service, across two namespaces")?;
    stage.create(template(), "the broker offers it in its catalog").await?;
    stage.start(TEMPLATES, &["instantiate"]).await?;
    let mut platform = Platform::start_broker(stage).await?;
    let catalog = async || {
        let reply = platform.send("GET", "/v2/catalog", &Value::Null).await;
        Ok(reply.ok().and_then(|reply| reply.body["services"].get(0).cloned()))
    };
    let service = stage.wait("the broker's catalog", catalog).await?;
    let service_id = text(&service["id"]);
    let plan_id = text(&service["plans"][0]["id"]);
    platform.query = format!("?accepts_incomplete=true&service_id={service_id}&plan_id={plan_id}");
    let plan = json!({"service_id": service_id, "plan_id": plan_id, "context": {"namespace": HOME}});

    let mut order = plan.clone();
    order["parameters"] = json!({"FRONT": HOME, "BACK": AWAY});
    platform.show(stage, "PUT", INSTANCE, &order, 202).await?;
    let outcome = platform.poll(stage).await?;
    ensure!(outcome.body["state"] == "succeeded", "the provision failed: {}", outcome.body);
    let fetched = platform.send("GET", INSTANCE, &Value::Null).await?.result()?;
    let name = text(&fetched["metadata"]["attributes"]["templateInstance"]);
    let made = [
        object(API_VERSION, "TemplateInstance", HOME, name),
        object("v1", "ConfigMap", HOME, "shop"),
        object("v1", "Secret", AWAY, "shop"),
    ];
    for object in &made {
        stage.stays("created", object, "as the user whom the platform names").await?;
    }

    platform.show(stage, "PUT", BINDING, &plan, 201).await?;
    platform.show(stage, "DELETE", BINDING, &Value::Null, 200).await?;
    platform.show(stage, "DELETE", INSTANCE, &Value::Null, 202).await?;
    ensure!(platform.poll(stage).await?.code == 410, "the deprovision did not end in 410");
    for object in made.iter().rev() {
        ensure!(stage.api.get(object).await?.is_none(), "the broker said 410 while an object was left");
        stage.report("gone", object, "before the broker said 410")?;
    }
    Ok(())
}

impl Platform {
    async fn start_broker(stage: &Stage) -> anyhow::Result<Self> {
        let port = free_port()?;
        let login = format!("demo:{}", ValuesSecret::salt(&mut rand::rng()));
        let credentials = stage.sandbox.certificate("broker", None)?;
        let Credentials::Certificate(certificate, key) = &credentials else {
            bail!("the sandbox issued no certificate")
        };
        let mut args = vec!["broker".to_owned(), format!("--listen=127.0.0.1:{port}")];
        for (flag, contents) in [("auth-file", &login), ("tls-cert", certificate), ("tls-key", key)] {
            let path = stage.sandbox.directory().join(format!("broker-{flag}"));
            fs::write(&path, contents)?;
            args.push(format!("--{flag}={}", path.display()));
        }
        stage.start(BROKER, &Vec::from_iter(args.iter().map(String::as_str))).await?;
        Ok(Self { api: stage.sandbox.api_at(port, &credentials).await?, login, query: String::new() })
    }

    async fn send(&self, method: &str, path: &str, body: &Value) -> anyhow::Result<Reply> {
        let user = json!({"username": "admin", "groups": ["system:masters"]}).to_string();
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{path}{}", self.query))
            .header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(&self.login)))
            .header("X-Broker-API-Version", "2.17")
            .header("X-Broker-API-Originating-Identity", format!("kubernetes {}", BASE64_STANDARD.encode(user)));
        self.api.exchange(request, body).await
    }

    async fn show(&self, stage: &Stage, method: &str, path: &str, body: &Value, expected: u16) -> anyhow::Result<()> {
        let reply = self.send(method, path, body).await?;
        narrate(stage, method, path, &reply)?;
        ensure!(reply.code == expected, "the broker should have answered {expected}");
        Ok(())
    }

    async fn poll(&self, stage: &Stage) -> anyhow::Result<Reply> {
        let ended = async || {
            let reply = self.send("GET", OPERATION, &Value::Null).await?;
            Ok((reply.body["state"] != "in progress").then_some(reply))
        };
        let reply = stage.wait("the broker's operation", ended).await?;
        narrate(stage, "GET", OPERATION, &reply)?;
        Ok(reply)
    }
}

fn narrate(stage: &Stage, method: &str, path: &str, reply: &Reply) -> anyhow::Result<()> {
    let gist = match &reply.body {
        body if body["credentials"].is_object() => body["credentials"].to_string(),
        body => {
            ["state", "operation", "description"].iter().find_map(|key| body[key].as_str()).unwrap_or_default().into()
        }
    };
    stage.say(&format!("{method:<8} {:<46}  {} {gist}", &path["/v2/".len()..], reply.code))
}

fn template() -> Value {
    let mut front = object("v1", "ConfigMap", "${FRONT}", "shop");
    let mut back = object("v1", "Secret", "${BACK}", "shop");
    front["data"] = json!({"backend": "shop.${BACK}"});
    back["stringData"] = json!({"password": "${PASSWORD}"});
    back["metadata"]["annotations"] = json!({"template.openshift.io/expose-password": "{.data.password}"});
    let mut template = object(API_VERSION, "Template", APP, "shop");
    template["objects"] = json!([front, back]);
    template["parameters"] = json!([
        {"name": "FRONT", "required": true},
        {"name": "BACK", "required": true},
        {"name": "PASSWORD", "generate": "expression", "from": "[a-z0-9]{12}"},
    ]);
    template
}
