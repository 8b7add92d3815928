//! Answers the questions about what is in a Namespace or a CRD.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Reader;
use super::rounds::{Filter, Query, Target};
use crate::cluster::Failure;
use crate::facts::{Answer, Container, Question};
use crate::model::{Kinds, Object, names};
use crate::other_tools;
use crate::other_tools::argo::TrackingLabels;

impl Reader {
    pub(super) async fn container_answer(&self, question: &Question) -> (Question, Answer) {
        let answer = match question {
            Question::Restores(container) => self.restores_in(container).await.map(Answer::Restores),
            Question::Contents(container) => self.owned_contents(container).await.map(Answer::Objects),
            _ => Ok(Answer::Unreadable("the question is about no container".into())),
        };
        let unreadable = |failure| Answer::Unreadable(format!("what is in it cannot be listed: {failure}"));
        (question.clone(), answer.unwrap_or_else(unreadable))
    }

    /// The Velero restores that the contents of `container` came from.
    pub async fn restores_in(&self, container: &Container) -> Result<BTreeSet<String>, Failure> {
        let restored = self.contents(container, Some(names::VELERO_RESTORE), Arc::new(Object::is_restored)).await?;
        let counted = restored.iter().filter(|object| container.counts(object));
        Ok(counted.filter_map(|object| object.restore().map(str::to_owned)).collect())
    }

    /// The contents that name an owner in any way.
    async fn owned_contents(&self, container: &Container) -> Result<Vec<Arc<Object>>, Failure> {
        let links = self.policies().links();
        // A parent in a Namespace is among its contents itself.
        let minds_parents = matches!(container, Container::Crd(_));
        let may_be_tracked = TrackingLabels::may_exist(&self.catalog());
        let may_be_marked = move |object: &Object| {
            !other_tools::possible_marks(object).is_empty() || (may_be_tracked && object.labels.iter().next().is_some())
        };
        let names_an_owner = move |object: &Object| {
            (minds_parents && !object.owner_refs.is_empty())
                || links.iter().any(|(link, _)| link.owner_of(object).is_some())
                || other_tools::release_of_record(object).is_some()
                || (object.controller().is_none() && may_be_marked(object))
        };
        self.contents(container, None, Arc::new(names_an_owner)).await
    }

    /// A kind that stays unreadable is passed over here, and holds the container when that is about to go.
    async fn contents(
        &self,
        container: &Container,
        selector: Option<&str>,
        wanted: Filter,
    ) -> Result<Vec<Arc<Object>>, Failure> {
        let (kinds, namespace) = match container {
            Container::Namespace(name) | Container::NamespaceAsOf(name, _) => (Kinds::all(), name.clone()),
            Container::Crd(name) => {
                let catalog = self.catalog();
                let kinds = catalog.kinds.iter().filter(|kind| *kind.resource() == **name);
                (Kinds::Only(kinds.map(|kind| kind.id.clone()).collect()), Box::default())
            }
        };
        let target = Target::Within { namespace, selector: selector.map(str::to_owned), wanted };
        let round = self.round(Query::new(kinds, vec![target])).await?;
        match round.troubles.into_iter().find(|trouble| !trouble.lasting && trouble.failure.is_transient()) {
            Some(hiccup) => Err(hiccup.failure),
            None => Ok(round.objects),
        }
    }
}
