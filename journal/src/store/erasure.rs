//! Deleting whole conversations: on request, by age, and by the journal's size.

use std::collections::{HashMap, HashSet, VecDeque};

use sluicegate_protocol::ConversationId;

use super::{Durability, Store};
use crate::changes::hash;
use crate::sql::{Row, Statement, Value, sql, values};
use crate::{JournalError, Result};

const OF_CONVERSATION: &str = "conversation = $1";
const OF_JOBS: &str = "job IN (SELECT id FROM jobs WHERE conversation = $1)";
const OF_SETS: &str = "change_set IN (SELECT id FROM change_sets WHERE conversation = $1)";
const OWN_IMAGES: &str = "hash IN (SELECT hash FROM image_uses WHERE conversation = $1)";

/// The tables that hold a conversation's rows, each before the one that its rows are found through. Marks belong to
/// files, so they stay.
const TABLES: [(&str, &[&str]); 3] = [
    (OF_SETS, &["change_steps", "scanned_files"]),
    (OF_JOBS, &["replays", "replay_files", "row_inputs", "undoable_calls", "verdicts"]),
    (
        OF_CONVERSATION,
        &[
            "activity",
            "change_sets",
            "changed_records",
            "checkpoints",
            "events",
            "facts",
            "image_uses",
            "jobs",
            "open_questions",
            "outbox",
            "plan_rows",
            "stored_values",
            "tokens",
        ],
    ),
];

/// Which conversations are due. Times are milliseconds since the epoch.
#[derive(Clone, Debug)]
pub struct Expiry {
    /// Those last used before this.
    pub unused_since: u64,
    /// And then, to come under this size, the oldest of whichever user holds the most.
    pub max_bytes: u64,
    /// But none that was used after this,
    pub spare_used_since: u64,
    /// that made a change which can be undone after this,
    pub spare_changed_since: u64,
    /// that has an unfinished job and was used after this,
    pub spare_waiting_since: u64,
    /// or that is among these.
    pub spare: HashSet<ConversationId>,
}

/// What one user has stored. The conversations that name no user count as one's.
#[derive(Default)]
struct Usage {
    bytes: u64,
    /// Oldest first, each with its bytes.
    conversations: VecDeque<(ConversationId, u64)>,
}

impl Store {
    /// Deletes a conversation that no other process has, and says whether it was there.
    pub async fn delete(&self, id: &ConversationId) -> Result<bool> {
        match self.driver.claim(id).await {
            Err(JournalError::NoConversation(_)) => return Ok(false),
            claimed => claimed?,
        };
        let erased = self.erase(id, "owner = $2", values![self.name()], Durability::PowerCut).await;
        self.driver.release(id, None).await.ok();
        // A commit whose answer was lost is sent again, and then finds nothing to delete.
        if erased? || self.last_seq(id).await?.is_none() { Ok(true) } else { Err(JournalError::Lost(id.clone())) }
    }

    /// Leaves nothing of deleted conversations in the files that this store keeps itself.
    pub async fn scrub(&self) -> Result<()> {
        self.driver.scrub().await
    }

    /// When any conversation was last used.
    pub async fn last_use(&self) -> Result<Option<u64>> {
        Ok(self.first(sql!("SELECT max(touched) FROM conversations"), |row| row.get(0)).await?.flatten())
    }

    /// Deletes the conversations that are due and that nobody has claimed, and says which.
    pub async fn expire(&self, expiry: Expiry) -> Result<Vec<ConversationId>> {
        self.expire_quota_uses().await?;
        let mut expired = Vec::new();
        let old = sql!("SELECT id FROM conversations WHERE touched < $1 ORDER BY touched", expiry.unused_since);
        for id in self.all(old, |row| row.get::<String>(0).map(ConversationId::from)).await? {
            if self.erase_unless_spared(&id, &expiry, expiry.unused_since).await? {
                expired.push(id);
            }
        }
        let mut users = if self.is_over(expiry.max_bytes).await? { self.usage().await? } else { Vec::new() };
        // When that user has nothing left that may go, it stops: nobody else's data makes room for theirs.
        while let Some(user) = users.iter_mut().max_by_key(|user| user.bytes)
            && let Some((id, bytes)) = user.conversations.pop_front()
            && self.is_over(expiry.max_bytes).await?
        {
            if self.erase_unless_spared(&id, &expiry, u64::MAX).await? {
                user.bytes -= bytes;
                expired.push(id);
            }
        }
        Ok(expired)
    }

