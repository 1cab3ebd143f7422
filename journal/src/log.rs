//! One conversation's writes: committed in order and in batches, and published once they are.
//!
//! Each log has a task of its own while it has writes, so a slow commit holds up no other conversation.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use crate::{Batch, Durability, Feed, JournalError, Ownership, Result, Store, StoredEvent, Write, now};

/// How long writes that nobody waits for are gathered.
const BATCH: Duration = Duration::from_millis(20);
/// The same for those that a crash had better not lose. It is long enough for a script's next call to join them.
const SHORT_BATCH: Duration = Duration::from_millis(1);
/// But no more than these, so that a run's end doesn't wait for all that it did.
const BATCH_ENTRIES: usize = 200;
const RETRY: Duration = Duration::from_millis(500);
/// The newest events of all conversations that are kept for their readers.
const RECENT_BYTES: usize = 1 << 20;

pub struct Journal {
    pub store: Arc<Store>,
    recent: Arc<Mutex<Recent>>,
}

#[derive(Clone)]
pub struct Log {
    pub feed: Arc<Feed>,
    pub ownership: Arc<Ownership>,
    writer: Arc<Writer>,
}

/// Resolves when a write, and all of its conversation's before it, is committed. Dropping it changes nothing.
pub struct Committed(oneshot::Receiver<Result<()>>);

struct Writer {
    store: Arc<Store>,
    recent: Arc<Mutex<Recent>>,
    queue: Mutex<Queue>,
    due: Notify,
    is_failing: watch::Sender<bool>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    is_due: bool,
    is_due_soon: bool,
    has_task: bool,
}

struct Entry {
    at: u64,
    writes: Arc<[Write]>,
    durability: Durability,
    is_retried: bool,
    waiter: Option<oneshot::Sender<Result<()>>>,
}

#[derive(Default)]
struct Recent {
    commits: VecDeque<(Arc<Vec<StoredEvent>>, usize)>,
    bytes: usize,
}

impl Journal {
    pub fn new(store: Store) -> Self {
        Self { store: Arc::new(store), recent: Arc::default() }
    }

    pub fn log(&self, feed: Arc<Feed>, ownership: Arc<Ownership>) -> Log {
        let writer = Writer {
            store: self.store.clone(),
            recent: self.recent.clone(),
            queue: Mutex::default(),
            due: Notify::new(),
            is_failing: watch::Sender::new(false),
        };
        Log { feed, ownership, writer: Arc::new(writer) }
    }
}

impl Log {
    /// Appends within a few milliseconds, and keeps trying through a full disk or an outage.
    pub fn append(&self, writes: Vec<Write>) {
        if !writes.is_empty() {
            self.push(writes, Durability::ProcessDeath, true, None);
        }
    }

    /// As [`Self::append`], within a millisecond or two.
    pub fn append_soon(&self, writes: Vec<Write>) {
        self.append(writes);
        let mut queue = self.writer.queue.lock();
        queue.is_due_soon = !queue.entries.is_empty();
        self.writer.due.notify_one();
    }

    /// As [`Self::append`], without delay. It fails only once this process can't write the conversation any more.
    pub fn commit(&self, writes: Vec<Write>) -> Committed {
        self.awaited(writes, Durability::ProcessDeath, true)
    }

    /// As [`Self::commit`], for what has to survive a power cut.
    pub fn commit_to_disk(&self, writes: Vec<Write>) -> Committed {
        self.awaited(writes, Durability::PowerCut, true)
    }

    /// For the start of something that can be refused instead: after any failure, it is never stored.
    pub fn try_commit(&self, writes: Vec<Write>, durability: Durability) -> Committed {
        self.awaited(writes, durability, false)
    }

    pub fn flush(&self) -> Committed {
        self.commit(Vec::new())
    }

    /// Whether writes are waiting for a fault to pass.
    pub fn is_failing(&self) -> watch::Receiver<bool> {
        self.writer.is_failing.subscribe()
    }

    fn awaited(&self, writes: Vec<Write>, durability: Durability, is_retried: bool) -> Committed {
        let (waiter, committed) = oneshot::channel();
        self.push(writes, durability, is_retried, Some(waiter));
        Committed(committed)
    }

