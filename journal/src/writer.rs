//! The thread that appends to a store, in order and in batches, and publishes what it has committed.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{Batch, Durability, Feed, JournalError, Result, Store, StoredEvent, Tenure, Write, now};

/// How long writes that nobody waits for are gathered.
const BATCH: Duration = Duration::from_millis(20);
/// But no more than these, so that a run's end doesn't wait for all that it did.
const BATCH_ENTRIES: usize = 200;
const RETRY: Duration = Duration::from_secs(1);
/// The newest events of all conversations that are kept for their readers.
const RECENT_BYTES: usize = 1 << 20;

/// A store, with the one writer of its conversations. Dropping it commits what is queued.
pub struct Journal {
    pub store: Arc<dyn Store>,
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
}

/// Where one conversation's writes go. They are committed in the order in which they are given.
#[derive(Clone)]
pub struct Log {
    inbox: Arc<Inbox>,
    pub feed: Arc<Feed>,
    pub tenure: Arc<Tenure>,
}

/// How a write that someone waits for is made.
#[derive(Clone, Copy)]
pub struct Commit(pub OnFailure, pub Durability);

#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    /// For a record of something that has already happened.
    Retry,
    /// For an intent, whose call will then not run.
    Drop,
}

/// Resolves when a write, and all of its conversation's before it, is committed. Dropping it changes nothing.
pub struct Committed(oneshot::Receiver<Result<()>>);

struct Entry {
    tenure: Arc<Tenure>,
    feed: Arc<Feed>,
    at: u64,
    writes: Arc<[Write]>,
    commit: Commit,
    waiter: Option<oneshot::Sender<Result<()>>>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    is_due: bool,
    closed: bool,
}

#[derive(Default)]
struct Inbox {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Recent {
    commits: VecDeque<(Arc<Vec<StoredEvent>>, usize)>,
    bytes: usize,
}

impl Commit {
    pub const RETRY: Self = Self(OnFailure::Retry, Durability::ProcessDeath);
    pub const RETRY_SYNCED: Self = Self(OnFailure::Retry, Durability::PowerCut);
    pub const DROP: Self = Self(OnFailure::Drop, Durability::ProcessDeath);
    pub const DROP_SYNCED: Self = Self(OnFailure::Drop, Durability::PowerCut);
}

impl Journal {
    pub fn new(store: Arc<dyn Store>) -> std::io::Result<Self> {
        let inbox = Arc::new(Inbox::default());
        let (their_store, their_inbox) = (store.clone(), inbox.clone());
        let thread = std::thread::Builder::new().name("sluicegate-journal".into());
        Ok(Self { store, inbox, thread: Some(thread.spawn(move || serve(&*their_store, &their_inbox))?) })
    }

    pub fn log(&self, feed: Arc<Feed>, tenure: Arc<Tenure>) -> Log {
        Log { inbox: self.inbox.clone(), feed, tenure }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.inbox.queue.lock().closed = true;
        self.inbox.changed.notify_one();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Log {
    /// Appends within a few milliseconds, and retries after a failure.
    pub fn append(&self, writes: Vec<Write>) {
        if !writes.is_empty() {
            self.push(writes, Commit::RETRY, None);
        }
    }

    /// Takes its place in the order at once, and is written without delay.
    pub fn commit(&self, writes: Vec<Write>, commit: Commit) -> Committed {
        let (waiter, committed) = oneshot::channel();
        self.push(writes, commit, Some(waiter));
        Committed(committed)
    }

    pub fn flush(&self) -> Committed {
        self.commit(Vec::new(), Commit::DROP)
    }

    fn push(&self, writes: Vec<Write>, commit: Commit, waiter: Option<oneshot::Sender<Result<()>>>) {
        let entry = Entry {
            tenure: self.tenure.clone(),
            feed: self.feed.clone(),
            at: now(),
            writes: writes.into(),
            commit,
            waiter,
        };
        let mut queue = self.inbox.queue.lock();
        if queue.closed {
            return;
        }
        queue.is_due |= entry.waiter.is_some() || queue.entries.len() >= BATCH_ENTRIES;
        queue.entries.push(entry);
        if queue.is_due || queue.entries.len() == 1 {
            self.inbox.changed.notify_one();
        }
    }
}

impl Future for Committed {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Err(JournalError::Closed)))
    }
}

