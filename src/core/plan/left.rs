//! What would be a dependent, and is left for a person instead. The owner finishes without it, and the record remembers it.
//!
//! | The object | It is left while |
//! |---|---|
//! | is known only by another tool's mark | something with a live owner of its own is in it, or refers to it |
//! | is a Namespace or a CRD | it holds what waits for the next owner of the name |
//! | is a claim without a stamp | a Pod that stays has it mounted |
//! | is a claim, a volume, a Namespace or a CRD | its owner goes with many others, because their CRD was deleted |

use std::collections::HashSet;
use std::sync::Arc;

use super::kept_data::is_data_or_container;
use super::rules::Tie;
use super::{Judge, Late, Lateness, Role};
use crate::facts::{Container, Doubt, Filter, Found, Key, List, Sighting};
use crate::graph::{self, Name};
use crate::model::{GroupKind, Object};
use crate::other_tools::{self, Distrust};

/// With fewer owners than this, the deletion of their CRD is taken to be meant.
pub const MANY_OWNERS: usize = 10;

/// The first reason that `check` gives for any of `items`. A doubt does not end the search, so that all questions are
/// asked together.
fn first_reason<T>(items: &[T], check: impl Fn(&T) -> Result<Option<String>, Doubt>) -> Result<Option<String>, Doubt> {
    let mut result = Ok(None);
    for item in items {
        match check(item) {
            Ok(None) => {}
            Ok(reason) => return Ok(reason),
            Err(doubt) => result = Err(doubt),
        }
    }
    result
}

