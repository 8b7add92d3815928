//! A client for raw JSON. It shares no code with the collector's, so it can check the collector's work.

use std::time::Duration;

use anyhow::Context;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub struct Api(pub kube::Client);

/// The server's answer. A body that is not JSON is a string.
#[derive(Clone, Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        self.code < 300
    }

    /// What the server gave as the reason for a refusal.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default()
    }

    pub fn result(self) -> anyhow::Result<Value> {
        anyhow::ensure!(self.is_ok(), "the API server answered {}: {}", self.code, self.message());
        Ok(self.body)
    }
}

impl Api {
    /// One request. A PATCH is a JSON patch if `body` is an array, a server-side apply if `path` names a
    /// `fieldManager`, and a merge patch otherwise.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> anyhow::Result<Reply> {
        let media = match method {
            "PATCH" if body.is_array() => "application/json-patch+json",
            "PATCH" if path.contains("fieldManager=") => "application/apply-patch+yaml",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media);
        self.exchange(request, body).await.with_context(|| format!("{method} {path}"))
    }

    /// One request with headers of the caller's own.
    pub async fn exchange(&self, request: http::request::Builder, body: &Value) -> anyhow::Result<Reply> {
        let bytes = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let exchange = async {
            let response = self.0.send(request.body(bytes.into())?).await?;
            let code = response.status().as_u16();
            let bytes = response.into_body().collect_bytes().await?;
            let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
            anyhow::Ok(Reply { code, body })
        };
        let reply = tokio::time::timeout(Duration::from_secs(120), exchange).await;
        reply.unwrap_or_else(|late| Err(late.into()))
    }

    /// One request that must succeed.
    pub async fn call(&self, method: &str, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.send(method, path, body).await?.result().with_context(|| format!("{method} {path}"))
    }

    /// Sends the object to be created. A top-level `fieldManager` in it is not sent, but names its writer.
    pub async fn post(&self, object: &Value) -> anyhow::Result<Reply> {
        let mut object = object.clone();
        let mut path = collection_path(&object);
        if let Some(manager) = object.as_object_mut().and_then(|fields| fields.remove("fieldManager")) {
            path += &format!("?fieldManager={}", utf8_percent_encode(text(&manager), SEGMENT));
        }
        self.send("POST", &path, &object).await
    }

    /// Creates the object, and for a CustomResourceDefinition waits until its kind is served.
    pub async fn create(&self, object: &Value) -> anyhow::Result<Value> {
        let created = self.post(object).await?.result().with_context(|| format!("POST {}", collection_path(object)))?;
        if created["kind"] == "CustomResourceDefinition" {
            self.wait_until_served(&created).await?;
        }
        Ok(created)
    }

    /// The object of this name as it is now, if there is one.
    pub async fn get(&self, object: &Value) -> anyhow::Result<Option<Value>> {
        let reply = self.send("GET", &object_path(object), &Value::Null).await?;
        if reply.code == 404 { Ok(None) } else { reply.result().map(Some) }
    }

    async fn wait_until_served(&self, crd: &Value) -> anyhow::Result<()> {
        let spec = &crd["spec"];
        let path = format!("/apis/{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
        super::wait_for(text(&crd["metadata"]["name"]), async || {
            let reply = self.send("GET", &path, &Value::Null).await?;
            let mut resources = reply.body["resources"].as_array().into_iter().flatten();
            Ok(resources.any(|resource| resource["name"] == spec["names"]["plural"]).then_some(()))
        })
        .await?;
        // For five seconds after a CRD is established, the server delays each create by two, so that its peers can catch
        // up. This one has none.
        let path = format!("{}/status", object_path(crd));
        let mut status = self.call("GET", &path, &Value::Null).await?["status"].take();
        for condition in status["conditions"].as_array_mut().into_iter().flatten() {
            condition["lastTransitionTime"] = "2000-01-01T00:00:00Z".into();
        }
        self.call("PATCH", &path, &json!({"status": {"conditions": status["conditions"]}})).await.map(drop)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The resource name that English gives a kind, which is right for every built-in one.
pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.as_bytes() {
        b"endpoints" => kind,
        [.., b's'] => kind + "es",
        [.., before, b'y'] if !b"aeiou".contains(before) => format!("{}ies", &kind[..kind.len() - 1]),
        _ => kind + "s",
    }
}

/// Where objects of this `apiVersion`, `kind` and namespace are created and listed.
pub fn collection_path(object: &Value) -> String {
    let version = text(&object["apiVersion"]);
    let root = if version.contains('/') { "apis" } else { "api" };
    let resource = plural(text(&object["kind"]));
    match text(&object["metadata"]["namespace"]) {
        "" => format!("/{root}/{version}/{resource}"),
        namespace => format!("/{root}/{version}/namespaces/{namespace}/{resource}"),
    }
}

pub fn object_path(object: &Value) -> String {
    format!("{}/{}", collection_path(object), utf8_percent_encode(text(&object["metadata"]["name"]), SEGMENT))
}
