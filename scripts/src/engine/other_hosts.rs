//! Acting on news from the other hosts that share the journal.

use std::sync::{Arc, Weak};

use futures_util::future::poll_immediate;
use sluicegate_journal::{Notice, Store};
use sluicegate_protocol::ConversationId;

use super::{Engine, Inner};
use crate::conversation::{Conversation, Known};
use crate::error::Result;

const POLLED_AT_ONCE: usize = 1_000;

pub(super) async fn listen(engine: Weak<Inner>, store: Arc<Store>) {
    let Some(hosts) = store.hosts() else { return };
    while let Some(notice) = hosts.next_notice().await {
        let Some(engine) = engine.upgrade().map(Engine) else { return };
        // Each is begun here, so that requests are begun in the order in which they were sent.
        let mut acting = Box::pin(engine.act_on(notice));
        if poll_immediate(&mut acting).await.is_none() {
            tokio::spawn(acting);
        }
    }
}

impl Engine {
    async fn act_on(self, notice: Notice) {
        match notice {
            Notice::Request { id, about, body } => {
                let reply = Conversation::reply(self.conversation(&about).await, body).await;
                self.store().hosts().expect("only a shared journal has notices").reply(id, reply).await;
            }
            Notice::Advanced(id, seq) => self.catch_up(&id, seq),
            Notice::Deleted(id) => drop(self.refresh(&[id]).await),
            Notice::Poll => {
                let is_followed = |known: &&Known| known.feed.has_readers() && !known.is_loaded();
                let followed: Vec<_> = self
                    .0
                    .conversations
                    .lock()
                    .values()
                    .filter(is_followed)
                    .map(|known| known.feed.id.clone())
                    .collect();
                for some in followed.chunks(POLLED_AT_ONCE) {
                    self.refresh(some).await.ok();
                }
                self.0.host.timer.notify_one();
            }
            Notice::HostGone if self.0.host.is_draining() => {}
            Notice::HostGone => self.recover_interrupted().await,
        }
    }

    /// Reads how far other hosts have brought these, and forgets those that they have deleted.
    pub(super) async fn refresh(&self, ids: &[ConversationId]) -> Result<()> {
        if self.store().hosts().is_none() {
            return Ok(());
        }
        let last_seq = |id| self.0.conversations.lock().get(id).map(|known| known.feed.last_seq());
        let known: Vec<_> = ids.iter().map(last_seq).collect();
        for ((id, known), found) in ids.iter().zip(known).zip(self.store().last_seqs(ids).await?) {
            match (known, found) {
                (None, _) => {}
                (Some(known), Some(seq)) if seq >= known => self.catch_up(id, seq),
                (Some(known), _) => self.forget(id, |it| !it.is_loaded() && it.feed.last_seq() >= known),
            }
        }
        Ok(())
    }

    fn catch_up(&self, id: &ConversationId, seq: u64) {
        self.0.conversations.lock().get(id).inspect(|known| known.feed.catch_up(seq));
    }
}
