//! The servers that a request for an object must get past: admission webhooks, aggregated APIs and conversion webhooks.
//! While one of them is down, the object cannot be deleted, or cannot lose its finalizer.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{Name, items, text};
use crate::model::{GroupKind, Labels, Object, Selector};

const ADMISSION: &str = "admissionregistration.k8s.io";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Delete,
    /// Such as the one that takes a finalizer off.
    Update,
}

/// Whether a request reaches a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    No,
    /// That depends on what is not known here: a webhook's `matchConditions`, the labels of a Namespace that was not
    /// read, or the version in which an object is stored.
    Perhaps,
    Yes,
}

/// A server without whose answer the API server refuses some requests. A webhook whose `failurePolicy` is `Ignore` is
/// none. It prints as a phrase: `the webhook NAME of REF`.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// The webhook configuration, the APIService or the CRD.
    pub holder: Arc<Object>,
    /// `None` for a `url`.
    pub service: Option<Name>,
    pub passage: Passage,
}

/// What is behind a gate's Service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Up,
    NoEndpoints,
    /// The Service does not exist.
    Gone,
    /// It is a `url` or an external name, or it could not be read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passage {
    Admission(Box<Webhook>),
    /// While it is down, discovery fails too, and so no Namespace finishes terminating.
    Api {
        group: String,
        version: String,
        /// The reason in its `Available` condition, if that is false.
        outage: Option<String>,
    },
    Conversion {
        storage_version: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub name: String,
    rules: Vec<Value>,
    namespace_selector: Selector,
    object_selector: Selector,
    matches_other_versions: bool,
    has_conditions: bool,
}

