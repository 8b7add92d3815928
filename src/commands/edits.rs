//! Changes to many objects, of which one that fails does not stop the others.

use futures::StreamExt;

pub const AT_ONCE: usize = 16;

/// Runs `edit` on each item, and returns the complaints.
pub async fn each<T>(items: &[T], edit: impl AsyncFn(&T) -> Result<(), String>) -> Vec<String> {
    let results = futures::stream::iter(items).map(|item| edit(item)).buffer_unordered(AT_ONCE);
    results.filter_map(async |result| result.err()).collect().await
}
