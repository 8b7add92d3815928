//! `tether adopt`

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::ArgGroup;
use futures::StreamExt;
use serde_json::{Value, json};

use super::naming::{Name, Owner, Place};
use super::search::Search;
use super::terminal::{Page, say, warn};
use super::{Exit, Global, Usage};
use crate::api::{Mode, Phase, TetherStatus};
use crate::collect::{Audit, BadReference, Collector, Flaw, Limits, Reach};
use crate::model::text::count;
use crate::model::{GroupKind, Object, Uid, is_label_value, names};
use crate::plan::{Whereabouts, copy_reason};

const FINALIZER_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Args {
    /// The owner, as KIND/NAME. With --replaced and --from-owner-refs, it limits them to this owner
    #[arg(required_unless_present_any = ["replaced", "from_owner_refs"])]
    owner: Option<Name>,
    /// The objects to label and stamp, as KIND/NAME or KIND/NAMESPACE/NAME
    #[arg(group = "what", value_name = "OBJECT")]
    objects: Vec<Name>,
    /// Move everything that is labelled with this UID to OWNER
    #[arg(long, group = "what", value_name = "UID")]
    from_uid: Option<String>,
    /// Move everything that is Replaced to the object that has its owner's name now
    #[arg(long, group = "what")]
    replaced: bool,
    /// Turn the ownerReferences that Kubernetes cannot honour into labels
    #[arg(long, group = "what")]
    from_owner_refs: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Changes nothing: adopt deletes nothing, so it never asks
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    search: Search,
}

/// Objects that get one owner's label.
struct Adoption {
    /// `None` for an ownerReference whose owner is gone.
    owner: Option<Owner>,
    uid: Uid,
    label: String,
    objects: Vec<Arc<Object>>,
    source: Source,
}

enum Source {
    Named,
    /// They carry another UID in this label, and are adopted only while they still do.
    Label(String, Uid),
    OwnerReference,
}

impl Adoption {
    fn new(owner: Owner, objects: Vec<Arc<Object>>, source: Source) -> Self {
        Self { uid: owner.object.uid.clone(), label: owner.rules.label.clone(), owner: Some(owner), objects, source }
    }

    /// The change to `object`'s metadata, or `None` if it needs none or is no longer meant.
    fn change(&self, object: &Object) -> Option<Value> {
        let mut change = json!({"labels": {}});
        match &self.source {
            Source::Named if object.owner(&self.label) == Some(&self.uid) && object.stamp_is_own() == Some(true) => {
                return None;
            }
            Source::Named => {}
            Source::Label(label, uid) => {
                object.owner(label).filter(|now| **now == **uid)?;
                change["labels"][label] = Value::Null;
            }
            Source::OwnerReference => {
                let rest: Vec<_> = object.owner_refs.iter().filter(|reference| *reference.uid != *self.uid).collect();
                change["ownerReferences"] = (rest.len() < object.owner_refs.len()).then(|| json!(rest))?;
            }
        }
        change["labels"][&self.label] = json!(self.uid);
        // Unstamped Endpoints are a Service's, and must stay if that does.
        let is_inherited = matches!(self.source, Source::Label(..)) && object.kind.id.is("", "Endpoints");
        if object.stamp_is_own() != Some(true) && !is_inherited {
            change["annotations"] = json!({names::STAMP: object.reference()});
        }
        Some(change)
    }

