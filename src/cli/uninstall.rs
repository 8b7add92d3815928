//! `tether uninstall`

use std::time::Duration;

use super::Global;
use super::terminal::{Consent, Page, say};
use super::tuning::Scope;
use crate::collect::Limits;
use crate::commands::uninstall::Uninstall;
use crate::model::text::count;
use crate::model::{Object, names};

#[derive(clap::Args)]
pub struct Args {
    /// How long to wait for the controllers to stop
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = args.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let uninstall = Uninstall::plan(&collector, global.namespace.as_deref().unwrap_or(names::APP)).await?;
    let deployments = &uninstall.deployments;
    let owners = &uninstall.owners;
    let remark = |owner: &Object| {
        if owner.is_terminating() { "is being deleted: its remaining dependents will stay" } else { "" }
    };
    let mut page = Page::default();
    page.line(format!("Scale {} to 0", count(deployments.len(), "Deployment")));
    page.sorted(deployments.iter().map(|deployment| (deployment.reference(), String::new())));
    page.line(format!("Take kube-tether's finalizers off {}, and delete nothing", count(owners.len(), "owner")));
    page.sorted(owners.iter().map(|owner| (owner.reference(), remark(owner).to_owned()))).print()?;
    if args.consent.is_given("Uninstall kube-tether?").await? {
        say("Waiting for the controllers to give up their Leases.")?;
        let released = count(uninstall.apply(&collector, args.timeout).await?, "owner");
        say(format!(
            "Released {released}. To remove the rest: `helm uninstall`, or `tether manifests --with-templates --with-broker | \
             kubectl delete --ignore-not-found -f -`."
        ))?;
    }
    Ok(())
}
