//! Asks the API server what the collector's account may do, and writes the RBAC for what it may not.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Doctor, Verdict};
use crate::cluster::{Call, Failure};
use crate::install::{self, REINSTALL};
use crate::model::names;
use crate::model::text::hex;

const CHECK: &str = "permissions";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    /// Only the Lease is needed in just one namespace.
    is_local: bool,
    group: String,
    resource: String,
    /// Empty for all objects.
    name: String,
    verb: String,
}

/// Each single thing that an RBAC rule allows.
fn needs(rule: &Value, is_local: bool) -> Vec<Need> {
    let words = |field| serde_json::from_value::<Vec<String>>(rule[field].clone()).unwrap_or(vec![String::new()]);
    let group = words("apiGroups").concat();
    let mut needs = Vec::new();
    for resource in words("resources") {
        for name in words("resourceNames") {
            let need =
                |verb| Need { is_local, group: group.clone(), resource: resource.clone(), name: name.clone(), verb };
            needs.extend(words("verbs").into_iter().map(need));
        }
    }
    needs
}

impl Doctor<'_> {
    fn account(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, names::APP)
    }

    async fn may(&self, need: &Need) -> Result<bool, Failure> {
        let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
        let namespace = if need.is_local { self.namespace } else { "" };
        let attributes = json!({
            "group": need.group, "resource": resource, "subresource": subresource, "verb": need.verb,
            "namespace": namespace, "name": need.name,
        });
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

    /// `None` if the account has been given nothing at all.
    async fn lacking(&self) -> Result<Option<Vec<Need>>, Failure> {
        let own = install::own_rules().into_iter().flat_map(|rule| needs(&rule, false));
        let lease = install::lease_rules(names::APP).into_iter().flat_map(|rule| needs(&rule, true));
        let own: BTreeSet<Need> = own.chain(lease).collect();
        let mut lacking: BTreeSet<Need> = self.denied(own.clone()).await?.into_iter().collect();
        if lacking == own {
            return Ok(None);
        }
        let on = |group: &str, resource: &str, verbs| needs(&install::rule(group, &[resource], verbs), false);
        let catalog = self.collector.catalog();
        let mut wanted = BTreeSet::new();
        for kind in self.collector.scope().iter() {
            wanted.extend(on(&kind.id.group, &kind.plural, install::COLLECT));
        }
        for kind in self.collector.policies().sound.iter().filter_map(|policy| catalog.get(&policy.kind)) {
            wanted.extend(on(&kind.id.group, &kind.plural, &["get", "list", "watch", "patch"]));
        }
        // One question settles a verb that is granted on everything.
        let partly = self.denied(on("*", "*", install::COLLECT)).await?;
        wanted.retain(|need| partly.iter().any(|wild| wild.verb == need.verb));
        lacking.extend(self.denied(wanted).await?);
        Ok(Some(lacking.into_iter().collect()))
    }

    /// Returns the objects that would grant what is missing.
    pub(super) async fn permissions(&mut self) -> Vec<Value> {
        let lacking =
            self.lacking().await.map_err(|failure| format!("cannot ask what the controller may do: {failure}"));
        let has_nothing =
            || format!("{} has no permissions; {REINSTALL}, or name its namespace with -n", self.account());
        let lacking = lacking.and_then(|lacking| lacking.ok_or_else(has_nothing)).unwrap_or_else(|why| {
            self.note(Verdict::Problem, CHECK, why);
            Vec::new()
        });
        let mut verbs: BTreeMap<(bool, &str, &str, &str), Vec<&str>> = BTreeMap::new();
        for Need { is_local, group, resource, name, verb } in &lacking {
            verbs.entry((*is_local, group, resource, name)).or_default().push(verb);
        }
        let mut everywhere = Vec::new();
        let mut local = Vec::new();
        for ((is_local, group, resource, name), verbs) in &verbs {
            let what = format!("{} {name}", format!("{resource}.{group}").trim_end_matches('.'));
            self.note(
                Verdict::Problem,
                CHECK,
                format!("the controller may not {} {}", verbs.join(", "), what.trim_end()),
            );
            let mut rule = install::rule(group, &[resource], verbs);
            if !name.is_empty() {
                rule["resourceNames"] = json!([name]);
            }
            if *is_local { &mut local } else { &mut everywhere }.push(rule);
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
