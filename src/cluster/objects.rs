//! Reads and changes objects of any kind.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::page::{ListMeta, Page};
use super::wire::{AnyChange, Decode};
use super::{Call, Cluster, Failure};
use crate::model::{Kind, Object, Origin};

/// How many objects the first page of a list has, and the most that a later one has.
const PAGE: (usize, usize) = (500, 4000);
const EDIT_TRIES: u32 = 20;
/// After this many conflicts an edit stops asking that nothing at all has changed. Otherwise whatever keeps writing an
/// object could hold its owner for ever.
const STRICT_TRIES: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Propagation {
    Background,
    Foreground,
}

/// What must still be true of an object for its delete to happen.
#[derive(Clone, Copy, PartialEq)]
pub enum Precondition {
    Unchanged,
    SameUid,
}

/// The objects that match a label selector, and have a name.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub labels: Option<&'a str>,
    pub name: Option<&'a str>,
}

pub enum Deletion {
    Gone,
    Terminating(Box<Object>),
    /// It was not there.
    Absent,
}

/// Turns the one failure that proves an object's absence into `None`.
fn found<T>(result: Result<T, Failure>, wanted: &str) -> Result<Option<T>, Failure> {
    match result {
        Err(Failure::NotFound { name, .. }) if name == wanted => Ok(None),
        result => result.map(Some),
    }
}

