//! Claims and fenced writes: what keeps two hosts from writing one conversation.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sluicegate_protocol::ConversationId;

use super::Postgres;
use super::database::Repeat;
use super::failure::Failure;
use crate::driver::{Dialect, Driver, Rows};
use crate::sql::{Statement, sql};
use crate::{Delivery, Durability, Hosts, JournalError, Notice, Ownership, RequestId, Result};

const DIALECT: Dialect = Dialect {
    has_live_owner: "EXISTS (SELECT FROM hosts WHERE name = owner AND is_live(hosts))",
    is_claimed: "epoch IS NOT NULL AND EXISTS (SELECT FROM hosts WHERE name = owner AND is_live(hosts))",
    for_update: " FOR UPDATE",
    space: None,
};

/// Every commit waits for the disk: other hosts' readers may have seen its events by the time of a crash.
#[async_trait]
impl Driver for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn name(&self) -> String {
        self.host.lease.name()
    }

    fn is_healthy(&self) -> bool {
        self.host.is_in_touch()
    }

    fn hosts(&self) -> Option<&dyn Hosts> {
        Some(self)
    }

    async fn read(&self, statements: Vec<Statement>) -> Result<Rows> {
        Ok(self.db().run(statements, Repeat::Safe).await?)
    }

    async fn write(&self, statements: Vec<Statement>, _: Durability) -> Result<Rows> {
        Ok(self.db().run(statements, Repeat::Safe).await?)
    }

    async fn write_as_owner(&self, id: &ConversationId, statements: Vec<Statement>, _: Durability) -> Result<Rows> {
        self.fenced(id, statements, Repeat::Unsafe).await
    }

    async fn append(&self, id: &ConversationId, statements: Vec<Statement>, _: Durability) -> Result<()> {
        self.fenced(id, statements, Repeat::Safe).await.map(drop)
    }

    fn announce(&self, id: &ConversationId, last_seq: Option<u64>) {
        self.host.announce(id, last_seq);
    }

    async fn claim(&self, id: &ConversationId) -> Result<Arc<Ownership>> {
        let host = self.name();
        let steps = [
            "SELECT FROM conversations WHERE id = $1 FOR UPDATE",
            "DELETE FROM hosts WHERE name = (SELECT owner FROM conversations WHERE id = $1) AND name <> $2
                AND NOT is_live(hosts) RETURNING name",
            "UPDATE conversations SET owner = $2, epoch = nextval('epochs'), commits = 0
                WHERE id = $1 AND (owner = $2 OR NOT EXISTS (SELECT FROM hosts WHERE name = owner))
                AND EXISTS (SELECT FROM hosts WHERE name = $2) RETURNING epoch",
            "SELECT owner FROM conversations JOIN hosts ON name = owner WHERE id = $1",
        ];
        let statements = steps.map(|step| sql!(step, id.as_str(), host.as_str()));
        let [found, evicted, claimed, owner] = &self.db().run(statements.into(), Repeat::Safe).await?[..] else {
            unreachable!("each statement has its rows")
        };
        if !evicted.is_empty() {
            self.host.tell(Notice::HostGone);
        }
        match (claimed.first(), owner.first()) {
            (Some(claimed), _) => Ok(self.host.lease.hold(id, host, claimed.get(0)?)),
            _ if found.is_empty() => Err(JournalError::NoConversation(id.clone())),
            (_, Some(owner)) => Err(JournalError::InUse { id: id.clone(), process: owner.get(0)? }),
            // Another host found this one dead, which it learns when it next renews its lease.
            (None, None) => Err(JournalError::Lost(id.clone())),
        }
    }

    async fn release(&self, id: &ConversationId, next_owner: Option<String>) -> Result<()> {
        self.host.lease.let_go(id);
        let release = "UPDATE conversations SET owner = $3, epoch = NULL WHERE id = $1 AND owner = $2";
        self.db().rows(sql!(release, id.as_str(), self.name(), next_owner)).await.map(drop)
    }

    async fn close(&self) -> Result<()> {
        self.leave().await
    }
}

impl Postgres {
    /// Runs statements as the conversation's owner. With [`Repeat::Safe`] the commit is numbered, which is what makes
    /// it safe, so only its one log may ask for that. It then gives no rows.
    async fn fenced(&self, id: &ConversationId, mut statements: Vec<Statement>, repeat: Repeat) -> Result<Rows> {
        let lost = || JournalError::Lost(id.clone());
        let holding = self.host.lease.holding(id).ok_or_else(lost)?;
        let number = (repeat == Repeat::Safe).then(|| holding.commits.load(Relaxed) + 1);
        statements.insert(0, sql!("SELECT fence($1, $2, $3, $4)", id.as_str(), &*holding.host, holding.epoch, number));
        match (self.db().run(statements, repeat).await, number) {
            (Ok(_) | Err(Failure::StoredAlready), Some(number)) => {
                holding.commits.store(number, Relaxed);
                Ok(Vec::new())
            }
            (Ok(mut rows), None) => Ok(rows.split_off(1)),
            // If this host can't tell what is stored, the conversation has to be loaded again.
            (Err(Failure::Fenced), _) | (Err(Failure::Away { in_doubt: true, .. }), Some(_)) => {
                holding.ownership.end();
                Err(lost())
            }
            (Err(failure), _) => Err(failure.into()),
        }
    }
}

#[async_trait]
impl Hosts for Postgres {
    fn lease(&self) -> Duration {
        self.host.lease.length
    }

    async fn next_notice(&self) -> Option<Notice> {
        self.leaving.run_until_cancelled(async { self.notices.lock().await.recv().await }).await?
    }

    async fn forward(&self, to: &str, about: &ConversationId, body: String) -> Result<BoxFuture<'static, Delivery>> {
        let delivery = self.host.requests.send(&self.host, to, about, body).await?;
        let left = self.leaving.clone();
        let delivery = async move { left.run_until_cancelled(delivery).await?.ok() };
        Ok(delivery.map(|delivery| delivery.unwrap_or(Delivery::Unanswered)).boxed())
    }

    async fn reply(&self, request: RequestId, body: String) {
        self.host.requests.reply(&self.host, request, body).await;
    }
}
