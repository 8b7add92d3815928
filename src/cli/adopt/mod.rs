//! `tether adopt`

mod adoption;
mod find;

use std::time::{Duration, Instant};

use adoption::Adoption;
use clap::ArgGroup;

use super::naming::Name;
use super::search::Search;
use super::terminal::{Page, say, warn};
use super::{Exit, Global, Usage};
use crate::api::Mode;
use crate::collect::{Collector, Limits, Reach};
use crate::model::text::count;
use crate::model::{Object, is_label_value, names};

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
            vec![find::named(&collector, owner, &args.objects, &namespace).await?]
        }
        (Some(owner), Some(uid)) => {
            let found;
            (found, unreadable) = collector.find_labelled(&args.search.label, uid).await;
            let mut adoptions = Vec::new();
            for (label, objects) in found.into_iter().filter(|_| **uid != *owner.uid) {
                adoptions.push(find::moved(&collector, owner.clone(), objects, &label, uid).await?);
            }
            adoptions
        }
        (owner, _) => {
            let audit =
                args.search.run(&collector, if args.replaced { Reach::Recorded } else { Reach::Everything }).await?;
            let only = owner.as_ref().map(|owner| &*owner.uid);
            let adoptions = if args.replaced {
                find::replaced(&collector, &audit, only, &mut skipped).await
            } else {
                find::referenced(&collector, &audit, only, &mut skipped).await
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
            failed += adoption.carry_out(&collector).await?;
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
