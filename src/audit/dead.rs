//! When an object is a `DeadReference`: Kubernetes acts on a name in it, and nothing has that name.

use std::collections::BTreeSet;

use super::body::{Body, Named, Webhook};
use crate::facts::{Facts, Proof};
use crate::model::{GroupKind, Object};
use crate::other_tools::{self, Owner};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Debug, PartialEq)]
pub struct Dead {
    /// What is missing, and the harm that this does now.
    pub why: String,
    /// The namespace of what is missing. It is empty at cluster scope.
    pub namespace: String,
    /// Whether nothing in the object still works, so that deleting it loses nothing.
    pub is_whole: bool,
    /// Whether requests fail because of it.
    pub breaks_requests: bool,
}

/// `Err` says why it cannot be told.
pub type Verdict = Result<Option<Dead>, String>;

/// The rule for objects of `kind`, if they can hold a dead reference.
pub fn rule(kind: &GroupKind) -> Option<fn(&Object, &Body, &Facts) -> Verdict> {
    Some(match (&*kind.group, &*kind.kind) {
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => webhooks,
        ("apiregistration.k8s.io", "APIService") => api_service,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => conversion,
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => binding,
        ("", "PersistentVolume") => volume,
        _ => return None,
    })
}

/// Whether `kind` sends the API server's requests to a Service: a webhook configuration or an APIService.
pub fn is_gate(kind: &GroupKind) -> bool {
    rule(kind).is_some() && matches!(&*kind.group, "admissionregistration.k8s.io" | "apiregistration.k8s.io")
}

fn is_absent(group: &str, kind: &str, namespace: &str, name: &str, facts: &Facts) -> Result<bool, String> {
    match Owner::new(group, kind, namespace, name).map(|wanted| other_tools::exists(&wanted, facts)) {
        Some(Proof::Unverified(why)) => Err(why),
        proof => Ok(proof == Some(Proof::Gone)),
    }
}

/// A `url` is never dead, and a Service without endpoints is an outage.
fn absent_service<'a>(service: Option<&'a Named>, facts: &Facts) -> Result<Option<&'a Named>, String> {
    let Some(service) = service else { return Ok(None) };
    Ok(is_absent("", "Service", &service.namespace, &service.name, facts)?.then_some(service))
}

/// `The Service a/b does not exist`.
fn lacking(kind: &str, places: BTreeSet<(&str, &str)>) -> String {
    let place = |(namespace, name): &(&str, &str)| format!("{namespace}/{name}").trim_start_matches('/').to_owned();
    let (plural, verb) = if places.len() == 1 { ("", "does") } else { ("s", "do") };
    format!("The {kind}{plural} {} {verb} not exist", places.iter().map(place).collect::<Vec<_>>().join(", "))
}

fn without_services(services: &[&Named], harm: &str) -> Option<Dead> {
    let places = services.iter().map(|service| (&*service.namespace, &*service.name)).collect();
    let namespace = services.first()?.namespace.clone();
    Some(Dead {
        why: format!("{}, so {harm}", lacking("Service", places)),
        namespace,
        is_whole: true,
        breaks_requests: true,
    })
}

fn webhooks(_: &Object, body: &Body, facts: &Facts) -> Verdict {
    // All are asked about before a doubt ends the check, so that one list answers for all.
    let check = |hook| Ok(absent_service(Webhook::service(hook), facts)?.map(|service| (service, hook)));
    let checked: Vec<Result<_, String>> = body.webhooks.iter().map(check).collect();
    let (services, hooks): (Vec<_>, Vec<_>) =
        checked.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    let breaks_requests = hooks.iter().any(|hook| hook.failure_policy != "Ignore");
    let mut harm = match breaks_requests {
        true => "the API server refuses every write that the webhook matches.".to_owned(),
        false => "the webhook is silently off: its failurePolicy is Ignore.".to_owned(),
    };
    let is_whole = hooks.len() == body.webhooks.len();
    if !is_whole {
        harm += &format!(" That is true of {} of its {} webhooks.", hooks.len(), body.webhooks.len());
    }
    Ok(without_services(&services, &harm).map(|dead| Dead { is_whole, breaks_requests, ..dead }))
}

fn api_service(_: &Object, body: &Body, facts: &Facts) -> Verdict {
    let service = absent_service(body.spec.service.as_ref(), facts)?;
    Ok(without_services(service.as_slice(), "discovery is incomplete, and no Namespace can finish terminating."))
}