    async fn is_over(&self, max_bytes: u64) -> Result<bool> {
        let Some((used, _)) = self.driver.dialect().space else { return Ok(false) };
        Ok(self.first(sql!(used), |row| row.get::<u64>(0)).await? > Some(max_bytes))
    }

    async fn usage(&self) -> Result<Vec<Usage>> {
        let sizes = [
            ("events", "body", OF_CONVERSATION),
            ("facts", "body", OF_CONVERSATION),
            ("jobs", "result", OF_CONVERSATION),
            ("plan_rows", "body", OF_CONVERSATION),
            ("stored_values", "body", OF_CONVERSATION),
            ("replays", "body", OF_JOBS),
            ("replays", "compressed", OF_JOBS),
            ("replay_files", "content", OF_JOBS),
            ("undoable_calls", "body", OF_JOBS),
            ("images", "content", OWN_IMAGES),
        ];
        let sizes = sizes.map(|(table, column, whose)| {
            let whose = whose.replace("$1", "conversations.id");
            format!("(SELECT coalesce(sum(octet_length({column})), 0) FROM {table} WHERE {whose})")
        });
        let query = format!("SELECT user_id, id, {} FROM conversations ORDER BY touched", sizes.join(" + "));
        let mut users = HashMap::<Option<String>, Usage>::new();
        let sized = |row: &Row| Ok((row.get(0)?, row.get::<String>(1)?, row.get(2)?));
        for (user, id, bytes) in self.all(sql!(query), sized).await? {
            let user = users.entry(user).or_default();
            user.bytes += bytes;
            user.conversations.push_back((id.into(), bytes));
        }
        Ok(users.into_values().collect())
    }

    async fn erase_unless_spared(&self, id: &ConversationId, expiry: &Expiry, unused_since: u64) -> Result<bool> {
        let is_due = format!(
            "touched < $2 AND NOT ({})
            AND NOT EXISTS (SELECT 1 FROM change_sets WHERE conversation = $1 AND at >= $3)
            AND NOT EXISTS (SELECT 1 FROM activity JOIN undoable_calls USING (call) WHERE conversation = $1 AND at >= $3)
            AND (touched < $4 OR NOT EXISTS (SELECT 1 FROM jobs WHERE conversation = $1 AND last_seq IS NULL))",
            self.driver.dialect().is_claimed
        );
        let times =
            values![unused_since.min(expiry.spare_used_since), expiry.spare_changed_since, expiry.spare_waiting_since];
        Ok(!expiry.spare.contains(id) && self.erase(id, &is_due, times, Durability::ProcessDeath).await?)
    }

    /// Deletes a conversation if its row meets `condition`, whose values are `$2` and on. Says whether it did.
    async fn erase(&self, id: &ConversationId, condition: &str, more: Vec<Value>, how: Durability) -> Result<bool> {
        let dialect = self.driver.dialect();
        let delete = format!("DELETE FROM conversations WHERE id = $1 AND {condition} RETURNING id");
        let mut statements = vec![
            sql!(
                "INSERT INTO tombstones SELECT $2, tainted, secret FROM conversations WHERE id = $1 AND (tainted OR secret)
                ON CONFLICT (hash) DO UPDATE SET tainted = excluded.tainted, secret = excluded.secret",
                id.as_str(),
                hash(id.as_str().as_bytes()),
            ),
            Statement::Query(delete.into(), values![id.as_str()].into_iter().chain(more).collect()),
            // Two deletions at once would otherwise each leave a shared image for the other.
            sql!(format!("SELECT 1 FROM images WHERE {OWN_IMAGES} ORDER BY hash{}", dialect.for_update), id.as_str()),
        ];
        let unshared = format!(
            "{OWN_IMAGES} AND NOT EXISTS (SELECT 1 FROM image_uses WHERE hash = images.hash AND conversation <> $1)"
        );
        let is_gone = "NOT EXISTS (SELECT 1 FROM conversations WHERE conversations.id = $1)";
        for (whose, tables) in [(&*unshared, &["images"][..])].into_iter().chain(TABLES) {
            let delete = |table| sql!(format!("DELETE FROM {table} WHERE {whose} AND {is_gone}"), id.as_str());
            statements.extend(tables.iter().map(delete));
        }
        statements.extend(dialect.space.map(|(_, shrink)| sql!(shrink)));
        let was_deleted = !self.driver.write(statements, how).await?[1].is_empty();
        if was_deleted {
            self.driver.announce(id, None);
        }
        Ok(was_deleted)
    }
}
