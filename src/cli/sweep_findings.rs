//! `tether sweep --only` and `tether sweep --findings`

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use futures::future::join_all;

use super::audit::saved::{self, SavedAudit};
use super::audit::{blind_spots, paragraph};
use super::removal::RemovalOptions;
use super::search::Search;
use super::sweep::warn_of_unswept;
use super::terminal::{Page, ask, say};
use super::{Exit, Usage};
use crate::audit::{self, Audit};
use crate::collect::Collector;
use crate::commands::remove::Removal;
use crate::commands::sweep;
use crate::findings::review::{Limits, Proposal, Saved, add_what_goes_along, review, running_groups};
use crate::findings::{Class, Refusal};
use crate::model::is_uid;
use crate::model::text::{clip, count, did_you_mean};
use crate::plan::Role;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("reviewed").args(["findings", "only"]).multiple(true).conflicts_with_all(["uid", "unknown"]))]
pub struct Args {
    /// Audit afresh, and delete the group with this ID, as `tether audit` prints it; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Delete no more than what is in this JSON of `tether audit`, whole or filtered; - is standard input
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// Also take claims, volumes, Secrets, StatefulSets, custom resources, CRDs and Namespaces
    #[arg(long, requires = "reviewed")]
    include_data: bool,
    /// Also take a group that has a ready Pod
    #[arg(long, requires = "reviewed")]
    include_running: bool,
    /// Read the manifests in Helm's records, which are Secrets, to prove what a live release has dropped
    #[arg(long, requires = "reviewed")]
    read_releases: bool,
}

/// One run of the command.
pub struct Run<'a> {
    pub args: &'a Args,
    pub collector: &'a Collector,
    pub search: &'a Search,
    pub options: &'a RemovalOptions,
    pub namespace: Option<&'a str>,
}

/// One group, proven again.
struct Offer {
    id: String,
    page: Page,
    /// `None` if nothing of an owner's group is taken.
    removal: Option<Removal>,
    blind_spots: Vec<Option<&'static str>>,
    /// Whether something stays that would go if it could be proven, or were not in use.
    is_held_up: bool,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.findings.is_some() || !self.only.is_empty()
    }

    /// Reads the file, if there is one, before anything is asked of the cluster.
    pub async fn read(&self, options: &RemovalOptions) -> anyhow::Result<Option<SavedAudit>> {
        let Some(path) = &self.findings else { return Ok(None) };
        let file = saved::load(path).await?;
        let is_unasked = !options.consent.will_ask() && !options.consent.dry_run;
        if is_unasked && self.only.is_empty() && !file.findings.is_empty() {
            bail!(Usage("with --findings, --yes needs each group named by --only ID; --dry-run shows the IDs".into()));
        }
        Ok(Some(file))
    }
}

