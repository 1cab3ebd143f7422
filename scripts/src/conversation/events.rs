//! A conversation's events in order, drawn from the journal, so that a slow reader holds nobody up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_journal::{Feed, JournalError, Page, Store, StoredEvent, StoredRecord};
use sluicegate_protocol::{ConversationId, Event, json};
use tokio::sync::watch;

use super::SharedServices;
use crate::error::Result;

const PAGE: Page = Page { count: 256, bytes: 256 << 10 };
const RETRY: Duration = Duration::from_secs(1);

/// Where a conversation's events come from. It doesn't keep the conversation in memory, or from expiring.
#[derive(Clone)]
pub struct EventSource {
    host: Arc<SharedServices>,
    feed: Arc<Feed>,
    /// Makes it one of the feed's readers, so that the engine keeps that.
    committed: watch::Receiver<Option<u64>>,
}

pub struct Events {
    host: Arc<SharedServices>,
    feed: Arc<Feed>,
    committed: watch::Receiver<Option<u64>>,
    after: u64,
    page: VecDeque<StoredEvent>,
}

impl EventSource {
    pub(super) fn new(host: Arc<SharedServices>, feed: Arc<Feed>) -> Self {
        Self { committed: feed.watch(), host, feed }
    }

    /// The last committed event.
    pub fn last_seq(&self) -> u64 {
        self.feed.last_seq()
    }

    /// Whether the conversation has expired or been deleted.
    pub fn has_ended(&self) -> bool {
        self.feed.has_ended()
    }

    pub fn subscribe(&self, after: u64) -> Events {
        let Self { host, feed, committed } = self.clone();
        Events { committed, host, feed, after, page: VecDeque::new() }
    }
}

impl Events {
    /// Nothing once the host has shut down or the conversation has expired, or at an event that can't be read.
    /// Cancelling this loses no event.
    pub async fn next(&mut self) -> Option<Event> {
        json::parse(&self.next_stored().await?.json, json::MAX_DEPTH + 8).ok()
    }

    /// As [`Self::next`], for a transport that passes the JSON on as it is.
    pub async fn next_stored(&mut self) -> Option<StoredEvent> {
        if self.page.is_empty() {
            let is_there = |seq: &Option<u64>| seq.is_none_or(|seq| seq > self.after);
            let last = tokio::select! {
                biased;
                last = self.committed.wait_for(is_there) => (*last.ok()?)?,
                () = self.host.closed.cancelled() => Some(self.feed.last_seq()).filter(|last| *last > self.after)?,
            };
            self.page = match self.feed.recent(self.after) {
                Some(recent) => recent.into(),
                None => Box::pin(self.read(last)).await?,
            };
            self.after = self.page.back()?.seq;
        }
        let event = self.page.pop_front();
        if self.page.is_empty() {
            self.page = VecDeque::new();
        }
        event
    }

    async fn read(&self, last: u64) -> Option<VecDeque<StoredEvent>> {
        let page = Page { count: PAGE.count.min((last - self.after) as usize), ..PAGE };
        let records = loop {
            match self.host.journal.store.records(&self.feed.id, self.after, page).await {
                Err(JournalError::Away(_)) if !self.host.is_draining() => tokio::time::sleep(RETRY).await,
                records => break records,
            }
        };
        let records = records.inspect_err(|error| tracing::warn!(conversation = %self.feed.id, "{error}"));
        Some(records.ok()?.into_iter().map(|record| StoredEvent::new(&event(&self.feed.id, record))).collect())
    }
}

pub async fn all(store: &Store, id: &ConversationId, after: u64) -> Result<Vec<Event>> {
    let mut events: Vec<Event> = Vec::new();
    loop {
        let page = store.records(id, events.last().map_or(after, |last| last.seq), PAGE).await?;
        if page.is_empty() {
            return Ok(events);
        }
        events.extend(page.into_iter().map(|record| event(id, record)));
    }
}

fn event(id: &ConversationId, StoredRecord { seq, at, record }: StoredRecord) -> Event {
    record.into_event(id, seq, at)
}
