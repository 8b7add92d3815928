//! Answers the rules' questions with live reads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::timeout;

use super::Reader;

use crate::cluster::Failure;
use crate::facts::{Answer, Facts, Inventory, List, Question, Standing};
use crate::model::{GroupKind, Object, OwnerLink, is_uid};
use crate::plan::{OwnerStatus, Plan, Rules};

const READS_AT_ONCE: usize = 16;
/// Once reads have taken this long, the rest of the questions are left without an answer until the next try.
const READS: Duration = Duration::from_secs(15);
/// The same for all that takes lists.
const LISTS: Duration = Duration::from_secs(120);

impl Reader {
    /// What `rule` returns once all of its questions are answered, by reads that begin now.
    pub async fn settle<T>(&self, rule: impl Fn(&Facts) -> T) -> T {
        self.settle_with(&mut Facts::default(), None, rule).await
    }

    /// The same on top of `facts`. A kind that may not be listed everywhere is listed in the namespace `fallback`.
    pub async fn settle_with<T>(&self, facts: &mut Facts, fallback: Option<&str>, rule: impl Fn(&Facts) -> T) -> T {
        facts.learn([(Question::Catalog, Answer::Catalog(self.catalog()))]);
        loop {
            let result = rule(facts);
            let questions = facts.take_questions();
            if questions.is_empty() {
                return result;
            }
            drop(result);
            facts.learn(Box::pin(self.answer(questions, fallback)).await);
        }
    }

    /// A plan in which every question has been asked.
    pub async fn plan(&self, rules: &Rules, objects: &[Arc<Object>]) -> Plan {
        self.settle(|facts| Plan::new(rules, facts, objects)).await
    }

    /// The same for several owners, who share the reads.
    pub async fn plans(&self, owners: &[(&Rules, &[Arc<Object>])]) -> Vec<Plan> {
        self.settle(|facts| owners.iter().map(|(rules, objects)| Plan::new(rules, facts, objects)).collect()).await
    }

    /// Every question gets an answer, if only that there is none.
    pub async fn answer(&self, questions: Vec<Question>, fallback: Option<&str>) -> Vec<(Question, Answer)> {
        let mut answers: HashMap<Question, Answer> = HashMap::new();
        let mut reads = Vec::new();
        let mut lists: HashMap<List, Vec<String>> = HashMap::new();
        let mut containers = Vec::new();
        for question in &questions {
            match question {
                Question::Catalog => drop(answers.insert(Question::Catalog, Answer::Catalog(self.catalog()))),
                Question::Listed(list, key) => lists.entry(list.clone()).or_default().push(key.clone()),
                Question::Restores(_) | Question::Contents(_) => containers.push(question),
                Question::Owner(..)
                | Question::OwnerObject(..)
                | Question::Object { .. }
                | Question::Claim(_)
                | Question::OwnersAtDeletion(_)
                | Question::Manifest { .. } => reads.push(question),
            }
        }
        let unrecorded = self.answer_reads(&reads, &mut answers).await;
        let answer_lists = async {
            answers.extend(self.find_unrecorded(&unrecorded).await);
            let lists: Vec<_> = lists.into_iter().map(|(list, keys)| self.answer_list(list, keys, fallback)).collect();
            let mut lists = futures::stream::iter(lists).buffer_unordered(READS_AT_ONCE);
            while let Some(listed) = lists.next().await {
                answers.extend(listed);
            }
            // All at once, so that they share a round.
            let looks: Vec<_> = containers.into_iter().map(|question| self.container_answer(question)).collect();
            answers.extend(join_all(looks).await);
        };
        drop(timeout(LISTS, Box::pin(answer_lists)).await);
        for question in questions {
            let no_answer = || Answer::Unreadable("the API server fails, or does not answer in time".into());
            answers.entry(question).or_insert_with(no_answer);
        }
        answers.into_iter().collect()
    }

