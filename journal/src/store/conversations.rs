//! Making, claiming and releasing conversations, and reading their records.

use std::sync::Arc;

use sluicegate_gate::{Fact, History};
use sluicegate_protocol::{ConversationId, Open, PermissionId, RowList};

use super::checkpoint::{self, Checkpoint};
use super::rows::{self, Page};
use super::{Durability, Job, Store, jobs};
use crate::changes::hash;
use crate::sql::{Row, Statement, json, sql};
use crate::{JournalError, Ownership, Result, StoredRecord, now};

const LAST_SEQ: &str = "(SELECT coalesce(max(seq), 0) FROM events WHERE conversation = conversations.id)";
const AFTER_CHECKPOINT: &str = "FROM facts WHERE conversation = $1
    AND id > coalesce((SELECT fact FROM checkpoints WHERE conversation = $1), 0)";

#[derive(Debug)]
pub struct Claimed {
    pub ownership: Arc<Ownership>,
    pub setup: Open,
    pub history: History,
    /// How many turns have started.
    pub turn: u64,
    /// Oldest first.
    pub unfinished: Vec<Job>,
}

impl Store {
    /// Adds a conversation, unless it is there. It keeps the taint and the mark of secrets that its id last had.
    pub async fn create(&self, id: &ConversationId) -> Result<()> {
        let id = id.as_str();
        let add = "INSERT INTO conversations (id, setup, touched) VALUES ($1, '{}', $2) ON CONFLICT DO NOTHING";
        let mut statements = vec![sql!(add, id, now())];
        for (mark, fact) in [("tainted", Fact::read_before_expiry()), ("secret", Fact::secret_before_expiry())] {
            let lacks_it =
                format!("id = $1 AND NOT {mark} AND EXISTS (SELECT 1 FROM tombstones WHERE hash = $2 AND {mark})");
            let changes = [
                format!("INSERT INTO facts (conversation, body) SELECT id, $3 FROM conversations WHERE {lacks_it}"),
                format!("UPDATE conversations SET {mark} = true WHERE {lacks_it}"),
            ];
            statements.extend(changes.map(|change| sql!(change, id, hash(id.as_bytes()), json(&fact))));
        }
        self.driver.write(statements, Durability::ProcessDeath).await.map(drop)
    }

    /// The `seq` of its last record, or nothing if there is no such conversation.
    pub async fn last_seq(&self, id: &ConversationId) -> Result<Option<u64>> {
        Ok(self.last_seqs(std::slice::from_ref(id)).await?[0])
    }

    /// As [`Self::last_seq`], for each.
    pub async fn last_seqs(&self, ids: &[ConversationId]) -> Result<Vec<Option<u64>>> {
        let query = format!("SELECT {LAST_SEQ} FROM conversations WHERE id = $1");
        let found = self.driver.read(ids.iter().map(|id| sql!(query.clone(), id.as_str())).collect()).await?;
        found.iter().map(|rows| rows.first().map(|row| row.get(0)).transpose()).collect()
    }

    /// The name of the live process that has it, if any does.
    pub async fn owner(&self, id: &ConversationId) -> Result<Option<String>> {
        let is_live = self.driver.dialect().has_live_owner;
        let query = format!("SELECT owner FROM conversations WHERE id = $1 AND {is_live}");
        self.first(sql!(query, id.as_str()), |row| row.get(0)).await
    }

    /// Makes this process the conversation's one writer, and loads it.
    pub async fn claim(&self, id: &ConversationId) -> Result<Claimed> {
        let ownership = self.driver.claim(id).await?;
        // Read apart from the claim, so that a long history holds no lock.
        let loaded = self.load(id, ownership).await;
        if loaded.is_err() {
            self.driver.release(id, None).await.ok();
        }
        loaded
    }

    /// Ends a claim. Only `next_owner`, which may be this process, can make the next. Without one, any process can.
    pub async fn release(&self, id: &ConversationId, next_owner: Option<String>) -> Result<()> {
        let is_due = sql!(format!("SELECT 1 {AFTER_CHECKPOINT} LIMIT 1 OFFSET $2"), id.as_str(), checkpoint::FACTS - 1);
        if self.rows(is_due).await.is_ok_and(|rows| !rows.is_empty())
            && let Ok([stored, facts]) = self.rows_of_each(history_queries(id)).await
        {
            self.history(id, stored, facts).await.ok();
        }
        self.driver.release(id, next_owner).await
    }

