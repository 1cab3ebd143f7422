//! What the calls of one run share: their order, their queue, their count and the work clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicegate_protocol::{Capability, RunId};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Ledger, Refs, Request};

/// How long a question waits for a busy script to finish queueing its calls.
const SYNC_PATIENCE: Duration = Duration::from_millis(500);

pub struct Lane {
    /// Absent for a direct call.
    pub run: Option<RunInfo>,
    pub cancel: CancellationToken,
    /// Held while one call is judged, so a question holds back the calls behind it. It is fair.
    pub order: Arc<tokio::sync::Mutex<()>>,
    /// Only a script has them.
    pub refs: Option<Refs>,
    pub queue: Mutex<Queue>,
    pub ledger: Mutex<Ledger>,
    pub clock: Mutex<Clock>,
    /// Asks the run to have its worker say when it is idle.
    pub wants_sync: Notify,
    pub idle: Notify,
}

pub struct RunInfo {
    pub id: RunId,
    pub title: String,
    pub capabilities: Option<Vec<Capability>>,
}

/// Calls that wait to be judged.
#[derive(Default)]
pub struct Queue {
    requests: VecDeque<Request>,
    bytes: usize,
}

/// Work time. It stands still until it is started, and while a question waits.
#[derive(Default)]
pub struct Clock {
    spent: Duration,
    since: Option<Instant>,
}

impl Lane {
    pub fn new(run: Option<RunInfo>, cancel: CancellationToken, order: Arc<tokio::sync::Mutex<()>>) -> Self {
        let (queue, ledger, clock) = Default::default();
        Self { run, cancel, order, refs: None, queue, ledger, clock, wants_sync: Notify::new(), idle: Notify::new() }
    }

    /// The lane for a second attempt, with the first one's count and clock, and nothing of its queue.
    pub fn again(self, cancel: CancellationToken) -> Self {
        Self { refs: self.refs, ledger: self.ledger, clock: self.clock, ..Self::new(self.run, cancel, self.order) }
    }

    /// Waits until the script has taken in every answer so far and has queued all that it will.
    ///
    /// A question can then list what is coming, and isn't asked at all if the last answer ended the script.
    pub async fn catch_up(&self) {
        if self.run.is_some() {
            let idle = self.idle.notified();
            self.wants_sync.notify_one();
            self.cancel.run_until_cancelled(tokio::time::timeout(SYNC_PATIENCE, idle)).await;
        }
    }
}

impl Queue {
    pub fn push(&mut self, request: Request) {
        self.bytes += size(&request);
        self.requests.push_back(request);
    }

    pub fn pop(&mut self) -> Option<Request> {
        self.requests.pop_front().inspect(|request| self.bytes -= size(request))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Request> {
        self.requests.iter()
    }
}

fn size(request: &Request) -> usize {
    request.tool.len() + request.input.as_ref().map_or_else(String::len, |input| input.get().len())
}

impl Clock {
    pub fn start(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn pause(&mut self) {
        self.spent = self.spent();
        self.since = None;
    }

    /// Leaves out the time since the run was over, which went to settling its calls.
    pub fn stop_at(&mut self, spent: Duration) {
        *self = Self { spent, since: None };
    }

    /// Counts processor time that the script burned, if the clock isn't counting anyway.
    pub fn charge_if_paused(&mut self, burned: Duration) {
        if self.since.is_none() {
            self.spent += burned;
        }
    }

    pub fn is_paused(&self) -> bool {
        self.since.is_none()
    }

    pub fn spent(&self) -> Duration {
        self.spent + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
