//! Carries out the requests of kube-tether's processes, and has the oracle judge each write.

use std::rc::Rc;
use std::sync::LazyLock;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::{Value, json};

use super::resources::{Address, Resource, discovery};
use super::store::{Filter, Stored};
use super::{Server, render};
use crate::oracle::Count;
use crate::process::Process;
use crate::world::{Kind, Name};

static CORE_GROUP: LazyLock<String> = LazyLock::new(|| discovery(&[""]));
static NAMED_GROUPS: LazyLock<String> =
    LazyLock::new(|| discovery(&["example.com", "kube-tether.dev", "rbac.authorization.k8s.io"]));

const SUCCESS: &str = r#"{"apiVersion":"v1","kind":"Status","metadata":{},"status":"Success"}"#;

pub struct Refusal {
    pub code: u16,
    pub status: Value,
}

impl Refusal {
    pub fn new(code: u16, reason: &str, message: &str) -> Self {
        Self { code, status: json!({"kind": "Status", "code": code, "reason": reason, "message": message}) }
    }

    fn not_found(name: &str) -> Self {
        let mut refusal = Self::new(404, "NotFound", &format!("{name:?} not found"));
        refusal.status["details"] = json!({"name": name});
        refusal
    }
}

pub fn wants_metadata_only(request: &Request<Bytes>) -> bool {
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok());
    accept.is_some_and(|accept| accept.contains("as=PartialObjectMetadata") || accept.contains("as=Table"))
}

/// Which of the world's things is stored there.
pub fn thing_at(address: &Address) -> Option<Name> {
    let Resource::Of(kind) = address.resource else { return None };
    render::name_at(kind, &address.namespace, &address.name)
}

pub fn without_a_resource(request: &Request<Bytes>) -> Result<String, Refusal> {
    match request.uri().path() {
        "/api" => Ok(CORE_GROUP.clone()),
        "/apis" => Ok(NAMED_GROUPS.clone()),
        _ => Err(Refusal::new(404, "NotFound", "the server could not find the requested resource")),
    }
}

impl Server {
    /// Anything but a watch. Returns the body of the answer.
    pub fn handle(
        &mut self,
        process: &Process,
        request: &Request<Bytes>,
        address: &Address,
    ) -> Result<String, Refusal> {
        let is_metadata_only = wants_metadata_only(request);
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        if request.method() == Method::POST {
            return self.post(process, address, body);
        }
        if address.name.is_empty() {
            assert_eq!(request.method(), Method::GET, "a write to a whole collection");
            return Ok(self.list(address, is_metadata_only));
        }
        let stored = self.store.get(address.resource, &address.namespace, &address.name);
        let stored = stored.ok_or_else(|| Refusal::not_found(&address.name))?;
        let after = match *request.method() {
            Method::GET => Some(stored),
            Method::DELETE => self.handle_delete(process, address, &stored, &body)?,
            Method::PUT => Some(self.update(process, address, &stored, body)?),
            _ => {
                let mut patched = stored.json.clone();
                if request.headers()[CONTENT_TYPE] == "application/json-patch+json" {
                    let patch: json_patch::Patch = serde_json::from_value(body).unwrap();
                    json_patch::patch(&mut patched, &patch)
                        .map_err(|_| Refusal::new(422, "Invalid", "a test failed"))?;
                } else {
                    json_patch::merge(&mut patched, &body);
                }
                if let Some(name) = thing_at(address) {
                    return self.patch_thing(process, name, &stored, patched);
                }
                Some(self.update(process, address, &stored, patched)?)
            }
        };
        Ok(after.as_ref().map_or(SUCCESS, |after| after.text(is_metadata_only)).to_owned())
    }

