//! `tether release`

use super::Global;
use super::terminal::{Consent, Page, say, warn};
use super::tuning::Scope;
use crate::collect::Limits;
use crate::commands::naming::{Name, Owner};
use crate::commands::release::{Leftovers, Release};
use crate::model::names;
use crate::model::text::count;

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
    let name = owner.object.reference();
    if args.only.is_empty() {
        let release = Release::of_all(&collector, owner).await?;
        let finalizers = release.finalizers();
        let is_an_owner = release.owner.policy.is_some() || release.owner.record.is_some() || !finalizers.is_empty();
        if !is_an_owner && release.objects.is_empty() {
            show(
                &format!("{name} is no owner, and has no finalizer of kube-tether's. Nothing was changed."),
                &release,
            )?;
            return Ok(());
        }
        let objects = count(release.objects.len(), "object");
        let change = match &finalizers[..] {
            [] => "has no finalizer of kube-tether's".to_owned(),
            finalizers => format!("loses the finalizer {}", finalizers.join(" and ")),
        };
        show(&format!("{name} {change}, and lets go of {objects}"), &release)?;
        if args.consent.is_given(&format!("Release {name}?")).await? {
            let (released, leftovers) = release.apply_to_all(&collector).await?;
            tell(&leftovers)?;
            let released = count(released, "object");
            say(if is_an_owner {
                format!("Released {name} and {released}.")
            } else {
                format!("Let go of {released}.")
            })?;
        }
    } else {
        let release = Release::of_some(&collector, owner, &args.only, &namespace).await?;
        let objects = count(release.objects.len(), "object");
        show(&format!("{name} lets go of"), &release)?;
        if args.consent.is_given(&format!("Let go of {objects}?")).await? {
            tell(&release.apply_to_some(&collector).await)?;
            say(format!("Let go of {objects}."))?;
        }
    }
    Ok(())
}

fn show(title: &str, release: &Release) -> std::io::Result<()> {
    let remark = |is_labelled| {
        if is_labelled { "" } else { "by name: it is not changed, and stays with later owners of this name too" }
    };
    let rows = release
        .objects
        .iter()
        .map(|object| (object.reference(), remark(release.owner.rules.is_labelled(object)).to_owned()));
    Page::default().line(title).sorted(rows).print()?;
    if release.objects.iter().any(|object| release.owner.rules.is_named_by_name(object)) {
        warn(format!(
            "only the record remembers a release by name, and a restore of the cluster loses that; the annotation {}=true lasts",
            names::KEEP
        ));
    }
    if !release.unread.is_empty() {
        warn(format!(
            "these cannot be read, so any dependents there keep the label, but stay: {}",
            release.unread.join(", ")
        ));
    }
    Ok(())
}

fn tell(Leftovers { failures, still_labelled }: &Leftovers) -> anyhow::Result<()> {
    for name in still_labelled {
        warn(format!(
            "{name} stays, but keeps the label: RBAC lets only someone who holds all that it grants change it"
        ));
    }
    failures.iter().for_each(warn);
    anyhow::ensure!(
        failures.is_empty(),
        "the label is still on {}; take it off by hand",
        count(failures.len(), "object")
    );
    Ok(())
}
