//! The interface, method by method.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde::de::DeserializeOwned;
use sluicegate_protocol::{Activity, CallId, ConversationId, ListedConversation, PermissionId, RowList};
use tokio_postgres::Row;

use super::statement::{Statement, sql};
use super::{Postgres, jobs};
use crate::json::from_bytes;
use crate::replay::Replay;
use crate::*;

#[async_trait]
impl Store for Postgres {
    fn hosts(&self) -> Option<&dyn Hosts> {
        Some(self)
    }

    async fn create(&self, id: &ConversationId) -> Result<()> {
        self.create_conversation(id).await
    }

    async fn last_seq(&self, id: &ConversationId) -> Result<Option<u64>> {
        Ok(self.read_last_seqs(std::slice::from_ref(id)).await?[0])
    }

    async fn claim(&self, id: &ConversationId) -> Result<Claimed> {
        self.claim_conversation(id).await
    }

    async fn release(&self, id: &ConversationId) -> Result<()> {
        self.release_to(id, None).await
    }

    /// Every commit waits for the disk: other hosts' readers may have seen its events by the time of a crash.
    async fn append(&self, batches: Vec<Batch>, _: Durability) -> Vec<Result<()>> {
        join_all(batches.iter().map(|batch| self.append_batch(batch))).await
    }

    async fn records(&self, id: &ConversationId, after: u64, page: Page) -> Result<Vec<StoredRecord>> {
        let query = paged("body, seq, at", "events WHERE conversation = $3 AND seq > $4", "seq");
        let found = self.db().rows(sql!(query, page.count, page.bytes, id.as_str(), after)).await?;
        let mut seq = after;
        let record = |row: &Row| {
            seq += 1;
            rows::record(seq, row.try_get(1)?, row.try_get(2)?, body(row)?)
        };
        Ok(read_page(&found, page, record)?.0)
    }

    async fn job(&self, key: JobKey) -> Result<Option<Job>> {
        Ok(self.jobs(jobs::find(&key)).await?.pop())
    }

    async fn job_records(&self, job: &Job) -> Result<Vec<Record>> {
        let query = sql!(
            "SELECT body, seq FROM events WHERE conversation = $1 AND seq BETWEEN $2 AND $3 AND job = $4 ORDER BY seq",
            job.conversation.as_str(),
            job.first_seq,
            job.last_seq.unwrap_or(u64::MAX),
            job.id.as_str(),
        );
        let record = |row: &Row| from_bytes(body(row)?, || format!("event {}", row.get::<_, i64>(1)));
        self.db().rows(query).await?.iter().map(record).collect()
    }

    async fn result(&self, job: &JobId) -> Result<Option<String>> {
        self.text(sql!("SELECT result FROM jobs WHERE id = $1", job.as_str())).await
    }

    async fn recent_runs(&self, limit: usize) -> Result<Vec<Job>> {
        self.jobs(jobs::recent_runs(limit)).await
    }

    async fn durable_runs(&self) -> Result<Vec<Job>> {
        self.jobs(jobs::durable_runs()).await
    }

    async fn with_jobs_to_close(&self) -> Result<Vec<ConversationId>> {
        let found = self.db().rows(jobs::with_jobs_to_close(self.name())).await?;
        found.iter().map(|row| Ok(row.try_get::<_, String>(0)?.into())).collect()
    }

    async fn runs_at_work(&self) -> Result<Vec<Job>> {
        let mut found = self.db().rows(jobs::runs_left(self.name())).await?;
        found.retain(jobs::is_at_work);
        jobs::read(&found)
    }

    async fn replay(&self, job: &JobId) -> Result<Option<Replay>> {
        let query = sql!("SELECT body, position, checksum FROM replays WHERE job = $1 ORDER BY position", job.as_str());
        let mut replay = None;
        for row in self.db().rows(query).await? {
            rows::add_part(&mut replay, row.try_get(1)?, row.try_get(2)?, body(&row)?)?;
        }
        Ok(replay)
    }

    async fn plan_rows(&self, id: &ConversationId, question: &PermissionId, after: u32, page: Page) -> Result<RowList> {
        let query =
            paged("body, number", "plan_rows WHERE conversation = $3 AND question = $4 AND number > $5", "number");
        let count = page.count.saturating_add(1);
        let found = self.db().rows(sql!(query, count, page.bytes, id.as_str(), question.as_str(), after)).await?;
        let (rows, more) = read_page(&found, page, |row| from_bytes(body(row)?, || "a row of this plan".into()))?;
        Ok(RowList::new(rows, more))
    }

    async fn undo_states(&self, job: &JobId) -> Result<HashMap<CallId, UndoState>> {
        let found = self.db().rows(sql!("SELECT state, call FROM undoable_calls WHERE job = $1", job.as_str())).await?;
        let state =
            |row: &Row| Ok((row.try_get::<_, String>(1)?.into(), from_bytes(body(row)?, || "a call's state".into())?));
        found.iter().map(state).collect()
    }

    async fn undoable(&self, call: &CallId) -> Result<Option<Undoable>> {
        let query = sql!("SELECT body FROM undoable_calls WHERE call = $1", call.as_str());
        Ok(self.bodies(query, &format!("call {call}")).await?.pop())
    }

    async fn value_sizes(&self, id: &ConversationId) -> Result<Vec<(String, u64)>> {
        let query = "SELECT key, octet_length(body) FROM stored_values WHERE conversation = $1 ORDER BY id";
        let size = |row: &Row| Ok((String::from_utf8_lossy(row.try_get(0)?).into(), row.try_get::<_, i32>(1)? as u64));
        self.db().rows(sql!(query, id.as_str())).await?.iter().map(size).collect()
    }

