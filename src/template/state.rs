//! How an instance stands, as its clients see it.

use crate::api::TemplateInstance;

/// The types of an instance's conditions.
pub const READY: &str = "Ready";
pub const FAILURE: &str = "InstantiateFailure";

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// `tether instantiate` has not looked at it yet.
    New,
    /// With what is being done or waited for.
    Working(String),
    Ready,
    /// For good, with the cause and the way out. What was created stays until the instance is deleted.
    Failed(String),
    Deleting,
}

impl State {
    pub fn of(instance: &TemplateInstance) -> Self {
        let condition = |name| instance.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == name);
        match (condition(READY), condition(FAILURE)) {
            _ if instance.metadata.deletion_timestamp.is_some() => Self::Deleting,
            (_, Some(failure)) if failure.status == "True" => Self::Failed(failure.message.clone()),
            (Some(ready), _) if ready.status == "True" => Self::Ready,
            (Some(ready), _) => Self::Working(ready.message.clone()),
            (None, _) => Self::New,
        }
    }
}
