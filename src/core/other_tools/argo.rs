//! Argo CD. It tracks by an annotation that names its bearer, or by a label whose key is in the ConfigMap `argocd-cm`.

use super::{Claim, Owner, Tool, ToolMark};
use crate::facts::{Facts, Filter, Found, List, Proof};
use crate::facts::{Key, Matches};
use crate::model::{Catalog, GroupKind, Object};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INSTALLATION: &str = "argocd.argoproj.io/installation-id";
/// Charts and operators write this one too.
const DEFAULT_LABEL: &str = super::INSTANCE_LABEL;
/// The one that Argo CD's chart configures.
const USUAL_LABEL: &str = "argocd.argoproj.io/instance";

const METHOD: &str = "/data/application.resourceTrackingMethod";
const LABEL_KEY: &str = "/data/application.instanceLabelKey";

pub(super) const ARGO_CD: Tool = Tool {
    id: "argocd",
    name: "Argo CD",
    keys: &[TRACKING_ID, INSTALLATION],
    read: read_annotation,
    prove: prove_annotation,
    is_a_manager: super::is_not_kubectl,
    absence: "no such Application",
    blind_spot: Some("An Argo CD Application that is deleted without its finalizer leaves its objects on purpose."),
};

pub(super) const ARGO_CD_LABEL: Tool =
    Tool { keys: &[USUAL_LABEL, DEFAULT_LABEL], read: read_label, prove: prove_label, ..ARGO_CD };

/// `app` is `NAME`, or `NAMESPACE_NAME` outside Argo CD's own namespace.
fn application(app: &str) -> Option<Owner> {
    let (namespace, name) = app.split_once('_').unwrap_or(("", app));
    Owner::new("argoproj.io", "Application", namespace, name)
}

/// The id is `APP:GROUP/KIND:NAMESPACE/NAME`. At cluster scope its namespace is the Application's destination.
fn read_annotation(object: &Object) -> Option<Claim> {
    let (app, bearer) = object.annotations.get(TRACKING_ID)?.split_once(':')?;
    let (kind, place) = bearer.split_once(':')?;
    let (group, kind) = kind.split_once('/')?;
    let (namespace, name) = place.split_once('/')?;
    let is_here = object.namespace.is_empty() || *object.namespace == *namespace;
    if !(object.kind.id.is(group, kind) && is_here && *object.name == *name) {
        return Some(Claim::Copied);
    }
    Some(Claim::Owned(application(app)?.with(object.annotations.get(INSTALLATION).unwrap_or_default())))
}

fn read_label(object: &Object) -> Option<Claim> {
    [USUAL_LABEL, DEFAULT_LABEL].iter().find_map(|key| labelled(object, key)).map(Claim::Perhaps)
}

/// Beside the annotation, a label is not used for tracking.
fn labelled(object: &Object, key: &str) -> Option<Owner> {
    application(object.labels.get(key).filter(|_| object.annotations.get(TRACKING_ID).is_none())?)
}

/// The labels on `object` that name `app`, apart from the one that anyone writes.
pub(super) fn tracking_keys<'a>(object: &'a Object, app: &Owner) -> Vec<&'a str> {
    let keys = object.labels.iter().map(|(key, _)| key);
    keys.filter(|key| *key != DEFAULT_LABEL && labelled(object, key).as_ref() == Some(app)).collect()
}

fn is_listed(app: &Owner, facts: &Facts) -> Proof {
    facts.find(List::new(app.kind.clone(), Filter::All, Key::Name), &app.name).proof(&app.namespace, |_| true)
}

/// Each Argo CD of this cluster has one.
fn settings(facts: &Facts) -> Matches {
    facts.find(List::new(GroupKind::new("", "ConfigMap"), Filter::Name("argocd-cm"), Key::None).whole(), "")
}

fn prove_annotation(app: &Owner, facts: &Facts) -> Proof {
    let listed = is_listed(app, facts);
    if listed != Proof::Gone {
        return listed;
    }
    let settings = settings(facts);
    match settings.proof("", |settings| settings.text("/data/installationID") == app.detail) {
        Proof::Alive => Proof::Gone,
        Proof::Gone if settings.found.is_empty() && app.detail.is_empty() => Proof::Gone,
        Proof::Gone => Proof::Unverified("its installation id is not that of an Argo CD in this cluster".into()),
        doubt => doubt,
    }
}

/// Without a method, Argo CD before 3.0 tracks by label.
fn may_track_by_label(settings: &Found) -> bool {
    matches!(settings.text(METHOD), "" | "label")
}

/// The chart of Argo CD 2 sets only the key. Argo CD 3 has another default method, and its chart writes the version.
fn tracks_by_label(settings: &Found) -> bool {
    match (settings.text(METHOD), settings.object.labels.get("app.kubernetes.io/version")) {
        ("", Some(version)) => version.trim_start_matches('v').starts_with("2."),
        ("", None) => settings.text(LABEL_KEY) == USUAL_LABEL,
        (method, _) => method == "label",
    }
}

/// `Gone` says no more than that no Application here claims the object.
fn prove_label(app: &Owner, facts: &Facts) -> Proof {
    if facts.lacks(&app.kind) {
        return Proof::Gone;
    }
    let listed = is_listed(app, facts);
    if listed != Proof::Alive {
        return listed;
    }
    let settings = settings(facts);
    let ignores_labels = !settings.found.is_empty() && settings.proof("", may_track_by_label) == Proof::Gone;
    if ignores_labels { Proof::Gone } else { Proof::Alive }
}

/// The labels that this cluster's Argo CD is set to track by, each with whether it is certain to.
#[derive(Clone, Debug, Default)]
pub struct TrackingLabels(Vec<(String, bool)>);