    async fn value(&self, id: &ConversationId, key: &str) -> Result<Option<String>> {
        self.text(sql!(
            "SELECT body FROM stored_values WHERE conversation = $1 AND key = $2",
            id.as_str(),
            key.as_bytes()
        ))
        .await
    }

    async fn checks(&self, id: &ConversationId) -> Result<(u64, u64)> {
        let query = "SELECT count(woke), count(*) FILTER (WHERE NOT woke) FROM jobs WHERE conversation = $1";
        let row = self.db().rows(sql!(query, id.as_str())).await?.remove(0);
        Ok((row.try_get::<_, i64>(0)? as u64, row.try_get::<_, i64>(1)? as u64))
    }

    async fn verdicts(&self, user: &str, limit: usize) -> Result<Vec<Verdict>> {
        let query = sql!("SELECT body FROM verdicts WHERE user_id = $1 ORDER BY id DESC LIMIT $2", user, limit);
        self.bodies(query, "a run's verdict").await
    }

    async fn add_token(&self, hash: [u8; 32], Token { conversation, expires_at, by }: Token) -> Result<()> {
        let add = "WITH expired AS (DELETE FROM tokens WHERE expires_at <= $5)
            INSERT INTO tokens SELECT $1, id, $3, $4 FROM conversations WHERE id = $2 FOR KEY SHARE ON CONFLICT DO NOTHING";
        self.db().rows(sql!(add, hash, conversation.as_str(), expires_at, by, now())).await.map(drop)
    }

    async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>> {
        let query = "SELECT conversation, expires_at, holder FROM tokens WHERE hash = $1 AND expires_at > $2";
        let token = |row: &Row| {
            let (conversation, expires_at): (String, i64) = (row.try_get(0)?, row.try_get(1)?);
            Ok(Token { conversation: conversation.into(), expires_at: expires_at as u64, by: row.try_get(2)? })
        };
        self.db().rows(sql!(query, hash, now())).await?.first().map(token).transpose()
    }

    async fn conversations(&self, user: Option<&str>, after: &str, limit: usize) -> Result<Vec<ListedConversation>> {
        self.list_conversations(user, after, limit).await
    }

    async fn activity(&self, filter: ActivityFilter) -> Result<Vec<(Position, Activity)>> {
        self.list_activity(&filter).await
    }

    async fn delete(&self, id: &ConversationId) -> Result<bool> {
        self.delete_conversation(id).await
    }

    /// The server keeps the files.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    async fn expire(&self, expiry: Expiry) -> Result<Vec<ConversationId>> {
        self.expire_conversations(&expiry).await
    }

    async fn close(&self) -> Result<()> {
        self.leave().await
    }
}

#[async_trait]
impl Hosts for Postgres {
    fn name(&self) -> String {
        self.host.lease.name()
    }

    fn lease(&self) -> Duration {
        self.host.lease.length
    }

    fn is_in_touch(&self) -> bool {
        self.host.is_in_touch()
    }

    async fn next_notice(&self) -> Option<Notice> {
        self.leaving.run_until_cancelled(async { self.notices.lock().await.recv().await }).await?
    }

    async fn post(&self, to: &str, about: &ConversationId, body: String) -> Result<BoxFuture<'static, Delivery>> {
        let (delivery, left) = (self.host.letters.post(&self.host, to, about, body).await?, self.leaving.clone());
        let delivery = async move { left.run_until_cancelled(delivery).await?.ok() };
        Ok(delivery.map(|delivery| delivery.unwrap_or(Delivery::Unanswered)).boxed())
    }

    async fn reply(&self, letter: LetterId, body: String) {
        self.host.letters.reply(&self.host, letter, body).await;
    }

    async fn hand_over(&self, id: &ConversationId, to: &str) -> Result<()> {
        self.release_to(id, Some(to)).await
    }

    async fn last_seqs(&self, ids: &[ConversationId]) -> Result<Vec<Option<u64>>> {
        self.read_last_seqs(ids).await
    }
}

impl Postgres {
    async fn jobs(&self, query: Statement) -> Result<Vec<Job>> {
        jobs::read(&self.db().rows(query).await?)
    }

    async fn text(&self, query: Statement) -> Result<Option<String>> {
        Ok(self.db().rows(query).await?.first().map(|row| row.try_get(0)).transpose()?.flatten())
    }

    async fn bodies<T: DeserializeOwned>(&self, query: Statement, what: &str) -> Result<Vec<T>> {
        self.db().rows(query).await?.iter().map(|row| from_bytes(body(row)?, || what.into())).collect()
    }
}

/// At most `$1` rows, and of those only the first that starts past `$2` bytes.
fn paged(columns: &str, source: &str, order: &str) -> String {
    format!(
        "SELECT {columns} FROM (
            SELECT {columns}, sum(octet_length(body)) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) - octet_length(body) AS before
            FROM {source} ORDER BY {order} LIMIT $1) AS page
        WHERE before <= $2 ORDER BY {order}"
    )
}

fn read_page<T>(found: &[Row], page: Page, mut read: impl FnMut(&Row) -> Result<T>) -> Result<(Vec<T>, bool)> {
    let mut found = found.iter();
    rows::page(page, || found.next().map(|row| Ok((body(row)?.len(), read(row)))).transpose())
}

/// The first column.
fn body(row: &Row) -> Result<&[u8]> {
    Ok(row.try_get::<_, &str>(0)?.as_bytes())
}
