//! A hook of a Helm release that is gone. Helm never uninstalls its hooks, so it is a `Leftover`.

use crate::facts::{Facts, Filter, Found, Key, List, Proof};
use crate::findings::{Candidates, Check, Class, Context, Finding, Group, Reason, Remedy, Subject, owners};
use crate::graph::items;
use crate::model::{Object, Writer};
use crate::other_tools::{INSTANCE_LABEL, ToolMark, helm};

const HOOK: &str = "helm.sh/hook";

pub const CHECK: Check = Check { candidates: Candidates::Matching(|object| release_of(object).is_some()), judge };

#[derive(Debug, thiserror::Error)]
#[error(
    "It is a hook of the {0}, which no namespace has. Helm never uninstalls a hook, and this one blocks the next install \
     unless the chart's hook-delete-policy replaces it."
)]
struct HookLeft(ToolMark);

impl Reason for HookLeft {
    fn class(&self) -> Class {
        Class::Leftover
    }
}

/// Helm puts no mark on a hook. By convention its labels give the release's name, though not its namespace.
pub fn release_of(object: &Object) -> Option<ToolMark> {
    object.annotations.get(HOOK)?;
    let is_helms = object.labels.get("app.kubernetes.io/managed-by") == Some("Helm")
        && object.writers.of_key(HOOK).any(helm::is_a_manager);
    if !is_helms {
        return None;
    }
    helm::release_in_any_namespace(object.labels.get(INSTANCE_LABEL)?)
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let release = release_of(object)?;
    let name = &*release.owner.name;
    // A chart may put something other than the release's name into the label.
    let is_in_use = context.live_instances.contains(name)
        || context.unrecorded_releases.iter().any(|unrecorded| unrecorded.owner.name == name);
    let is_anothers = object.marks.copied.is_some() || object.writers.iter().any(Writer::wrote_last_applied);
    if is_in_use || is_anothers {
        return None;
    }
    if !owners::has_no_owner(object, context, facts) || is_at_work(object, facts) {
        return None;
    }
    let group = Group::new("hooks", name, &[], format!("{release}: gone, and its hooks stayed"));
    Some(Finding::new(object, HookLeft(release.clone()), group, Remedy::Sweep).by_mark(&release))
}

/// Whether it is a Job or a Pod that runs after the uninstall, and has not ended.
fn is_at_work(hook: &Object, facts: &Facts) -> bool {
    let runs = hook.kind.id.is("batch", "Job") || hook.kind.id.is("", "Pod");
    if !runs || !hook.annotations.get(HOOK).is_some_and(|events| events.contains("post-delete")) {
        return false;
    }
    let has_ended = |found: &Found| {
        let mut conditions = items(&found.body["status"]["conditions"]).iter();
        matches!(found.text("/status/phase"), "Succeeded" | "Failed")
            || conditions.any(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"))
    };
    let list = List::new(hook.kind.id.clone(), Filter::All, Key::Name).in_namespace(&hook.namespace).whole();
    facts.find(list, &hook.name).proof(&hook.namespace, has_ended) != Proof::Alive
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::findings::fixtures::*;

    const WORDS: [&str; 3] = [
        "app.kubernetes.io/managed-by=Helm",
        "app.kubernetes.io/instance=web",
        "@helm.sh/hook=pre-install,post-delete",
    ];

    #[test]
    fn a_hook_is_left_over_once_no_namespace_has_its_release() {
        let hook = written_by("helm", "ServiceAccount/a/b", &WORDS);
        assert_eq!(verdict(&Holding::default(), &hook), "Leftover, swept");
        assert_eq!(verdict(&deployed(), &hook), "nothing");
        assert_eq!(verdict(&Holding::default().refusing("Secret"), &hook), "nothing");
        assert_eq!(
            verdict(&Holding::default(), &written_by("argocd-controller", "ServiceAccount/a/b", &WORDS)),
            "nothing"
        );
        let in_use = Context { live_instances: ["web".into()].into(), ..context() };
        assert_eq!(words(found_in(in_use, &Holding::default(), &hook)), "nothing");
    }

    #[test]
    fn a_job_that_runs_after_the_uninstall_is_left_over_only_when_it_has_ended() {
        let job = |status| {
            let cluster = Holding::default().with_body("Job.batch/a/b", &WORDS, json!({"status": status}));
            verdict(&cluster, &written_by("helm", "Job.batch/a/b", &WORDS))
        };
        assert_eq!(job(json!({"active": 1})), "nothing");
        assert_eq!(job(json!({"conditions": [{"type": "Complete", "status": "True"}]})), "Leftover, swept");
    }
}