    fn remark(&self, object: &Object) -> String {
        match (object.marks.keep, object.owner(&self.label)) {
            (Some(mark), _) => format!("will be kept: it is marked {mark}"),
            _ if matches!(self.source, Source::OwnerReference) && object.owner_refs.len() > 1 => {
                "will go with this owner, although it has other ownerReferences".into()
            }
            (_, Some(before)) if *before != *self.uid => format!("from {before}"),
            _ => String::new(),
        }
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    if args.from_uid.as_ref().is_some_and(|uid| uid.is_empty() || !is_label_value(uid)) {
        return Err(Usage("--from-uid is not a UID; `tether audit` shows them".into()).into());
    }
    let collector = args.search.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let namespace = global.namespace(&collector.cluster);
    let owner = match &args.owner {
        Some(name) => Some(name.fetch(&collector, &namespace).await?),
        None => None,
    };
    let (mut unreadable, mut skipped) = Default::default();
    let mut adoptions = match (owner, &args.from_uid) {
        (Some(owner), None) if !args.objects.is_empty() => {
            vec![named(&collector, owner, &args.objects, &namespace).await?]
        }
        (Some(owner), Some(uid)) => {
            let found;
            (found, unreadable) = collector.find_labelled(&args.search.label, uid).await;
            let mut adoptions = Vec::new();
            for (label, objects) in found.into_iter().filter(|_| **uid != *owner.uid) {
                adoptions.push(moved(&collector, owner.clone(), objects, &label, uid).await?);
            }
            adoptions
        }
        (owner, _) => {
            let audit =
                args.search.run(&collector, if args.replaced { Reach::Recorded } else { Reach::Everything }).await?;
            let only = owner.as_ref().map(|owner| &*owner.uid);
            let adoptions = if args.replaced {
                replaced(&collector, &audit, only, &mut skipped).await
            } else {
                referenced(&collector, &audit, only, &mut skipped).await
            };
            unreadable = audit.unreadable;
            adoptions
        }
    };
    adoptions.retain(|adoption| !adoption.objects.is_empty());
    show(&adoptions)?;
    let mut failed = 0;
    if args.dry_run {
        say("Dry run: nothing was changed.")?;
    } else if !adoptions.is_empty() {
        for adoption in &adoptions {
            failed += carry_out(&collector, adoption).await?;
        }
        let owners = adoptions.iter().filter_map(|adoption| adoption.owner.as_ref());
        futures::future::join_all(owners.map(|owner| await_finalizer(&collector, &owner.object))).await;
        let total: usize = adoptions.iter().map(|adoption| adoption.objects.len()).sum();
        say(format!("Adopted {}.", count(total - failed, "object")))?;
    }
    skipped.extend(unreadable.iter().map(|(kind, why)| format!("{kind}, which cannot be read: {why}")));
    skipped.iter().for_each(|what| warn(format!("skipped {what}")));
    if failed > 0 || !skipped.is_empty() { Err(Exit(1).into()) } else { Ok(()) }
}

fn show(adoptions: &[Adoption]) -> std::io::Result<()> {
    let mut page = Page::default();
    for adoption in adoptions {
        match &adoption.owner {
            Some(owner) => page.line(format!("{} ({}) adopts", owner.object.reference(), adoption.uid)),
            None => page.line(format!(
                "Labelled for {}, which is gone; a sweep collects them if its record proves that, and `tether sweep --uid` in any case",
                adoption.uid
            )),
        };
        page.sorted(adoption.objects.iter().map(|object| (object.reference(), adoption.remark(object))));
        if let Some(owner) = adoption.owner.as_ref().filter(|owner| !owner.has_policy) {
            warn(format!(
                "no CleanupPolicy selects {}; until one does, deleting it collects nothing",
                owner.object.reference()
            ));
        }
    }
    if adoptions.is_empty() {
        page.line("Nothing to adopt.");
    }
    page.print()
}

/// Adopting must never be a way to have something deleted on the spot.
async fn new_owner(collector: &Collector, object: Arc<Object>) -> anyhow::Result<Owner> {
    if object.is_terminating() {
        bail!("{} is being deleted, and would take along whatever it adopts", object.reference());
    }
    if collector.settings.protection.covers(&object) {
        bail!("{} is protected, and cannot be an owner", object.reference());
    }
    Owner::of(collector, object).await
}

async fn named(collector: &Collector, owner: Arc<Object>, names: &[Name], namespace: &str) -> anyhow::Result<Adoption> {
    let (owner, scope, mut objects) = (new_owner(collector, owner).await?, collector.scope(), Vec::new());
    for name in names {
        let object = name.fetch(collector, namespace).await?;
        if object.controller().is_some_and(|controller| *controller != *owner.object.uid) {
            bail!(
                "another object controls {}, so it would count as a copy; adopt that object instead",
                object.reference()
            );
        }
        if collector.settings.protection.covers(&object) || !scope.contains(&object.kind) {
            bail!("kube-tether never deletes {}, so it cannot be adopted", object.reference());
        }
        objects.push(object);
    }
    Ok(Adoption::new(owner, objects, Source::Named))
}

/// A stamp would turn a copy into a dependent, so copies stay as they are.
async fn moved(
    collector: &Collector,
    owner: Arc<Object>,
    mut objects: Vec<Arc<Object>>,
    label: &str,
    uid: &str,
) -> anyhow::Result<Adoption> {
    let owner = new_owner(collector, owner).await?;
    let before = collector.cluster.record(uid).await?.map(|record| record.status.matching).unwrap_or_default();
    let is_original = |object: &Object, matching| copy_reason(object, &owner.object.uid, matching).is_none();
    objects.retain(|object| is_original(object, owner.rules.matching) && is_original(object, before));
    Ok(Adoption::new(owner, objects, Source::Label(label.to_owned(), uid.into())))
}

async fn replaced(
    collector: &Collector,
    audit: &Audit,
    only: Option<&str>,
    skipped: &mut Vec<String>,
) -> Vec<Adoption> {
    let mut adoptions = Vec::new();
    for case in &audit.cases {
        let Whereabouts::Replaced(owner) = &case.owner else { continue };
        if only.is_none_or(|uid| *uid == *owner.uid) {
            let adoption = moved(
                collector,
                owner.clone(),
                case.objects().cloned().collect(),
                &case.rules.label,
                &case.rules.owner,
            );
            adoptions.extend(adoption.await.inspect_err(|error| skipped.push(format!("{error:#}"))));
        }
    }
    adoptions
}

async fn referenced(
    collector: &Collector,
    audit: &Audit,
    only: Option<&str>,
    skipped: &mut Vec<String>,
) -> Vec<Adoption> {
    let mut flaws: HashMap<&Uid, usize> = HashMap::new();
    let convertible = || audit.bad_references.iter().filter(|bad| bad.flaw != Flaw::Dangles);
    convertible().for_each(|bad| *flaws.entry(&bad.object.uid).or_default() += 1);
    let mut adoptions: Vec<Adoption> = Vec::new();
    for bad in convertible().filter(|bad| only.is_none_or(|uid| *uid == *bad.reference.uid)) {
        let at = match adoptions.iter().position(|adoption| *adoption.uid == *bad.reference.uid) {
            Some(at) => at,
            None => match adoption_by(collector, bad).await {
                Ok(adoption) => {
                    adoptions.push(adoption);
                    adoptions.len() - 1
                }
                Err(error) => {
                    skipped.push(format!("{}: {error:#}", bad.object.reference()));
                    continue;
                }
            },
        };
        let has_another = bad.object.owner(&adoptions[at].label).is_some_and(|uid| *uid != *bad.reference.uid);
        if has_another || (only.is_none() && flaws.get(&bad.object.uid) > Some(&1)) {
            skipped.push(format!(
                "{}: it has several owners, and a label names one; choose it with OWNER",
                bad.object.reference()
            ));
        } else if bad.object.stamp_is_own() == Some(false) {
            skipped.push(format!("{}: its stamp names another object; adopt it by name", bad.object.reference()));
        } else {
            adoptions[at].objects.push(bad.object.clone());
        }
    }
    adoptions
}

/// An adoption, of nothing yet, by the owner that `bad` refers to.
async fn adoption_by(collector: &Collector, bad: &BadReference) -> anyhow::Result<Adoption> {
    let (to, source) = (&bad.reference, Source::OwnerReference);
    let Flaw::Crosses(namespace) = &bad.flaw else {
        anyhow::ensure!(bad.flaw != Flaw::OwnerUnread, "its owner's kind was not read");
        anyhow::ensure!(is_label_value(&to.uid), "its ownerReference holds no UID");
        return Ok(Adoption {
            owner: None,
            uid: (*to.uid).into(),
            label: names::OWNER_LABEL.into(),
            objects: Vec::new(),
            source,
        });
    };
    let id = GroupKind::of(&to.api_version, &to.kind);
    let kind = collector.catalog().get(&id).with_context(|| format!("the kind {id} is not served"))?.clone();
    let place = Place { kind, namespace: namespace.clone(), name: to.name.to_string() };
    let owner = place.get(collector).await?.filter(|owner| *owner.uid == *to.uid);
    let owner =
        owner.with_context(|| format!("{} is not the object that the reference's UID names", place.reference()))?;
    Ok(Adoption::new(new_owner(collector, owner).await?, Vec::new(), source))
}

/// An owner that is deleted before it has the finalizer leaves its dependents to the sweep.
async fn await_finalizer(collector: &Collector, owner: &Object) {
    let policies = collector.policies();
    let is_enforced =
        policies.governing(owner, &collector.settings.protection).is_some_and(|p| p.mode == Mode::Enforce);
    if !is_enforced || owner.has_finalizer(names::FINALIZER) {
        return;
    }
    let (began, mut changes) =
        (Instant::now(), collector.cluster.changes_of(&owner.kind, &owner.namespace, &owner.name));
    while collector
        .cluster
        .refresh(owner)
        .await
        .is_ok_and(|now| now.is_some_and(|now| !now.has_finalizer(names::FINALIZER)))
    {
        if began.elapsed() > FINALIZER_WAIT {
            return warn(format!(
                "{} has no finalizer yet; `tether doctor` shows whether the collector runs",
                owner.reference()
            ));
        }
        changes.next().await;
    }
}

/// Returns how many objects could not be adopted.
async fn carry_out(collector: &Collector, adoption: &Adoption) -> anyhow::Result<usize> {
    if let Some(record) =
        adoption.owner.as_ref().and_then(|owner| owner.record.as_ref()).filter(|r| r.is_released_by_a_person())
    {
        let revive = |status: &mut TetherStatus| {
            (status.phase, status.released_by, status.ended_at) = (Phase::Active, None, None)
        };
        collector
            .cluster
            .edit_record(record, revive)
            .await
            .context("the owner was released, and its record cannot be made Active")?;
    }
    let adopt = async |object: &Arc<Object>| match collector.cluster.edit(object, |now| adoption.change(now)).await {
        Ok(Some(now)) if now.owner(&adoption.label) == Some(&adoption.uid) => None,
        Ok(_) => Some(format!("{} was deleted or relabelled meanwhile", object.reference())),
        Err(failure) => Some(format!("cannot adopt {}: {failure}", object.reference())),
    };
    let results = futures::stream::iter(&adoption.objects).map(adopt).buffer_unordered(16);
    Ok(results.filter_map(async |complaint| complaint.map(warn)).count().await)
}
