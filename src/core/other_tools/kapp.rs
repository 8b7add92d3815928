//! Carvel's kapp. An app is a ConfigMap, in any namespace, that holds the value of the app's label.

use super::{Claim, Owner, Tool};
use crate::facts::Key;
use crate::facts::{Facts, Filter, List, Proof};
use crate::model::{GroupKind, Object};

const APP: &str = "kapp.k14s.io/app";
const IDENTITY: &str = "kapp.k14s.io/identity";

pub(super) const KAPP: Tool = Tool {
    id: "kapp",
    name: "kapp",
    keys: &[APP, IDENTITY],
    read,
    prove,
    is_a_manager: super::is_not_kubectl,
    absence: "no app ConfigMap",
    blind_spot: Some("A kapp app that was deployed with `-a label:...` has no ConfigMap, and looks gone."),
};

/// kapp writes the label into templates too. The identity is `v1;NAMESPACE/GROUP/KIND/NAME;APIVERSION`.
fn read(object: &Object) -> Option<Claim> {
    let app = Owner::new("", "app", "", object.labels.get(APP)?)?;
    let GroupKind { group, kind } = &object.kind.id;
    let own = format!("v1;{}/{group}/{kind}/{};", object.namespace, object.name);
    let is_own = object.annotations.get(IDENTITY).is_some_and(|identity| identity.starts_with(&own));
    Some(if is_own { Claim::Owned(app) } else { Claim::Copied })
}

fn prove(app: &Owner, facts: &Facts) -> Proof {
    let filter = Filter::Selector("kapp.k14s.io/is-app");
    let key = Key::Embedded("/data/spec", "labelValue");
    match facts.find(List::new(GroupKind::new("", "ConfigMap"), filter, key).whole(), &app.name).proof("", |_| true) {
        Proof::Gone if app.name.parse::<u64>().is_err() => {
            Proof::Unverified("its label is not one that kapp made up, and such an app has no ConfigMap".into())
        }
        proof => proof,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::other_tools::fixtures::Holding;

    #[test]
    fn an_app_is_found_by_the_value_inside_its_config_map() {
        let body = json!({"data": {"spec": r#"{"labelKey":"kapp.k14s.io/app","labelValue":"17"}"#}});
        let holding = Holding::default().with_body("ConfigMap/apps/web", &["kapp.k14s.io/is-app="], body);
        let own = "@kapp.k14s.io/identity=v1;ns//ConfigMap/x;v1";
        assert_eq!(holding.proves(&["kapp.k14s.io/app=17", own]), "Alive");
        assert_eq!(holding.proves(&["kapp.k14s.io/app=18", own]), "Gone");
        assert_eq!(holding.proves(&["kapp.k14s.io/app=mine", own]), "Unverified");
        assert_eq!(holding.proves(&["kapp.k14s.io/app=18"]), "");
        assert_eq!(holding.proves(&["kapp.k14s.io/app=18", "@kapp.k14s.io/identity=v1;ns//ConfigMap/xy;v1"]), "");
    }
}
