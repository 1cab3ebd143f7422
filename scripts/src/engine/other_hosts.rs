//! Acting on word from the other hosts that share the journal.

use std::sync::{Arc, Weak};

use futures_util::future::poll_immediate;
use sluicegate_journal::{Hosts, Notice, Store};
use sluicegate_protocol::ConversationId;

use super::{Engine, Inner};
use crate::conversation::Conversation;
use crate::error::Result;

const POLLED_AT_ONCE: usize = 5_000;

pub(super) async fn listen(engine: Weak<Inner>, store: Arc<dyn Store>) {
    let Some(hosts) = store.hosts() else { return };
    while let Some(notice) = hosts.next_notice().await {
        let Some(engine) = engine.upgrade().map(Engine) else { return };
        // Each is begun here, so that letters are begun in the order in which they were sent.
        let mut acting = Box::pin(engine.act_on(notice));
        if poll_immediate(&mut acting).await.is_none() {
            tokio::spawn(acting);
        }
    }
}

impl Engine {
    /// Whether it can record a change. With PostgreSQL, that is while its lease holds and the database answers.
    pub fn has_journal(&self) -> bool {
        self.0.host.hosts().is_none_or(Hosts::is_in_touch)
    }

    async fn act_on(self, notice: Notice) {
        let known = |id: &ConversationId| self.0.conversations.lock().get(id).cloned();
        match notice {
            Notice::Letter { id, about, body } => {
                let reply = Conversation::reply(self.conversation(&about).await, body).await;
                self.0.host.hosts().expect("only a shared journal has notices").reply(id, reply).await;
            }
            Notice::Advanced(id, seq) => known(&id).iter().for_each(|it| it.catch_up(seq)),
            Notice::Deleted(id) => drop(self.refresh(known(&id).as_slice()).await),
            Notice::Missed => {
                let is_followed = |it: &&Conversation| it.has_readers() && !it.is_loaded();
                let followed: Vec<_> = self.0.conversations.lock().values().filter(is_followed).cloned().collect();
                for some in followed.chunks(POLLED_AT_ONCE) {
                    self.refresh(some).await.ok();
                }
            }
            Notice::HostGone if self.0.host.is_draining() => {}
            Notice::HostGone => self.close_what_was_left().await,
        }
    }

    /// Reads how far other hosts have brought these, and forgets those that they have deleted.
    pub(super) async fn refresh(&self, conversations: &[Conversation]) -> Result<()> {
        let Some(hosts) = self.0.host.hosts().filter(|_| !conversations.is_empty()) else { return Ok(()) };
        let (ids, known): (Vec<_>, Vec<_>) = conversations.iter().map(|it| (it.id().clone(), it.last_seq())).unzip();
        for ((conversation, known), found) in conversations.iter().zip(known).zip(hosts.last_seqs(&ids).await?) {
            match found {
                Some(seq) if seq >= known => conversation.catch_up(seq),
                _ => self.forget(conversation.id(), |it| !it.is_loaded() && it.last_seq() >= known),
            }
        }
        Ok(())
    }
}
