//! A Secret that cert-manager wrote for a Certificate that is gone. Such Secrets stay by default, so it is a `Leftover`.

use crate::facts::{Facts, Filter, Key, List, Proof};
use crate::findings::{
    Candidates, Check, Class, Context, Finding, Group, Reason, Refusal, Remedy, Source, Subject, owners,
};
use crate::graph::{Use, references};
use crate::model::{GroupKind, Object};

const CERTIFICATE: &str = "cert-manager.io/certificate-name";
/// On a replica that reflector keeps up to date.
const REFLECTS: &str = "reflector.v1.k8s.emberstack.com/reflects";

pub const CERT_MANAGER: Source = Source { id: "cert-manager", name: "cert-manager" };
pub const CHECK: Check = Check { candidates: Candidates::Matching(is_issued), judge };

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("No Certificate has it any more, so nothing renews it. It still holds a private key.")]
    Unused,
    #[error("No Certificate has it any more, so nothing renews it, but the Ingress {0} still serves it.")]
    Served(String),
}

impl Reason for Why {
    fn class(&self) -> Class {
        Class::Leftover
    }
}

fn is_issued(object: &Object) -> bool {
    object.kind.id.is("", "Secret")
        && object.writers.of_key(CERTIFICATE).any(|writer| writer.manager.contains("cert-manager"))
        && object.marks.copied.is_none()
        && object.annotations.get(REFLECTS).is_none()
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let secret = &subject.object;
    let kind = GroupKind::new("cert-manager.io", "Certificate");
    let certificates = facts.find(List::new(kind, Filter::All, Key::Field("/spec/secretName")).whole(), &secret.name);
    if certificates.proof(&secret.namespace, |_| true) != Proof::Gone || !owners::has_no_owner(secret, context, facts) {
        return None;
    }
    let group = Group::of_object("certificate", secret, None, "its Certificate is gone");
    let finding = match serving_ingresses(secret, facts) {
        Ok(names) if names.is_empty() => Finding::new(secret, Why::Unused, group, Remedy::Sweep),
        Ok(names) => {
            let names = names.join(", ");
            let refusal = Refusal::InUse(format!("the Ingress {names} serves it"));
            Finding::new(secret, Why::Served(names), group, Remedy::ByHand(refusal))
        }
        Err(why) => Finding::new(secret, Why::Unused, group, Remedy::ByHand(Refusal::Unverified(why))),
    };
    Some(Finding { source: CERT_MANAGER, ..finding })
}

fn serving_ingresses(secret: &Object, facts: &Facts) -> Result<Vec<String>, String> {
    let list = List::new(GroupKind::new("networking.k8s.io", "Ingress"), Filter::All, Key::None);
    let ingresses = facts.find(list.in_namespace(&secret.namespace).whole(), "");
    if let Proof::Unverified(why) = ingresses.completeness(&secret.namespace) {
        return Err(why);
    }
    let mut names = Vec::new();
    for ingress in ingresses.found.iter() {
        let mut used = references(&ingress.object, &ingress.body).into_iter();
        if used.any(|reference| reference.usage == Use::Certificate && reference.to.is(secret)) {
            names.push(ingress.object.name.to_string());
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::findings::fixtures::*;

    const WORDS: [&str; 1] = ["@cert-manager.io/certificate-name=web"];

    fn cluster(issued: &str, served: &str) -> Holding {
        let certificate = json!({"spec": {"secretName": issued}});
        let ingress = json!({"spec": {"tls": [{"secretName": served}]}});
        let cluster = Holding::default().with_body("Certificate.cert-manager.io/a/renamed", &[], certificate);
        cluster.with_body("Ingress.networking.k8s.io/a/shop", &[], ingress)
    }

    #[test]
    fn a_secret_is_left_over_once_no_certificate_names_it() {
        let secret = written_by("apply:cert-manager-certificates-issuing", "Secret/a/tls", &WORDS);
        assert_eq!(verdict(&cluster("other", "other"), &secret), "Leftover, swept");
        assert_eq!(verdict(&cluster("tls", "other"), &secret), "nothing");
        assert_eq!(verdict(&Holding::default(), &secret), "nothing");
        assert_eq!(verdict(&cluster("other", "other"), &written_by("kubectl", "Secret/a/tls", &WORDS)), "nothing");

        let served = found(&cluster("other", "tls"), &secret).unwrap();
        assert!(served.message().contains("the Ingress shop still serves it") && served.review.is_none());
    }
}
