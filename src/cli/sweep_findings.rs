//! `tether sweep --findings`

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;

use super::audit::{blind_spots, paragraph, saved, title};
use super::removal::RemovalOptions;
use super::search::Search;
use super::terminal::{Page, ask, say};
use super::{Exit, Global, Usage};
use crate::audit::{Proposal, Refusal, Saved, review};
use crate::collect::Collector;
use crate::commands::remove::Removal;
use crate::model::GroupKind;
use crate::model::text::{count, did_you_mean};
use crate::reader::{Inquiry, Reach};

#[derive(clap::Args)]
#[group(id = "reviewed")]
pub struct Args {
    /// Delete what is Abandoned or wholly dead in this JSON of `tether audit`, whole or filtered; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["uid", "unknown"])]
    findings: Option<PathBuf>,
    /// Take only the group with this ID, as the audit prints it; repeatable. --yes needs it
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "findings")]
    only: Vec<String>,
    /// Also take claims, volumes, Secrets, StatefulSets, custom resources, CRDs and Namespaces
    #[arg(long, requires = "findings")]
    include_data: bool,
}

/// One group, proven again.
struct Offer {
    id: String,
    page: Page,
    removal: Removal,
    blind_spots: Vec<Option<&'static str>>,
    /// Whether something stays that would go if it could be proven, or were not in use.
    is_held_up: bool,
}

impl Args {
    /// Reads the file, if there is one, before anything is asked of the cluster.
    pub async fn read(&self, options: &RemovalOptions) -> anyhow::Result<Option<Vec<Saved>>> {
        let Some(path) = &self.findings else { return Ok(None) };
        if !options.consent.will_ask() && !options.consent.dry_run && self.only.is_empty() {
            bail!(Usage("with --findings, --yes needs each group named by --only ID; --dry-run shows the IDs".into()));
        }
        saved::load(path).await.map(Some)
    }

    pub async fn run(
        &self,
        mut saved: Vec<Saved>,
        collector: &Collector,
        (search, options): (&Search, &RemovalOptions),
        global: &Global,
    ) -> anyhow::Result<()> {
        let offers = self.offers(&saved, collector, search, global).await?;
        if let Some(id) = self.only.iter().find(|id| !offers.iter().any(|offer| offer.id == **id)) {
            let groups = || saved.iter().filter(|it| it.is_for_removal()).filter_map(|it| it.group.as_deref());
            if let Some(namespace) = global.namespace.as_ref().filter(|_| groups().any(|group| group == id)) {
                bail!("nothing was deleted, because {id} has no finding that concerns {namespace}; leave out -n");
            }
            let near = did_you_mean(id, groups());
            bail!("nothing was deleted, because no Abandoned or DeadReference finding has the group {id:?}.{near}");
        }
        let mut page = Page::default();
        let of_tools = offers.iter().flat_map(|offer| offer.blind_spots.iter().copied());
        paragraph(&mut page, "What the proofs cannot see", blind_spots(of_tools));
        if offers.is_empty() {
            page.line("No finding is Abandoned or a DeadReference, so there is nothing to delete.");
        }
        page.print()?;

        let mut is_held_up = offers.iter().any(|offer| offer.is_held_up);
        let mut agreed = agree(offers, options).await?;
        // A person may have taken any time to answer.
        if options.consent.will_ask() && !agreed.is_empty() {
            let uids: HashSet<&str> = agreed.iter().flat_map(Offer::uids).collect();
            saved.retain(|saved| uids.contains(&*saved.uid));
            let mut again = self.offers(&saved, collector, search, global).await?;
            again.retain(|offer| agreed.iter().any(|before| before.id == offer.id));
            for offer in again
                .iter()
                .filter(|offer| !agreed.iter().any(|it| it.id == offer.id && it.uids().count() == offer.uids().count()))
            {
                say("This has changed while you were asked:")?;
                offer.page.print()?;
                is_held_up |= offer.is_held_up;
            }
            agreed = again;
        }
        let removals: Vec<Removal> = agreed.into_iter().filter(Offer::has_work).map(|offer| offer.removal).collect();
        let is_complete = removals.is_empty() || options.carry_out(collector, removals).await?;
        if is_complete && !is_held_up { Ok(()) } else { Err(Exit(1).into()) }
    }

