//! Reads a platform's request. Fields are checked one by one, because serde's messages would quote their values.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Path};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http::header::EXPECT;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::Broker;
use super::memory::Reservation;
use super::reply::BrokerError;
use crate::api::Requester;
use crate::document::{MAP_SIZE, Size};
use crate::model::text::clip;
use crate::service::endpoints::READ_TIMEOUT;
use crate::template::Values;

const IDENTITY: &str = "X-Broker-API-Originating-Identity";
const BODY_BYTES: usize = 1 << 20;
/// A client that is cut off while it sends may never see the 413, so this much is read and thrown away.
const DRAINED_BYTES: usize = 16 << 20;
/// How many maps, lists and scalars a body may hold.
const BODY_VALUES: usize = 10_000;

#[derive(Debug, PartialEq)]
pub enum Origin {
    /// The platform acts by itself, as when it polls or cleans up after a failure.
    Platform,
    Kubernetes(Requester),
    /// A user of another platform, who is nobody in this cluster.
    Foreign,
}

pub struct Request {
    pub instance_id: String,
    /// Empty unless the route has one.
    pub binding_id: String,
    pub origin: Origin,
    pub memory: Reservation,
    query: HashMap<String, String>,
    body: Map<String, Value>,
}

#[derive(Deserialize)]
struct Ids {
    instance_id: String,
    #[serde(default)]
    binding_id: String,
}

/// The most that a request with this many bytes of JSON can need: for the maps in it, and for its text in the body,
/// the parsed body, the values, and a Secret on its way to the API server.
fn memory_for(bytes: usize) -> usize {
    (bytes / 2).min(BODY_VALUES) * MAP_SIZE + 10 * bytes
}

impl FromRequest<Arc<Broker>> for Request {
    type Rejection = BrokerError;

    async fn from_request(request: axum::extract::Request, state: &Arc<Broker>) -> Result<Self, BrokerError> {
        let (mut head, body) = request.into_parts();
        let in_head = head.headers.get(IDENTITY).map_or(0, |identity| identity.len())
            + head.uri.path_and_query().map_or(0, |path| path.as_str().len());
        let in_body = body.size_hint().exact().and_then(|bytes| bytes.try_into().ok()).unwrap_or(BODY_BYTES);
        let memory = state.request_memory.reserve(memory_for(in_head + in_body.min(BODY_BYTES))).await?;
        let body = match head.method {
            Method::PUT | Method::PATCH => parse(&read(&head.headers, body).await?)?,
            _ => Map::new(),
        };
        let ids = Path::<Ids>::from_request_parts(&mut head, state).await;
        let Path(Ids { instance_id, binding_id }) =
            ids.map_err(|_| BrokerError::bad("an ID must be percent-encoded UTF-8"))?;
        if instance_id.is_empty() {
            return Err(BrokerError::bad("the instance ID is empty"));
        }
        let query: HashMap<_, _> =
            form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let is_boolean = |value: &String| ["true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word));
        if !query.get("accepts_incomplete").is_none_or(is_boolean) {
            return Err(BrokerError::bad("accepts_incomplete must be true or false"));
        }
        let origin = origin(&head.headers).map_err(|why| BrokerError::bad(format!("{IDENTITY} {why}")))?;
        Ok(Self { instance_id, binding_id, origin, memory, query, body })
    }
}

impl Request {
    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn require_async(&self) -> Result<(), BrokerError> {
        if self.query("accepts_incomplete").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(());
        }
        Err(BrokerError::coded("AsyncRequired", "this operation is asynchronous; send accepts_incomplete=true"))
    }

    /// The service and the plan that a DELETE names.
    pub fn plan_in_query(&self) -> Result<[&str; 2], BrokerError> {
        let required = |name| {
            self.query(name).ok_or_else(|| BrokerError::bad(format!("{name} is missing from the query, or empty")))
        };
        Ok([required("service_id")?, required("plan_id")?])
    }

    pub fn plan_in_body(&self) -> Result<[&str; 2], BrokerError> {
        Ok([self.required("service_id")?, self.required("plan_id")?])
    }

    pub fn required(&self, name: &str) -> Result<&str, BrokerError> {
        self.text(name)?.ok_or_else(|| BrokerError::bad(format!("{name} is missing from the body, or empty")))
    }

    /// The body's field at a dotted path. A null counts as absent.
    fn field(&self, path: &str) -> Result<Option<&Value>, BrokerError> {
        let field = match path.rsplit_once('.') {
            Some((parent, name)) => self.object(parent)?.and_then(|parent| parent.get(name)),
            None => self.body.get(path),
        };
        Ok(field.filter(|value| !value.is_null()))
    }

