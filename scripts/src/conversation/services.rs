//! What a host gives each of its conversations. A run or a call gets only the parts that it needs.

use std::sync::Arc;

use std::time::Duration;

use sluicegate_journal::Journal;
use sluicegate_protocol::Limits;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::setup::Defaults;
use crate::error::{Cause, Result};
use crate::run::{Repairer, Workers};
use crate::telemetry::SharedMetrics;
use crate::toolbox::Toolboxes;

pub struct SharedServices {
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
    /// How long a conversation stays in memory after its last use.
    pub idle_time: Duration,
    pub started_at: u64,
    /// The task of each conversation that is in memory.
    pub owners: TaskTracker,
    /// Tells the host's timer that a job has begun or ceased to wait.
    pub timer: Arc<Notify>,
    /// Fires when the host begins to shut down. No new job starts after it.
    pub suspend: CancellationToken,
    /// Fires when its grace is over.
    pub shutdown: CancellationToken,
    /// Fires when the last event has been committed.
    pub closed: CancellationToken,
}

impl SharedServices {
    pub fn is_draining(&self) -> bool {
        self.suspend.is_cancelled()
    }

    pub fn accepts_work(&self) -> Result<()> {
        if self.is_draining() { Err(Cause::ShuttingDown.error()) } else { Ok(()) }
    }
}
