//! The API server sends requests to a Service that does not exist. A `url` is never dead, and a Service without endpoints
//! is an outage.

use serde_json::json;

use crate::facts::Facts;
use crate::findings::dead::{self, Verdict};
use crate::findings::{Candidates, Check, Dead, Refusal, Subject};
use crate::graph::{Use, items, references};

pub const WEBHOOKS: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[
            ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
            ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
        ],
        fields: &["/webhooks"],
    },
    judge: |subject, context, facts| dead::finding(subject, webhooks(subject, facts), context, facts),
};

pub const API_SERVICE: Check = Check {
    candidates: Candidates::Kinds { kinds: &[("apiregistration.k8s.io", "APIService")], fields: &["/spec/service"] },
    judge: |subject, context, facts| dead::finding(subject, api_service(subject, facts), context, facts),
};

pub const CONVERSION: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[("apiextensions.k8s.io", "CustomResourceDefinition")],
        fields: &["/spec/conversion"],
    },
    judge: |subject, context, facts| dead::finding(subject, conversion(subject, facts), context, facts),
};

fn webhooks(subject: &Subject, facts: &Facts) -> Verdict {
    let body = subject.body.parse();
    let webhooks = items(&body["webhooks"]);
    // Webhooks can share a Service, and each counts by itself.
    let calls: Vec<_> =
        webhooks.iter().flat_map(|one| references(&subject.object, &json!({"webhooks": [one]}))).collect();
    let services: Vec<_> = calls.iter().map(|call| call.to.clone()).collect();
    let missing = dead::absent(&services, facts)?;
    let breaks_requests = calls.iter().any(|call| call.usage == Use::Webhook && missing.contains(&call.to));
    let mut harm = if breaks_requests {
        "the API server refuses every write that the webhook matches.".to_owned()
    } else {
        "the webhook is silently off: its failurePolicy is Ignore.".to_owned()
    };
    let mut refusal = None;
    if missing.len() < webhooks.len() {
        harm += &format!(" That is true of {} of its {} webhooks.", missing.len(), webhooks.len());
        refusal = Some(Refusal::PartlyDead);
    }
    Ok(Dead::without(missing, &harm).map(|dead| Dead { breaks_requests, refusal, ..dead }))
}

pub fn api_service(subject: &Subject, facts: &Facts) -> Verdict {
    let missing = dead::absent(&dead::named(subject, Use::Api), facts)?;
    let harm = "discovery is incomplete, and no Namespace can finish terminating.";
    Ok(Dead::without(missing, harm).map(Dead::breaking_requests))
}

/// Deleting the CRD would delete its objects.
fn conversion(subject: &Subject, facts: &Facts) -> Verdict {
    let missing = dead::absent(&dead::named(subject, Use::Conversion), facts)?;
    let harm =
        "reads that need its conversion webhook fail. Namespaces can hang, and so can Kubernetes' own collector.";
    Ok(Dead::without(missing, harm).map(Dead::breaking_requests).map(Dead::only_reported))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::findings::Remedy;
    use crate::findings::fixtures::*;

    const CONFIGURATION: &str = "MutatingWebhookConfiguration.admissionregistration.k8s.io//b";

    fn cluster() -> Holding {
        deployed().with("Service/a/up", &[])
    }

    fn hook(service: &str, policy: &str) -> Value {
        json!({"failurePolicy": policy, "clientConfig": {"service": {"namespace": "a", "name": service}}})
    }

    #[test]
    fn a_webhook_configuration_is_swept_only_if_every_webhook_is_dead() {
        let url = json!({"clientConfig": {"url": "https://example.com"}});
        for (hooks, expected, breaks) in [
            (json!([hook("down", "Fail"), hook("down", "Ignore")]), "DeadReference, swept", true),
            (json!([hook("down", "Ignore")]), "DeadReference, swept", false),
            (json!([hook("down", "Ignore"), hook("up", "Fail")]), "DeadReference", false),
            (json!([hook("down", "Fail"), url]), "DeadReference", true),
            (json!([hook("up", "Fail"), url]), "nothing", false),
            (json!([]), "nothing", false),
        ] {
            let finding = found(&cluster(), &whole(CONFIGURATION, &[], json!({"webhooks": hooks})));
            assert_eq!(finding.as_ref().is_some_and(|finding| finding.breaks_requests()), breaks, "{hooks}");
            assert_eq!(words(finding), expected, "{hooks}");
        }
        let dead = whole(CONFIGURATION, &[], json!({"webhooks": [hook("down", "Fail")]}));
        assert_eq!(verdict(&cluster().refusing("Service"), &dead), "Unverified");
    }

    #[test]
    fn a_crd_is_only_reported() {
        let crd = |strategy: &str, service: &str| {
            let body = json!({"spec": {"conversion": {"strategy": strategy, "webhook": hook(service, "")}}});
            verdict(&cluster(), &whole("CustomResourceDefinition.apiextensions.k8s.io//b", &[], body))
        };
        assert_eq!(crd("Webhook", "down"), "DeadReference");
        assert_eq!(crd("Webhook", "up"), "nothing");
        assert_eq!(crd("None", "down"), "nothing");
    }

    #[test]
    fn what_a_live_owner_has_is_mended_there() {
        let body = json!({"spec": hook("misspelt", "")["clientConfig"]});
        let api = |words: &[&str]| whole("APIService.apiregistration.k8s.io//b", words, body.clone());
        let finding = found(&cluster(), &api(&HELM)).unwrap();
        assert!(matches!(finding.remedy, Remedy::AtOwner(_)) && finding.review.is_none());
        assert!(finding.message().contains("It belongs to the Helm release web in shop"));
        assert_eq!(verdict(&cluster(), &api(&FLUX)), "DeadReference");
        assert_eq!(verdict(&cluster(), &api(&[])), "DeadReference, swept");
    }
}