    /// An empty string counts as absent.
    pub fn text(&self, path: &str) -> Result<Option<&str>, BrokerError> {
        let wrong = || BrokerError::bad(format!("{path} must be a string"));
        let text = self.field(path)?.map(|value| value.as_str().ok_or_else(wrong)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub fn object(&self, path: &str) -> Result<Option<&Map<String, Value>>, BrokerError> {
        let wrong = || BrokerError::bad(format!("{path} must be an object"));
        self.field(path)?.map(|value| value.as_object().ok_or_else(wrong)).transpose()
    }

    pub fn parameters(&self) -> Result<Values, BrokerError> {
        let text = |(name, value): (&String, &Value)| match value {
            Value::String(value) => Ok((name.clone(), value.clone())),
            _ => Err(BrokerError::bad(format!("the parameter {} must be a string; put it in quotes", clip(name, 80)))),
        };
        self.object("parameters")?.into_iter().flatten().map(text).collect()
    }
}

async fn read(headers: &HeaderMap, mut body: Body) -> Result<Vec<u8>, BrokerError> {
    let too_large = || BrokerError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 1 MiB");
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > if headers.contains_key(EXPECT) { BODY_BYTES } else { DRAINED_BYTES } {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut total = 0;
    let whole = tokio::time::timeout(READ_TIMEOUT, async {
        while total <= DRAINED_BYTES
            && let Some(frame) = body.frame().await
        {
            let data = frame.map_err(|_| BrokerError::bad("the body broke off"))?.into_data().unwrap_or_default();
            total += data.len();
            if total.max(declared) <= BODY_BYTES {
                bytes.extend_from_slice(&data);
            }
        }
        Ok(())
    });
    match whole.await {
        _ if total.max(declared) > BODY_BYTES => Err(too_large()),
        Ok(read) => read.map(|()| bytes),
        Err(_) => Err(BrokerError::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 seconds")),
    }
}

fn parse(body: &[u8]) -> Result<Map<String, Value>, BrokerError> {
    // A syntax error gives a position, and quotes nothing. Neither this check nor the count takes memory.
    let not_json = |error| BrokerError::bad(format!("the body is not JSON: {error}"));
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice::<IgnoredAny>(body).map_err(not_json)?;
    if Size::of_json(body).values > BODY_VALUES {
        let why = format!("the body is over the limit of {BODY_VALUES} values");
        return Err(BrokerError::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    match serde_json::from_slice(body).map_err(not_json)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(BrokerError::bad("the body must be a JSON object")),
    }
}

/// Go writes an empty list or map as null.
#[derive(Deserialize)]
struct User {
    username: String,
    uid: Option<String>,
    groups: Option<Vec<String>>,
    extra: Option<BTreeMap<String, Vec<String>>>,
}

fn origin(headers: &HeaderMap) -> Result<Origin, &'static str> {
    let mut all = headers.get_all(IDENTITY).iter();
    let Some(header) = all.next() else { return Ok(Origin::Platform) };
    if all.next().is_some() {
        return Err("is there twice");
    }
    let parts = header.to_str().ok().and_then(|text| text.trim().split_once(' '));
    let (platform, value) = parts.ok_or("must be a platform's name, a space, and JSON in base64")?;
    let json = BASE64_STANDARD_NO_PAD.decode(value.trim().trim_end_matches('=')).map_err(|_| "is not in base64")?;
    let fields: Map<String, Value> = serde_json::from_slice(&json).map_err(|_| "does not hold a JSON object")?;
    if !platform.eq_ignore_ascii_case("kubernetes") {
        return Ok(Origin::Foreign);
    }
    let user: User = serde_json::from_value(fields.into())
        .map_err(|_| "must have a username, and may have a uid, a list of groups, and lists under extra")?;
    let user = Requester {
        username: user.username,
        uid: user.uid.unwrap_or_default(),
        groups: user.groups.unwrap_or_default(),
        extra: user.extra.unwrap_or_default(),
    };
    // Impersonation goes through headers, where such a name would turn into another.
    let names = || user.groups.iter().chain(user.extra.keys()).chain([&user.username]);
    let texts = || names().chain(user.extra.values().flatten()).chain([&user.uid]);
    if names().any(String::is_empty) || texts().any(|text| text.trim() != text || text.contains(char::is_control)) {
        return Err("has a name that is empty, has a control character, or has a space at its end");
    }
    Ok(Origin::Kubernetes(user))
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    fn of(platform: &str, json: &str) -> Result<Origin, &'static str> {
        let mut headers = HeaderMap::new();
        headers.insert(IDENTITY, format!("{platform} {}", BASE64_STANDARD.encode(json)).parse().unwrap());
        origin(&headers)
    }

    #[test]
    fn only_a_kubernetes_identity_names_a_user() {
        let ann = Requester { username: "ann".into(), ..Requester::default() };
        assert_eq!(of("kubernetes", r#"{"username":"ann","groups":null,"more":1}"#), Ok(Origin::Kubernetes(ann)));
        assert_eq!(of("cloudfoundry", r#"{"username":"ann"}"#), Ok(Origin::Foreign));
        assert_eq!(origin(&HeaderMap::new()), Ok(Origin::Platform));
    }

    #[test]
    fn an_identity_that_would_change_on_its_way_is_refused() {
        for json in [r#"{"username":""}"#, r#"{"username":"a "}"#, r#"{"username":"a","groups":[" b"]}"#, r#"["a"]"#] {
            assert!(of("kubernetes", json).is_err(), "{json}");
        }
    }
}
