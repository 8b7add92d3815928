//! One request, described so that it can be sent again. Names and selectors are escaped here and nowhere else.

use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{Method, Request};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Failure;
use crate::model::Kind;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const JSON: &str = "application/json";

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Clone)]
pub struct Call {
    method: Method,
    path: String,
    query: String,
    accept: &'static str,
    accepts_gzip: bool,
    body: Option<(&'static str, Vec<u8>)>,
    /// A name that would address something other than one object.
    bad_name: Option<String>,
    pub(super) deadline: Duration,
}

impl Call {
    /// A GET of a path that holds nobody's text.
    pub fn path(path: &str) -> Self {
        Self {
            method: Method::GET,
            path: path.to_owned(),
            query: String::new(),
            accept: JSON,
            accepts_gzip: false,
            body: None,
            bad_name: None,
            deadline: Duration::from_secs(35),
        }
    }

    /// A GET of all objects of `kind` in `namespace`, or everywhere if that is empty.
    pub fn collection(kind: &Kind, namespace: &str) -> Self {
        let mut call = match kind.id.group.as_str() {
            "" => Self::path("/api"),
            group => Self::path("/apis").segment(group),
        }
        .segment(&kind.version);
        if kind.namespaced && !namespace.is_empty() {
            call = call.segment("namespaces").segment(namespace);
        }
        call.segment(&kind.plural)
    }

    /// A GET of one object.
    pub fn object(kind: &Kind, namespace: &str, name: &str) -> Self {
        let mut call = Self::collection(kind, namespace).segment(name);
        if kind.namespaced && namespace.is_empty() {
            call.bad_name = Some(String::new());
        }
        call
    }

    /// Goes one step down the path, as to a subresource.
    pub fn segment(mut self, name: &str) -> Self {
        if matches!(name, "" | "." | "..") || name.contains('/') {
            self.bad_name = Some(name.to_owned());
        }
        self.path.extend(["/", &escape(name)]);
        self
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.query.extend([if self.query.is_empty() { "?" } else { "&" }, key, "=", &escape(value)]);
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Lets the server compress the answer, which kube-apiserver does above 128 KiB.
    pub fn compressed(self) -> Self {
        Self { accepts_gzip: true, ..self }
    }

    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub fn post(self, body: &Value) -> Self {
        self.send(Method::POST, JSON, body)
    }

    pub fn put(self, body: &Value) -> Self {
        self.send(Method::PUT, JSON, body)
    }

    pub fn merge_patch(self, body: &Value) -> Self {
        self.send(Method::PATCH, "application/merge-patch+json", body)
    }

    pub fn json_patch(self, body: &Value) -> Self {
        self.send(Method::PATCH, "application/json-patch+json", body)
    }

    pub fn delete(self, options: &Value) -> Self {
        self.send(Method::DELETE, JSON, options)
    }

    fn send(self, method: Method, content_type: &'static str, body: &Value) -> Self {
        Self { method, body: Some((content_type, body.to_string().into_bytes())), ..self }
    }

    pub(super) fn request(&self) -> Result<Request<Body>, Failure> {
        if let Some(name) = &self.bad_name {
            return Err(Failure::Denied(format!("{name:?} cannot be a name or a namespace")));
        }
        let mut request = Request::builder()
            .method(self.method.clone())
            .uri(format!("{}{}", self.path, self.query))
            .header(ACCEPT, self.accept)
            .header(USER_AGENT, concat!("kube-tether/", env!("CARGO_PKG_VERSION")));
        if self.accepts_gzip {
            request = request.header(ACCEPT_ENCODING, "gzip");
        }
        match &self.body {
            Some((content_type, body)) => request.header(CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => request.body(Vec::new().into()),
        }
        .map_err(|error| Failure::Denied(format!("the request cannot be written: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_selectors_stay_text() {
        let kind = Kind::known("rbac.authorization.k8s.io/v1", "Role", "roles", true);
        let request = Call::object(&kind, "a", "x:y?z#").query("labelSelector", "a=b&c").request().unwrap();
        assert_eq!(
            request.uri(),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/x%3Ay%3Fz%23?labelSelector=a%3Db%26c"
        );
    }

    #[test]
    fn a_delete_of_one_object_can_never_address_a_collection() {
        let kind = Kind::known("v1", "Pod", "pods", true);
        for (namespace, name) in [("a", ""), ("a", "."), ("a", ".."), ("a", "b/c"), ("", "b"), ("..", "b")] {
            assert!(Call::object(&kind, namespace, name).request().is_err(), "{namespace} {name}");
        }
    }
}