impl Judge<'_> {
    /// Why `object`, which would otherwise be deleted, is left.
    pub(super) fn why_left(&self, object: &Object) -> Result<Option<String>, Doubt> {
        if !object.kind.is_container() {
            return self.find_why_left(object);
        }
        // Each claim and Pod in a Namespace asks this of it.
        if let Some(known) = self.left_containers.borrow().get(&object.uid) {
            return known.clone();
        }
        let why = self.find_why_left(object);
        self.left_containers.borrow_mut().insert(object.uid.clone(), why.clone());
        why
    }

    fn find_why_left(&self, object: &Object) -> Result<Option<String>, Doubt> {
        if object.is_terminating() || self.rules.is_in_the_owner(object) {
            return Ok(None);
        }
        if is_data_or_container(object)
            && let Some(why) = self.mass_deletion()?
        {
            return Ok(Some(why));
        }
        if object.kind.id.is("", "PersistentVolumeClaim")
            && object.marks.stamp.is_none()
            && let Some(why) = self.pod_that_stays(object)?
        {
            return Ok(Some(why));
        }
        if let Some(why) = self.content_that_stays(object)? {
            return Ok(Some(why));
        }
        if self.is_inferred(object) { self.live_user(object) } else { Ok(None) }
    }

    /// Says so if `object` is a container, and holds what waits for the next owner, or a live owner's that nobody has
    /// handed to kube-tether.
    fn content_that_stays(&self, object: &Object) -> Result<Option<String>, Doubt> {
        let Some(container) = Container::of(object) else { return Ok(None) };
        let is_inferred = self.is_inferred(object);
        if object.marks.delete_contents || !(is_inferred || self.rules.goes_by_name()) {
            return Ok(None);
        }
        first_reason(self.facts.contents(container)?, |content| {
            let why = match self.own_role(content)? {
                _ if content.is_terminating() => None,
                Role::Late(late @ (Late::AfterTheEnd | Late::FromABackup)) => Some(late.to_string()),
                _ if is_inferred => self.live_owner_of(content, object)?,
                _ => None,
            };
            Ok(why.map(|why| format!("it holds {} ({why})", content.reference())))
        })
    }

    /// Says so if the owner goes because its CRD does, and the CRD had many.
    pub(super) fn mass_deletion(&self) -> Result<Option<String>, Doubt> {
        let Some(crd) = &self.rules.owner_crd else { return Ok(None) };
        let owners = self.facts.owners_at_deletion(crd)?;
        if owners < MANY_OWNERS {
            return Ok(None);
        }
        Ok(Some(format!("the CRD {crd} was deleted with {owners} owners, which may be a mistake")))
    }

    /// Whether nobody has marked `object` for kube-tether, so that only another tool's mark says whose it is.
    pub(super) fn is_inferred(&self, object: &Object) -> bool {
        match self.rules.tie(object) {
            Some(Tie::Name(link)) => other_tools::is_read_from_a_mark(link) && object.stamp_is_own() != Some(true),
            Some(Tie::Reviewed(_, review)) => !review.is_exact,
            Some(Tie::Uid(_)) | None => false,
        }
    }

    /// The objects of `kind` that refer to `target`. Without the right to read them, a claim and what is at cluster scope
    /// are undecided, and so is a Secret in a person's sweep. Anything else is confined to its namespace, and can be made again.
    fn referrers(&self, kind: GroupKind, target: &Object) -> Result<Arc<[Found]>, Doubt> {
        if self.facts.lacks(&kind) {
            return Ok(Arc::default());
        }
        let key = Key::Reference { is_local: !graph::refers_across_namespaces(&kind) };
        let matches =
            self.facts.find_settled(List::new(kind, Filter::All, key).whole(), &Name::of(target).to_string())?;
        let is_a_swept_secret = target.kind.id.is("", "Secret") && self.rules.lateness == Lateness::Never;
        match matches.gap() {
            Some(gap) if !target.kind.namespaced || graph::holds_data(&target.kind.id) || is_a_swept_secret => {
                Err(Doubt::Unreadable(gap.why.clone()))
            }
            _ => Ok(matches.found),
        }
    }

    fn pod_that_stays(&self, claim: &Object) -> Result<Option<String>, Doubt> {
        first_reason(&self.referrers(GroupKind::new("", "Pod"), claim)?, |Found { object: pod, .. }| {
            Ok(if self.stays(pod)? { Some(format!("{} has it mounted", pod.reference())) } else { None })
        })
    }

    fn live_user(&self, object: &Object) -> Result<Option<String>, Doubt> {
        // An autoscaler serves its target, and a ReplicaSet or a Job adds nothing to its parent and its Pods.
        let is_worth_a_list = |kind: &GroupKind| {
            !matches!(&*kind.kind, "HorizontalPodAutoscaler" | "ReplicaSet" | "ReplicationController" | "Job")
        };
        let kinds: Vec<GroupKind> = graph::referrers(object).into_iter().filter(is_worth_a_list).collect();
        first_reason(&kinds, |kind| {
            first_reason(&self.referrers(kind.clone(), object)?, |Found { object: user, .. }| {
                Ok(self
                    .live_owner_of(user, object)?
                    .map(|owner| format!("{} refers to it ({owner})", user.reference())))
            })
        })
    }

    /// Says which live owner `user` has, by itself or through its parents. What goes with `used` or with this owner is none.
    pub(super) fn live_owner_of(&self, user: &Object, used: &Object) -> Result<Option<String>, Doubt> {
        let mut pending = vec![user];
        let mut seen = HashSet::from([&*user.uid, &*used.uid, &*self.rules.owner]);
        while let Some(object) = pending.pop() {
            if object.is_terminating() || self.rules.is_in_the_owner(object) {
                continue;
            }
            match self.own_role(object)? {
                Role::Dependent => continue,
                Role::Distrusted(taken @ Distrust::TakenOver { .. }) => return Ok(Some(taken.to_string())),
                _ => {}
            }
            if let Some(release) = other_tools::release_of_record(object) {
                if self.first_not_gone([&release].into_iter())?.is_some() {
                    return Ok(Some(format!("it is the record of the {release}")));
                }
                continue;
            }
            if let Some(why) = self.other_live_owner(object, Some(used))? {
                return Ok(Some(why));
            }
            // Controllers copy other tools' marks to their children.
            let marks = if object.controller().is_none() { self.marks_of_others(object)? } else { Vec::new() };
            if let Some(why) = self.first_not_gone(marks.iter())? {
                return Ok(Some(why));
            }
            // A parent in the Namespace is judged by itself. One outside, such as a bundle of certificates, serves all alike.
            if used.kind.is_namespace() {
                continue;
            }
            let has_a_mark = object.controller().is_none() && !other_tools::marks(object).is_empty();
            let names_no_owner = !has_a_mark && object.owner_refs.is_empty() && !self.rules.concern(object);
            if object.uid != user.uid && names_no_owner {
                return Ok(Some(format!("it is a child of {}", object.reference())));
            }
            for to in object.owner_refs.iter().filter(|to| seen.insert(&to.uid)) {
                if let Sighting::Present(parent) = self.facts.parent(object, to)? {
                    pending.push(parent);
                }
            }
        }
        Ok(None)
    }

    /// Why an earlier cleanup left `object`. That binds every sweep but the one for which a person names the owner.
    pub(super) fn why_it_was_left(&self, object: &Object) -> Option<String> {
        let status = self.rules.ended.as_ref()?;
        let history = status.history.as_ref()?;
        let is_newer = status.ended_at.is_some_and(|end| object.created > end);
        if self.rules.lateness == Lateness::Never || (history.left.is_empty() && !history.left_more) {
            return None;
        }
        let reference = object.reference();
        match history.left.iter().find(|left| left.object == reference) {
            Some(left) => Some(left.why.clone()),
            None if history.left_more && !is_newer => Some("the owner's cleanup may have left it".into()),
            None => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::Rules;
    use super::super::fixtures::*;
    use super::*;
    use crate::facts::{Answer, Facts, Question};
    use crate::model::{Kinds, names};
    use crate::other_tools::fixtures::Holding;

    fn of_release(kind: &str, name: &str, home: &str) -> Object {
        let release = [("meta.helm.sh/release-namespace", home), ("meta.helm.sh/release-name", "web")];
        object(kind, name, &[("app.kubernetes.io/managed-by", "Helm")], &release)
    }

    fn preview() -> Rules {
        let selector = json!({"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}});
        let mapping = json!({"name": {"annotation": "meta.helm.sh/release-namespace"}, "selector": selector});
        let policies = policies(&[json!({"owner": {"kind": "Namespace"}, "byName": [mapping]})]);
        Rules::for_owner(&object("Namespace", "pr-1", &[], &[]), None, &[], &policies, &protection())
    }

    #[test]
    fn what_only_a_tools_mark_names_is_left_while_a_live_owner_uses_it() {
        let record = object("Secret", "record", &[("owner", "helm"), ("name", "web"), ("version", "1")], &[]);
        let binds = json!({"roleRef": {"kind": "Role", "name": "reader"}});
        let beside = |role: Object, home: &str| {
            let binding = of_release("RoleBinding", "other", home);
            let cluster = [(&binding, binds.clone()), (&record, Value::Null)];
            fate(&plan_in(&preview(), std::slice::from_ref(&role), &cluster), &role)
        };
        let role = || of_release("Role", "reader", "pr-1");
        assert_eq!(beside(role(), "ns"), "left");
        assert_eq!([beside(role(), "gone"), beside(role(), "pr-1")], ["dependent", "dependent"]);
        assert_eq!(beside(stamped(role()), "ns"), "dependent");

        let made = of_release("Namespace", "ns", "pr-1");
        let holding =
            |cluster: &[(&Object, Value)]| fate(&plan_in(&preview(), std::slice::from_ref(&made), cluster), &made);
        assert_eq!([holding(&[(&record, Value::Null)]), holding(&[])], ["left", "dependent"]);
    }

    const TRACKED_BY: &str = "example.com/app";
    const SHOP: &str = "Application.argoproj.io/argocd/shop";

    fn argo_cd() -> Holding {
        let settings =
            json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": TRACKED_BY});
        Holding::default().with(SHOP, &[]).with_body("ConfigMap/argocd/argocd-cm", &[], json!({"data": settings}))
    }

    fn fate_in(cluster: &Holding, rules: &Rules, object: &Object) -> String {
        let answer = |question: &Question| match question {
            Question::Listed(..) | Question::Catalog => cluster.answer(question),
            _ => nothing(question),
        };
        fate(&plan(rules, std::slice::from_ref(object), &[], answer), object)
    }

    #[test]
    fn a_label_that_argo_cd_is_set_to_track_by_speaks_for_its_application() {
        let role = of_release("Role", "reader", "pr-1");
        let bound_for = |application: &str| {
            let binding = object("RoleBinding", "user", &[(TRACKED_BY, application)], &[]);
            argo_cd().with_object(&binding, &json!({"roleRef": {"kind": "Role", "name": "reader"}}))
        };
        assert_eq!(fate_in(&bound_for("shop"), &preview(), &role), "left");
        assert_eq!(fate_in(&bound_for("gone"), &preview(), &role), "dependent");
        assert_eq!(fate_in(&bound_for("gone").refusing("Application"), &preview(), &role), "left");

        let tracked = Object { labels: role.labels.iter().chain([(TRACKED_BY, "shop")]).collect(), ..role.clone() };
        assert_eq!(fate_in(&argo_cd(), &preview(), &tracked), "kept");
        assert!(!preview().is_unchanged(&role, &tracked));
        let of_that_application = Rules { owner_labels: [(TRACKED_BY, "shop")].into_iter().collect(), ..preview() };
        assert_eq!(fate_in(&bound_for("shop"), &of_that_application, &tracked), "dependent");
    }

    #[test]
    fn a_mark_that_can_only_name_the_owner_keeps_nothing_from_it() {
        let mapping = json!({"name": {"label": "team"}, "namespace": {"label": "home"}});
        let policies =
            policies(&[json!({"owner": {"group": "argoproj.io", "kind": "Application"}, "byName": [mapping]})]);
        let rules = Rules::for_owner(&other_tools::fixtures::object(SHOP, &[]), None, &[], &policies, &protection());
        let named = [("team", "shop"), ("home", "argocd")];
        let by_label = object("Secret", "a", &[named[0], named[1], (TRACKED_BY, "shop")], &[]);
        let by_id = object("Secret", "a", &named, &[("argocd.argoproj.io/tracking-id", "shop:/Secret:ns/a")]);
        for tracked in [by_label, by_id] {
            assert_eq!(fate_in(&argo_cd(), &rules, &tracked), "dependent");
            assert_eq!(fate_in(&argo_cd().with("Application.argoproj.io/other/shop", &[]), &rules, &tracked), "kept");
        }
    }

    #[test]
    fn what_a_later_row_spares_needs_no_word_about_other_tools() {
        let rules = Rules { kinds: Kinds::Only([GroupKind::new("", "Secret")].into()), ..preview() };
        let facts = Facts::default();
        let role = |kind| Judge::new(&rules, &facts, &[]).role(&of_release(kind, "a", "pr-1"));
        assert_eq!([role("Secret"), role("ConfigMap")], [Role::Undecided(Doubt::Unasked), Role::Unlisted]);
    }

    #[test]
    fn an_unstamped_claim_is_left_under_a_pod_that_stays() {
        let mounts = json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "files"}}]}});
        let workload = dependent("Deployment", "web", &[]);
        let under = |claim: Object, pod: Object| {
            fate(&plan_in(&rules(), &[claim.clone(), workload.clone()], &[(&pod, mounts.clone())]), &claim)
        };
        let claim = || dependent("PersistentVolumeClaim", "files", &[]);
        let pod = || object("Pod", "user", &[], &[]);
        assert_eq!(under(claim(), pod()), "left");
        assert_eq!(under(stamped(claim()), pod()), "dependent");
        assert_eq!(under(claim(), child_of(&[&workload], Some(true), pod())), "dependent");
    }

    #[test]
    fn data_is_left_when_many_owners_go_with_their_crd() {
        let rules = Rules { owner_crd: Some("widgets.example.com".into()), ..rules() };
        let among = |owners: usize, kind: &str| {
            let object = stamped(dependent(kind, "a", &[]));
            let answer = |question: &Question| match question {
                Question::OwnersAtDeletion(_) => Answer::Count(owners),
                _ => nothing(question),
            };
            fate(&plan(&rules, std::slice::from_ref(&object), &[], answer), &object)
        };
        assert_eq!([among(10, "PersistentVolumeClaim"), among(10, "Namespace")], ["left", "left"]);
        assert_eq!([among(9, "PersistentVolumeClaim"), among(10, "Secret")], ["dependent", "dependent"]);
    }

    #[test]
    fn only_a_person_who_names_the_owner_takes_what_was_left() {
        let owner = Object { uid: OWNER.into(), ..object("ConfigMap", "owner", &[], &[]) };
        let history = json!({"left": [{"object": "Secret/ns/a", "why": "in use"}]});
        let record = record(&owner, 0, json!({"phase": "Collected", "endedAt": at(10), "history": history}));
        let policies = policies(&[json!({"owner": {"kind": "ConfigMap"}})]);
        let swept = Rules::for_orphans(&record, &[&record], (Default::default(), at(20)), &policies, &protection());
        let named = Rules { lateness: Lateness::Never, ..swept.clone() };
        let of = |rules: &Rules, name: &str| {
            let object = object("Secret", name, &[(names::OWNER_LABEL, OWNER)], &[]);
            fate(&plan(rules, std::slice::from_ref(&object), &[], nothing), &object)
        };
        assert_eq!([of(&swept, "a"), of(&swept, "b"), of(&named, "a")], ["left", "dependent", "dependent"]);
    }
}