impl Run<'_> {
    pub async fn sweep(&self, file: Option<SavedAudit>) -> anyhow::Result<()> {
        if file.as_ref().is_some_and(|file| file.findings.is_empty()) {
            return Ok(say("There are no findings in the input, so there is nothing to do.")?);
        }
        let audit = self.audit().await?;
        warn_of_unswept(&audit.search.scan);
        let mut saved = match file {
            Some(file) if !file.findings.iter().any(|saved| audit.search.scan.namespace_of(&saved.uid).is_some()) => {
                if self.is_of_another_cluster(&file, &audit)? {
                    bail!(Exit(1));
                }
                file.findings
            }
            Some(file) => file.findings,
            None => audit.findings.iter().map(Saved::of).collect(),
        };
        let offers = self.offers(&saved, audit).await?;
        self.check_that_each_id_is_offered(&saved, &offers)?;
        let mut page = Page::default();
        let of_tools = offers.iter().flat_map(|offer| offer.blind_spots.iter().copied());
        paragraph(&mut page, "What the proofs cannot see", blind_spots(of_tools));
        if offers.is_empty() {
            page.line(
                "No finding is Abandoned or a DeadReference, so there is nothing to do. Other groups need --only ID.",
            );
        }
        page.print()?;

        let mut is_held_up = offers.iter().any(|offer| offer.is_held_up);
        let mut agreed = agree(offers, self.options).await?;
        // A person may have taken any time to answer.
        if self.options.consent.will_ask() && !agreed.is_empty() {
            let uids: HashSet<&str> = agreed.iter().flat_map(Offer::uids).collect();
            saved.retain(|saved| uids.contains(&*saved.uid));
            let mut again = self.offers(&saved, self.audit().await?).await?;
            again.retain(|offer| agreed.iter().any(|before| before.id == offer.id));
            for offer in &again {
                if !agreed.iter().any(|before| before.id == offer.id && before.uids().len() == offer.uids().len()) {
                    say("This has changed while you were asked:")?;
                    offer.page.print()?;
                    is_held_up |= offer.is_held_up;
                }
            }
            agreed = again;
        }
        let removals: Vec<Removal> = agreed.into_iter().filter(Offer::has_work).flat_map(|it| it.removal).collect();
        let is_complete = removals.is_empty() || self.options.carry_out(self.collector, removals).await?;
        if is_complete && !is_held_up { Ok(()) } else { Err(Exit(1).into()) }
    }

    async fn audit(&self) -> anyhow::Result<Audit> {
        // Whatever is terminating counts as stuck, so that the plan can say why it is not taken.
        let stuck_after = Duration::ZERO;
        let options =
            audit::Options { namespace: self.namespace, stuck_after, reads_releases: self.args.read_releases };
        self.search.audit(self.collector, options).await
    }

    /// Says that no object in `file` was met here, and returns whether the file names another cluster.
    fn is_of_another_cluster(&self, file: &SavedAudit, audit: &Audit) -> std::io::Result<bool> {
        let server = self.collector.cluster.server();
        let seen = if audit.search.scan.unreadable.is_empty() { "exists" } else { "could be seen" };
        let mut text = format!("None of the objects in the input {seen} in this cluster, {server}.");
        if let (Some(cluster), Some(time)) = (&file.cluster, &file.time) {
            text += &format!(" It is an audit of {} at {}.", clip(cluster, 200), clip(time, 40));
        }
        say(text)?;
        Ok(file.cluster.as_ref().is_some_and(|cluster| *cluster != server))
    }

    fn check_that_each_id_is_offered(&self, saved: &[Saved], offers: &[Offer]) -> anyhow::Result<()> {
        let Some(id) = self.args.only.iter().find(|id| !offers.iter().any(|offer| offer.id == **id)) else {
            return Ok(());
        };
        let Some(member) = saved.iter().find(|saved| saved.group.as_ref() == Some(id)) else {
            let mut hint = did_you_mean(id, saved.iter().filter_map(|saved| saved.group.as_deref()));
            if id.starts_with("dropped-") && !self.args.read_releases {
                hint += " What a Helm release has dropped needs --read-releases.";
            }
            bail!("nothing was deleted, because no finding has the group {id:?}.{hint}");
        };
        if let Some(namespace) = self.namespace
            && member.is_for_removal()
        {
            bail!("nothing was deleted, because {id} has no finding that concerns {namespace}; leave out -n");
        }
        bail!(
            "nothing was deleted, because no sweep takes {id}, which is {:?}; `tether audit` has its fix",
            member.class
        )
    }

    /// Plans the removal of those of `saved` that still hold.
    async fn offers(&self, saved: &[Saved], audit: Audit) -> anyhow::Result<Vec<Offer>> {
        let limits = Limits {
            only: &self.args.only,
            namespace: self.namespace,
            include_data: self.args.include_data,
            include_running: self.args.include_running,
        };
        let mut proposals = review(saved, &audit.findings, |saved| self.why_unseen(saved, &audit), limits);
        add_what_goes_along(&mut proposals, &audit.children(self.collector, self.namespace).await, limits);
        // All at once, so that they share their reads.
        let plans = proposals.into_iter().map(|(id, proposal)| Offer::of_findings(self.collector, id, proposal));
        let mut offers = join_all(plans).await;
        offers.extend(self.offers_of_owners(saved, audit).await?);
        Ok(offers)
    }

    /// Why `audit` could not have a finding like `saved`, even if it still held.
    fn why_unseen(&self, saved: &Saved, audit: &Audit) -> Option<Refusal> {
        let scan = &audit.search.scan;
        let name = saved.kind.to_string();
        if let Some(kind) = self.collector.catalog().get(&saved.kind)
            && !self.collector.scope().contains(kind)
        {
            return Some(Refusal::Excluded);
        }
        if let Some(why) = scan.unreadable.get(&name)
            && !scan.partial.contains(&name)
        {
            return Some(Refusal::Unverified(why.clone()));
        }
        let was_dropped = saved.group.as_ref().is_some_and(|group| group.starts_with("dropped-"));
        if was_dropped && audit.unread_releases > 0 && scan.namespace_of(&saved.uid).is_some() {
            return Some(Refusal::ReleaseUnread);
        }
        None
    }

    /// The ID of an owner's group is its UID, and the group goes as with `--uid`.
    async fn offers_of_owners(&self, saved: &[Saved], audit: Audit) -> anyhow::Result<Vec<Offer>> {
        let members = |id: &String| -> HashSet<&str> {
            saved.iter().filter(|saved| saved.group.as_ref() == Some(id)).map(|saved| &*saved.uid).collect()
        };
        let uids: Vec<String> =
            self.args.only.iter().filter(|id| is_uid(id) && !members(id).is_empty()).cloned().collect();
        if uids.is_empty() {
            return Ok(Vec::new());
        }
        let request = sweep::Request { uids: &uids, unknown: false, older_than: None, namespace: self.namespace };
        let search = audit.search;
        let plan =
            sweep::plan(self.collector, &request, search.cases, (&search.alive, search.doubt.as_deref())).await?;
        let running = running_groups(&audit.findings);
        let mut offers = Vec::new();
        for removal in plan.removals {
            let id = removal.rules.owner.to_string();
            let members = members(&id);
            let refusal = if running.contains(&*id) && !self.args.include_running {
                Some(Refusal::Running.to_string())
            } else {
                let stranger = removal.plan.dependents().find(|object| !members.contains(&*object.uid));
                stranger.map(|it| format!("{} would go too, and is not in the group; --uid takes all", it.reference()))
            };
            offers.push(Offer::of_owner(id, removal, refusal));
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
        let question = format!("Delete {} of {}?", count(offer.uids().len(), "object"), offer.id);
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
    async fn of_findings(collector: &Collector, id: String, proposal: Proposal<'_>) -> Self {
        let Proposal { sample, goes, along, stays } = proposal;
        let objects = goes.iter().filter_map(|finding| Some((finding.object.clone(), finding.review.clone()?)));
        let removal = Removal::of_reviewed(collector, id.clone(), objects.collect()).await;
        let mut page = Page::default();
        match sample {
            Some(finding) => page.line(format!("{} ({id})", finding.group.title)),
            None => page.line(&id),
        };
        if let Some(finding) = sample
            && !finding.group.explains
        {
            page.line(format!("  why: {}", finding.message()));
        }
        page.plan(&removal.plan, |object| {
            if object.kind.is_namespace() { "with all that is in it" } else { "" }.into()
        });
        let mut taken = Vec::new();
        for parent in removal.plan.dependents() {
            let children = along.get(&parent.uid).into_iter().flatten();
            taken.extend(children.map(|child| (child.reference(), format!("with {}", parent.reference()))));
        }
        if !taken.is_empty() {
            page.line(format!("  Kubernetes deletes too ({})", count(taken.len(), "object")));
            page.sorted(taken.into_iter());
        }
        if !stays.is_empty() {
            page.line(format!("  not taken ({})", count(stays.len(), "object")));
            page.sorted(stays.iter().map(|(name, refusal)| (name.clone(), refusal.to_string())));
        }
        let abandoned = goes.iter().filter(|finding| finding.class() == Class::Abandoned);
        let blind_spots = abandoned.filter_map(|finding| finding.mark()).map(|mark| mark.tool().blind_spot).collect();
        let is_held_up = stays.iter().any(|(_, refusal)| refusal.is_a_failure())
            || removal.plan.stays.iter().any(|(_, role)| matches!(role, Role::Undecided(_)));
        Self { id, page, removal: Some(removal), blind_spots, is_held_up }
    }

    fn of_owner(id: String, removal: Removal, refusal: Option<String>) -> Self {
        let mut page = Page::default();
        page.line(format!("Owner {} is gone", removal.owner));
        let removal = match &refusal {
            Some(why) => {
                page.line(format!("  not taken: {why}"));
                None
            }
            None => {
                page.plan(&removal.plan, |_| String::new());
                Some(removal)
            }
        };
        Self { id, page, removal, blind_spots: Vec::new(), is_held_up: refusal.is_some() }
    }

    fn uids(&self) -> Vec<&str> {
        self.removal.iter().flat_map(|removal| removal.plan.dependents()).map(|object| &*object.uid).collect()
    }

    fn has_work(&self) -> bool {
        !self.uids().is_empty()
    }
}