fn serve(store: &dyn Store, inbox: &Inbox) {
    // What a failure leaves here is bounded: no job of that conversation can begin until its writes succeed.
    let mut pending: Vec<Entry> = Vec::new();
    let mut recent = Recent::default();
    loop {
        let mut queue = inbox.queue.lock();
        let is_quiet = |queue: &mut Queue| queue.entries.is_empty() && !queue.closed;
        match pending.is_empty() {
            true => inbox.changed.wait_while(&mut queue, is_quiet),
            false => drop(inbox.changed.wait_while_for(&mut queue, is_quiet, RETRY)),
        }
        inbox.changed.wait_while_for(&mut queue, |queue| !queue.is_due && !queue.closed, BATCH);
        pending.append(&mut queue.entries);
        queue.is_due = false;
        let closed = queue.closed;
        drop(queue);

        pending = write(store, pending, &mut recent);
        if closed {
            return;
        }
    }
}

/// Gives back the entries to try again. Records are numbered as they are committed, so a failure leaves no gap.
fn write(store: &dyn Store, entries: Vec<Entry>, recent: &mut Recent) -> Vec<Entry> {
    let durability = entries.iter().map(|entry| entry.commit.1).max().unwrap_or(Durability::ProcessDeath);
    let (mut groups, mut places) = (Vec::<Vec<Entry>>::new(), HashMap::new());
    for entry in entries {
        if entry.tenure.has_ended() {
            entry.waiter.map(|waiter| waiter.send(Err(JournalError::Lost(entry.feed.id.clone()))));
            continue;
        }
        let place = *places.entry(Arc::as_ptr(&entry.tenure)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(entry);
    }
    let has_writes = |group: &Vec<Entry>| group.iter().any(|entry| !entry.writes.is_empty());
    let batch = |group: &Vec<Entry>| Batch {
        conversation: group[0].feed.id.clone(),
        after: group[0].tenure.last_seq(),
        writes: group.iter().map(|entry| (entry.at, entry.writes.clone())).collect(),
    };
    let batches: Vec<_> = groups.iter().filter(|group| has_writes(group)).map(batch).collect();
    let outcomes =
        if batches.is_empty() { Vec::new() } else { futures_executor::block_on(store.append(batches, durability)) };

    let (mut outcomes, mut again) = (outcomes.into_iter(), Vec::new());
    for mut group in groups {
        let outcome = if has_writes(&group) { outcomes.next().unwrap_or(Err(JournalError::Closed)) } else { Ok(()) };
        match &outcome {
            Ok(()) => recent.publish(&group),
            // The store says so once.
            Err(JournalError::Away(_)) => {}
            Err(error) => tracing::warn!(conversation = %group[0].feed.id, "{error}"),
        }
        for waiter in group.iter_mut().filter_map(|entry| entry.waiter.take()) {
            waiter.send(outcome.clone()).ok();
        }
        again.extend(group.into_iter().filter(|entry| outcome.is_err() && entry.commit.0 == OnFailure::Retry));
    }
    again
}

impl Recent {
    fn publish(&mut self, group: &[Entry]) {
        let Entry { feed, tenure, .. } = &group[0];
        let records = group.iter().flat_map(|entry| {
            entry
                .writes
                .iter()
                .filter_map(|write| if let Write::Record(_, record) = write { Some((entry.at, record)) } else { None })
        });
        let (after, count) = (tenure.last_seq(), records.clone().count() as u64);
        if count == 0 {
            return;
        }
        if feed.has_readers() {
            let event = |(seq, (at, record)): (u64, (u64, &crate::Record))| {
                StoredEvent::new(&record.clone().into_event(&feed.id, seq, at))
            };
            let events: Arc<Vec<_>> = Arc::new((after + 1..).zip(records).map(event).collect());
            feed.remember(&events);
            let bytes = events.iter().map(|event| event.json.len()).sum();
            self.bytes += bytes;
            self.commits.push_back((events, bytes));
            while self.bytes > RECENT_BYTES {
                self.bytes -= self.commits.pop_front().map_or(0, |(_, bytes)| bytes);
            }
        }
        tenure.advance(count);
        feed.catch_up(after + count);
    }
}
