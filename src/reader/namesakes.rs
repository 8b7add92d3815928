//! Live reads of the records of a name. The server goes through every record for each, so all who ask share one list.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::Reader;
use super::shared::SharedReads;
use crate::api::{OwnerName, Record};
use crate::cluster::Failure;

/// How long callers gather after one list for the next.
const GATHER: Duration = Duration::from_millis(100);

pub(super) type NamesakeLists = SharedReads<(), Result<Arc<Vec<Record>>, Failure>>;

impl Reader {
    /// The records of the owners that have had this name, from a list that begins after this call.
    pub async fn namesakes(&self, name: &OwnerName) -> Result<Vec<Record>, Failure> {
        let list = |references: HashSet<String>| async move {
            Box::pin(self.cluster.unqueued().records_of_names(&references)).await.map(Arc::new)
        };
        let records = self.namesake_lists.read((), [name.reference()], GATHER, list).await?;
        Ok(records.iter().filter(|record| record.owner.is(name)).cloned().collect())
    }
}