impl Cluster {
    /// A whole object, or `None` if the server says that there is none of this name.
    pub async fn read<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        found(self.json(&Call::object(kind, namespace, name)).await, name)
    }

    /// Like `read`, for what lists deliver.
    pub async fn get<T: Decode>(&self, kind: &Arc<Kind>, namespace: &str, name: &str) -> Result<Option<T>, Failure> {
        let get = async |kind: Arc<Kind>| self.decoded(&kind, Call::object(&kind, namespace, name)).await;
        let mut result = Err(Failure::Fenced);
        for version in self.versions.to_try(kind) {
            if self.versions.settles(&version, get(version.clone()).await, &mut result) {
                break;
            }
        }
        found(result, name)
    }

    /// The present state of `object`, or `None` if it is gone, even if another has its name now.
    pub async fn refresh(&self, object: &Object) -> Result<Option<Object>, Failure> {
        let now: Option<Object> = self.get(&object.kind, &object.namespace, &object.name).await?;
        Ok(now.filter(|now| now.uid == object.uid))
    }

    pub(super) async fn decoded<T: Decode>(&self, kind: &Arc<Kind>, call: Call) -> Result<T, Failure> {
        let body = self.bytes(&call.accept(T::ONE)).await?;
        T::decode(kind, &String::from_utf8_lossy(&body))?
            .ok_or_else(|| Failure::Unavailable(format!("the server's {} cannot be understood", kind.id)))
    }

    /// Hands `each` a consistent list as it arrives, and returns its resourceVersion.
    pub async fn list<T: Decode>(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        each: impl FnMut(T),
    ) -> Result<String, Failure> {
        self.list_within(None, kind, namespace, selector, each).await
    }

    /// As `list`, with a deadline of the caller's for the first page.
    pub async fn list_within<T: Decode>(
        &self,
        first_page: Option<Duration>,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        each: impl FnMut(T),
    ) -> Result<String, Failure> {
        self.list_selected(first_page, kind, namespace, Selection { labels: selector, name: None }, each).await
    }

    /// As `list_within`, of the objects in `selection`.
    pub async fn list_selected<T: Decode>(
        &self,
        first_page: Option<Duration>,
        kind: &Arc<Kind>,
        namespace: &str,
        selection: Selection<'_>,
        mut each: impl FnMut(T),
    ) -> Result<String, Failure> {
        // A dead aggregated API may hang rather than refuse.
        let deadline = Duration::from_secs(if kind.origin == Origin::Aggregated { 10 } else { 65 });
        let call = |kind: &Kind, size: usize| {
            let mut call = selecting(kind, namespace, selection.labels);
            if let Some(name) = selection.name {
                call = call.query("fieldSelector", &format!("metadata.name={name}"));
            }
            call.query("limit", &size.to_string()).accept(T::LIST).within(deadline)
        };
        let mut size = if T::HAS_ITEMS { PAGE.0 } else { 1 };
        let mut asked = Instant::now();
        let mut result = Err(Failure::Fenced);
        for version in self.versions.to_try(kind) {
            let mut has_begun = false;
            let first = call(&version, size).within(first_page.unwrap_or(deadline));
            let begin = |item| {
                has_begun = true;
                each(item);
            };
            let page = match self.page(&version, first, begin).await {
                // Another version would bring the same objects again.
                Err(failure) if has_begun => return Err(failure),
                page => page,
            };
            if self.versions.settles(&version, page.map(|page| (version.clone(), page)), &mut result) {
                break;
            }
        }
        let (kind, mut page) = result?;
        // A list that has begun is worth waiting for.
        let patient = Self { waits_when_throttled: true, ..self.clone() };
        while T::HAS_ITEMS && !page.r#continue.is_empty() {
            size = next_page_size(size, asked.elapsed());
            asked = Instant::now();
            let next = call(&kind, size).query("continue", &page.r#continue);
            page = patient.page(&kind, next, &mut each).await?;
        }
        Ok(page.resource_version)
    }

    async fn page<T: Decode>(
        &self,
        kind: &Arc<Kind>,
        call: Call,
        mut each: impl FnMut(T),
    ) -> Result<ListMeta, Failure> {
        let mut page = Page::default();
        let mut decode = |json: &str| {
            if let Some(item) = T::decode(kind, json)? {
                each(item);
            }
            Ok(())
        };
        self.receive(&call.compressed(), |piece| page.read(piece, &mut decode)).await?;
        page.end()
    }

    pub async fn list_all<T: Decode>(&self, kind: &Arc<Kind>) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        self.list(kind, "", None, |item| all.push(item)).await?;
        Ok(all)
    }

    /// The objects of `kind` in `namespace`, if they can be listed and fit into one page.
    pub async fn list_if_few(&self, kind: &Arc<Kind>, namespace: &str, selector: Option<&str>) -> Option<Vec<Object>> {
        let call = selecting(kind, namespace, selector).query("limit", &PAGE.0.to_string()).accept(Object::LIST);
        let mut objects = Vec::new();
        let page = self.page(kind, call.within(Duration::from_secs(10)), |object| objects.push(object)).await.ok()?;
        if page.r#continue.is_empty() { Some(objects) } else { None }
    }

    /// The same, for their names.
    pub async fn names_if_few(&self, kind: &Kind, namespace: &str) -> Option<HashSet<Box<str>>> {
        Some(
            self.list_if_few(&Arc::new(kind.clone()), namespace, None)
                .await?
                .into_iter()
                .map(|object| object.name)
                .collect(),
        )
    }

    /// Finds out whether `kind` can be listed, at the cost of one object.
    pub async fn probe(&self, kind: &Kind) -> Result<(), Failure> {
        let deadline = Some(Duration::from_secs(10));
        self.list_within(deadline, &Arc::new(kind.clone()), "", None, |_: AnyChange| {}).await.map(drop)
    }

    pub async fn delete(
        &self,
        object: &Object,
        propagation: Propagation,
        precondition: Precondition,
    ) -> Result<Deletion, Failure> {
        let mut preconditions = json!({"uid": object.uid});
        if precondition == Precondition::Unchanged {
            preconditions["resourceVersion"] = json!(object.resource_version);
        }
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": format!("{propagation:?}"),
            "preconditions": preconditions,
        });
        let call = Call::object(&object.kind, &object.namespace, &object.name).delete(&options).accept(Object::ONE);
        let Some(body) = found(self.bytes(&call).await, &object.name)? else { return Ok(Deletion::Absent) };
        // The answer is a Status, or the object: as it was last, or as it now waits.
        let waits = |now: &Object| {
            let in_grace = now.kind.id.is("", "Pod") || now.kind.is_namespace();
            now.is_terminating() && (in_grace || !now.finalizers.is_empty())
        };
        Ok(match Object::decode(&object.kind, &String::from_utf8_lossy(&body))?.filter(waits) {
            Some(now) => Deletion::Terminating(Box::new(now)),
            None => Deletion::Gone,
        })
    }

    /// Merges what `change` returns into the object's metadata, provided that the object is still as `change` saw it.
    /// Otherwise it reads the object again and asks again. Returns the object as it is then, or `None` if it is gone.
    pub async fn edit(
        &self,
        object: &Object,
        change: impl Fn(&Object) -> Option<Value>,
    ) -> Result<Option<Object>, Failure> {
        let mut object = object.clone();
        for tried in 0..EDIT_TRIES {
            let Some(mut metadata) = change(&object) else { return Ok(Some(object)) };
            let call = Call::object(&object.kind, &object.namespace, &object.name);
            let narrow = (tried >= STRICT_TRIES).then(|| narrowly_guarded(&object, &metadata)).flatten();
            metadata["resourceVersion"] = json!(object.resource_version);
            let call = match &narrow {
                Some(patch) => call.json_patch(patch),
                None => call.merge_patch(&json!({"metadata": metadata})),
            };
            match found(self.decoded(&object.kind, call).await, &object.name) {
                Err(Failure::Conflict(_)) => {}
                // A test that fails looks like any other invalid request.
                Err(Failure::Denied(_)) if narrow.is_some() && tried + 1 < EDIT_TRIES => {}
                result => return result,
            }
            let Some(now) = self.refresh(&object).await? else { return Ok(None) };
            object = now;
        }
        Err(Failure::Conflict(format!("{} changes faster than it can be updated", object.reference())))
    }
}

