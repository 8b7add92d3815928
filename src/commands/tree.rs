//! `tether tree`: where an owner stands, and what goes with it. It shows as much as its user may read.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde::Serialize;

use super::naming::Owner;
use crate::api::{Blocker, Mode, OwnerName, Phase, Reason, Record};
use crate::cluster::Failure;
use crate::collect::Collector;
use crate::lifecycle::cleanup::Listing;
use crate::lifecycle::{Progress, State, Wait};
use crate::model::{Kinds, Object, names};
use crate::plan::{Plan, Rules};
use crate::reader::{Query, Target};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Alive,
    Terminating,
    WaitingForFinalizer,
    Delayed,
    Paused,
    Released,
    Gone,
}

pub struct Tree {
    pub owner: OwnerName,
    pub rules: Rules,
    pub standing: Standing,
    /// What that means, and what can be done about it.
    pub advice: String,
    /// When a delay ends.
    pub until: Option<Timestamp>,
    /// The record's phase, or why there is none to show.
    pub summary: String,
    pub phase: Option<Phase>,
    pub policy: Option<String>,
    pub plan: Plan,
    pub blockers: Vec<Blocker>,
    /// The owner's Warning Events, for a user who may not read its record.
    pub events: Vec<String>,
    /// What could not be read everywhere.
    pub unreadable: Vec<String>,
    /// The one namespace in which some of that could be read.
    pub only_in: Option<String>,
}

impl Tree {
    /// `unread` are those of kube-tether's own kinds that the user may not read.
    pub async fn of(
        collector: &Collector,
        owner: &Owner,
        unread: Vec<String>,
        namespace: &str,
    ) -> Result<Self, Failure> {
        let object = &owner.object;
        let is_blind = !unread.is_empty();
        let (standing, advice, until) = advise(collector, owner, is_blind);
        let summary = match (&owner.policy, &owner.record) {
            (_, Some(record)) if record.is_released_by_a_person() => "Released".into(),
            _ if is_blind => "its policy and its record may be out of this user's sight".into(),
            (None, _) => "no policy selects it, so deleting it collects nothing".into(),
            (Some(policy), _) if policy.mode == Mode::Report => {
                format!("the policy {} only reports, so deleting it collects nothing", policy.name)
            }
            (Some(policy), Some(record)) if record.status.waiting.is_some() => {
                format!("waiting, under the policy {}", policy.name)
            }
            (Some(policy), Some(record)) => format!("{:?}, under the policy {}", record.status.phase, policy.name),
            (Some(_), None) => "it has no record yet; `tether doctor` shows whether the collector is running".into(),
        };
        let home = [&*object.namespace, if object.kind.is_namespace() { &object.name } else { namespace }];
        let home = home.into_iter().find(|home| !home.is_empty()).unwrap_or_default();
        let mut tree =
            Self::new(collector, OwnerName::of(object), owner.rules.clone(), owner.record.as_ref(), home).await?;
        if is_blind && owner.record.is_none() {
            tree.events = collector.cluster.warnings(&object.uid, &object.namespace).await.unwrap_or_default();
        }
        tree.unreadable.extend(unread);
        Ok(Self {
            standing,
            advice,
            until,
            summary,
            policy: owner.policy.as_ref().map(|policy| policy.name.clone()),
            ..tree
        })
    }

    /// For an owner that is gone. `namesakes` are the records of its name.
    pub async fn of_record(
        collector: &Collector,
        record: &Record,
        namesakes: &[&Record],
        grace: Duration,
    ) -> Result<Self, Failure> {
        let rules = Rules::for_orphans(
            record,
            namesakes,
            (grace, collector.cluster.now()),
            &collector.policies(),
            &collector.protection(),
        );
        let mut tree = Self::new(collector, record.owner.clone(), rules, Some(record), &record.owner.namespace).await?;
        if !tree.plan.waves.is_empty() {
            tree.advice = "It has left dependents. `tether audit` says what will become of them.".into();
        }
        Ok(tree)
    }

