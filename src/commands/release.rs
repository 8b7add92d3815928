//! `tether release`: an owner lets go of its dependents, or of some of them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::edits;
use super::naming::{Name, Owner};
use crate::api::{OwnerName, ReleasedBy, TetherStatus};
use crate::cluster::record_kind;
use crate::collect::{Collector, PERMIT};
use crate::facts::Facts;
use crate::lifecycle::cleanup::Listing;
use crate::lifecycle::{Census, State, describe};
use crate::model::{Kinds, Object, after, between, names, whole_second};
use crate::plan::Rules;

pub struct Release {
    pub owner: Owner,
    /// What names the owner, copies aside: their controllers see to those.
    pub objects: Vec<Arc<Object>>,
    /// The kinds that could not be read.
    pub unread: Vec<String>,
}

/// What went wrong without undoing the release.
#[derive(Default)]
pub struct Leftovers {
    pub failures: Vec<String>,
    /// Roles and bindings whose label only someone can take off who holds all that they grant.
    pub still_labelled: Vec<String>,
}

async fn list(collector: &Collector, rules: &Rules, kinds: Kinds) -> anyhow::Result<(Vec<Arc<Object>>, Vec<String>)> {
    let round =
        collector.round_for(rules, Listing { kinds: kinds.clone(), needed: Vec::new(), is_routine: false }).await?;
    Ok((round.objects.clone(), collector.unverified(&kinds, &round)))
}

impl Release {
    pub async fn of_all(collector: &Collector, owner: Owner) -> anyhow::Result<Self> {
        let (mut objects, unread) = list(collector, &owner.rules, Kinds::all()).await?;
        objects.retain(|object| owner.rules.copy_reason(object).is_none());
        Ok(Self { owner, objects, unread })
    }

    pub async fn of_some(collector: &Collector, owner: Owner, names: &[Name], namespace: &str) -> anyhow::Result<Self> {
        let mut objects = Vec::new();
        for name in names {
            let object = find(collector, &owner, name, namespace).await?;
            if owner.rules.is_named_by_name(&object) {
                bail!(
                    "{} names its owner by name, so there is no label of kube-tether's to take off. To keep it, run `kubectl \
                     annotate {} {}=true`, or add that annotation where the object is declared",
                    object.reference(),
                    object.arguments(),
                    names::KEEP
                );
            }
            objects.push(object);
        }
        Ok(Self { owner, objects, unread: Vec::new() })
    }

    /// Takes the label off the objects, and leaves the owner as it is.
    pub async fn apply_to_some(&self, collector: &Collector) -> Leftovers {
        // An empty value first, which tells the collector that the label is not lost by accident.
        let label = self.owner.rules.label().unwrap_or_default();
        let let_go = async |object: &Arc<Object>| {
            let mut last = self.owner.rules.letting_go(object, &Facts::default()).unwrap_or_default();
            let blank = |now: &Object| self.owner.rules.is_labelled(now).then(|| json!({"labels": {label: ""}}));
            let Some(blanked) = collector.cluster.edit(object, blank).await? else { return Ok(()) };
            if blanked.marks.stamp != object.marks.stamp {
                last = json!({"labels": {label: null}});
            }
            collector
                .cluster
                .edit(&blanked, |now| (now.labels.get(label) == Some("")).then(|| last.clone()))
                .await
                .map(drop)
        };
        let complain =
            |object: &Object, failure| format!("cannot take the label off {}: {failure}", object.reference());
        let failures = edits::each(&self.objects, async |object| {
            let_go(object).await.map_err(|failure| complain(object, failure))
        });
        Leftovers { failures: failures.await, still_labelled: Vec::new() }
    }

    /// When this returns, no further delete is sent for the owner. Returns how many objects were let go of.
    pub async fn apply_to_all(self, collector: &Collector) -> anyhow::Result<(usize, Leftovers)> {
        // The record first: it stops a cleanup that is under way, and keeps the sweep from whatever stays labelled.
        self.mark_released(collector)
            .await
            .context("nothing was changed, because the record cannot be marked Released")?;
        let released = Instant::now();
        let cluster = &collector.cluster;
        let name = self.owner.object.reference();
        // If the owner is not being deleted by now, any cleanup will read the record before it deletes.
        let is_calm =
            cluster.refresh(&self.owner.object).await.is_ok_and(|now| now.is_some_and(|now| !now.is_terminating()));
        let result = async {
            let now = Self::of_all(collector, self.owner).await?;
            let leftovers = now.take_labels_off(collector).await;
            now.take_finalizers_off(collector)
                .await
                .with_context(|| format!("cannot take the finalizer off {name}"))?;
            if now.owner.rules.goes_by_name() {
                // Creation times have whole seconds, and what is created from here on must not pass for released.
                let time = collector.cluster.now();
                sleep(between(time, after(whole_second(time), Duration::from_secs(1)))).await;
            }
            Ok((now.objects.len(), leftovers))
        };
        let result = result.await;
        if !is_calm {
            sleep_until(released + PERMIT).await;
        }
        result
    }

