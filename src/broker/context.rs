//! What a platform says of where an instance belongs, such as a Cloud Foundry space. It is for people to read.

use std::collections::BTreeMap;

use serde_json::json;

use super::reply::BrokerError;
use super::request::Request;
use crate::model::text::clip;

/// On the TemplateInstance, with a JSON object of strings.
pub const CONTEXT_ANNOTATION: &str = "kube-tether.dev/broker-context";
const FIELDS: usize = 32;
const FIELD_BYTES: usize = 256;

/// The text fields of `context`, and the two older fields beside it. `None` if there is none.
pub fn of(request: &Request) -> Result<Option<String>, BrokerError> {
    let mut fields = BTreeMap::new();
    for name in ["organization_guid", "space_guid"] {
        if let Some(value) = request.text(name)? {
            fields.insert(name.to_owned(), clip(value, FIELD_BYTES));
        }
    }
    let context = request.object("context")?.into_iter().flatten();
    for (name, value) in context.filter_map(|(name, value)| Some((name, value.as_str()?))).take(FIELDS) {
        fields.insert(clip(name, FIELD_BYTES), clip(value, FIELD_BYTES));
    }
    Ok(if fields.is_empty() { None } else { Some(json!(fields).to_string()) })
}