/// `change` as a JSON patch that holds while `object` has the same UID, and the same finalizers or labels where it
/// changes them. `None` unless it only sets finalizers and removes labels and annotations.
fn narrowly_guarded(object: &Object, change: &Value) -> Option<Value> {
    let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
    let mut patch = vec![test("/metadata/uid", json!(object.uid))];
    for (field, value) in change.as_object()? {
        let path = format!("/metadata/{field}");
        if field == "finalizers" {
            // Null stands for a field that is absent.
            patch.push(test(&path, json!(Some(&object.finalizers).filter(|all| !all.is_empty()))));
            patch.push(json!({"op": "add", "path": path, "value": value}));
            continue;
        }
        for (key, value) in value.as_object()? {
            value.as_null()?;
            let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
            if field == "labels" {
                patch.push(test(&path, json!(object.labels.get(key)?)));
            }
            patch.push(json!({"op": "remove", "path": path}));
        }
    }
    Some(patch.into())
}

pub(super) fn selecting(kind: &Kind, namespace: &str, selector: Option<&str>) -> Call {
    selector.into_iter().fold(Call::collection(kind, namespace), |call, selector| call.query("labelSelector", selector))
}

/// For each page etcd counts all that is still to come, so few pages are much cheaper than many. But the server reads a
/// page's objects whole, and only the time that it took shows how large they are.
fn next_page_size(size: usize, took: Duration) -> usize {
    let wanted = match took.as_millis() {
        ..400 => size * 2,
        400..1000 => size,
        _ => size / 2,
    };
    wanted.clamp(PAGE.0, PAGE.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_grow_only_while_they_come_quickly() {
        let next = |(size, millis)| next_page_size(size, Duration::from_millis(millis));
        assert_eq!(
            [(500, 40), (4000, 40), (1000, 600), (2000, 3000), (500, 3000)].map(next),
            [1000, 4000, 1000, 1000, 500]
        );
    }
}
