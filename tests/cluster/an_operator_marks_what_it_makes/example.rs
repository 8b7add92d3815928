use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, CustomResource, ResourceExt};

#[derive(CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Team", namespaced)]
pub struct TeamSpec {}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Mark(#[from] kube_tether::MarkError),
    #[error(transparent)]
    Kube(#[from] kube::Error),
}

async fn reconcile(team: Arc<Team>, roles: Arc<Api<ClusterRole>>) -> Result<Action, Error> {
    // The cleanup is kube-tether's. Do not make again what it deletes.
    if team.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let name = format!("team:{}:{}", team.namespace().unwrap_or_default(), team.name_any());
    let mut role = ClusterRole::default();
    role.metadata.name = Some(name.clone());
    kube_tether::mark(&mut role, &*team)?;
    roles.patch(&name, &PatchParams::apply("team-operator"), &Patch::Apply(role)).await?;
    Ok(Action::await_change())
}

pub async fn run(client: Client) {
    let teams = Api::<Team>::all(client.clone());
    let roles = Arc::new(Api::all(client));
    Controller::new(teams, Default::default())
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), roles)
        .for_each(async |result| drop(result.inspect_err(|error| eprintln!("{error:?}"))))
        .await;
}
