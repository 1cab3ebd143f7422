//! What a host gives each of its conversations. A run or a call gets only the parts that it needs.

use std::sync::Arc;

use futures_util::FutureExt;
use sluicegate_journal::{Hosts, Journal};
use sluicegate_protocol::Limits;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::setup::Defaults;
use crate::error::{Cause, Result};
use crate::run::{Repairer, Workers};
use crate::telemetry::SharedMetrics;
use crate::tool::BoxFuture;
use crate::toolbox::Toolboxes;

pub struct Facilities {
    pub journal: Journal,
    pub limits: Arc<Limits>,
    pub defaults: Defaults,
    /// The largest file whose content Undo keeps.
    pub image_bytes: u64,
    pub toolboxes: Arc<Toolboxes>,
    pub workers: Arc<Workers>,
    pub metrics: SharedMetrics,
    /// For runs that bring none of their own.
    pub repairer: Option<Repairer>,
    /// Every run, direct call and undo.
    pub jobs: TaskTracker,
    /// Fires when the host begins to shut down. No new job starts after it.
    pub suspend: CancellationToken,
    /// Fires when its grace is over.
    pub shutdown: CancellationToken,
    /// Fires when the last event has been committed.
    pub closed: CancellationToken,
}

impl Facilities {
    /// Absent unless several can share its journal.
    pub fn hosts(&self) -> Option<&dyn Hosts> {
        self.journal.store.hosts()
    }

    pub fn is_draining(&self) -> bool {
        self.suspend.is_cancelled()
    }

    pub fn accepts_work(&self) -> Result<()> {
        if self.is_draining() { Err(Cause::ShuttingDown.error()) } else { Ok(()) }
    }

    /// Runs `work` to its end, whether or not anyone still waits for it.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        self.jobs.spawn(work).map(|joined| joined.unwrap_or_else(|_| Err(Cause::Panicked.error()))).boxed()
    }
}
