//! For the tests of checks.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Body, Context, Finding, Subject, fields_of};
pub use crate::other_tools::fixtures::{Holding, object, written};
use crate::plan::Protection;

/// The mark of the release `web` in `shop`.
pub const HELM: [&str; 3] =
    ["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", "@meta.helm.sh/release-namespace=shop"];
pub const FLUX: [&str; 2] = ["kustomize.toolkit.fluxcd.io/name=web", "kustomize.toolkit.fluxcd.io/namespace=flux"];
pub const KUSTOMIZATION: &str = "Kustomization.kustomize.toolkit.fluxcd.io/flux/web";

/// A cluster in which that release is deployed.
pub fn deployed() -> Holding {
    Holding::default().with("Secret/shop/record", &["owner=helm", "name=web", "version=1", "status=deployed"])
}

/// An object as [`object`] takes it.
pub fn subject(named: &str, words: &[&str]) -> Subject {
    Subject::of_metadata(Arc::new(object(named, words)))
}

/// The same, written by `manager`.
pub fn written_by(manager: &str, named: &str, words: &[&str]) -> Subject {
    Subject::of_metadata(Arc::new(written(object(named, words), &[(manager, words)])))
}

/// The same, with those fields of `body` that the checks ask for.
pub fn whole(named: &str, words: &[&str], body: Value) -> Subject {
    let object = Arc::new(object(named, words));
    let body = Body::pick(&serde_json::value::to_raw_value(&body).unwrap(), &fields_of(&object.kind.id));
    Subject { object, body }
}

/// A day after every object was created.
pub fn context() -> Context {
    let now = Timestamp::from_second(86_400).unwrap();
    Context::new(now, Duration::from_secs(3600), Protection::new(&[]).into(), &[])
}

pub fn found_in(context: Context, cluster: &Holding, subject: &Subject) -> Option<Finding> {
    let context = Arc::new(context);
    cluster.settle(|facts| super::judge::judge(subject, &context, facts))
}

/// What all checks together make of `subject`.
pub fn found(cluster: &Holding, subject: &Subject) -> Option<Finding> {
    found_in(context(), cluster, subject)
}

/// `nothing`, or the class of the finding. It has `, swept` after it if a sweep would take the object.
pub fn words(finding: Option<Finding>) -> String {
    match finding {
        Some(finding) if finding.review.is_some() => format!("{:?}, swept", finding.class()),
        Some(finding) => format!("{:?}", finding.class()),
        None => "nothing".to_owned(),
    }
}

pub fn verdict(cluster: &Holding, subject: &Subject) -> String {
    words(found(cluster, subject))
}
