//! `tether tree`: where an object stands, and what deleting it would do. It shows as much as its user may read.

mod bodies;
mod census;
mod cleanups;
mod helm;
mod instance;
mod owners;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use instance::Missing;
use jiff::Timestamp;
pub use owners::{Evidence, Ownership};
use serde::Serialize;
use survey::{Preview, Survey, Surveyed};

use super::naming::Owner;
use crate::api::{Blocker, Mode, OwnerName, Phase, Reason, Record};
use crate::cluster::Failure;
use crate::collect::Collector;
use crate::helm_release::HelmRelease;
use crate::lifecycle::cleanup::Listing;
use crate::lifecycle::{Progress, State, Wait};
use crate::model::text::shell_word;
use crate::model::{Kinds, Object, Uid, names};
use crate::plan::{Plan, Rules};
use crate::preview::Scene;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OwnerState {
    Alive,
    Terminating,
    WaitingForFinalizer,
    Delayed,
    Paused,
    Released,
    Gone,
}

pub struct Tree {
    /// For a Helm release, its newest record.
    pub owner: OwnerName,
    pub uid: Uid,
    pub release: Option<HelmRelease>,
    pub owned_by: Vec<Ownership>,
    pub state: OwnerState,
    /// What that means, and what can be done about it.
    pub advice: String,
    /// When a delay ends.
    pub until: Option<Timestamp>,
    /// The owner's deadline.
    pub expires_at: Option<Timestamp>,
    /// Why it does not expire, unless a blocker says so.
    pub expiry_hold: Option<String>,
    /// The record's phase, or why there is none to show.
    pub summary: String,
    pub phase: Option<Phase>,
    pub policy: Option<String>,
    /// Its `stays` hold nothing that will go all the same.
    pub plan: Plan,
    pub preview: Preview,
    /// The objects of a TemplateInstance that it no longer has.
    pub missing: Vec<Missing>,
    pub blockers: Vec<Blocker>,
    /// The owner's Warning Events, for a user who may not read its record.
    pub events: Vec<String>,
    /// What could not be read everywhere.
    pub unreadable: Vec<String>,
    /// The namespaces in which some of that could be read.
    pub only_in: Vec<String>,
}

impl Tree {
    /// `unread` are those of kube-tether's own kinds that the user may not read.
    pub async fn of(collector: &Collector, owner: &Owner, unread: Vec<String>, namespace: &str) -> Self {
        let object = &owner.object;
        let is_blind = !unread.is_empty();
        let created = instance::created_by(collector, object).await;
        let mut namespaces: BTreeSet<&str> = created.iter().map(|created| created.address()[2]).collect();
        namespaces.insert(if object.kind.namespaced { &object.namespace } else { namespace });
        let scene = Scene { deleted: vec![object.clone()], ..Scene::default() };
        let mut survey = Survey::begin(collector, scene, Some(owner), namespaces).await;
        let missing = survey.find_created(owner, &created).await;
        let surveyed = survey.finish().await;

        let mut tree = Self::new(OwnerName::of(object), object.uid.clone(), owner.record.as_ref(), surveyed);
        (tree.state, tree.advice, tree.until) = advise(collector, owner, is_blind);
        if tree.state == OwnerState::Alive && tree.advice.is_empty() {
            tree.advice = tree.advice_without_a_cleanup().into();
        }
        tree.summary = summary(owner, is_blind);
        tree.policy = owner.policy.as_ref().map(|policy| policy.name.clone());
        tree.owned_by = owners::owners_of(collector, object).await;
        tree.missing = missing;
        if is_blind && owner.record.is_none() {
            tree.events = collector.cluster.warnings(&object.uid, &object.namespace).await.unwrap_or_default();
        }
        tree.add_unread(unread);
        tree
    }

    /// For `helm uninstall`.
    pub async fn of_release(
        collector: &Collector,
        name: &str,
        unread: Vec<String>,
        namespace: &str,
    ) -> anyhow::Result<Self> {
        let helm::Uninstall { newest_record, release, scene } = helm::uninstall_of(collector, name, namespace).await?;
        let namespaces = release.declared().map(|(name, _)| &*name.namespace).chain([namespace]).collect();
        let surveyed = Survey::begin(collector, scene, None, namespaces).await.finish().await;
        let mut tree = Self::new(OwnerName::of(&newest_record), newest_record.uid.clone(), None, surveyed);
        tree.summary = format!("revision {}, {}", release.revision, release.status);
        tree.advice = format!("This is what `helm uninstall {name} -n {}` would do.", shell_word(namespace));
        tree.release = Some(release);
        tree.add_unread(unread);
        Ok(tree)
    }

