//! `tether pause` and `tether resume`

use super::Global;
use super::terminal::{say, warn};
use crate::commands::pause::{REASON, pause, resume};
use crate::model::names;

#[derive(clap::Args)]
#[command(
    after_help = "The pause covers the whole cluster. It returns after 3 seconds, when no delete is sent any more.\n\
    --namespace is where kube-tether is installed, and defaults to kube-tether."
)]
pub struct Args {
    /// Why. It is shown on every owner that waits
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = reason)]
    reason: String,
}

fn reason(text: &str) -> Result<String, String> {
    (text.chars().count() <= REASON)
        .then(|| text.to_owned())
        .ok_or(format!("it is longer than {REASON} characters; shorten it"))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let namespace = global.namespace.as_deref().unwrap_or(names::APP);
    pause(&global.connect().await?, namespace, &args.reason).await?.into_iter().for_each(warn);
    Ok(say("Paused: kube-tether deletes nothing, and owners keep their finalizer, until `tether resume`.")?)
}

pub async fn run_resume(global: &Global) -> anyhow::Result<()> {
    Ok(match &resume(&global.connect().await?).await?[..] {
        [] => say("Nothing was paused."),
        [_] => say("Resumed: the cleanups that have waited go on."),
        names => say(format!("Resumed: the Safeguards {} no longer pause, and the cleanups go on.", names.join(", "))),
    }?)
}
