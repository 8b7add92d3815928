//! Asks the API server what the collector's account may do, and writes the RBAC for what it may not.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Doctor, Verdict};
use crate::cluster::{Call, Failure};
use crate::install;
use crate::model::names;
use crate::model::text::hex;

const CHECK: &str = "permissions";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    /// Only the Lease is needed in just one namespace.
    is_local: bool,
    group: String,
    resource: String,
    verb: &'static str,
}

fn needs(group: &str, resource: &str, verbs: &[&'static str]) -> Vec<Need> {
    let need = |verb: &&'static str| Need { is_local: false, group: group.into(), resource: resource.into(), verb };
    verbs.iter().map(need).collect()
}

impl Doctor<'_> {
    fn account(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, names::APP)
    }

    async fn may(&self, need: &Need) -> Result<bool, Failure> {
        let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
        let mut attributes =
            json!({"group": need.group, "resource": resource, "subresource": subresource, "verb": need.verb});
        if need.is_local {
            attributes["namespace"] = json!(self.namespace);
            attributes["name"] = json!(if need.verb == "create" { "" } else { names::APP });
        }
        let groups =
            ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{}", self.namespace)];
        let review = json!({"spec": {"user": self.account(), "groups": groups, "resourceAttributes": attributes}});
        let call = Call::path("/apis/authorization.k8s.io/v1/subjectaccessreviews").post(&review);
        Ok(self.collector.cluster.json::<Value>(&call).await?["status"]["allowed"] == true)
    }

    async fn denied(&self, needs: impl IntoIterator<Item = Need>) -> Result<Vec<Need>, Failure> {
        let answers = futures::stream::iter(needs).map(async |need| Ok((!self.may(&need).await?).then_some(need)));
        answers.buffered(16).try_filter_map(async |need| Ok(need)).try_collect().await
    }

    async fn lacking(&self) -> Result<Vec<Need>, Failure> {
        let mut wanted = BTreeSet::new();
        let catalog = self.collector.catalog();
        self.collector
            .scope()
            .iter()
            .for_each(|kind| wanted.extend(needs(&kind.id.group, &kind.plural, install::COLLECT)));
        for kind in self.collector.policies().sound.iter().filter_map(|policy| catalog.get(&policy.kind)) {
            wanted.extend(needs(&kind.id.group, &kind.plural, &["get", "list", "watch", "patch"]));
        }
        wanted.extend(needs(names::GROUP, "tethers", &["get", "list", "watch", "create", "delete"]));
        wanted.extend(needs(names::GROUP, "cleanuppolicies", &["list", "watch"]));
        wanted.extend(
            ["tethers/status", "cleanuppolicies/status"].into_iter().flat_map(|r| needs(names::GROUP, r, &["update"])),
        );
        wanted.extend(needs("events.k8s.io", "events", &["create"]));
        let lease = needs("coordination.k8s.io", "leases", &["get", "create", "update"]);
        wanted.extend(lease.into_iter().map(|need| Need { is_local: true, ..need }));
        // One question settles a verb that is granted on everything.
        let partly = self.denied(needs("*", "*", install::COLLECT)).await?;
        wanted
            .retain(|need| !install::COLLECT.contains(&need.verb) || partly.iter().any(|wild| wild.verb == need.verb));
        self.denied(wanted).await
    }

    /// Returns the objects that would grant what is missing.
    pub(super) async fn permissions(&mut self) -> Vec<Value> {
        let lacking = self.lacking().await.unwrap_or_else(|failure| {
            self.note(Verdict::Problem, CHECK, format!("cannot ask what the controller may do: {failure}"));
            Vec::new()
        });
        let mut verbs: BTreeMap<(bool, &str, &str), Vec<&str>> = BTreeMap::new();
        lacking
            .iter()
            .for_each(|need| verbs.entry((need.is_local, &need.group, &need.resource)).or_default().push(need.verb));
        let (mut everywhere, mut local) = (Vec::new(), Vec::new());
        for ((is_local, group, resource), verbs) in &verbs {
            let name = format!("{resource}.{group}");
            self.note(
                Verdict::Problem,
                CHECK,
                format!("the controller may not {} {}", verbs.join(", "), name.trim_end_matches('.')),
            );
            if *is_local { &mut local } else { &mut everywhere }.push(install::rule(group, &[resource], verbs));
        }
        self.otherwise(
            CHECK,
            format!("{} may {} every kind that is not excluded", self.account(), install::COLLECT.join(", ")),
        );
        // Named by its content, so that applying it never takes away what an earlier one granted.
        let digest = Sha256::digest(json!([everywhere, local]).to_string());
        let name = format!("{}-granted-{}", names::APP, hex(&digest[..4]));
        install::grants(self.namespace, &name, names::APP, &everywhere, &local)
    }
}