    /// For an owner that is gone. `namesakes` are the records of its name.
    pub async fn of_record(
        collector: &Collector,
        record: &Record,
        namesakes: &[&Record],
        grace: Duration,
    ) -> Result<Self, Failure> {
        let policies = collector.policies();
        let protection = collector.protection();
        let rules = Rules::for_orphans(record, namesakes, (grace, collector.cluster.now()), &policies, &protection);
        let listing = Listing { kinds: Kinds::all(), needed: Vec::new(), is_routine: false };
        let round = collector.round_for(&rules, listing).await?;
        let plan = collector.plan(&rules, &round.objects).await;
        let surveyed = Surveyed {
            preview: Preview::default(),
            blockers: in_use(collector, &rules, &plan).await,
            plan,
            unreadable: collector.unverified(&Kinds::all(), &round),
            only_in: Vec::new(),
        };
        let mut tree = Self::new(record.owner.clone(), rules.owner.clone(), Some(record), surveyed);
        let phase = record.status.phase;
        tree.state = OwnerState::Gone;
        tree.policy = Some(record.status.policy.clone());
        tree.summary = if phase.is_final() {
            format!("gone; its record says {phase:?}")
        } else {
            format!("gone without a cleanup; its record says {phase:?}")
        };
        tree.advice = if tree.plan.waves.is_empty() {
            "`tether history` shows what went with it.".into()
        } else {
            "It has left dependents. `tether audit` says what will become of them.".into()
        };
        Ok(tree)
    }

    fn new(owner: OwnerName, uid: Uid, record: Option<&Record>, surveyed: Surveyed) -> Self {
        let Surveyed { preview, mut plan, mut blockers, unreadable, only_in } = surveyed;
        plan.stays.retain(|(object, _)| !preview.going.has(object));
        blockers.extend(record.into_iter().flat_map(|record| Progress::of(&record.status).blockers));
        blockers.sort();
        blockers.dedup_by(|a, b| a.is_same(b));
        let hold = record.and_then(|record| record.status.expiry_hold());
        Self {
            owner,
            uid,
            release: None,
            owned_by: Vec::new(),
            state: OwnerState::Alive,
            advice: String::new(),
            until: None,
            expires_at: record.and_then(|record| record.status.expires_at),
            expiry_hold: hold.filter(|hold| !hold.blocked).map(|hold| hold.message.clone()),
            summary: String::new(),
            phase: record.map(|record| record.status.phase),
            policy: None,
            plan,
            preview,
            missing: Vec::new(),
            blockers,
            events: Vec::new(),
            unreadable,
            only_in,
        }
    }

    fn add_unread(&mut self, unread: Vec<String>) {
        self.unreadable.extend(unread);
        self.unreadable.sort();
        self.unreadable.dedup();
    }

    fn advice_without_a_cleanup(&self) -> &'static str {
        let goes_alone = self.preview.going.iter().count() == 1;
        match (goes_alone, self.plan.waves.is_empty()) {
            (true, true) if self.unreadable.is_empty() => "Deleting it deletes nothing else.",
            (true, _) => "Deleting it deletes none of the objects below.",
            (false, _) => "Deleting it deletes what goes below.",
        }
    }
}

fn summary(owner: &Owner, is_blind: bool) -> String {
    match (&owner.policy, &owner.record) {
        (_, Some(record)) if record.is_released_by_a_person() => "Released".into(),
        _ if is_blind => "its policy and its record may be out of this user's sight".into(),
        (None, _) => "no policy selects it".into(),
        (Some(policy), _) if policy.mode == Mode::Report => {
            format!("the policy {} only reports, so deleting it collects nothing", policy.name)
        }
        (Some(policy), Some(record)) if record.status.waiting.is_some() => {
            format!("waiting, under the policy {}", policy.name)
        }
        (Some(policy), Some(record)) => format!("{:?}, under the policy {}", record.status.phase, policy.name),
        (Some(_), None) => "it has no record yet; `tether doctor` shows whether the collector is running".into(),
    }
}