/// Deleting the CRD would delete its objects.
fn conversion(_: &Object, body: &Body, facts: &Facts) -> Verdict {
    let conversion = &body.spec.conversion;
    let service = absent_service(conversion.webhook.service().filter(|_| conversion.strategy == "Webhook"), facts)?;
    let harm =
        "reads that need its conversion webhook fail. Namespaces can hang, and so can Kubernetes' own collector.";
    Ok(without_services(service.as_slice(), harm).map(|dead| Dead { is_whole: false, ..dead }))
}

fn binding(binding: &Object, body: &Body, facts: &Facts) -> Verdict {
    let role = without_role(binding, body, facts);
    let accounts = without_accounts(binding, body, facts);
    if matches!(role, Ok(Some(_))) || matches!(accounts, Ok(None)) { role } else { accounts }
}

fn without_role(binding: &Object, body: &Body, facts: &Facts) -> Verdict {
    let Some(role) = &body.role_ref else { return Ok(None) };
    let namespace = if role.kind == "Role" { &*binding.namespace } else { "" };
    let harm = "the binding grants nothing now, and will grant whatever a later role of that name holds.";
    Ok(is_absent(RBAC, &role.kind, namespace, &role.name, facts)?.then(|| Dead {
        why: format!("{}, so {harm}", lacking(&role.kind, [(namespace, &*role.name)].into())),
        namespace: namespace.to_owned(),
        is_whole: true,
        breaks_requests: false,
    }))
}

/// A User or a Group cannot be checked. Kubernetes and its providers bind accounts that need not exist.
fn without_accounts(binding: &Object, body: &Body, facts: &Facts) -> Verdict {
    let is_shipped = binding.labels.get("kubernetes.io/bootstrapping") == Some("rbac-defaults")
        || binding.labels.get("addonmanager.kubernetes.io/mode").is_some();
    if is_shipped || body.subjects.iter().any(|subject| subject.kind != "ServiceAccount") {
        return Ok(None);
    }
    let places = body
        .subjects
        .iter()
        .map(|it| (if it.namespace.is_empty() { &*binding.namespace } else { &*it.namespace }, &*it.name));
    let places: BTreeSet<(&str, &str)> = places.collect();
    let absent: Vec<_> =
        places.iter().map(|(namespace, name)| is_absent("", "ServiceAccount", namespace, name, facts)).collect();
    let Some((namespace, _)) = places.first().filter(|_| !absent.contains(&Ok(false))) else { return Ok(None) };
    absent.into_iter().try_for_each(|known| known.map(drop))?;
    let role = body.role_ref.as_ref().map_or(String::new(), |role| format!("{} {}", role.kind, role.name));
    Ok(Some(Dead {
        namespace: (*namespace).to_owned(),
        why: format!(
            "{}, so whoever can create such an account gets the rights of the {role}.",
            lacking("ServiceAccount", places)
        ),
        is_whole: true,
        breaks_requests: false,
    }))
}

/// Under any other reclaim policy the phase is passing.
fn volume(_: &Object, body: &Body, _: &Facts) -> Verdict {
    let claim = body.spec.claim_ref.as_ref();
    Ok((body.status.phase == "Released" && body.spec.persistent_volume_reclaim_policy == "Retain").then(|| Dead {
        why: format!(
            "It is Released: its claim{} is gone. The disk and its data stay, and no new claim can bind it.",
            claim.map_or(String::new(), |claim| format!(" {}/{}", claim.namespace, claim.name))
        ),
        namespace: claim.map(|claim| claim.namespace.clone()).unwrap_or_default(),
        is_whole: false,
        breaks_requests: false,
    }))
}

