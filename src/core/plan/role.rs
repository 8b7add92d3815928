//! What an object is to one owner. [`Judge::role`] is the one answer to "is this a dependent?".

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use super::attachments::Neighbours;
use super::copies::copy_reason_under;
use super::rules::Tie;
use super::{Lateness, Rules};
use crate::api::Phase;
use crate::facts::Proof;
use crate::facts::{Container, Doubt, Facts, Filter, Found, Key, List, Standing};
use crate::model::{Object, OwnerKey, OwnerLink, Uid, names, whole_second};
use crate::other_tools::argo::TrackingLabels;
use crate::other_tools::{self, Distrust, Owner, ToolMark};

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// It does not name the owner, whatever the server made of the selector.
    Unrelated,
    Copy(&'static str),
    Protected,
    Kept(String),
    /// It would stay, but Kubernetes deletes it with something else.
    GoesAlong(&'static str),
    /// It names the owner in another tool's mark, which permits no delete.
    Distrusted(Distrust),
    /// It is left for a person's sweep, for this reason.
    Left(String),
    /// It came from a restore, or too late, to be taken for this owner's.
    Late(Late),
    /// What it is attached to goes after the owner, or with something else. It keeps the label, for the sweep.
    Deferred,
    /// It would be a dependent, but its kind is not among the policy's `kinds`.
    Unlisted,
    /// It names by name an owner that is gone, and no record proves that it was that owner's.
    Unproven,
    Undecided(Doubt),
    Dependent,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Late {
    #[error("it was created after its owner's end")]
    AfterTheEnd,
    #[error("a person created it after its owner's cleanup")]
    PutBack,
    #[error("it came back from a sweep's backup, and has not been adopted")]
    FromABackup,
    #[error("it is not in the backup")]
    Unsaved,
    #[error("Velero restored it, and it has not been adopted")]
    Restored,
    #[error("Velero restored what is in it, and it has not been adopted")]
    HoldsRestored,
}

impl Role {
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::Kept(_) | Self::Protected)
    }

    /// Whether the role may rest on nothing but a parent or a claim, which can go later.
    pub fn may_be_swept_later(&self) -> bool {
        matches!(self, Self::Copy(_) | Self::Deferred | Self::Kept(_))
    }

    /// Whether the cleanup must be able to read such an object's kind.
    pub fn is_worth_waiting_for(&self) -> bool {
        matches!(self, Self::Dependent | Self::Undecided(_)) || self.is_kept()
    }

    /// Why the object is not deleted.
    pub fn explanation(&self) -> String {
        match self {
            Self::Copy(why) => format!("copy: {why}"),
            Self::Protected => "protected: kube-tether never deletes it".into(),
            Self::Kept(why) => format!("kept: {why}"),
            Self::GoesAlong(why) => format!("goes all the same: {why}"),
            Self::Distrusted(why @ Distrust::WrittenByAnother { .. }) => format!("copy: {why}"),
            Self::Distrusted(why) => format!("left: {why}"),
            Self::Left(why) => format!("left: {why}"),
            Self::Late(why) => format!("late: {why}"),
            Self::Deferred => "deferred: the sweep takes it once its claim or its parent has gone".into(),
            Self::Unlisted => "unlisted: its kind is not in the policy's spec.kinds".into(),
            Self::Unproven => "unproven: no record shows that its owner went without a cleanup".into(),
            Self::Undecided(Doubt::Unreadable(why)) => format!("undecided: {why}"),
            Self::Undecided(Doubt::Unasked) => "undecided: it has not been looked into".into(),
            Self::Unrelated | Self::Dependent => String::new(),
        }
    }
}

/// Applies one owner's rules to objects, given some facts and the other objects that name the owner.
pub struct Judge<'a> {
    pub(super) rules: &'a Rules,
    pub(super) facts: &'a Facts,
    objects: &'a [Arc<Object>],
    neighbours: OnceCell<Neighbours<'a>>,
    tracking: OnceCell<Result<TrackingLabels, Doubt>>,
    /// Why each container that has been looked at is left.
    pub(super) left_containers: RefCell<HashMap<Uid, Result<Option<String>, Doubt>>>,
}

