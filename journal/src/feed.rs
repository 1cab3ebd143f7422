//! A conversation's events as its readers see them.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sluicegate_protocol::{ConversationId, Event, EventBody};
use tokio::sync::watch;

/// How many of a conversation's last commits a reader can be behind, and still not go to the store.
const RECENT_COMMITS: usize = 8;

/// An event, ready for the wire.
#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub seq: u64,
    pub json: String,
    pub is_script_call: bool,
}

/// A conversation's last committed `seq`, and the events just before it.
pub struct Feed {
    pub id: ConversationId,
    /// `None` once the conversation has expired or been deleted.
    seq: watch::Sender<Option<u64>>,
    /// The writer owns these, within one bound for all conversations.
    recent: Mutex<VecDeque<Weak<Vec<StoredEvent>>>>,
}

impl StoredEvent {
    pub fn new(event: &Event) -> Self {
        let json = serde_json::to_string(event).expect("events have only string keys");
        Self { seq: event.seq, json, is_script_call: matches!(event.body, EventBody::ScriptCall(_)) }
    }
}

impl Feed {
    pub fn new(id: ConversationId, last_seq: u64) -> Arc<Self> {
        Arc::new(Self { id, seq: watch::Sender::new(Some(last_seq)), recent: Mutex::default() })
    }

    pub fn last_seq(&self) -> u64 {
        self.seq.borrow().unwrap_or(0)
    }

    pub fn watch(&self) -> watch::Receiver<Option<u64>> {
        self.seq.subscribe()
    }

    /// For a new writer, who knows how it stands.
    pub fn reset(&self, last_seq: u64) {
        self.seq.send_modify(|seq| *seq = seq.and(Some(last_seq)));
    }

    /// For word of a commit, which may come late.
    pub fn catch_up(&self, last_seq: u64) {
        self.seq
            .send_if_modified(|seq| seq.as_mut().filter(|seq| **seq < last_seq).map(|seq| *seq = last_seq).is_some());
    }

    pub fn has_ended(&self) -> bool {
        self.seq.borrow().is_none()
    }

    pub fn end(&self) {
        self.seq.send_replace(None);
    }

    /// The events of one commit that follow `after`, if they are still in memory.
    pub fn recent(&self, after: u64) -> Option<Vec<StoredEvent>> {
        let holds_next =
            |events: &Arc<Vec<StoredEvent>>| (events[0].seq..=events[events.len() - 1].seq).contains(&(after + 1));
        let events = self.recent.lock().iter().filter_map(Weak::upgrade).find(holds_next)?;
        Some(events[(after + 1 - events[0].seq) as usize..].to_vec())
    }

    pub fn has_readers(&self) -> bool {
        self.seq.receiver_count() > 0
    }

    pub(crate) fn remember(&self, events: &Arc<Vec<StoredEvent>>) {
        let mut recent = self.recent.lock();
        if recent.len() == RECENT_COMMITS {
            recent.pop_front();
        }
        recent.push_back(Arc::downgrade(events));
    }
}
