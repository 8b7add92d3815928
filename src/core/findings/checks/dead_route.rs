//! Every backend of an Ingress or an HTTPRoute is a Service that does not exist. It is only reported, because it may hold
//! a host name and an address.

use serde_json::{Value, json};

use crate::facts::Facts;
use crate::findings::dead::{self, Verdict};
use crate::findings::{Candidates, Check, Dead, Subject};
use crate::graph::{Use, items, references};

pub const CHECK: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[("networking.k8s.io", "Ingress"), ("gateway.networking.k8s.io", "HTTPRoute")],
        fields: &["/spec/rules", "/spec/defaultBackend"],
    },
    judge: |subject, context, facts| dead::finding(subject, route(subject, facts), context, facts),
};

fn route(subject: &Subject, facts: &Facts) -> Verdict {
    if !has_only_services(subject) {
        return Ok(None);
    }
    let missing = dead::all_absent(dead::named(subject, Use::Backend), facts)?;
    Ok(Dead::without(missing, "it has no backend, and every request to it fails.").map(Dead::only_reported))
}

/// A bucket, a redirect or an action in an annotation works without any Service.
fn has_only_services(subject: &Subject) -> bool {
    let body = subject.body.parse();
    let is_a_service = |spec: Value| !references(&subject.object, &json!({"spec": spec})).is_empty();
    let is_ingress_backend = |backend: &Value| backend.is_null() || is_a_service(json!({"defaultBackend": backend}));
    let is_route_backend = |backend: &Value| is_a_service(json!({"rules": [{"backendRefs": [backend]}]}));
    let is_served_by_services = |rule: &Value| {
        items(&rule["http"]["paths"]).iter().all(|path| is_ingress_backend(&path["backend"]))
            && items(&rule["backendRefs"]).iter().all(is_route_backend)
            && !items(&rule["filters"]).iter().any(|filter| filter["type"] == "RequestRedirect")
    };
    is_ingress_backend(&body["spec"]["defaultBackend"])
        && items(&body["spec"]["rules"]).iter().all(is_served_by_services)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::fixtures::*;

    fn judged(named: &str, rules: Value) -> String {
        verdict(&Holding::default().with("Service/a/up", &[]), &whole(named, &[], json!({"spec": {"rules": rules}})))
    }

    #[test]
    fn an_ingress_is_dead_only_if_no_backend_can_work() {
        let service = |name: &str, port: &str| json!({"backend": {"service": {"name": name, "port": {"name": port}}}});
        let ingress = |paths: Value| judged("Ingress.networking.k8s.io/a/b", json!([{"http": {"paths": paths}}]));
        assert_eq!(ingress(json!([service("down", "http"), service("gone", "http")])), "DeadReference");
        assert_eq!(ingress(json!([service("down", "http"), service("up", "http")])), "nothing");
        assert_eq!(ingress(json!([service("down", "http"), service("redirect", "use-annotation")])), "nothing");
        assert_eq!(ingress(json!([service("down", "http"), {"backend": {"resource": {"name": "b"}}}])), "nothing");
        assert_eq!(ingress(json!([])), "nothing");
    }

    #[test]
    fn so_is_a_route() {
        let route = |rules: Value| judged("HTTPRoute.gateway.networking.k8s.io/a/b", rules);
        let down = json!({"backendRefs": [{"name": "down"}]});
        assert_eq!(route(json!([down])), "DeadReference");
        assert_eq!(route(json!([down, {"backendRefs": [{"name": "up"}]}])), "nothing");
        assert_eq!(route(json!([down, {"backendRefs": [{"name": "b", "kind": "Bucket"}]}])), "nothing");
        assert_eq!(route(json!([down, {"filters": [{"type": "RequestRedirect"}]}])), "nothing");
    }
}
