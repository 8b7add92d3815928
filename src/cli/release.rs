//! `tether release`

use std::sync::Arc;

use anyhow::{Context, bail};
use jiff::Timestamp;

use super::naming::{Name, Owner, Place};
use super::terminal::{Consent, Page, say, warn};
use super::tuning::{Scope, serving};
use super::{Global, edits};
use crate::api::{OwnerName, ReleasedBy, TetherStatus};
use crate::cluster::record_kind;
use crate::collect::{Collector, Depth, Limits};
use crate::model::text::count;
use crate::model::{Object, names};
use crate::plan::{Role, Rules, Standings};

#[derive(clap::Args)]
pub struct Args {
    /// The owner, as KIND/NAME
    owner: Name,
    /// Let go of this object alone, and leave the owner as it is; repeatable
    #[arg(long, value_name = "OBJECT")]
    only: Vec<Name>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = args.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let namespace = global.namespace(&collector.cluster);
    let owner = Owner::of(&collector, args.owner.fetch(&collector, &namespace).await?).await?;
    if args.only.is_empty() {
        return serving(&collector, whole(&collector, &owner, &args.consent)).await;
    }
    let mut objects = Vec::new();
    for name in &args.only {
        let object = find(&collector, &owner, name, &namespace).await?;
        objects.extend(endpoints_of(&collector, &owner.rules, &object).await?);
        objects.push(object);
    }
    show(&format!("{} lets go of", owner.object.reference()), &objects)?;
    if args.consent.is_given(&format!("Let go of {}?", count(objects.len(), "object"))).await? {
        let_go(&collector, &owner.rules, &objects).await?;
        say(format!("Let go of {}.", count(objects.len(), "object")))?;
    }
    Ok(())
}

fn show(title: &str, objects: &[Arc<Object>]) -> std::io::Result<()> {
    Page::default().line(title).sorted(objects.iter().map(|object| (object.reference(), String::new()))).print()
}

/// `-n` is the owner's namespace, so a dependent that is named without one is also looked for in the others.
async fn find(collector: &Collector, owner: &Owner, name: &Name, namespace: &str) -> anyhow::Result<Arc<Object>> {
    let place = name.place(collector, namespace)?;
    if let Some(object) = place.get(collector).await?.filter(|object| owner.rules.is_labelled(object)) {
        return Ok(object);
    }
    let mut elsewhere = Vec::new();
    if place.kind.namespaced && !name.has_namespace() {
        elsewhere = collector.labelled(&place.kind, &owner.rules).await?;
        elsewhere.retain(|object| *object.name == *place.name);
    }
    match &elsewhere[..] {
        [one] => Ok(one.clone()),
        [] => bail!("{} has no dependent {}; `tether tree` lists them", owner.object.reference(), place.reference()),
        [a, b, ..] => bail!("several dependents have that name; write {} or {}", a.reference(), b.reference()),
    }
}

/// The Endpoints that have inherited the label from `object`, if that is a Service. Without it they would be deleted.
async fn endpoints_of(collector: &Collector, rules: &Rules, object: &Object) -> anyhow::Result<Option<Arc<Object>>> {
    let kind = collector.scope().into_iter().find(|kind| kind.id.is("", "Endpoints"));
    let Some(kind) = kind.filter(|_| object.kind.id.is("", "Service")) else { return Ok(None) };
    let place = Place { kind, namespace: object.namespace.to_string(), name: object.name.to_string() };
    Ok(place.get(collector).await?.filter(|found| found.follows_a_service() && rules.is_labelled(found)))
}

/// What carries the label, copies aside: their controllers see to those.
async fn dependents(collector: &Collector, rules: &Rules) -> anyhow::Result<(Vec<Arc<Object>>, Vec<String>)> {
    let mut survey = collector.survey(&rules.label, &rules.owner, Depth::All).await?;
    survey.objects.retain(|object| !matches!(rules.role(object, &Standings::new()), Role::Unrelated | Role::Copy(_)));
    Ok((survey.objects, collector.unverified(&survey.view)))
}

async fn whole(collector: &Collector, owner: &Owner, consent: &Consent) -> anyhow::Result<()> {
    let name = owner.object.reference();
    let (objects, unread) = dependents(collector, &owner.rules).await?;
    show(
        &format!("{name} loses the finalizer {}, and lets go of {}", names::FINALIZER, count(objects.len(), "object")),
        &objects,
    )?;
    if !unread.is_empty() {
        warn(format!("these cannot be read, so any dependents there keep the label, but stay: {}", unread.join(", ")));
    }
    if !consent.is_given(&format!("Release {name}?")).await? {
        return Ok(());
    }
    // The record first: it stops a cleanup that is under way, and keeps the sweep from whatever stays labelled.
    mark_released(collector, owner)
        .await
        .context("nothing was changed, because the record cannot be marked Released")?;
    let (objects, _) = dependents(collector, &owner.rules).await?;
    let unlabelled = let_go(collector, &owner.rules, &objects).await;
    let policy = collector.policies().governing(&owner.object, &collector.settings.protection).cloned();
    let change = |now: &Object| {
        let replaced =
            |finalizer: &str| now.is_terminating() && policy.as_ref().is_some_and(|policy| policy.removes(finalizer));
        now.without_finalizers(|finalizer| finalizer == names::FINALIZER || replaced(finalizer))
    };
    // The collector may have added its finalizer since the owner was read.
    if let Some(now) = collector.cluster.refresh(&owner.object).await? {
        collector.cluster.edit(&now, change).await.with_context(|| format!("cannot take the finalizer off {name}"))?;
    }
    unlabelled?;
    Ok(say(format!("Released {name} and {}.", count(objects.len(), "object")))?)
}

async fn mark_released(collector: &Collector, owner: &Owner) -> anyhow::Result<()> {
    let record = match &owner.record {
        Some(record) => record.clone(),
        None if !owner.has_policy || collector.catalog().get(&record_kind().id).is_none() => return Ok(()),
        None => collector.cluster.create_record(&owner.object.uid, &OwnerName::of(&owner.object)).await?,
    };
    let release = |status: &mut TetherStatus| {
        (status.record_uid, status.label) = (record.uid.clone(), owner.rules.label.clone());
        status.release(ReleasedBy::Person, Timestamp::now());
        status.dependents = 0;
    };
    Ok(collector.cluster.edit_record(&record, release).await.map(drop)?)
}

async fn let_go(collector: &Collector, rules: &Rules, objects: &[Arc<Object>]) -> anyhow::Result<()> {
    let change = |now: &Object| rules.is_labelled(now).then(|| rules.letting_go(now, &Standings::new()));
    let unlabel = async |object: &Arc<Object>| {
        let result = collector.cluster.edit(object, change).await;
        result.map(drop).map_err(|failure| format!("cannot take the label off {}: {failure}", object.reference()))
    };
    // A cleanup that is under way spares Endpoints only for as long as their Service has the label.
    let (endpoints, others): (Vec<_>, Vec<_>) = objects.iter().cloned().partition(|object| object.follows_a_service());
    match edits::each(&endpoints, unlabel).await + edits::each(&others, unlabel).await {
        0 => Ok(()),
        failed => bail!("the label is still on {}; take it off by hand", count(failed, "object")),
    }
}