    async fn new(
        collector: &Collector,
        owner: OwnerName,
        rules: Rules,
        record: Option<&Record>,
        home: &str,
    ) -> Result<Self, Failure> {
        let mut round =
            collector.round_for(&rules, Listing { kinds: Kinds::all(), needed: Vec::new(), is_routine: false }).await?;
        let unreadable = collector.unverified(&Kinds::all(), &round);
        let forbidden =
            round.troubles.iter().filter(|t| t.kind.namespaced && matches!(t.failure, Failure::Forbidden(_)));
        let forbidden: std::collections::BTreeSet<_> = forbidden.map(|trouble| trouble.kind.id.clone()).collect();
        let mut only_in = None;
        if !forbidden.is_empty() && !home.is_empty() {
            let own = rules.clone();
            let wanted = Arc::new(move |object: &Object| own.concern(object));
            let selector = rules.links.first().filter(|_| !rules.goes_by_name()).map(|(link, _)| link.selector());
            let asked = forbidden.len();
            let target = Target::Within { namespace: home.into(), selector, wanted };
            let near = collector.round(Query::new(Kinds::Only(forbidden), vec![target])).await?;
            only_in = (near.troubles.len() < asked).then(|| home.to_owned());
            round.objects.extend(near.objects);
        }
        let plan = collector.plan(&rules, &round.objects).await;
        let mut blockers = in_use(collector, &rules, &plan).await;
        blockers.extend(record.into_iter().flat_map(|record| Progress::of(&record.status).blockers));
        blockers.sort();
        blockers.dedup_by(|a, b| a.is_same(b));
        let phase = record.map(|record| record.status.phase);
        Ok(Self {
            standing: Standing::Gone,
            advice: "`tether history` shows what went with it.".into(),
            until: None,
            summary: match phase.unwrap_or_default() {
                phase if phase.is_final() => format!("gone; its record says {phase:?}"),
                phase => format!("gone without a cleanup; its record says {phase:?}"),
            },
            policy: record.map(|record| record.status.policy.clone()),
            events: Vec::new(),
            owner,
            rules,
            phase,
            plan,
            blockers,
            unreadable,
            only_in,
        })
    }
}

/// The containers that would have to wait. What this user cannot list says nothing of what the collector can.
async fn in_use(collector: &Collector, rules: &Rules, plan: &Plan) -> Vec<Blocker> {
    let rules = Arc::new(rules.clone());
    let namespaces: Vec<Arc<Object>> = plan.dependents().filter(|object| object.kind.is_namespace()).cloned().collect();
    let look = async |object| collector.check_contents(&rules, object, &namespaces, None).await.err();
    let holds = futures::stream::iter(plan.dependents()).map(look).buffer_unordered(64).filter_map(async |hold| hold);
    holds.map(|hold| hold.blocker).filter(|blocker| std::future::ready(blocker.reason == Reason::InUse)).collect().await
}

fn advise(collector: &Collector, owner: &Owner, is_blind: bool) -> (Standing, String, Option<Timestamp>) {
    let object = &owner.object;
    let safeguards = collector.safeguards();
    let arguments = object.arguments();
    let is_held = object.has_finalizer(names::FINALIZER);
    let policy = owner.policy.as_ref().filter(|policy| policy.mode == Mode::Enforce);
    let say = |standing, advice: String| (standing, advice, None);
    if owner.record.as_ref().is_some_and(Record::is_released_by_a_person) {
        return say(
            Standing::Released,
            format!("Deleting it collects nothing, until `tether adopt {arguments} OBJECT`."),
        );
    }
    if !object.is_terminating() {
        let advice = match (policy, &safeguards.pause) {
            (None, _) if is_blind && is_held => "Deleting it deletes its dependents.".into(),
            (None, _) => "Deleting it deletes none of the objects below.".into(),
            (Some(_), Some(pause)) => {
                format!("Deleting it deletes the dependents below, but for now all deletes are {pause}.")
            }
            (Some(policy), None) if policy.delay.is_zero() => "Deleting it deletes the dependents below.".into(),
            (Some(policy), None) => {
                format!("Deleting it deletes the dependents below after {}.", humantime::format_duration(policy.delay))
            }
        };
        return say(Standing::Alive, advice);
    }
    let others: Vec<&str> =
        object.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER).collect();
    let Some(policy) = policy.filter(|policy| policy.has_finalizer_on(object)) else {
        return match (is_held, &others[..]) {
            (true, _) if is_blind => {
                say(Standing::Terminating, "kube-tether holds it until its dependents are gone.".into())
            }
            (true, _) => say(
                Standing::Terminating,
                format!("No policy enforces its cleanup; `tether release {arguments}` frees it."),
            ),
            (false, []) => say(Standing::Terminating, "kube-tether does not hold it.".into()),
            (false, _) => say(
                Standing::WaitingForFinalizer,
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
        return say(Standing::Terminating, advice.into());
    };
    let advice = match wait.state(object, policy) {
        State::Waiting(Some(blocker), _) => blocker.message,
        State::Waiting(_, Some(waiting)) => waiting.message,
        _ => String::new(),
    };
    match wait {
        Wait::Pause(_) => say(Standing::Paused, advice),
        Wait::Delay(until) => (Standing::Delayed, advice, Some(until)),
        Wait::Finalizers(_) => say(Standing::WaitingForFinalizer, advice),
        Wait::Guard => say(Standing::Terminating, advice),
    }
}
