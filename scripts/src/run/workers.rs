//! Where runs get their workers and their turns.

use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_journal::JournalError;
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::Language;
use sluicegate_runtime::{Pool, Querier, StartError, Worker};
use tokio::sync::Semaphore;

use super::pump::Script;
use super::recording::Snapshot;
use crate::admission::Admission;
use crate::call::CallScope;

/// Trial replays that may run at once. They are never urgent, and shouldn't slow the runs at work.
pub const TRIALS_AT_ONCE: usize = 2;

/// Shared by every run of a host.
pub struct Workers {
    pub pool: Pool,
    pub python: PathBuf,
    pub querier: Querier,
    /// Where large results are kept while their run lasts.
    pub scratch: Arc<PathBuf>,
    pub admission: Admission,
    pub trials: Semaphore,
    pub parking_places: Arc<Semaphore>,
}

impl Workers {
    pub async fn take(&self, script: &Script) -> Result<Box<Worker>, StartError> {
        match script.language {
            Some(Language::Py) => self.pool.take_python(&self.python, script.attempt.seed).await.map(Box::new),
            _ => self.pool.take().await.map(|(worker, _)| Box::new(worker)),
        }
    }
}

/// Every entry of a run's record, with the saved parts read back.
pub async fn entries(
    scope: &CallScope,
    Snapshot { saved_parts, unsaved }: Snapshot,
) -> Result<Vec<Entry>, JournalError> {
    if saved_parts == 0 {
        return Ok(unsaved);
    }
    scope.context.log.flush().await?;
    let parts = scope.context.store.replay(&scope.job).await?.map(|replay| replay.parts).unwrap_or_default();
    if parts.len() < saved_parts as usize {
        return Err(JournalError::DamagedRecord { what: "its record".into(), why: "its end is missing".into() });
    }
    Ok(parts.into_iter().take(saved_parts as usize).flat_map(|part| part.entries).chain(unsaved).collect())
}
