//! What made an object fit for removal when a person reviewed it, and must still hold when it is deleted.

use std::fmt;
use std::sync::Arc;

use crate::facts::{Doubt, Facts};
use crate::model::Object;

type Rule = dyn Fn(&Object, &Facts) -> Result<Option<String>, Doubt> + Send + Sync;

#[derive(Clone)]
pub struct Review {
    rule: Arc<Rule>,
    /// Whether it holds only for the very version of the object that was reviewed.
    pub is_exact: bool,
}

impl Review {
    /// `rule` says why the object must stay after all, if it must.
    pub fn new(
        rule: impl Fn(&Object, &Facts) -> Result<Option<String>, Doubt> + Send + Sync + 'static,
        is_exact: bool,
    ) -> Self {
        Self { rule: Arc::new(rule), is_exact }
    }

    /// Runs the rule again.
    pub fn objection(&self, object: &Object, facts: &Facts) -> Result<Option<String>, Doubt> {
        (self.rule)(object, facts)
    }
}

impl PartialEq for Review {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.rule, &other.rule)
    }
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Review").field("is_exact", &self.is_exact).finish_non_exhaustive()
    }
}