    fn push(
        &self,
        writes: Vec<Write>,
        durability: Durability,
        is_retried: bool,
        waiter: Option<oneshot::Sender<Result<()>>>,
    ) {
        let mut queue = self.writer.queue.lock();
        queue.is_due |= waiter.is_some() || queue.entries.len() >= BATCH_ENTRIES;
        queue.entries.push(Entry { at: now(), writes: writes.into(), durability, is_retried, waiter });
        if queue.is_due {
            self.writer.due.notify_one();
        }
        // A value may write as it is dropped, when there is no runtime any more.
        if !queue.has_task
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            queue.has_task = true;
            runtime.spawn(self.clone().write_all());
        }
    }

    async fn write_all(self) {
        // This is bounded: no job can begin while writes fail, and those that run stop at their next change.
        let mut entries = Vec::new();
        loop {
            let is_due = async {
                self.until(|queue| queue.is_due || queue.is_due_soon).await;
                tokio::time::timeout(SHORT_BATCH, self.until(|queue| queue.is_due)).await.ok();
            };
            tokio::time::timeout(if entries.is_empty() { BATCH } else { RETRY }, is_due).await.ok();
            {
                let mut queue = self.writer.queue.lock();
                entries.append(&mut queue.entries);
                queue.is_due = false;
                queue.is_due_soon = false;
            }
            let outcome = self.write(&entries).await;
            let may_pass = outcome.as_ref().is_err_and(JournalError::may_pass);
            for entry in entries.extract_if(.., |entry| !(may_pass && entry.is_retried)) {
                entry.waiter.map(|waiter| waiter.send(outcome.clone()));
            }
            let is_failing = !entries.is_empty();
            let is_news =
                self.writer.is_failing.send_if_modified(|was| std::mem::replace(was, is_failing) != is_failing);
            // The driver says once that its database is away.
            if let Err(error @ (JournalError::Backend(_) | JournalError::Removed { .. })) = outcome
                && (is_news || !is_failing)
            {
                tracing::warn!(conversation = %self.feed.id, "{error}");
            }
            let mut queue = self.writer.queue.lock();
            if entries.is_empty() && queue.entries.is_empty() {
                *queue = Queue::default();
                return;
            }
        }
    }

    async fn until(&self, holds: fn(&Queue) -> bool) {
        while !holds(&self.writer.queue.lock()) {
            self.writer.due.notified().await;
        }
    }

    /// Records are numbered as they are committed, so a failure leaves no gap.
    async fn write(&self, entries: &[Entry]) -> Result<()> {
        let conversation = self.feed.id.clone();
        if self.ownership.has_ended() {
            return Err(JournalError::Lost(conversation));
        }
        let Some(durability) =
            entries.iter().filter(|entry| !entry.writes.is_empty()).map(|entry| entry.durability).max()
        else {
            return Ok(());
        };
        let writes = entries.iter().map(|entry| (entry.at, entry.writes.clone())).collect();
        self.writer.store.append(Batch { conversation, after: self.ownership.last_seq(), writes }, durability).await?;
        self.publish(entries);
        Ok(())
    }

    fn publish(&self, entries: &[Entry]) {
        let records = entries.iter().flat_map(|entry| {
            entry.writes.iter().filter_map(|write| match write {
                Write::Record(_, record) => Some((entry.at, record)),
                _ => None,
            })
        });
        let after = self.ownership.last_seq();
        let count = records.clone().count() as u64;
        if count > 0 && self.feed.has_readers() {
            let events =
                (after + 1..).zip(records).map(|(seq, (at, record))| record.clone().into_event(&self.feed.id, seq, at));
            let events: Arc<Vec<_>> = Arc::new(events.map(|event| StoredEvent::new(&event)).collect());
            self.feed.remember(&events);
            self.writer.recent.lock().keep(events);
        }
        self.ownership.advance(count);
        self.feed.catch_up(after + count);
    }
}

impl Future for Committed {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Err(JournalError::Closed)))
    }
}

impl Recent {
    fn keep(&mut self, events: Arc<Vec<StoredEvent>>) {
        let bytes = events.iter().map(|event| event.json.len()).sum();
        self.bytes += bytes;
        self.commits.push_back((events, bytes));
        while self.bytes > RECENT_BYTES {
            self.bytes -= self.commits.pop_front().map_or(0, |(_, bytes)| bytes);
        }
    }
}
