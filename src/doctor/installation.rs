//! Compares the installed CRDs and admission rules with the shipped ones.

use serde_json::Value;

use super::{Doctor, Verdict};
use crate::install::drift::{added_to, has_all_of, shipped_part};
use crate::install::{REINSTALL, compiled};
use crate::model::GroupKind;

impl Doctor<'_> {
    pub(super) async fn installed(&mut self, check: &'static str, objects: Vec<Value>) {
        let catalog = self.collector.catalog();
        let before = self.lines.len();
        let mut missing = 0;
        for wanted in &objects {
            let [api_version, kind, name] = [&wanted["apiVersion"], &wanted["kind"], &wanted["metadata"]["name"]]
                .map(|v| v.as_str().unwrap_or_default());
            let Some(served) = catalog.get(&GroupKind::of(api_version, kind)) else {
                let text = format!("the cluster serves no {kind}; kube-tether needs Kubernetes 1.30 or later");
                return self.note(Verdict::Problem, check, text);
            };
            let (verdict, text) = match self.collector.cluster.read::<Value>(served, "", name).await {
                Ok(Some(found)) => match difference(&found, wanted, served.is_crd()) {
                    Some(difference) => difference,
                    None => continue,
                },
                Ok(None) => {
                    missing += 1;
                    (Verdict::Problem, format!("is missing; {REINSTALL}"))
                }
                Err(failure) => (Verdict::Problem, format!("cannot be read: {failure}")),
            };
            self.note(verdict, check, format!("{kind} {name} {text}"));
        }
        if missing == objects.len() {
            self.lines.truncate(before);
            self.note(Verdict::Problem, check, format!("all {missing} are missing; {REINSTALL}"));
        }
        self.otherwise(check, format!("all {} are as shipped", objects.len()));
    }
}

fn difference(found: &Value, wanted: &Value, is_crd: bool) -> Option<(Verdict, String)> {
    if !found["metadata"]["deletionTimestamp"].is_null() {
        return Some((Verdict::Problem, "is being deleted".to_owned()));
    }
    match (has_all_of(&found["spec"], &wanted["spec"]), is_crd) {
        (true, true) => None,
        (false, true) => Some((Verdict::Warning, format!("is not this version's; {REINSTALL}"))),
        (false, false) => Some((Verdict::Problem, format!("is not as this version ships it; {REINSTALL}"))),
        // An addition, such as a selector, can turn a rule off, and applying the manifests does not remove it.
        (true, false) => {
            let is_held = found["kind"] == compiled::BINDING && found["metadata"]["name"] == compiled::HELD;
            let narrowed = || added_to(&found["spec"]["matchResources"], &compiled::held_binding()["matchResources"]);
            let field = added_to(&shipped_part(found), &wanted["spec"])
                .or_else(|| Some(format!(".matchResources{}", narrowed().filter(|_| is_held)?)))?;
            let text = format!("has the field spec{field}, which is not shipped; take it out with `kubectl edit`");
            Some((Verdict::Problem, text))
        }
    }
}
