//! Follows one kind for ever: list, watch, and list again whenever the watch cannot be trusted to have missed nothing.
//!
//! kube's watcher is not used here, because it never lists again while its watch is refused, and so stays blind to a kind
//! that can only be listed. The test `kubes_watcher_stays_blind` shows that.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::failure::Status;
use super::objects::selecting;
use super::wire::{Decode, parse};
use super::{Cluster, Failure};
use crate::model::Kind;

pub enum Change<T> {
    /// A list begins. What is not `Applied` again before `Listed` is gone.
    Listing,
    Listed,
    Applied(T),
    /// It was deleted or no longer matches the selector: a watch does not tell which.
    Removed(T),
    ListFailed(Failure),
}

/// Endless pauses that double from `first` to `longest`. Jitter takes up to half off each.
pub fn backoff(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first / 2).with_max_delay(longest / 2).with_jitter().without_max_times()
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Cluster {
    pub async fn follow<T: Decode>(
        &self,
        kind: &Arc<Kind>,
        selector: Option<&str>,
        sink: impl FnMut(Change<T>),
    ) -> Infallible {
        self.follow_in(kind, "", selector, sink).await
    }

    /// An empty `namespace` is all of them.
    pub async fn follow_in<T: Decode>(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        mut sink: impl FnMut(Change<T>),
    ) -> Infallible {
        let list_pauses = backoff(Duration::from_millis(200), Duration::from_secs(10));
        // A kind that can be listed but not watched is polled at this pace.
        let watch_pauses = backoff(Duration::from_millis(200), Duration::from_secs(30));
        let mut after_list = list_pauses.build();
        let mut after_watch = watch_pauses.build();
        loop {
            sink(Change::Listing);
            let impatient = self.impatient();
            let listed = Box::pin(impatient.list(kind, namespace, selector, |item| sink(Change::Applied(item)))).await;
            let mut version = match listed {
                Ok(version) => version,
                Err(failure) => {
                    let pause = after_list.next().unwrap_or_default().max(failure.retry_after());
                    sink(Change::ListFailed(failure));
                    sleep(pause).await;
                    continue;
                }
            };
            after_list = list_pauses.build();
            sink(Change::Listed);
            let kind = &self.versions.to_try(kind).swap_remove(0);
            loop {
                let began = Instant::now();
                let from = version.clone();
                let ended = self.watch(kind, namespace, selector, &mut version, &mut sink).await;
                if version != from || began.elapsed() > Duration::from_secs(1) {
                    after_watch = watch_pauses.build();
                }
                sleep(after_watch.next().max(ended.as_ref().err().map(Failure::retry_after)).unwrap_or_default()).await;
                if let Err(failure) = ended {
                    tracing::debug!(kind = %kind.id, %failure, "a watch failed");
                    if !matches!(failure, Failure::Throttled { .. }) {
                        break;
                    }
                }
            }
        }
    }

    /// Returns `Ok` when the watch can be taken up again at `version`.
    async fn watch<T: Decode>(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        version: &mut String,
        sink: &mut impl FnMut(Change<T>),
    ) -> Result<(), Failure> {
        let seconds: u64 = rand::random_range(240..300);
        let call = selecting(kind, namespace, selector)
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", &seconds.to_string())
            .accept(T::ONE);
        let opened = timeout(call.deadline, Box::pin(self.open(&call))).await;
        let mut body = opened.map_err(|_| Failure::TimedOut(call.deadline))??;
        let end = Instant::now() + Duration::from_secs(seconds + 10);
        let mut pending = Vec::new();
        while let Ok(Ok(Some(data))) = tokio::time::timeout_at(end, body.next()).await {
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    deliver(kind, &std::mem::take(&mut pending), version, sink)?;
                }
            }
        }
        Ok(())
    }
}

fn deliver<T: Decode>(
    kind: &Arc<Kind>,
    line: &[u8],
    version: &mut String,
    sink: &mut impl FnMut(Change<T>),
) -> Result<(), Failure> {
    let event: Event = parse(line)?;
    let json = event.object.get();
    match event.r#type {
        "ERROR" => return Err(parse::<Status>(json.as_bytes())?.into()),
        "ADDED" | "MODIFIED" => T::decode(kind, json)?.map(Change::Applied).into_iter().for_each(sink),
        "DELETED" => T::decode(kind, json)?.map(Change::Removed).into_iter().for_each(sink),
        _ => {}
    }
    *version = parse::<Versioned>(json.as_bytes())?.metadata.resource_version;
    Ok(())
}
