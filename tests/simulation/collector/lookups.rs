//! The live reads: lists, and the answers to the planner's questions.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Collector, FAILED, Failure};
use crate::api::Blocker;
use crate::lifecycle::cleanup::{Listed, Listing, Setback};
use crate::model::{Object, OwnerLink, Uid};
use crate::plan::{
    Ancestry, Answer, Container, Doubt, Facts, Grounds, Judge, Link, Obstacle, OwnerStatus, Plan, Question, Rules,
    Standing, default_wave,
};
use crate::render;
use crate::server::Server;
use crate::world::{KINDS, Kind};

fn readable(server: &Server, wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
    let all = server.all().filter(|(name, object)| server.can_read(name.kind()) && wanted(object));
    all.map(|(_, object)| object.clone()).collect()
}

impl Collector<'_> {
    pub(super) async fn list(&self, rules: &Rules, Listing { kinds, needed, .. }: &Listing) -> Result<Listed, Setback> {
        let list = |server: &mut Server| {
            let objects = readable(server, |object| kinds.includes(&object.kind.id) && rules.concern(object));
            let mut listed = Listed { objects, ..Listed::default() };
            let failed = KINDS.into_iter().filter(|kind| !server.can_read(*kind)).map(|kind| self.stock.kind(kind));
            for kind in failed.filter(|kind| kinds.includes(&kind.id)) {
                listed.unverified.push(kind.id.to_string());
                if needed.iter().any(|seen| seen.kind == kind.id.kind) {
                    listed.unread.push((kind.id.clone(), default_wave(kind), FAILED.blocker(&kind.id)));
                }
            }
            listed
        };
        self.request(list).await.map_err(Failure::setback)
    }

    pub(super) async fn children(&self) -> Result<Vec<Arc<Object>>, Setback> {
        self.request(|server| readable(server, |object| !object.owner_refs.is_empty())).await.map_err(Failure::setback)
    }

    pub(super) async fn restores_in(&self, container: &Container) -> Result<BTreeSet<String>, Failure> {
        let (Container::Namespace(name) | Container::NamespaceAsOf(name, _) | Container::Crd(name)) = container;
        let contents =
            self.request(|server| readable(server, |it| it.namespace == *name && container.counts(it))).await?;
        Ok(contents.iter().filter_map(|object| object.restore().map(str::to_owned)).collect())
    }

    pub(super) async fn plan(&self, rules: &Rules, objects: &[Arc<Object>]) -> Plan {
        let mut facts = Facts::default();
        loop {
            let plan = Plan::new(rules, &facts, objects);
            match plan.questions() {
                questions if questions.is_empty() => return plan,
                questions => facts.learn(self.answer(questions).await),
            }
        }
    }

    pub(super) async fn answer(&self, questions: Vec<(Question, Arc<Object>)>) -> Vec<(Question, Answer)> {
        let mut answers: Vec<(Question, Answer)> = Vec::new();
        for (question, _) in questions {
            if answers.iter().all(|(asked, _)| *asked != question) {
                let answer = self.read_answer(&question).await.unwrap_or(Answer::Unreadable(String::new()));
                answers.push((question, answer));
            }
        }
        answers
    }

    async fn read_answer(&self, question: &Question) -> Result<Answer, Failure> {
        let (policies, protection) = (self.policies(), self.protection());
        Ok(match question {
            Question::Owner(link @ OwnerLink::Uid(_), uid) => {
                let record = self.request(|server| server.records[render::id(uid)].clone()).await?;
                let is_searched = policies.sound.iter().skip(1).any(|policy| policy.links.contains(link));
                // Without a record, the owner is looked for by its UID in the kinds of the policies.
                let owner = match self.locate(uid).await {
                    owner if record.is_some() => owner,
                    owner @ (OwnerStatus::Alive(_) | OwnerStatus::Unreadable(_)) if is_searched => owner,
                    _ => OwnerStatus::Unrecorded,
                };
                let standing =
                    Standing::by_uid(record.as_deref(), &owner, (&policies, &protection), self.clock.timestamp());
                standing.map_or_else(Answer::Unreadable, Answer::Standing)
            }
            Question::Owner(link, reference) => {
                let namesake = self.get(self.stock.by_reference(reference).unwrap()).await?;
                Answer::Standing(Standing::by_name(
                    link,
                    namesake.as_deref(),
                    (&policies, &protection),
                    self.clock.timestamp(),
                ))
            }
            Question::Object { kind, namespace, name, .. } => {
                Answer::Object(self.get(self.stock.name(kind, namespace, name).unwrap()).await?)
            }
            Question::Restores(container) => Answer::Restores(self.restores_in(container).await?),
            question => unreachable!("nothing in this world gives cause for {question:?}"),
        })
    }

    pub(super) async fn check_contents(&self, rules: &Rules, namespace: &Object) -> Result<(), Obstacle> {
        let list = |server: &mut Server| {
            let is_hidden = |kind: Kind| !server.can_read(kind) && server.stock.kind(kind).namespaced;
            (readable(server, |object| object.namespace == namespace.name), KINDS.into_iter().any(is_hidden))
        };
        let unchecked = || Obstacle::from(Blocker::unchecked(namespace, &FAILED.blocker("a kind")));
        let ((contents, is_partial), mut facts) =
            (self.request(list).await.map_err(|_| unchecked())?, Facts::default());
        loop {
            let mut questions = Vec::new();
            for content in &contents {
                match Judge::new(rules, &facts, &contents).why_in_use(namespace, content, true) {
                    Ok(None) => {}
                    Err(Doubt::Unasked(question)) => questions.push((*question, content.clone())),
                    Ok(Some(why)) | Err(Doubt::Unreadable(why)) => {
                        let blocker = Blocker::in_use(namespace, &content.reference(), &why);
                        return Err(Obstacle { blocker, content: Some(content.clone()) });
                    }
                }
            }
            if questions.is_empty() {
                return if is_partial { Err(unchecked()) } else { Ok(()) };
            }
            facts.learn(self.answer(questions).await);
        }
    }

    pub(super) async fn above(&self, grounds: &Grounds) -> Result<HashSet<Uid>, Failure> {
        let Grounds::Deleted { owner, .. } = grounds else { return Ok(HashSet::new()) };
        let Some(owner) = self.refresh(&owner.uid).await? else { return Ok(HashSet::new()) };
        let (policies, protection) = (self.policies(), self.protection());
        let mut walk = Ancestry::of(owner, &policies, &protection);
        while let Some((from, link)) = walk.next_link() {
            let to = match &link {
                Link::Owner(OwnerLink::Uid(_), uid) if self.server.borrow().records[render::id(uid)].is_none() => None,
                Link::Owner(OwnerLink::Uid(_), uid) => self.refresh(uid).await?,
                Link::Owner(_, reference) => self.get(self.stock.by_reference(reference).unwrap()).await?,
                Link::Parent(parent) => self.refresh(&Uid::from(&*parent.uid)).await?,
                Link::Namespace(name) => match self.stock.name(&self.stock.kind(Kind::Namespace).id, "", name) {
                    Some(name) => self.get(name).await?,
                    None => None,
                },
                Link::Crd(_) => None,
            };
            to.into_iter().for_each(|to| walk.reach(&from, &link, to));
        }
        Ok(walk.above)
    }
}
