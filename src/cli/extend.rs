//! `tether extend`

use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use serde_json::json;

use super::Global;
use super::terminal::{say, warn};
use super::tuning::Scope;
use crate::collect::{Collector, Limits};
use crate::commands::naming::Name;
use crate::model::{Object, names};
use crate::plan::{Deadline, extended};

#[derive(clap::Args)]
#[command(after_help = "It sets the annotation kube-tether.dev/expires, which needs permission to delete the owner.")]
pub struct Args {
    /// The owner, as KIND/NAME
    owner: Name,
    /// How long from now it is to live, such as 3d or 12h. A later deadline stays
    #[arg(value_parser = humantime::parse_duration)]
    duration: Duration,
}

enum Extension {
    /// The deadline is as late as that already, or there is none.
    Needless(Option<Timestamp>),
    To {
        deadline: Timestamp,
        is_capped: bool,
    },
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = Scope::default().collector(global.connect().await?, Limits::DEFAULT).await?;
    let owner = args.owner.fetch(&collector, &global.namespace(&collector.cluster)).await?;
    let name = owner.reference();
    // Not everyone who may extend an owner may read its record.
    if let Ok(Some(record)) = collector.cluster.record(&owner.uid).await
        && record.is_released_by_a_person()
    {
        bail!("{name} does not expire, because it has been released");
    }
    let now = collector.cluster.now();
    // An owner that changes meanwhile is judged again, so that of two extensions the longer wins.
    let last = std::sync::Mutex::new(None);
    let change = |owner: &Object| {
        let extension = extension(&collector, owner, args.duration, now);
        let change = match &extension {
            Ok(Extension::To { deadline, .. }) => Some(json!({"annotations": {names::EXPIRES: deadline}})),
            _ => None,
        };
        *last.lock().ok()? = Some(extension);
        change
    };
    let edited = collector.cluster.edit(&owner, change).await.with_context(|| format!("cannot extend {name}"))?;
    let (Some(_), Ok(Some(extension))) = (edited, last.into_inner()) else { bail!("{name} has been deleted") };
    match extension? {
        Extension::Needless(None) => say(format!("{name} does not expire. Nothing was changed."))?,
        Extension::Needless(Some(at)) => say(format!("{name} expires at {at:.0} already. Nothing was changed."))?,
        Extension::To { deadline, is_capped } => {
            if is_capped {
                warn("the policy's expiry.max allows no later deadline than this");
            }
            say(format!("{name} now expires at {deadline:.0}."))?;
        }
    }
    Ok(())
}

fn extension(collector: &Collector, owner: &Object, lifetime: Duration, now: Timestamp) -> anyhow::Result<Extension> {
    let name = owner.reference();
    let policies = collector.policies();
    let protection = collector.protection();
    let due = match Deadline::of(owner, &policies, &protection) {
        _ if owner.is_terminating() => {
            bail!("{name} is being deleted already; `tether release` saves what is left of its dependents")
        }
        Deadline::NoPolicy => {
            bail!("{name} does not expire: it is protected, or no policy with spec.expiry selects it")
        }
        Deadline::Invalid(why) => bail!("{name} has no deadline to move, because {why}"),
        Deadline::At(due) if owner.controller().is_none() => due,
        Deadline::At(_) | Deadline::Never => return Ok(Extension::Needless(None)),
    };
    let (wanted, granted) = extended(owner, lifetime, now, &policies, &protection);
    let deadline = granted.time().unwrap_or(wanted);
    if wanted <= due.at {
        return Ok(Extension::Needless(Some(due.at)));
    }
    if deadline <= due.at {
        bail!("{name} expires at {:.0}, and expiry.max of the policy {} allows no later", due.at, due.policy);
    }
    Ok(Extension::To { deadline, is_capped: deadline < wanted })
}
