//! A conversation's events in order, read from the journal, so that a slow reader holds nobody up.

use std::collections::VecDeque;

use sluicegate_protocol::Event;
use tokio::sync::watch;

use crate::Conversation;
use crate::journal::StoredEvent;

/// How many are read at a time.
const PAGE: u64 = 256;

pub struct Events {
    conversation: Conversation,
    committed: watch::Receiver<u64>,
    after: u64,
    page: VecDeque<StoredEvent>,
}

impl Events {
    pub(crate) fn new(conversation: Conversation, committed: watch::Receiver<u64>, after: u64) -> Self {
        Self { conversation, committed, after, page: VecDeque::new() }
    }

    /// Nothing once the host has shut down, or if the journal can't be read. Cancelling this loses no event.
    pub async fn next(&mut self) -> Option<Event> {
        // One that can't be read stays first, so that asking again can't leave a gap.
        let event = self.page().await?.front()?.parse().inspect_err(|error| tracing::warn!("{error}")).ok()?;
        self.page.pop_front();
        Some(event)
    }

    /// As [`Self::next`], for a transport that passes the JSON on as it is.
    pub async fn next_stored(&mut self) -> Option<StoredEvent> {
        self.page().await?.pop_front()
    }

    /// Waits until it holds an event.
    async fn page(&mut self) -> Option<&mut VecDeque<StoredEvent>> {
        let services = self.conversation.services();
        while self.page.is_empty() {
            tokio::select! {
                biased;
                _ = self.committed.wait_for(|seq| *seq > self.after) => {}
                () = services.closed.cancelled() => return None,
            }
            let page = services.journal.stored_events(self.conversation.id(), self.after, self.after + PAGE);
            self.page = page.inspect_err(|error| tracing::warn!("{error}")).ok()?.into();
            self.after = self.page.back()?.seq;
        }
        Some(&mut self.page)
    }
}