    /// Answers what takes one read each, and returns the questions about owners that have no record.
    async fn answer_reads<'q>(
        &self,
        reads: &[&'q Question],
        answers: &mut HashMap<Question, Answer>,
    ) -> Vec<&'q Question> {
        let mut unrecorded = Vec::new();
        if reads.is_empty() {
            return unrecorded;
        }
        let scope = self.scope().iter().map(|kind| kind.id.clone()).collect();
        for chunk in reads.chunks(READS_AT_ONCE) {
            let reads: Vec<_> =
                chunk.iter().map(|question| timeout(READS, self.read_answer(question, &scope))).collect();
            let results = join_all(reads).await;
            let has_timed_out = results.iter().any(Result::is_err);
            for (question, result) in chunk.iter().zip(results) {
                match result {
                    Ok(Ok(None)) => unrecorded.push(*question),
                    Ok(Ok(Some(answer))) | Ok(Err(answer)) => drop(answers.insert((*question).clone(), answer)),
                    Err(_) => {}
                }
            }
            if has_timed_out {
                break;
            }
        }
        unrecorded
    }

    /// `None` for an owner without a record.
    async fn read_answer(&self, question: &Question, scope: &HashSet<GroupKind>) -> Result<Option<Answer>, Answer> {
        let policies = self.policies();
        let protection = self.protection();
        let unreadable = |why: String| Answer::Unreadable(format!("that owner cannot be read: {why}"));
        Ok(Some(match question {
            Question::Owner(OwnerLink::Uid(_), uid) if self.presumed_live.contains(uid) => {
                Answer::Standing(Standing::Live(Default::default()))
            }
            Question::Owner(link @ OwnerLink::Uid(_), uid) => {
                let record = self.cluster.record(uid).await.map_err(|failure| unreadable(failure.to_string()))?;
                let Some(record) = record else { return Ok(None) };
                let owner = self.locate(&record).await;
                let standing =
                    Standing::by_uid(link, Some(&record), &owner, (&policies, &protection), self.cluster.now());
                Answer::Standing(standing.map_err(unreadable)?)
            }
            Question::Owner(link @ OwnerLink::Name(..), reference) => {
                let namesake = self.find_owner(link, reference).await.map_err(unreadable)?;
                Answer::Standing(Standing::by_name(
                    link,
                    namesake.as_deref(),
                    (&policies, &protection),
                    self.cluster.now(),
                ))
            }
            Question::OwnerObject(link, owner) => {
                Answer::Object(self.find_owner(link, owner).await.map_err(unreadable)?)
            }
            Question::Object { kind, namespace, name, uid } => {
                self.sight(kind, (namespace, name, uid.as_deref()), scope).await
            }
            Question::Manifest { store, namespace, name } => {
                let record = Object::new(store.clone(), namespace, name, "");
                let release = self.helm_release(&record).await.map_err(Answer::Unreadable)?;
                Answer::Manifest(Arc::new(Inventory::of_release(&release)))
            }
            Question::Claim(volume) => self.claim_of(volume, scope).await,
            Question::OwnersAtDeletion(crd) => self.owners_at_deletion(crd).await.map_or_else(
                |failure| Answer::Unreadable(format!("the owners of {crd} cannot be counted: {failure}")),
                Answer::Count,
            ),
            _ => return Ok(None),
        }))
    }

    /// What has the name that `link` gives. By UID, only its record says where an owner is.
    async fn find_owner(&self, link: &OwnerLink, owner: &str) -> Result<Option<Arc<Object>>, String> {
        if let OwnerLink::Name(kind, _) = link {
            let name = crate::api::OwnerName::parse(kind, owner);
            return self.find(kind, &name.namespace, &name.name, None).await;
        }
        let record = self.cluster.record(owner).await.map_err(|failure| failure.to_string())?;
        let Some(record) = record else { return Ok(None) };
        match self.locate(&record).await {
            OwnerStatus::Alive(owner) => Ok(Some(owner)),
            OwnerStatus::Unreadable(why) => Err(why),
            _ => Ok(crate::plan::just_collected(&record, self.cluster.now()).map(Arc::new)),
        }
    }

    /// The object of this name. Where a kind has namespaces and none is given, the UID tells which.
    async fn find(
        &self,
        id: &GroupKind,
        namespace: &str,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Option<Arc<Object>>, String> {
        let mut catalog = self.catalog();
        if catalog.get(id).is_none() {
            // It may be newer than what is known.
            catalog = self.rediscover().await.map_err(|failure| failure.to_string())?;
        }
        let found = match catalog.get(id) {
            None if catalog.hides(id) => return Err(format!("the kind {id} is registered but not served")),
            None => Ok(None),
            Some(kind) if kind.namespaced && namespace.is_empty() => {
                let pick = |object: Object| Vec::from_iter(Some(object).filter(|object| Some(&*object.uid) == uid));
                self.list_kind(kind, pick).await.map(|mut all| all.pop()).map_err(|trouble| trouble.failure)
            }
            Some(kind) => self.cluster.get(kind, namespace, name).await,
        };
        found.map(|found| found.map(Arc::new)).map_err(|failure| failure.to_string())
    }

    async fn sight(
        &self,
        id: &GroupKind,
        (namespace, name, uid): (&str, &str, Option<&str>),
        scope: &HashSet<GroupKind>,
    ) -> Answer {
        if !scope.contains(id) && self.catalog().get(id).is_some() {
            return Answer::Excluded;
        }
        let unreadable =
            |why| Answer::Unreadable(format!("{} cannot be read: {why}", crate::model::reference(id, namespace, name)));
        self.find(id, namespace, name, uid).await.map_or_else(unreadable, Answer::Object)
    }

    async fn claim_of(&self, volume: &str, scope: &HashSet<GroupKind>) -> Answer {
        let kind = crate::model::Kind::known("v1", "PersistentVolume", "persistentvolumes", false);
        if !scope.contains(&kind.id) {
            return Answer::Excluded;
        }
        let volume: Value = match self.cluster.read(&kind, "", volume).await {
            Ok(volume) => volume.unwrap_or_default(),
            Err(failure) => return Answer::Unreadable(format!("its claim cannot be found: {failure}")),
        };
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|field| volume["spec"]["claimRef"][field].as_str());
        let (Some(namespace), Some(name)) = (namespace, name) else { return Answer::Object(None) };
        match self.sight(&GroupKind::new("", "PersistentVolumeClaim"), (namespace, name, uid), scope).await {
            // A volume that is reserved for a claim has no UID of it yet.
            Answer::Object(claim) => Answer::Object(claim.filter(|claim| uid.is_none_or(|uid| *uid == *claim.uid))),
            answer => answer,
        }
    }

    /// Looks for owners so new that they have no record yet, with one list of each kind whose policies use their label.
    async fn find_unrecorded(&self, questions: &[&Question]) -> Vec<(Question, Answer)> {
        let policies = self.policies();
        let protection = self.protection();
        let catalog = self.catalog();
        let owners =
            questions.iter().filter_map(|q| if let Question::Owner(link, uid) = q { Some((link, uid)) } else { None });
        let owners: Vec<_> = owners.collect();
        let uids: HashSet<&str> = owners.iter().map(|(_, uid)| &***uid).filter(|uid| is_uid(uid)).collect();
        let kinds_of = |link: &OwnerLink| -> Vec<&GroupKind> {
            policies.sound.iter().filter(|policy| policy.links.contains(link)).map(|policy| &policy.kind).collect()
        };
        let kinds: BTreeSet<&GroupKind> =
            owners.iter().filter(|(_, uid)| is_uid(uid)).flat_map(|(link, _)| kinds_of(link)).collect();
        let mut found = HashMap::new();
        let mut failed = HashMap::new();
        for id in kinds {
            let pick = |object: Object| Vec::from_iter(Some(object).filter(|object| uids.contains(&*object.uid)));
            let listed = match catalog.get(id) {
                Some(kind) => self.list_kind(kind, pick).await.map_err(|trouble| trouble.failure),
                None if catalog.hides(id) => Err(Failure::NotServed(id.to_string())),
                None => Ok(Vec::new()),
            };
            match listed {
                Ok(objects) => found.extend(objects.into_iter().map(|object| (object.uid.clone(), Arc::new(object)))),
                Err(failure) => drop(failed.insert(id, failure)),
            }
        }
        let answer = |link: &OwnerLink, uid: &str| {
            let owner = match (found.get(uid), kinds_of(link).into_iter().find_map(|id| failed.get(id))) {
                (Some(owner), _) => OwnerStatus::Alive(owner.clone()),
                (None, Some(failure)) if is_uid(uid) => OwnerStatus::Unreadable(failure.to_string()),
                (None, _) => OwnerStatus::Unrecorded,
            };
            let standing = Standing::by_uid(link, None, &owner, (&policies, &protection), self.cluster.now());
            standing
                .map_or_else(|why| Answer::Unreadable(format!("that owner cannot be read: {why}")), Answer::Standing)
        };
        owners.iter().map(|(link, uid)| (Question::Owner((*link).clone(), (*uid).clone()), answer(link, uid))).collect()
    }
}
