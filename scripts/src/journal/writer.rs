//! The thread that appends to the journal, in order and in batches, and publishes what it has committed.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rusqlite::{Transaction, params};
use sluicegate_gate::Fact;
use sluicegate_protocol::{ConversationId, Event, EventBody, FailureClass, Open, build};
use tokio::sync::{oneshot, watch};

use super::{JobKind, Store, now, to_json};
use crate::error::{Error, ErrorKind, Result};

/// How long records that nobody waits for are gathered.
const BATCH: Duration = Duration::from_millis(20);
const RETRY: Duration = Duration::from_secs(1);

/// A conversation's last committed `seq`, for its readers to watch.
pub struct Feed {
    pub id: ConversationId,
    pub seq: watch::Sender<u64>,
}

pub enum Record {
    /// It gets its conversation, `seq` and time when it is written.
    Event(Box<Event>),
    Fact(Fact),
    Setup(Box<Open>),
    Began {
        id: String,
        kind: JobKind,
        tool_use_id: Option<String>,
    },
    Ended {
        id: String,
        failure: Option<FailureClass>,
        result: Option<String>,
    },
}

/// How a write that someone waits for is made.
#[derive(Clone, Copy)]
pub struct Commit {
    durable: bool,
    /// Whether it is tried again after a failure. What has happened is; what was about to happen isn't.
    kept: bool,
}

impl Commit {
    pub const HAPPENED: Self = Self { durable: false, kept: true };
    pub const HAPPENED_DURABLY: Self = Self { durable: true, kept: true };
    pub const INTENDED: Self = Self { durable: false, kept: false };
    pub const INTENDED_DURABLY: Self = Self { durable: true, kept: false };
}

impl From<EventBody> for Record {
    fn from(body: EventBody) -> Self {
        Self::Event(Box::new(build!(Event { body })))
    }
}

struct Entry {
    feed: Arc<Feed>,
    at: u64,
    records: Vec<Record>,
    commit: Commit,
    waiter: Option<oneshot::Sender<Result<()>>>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    awaited: bool,
    closed: bool,
}

#[derive(Default)]
struct Inbox {
    queue: Mutex<Queue>,
    changed: Condvar,
}

pub struct Writer {
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(store: Store) -> std::io::Result<Self> {
        let inbox = Arc::new(Inbox::default());
        let theirs = inbox.clone();
        let thread =
            std::thread::Builder::new().name("sluicegate-journal".into()).spawn(move || serve(&store, &theirs))?;
        Ok(Self { inbox, thread: Some(thread) })
    }

    /// Appends within a few milliseconds.
    pub fn append(&self, feed: &Arc<Feed>, records: Vec<Record>) {
        self.push(Entry { feed: feed.clone(), at: now(), records, commit: Commit::HAPPENED, waiter: None });
    }

    /// Takes its place in the order at once. The future tells when it, and all before it, is committed.
    pub fn commit(
        &self,
        feed: &Arc<Feed>,
        records: Vec<Record>,
        commit: Commit,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (waiter, committed) = oneshot::channel();
        self.push(Entry { feed: feed.clone(), at: now(), records, commit, waiter: Some(waiter) });
        async { committed.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Journal, "The journal is closed."))) }
    }

    /// Waits, without the async runtime, until these records and all before them are committed.
    pub fn commit_blocking(&self, feed: &Arc<Feed>, records: Vec<Record>) -> Result<()> {
        futures_executor::block_on(tokio::task::unconstrained(self.commit(feed, records, Commit::INTENDED)))
    }

    fn push(&self, entry: Entry) {
        let mut queue = self.inbox.queue.lock();
        queue.awaited |= entry.waiter.is_some();
        queue.entries.push(entry);
        if queue.awaited || queue.entries.len() == 1 {
            self.inbox.changed.notify_one();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.inbox.queue.lock().closed = true;
        self.inbox.changed.notify_one();
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(store: &Store, inbox: &Inbox) {
    // What a failure leaves here is bounded: no run or direct call can begin until a write succeeds.
    let mut batch: Vec<Entry> = Vec::new();
    loop {
        let mut queue = inbox.queue.lock();
        inbox.changed.wait_while(&mut queue, |queue| queue.entries.is_empty() && batch.is_empty() && !queue.closed);
        let patience = if batch.is_empty() { BATCH } else { RETRY };
        inbox.changed.wait_while_for(&mut queue, |queue| !queue.awaited && !queue.closed, patience);
        batch.append(&mut queue.entries);
        queue.awaited = false;
        let closed = queue.closed;
        drop(queue);

        let outcome = write(store, &mut batch);
        for waiter in batch.iter_mut().filter_map(|entry| entry.waiter.take()) {
            waiter.send(outcome.clone()).ok();
        }
        batch.retain(|entry| outcome.is_err() && entry.commit.kept);
        if let Err(error) = outcome {
            tracing::warn!(waiting = batch.len(), "{error}");
        }
        if closed {
            return;
        }
    }
}

/// Events are numbered here, as they are committed, so a failed write leaves no gap.
fn write(store: &Store, batch: &mut [Entry]) -> Result<()> {
    let mut seqs: HashMap<&ConversationId, (&Feed, u64)> = HashMap::new();
    let batch: Vec<_> = batch.iter_mut().filter(|entry| !entry.records.is_empty()).collect();
    if batch.is_empty() {
        return Ok(());
    }
    store.write(batch.iter().any(|entry| entry.commit.durable), |db| {
        for Entry { feed, at, records, .. } in batch {
            let feed: &Feed = feed;
            let (_, seq) = seqs.entry(&feed.id).or_insert_with(|| (feed, *feed.seq.borrow()));
            records.iter_mut().try_for_each(|record| insert(db, &feed.id, *at, record, seq))?;
        }
        let mut touch =
            db.prepare_cached("UPDATE conversations SET touched = ?1 WHERE id = ?2 AND touched < ?1 - 1000")?;
        seqs.keys().try_for_each(|id| touch.execute(params![now() as i64, id.as_str()]).map(drop))
    })?;
    for (feed, seq) in seqs.into_values() {
        feed.seq.send_replace(seq);
    }
    Ok(())
}

fn insert(db: &Transaction, id: &ConversationId, at: u64, record: &mut Record, seq: &mut u64) -> rusqlite::Result<()> {
    let conversation = id.as_str();
    let execute = |sql, values: &[&dyn rusqlite::ToSql]| db.prepare_cached(sql)?.execute(values).map(drop);
    match record {
        Record::Event(event) => {
            *seq += 1;
            (event.conversation_id, event.seq, event.at) = (id.clone(), *seq, at);
            execute("INSERT INTO events VALUES (?, ?, ?)", params![conversation, *seq as i64, to_json(event)?])
        }
        Record::Fact(fact) => execute("INSERT INTO facts VALUES (NULL, ?, ?)", params![conversation, to_json(fact)?]),
        Record::Setup(setup) => {
            execute("UPDATE conversations SET setup = ? WHERE id = ?", params![to_json(setup)?, conversation])
        }
        Record::Began { id, kind, tool_use_id } => execute(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL)",
            params![*id, conversation, kind.name(), *tool_use_id, *seq as i64 + 1],
        ),
        Record::Ended { id, failure, result } => execute(
            "UPDATE jobs SET last_seq = ?, failure = ?, result = ? WHERE id = ?",
            params![*seq as i64, failure.map(|class| class.to_string()), *result, *id],
        ),
    }
}
