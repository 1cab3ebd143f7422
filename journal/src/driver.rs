//! What a database has to provide. The statements themselves are in `store`, and are the same for each.

use std::sync::Arc;

use async_trait::async_trait;
use sluicegate_protocol::ConversationId;

use crate::sql::{Row, Statement};
use crate::{Durability, Hosts, Ownership, Result};

/// The rows of each statement in a transaction.
pub type Rows = Vec<Vec<Row>>;

/// Each method that takes statements runs them in one transaction, and in one round trip.
#[async_trait]
pub trait Driver: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    /// What `conversations.owner` holds for this process. It changes when a lease is lost.
    fn name(&self) -> String;

    /// Whether a write can be expected to succeed.
    fn is_healthy(&self) -> bool;

    /// Absent unless hosts can reach each other through the database.
    fn hosts(&self) -> Option<&dyn Hosts> {
        None
    }

    async fn read(&self, statements: Vec<Statement>) -> Result<Rows>;

    /// For statements that do no harm if they run twice.
    async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<Rows>;

    /// Runs them at most once, and only while this process owns the conversation.
    async fn write_as_owner(&self, _: &ConversationId, all: Vec<Statement>, durability: Durability) -> Result<Rows> {
        self.write(all, durability).await
    }

    /// As `write_as_owner`, for the conversation's one [`Log`](crate::Log). After any error but `Lost`, nothing is stored.
    async fn append(&self, id: &ConversationId, statements: Vec<Statement>, durability: Durability) -> Result<()> {
        self.write_as_owner(id, statements, durability).await.map(drop)
    }

    /// Tells other hosts a conversation's last `seq`, or that it was deleted.
    fn announce(&self, _: &ConversationId, _last_seq: Option<u64>) {}

    /// Makes this process the conversation's owner, unless a live one is.
    async fn claim(&self, id: &ConversationId) -> Result<Arc<Ownership>>;

    /// Ends the claim. Only `next_owner`, if there is one, can make the next.
    async fn release(&self, id: &ConversationId, next_owner: Option<String>) -> Result<()>;

    /// Leaves nothing of deleted conversations in the files that the driver keeps itself.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    /// Leaves the stored data fit to be copied, and free for other hosts. It can still be read afterwards.
    async fn close(&self) -> Result<()>;
}

/// The pieces of SQL that differ.
pub struct Dialect {
    /// Of a row of `conversations`: its owner is alive.
    pub has_live_owner: &'static str,
    /// Of the same: and may have it in memory.
    pub is_claimed: &'static str,
    /// Ends a query whose rows are to be locked.
    pub for_update: &'static str,
    /// If deleting rows frees space: a query for the bytes in use, and a statement that returns free space to the disk.
    pub space: Option<(&'static str, &'static str)>,
}