    /// Inspects the cluster, and plans the removal of those of `saved` that still hold.
    async fn offers(
        &self,
        saved: &[Saved],
        collector: &Collector,
        search: &Search,
        global: &Global,
    ) -> anyhow::Result<Vec<Offer>> {
        let namespace = global.namespace.as_deref();
        let inspect = async |inquiry: &Inquiry<'_>| collector.inspect(inquiry, namespace, Duration::ZERO).await;
        let (audit, now) = search.inquire(collector, Reach::Everything, inspect).await?;
        let catalog = collector.catalog();
        let scope = collector.scope();
        let unseen = |kind: &GroupKind| {
            let name = kind.to_string();
            let failure = audit.unreadable.get(&name).or(now.unreadable.get(&name));
            match catalog.get(kind).is_some_and(|kind| !scope.contains(kind)) {
                true => Some(Refusal::Excluded),
                false => failure.filter(|_| !audit.partial.contains(&name)).cloned().map(Refusal::Unverified),
            }
        };
        let mut offers = Vec::new();
        for (id, proposal) in review(saved, &now, unseen, namespace, self.include_data) {
            if self.only.is_empty() || self.only.contains(&id) {
                offers.push(Offer::new(collector, id, proposal).await);
            }
        }
        Ok(offers)
    }
}

/// Shows each offer, and returns those that are agreed to.
async fn agree(offers: Vec<Offer>, options: &RemovalOptions) -> anyhow::Result<Vec<Offer>> {
    let consent = &options.consent;
    let has_work = offers.iter().any(Offer::has_work);
    let asks = consent.will_ask() && std::io::stdin().is_terminal();
    if has_work {
        options.offer_backup()?;
    }
    let mut agreed = Vec::new();
    for offer in offers {
        offer.page.print()?;
        let question = format!("Delete {} of {}?", count(offer.uids().count(), "object"), offer.id);
        if offer.has_work() && (!asks || ask(&question).await?) {
            agreed.push(offer);
        }
        say("")?;
    }
    if consent.dry_run {
        say("Dry run: nothing was changed.")?;
        agreed.clear();
    } else if has_work && consent.will_ask() && !asks {
        bail!("nothing was changed, because there is no terminal to ask on; pass --only ID for each group, and --yes");
    } else if has_work && agreed.is_empty() {
        say("Nothing was changed.")?;
        bail!(Exit(1));
    }
    Ok(agreed)
}

impl Offer {
    async fn new(collector: &Collector, id: String, Proposal { sample, goes, stays }: Proposal<'_>) -> Self {
        let objects = goes.iter().map(|defect| (defect.object.clone(), defect.review())).collect();
        let removal = Removal::of_reviewed(collector, id.clone(), objects).await;
        let mut page = Page::default();
        page.line(sample.map_or_else(|| id.clone(), |defect| format!("{} ({id})", title(defect))));
        if let Some(dead) = sample.filter(|defect| defect.grouped_under().is_none()).and_then(|defect| defect.dead()) {
            page.line(format!("  why: {}", dead.why));
        }
        page.plan(&removal.plan, |object| {
            if object.kind.is_namespace() { "with all that is in it" } else { "" }.into()
        });
        if !stays.is_empty() {
            page.line(format!("  not taken ({})", count(stays.len(), "object")));
            page.sorted(stays.iter().map(|(name, refusal)| (name.clone(), refusal.to_string())));
        }
        let blind_spots = goes.iter().filter_map(|defect| Some(defect.owner.as_ref()?.tool().blind_spot)).collect();
        Self { id, page, removal, blind_spots, is_held_up: stays.iter().any(|(_, refusal)| refusal.is_a_failure()) }
    }

    fn uids(&self) -> impl Iterator<Item = &str> {
        self.removal.plan.dependents().map(|object| &*object.uid)
    }

    fn has_work(&self) -> bool {
        self.uids().next().is_some()
    }
}