impl TrackingLabels {
    pub fn ask(facts: &Facts) -> Self {
        if facts.catalog().is_ok_and(|catalog| !Self::may_exist(catalog)) {
            return Self::default();
        }
        let settings = settings(facts);
        let label = |settings: &Found| (settings.text(LABEL_KEY).to_owned(), tracks_by_label(settings));
        let labels = settings.found.iter().filter(|settings| may_track_by_label(settings)).map(label);
        Self(labels.filter(|(key, _)| !key.is_empty() && key != DEFAULT_LABEL).collect())
    }

    /// Whether Argo CD may be installed.
    pub fn may_exist(catalog: &Catalog) -> bool {
        catalog.may_have(&GroupKind::new("argoproj.io", "Application"))
    }

    /// Each of these labels that `object` has, with its mark.
    pub fn on<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = (&'a str, ToolMark)> {
        self.0.iter().filter_map(|(key, is_decisive)| {
            Some((&**key, ToolMark::new(&ARGO_CD_LABEL, labelled(object, key)?, *is_decisive)?))
        })
    }

    /// Whether `mark` is one that only these labels reveal.
    pub fn gave(mark: &ToolMark) -> bool {
        mark.is_decisive && mark.keys() == ARGO_CD_LABEL.keys
    }

    /// [`super::marks`], and those that are in these labels.
    pub fn marks(&self, object: &Object) -> Vec<ToolMark> {
        let mut marks = super::marks(object);
        for (_, mark) in self.on(object) {
            if mark.is_decisive || !marks.is_empty() {
                marks.push(mark);
            }
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::other_tools::fixtures::{Holding, named, object};
    use crate::other_tools::{has_copied_mark, marks};

    fn id(value: &str) -> String {
        format!("@{TRACKING_ID}={value}")
    }

    fn argo(settings: Value) -> Holding {
        let holding = Holding::default().with("Application.argoproj.io/argocd/web", &[]);
        holding.with_body("ConfigMap/argocd/argocd-cm", &[], json!({"data": settings}))
    }

    #[test]
    fn an_id_counts_only_on_the_object_that_it_names() {
        assert_eq!(named(&[&id("team_web:/ConfigMap:ns/x")]), ["Argo CD Application web in team"]);
        for other in ["web:/Secret:ns/x", "web:/ConfigMap:other/x", "web:/ConfigMap:ns/y", "web:a.b/ConfigMap:ns/x"] {
            let copy = object("ConfigMap/ns/x", &[&id(other)]);
            assert!(marks(&copy).is_empty() && has_copied_mark(&copy), "{other}");
        }
        let role = id("web:rbac.authorization.k8s.io/ClusterRole:shop/web:reader");
        assert_eq!(marks(&object("ClusterRole.rbac.authorization.k8s.io//web:reader", &[&role])).len(), 1);
    }

    #[test]
    fn an_application_is_gone_only_where_its_own_argo_cd_runs() {
        let [live, gone, elsewhere] = ["web", "old", "team_web"].map(|app| id(&format!("{app}:/ConfigMap:ns/x")));
        assert_eq!(argo(json!({})).proves(&[&live]), "Alive");
        assert_eq!(argo(json!({})).proves(&[&gone]), "Gone");
        assert_eq!(argo(json!({})).proves(&[&elsewhere]), "Gone");
        assert_eq!(Holding::default().proves(&[&gone]), "Unverified");
        let hub = format!("@{INSTALLATION}=hub");
        assert_eq!(argo(json!({})).proves(&[&gone, &hub]), "Unverified");
        assert_eq!(argo(json!({"installationID": "here"})).proves(&[&gone]), "Unverified");
        assert_eq!(argo(json!({"installationID": "hub"})).proves(&[&gone, &hub]), "Gone");
    }

    #[test]
    fn the_default_label_speaks_only_for_an_application_that_may_have_taken_over() {
        let label = "app.kubernetes.io/instance=web";
        assert!(named(&[label]).is_empty());
        let moved = [label, "applyset.kubernetes.io/part-of=applyset-a-v1"];
        assert_eq!(argo(json!({})).proves(&moved), "Alive Gone");
        assert_eq!(argo(json!({"application.resourceTrackingMethod": "annotation"})).proves(&moved), "Gone Gone");
        assert_eq!(Holding::default().proves(&moved), "Gone Gone");
    }

    #[test]
    fn another_label_is_a_mark_where_argo_cd_is_set_to_track_by_it() {
        let count = |method: &str, key: &str| {
            let settings = json!({"application.resourceTrackingMethod": method, "application.instanceLabelKey": key});
            argo(settings).settle(TrackingLabels::ask).marks(&object("Secret/a/b", &[&format!("{key}=old")])).len()
        };
        assert_eq!(count("label", "example.com/app"), 1);
        assert_eq!(count("label", DEFAULT_LABEL), 0);
        assert_eq!(count("annotation+label", "example.com/app"), 0);
        assert_eq!(count("", "example.com/app"), 0);
        assert_eq!(count("", USUAL_LABEL), 1);
    }

    #[test]
    fn without_a_method_the_version_tells() {
        let count = |version: &str| {
            let body = json!({"data": {"application.instanceLabelKey": USUAL_LABEL}});
            let holding = Holding::default().with("Application.argoproj.io/argocd/web", &[]);
            let holding = holding.with_body(
                "ConfigMap/argocd/argocd-cm",
                &[&format!("app.kubernetes.io/version={version}")],
                body,
            );
            holding.settle(TrackingLabels::ask).marks(&object("Secret/a/b", &[&format!("{USUAL_LABEL}=old")])).len()
        };
        assert_eq!(count("v2.14.11"), 1);
        assert_eq!(count("v3.0.0"), 0);
    }
}