/// The dependents that would have to wait. What this user cannot list says nothing of what the collector can.
async fn in_use(collector: &Collector, rules: &Rules, plan: &Plan) -> Vec<Blocker> {
    let rules = Arc::new(rules.clone());
    let namespaces: Vec<Arc<Object>> = plan.dependents().filter(|object| object.kind.is_namespace()).cloned().collect();
    let look = async |object| collector.check_contents(&rules, object, &namespaces, None).await;
    let looks: Vec<_> = futures::stream::iter(plan.dependents()).map(look).buffer_unordered(64).collect().await;
    let mut blockers: Vec<Blocker> = plan.losses.iter().map(|loss| loss.blocker()).collect();
    blockers.extend(looks.into_iter().filter_map(Result::err).map(|obstacle| obstacle.blocker));
    blockers.retain(|blocker| blocker.reason == Reason::InUse);
    blockers
}

/// The advice is empty for a live object that no cleanup will follow.
fn advise(collector: &Collector, owner: &Owner, is_blind: bool) -> (OwnerState, String, Option<Timestamp>) {
    let object = &owner.object;
    let safeguards = collector.safeguards();
    let arguments = object.arguments();
    let is_held = object.has_finalizer(names::FINALIZER);
    let policy = owner.policy.as_ref().filter(|policy| policy.mode == Mode::Enforce);
    let say = |state, advice: String| (state, advice, None);
    if owner.record.as_ref().is_some_and(Record::is_released_by_a_person) {
        return say(
            OwnerState::Released,
            format!("Deleting it collects nothing, until `tether adopt {arguments} OBJECT`."),
        );
    }
    if !object.is_terminating() {
        let advice = match (policy, &safeguards.pause) {
            (None, _) if is_blind && is_held => "Deleting it deletes its dependents.".into(),
            (None, _) => String::new(),
            (Some(_), Some(pause)) => {
                format!("Deleting it deletes the dependents below, but for now all deletes are {pause}.")
            }
            (Some(policy), None) if policy.delay.is_zero() => "Deleting it deletes the dependents below.".into(),
            (Some(policy), None) => {
                format!("Deleting it deletes the dependents below after {}.", humantime::format_duration(policy.delay))
            }
        };
        return say(OwnerState::Alive, advice);
    }
    let others: Vec<&str> =
        object.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER).collect();
    let Some(policy) = policy.filter(|policy| policy.has_finalizer_on(object)) else {
        return match (is_held, &others[..]) {
            (true, _) if is_blind => {
                say(OwnerState::Terminating, "kube-tether holds it until its dependents are gone.".into())
            }
            (true, _) => say(
                OwnerState::Terminating,
                format!("No policy enforces its cleanup; `tether release {arguments}` frees it."),
            ),
            (false, []) => say(OwnerState::Terminating, "kube-tether does not hold it.".into()),
            (false, _) => say(
                OwnerState::WaitingForFinalizer,
                format!("kube-tether does not hold it. Check the controllers behind {}.", others.join(", ")),
            ),
        };
    };
    let Some(wait) = Wait::of(object, policy, safeguards.pause.as_ref(), collector.cluster.now()) else {
        let advice = match owner.record.as_ref().map(|record| record.status.phase) {
            Some(Phase::Collecting) => "Its dependents are being deleted.",
            Some(Phase::Blocked) => "Its cleanup is blocked, and goes on by itself once the cause below is gone.",
            _ => "Its cleanup should be running. If this stays so, `tether doctor` shows whether the collector is.",
        };
        return say(OwnerState::Terminating, advice.into());
    };
    let advice = match wait.state(object, policy) {
        State::Waiting(Some(blocker), _) => blocker.message,
        State::Waiting(_, Some(waiting)) => waiting.message,
        _ => String::new(),
    };
    match wait {
        Wait::Pause(_) => say(OwnerState::Paused, advice),
        Wait::Delay(until) => (OwnerState::Delayed, advice, Some(until)),
        Wait::Finalizers(_) => say(OwnerState::WaitingForFinalizer, advice),
        Wait::Guard => say(OwnerState::Terminating, advice),
    }
}