/// Whether objects of `kind` can hold a gate.
pub fn has_gates(kind: &GroupKind) -> bool {
    kind.is(ADMISSION, "ValidatingWebhookConfiguration")
        || kind.is(ADMISSION, "MutatingWebhookConfiguration")
        || kind.is("apiregistration.k8s.io", "APIService")
        || kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// The gates that `holder` sets up.
pub fn gates(holder: &Arc<Object>, body: &Value) -> Vec<Gate> {
    if !has_gates(&holder.kind.id) {
        return Vec::new();
    }
    let gate = |config: &Value, passage| Gate { holder: holder.clone(), service: service_in(config), passage };
    let spec = &body["spec"];
    let mut gates = Vec::new();
    for webhook in items(&body["webhooks"]) {
        if webhook["failurePolicy"] != "Ignore" {
            gates.push(gate(&webhook["clientConfig"], Passage::Admission(Box::new(Webhook::read(webhook)))));
        }
    }
    if spec["service"].is_object() {
        let is_outage = |condition: &&Value| condition["type"] == "Available" && condition["status"] == "False";
        let outage = items(&body["status"]["conditions"]).iter().find(is_outage);
        let outage = outage.map(|condition| text(&condition["reason"]).to_owned());
        let group = text(&spec["group"]).to_owned();
        gates.push(gate(spec, Passage::Api { group, version: text(&spec["version"]).to_owned(), outage }));
    }
    let versions = items(&spec["versions"]);
    if spec["conversion"]["strategy"] == "Webhook"
        && versions.len() > 1
        && let Some(stored) = versions.iter().find(|version| version["storage"] == true)
    {
        let passage = Passage::Conversion { storage_version: text(&stored["name"]).to_owned() };
        gates.push(gate(&spec["conversion"]["webhook"]["clientConfig"], passage));
    }
    gates
}

fn service_in(config: &Value) -> Option<Name> {
    let service = &config["service"];
    Some(Name::new("", "Service", service["namespace"].as_str()?, service["name"].as_str()?))
}

/// The Service for which an EndpointSlice gives addresses.
pub fn service_of_slice(slice: &Object) -> Option<Name> {
    Some(Name::new("", "Service", &slice.namespace, slice.labels.get("kubernetes.io/service-name")?))
}

/// Whether the body of an EndpointSlice has an address that takes requests.
pub fn has_ready_address(slice: &Value) -> bool {
    items(&slice["endpoints"]).iter().any(|endpoint| endpoint["conditions"]["ready"] != false)
}

impl Gate {
    /// Says why this gate fails every request now, if it does.
    pub fn outage(&self, server: Server) -> Option<String> {
        let service = self.service.as_ref()?;
        let service = format!("its Service {}/{}", service.namespace, service.name);
        match (server, &self.passage) {
            (Server::Gone, _) => Some(format!("{service} does not exist")),
            (Server::NoEndpoints, _) => Some(format!("{service} has no ready endpoint")),
            (_, Passage::Api { outage: Some(reason), .. }) => Some(format!("it is not available: {reason}")),
            (Server::Up | Server::Unknown, _) => None,
        }
    }

    /// Whether `request` for `object` fails while this gate's server does. `namespace` has the labels of the Namespace
    /// that the object is in, if they are known.
    pub fn intercepts(&self, request: Request, object: &Object, namespace: Option<&Labels>) -> Certainty {
        let kind = &object.kind;
        match &self.passage {
            Passage::Admission(webhook) => webhook.intercepts(request, object, namespace),
            Passage::Api { group, version, .. } if kind.id.group == *group && kind.version == *version => {
                Certainty::Yes
            }
            Passage::Conversion { storage_version } if *kind.resource() == *self.holder.name => {
                if kind.version == *storage_version { Certainty::Perhaps } else { Certainty::Yes }
            }
            Passage::Api { .. } | Passage::Conversion { .. } => Certainty::No,
        }
    }

    /// Whether the deletion of `object` cannot finish while this gate's server is down: its delete fails, or the update
    /// that takes a finalizer off, or it is a Namespace and discovery fails.
    pub fn holds_up(&self, object: &Object, namespace: Option<&Labels>) -> Certainty {
        if object.kind.is_namespace() && matches!(self.passage, Passage::Api { .. }) {
            return Certainty::Yes;
        }
        let mut certainty = Certainty::No;
        // A Pod is deleted a second time, by its node.
        if !object.is_terminating() || object.kind.id.is("", "Pod") {
            certainty = self.intercepts(Request::Delete, object, namespace);
        }
        if !object.finalizers.is_empty() {
            certainty = certainty.max(self.intercepts(Request::Update, object, namespace));
        }
        certainty
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holder = self.holder.reference();
        match &self.passage {
            Passage::Admission(webhook) => write!(f, "the webhook {} of {holder}", webhook.name),
            Passage::Api { .. } => write!(f, "the API of {holder}"),
            Passage::Conversion { .. } => write!(f, "the conversion webhook of {holder}"),
        }
    }
}

impl Webhook {
    fn read(webhook: &Value) -> Self {
        let selector = |field: &str| serde_json::from_value(webhook[field].clone()).unwrap_or_default();
        Self {
            name: text(&webhook["name"]).to_owned(),
            rules: items(&webhook["rules"]).to_vec(),
            namespace_selector: selector("namespaceSelector"),
            object_selector: selector("objectSelector"),
            matches_other_versions: webhook["matchPolicy"] != "Exact",
            has_conditions: !items(&webhook["matchConditions"]).is_empty(),
        }
    }

    fn intercepts(&self, request: Request, object: &Object, namespace: Option<&Labels>) -> Certainty {
        // The API server calls no webhook for these, so that a broken one can always be removed.
        if object.kind.id.group == ADMISSION {
            return Certainty::No;
        }
        let has_rule = self.rules.iter().any(|rule| self.rule_matches(rule, request, object));
        if !has_rule || !selects(&self.object_selector, &object.labels) {
            return Certainty::No;
        }
        let by_namespace = self.selects_namespace_of(object, namespace);
        if self.has_conditions { by_namespace.min(Certainty::Perhaps) } else { by_namespace }
    }

    fn selects_namespace_of(&self, object: &Object, namespace: Option<&Labels>) -> Certainty {
        let labels = match namespace {
            _ if object.kind.is_namespace() => &object.labels,
            _ if !object.kind.namespaced || self.namespace_selector == Selector::default() => return Certainty::Yes,
            Some(labels) => labels,
            None => return Certainty::Perhaps,
        };
        if selects(&self.namespace_selector, labels) { Certainty::Yes } else { Certainty::No }
    }

    fn rule_matches(&self, rule: &Value, request: Request, object: &Object) -> bool {
        let kind = &object.kind;
        let lists = |field: &str, wanted: &str| items(&rule[field]).iter().any(|item| item == "*" || item == wanted);
        let operation = match request {
            Request::Delete => "DELETE",
            Request::Update => "UPDATE",
        };
        let in_scope = match text(&rule["scope"]) {
            "Cluster" => !kind.namespaced,
            "Namespaced" => kind.namespaced,
            _ => true,
        };
        let has_version = lists("apiVersions", &kind.version)
            || (self.matches_other_versions && kind.other_versions.iter().any(|other| lists("apiVersions", other)));
        // `pods/*` stands for Pods themselves too.
        let mut resources = items(&rule["resources"]).iter().map(|resource| text(resource).trim_end_matches("/*"));
        let has_resource = resources.any(|resource| resource == "*" || resource == kind.plural);
        in_scope && has_version && has_resource && lists("operations", operation) && lists("apiGroups", &kind.id.group)
    }
}

/// Unlike a policy's, a webhook's empty selector selects everything.
fn selects(selector: &Selector, labels: &Labels) -> bool {
    *selector == Selector::default() || selector.matches(labels)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Certainty::{No, Perhaps, Yes};
    use super::*;
    use crate::other_tools::fixtures::object;
    use crate::plan::fixtures::at;

    const CONFIGURATION: &str = "ValidatingWebhookConfiguration.admissionregistration.k8s.io//check";

    /// A webhook for every delete, but for these changes to it and to its rule.
    fn webhook(changes: Value, rule_changes: Value) -> Vec<Gate> {
        let changed = |mut base: Value, changes: Value| {
            base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            base
        };
        let rule = json!({"operations": ["DELETE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]});
        let webhook = changed(json!({"name": "check", "rules": [changed(rule, rule_changes)]}), changes);
        gates(&Arc::new(object(CONFIGURATION, &[])), &json!({"webhooks": [webhook]}))
    }

    #[test]
    fn a_webhook_intercepts_what_its_rules_and_selectors_match() {
        let secret = object("Secret/a/b", &["tier=web"]);
        let labels: Labels = [("team", "a")].into_iter().collect();
        for (changes, rule, expected) in [
            (json!({}), json!({}), Yes),
            (json!({}), json!({"operations": ["CREATE", "UPDATE"]}), No),
            (json!({}), json!({"apiGroups": ["apps"]}), No),
            (json!({}), json!({"apiVersions": ["v2"]}), No),
            (json!({}), json!({"resources": ["secrets/*"], "apiGroups": [""], "scope": "Namespaced"}), Yes),
            (json!({}), json!({"resources": ["secrets/status", "*/scale", "pods"]}), No),
            (json!({}), json!({"scope": "Cluster"}), No),
            (json!({"objectSelector": {"matchLabels": {"tier": "db"}}}), json!({}), No),
            (json!({"namespaceSelector": {"matchLabels": {"team": "a"}}, "objectSelector": {}}), json!({}), Yes),
            (json!({"namespaceSelector": {"matchLabels": {"team": "b"}}}), json!({}), No),
            (json!({"matchConditions": [{"expression": "true"}]}), json!({}), Perhaps),
        ] {
            let gate = &webhook(changes.clone(), rule.clone())[0];
            assert_eq!(gate.intercepts(Request::Delete, &secret, Some(&labels)), expected, "{changes} {rule}");
        }
        assert!(webhook(json!({"failurePolicy": "Ignore"}), json!({})).is_empty());
    }

    #[test]
    fn a_namespace_selector_looks_at_a_namespace_itself_and_at_no_other_cluster_scoped_object() {
        let gate = &webhook(json!({"namespaceSelector": {"matchLabels": {"team": "a"}}}), json!({}))[0];
        let of = |named: &str, words: &[&str]| gate.holds_up(&object(named, words), None);
        assert_eq!([of("Namespace//a", &["team=a"]), of("Namespace//b", &[])], [Yes, No]);
        assert_eq!([of("Node//a", &[]), of("Secret/a/b", &[]), of(CONFIGURATION, &[])], [Yes, Perhaps, No]);
    }

    #[test]
    fn updates_matter_only_with_a_finalizer_and_deletes_only_before_the_delete() {
        let on_delete = &webhook(json!({}), json!({}))[0];
        let on_update = &webhook(json!({}), json!({"operations": ["UPDATE"]}))[0];
        let plain = object("Secret/a/b", &[]);
        let held = Object { finalizers: ["example.com/held".into()].into(), deleted: Some(at(1)), ..plain.clone() };
        assert_eq!([on_delete.holds_up(&plain, None), on_update.holds_up(&plain, None)], [Yes, No]);
        assert_eq!([on_delete.holds_up(&held, None), on_update.holds_up(&held, None)], [No, Yes]);
    }

    #[test]
    fn an_aggregated_api_holds_up_its_own_objects_and_every_namespace() {
        let holder = Arc::new(object("APIService.apiregistration.k8s.io//v1.example.com", &[]));
        let spec = json!({"group": "example.com", "version": "v1", "service": {"namespace": "a", "name": "api"}});
        let gate = &gates(&holder, &json!({"spec": spec}))[0];
        let of = |named: &str| gate.holds_up(&object(named, &[]), None);
        assert_eq!([of("View.example.com/a/b"), of("Namespace//b"), of("Secret/a/b")], [Yes, Yes, No]);
        assert!(gates(&holder, &json!({"spec": {"group": "example.com", "service": null}})).is_empty());
    }

    #[test]
    fn a_conversion_is_certain_only_for_a_version_that_is_not_the_stored_one() {
        let holder = Arc::new(object("CustomResourceDefinition.apiextensions.k8s.io//shops.example.com", &[]));
        let of = |stored: &str, named: &str| {
            let versions = ["v1", "v2"].map(|name| json!({"name": name, "storage": name == stored}));
            let body = json!({"spec": {"versions": versions, "conversion": {"strategy": "Webhook"}}});
            gates(&holder, &body)[0].holds_up(&object(named, &[]), None)
        };
        let shop = "Shop.example.com/a/b";
        assert_eq!([of("v2", shop), of("v1", shop), of("v2", "Secret/a/b")], [Yes, Perhaps, No]);
    }
}