    async fn mark_released(&self, collector: &Collector) -> anyhow::Result<()> {
        let cluster = &collector.cluster;
        let owner = &self.owner;
        let mut record = match &owner.record {
            Some(record) => record.clone(),
            None if owner.policy.is_none() || collector.catalog().get(&record_kind().id).is_none() => return Ok(()),
            None => cluster.create_record(&owner.object.uid, &OwnerName::of(&owner.object)).await?,
        };
        // This machine's clock may be behind the cluster's.
        let by_name = self.objects.iter().filter(|object| owner.rules.is_named_by_name(object));
        let now = by_name.map(|object| object.created).fold(collector.cluster.now(), Timestamp::max);
        if owner.rules.goes_by_name() {
            // The annotation outlives a restore that drops the status. The release holds without it.
            record = cluster.mark_record(&record, Some(now)).await.unwrap_or(record);
        }
        let release = |status: &mut TetherStatus| {
            match &owner.policy {
                Some(policy) if status.record_uid != record.uid => {
                    describe(status, &record.uid, &owner.object, policy, &Census::default())
                }
                _ => {
                    (status.record_uid, status.label) =
                        (record.uid.clone(), owner.rules.label().unwrap_or_default().to_owned())
                }
            }
            State::Released(ReleasedBy::Person).show(status, now);
            status.dependents = 0;
            if !self.objects.is_empty() {
                let history = status.history.get_or_insert_default();
                history.kept.clear();
                self.objects.iter().for_each(|object| history.note_kept(object));
                status.kept = self.objects.len().try_into().unwrap_or(i64::MAX);
            }
        };
        Ok(cluster.edit_record(&record, release).await.map(drop)?)
    }

    async fn take_labels_off(&self, collector: &Collector) -> Leftovers {
        let rules = &self.owner.rules;
        let facts = Facts::default();
        let still_labelled = std::cell::RefCell::new(Vec::new());
        let unlabel = async |object: &Arc<Object>| match collector
            .cluster
            .edit(object, |now| rules.letting_go(now, &facts))
            .await
        {
            Err(failure) if failure.is_of_escalation() => {
                still_labelled.borrow_mut().push(object.reference());
                Ok(())
            }
            result => result
                .map(drop)
                .map_err(|failure| format!("cannot take the label off {}: {failure}", object.reference())),
        };
        let failures = edits::each(&self.objects, unlabel).await;
        Leftovers { failures, still_labelled: still_labelled.into_inner() }
    }

    /// The finalizers that the owner has, and that the release takes off.
    pub fn finalizers(&self) -> Vec<String> {
        let owner = &self.owner.object;
        owner.finalizers.iter().filter(|finalizer| self.takes_off(finalizer, owner)).cloned().collect()
    }

    fn takes_off(&self, finalizer: &str, owner: &Object) -> bool {
        let is_replaced = self.owner.policy.as_ref().is_some_and(|policy| policy.removes(finalizer));
        finalizer == names::FINALIZER || (owner.is_terminating() && is_replaced)
    }

    async fn take_finalizers_off(&self, collector: &Collector) -> Result<(), crate::cluster::Failure> {
        let change = |now: &Object| now.without_finalizers(|finalizer| self.takes_off(finalizer, now));
        // The collector may have added its finalizer since the owner was read.
        match collector.cluster.refresh(&self.owner.object).await? {
            Some(now) => collector.cluster.edit(&now, change).await.map(drop),
            None => Ok(()),
        }
    }
}

/// `-n` is the owner's namespace, so a dependent that is named without one is also looked for in the others.
async fn find(collector: &Collector, owner: &Owner, name: &Name, namespace: &str) -> anyhow::Result<Arc<Object>> {
    let place = name.place(collector, namespace)?;
    if let Some(object) = place.get(collector).await?.filter(|object| owner.rules.concern(object)) {
        return Ok(object);
    }
    let mut elsewhere = Vec::new();
    if place.kind.namespaced && !name.has_namespace() {
        let unread;
        (elsewhere, unread) = list(collector, &owner.rules, Kinds::Only([place.kind.id.clone()].into())).await?;
        anyhow::ensure!(unread.is_empty(), "cannot list {}; write the object as KIND/NAMESPACE/NAME", place.kind.id);
        elsewhere.retain(|object| *object.name == *place.name);
    }
    match &elsewhere[..] {
        [one] => Ok(one.clone()),
        [] => bail!("{} has no dependent {}; `tether tree` lists them", owner.object.reference(), place.reference()),
        [a, b, ..] => bail!("several dependents have that name; write {} or {}", a.reference(), b.reference()),
    }
}
