//! What a store adds when several hosts share it: leases, news of each other's commits, and forwarded requests.
//!
//! A lease belongs to a host and not to a conversation, so one row is renewed however many conversations wait.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use sluicegate_protocol::ConversationId;

use crate::Result;

#[async_trait]
pub trait Hosts: Send + Sync {
    /// How long a dead host keeps its conversations, at most.
    fn lease(&self) -> Duration;

    /// Nothing once the store is closed.
    async fn next_notice(&self) -> Option<Notice>;

    /// Stores a request for another host, and gives what will come of it.
    async fn forward(&self, to: &str, about: &ConversationId, body: String) -> Result<BoxFuture<'static, Delivery>>;

    /// Keeps trying while the database is away.
    async fn reply(&self, request: RequestId, body: String);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub(crate) i64);

#[derive(Debug, PartialEq)]
pub enum Notice {
    Request {
        id: RequestId,
        about: ConversationId,
        body: String,
    },
    /// Another host has committed up to this `seq`.
    Advanced(ConversationId, u64),
    /// Another host has deleted it. It may have been opened again since.
    Deleted(ConversationId),
    /// Sent periodically: poll, since a notification may have been lost.
    Poll,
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
