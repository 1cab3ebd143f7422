//! Where runs get their workers and their turns.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use sluicegate_gate::records::Owner;
use sluicegate_journal::JournalError;
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::Language;
use sluicegate_runtime::{Pool, Priority, Querier, StartError, Worker};
use tokio::sync::Semaphore;

use super::pump::Script;
use super::recording::Snapshot;
use crate::admission::{Admission, Ticket};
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
    /// How many jobs wait without a task. The host's timer counts them.
    pub parked: AtomicU64,
}

impl Workers {
    /// For a run that wakes: its turns in its conversation and in the host.
    pub async fn readmit(&self, conversation: &Admission, owner: Owner) -> [Ticket; 2] {
        [conversation.readmit(Owner::default()).await, self.admission.readmit(owner).await]
    }

    /// A worker for a new attempt, and the seed to record for it.
    ///
    /// Python's hash seed is fixed before a worker is forked, so that takes the place of the first word of `seed`.
    pub async fn take_first(
        &self,
        scope: &CallScope,
        language: Option<Language>,
        mut seed: [u32; 8],
    ) -> Result<(Box<Worker>, [u32; 8]), StartError> {
        let worker = self.take_with(scope, language, None).await?;
        if language == Some(Language::Py) {
            seed[0] = worker.hash_seed();
        }
        Ok((worker, seed))
    }

    /// A worker in which the script goes as it did in its first.
    pub async fn take(&self, scope: &CallScope, script: &Script) -> Result<Box<Worker>, StartError> {
        self.take_with(scope, script.language, Some(script.attempt.seed[0])).await
    }

    async fn take_with(
        &self,
        scope: &CallScope,
        language: Option<Language>,
        hash_seed: Option<u32>,
    ) -> Result<Box<Worker>, StartError> {
        let is_flooding = self.admission.is_flooding(&scope.context.gate.owner());
        let priority = if is_flooding { Priority::Idle } else { Priority::Normal };
        match language {
            Some(Language::Py) => self.pool.take_python(&self.python, hash_seed, priority).await.map(Box::new),
            _ => self.pool.take(priority).await.map(|(worker, _)| Box::new(worker)),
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