    /// The records after `after`, in order. They stop short of a damaged one, which is an error if it comes first.
    pub async fn records(&self, id: &ConversationId, after: u64, page: Page) -> Result<Vec<StoredRecord>> {
        let query = rows::paged("body, seq, at", "events WHERE conversation = $3 AND seq > $4", "seq");
        let found = self.rows(sql!(query, page.count, page.bytes, id.as_str(), after)).await?;
        let mut seq = after;
        let record = |row: &Row| {
            seq += 1;
            let what = format!("event {seq}");
            if row.get::<u64>(1)? != seq {
                return Err(JournalError::DamagedRecord { what, why: "it is missing".into() });
            }
            Ok(StoredRecord { seq, at: row.get(2)?, record: row.parse(0, &what)? })
        };
        Ok(page.fill(&found, record)?.0)
    }

    /// The rows after `after`. A question with no plan has none.
    pub async fn plan_rows(&self, id: &ConversationId, of: &PermissionId, after: u32, page: Page) -> Result<RowList> {
        let query =
            rows::paged("body", "plan_rows WHERE conversation = $3 AND question = $4 AND number > $5", "number");
        let count = page.count.saturating_add(1);
        let found = self.rows(sql!(query, count, page.bytes, id.as_str(), of.as_str(), after)).await?;
        let (rows, more) = page.fill(&found, |row| row.parse(0, "a row of this plan"))?;
        Ok(RowList { rows, more })
    }

    /// What the gate remembers of a conversation, whoever has claimed it.
    pub async fn read_history(&self, id: &ConversationId) -> Result<History> {
        let [stored, facts] = self.rows_of_each(history_queries(id)).await?;
        self.history(id, stored, facts).await
    }

    async fn load(&self, id: &ConversationId, ownership: Arc<Ownership>) -> Result<Claimed> {
        let own = sql!(format!("SELECT setup, turn, {LAST_SEQ} FROM conversations WHERE id = $1"), id.as_str());
        let [stored, facts] = history_queries(id);
        let [own, unfinished, stored, facts] = self.rows_of_each([own, jobs::unfinished(id), stored, facts]).await?;
        let own = own.first().ok_or_else(|| JournalError::NoConversation(id.clone()))?;
        ownership.advance(own.get(2)?);
        Ok(Claimed {
            ownership,
            setup: own.parse(0, "this conversation's settings")?,
            history: self.history(id, stored, facts).await?,
            turn: own.get(1)?,
            unfinished: unfinished.iter().map(jobs::read).collect::<Result<_>>()?,
        })
    }

    /// Also saves a checkpoint, if one is due. A damaged fact is an error: without it the gate might ask less.
    async fn history(&self, id: &ConversationId, stored: Vec<Row>, mut facts: Vec<Row>) -> Result<History> {
        let (mut history, mut last) = stored.first().and_then(Checkpoint::read).unwrap_or_default();
        if last == 0 && !stored.is_empty() {
            facts =
                self.rows(sql!("SELECT id, body FROM facts WHERE conversation = $1 ORDER BY id", id.as_str())).await?;
        }
        for row in &facts {
            history.apply(&row.parse(1, "what the gate remembers of this conversation")?);
            last = row.get(0)?;
        }
        if facts.len() >= checkpoint::FACTS {
            let Checkpoint { checksum, body } = Checkpoint::of(&history, last);
            let save = format!(
                "INSERT INTO checkpoints SELECT id, $3, $4, $5 FROM conversations WHERE id = $1 AND owner = $2{}
                ON CONFLICT (conversation) DO UPDATE SET fact = $3, checksum = $4, body = $5",
                self.driver.dialect().for_update
            );
            let save = sql!(save, id.as_str(), self.name(), last, checksum, body);
            // It is only a cache, so failing to save it fails nothing else.
            self.driver.write(vec![save], Durability::ProcessDeath).await.ok();
        }
        Ok(history)
    }
}

/// For its checkpoint, and the facts after that.
fn history_queries(id: &ConversationId) -> [Statement; 2] {
    [
        sql!("SELECT fact, checksum, body FROM checkpoints WHERE conversation = $1", id.as_str()),
        sql!(format!("SELECT id, body {AFTER_CHECKPOINT} ORDER BY id"), id.as_str()),
    ]
}
