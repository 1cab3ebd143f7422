//! Keeps a few workers of one kind started ahead of their scripts. Each is handed out once.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_protocol::frame::{FromWorker, Layer};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::process::Priority;
use super::source::Source;
use super::worker::Worker;

/// While a spare is left, a replacement waits for the run to end, but no longer than this: its start-up would slow it.
const REFILL_DELAY: Duration = Duration::from_secs(1);
/// Time for a run that has just ended to be recorded and answered.
const SETTLING: Duration = Duration::from_millis(2);
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a worker could not be started: {0}")]
    Spawn(#[from] io::Error),
    #[error("a worker ended or hung before it was ready; its program must call worker_entry() and be of this release")]
    NotReady,
    #[error("require_jail is set, and this machine lacks a part of the jail: {0}")]
    NoJail(String),
    #[error("Python can't run here: {0}")]
    NoPython(String),
}

/// A worker that has seen no script, with the jail that it reports.
pub type Ready = (Worker, Vec<Layer>);
type Starting = JoinHandle<Result<Ready, StartError>>;

pub struct Spares {
    source: Source,
    warm: usize,
    /// The oldest first. Nothing once it is closed.
    queue: Mutex<Option<VecDeque<Starting>>>,
    /// Idle workers are forked one at a time, so that no other waits behind many of them.
    idle_forks: Semaphore,
}

impl Spares {
    pub fn new(source: Source, warm: usize) -> Arc<Self> {
        let queue = Mutex::new(Some(VecDeque::new()));
        let spares = Arc::new(Self { source, warm, queue, idle_forks: Semaphore::new(1) });
        spares.refill();
        spares
    }

    pub async fn take(self: &Arc<Self>, priority: Priority) -> Result<Ready, StartError> {
        if priority == Priority::Idle {
            return self.start_with(None, priority).await;
        }
        let mut ready = timeout(START_TIMEOUT, self.first_usable()).await.map_err(|_| StartError::NotReady)??;
        ready.0.crashed = Some(self.refill_later());
        Ok(ready)
    }

    /// A new worker. With a `hash_seed`, its Python hashes as an earlier one did.
    pub async fn start_with(&self, hash_seed: Option<u32>, priority: Priority) -> Result<Ready, StartError> {
        if priority == Priority::Normal {
            return start(self.source.clone(), hash_seed).await;
        }
        let turn = self.idle_forks.acquire().await;
        let (process, channel, origin) = self.source.start(hash_seed, None).await?;
        process.make_idle();
        drop(turn);
        until_ready(Worker::new(process, channel, origin)).await
    }

    /// Ends the idle workers and the template, and keeps no more.
    pub async fn close(&self) {
        let queue = self.queue.lock().take();
        for spare in queue.into_iter().flatten() {
            spare.await.ok();
        }
        self.source.close().await;
    }

    async fn first_usable(&self) -> Result<Ready, StartError> {
        // Any of them may have been killed while it waited, or be a fork of a template that has been retired since.
        for _ in 0..self.warm {
            let Some(spare) = self.pop() else { break };
            if let Ok(Ok(mut ready)) = spare.await
                && ready.0.is_usable()
            {
                return Ok(ready);
            }
        }
        start(self.source.clone(), None).await
    }

    fn pop(&self) -> Option<Starting> {
        let (spare, is_last) = self.queue.lock().as_mut().map(|queue| (queue.pop_front(), queue.is_empty()))?;
        if is_last {
            self.refill();
        }
        spare
    }

    /// Refills once the sender is dropped, with its worker. If that crashed, the spares are replaced too.
    fn refill_later(self: &Arc<Self>) -> oneshot::Sender<()> {
        let ((crashed, ended), spares) = (oneshot::channel(), Arc::downgrade(self));
        tokio::spawn(async move {
            let has_crashed = matches!(timeout(REFILL_DELAY, ended).await, Ok(Ok(())));
            sleep(SETTLING).await;
            let Some(spares) = spares.upgrade() else { return };
            if has_crashed {
                spares.queue.lock().iter_mut().for_each(VecDeque::clear);
            }
            spares.refill();
        });
        crashed
    }

    fn refill(&self) {
        if let Some(queue) = &mut *self.queue.lock() {
            queue.resize_with(self.warm, || tokio::spawn(start(self.source.clone(), None)));
        }
    }
}

async fn start(source: Source, hash_seed: Option<u32>) -> Result<Ready, StartError> {
    let (process, channel, origin) = source.start(hash_seed, None).await?;
    until_ready(Worker::new(process, channel, origin)).await
}

async fn until_ready(mut worker: Worker) -> Result<Ready, StartError> {
    match timeout(START_TIMEOUT, worker.next()).await {
        Ok(Ok(FromWorker::Ready(layers))) => Ok((worker, layers)),
        _ => Err(StartError::NotReady),
    }
}
