//! Sends a peer the events of each conversation that it has named.
//!
//! A connection may name millions over its life, so a feed that is waiting holds as little as it can.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use sluicegate_protocol::ConversationId;
use sluicegate_scripts::{Conversation, EventSource, StoredEvent};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::{Peer, message};

/// In place of a `seq`: nothing more will be sent.
const ENDED: u64 = u64::MAX;

#[derive(Default)]
pub struct Feeds(Mutex<HashMap<ConversationId, Followed>>);

/// With the task that sends it.
type Followed = (Arc<Feed>, JoinHandle<()>);

pub struct Feed {
    source: EventSource,
    peer: Arc<Peer>,
    /// The `seq` of the last event sent.
    sent: AtomicU64,
    advanced: Notify,
    pub sends_calls: AtomicBool,
}

impl Feeds {
    /// Sends the peer this conversation's events after `after`, or else from now on, unless it gets them already.
    pub fn follow(
        &self,
        conversation: &Conversation,
        after: Option<u64>,
        sends_calls: bool,
        peer: &Arc<Peer>,
        writers: &TaskTracker,
    ) -> Arc<Feed> {
        let mut feeds = self.0.lock();
        if let Some((feed, _)) = feeds.get(conversation.id()).filter(|(feed, _)| feed.is_live()) {
            return feed.clone();
        }
        // The feeds of conversations that have expired go before the table grows.
        if feeds.len() == feeds.capacity() {
            feeds.retain(|_, (feed, _)| feed.is_live());
        }
        let sent = conversation.last_seq().min(after.unwrap_or(u64::MAX)).into();
        let feed = Arc::new(Feed {
            source: conversation.event_source(),
            peer: peer.clone(),
            sent,
            advanced: Notify::new(),
            sends_calls: sends_calls.into(),
        });
        feeds.insert(conversation.id().clone(), (feed.clone(), writers.spawn(feed.clone().run())));
        feed
    }

    /// Sends the events so far, and no later ones.
    pub async fn unfollow(&self, id: &ConversationId) {
        let Some((feed, task)) = self.0.lock().remove(id) else { return };
        feed.caught_up().await;
        task.abort();
        task.await.ok();
        feed.advance(ENDED);
    }
}

impl Feed {
    /// Resolves when every event committed so far is on its way to the peer.
    pub async fn caught_up(&self) {
        let last = self.source.last_seq();
        loop {
            let advanced = self.advanced.notified();
            if self.sent() >= last {
                return;
            }
            advanced.await;
        }
    }

    async fn run(self: Arc<Self>) {
        tokio::select! {
            _ = self.forward() => {}
            () = self.peer.closed() => {}
        }
        self.advance(ENDED);
    }

    async fn forward(&self) -> Option<()> {
        let mut events = self.source.subscribe(self.sent());
        loop {
            let is_wanted = |event: &StoredEvent| !event.is_script_call || self.sends_calls.load(Ordering::Relaxed);
            let next = events.next_stored().await;
            let (seq, notification) =
                next.map(|event| (event.seq, is_wanted(&event).then(|| message::notification("event", &event.json))))?;
            if let Some(notification) = notification {
                Box::pin(self.peer.send(notification)).await.then_some(())?;
            }
            self.advance(seq);
        }
    }

    fn is_live(&self) -> bool {
        self.sent() != ENDED && !self.source.has_ended()
    }

    fn sent(&self) -> u64 {
        self.sent.load(Ordering::Acquire)
    }

    fn advance(&self, seq: u64) {
        self.sent.store(seq, Ordering::Release);
        self.advanced.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of_future<F: Future>(_: fn(Arc<Feed>) -> F) -> usize {
        size_of::<F>()
    }

    /// If this fails, box whatever `Events::next_stored` awaits after its wait for a commit.
    #[test]
    fn a_waiting_feed_is_small() {
        let bytes = size_of::<Feed>() + size_of_future(Feed::run);
        assert!(bytes <= 768, "{bytes} bytes");
    }
}