impl Webhook {
    fn service(&self) -> Option<&Named> {
        self.client_config.service.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::other_tools::fixtures::{Holding, object};

    const BINDING: &str = "RoleBinding.rbac.authorization.k8s.io/a/b";

    fn cluster() -> Holding {
        let held = ["Service/a/up", "ServiceAccount/a/up", "Role.RBAC/a/up", "ClusterRole.RBAC//view"];
        held.iter().fold(Holding::default(), |holding, named| holding.with(&named.replace("RBAC", RBAC), &[]))
    }

    fn verdict(holding: &Holding, named: &str, words: &[&str], body: Value) -> &'static str {
        let (object, body): (Object, Body) = (object(named, words), serde_json::from_value(body).unwrap());
        match holding.settle(|facts| rule(&object.kind.id).unwrap()(&object, &body, facts)) {
            Ok(Some(Dead { is_whole: true, breaks_requests: true, .. })) => "whole, breaks",
            Ok(Some(Dead { is_whole: true, .. })) => "whole",
            Ok(Some(Dead { breaks_requests: true, .. })) => "part, breaks",
            Ok(Some(_)) => "part",
            Ok(None) => "healthy",
            Err(_) => "unverified",
        }
    }

    fn hook(service: &str, policy: &str) -> Value {
        json!({"failurePolicy": policy, "clientConfig": {"service": {"namespace": "a", "name": service}}})
    }

    #[test]
    fn a_webhook_configuration_is_wholly_dead_only_if_every_webhook_is() {
        let named = "MutatingWebhookConfiguration.admissionregistration.k8s.io//b";
        let url = json!({"clientConfig": {"url": "https://example.com"}});
        for (hooks, expected) in [
            (json!([hook("down", "Fail"), hook("gone", "Ignore")]), "whole, breaks"),
            (json!([hook("down", "Ignore")]), "whole"),
            (json!([hook("down", "Ignore"), hook("up", "Fail")]), "part"),
            (json!([hook("down", "Fail"), url]), "part, breaks"),
            (json!([hook("up", "Fail"), url]), "healthy"),
            (json!([]), "healthy"),
        ] {
            assert_eq!(verdict(&cluster(), named, &[], json!({"webhooks": hooks})), expected, "{hooks}");
        }
        let dead = json!({"webhooks": [hook("down", "Fail")]});
        assert_eq!(verdict(&cluster().refusing("Service"), named, &[], dead), "unverified");
    }

    #[test]
    fn a_crd_and_a_volume_are_never_wholly_dead() {
        let crd = |strategy: &str, service: &str| {
            let spec = json!({"spec": {"conversion": {"strategy": strategy, "webhook": hook(service, "")}}});
            verdict(&cluster(), "CustomResourceDefinition.apiextensions.k8s.io//b", &[], spec)
        };
        assert_eq!(
            [crd("Webhook", "down"), crd("Webhook", "up"), crd("None", "down")],
            ["part, breaks", "healthy", "healthy"]
        );
        let volume = |phase: &str, policy: &str| {
            let body = json!({"spec": {"persistentVolumeReclaimPolicy": policy}, "status": {"phase": phase}});
            verdict(&cluster(), "PersistentVolume//b", &[], body)
        };
        assert_eq!(
            [volume("Released", "Retain"), volume("Released", "Delete"), volume("Bound", "Retain")],
            ["part", "healthy", "healthy"]
        );
    }

    #[test]
    fn a_binding_is_dead_without_its_role_or_without_all_of_its_accounts() {
        let account = |name: &str| json!({"kind": "ServiceAccount", "name": name});
        let bound = |role: &str, subjects: Value| {
            let (kind, name) = role.split_once('/').unwrap();
            json!({"roleRef": {"kind": kind, "name": name}, "subjects": subjects})
        };
        for (body, expected) in [
            (bound("Role/up", json!([account("up"), account("down")])), "healthy"),
            (bound("ClusterRole/view", json!([{"kind": "User", "name": "ann"}, account("down")])), "healthy"),
            (bound("ClusterRole/view", json!([])), "healthy"),
            (bound("ClusterRole/up", json!([account("up")])), "whole"),
            (bound("Role/up", json!([account("down"), account("gone")])), "whole"),
            (bound("Role/up", json!([{"kind": "ServiceAccount", "namespace": "other", "name": "up"}])), "whole"),
        ] {
            assert_eq!(verdict(&cluster(), BINDING, &[], body.clone()), expected, "{body}");
        }
        let unused = || bound("Role/up", json!([account("down")]));
        assert_eq!(verdict(&cluster(), BINDING, &["kubernetes.io/bootstrapping=rbac-defaults"], unused()), "healthy");
        assert_eq!(verdict(&cluster().refusing("ServiceAccount"), BINDING, &[], unused()), "unverified");
        assert_eq!(verdict(&cluster().refusing("Role"), BINDING, &[], unused()), "whole");
    }
}