    /// It ignores `limit`, as a server may.
    fn list(&self, address: &Address, is_metadata_only: bool) -> String {
        let filter = Filter::of(address);
        let matching = self.store.all(address.resource).filter(|object| filter.matches(object));
        let items: Vec<&str> = matching.map(|object| object.text(is_metadata_only)).collect();
        format!(r#"{{"metadata":{{"resourceVersion":"{}"}},"items":[{}]}}"#, self.store.log.len(), items.join(","))
    }

    fn post(&mut self, process: &Process, address: &Address, mut object: Value) -> Result<String, Refusal> {
        match address.resource {
            Resource::Events => {
                if object["reason"] == "Expiring"
                    && let Some(owner) = object["regarding"]["uid"].as_str().and_then(render::id)
                {
                    self.oracle.gives_notice(owner);
                }
                return Ok(object.to_string());
            }
            Resource::Records | Resource::Safeguards => {}
            other => panic!("kube-tether creates one of {other:?}"),
        }
        if self.store.get(address.resource, "", object["metadata"]["name"].as_str().unwrap()).is_some() {
            return Err(Refusal::new(409, "AlreadyExists", "it already exists"));
        }
        object.as_object_mut().unwrap().remove("status");
        let stored = self.add(address.resource, object);
        self.note_a_write(process, &stored);
        Ok(stored.text(false).to_owned())
    }

    fn check_preconditions(&mut self, stored: &Stored, wanted: &Value) -> Result<(), Refusal> {
        for field in ["uid", "resourceVersion"] {
            if !wanted[field].is_null() && wanted[field] != stored.json["metadata"][field] {
                if matches!(stored.resource, Resource::Of(_)) {
                    self.oracle.count(Count::Conflicts);
                }
                return Err(Refusal::new(409, "Conflict", &format!("the object has another {field}")));
            }
        }
        Ok(())
    }

    /// Returns the object, if it is still there.
    fn handle_delete(
        &mut self,
        process: &Process,
        address: &Address,
        stored: &Stored,
        options: &Value,
    ) -> Result<Option<Rc<Stored>>, Refusal> {
        self.check_preconditions(stored, &options["preconditions"])?;
        if let Some(name) = thing_at(address) {
            let thing = self.world.get(name).unwrap();
            if thing.locked {
                return Err(Refusal::new(403, "Forbidden", "admission webhook \"lock\" denied the request"));
            }
            if address.parameter("dryRun") == "All" || !options["dryRun"].is_null() {
                return Ok(None);
            }
            if !thing.is_terminating() {
                self.oracle.deletes(process, name);
            }
            self.delete(name);
        } else if stored.resource == Resource::Records {
            self.oracle.record_expired(render::id(&stored.name).unwrap());
            self.store.remove(Resource::Records, "", &stored.name);
        } else {
            self.oracle.object("wrongly deleted: it has no mark at all", &stored.name);
        }
        Ok(self.store.get(address.resource, &address.namespace, &address.name))
    }

    fn patch_thing(
        &mut self,
        process: &Process,
        name: Name,
        stored: &Stored,
        patched: Value,
    ) -> Result<String, Refusal> {
        self.check_preconditions(stored, &patched["metadata"])?;
        if name.kind() == Kind::Role {
            let message = "the user is attempting to grant RBAC permissions not currently held";
            return Err(Refusal::new(403, "Forbidden", message));
        }
        let before = *self.world.get(name).unwrap();
        let Some(after) = render::read_back(name, &before, &patched) else {
            self.oracle.object("wrongly changed: that is not kube-tether's to change", &patched);
            return Ok(patched.to_string());
        };
        if before.is_terminating() && after.finalized && !before.finalized {
            return Err(Refusal::new(422, "Invalid", "no new finalizers can be added if the object is being deleted"));
        }
        self.oracle.patches(process, name, &after);
        self.edit(name, |thing| *thing = after);
        Ok(match self.store.get(stored.resource, &stored.namespace, &stored.name) {
            Some(now) => now.text(false).to_owned(),
            None => patched.to_string(),
        })
    }

    fn update(
        &mut self,
        process: &Process,
        address: &Address,
        stored: &Rc<Stored>,
        mut wanted: Value,
    ) -> Result<Rc<Stored>, Refusal> {
        self.check_preconditions(stored, &wanted["metadata"])?;
        if address.parameter("dryRun") == "All" {
            return self.admit(&wanted).map(|()| stored.clone());
        }
        let object = if address.is_status {
            let mut object = stored.json.clone();
            object["status"] = wanted["status"].take();
            object
        } else {
            wanted
        };
        if object == stored.json {
            return Ok(stored.clone());
        }
        let stored = self.store.put(address.resource, object);
        self.note_a_write(process, &stored);
        Ok(stored)
    }

    /// The one part of admission that is simulated: a rule refuses the dry run with which the collector proves it.
    fn admit(&self, object: &Value) -> Result<(), Refusal> {
        let Some(digest) = object["metadata"]["annotations"]["kube-tether.dev/probe"].as_str() else { return Ok(()) };
        for rule in self.store.all(Resource::Rules) {
            if rule.text(false).contains(digest) && self.store.get(Resource::RuleBindings, "", &rule.name).is_some() {
                let message = format!("ValidatingAdmissionPolicy '{}' denied request", rule.name);
                return Err(Refusal::new(403, "Forbidden", &message));
            }
        }
        Ok(())
    }

    fn note_a_write(&mut self, process: &Process, stored: &Stored) {
        if stored.resource == Resource::Records {
            self.oracle.recorded(Some(process), render::id(&stored.name).unwrap(), &stored.json);
        }
        if stored.resource == Resource::Policies {
            self.read_the_guards();
        }
    }
}
