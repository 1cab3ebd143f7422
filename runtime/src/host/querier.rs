//! The host's side of a query: it waits for a free slot, starts the process and reads its reply.

use std::fs::File;
use std::pin::pin;
use std::sync::Arc;

use serde_json::value::RawValue;
use sluicegate_protocol::Limits;
use sluicegate_query::{Outcome, Query, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Mutex, Semaphore};

use super::source::Source;
use crate::job::QueryMessage;

const CANCELLED: &str = "The query was cancelled.";

/// Starts the query processes.
#[derive(Clone)]
pub struct Querier {
    source: Source,
    memory_mb: usize,
    require_jail: bool,
    /// The largest answer.
    most_bytes: usize,
    /// `limits.queries` of them, shared by every run.
    host_slots: Arc<Semaphore>,
    /// One query may use all of `memory_mb`, so a run has only one at work at a time.
    run_slot: Arc<Mutex<()>>,
}

impl Querier {
    pub(super) fn new(source: Source, limits: &Limits, require_jail: bool) -> Self {
        Self {
            source,
            memory_mb: limits.memory_mb,
            require_jail,
            most_bytes: limits.answer_bytes,
            host_slots: Arc::new(Semaphore::new(limits.queries.min(Semaphore::MAX_PERMITS))),
            run_slot: Arc::default(),
        }
    }

    /// A querier for one run, with a memory bound of its own. It shares the host's cap with this one.
    pub fn for_run(&self) -> Self {
        Self { run_slot: Arc::default(), ..self.clone() }
    }

    /// `file` must be open for reading only. Dropping the future kills the process; `stop` also waits for that.
    pub async fn run(
        &self,
        file: &File,
        layout: Option<&RawValue>,
        query: Query,
        stop: impl Future<Output = ()>,
    ) -> Outcome {
        let mut stop = pin!(stop);
        // The run's slot comes first, so that a run's waiting queries hold none of the host's.
        let slots = async { (self.run_slot.lock().await, self.host_slots.acquire().await) };
        let _slots = tokio::select! {
            biased;
            () = &mut stop => return Err(CANCELLED.into()),
            slots = slots => slots,
        };
        let bytes = file.metadata().map_err(|why| format!("The query could not be started: {why}."))?.len();
        let request = Request { query, layout: layout.map(ToOwned::to_owned), bytes, most_bytes: self.most_bytes };
        self.run_process(file, QueryMessage { request, require_jail: self.require_jail }, stop).await
    }

    async fn run_process(&self, file: &File, message: QueryMessage, stop: impl Future<Output = ()>) -> Outcome {
        let started = self.source.start(None, Some(file)).await;
        let (mut process, mut channel, origin) =
            started.map_err(|why| format!("The query could not be started: {why}."))?;
        let mut reply = Vec::new();
        let exchange = async {
            channel.write_all(&serde_json::to_vec(&message)?).await?;
            channel.shutdown().await?;
            channel.take(self.most_bytes as u64 + 4096).read_to_end(&mut reply).await
        };
        let stopped = tokio::select! { _ = exchange => false, () = stop => true };
        if stopped {
            process.end().await;
            return Err(CANCELLED.into());
        }
        serde_json::from_slice(&reply).unwrap_or_else(|_| {
            origin.retire();
            Err(format!(
                "The query ran out of memory ({} MB) or stack. Filter or add up rows with sql() instead.",
                self.memory_mb
            ))
        })
    }
}
