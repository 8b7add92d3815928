//! `tether adopt`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Context;
use clap::ArgGroup;

use super::search::Search;
use super::template_input::{load, title};
use super::terminal::{Page, ask, say, warn};
use super::{Exit, Global, Usage};
use crate::collect::{Collector, Limits};
use crate::commands::adopt::{Adoption, find};
use crate::commands::naming::Name;
use crate::document;
use crate::model::text::count;
use crate::model::{Operator, Requirement, Selector, is_label_value};
use crate::reader::Reach;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Args {
    /// The owner, as KIND/NAME. With --replaced and --from-owner-refs, it limits them to this owner
    #[arg(required_unless_present_any = ["replaced", "from_owner_refs"])]
    owner: Option<Name>,
    /// The objects to label and stamp, as KIND/NAME or KIND/NAMESPACE/NAME
    #[arg(group = "what", value_name = "OBJECT")]
    objects: Vec<Name>,
    /// Adopt all that matches this label selector, as in app=shop,tier!=shared, in one namespace and at cluster scope.
    /// It leaves out copies and other owners' dependents
    #[arg(short = 'l', long, group = "what", value_parser = positive_selector)]
    selector: Option<Selector>,
    /// With --selector: look in every namespace
    #[arg(short = 'A', long, requires = "selector", conflicts_with_all = ["objects", "filename", "from_uid", "replaced", "from_owner_refs"])]
    all_namespaces: bool,
    /// Adopt the objects in this YAML or JSON file, which must exist in the cluster; - for standard input; repeatable
    #[arg(short = 'f', long, group = "what", value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Move everything that is labelled with this UID to OWNER
    #[arg(long, group = "what", value_name = "UID")]
    from_uid: Option<String>,
    /// After a restore: move each dependent to the object that has its owner's name now
    #[arg(long, group = "what")]
    replaced: bool,
    /// Turn the ownerReferences that Kubernetes cannot honour into labels
    #[arg(long, group = "what")]
    from_owner_refs: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead without asking. Only --selector asks, and only on a terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    search: Search,
}

/// A selector that only excludes matches nearly everything in the cluster.
fn positive_selector(text: &str) -> Result<Selector, String> {
    let selector: Selector = text.parse()?;
    let is_positive = |term: &Requirement| matches!(term.operator, Operator::In | Operator::Exists);
    if selector.match_labels.is_empty() && !selector.match_expressions.iter().any(is_positive) {
        return Err("it would match all that lacks the label; add a positive term, as in app=shop,env!=prod".into());
    }
    Ok(selector)
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    if args.from_uid.as_ref().is_some_and(|uid| uid.is_empty() || !is_label_value(uid)) {
        return Err(Usage("--from-uid is not a UID; `tether audit` shows them".into()).into());
    }
    let collector = args.search.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let mut skipped = Vec::new();
    let mut adoptions = plan(&args, &collector, &global.namespace(&collector.cluster), &mut skipped).await?;
    adoptions.retain(|adoption| !adoption.objects.is_empty());
    show(&adoptions)?;
    let mut failures = Vec::new();
    if args.dry_run {
        say("Dry run: nothing was changed.")?;
    } else if !adoptions.is_empty() {
        let total: usize = adoptions.iter().map(|adoption| adoption.objects.len()).sum();
        let asks = args.selector.is_some() && !args.yes && std::io::stdin().is_terminal();
        if asks && !ask(&format!("Adopt {}?", count(total, "object"))).await? {
            say("Nothing was changed.")?;
            return Err(Exit(1).into());
        }
        for adoption in &adoptions {
            failures.extend(adoption.apply(&collector).await?);
        }
        failures.iter().for_each(warn);
        let waits = adoptions.iter().map(|adoption| adoption.await_finalizer(&collector));
        for owner in futures::future::join_all(waits).await.into_iter().flatten() {
            warn(format!(
                "{} has no finalizer yet; `tether doctor` shows whether the collector runs",
                owner.reference()
            ));
        }
        say(format!("Adopted {}.", count(total - failures.len(), "object")))?;
    }
    skipped.iter().for_each(|what| warn(format!("skipped {what}")));
    if failures.is_empty() && skipped.is_empty() { Ok(()) } else { Err(Exit(1).into()) }
}

async fn plan(
    args: &Args,
    collector: &Collector,
    namespace: &str,
    skipped: &mut Vec<String>,
) -> anyhow::Result<Vec<Adoption>> {
    let owner = match &args.owner {
        Some(name) => Some(name.fetch(collector, namespace).await?),
        None => None,
    };
    let mut places =
        args.objects.iter().map(|name| name.place(collector, namespace)).collect::<anyhow::Result<Vec<_>>>()?;
    for path in &args.filename {
        let documents = document::documents(&load(path).await?).with_context(|| title(path))?;
        places.extend(find::places(collector, &documents, namespace).with_context(|| title(path))?);
    }
    let (adoptions, unreadable) = match (owner, &args.selector, &args.from_uid) {
        (Some(owner), ..) if !places.is_empty() => return Ok(vec![find::named(collector, owner, &places).await?]),
        (Some(owner), Some(selector), _) => {
            let namespace = if args.all_namespaces { "" } else { namespace };
            return Ok(vec![find::selected(collector, owner, selector, namespace, skipped).await?]);
        }
        (Some(owner), _, Some(uid)) => {
            let (found, unreadable) = collector.find_labelled(&args.search.label, uid).await;
            let mut adoptions = Vec::new();
            for (label, objects) in found.into_iter().filter(|_| **uid != *owner.uid) {
                adoptions.push(find::moved(collector, owner.clone(), objects, &label, uid).await?);
            }
            (adoptions, unreadable)
        }
        (owner, ..) => {
            let audit =
                args.search.run(collector, if args.replaced { Reach::Recorded } else { Reach::Everything }).await?;
            let only = owner.as_ref().map(|owner| &*owner.uid);
            match args.replaced {
                true => (find::replaced(collector, &audit, only, skipped).await, audit.scan.unreadable),
                false => (find::referenced(collector, &audit, only, skipped).await, audit.scan.unreadable),
            }
        }
    };
    skipped.extend(unreadable.iter().map(|(kind, why)| format!("{kind}, which cannot be read: {why}")));
    Ok(adoptions)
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
        if let Some(owner) = adoption.owner.as_ref().filter(|owner| owner.policy.is_none()) {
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
