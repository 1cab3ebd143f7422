//! What a store adds when several hosts share it: leases, word of each other's commits, and letters.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use sluicegate_protocol::ConversationId;

use crate::Result;

#[async_trait]
pub trait Hosts: Send + Sync {
    /// This host's name, as [`InUse`](crate::JournalError::InUse) gives it to others. It changes when a lease is lost.
    fn name(&self) -> String;

    /// How long a dead host keeps its conversations, at most.
    fn lease(&self) -> Duration;

    /// Whether its lease holds, and the database answered when it was last renewed.
    fn is_in_touch(&self) -> bool;

    /// Nothing once the store is closed.
    async fn next_notice(&self) -> Option<Notice>;

    /// Stores a letter about a conversation, and gives what will come of it.
    async fn post(&self, to: &str, about: &ConversationId, body: String) -> Result<BoxFuture<'static, Delivery>>;

    /// Keeps trying while the database is away.
    async fn reply(&self, letter: LetterId, body: String);

    /// As [`Store::release`](crate::Store::release), but only that host can claim it next.
    async fn hand_over(&self, id: &ConversationId, to: &str) -> Result<()>;

    /// As [`Store::last_seq`](crate::Store::last_seq), for each.
    async fn last_seqs(&self, ids: &[ConversationId]) -> Result<Vec<Option<u64>>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LetterId(pub(crate) i64);

#[derive(Debug, PartialEq)]
pub enum Notice {
    Letter {
        id: LetterId,
        about: ConversationId,
        body: String,
    },
    /// Another host has committed up to this `seq`.
    Advanced(ConversationId, u64),
    /// Another host has deleted it. It may have been opened again since.
    Deleted(ConversationId),
    /// Some of those two may never have come. This comes regularly.
    Missed,
    /// This host has found another dead, and its conversations have no owner.
    HostGone,
}

#[derive(Debug, PartialEq)]
pub enum Delivery {
    Answered(String),
    /// Its recipient has gone, and never saw it.
    Unread,
    /// Its recipient may have acted on it.
    Unanswered,
}
