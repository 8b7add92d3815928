//! What carries the UID of an owner that is not known to be alive. The sweep and the audit judge it the same way.

use std::sync::Arc;
use std::time::Duration;

use super::{Collector, Depth};
use crate::api::Record;
use crate::cluster::Failure;
use crate::model::{Kind, Object, names};
use crate::plan::{Finding, Lateness, OwnerStatus, Plan, Role, Rules, Standings, judge};

pub struct Case {
    pub rules: Rules,
    /// The record of the UID, whether or not it counts.
    pub record: Option<Record>,
    pub owner: OwnerStatus,
    pub plan: Plan,
}

impl Case {
    /// The record, if it is evidence about this label.
    pub fn evidence(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| record.is_evidence() && record.status.label == self.rules.label)
    }

    /// The owner's kind, namespace and name, if they are known.
    pub fn owner_name(&self) -> Option<&crate::api::OwnerName> {
        self.record.as_ref().map(|record| &record.owner)
    }

    /// Empty for a name that no owner is known to have had.
    pub fn owner_uid(&self) -> &str {
        &self.rules.owner
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.plan.dependents().chain(self.plan.stays.iter().map(|(object, _)| object))
    }

    pub fn findings(&self) -> impl Iterator<Item = (&Arc<Object>, &Role, Finding)> {
        let dependents = self.plan.dependents().map(|object| (object, &Role::Dependent));
        let all = dependents.chain(self.plan.stays.iter().map(|(object, role)| (object, role)));
        all.filter_map(|(object, role)| Some((object, role, judge(object, role, self.evidence(), &self.owner)?)))
    }
}

impl Collector {
    /// The rules under which a sweep treats what carries `uid` in `label`.
    pub fn sweep_rules(&self, label: &str, uid: &str, record: Option<&Record>, grace: Duration) -> Rules {
        let (policies, protection) = (self.policies(), &self.settings.protection);
        let evidence = record.filter(|record| record.is_evidence() && record.status.label == label);
        let rules =
            evidence.map_or_else(|| policies.rules(uid, label, protection), |r| policies.rules_from(r, protection));
        Rules {
            lateness: Some(Lateness { owner_ended: evidence.and_then(|record| record.status.ended_at), grace }),
            ..rules
        }
    }

    pub async fn plan(&self, rules: &Rules, objects: &[Arc<Object>]) -> Plan {
        let mut standings = Standings::new();
        self.look_up_other_owners(rules, objects, &mut standings).await;
        Plan::new(rules, &standings, objects)
    }

    /// The objects of one kind that carry the owner's label.
    pub async fn labelled(&self, kind: &Arc<Kind>, rules: &Rules) -> Result<Vec<Arc<Object>>, Failure> {
        let selector = format!("{}={}", rules.label, rules.owner);
        let objects = self.list_wanted(kind, "", Some(&selector), |object| rules.is_labelled(object)).await;
        Ok(objects.map_err(|trouble| trouble.failure)?.into_iter().map(Arc::new).collect())
    }

    /// Whether consistent lists show that nothing carries the UID of `record`.
    pub async fn is_clear(&self, record: &Record) -> bool {
        let label = Some(&*record.status.label).filter(|label| !label.is_empty()).unwrap_or(names::OWNER_LABEL);
        let Ok(survey) = self.survey(label, &record.owner_uid, Depth::All).await else { return false };
        for seen in &record.status.kinds {
            if self.unread(seen, &survey.view).await.is_some() {
                return false;
            }
        }
        survey.objects.is_empty() && survey.view.troubles.iter().all(|trouble| trouble.lasting)
    }
}