impl<'a> Judge<'a> {
    pub fn new(rules: &'a Rules, facts: &'a Facts, objects: &'a [Arc<Object>]) -> Self {
        Self {
            rules,
            facts,
            objects,
            neighbours: OnceCell::new(),
            tracking: OnceCell::new(),
            left_containers: RefCell::default(),
        }
    }

    /// Most owners have nothing that needs these.
    pub(super) fn neighbours(&self) -> &Neighbours<'a> {
        self.neighbours.get_or_init(|| Neighbours::of(self.objects))
    }

    pub fn role(&self, object: &Object) -> Role {
        self.decide(object).unwrap_or_else(Role::Undecided)
    }

    pub(super) fn decide(&self, object: &Object) -> Result<Role, Doubt> {
        let role = self.own_role(object);
        if role != Ok(Role::Unrelated) && self.is_view(object) {
            return Ok(Role::Copy("it is a view of another object"));
        }
        let role = role?;
        match role {
            Role::Dependent | Role::Unlisted | Role::Unproven => {
                if let Some(attached) = self.attachment(object)? {
                    return Ok(attached);
                }
                let why_left = if role == Role::Dependent { self.why_left(object)? } else { None };
                Ok(why_left.map_or(role, Role::Left))
            }
            Role::Kept(_) | Role::Distrusted(_) => Ok(self.why_it_goes_along(object)?.map_or(role, Role::GoesAlong)),
            _ => Ok(role),
        }
    }

    /// The role that `object` has without regard to what it is attached to.
    pub(super) fn own_role(&self, object: &Object) -> Result<Role, Doubt> {
        self.role_inside(object, None)
    }

    /// The first row that fits wins. If `namespace` is about to go, then neither that nor another
    /// tool's owner is a reason to keep what is in it: they would be none for an unrelated object there.
    pub(super) fn role_inside(&self, object: &Object, namespace: Option<&Object>) -> Result<Role, Doubt> {
        let rules = self.rules;
        let Some(tie) = rules.tie(object) else { return Ok(Role::Unrelated) };

        let is_reviewed = matches!(tie, Tie::Reviewed(..));
        if let Some(why) = rules.copy_reason(object) {
            return Ok(Role::Copy(why));
        }
        if rules.protection.covers(object) {
            return Ok(Role::Protected);
        }
        if let Some(why) = self.why_kept(object, tie) {
            return Ok(Role::Kept(why));
        }
        if let Some(why) = self.why_late(object, tie)? {
            return Ok(Role::Late(why));
        }
        if let Some(why) = self.other_live_owner(object, namespace)? {
            return Ok(Role::Kept(why));
        }
        // A doubt about this matters only to what no later row spares.
        let of_another_tool =
            if namespace.is_none() || is_reviewed { self.other_tools_owner(object, tie) } else { Ok(None) };
        if let Ok(Some(why)) = of_another_tool {
            return Ok(Role::Kept(why));
        }
        if let Tie::Name(link) = tie
            && object.stamp_is_own() != Some(true)
            && let Some(distrust) = other_tools::distrust_of_link(object, link)
        {
            return Ok(Role::Distrusted(distrust));
        }
        if namespace.is_none()
            && let Some(why) = self.why_it_was_left(object)
        {
            return Ok(Role::Left(why));
        }
        let is_named = rules.lateness == Lateness::Never;
        if let (Tie::Name(link), Some(evidence)) = (tie, &rules.name_evidence)
            && !evidence.proves(link, object, is_named)
        {
            return Ok(Role::Unproven);
        }
        let is_covered = rules.link_of(object).is_none_or(|link| rules.covers(link, object));
        if is_covered { of_another_tool.map(|_| Role::Dependent) } else { Ok(Role::Unlisted) }
    }

    fn why_kept(&self, object: &Object, tie: Tie) -> Option<String> {
        let rules = self.rules;
        match (tie, object.marks.keep) {
            (_, Some(mark)) => Some(format!("it is marked {mark}")),
            _ if rules.keep_dependents => Some(format!("the owner is marked {}", names::KEEP_DEPENDENTS)),
            (Tie::Uid(_), _) if rules.was_kept_before(object) => Some("the owner's cleanup kept it".into()),
            (Tie::Name(_), _) if rules.releases.iter().any(|release| release.covers(object)) => {
                Some("it was released; `tether adopt` makes it a dependent again".into())
            }
            (Tie::Uid(_), _)
                if rules.later_releases.iter().any(|release| release.covers(object))
                    && rules.is_named_by_name(object) =>
            {
                Some("a later owner of that name released it".into())
            }
            (Tie::Reviewed(reviewed, review), _)
                if review.is_exact && !object.is_terminating() && !rules.is_unchanged(reviewed, object) =>
            {
                Some("it has changed since it was reviewed".into())
            }
            _ => None,
        }
    }

    fn why_late(&self, object: &Object, tie: Tie) -> Result<Option<Late>, Doubt> {
        let rules = self.rules;
        let came_late = match (tie, rules.lateness) {
            (Tie::Name(_), _) => rules.came_after_the_owner(object),
            (_, Lateness::Sweep(Some(newest))) => object.created > newest,
            _ => false,
        };
        if came_late {
            return Ok(Some(Late::AfterTheEnd));
        }
        if matches!(tie, Tie::Name(_)) && object.restored_by_sweep().is_some() && !object.marks.adopted {
            return Ok(Some(Late::FromABackup));
        }
        if self.was_put_back(object) {
            return Ok(Some(Late::PutBack));
        }
        if rules.saved.as_ref().is_some_and(|saved| !saved.contains(&object.uid)) {
            return Ok(Some(Late::Unsaved));
        }
        if !self.minds_restores(object) {
            return Ok(None);
        }
        if object.restore().map_or(Ok(false), |restore| self.is_foreign(restore, object))? {
            return Ok(Some(Late::Restored));
        }
        // Velero labels what is in a Namespace, and never the Namespace.
        let contents = Container::of(object).map(|container| self.facts.restores(container)).transpose()?;
        for restore in contents.into_iter().flatten() {
            if self.is_foreign(restore, object)? {
                return Ok(Some(Late::HoldsRestored));
            }
        }
        Ok(None)
    }

    /// Whether a person created `object` after the owner's end, most likely to undo its delete. What an operator creates
    /// then is a straggler, and is swept.
    fn was_put_back(&self, object: &Object) -> bool {
        let rules = self.rules;
        let (Some(status), Lateness::Sweep(_)) = (&rules.ended, rules.lateness) else { return false };
        let (Some(link), Some(end)) = (rules.link_of(object), status.ended_at) else { return false };
        // Creation times have whole seconds. What was there before the end of a cleanup has gone in it.
        let was_verified = status.phase == Phase::Collected && !status.has_missed(link, &object.kind.id);
        let is_newer = object.created > end || (was_verified && object.created == whole_second(end));
        is_newer && object.writers.of_key(link.key()).any(|writer| writer.is_kubectl() || writer.wrote_last_applied())
    }

    /// Whether a restore could have put the owner's label or name on `object`, with nothing to vouch for it.
    pub(super) fn minds_restores(&self, object: &Object) -> bool {
        match (self.rules.tie(object), self.rules.lateness) {
            (Some(Tie::Name(_)), _) => true,
            (Some(Tie::Uid(_)), Lateness::Cleanup) => !object.marks.adopted && object.marks.stamp.is_none(),
            (Some(Tie::Uid(_)), Lateness::Sweep(_)) => !object.marks.adopted,
            _ => false,
        }
    }

    /// Whether what came from `restore` may be the clone of something that `object`'s owner has. It is none if the owner
    /// came from the same restore.
    pub(super) fn is_foreign(&self, restore: &str, object: &Object) -> Result<bool, Doubt> {
        let rules = self.rules;
        let is_by_name = matches!(rules.tie(object), Some(Tie::Name(_)));
        if rules.restores.iter().any(|own| own == restore) {
            return Ok(!is_by_name && rules.lateness != Lateness::Cleanup);
        }
        match rules.owner_name.as_ref().filter(|owner| owner.id().is("", "Namespace")).zip(rules.owner_created) {
            Some((owner, created)) if is_by_name => {
                Ok(!self.facts.restores(Container::as_founded(&owner.name, created))?.contains(restore))
            }
            _ => Ok(true),
        }
    }

    /// Says so if a live owner other than this one has `object`. Nothing holds up its own owner, so the `going` object is
    /// none, unless it keeps its dependents.
    pub(super) fn other_live_owner(&self, object: &Object, going: Option<&Object>) -> Result<Option<String>, Doubt> {
        let going = going.filter(|going| !going.keeps_dependents());
        let is_going = |owner: &str| going.is_some_and(|going| *going.uid == *owner || going.reference() == owner);
        let mut doubt = None;
        for (link, owner) in self.rules.other_owners(object).filter(|(_, owner)| !is_going(owner)) {
            // A name does not tell whether the object's controller is that very owner.
            let uid = if link.uid_label().is_some() { &owner } else { self.controller_named(object, &owner) };
            match self.facts.standing(link, &owner) {
                Ok(Standing::Live(matching)) if copy_reason_under(object, uid, matching, link).is_none() => {
                    return Ok(Some(format!("{link} gives it the live owner {owner}")));
                }
                Ok(_) => {}
                Err(unasked @ Doubt::Unasked) => doubt = Some(unasked),
                Err(Doubt::Unreadable(why)) => {
                    doubt.get_or_insert(Doubt::Unreadable(format!("{link} names {owner}, and {why}")));
                }
            }
        }
        doubt.map_or(Ok(None), Err)
    }

    /// The UID of `object`'s controller if that has the name in the REF `owner`, and else nothing.
    fn controller_named<'o>(&self, object: &'o Object, owner: &str) -> &'o str {
        let is_it = |to: &&crate::model::OwnerRef| owner.rsplit('/').next() == Some(&to.name);
        object.owner_refs.iter().filter(|to| to.controller == Some(true)).find(is_it).map_or("", |to| &to.uid)
    }

    /// Says so if another tool's owner, which is not proven gone, has `object`. Only a UID outweighs that. For what a
    /// person has reviewed, the rule of its finding says so.
    fn other_tools_owner(&self, object: &Object, tie: Tie) -> Result<Option<String>, Doubt> {
        match tie {
            Tie::Name(_) => self.first_not_gone(self.marks_of_others(object)?.iter()),
            Tie::Reviewed(_, review) if !object.is_terminating() => review.objection(object, self.facts),
            Tie::Uid(_) | Tie::Reviewed(..) => Ok(None),
        }
    }

    /// The other tools' marks on `object`, but for those that stand for this owner: they are what names it, it has
    /// them too, or it is their owner.
    pub(super) fn marks_of_others(&self, object: &Object) -> Result<Vec<ToolMark>, Doubt> {
        let rules = self.rules;
        let names_this_owner = |key: &str| {
            let by = |(link, owner): &(OwnerLink, OwnerKey)| {
                link.reads(key) && link.owner_of(object).is_some_and(|named| *named == **owner)
            };
            rules.links.iter().any(by)
        };
        let mut marks = other_tools::possible_marks(object);
        marks.retain(|mark| !mark.keys().iter().any(|key| names_this_owner(key)) && !rules.marks.contains(mark));
        let tracking = self.tracking.get_or_init(|| self.facts.settled(TrackingLabels::ask));
        for (key, mark) in tracking.as_ref().map_err(Doubt::clone)?.on(object) {
            if !names_this_owner(key) && rules.owner_labels.get(key) != object.labels.get(key) {
                marks.push(mark);
            }
        }
        let mut of_others = Vec::new();
        for mark in marks {
            if !self.is_the_only_one_named_by(&mark)? {
                of_others.push(mark);
            }
        }
        Ok(of_others)
    }

    /// Whether this owner, and nothing else that exists, is what `mark` names. A mark may leave the namespace out.
    fn is_the_only_one_named_by(&self, mark: &ToolMark) -> Result<bool, Doubt> {
        let Owner { kind, namespace, name, .. } = &mark.owner;
        if !self.rules.owner_name.as_ref().is_some_and(|own| own.id() == *kind && own.name == *name) {
            return Ok(false);
        }
        let namesakes = self.facts.find_settled(List::new(kind.clone(), Filter::All, Key::Name), name)?;
        let is_this_owner = |found: &Found| found.object.uid == self.rules.owner;
        let another = namesakes.proof(namespace, |found| !is_this_owner(found));
        Ok(another == Proof::Gone && namesakes.within(namespace).any(is_this_owner))
    }

    pub(super) fn first_not_gone<'m>(
        &self,
        marks: impl Iterator<Item = &'m ToolMark>,
    ) -> Result<Option<String>, Doubt> {
        for mark in marks {
            match self.facts.final_proof(|facts| mark.prove(facts))? {
                Proof::Alive => return Ok(Some(format!("it belongs to the {mark}"))),
                Proof::Unverified(why) if mark.is_decisive => {
                    return Ok(Some(format!("it may belong to the {mark}: {why}")));
                }
                Proof::Unverified(_) | Proof::Gone => {}
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use crate::api::Match;
    use crate::other_tools::fixtures::Holding;
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;
    use crate::facts::{Answer, Question};

    fn restored_in(namespace: &'static str) -> impl Fn(&Question) -> Answer {
        move |question| match question {
            Question::Restores(Container::Namespace(name) | Container::NamespaceAsOf(name, _))
                if **name == *namespace =>
            {
                Answer::Restores(["r1".to_owned()].into())
            }
            question => nothing(question),
        }
    }

    #[test]
    fn what_was_restored_is_late_until_something_vouches_for_it() {
        let labels = [(names::OWNER_LABEL, OWNER), (names::VELERO_RESTORE, "r1")];
        let secret = object("Secret", "a", &labels, &[]);
        let namespace = dependent("Namespace", "a", &[]);
        for restored in [secret, namespace] {
            let mut adopted = restored.clone();
            adopted.marks.adopted = true;
            let fates = |lateness| {
                let of = |o: Object| {
                    fate(&plan(&Rules { lateness, ..rules() }, std::slice::from_ref(&o), &[], restored_in("a")), &o)
                };
                [restored.clone(), stamped(restored.clone()), adopted.clone()].map(of)
            };
            assert_eq!(fates(Lateness::Cleanup), ["late", "dependent", "dependent"]);
            assert_eq!(fates(Lateness::Sweep(None)), ["late", "late", "dependent"]);
            assert_eq!(fates(Lateness::Never), ["dependent"; 3]);
        }
    }

    #[test]
    fn only_the_roles_that_a_cleanup_kept_are_spared_after_it() {
        let roles = [dependent("Role", "kept", &[]), dependent("Role", "missed", &[])];
        let fates = |more: (&str, serde_json::Value)| {
            let status = json!({"phase": "Collected", "endedAt": at(9), "kept": 1, more.0: more.1});
            let record = record(&Object { uid: OWNER.into(), ..object("Widget", "a", &[], &[]) }, 0, status);
            let timing = (std::time::Duration::ZERO, at(99));
            let plan =
                plan(&Rules::for_orphans(&record, &[], timing, &policies(&[]), &protection()), &roles, &[], nothing);
            roles.each_ref().map(|role| fate(&plan, role))
        };
        assert_eq!(fates(("history", json!({"kept": [roles[0].reference()]}))), ["kept", "dependent"]);
        assert_eq!(fates(("kinds", json!([crate::api::SeenKind::of(&roles[0].kind)]))), ["kept"; 2]);
        assert_eq!(fates(("kinds", json!([]))), ["dependent"; 2]);
    }

    #[test]
    fn what_is_copied_into_an_old_namespace_does_not_make_it_a_restored_one() {
        let content = |second| Object { created: at(second), ..object("Secret", "a", &[], &[]) };
        let counts = |container: Container| [100, 9000].map(|second| container.counts(&content(second)));
        assert_eq!(counts(Container::as_founded("ns", at(50))), [true, false]);
        assert_eq!(counts(Container::Namespace("ns".into())), [true, true]);
    }

    #[test]
    fn a_namespace_is_not_held_by_what_names_it_too() {
        let by_name = json!({"owner": {"kind": "Namespace"}, "byName": [{"name": {"label": "home"}}]});
        let rules = Rules::for_uid(OWNER, names::OWNER_LABEL, &policies(&[by_name]), &protection());
        let namespace = dependent("Namespace", "ns", &[]);
        let facts = Facts::default();
        let holds = |home| {
            let content = object("Secret", "a", &[(names::OWNER_LABEL, OWNER), ("home", home)], &[]);
            Judge::new(&rules, &facts, &[]).why_in_use(&namespace, &content, false)
        };
        assert_eq!(holds("ns"), Ok(None));
        assert!(matches!(holds("other"), Err(Doubt::Unasked)));
    }

    #[test]
    fn a_replica_is_a_copy_unless_its_stamp_is_its_own() {
        let replica = dependent("Secret", "a", &[("replicator.v1.mittwald.de/replicated-at", "now")]);
        let of = |object: Object| fate(&plan(&rules(), std::slice::from_ref(&object), &[], nothing), &object);
        assert_eq!([of(replica.clone()), of(stamped(replica))], ["copy", "dependent"]);
    }

    #[test]
    fn by_name_an_object_stays_for_any_other_owner_and_for_another_restore() {
        let mapping = json!({"name": {"annotation": "meta.helm.sh/release-namespace"}, "selector": {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}}});
        let policies = policies(&[json!({"owner": {"kind": "Namespace"}, "byName": [mapping]})]);
        let flux = [("kustomize.toolkit.fluxcd.io/name", "apps"), ("kustomize.toolkit.fluxcd.io/namespace", "flux")];
        let of = |own: &[(&str, &str)], labels: &[(&str, &str)], answer: &dyn Fn(&Question) -> Answer| {
            let rules = Rules::for_owner(&object("Namespace", "pr-1", own, &[]), None, &[], &policies, &protection());
            let release = [("meta.helm.sh/release-namespace", "pr-1"), ("meta.helm.sh/release-name", "web")];
            let role = object("Role", "a", &[labels, &[("app.kubernetes.io/managed-by", "Helm")]].concat(), &release);
            assert!(!rules.lets_go_of(&role));
            fate(&plan(&rules, std::slice::from_ref(&role), &[], answer), &role)
        };
        let with_flux = |name: &str| {
            Holding::default().with(&format!("Kustomization.kustomize.toolkit.fluxcd.io/flux/{name}"), &[])
        };
        let all_live = |question: &Question| match question {
            Question::Owner(..) => Answer::Standing(Standing::Live(Match::Label)),
            _ => with_flux("apps").with("Application.argoproj.io/argocd/web", &[]).answer(question),
        };
        let flux_is_gone = |question: &Question| with_flux("other").answer(question);
        assert_eq!(of(&[], &[], &all_live), "dependent");
        assert_eq!(of(&[], &[(names::OWNER_LABEL, "other")], &all_live), "kept");
        assert_eq!(
            [of(&[], &flux, &all_live), of(&flux, &flux, &all_live), of(&[], &flux, &flux_is_gone)],
            ["kept", "dependent", "dependent"]
        );
        assert_eq!(of(&[], &flux, &nothing), "kept");
        let rules = Rules::for_name(
            crate::api::OwnerName::of(&object("Namespace", "pr-1", &[], &[])),
            &super::super::fixtures::policies(&[
                json!({"owner": {"kind": "Namespace"}, "byName": [{"name": {"label": "tenant"}}]}),
            ]),
            &protection(),
        );
        let tracked = object("Secret", "a", &[("tenant", "pr-1"), ("argocd.argoproj.io/instance", "web")], &[]);
        assert_eq!(fate(&plan(&rules, std::slice::from_ref(&tracked), &[], all_live), &tracked), "kept");
        let from = |restore| of(&[], &[(names::VELERO_RESTORE, restore)], &restored_in("pr-1"));
        assert_eq!([from("r1"), from("r2")], ["dependent", "late"]);
    }

    #[test]
    fn what_was_reviewed_goes_only_as_it_was() {
        let reviewed = Arc::new(object("Secret", "a", &[], &[]));
        let review = crate::plan::Review::new(|_, _| Ok(None), true);
        let rules = Rules::for_reviewed(&[(reviewed.clone(), review)], &policies(&[]), &protection());
        let changed = Object { resource_version: "2".into(), ..(*reviewed).clone() };
        let of = |object: Object| fate(&plan(&rules, std::slice::from_ref(&object), &[], nothing), &object);
        assert_eq!(
            [(*reviewed).clone(), changed, object("Secret", "b", &[], &[])].map(of),
            ["dependent", "kept", "unrelated"]
        );
    }
}
