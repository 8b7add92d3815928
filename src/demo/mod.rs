//! `tether demo`: scenes that play on a throwaway control plane. Every line reports something that was just observed.

mod audit;
mod broker;
mod collecting;
mod owner_references;
mod stage;

use stage::Stage;

pub async fn run(keep: bool) -> anyhow::Result<()> {
    let mut stage = Stage::build().await?;
    audit::play(&mut stage).await?;
    owner_references::play(&mut stage).await?;
    stage.install().await?;
    collecting::play(&mut stage).await?;
    collecting::play_blocked(&mut stage).await?;
    broker::play(&mut stage).await?;
    if keep { stage.stay().await } else { stage.strike() }
}
