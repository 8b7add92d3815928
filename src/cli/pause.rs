//! `tether pause` and `tether resume`

use super::Global;
use super::terminal::say;
use crate::commands::pause::{REASON, pause, resume};

#[derive(clap::Args)]
#[command(
    after_help = "The pause covers the whole cluster. It returns after 3 seconds, when no delete is sent any more."
)]
pub struct Args {
    /// Why. It is shown on every owner that waits
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = reason)]
    reason: String,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// End the pause in every Safeguard, and not only the one that `tether pause` made
    #[arg(long)]
    all: bool,
}

fn reason(text: &str) -> Result<String, String> {
    if text.chars().count() > REASON {
        return Err(format!("it is longer than {REASON} characters; shorten it"));
    }
    Ok(text.to_owned())
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    pause(&global.connect().await?, &args.reason).await?;
    Ok(say("Paused: kube-tether deletes nothing, and owners keep their finalizer, until `tether resume`.")?)
}

pub async fn run_resume(args: ResumeArgs, global: &Global) -> anyhow::Result<()> {
    let resumed = resume(&global.connect().await?, args.all).await?;
    let ended: Vec<&str> = resumed.ended.iter().map(|pause| &*pause.safeguard).collect();
    if !resumed.others.is_empty() {
        if !ended.is_empty() {
            say("Ended the pause that `tether pause` made.")?;
        }
        say("Deletes are still paused, until `tether resume --all` ends these Safeguards' pauses:")?;
        for pause in &resumed.others {
            say(format!("    {}: {pause}", pause.safeguard))?;
        }
    } else if ended.is_empty() {
        say("Nothing was paused.")?;
    } else if args.all {
        say(format!("Resumed: ended the pause in {}, and the cleanups that have waited go on.", ended.join(", ")))?;
    } else {
        say("Resumed: the cleanups that have waited go on.")?;
    }
    Ok(())
}
