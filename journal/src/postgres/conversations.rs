//! Making, claiming, releasing and deleting conversations.

use sluicegate_gate::{Fact, History};
use sluicegate_protocol::ConversationId;
use tokio_postgres::Row;

use super::database::Repeat;
use super::statement::{Statement, column, json, sql};
use super::{Postgres, jobs};
use crate::checkpoint::{self, Checkpoint};
use crate::json::from_bytes;
use crate::{Claimed, Expiry, JournalError, Notice, Result, now};

const LAST_SEQ: &str = "(SELECT coalesce(max(seq), 0) FROM events WHERE conversation = conversations.id)";
const IS_OWNED: &str = "EXISTS (SELECT FROM hosts WHERE name = owner)";

impl Postgres {
    pub(super) async fn create_conversation(&self, id: &ConversationId) -> Result<()> {
        let insert =
            sql!("INSERT INTO conversations (id, touched) VALUES ($1, $2) ON CONFLICT DO NOTHING", id.as_str(), now());
        // Apart from the insert, so that it sees the tombstone of a deletion which that waited for.
        let mark = sql!(
            "WITH marked AS (
                UPDATE conversations SET tainted = tombstones.tainted, secret = tombstones.secret FROM tombstones
                WHERE id = $1 AND hash = sha256(convert_to($1, 'UTF8')) AND NOT (conversations.tainted OR conversations.secret)
                RETURNING tombstones.*)
            INSERT INTO facts (conversation, body)
            SELECT $1, $2::text FROM marked WHERE tainted UNION ALL SELECT $1, $3::text FROM marked WHERE secret",
            id.as_str(),
            json(&Fact::read_before_expiry()),
            json(&Fact::secret_before_expiry()),
        );
        self.db().each([insert, mark]).await.map(drop)
    }

    pub(super) async fn read_last_seqs(&self, ids: &[ConversationId]) -> Result<Vec<Option<u64>>> {
        let query = format!(
            "SELECT (SELECT {LAST_SEQ} FROM conversations WHERE id = wanted)
            FROM unnest($1::text[]) WITH ORDINALITY AS each (wanted, place) ORDER BY place"
        );
        let rows = self.db().rows(sql!(query, column(ids, ConversationId::as_str))).await?;
        rows.iter().map(|row| Ok(row.try_get::<_, Option<i64>>(0)?.map(|seq| seq as u64))).collect()
    }

    pub(super) async fn claim_conversation(&self, id: &ConversationId) -> Result<Claimed> {
        let (host, epoch) = self.take(id, None).await?;
        // Read apart from the claim, so that a host which freezes while it reads holds no lock.
        let own = sql!(format!("SELECT setup, {LAST_SEQ} FROM conversations WHERE id = $1"), id.as_str());
        let [stored, facts] = history_statements(id);
        let [own, unfinished, stored, facts] = self.db().each([own, jobs::unfinished(id), stored, facts]).await?;
        let own = own.first().ok_or_else(|| JournalError::NoConversation(id.clone()))?;
        let (history, checkpoint) = self.history(id, stored, facts).await?;
        let claimed = Claimed {
            setup: from_bytes(own.try_get::<_, &str>(0)?.as_bytes(), || "this conversation's settings".into())?,
            history,
            unfinished: jobs::read(&unfinished)?,
            tenure: self.host.lease.hold(id, host, epoch, own.try_get::<_, i64>(1)? as u64),
        };
        self.save(id, checkpoint).await;
        Ok(claimed)
    }

    /// Leaves it to `heir`, or to anyone.
    pub(super) async fn release_to(&self, id: &ConversationId, heir: Option<&str>) -> Result<()> {
        let is_due = sql!(
            "SELECT FROM facts WHERE conversation = $1
                AND id > coalesce((SELECT fact FROM checkpoints WHERE conversation = $1), 0) LIMIT 1 OFFSET $2",
            id.as_str(),
            checkpoint::FACTS - 1,
        );
        let checkpoint = async {
            if self.db().rows(is_due).await?.is_empty() {
                return Ok(None);
            }
            let [stored, facts] = self.db().each(history_statements(id)).await?;
            self.history(id, stored, facts).await.map(|(_, checkpoint)| checkpoint)
        };
        self.save(id, checkpoint.await.unwrap_or(None)).await;
        self.host.lease.let_go(id);
        let release = "UPDATE conversations SET owner = $3, epoch = NULL WHERE id = $1 AND owner = $2";
        self.db().rows(sql!(release, id.as_str(), self.host.lease.name(), heir)).await.map(drop)
    }

    pub(super) async fn delete_conversation(&self, id: &ConversationId) -> Result<bool> {
        let erase = "SELECT erase(id) FROM conversations WHERE id = $1 AND owner = $2";
        match self.take(id, Some(sql!(erase, id.as_str(), self.host.lease.name()))).await {
            Err(JournalError::NoConversation(_)) => return Ok(false),
            taken => taken?,
        };
        self.host.lease.let_go(id);
        self.host.announce(id, None);
        Ok(true)
    }

    /// Its files don't shrink when rows are deleted, so only age counts.
    pub(super) async fn expire_conversations(&self, expiry: &Expiry) -> Result<Vec<ConversationId>> {
        if expiry.unused_since == 0 {
            return Ok(Vec::new());
        }
        let due = |select: &str, rest: &str, ids: Vec<&str>| {
            sql!(
                format!(
                    "SELECT {select} FROM conversations WHERE touched < $1 AND (epoch IS NULL OR NOT {IS_OWNED})
                    AND NOT EXISTS (SELECT FROM change_sets WHERE conversation = conversations.id AND at >= $2)
                    AND (touched < $3 OR NOT EXISTS (SELECT FROM jobs WHERE conversation = conversations.id AND last_seq IS NULL))
                    AND {rest}"
                ),
                expiry.unused_since.min(expiry.spare_used_since),
                expiry.spare_changed_since,
                expiry.spare_waiting_since,
                ids,
            )
        };
        let mut expired = Vec::new();
        let candidates = due("id", "id <> ALL ($4)", column(&expiry.spare, ConversationId::as_str));
        for row in self.db().rows(candidates).await? {
            let id = ConversationId::from(row.try_get::<_, String>(0)?);
            let [_, erased] = self.db().each([lock(&id), due("erase(id)", "id = ANY ($4)", vec![id.as_str()])]).await?;
            if !erased.is_empty() {
                self.host.announce(&id, None);
                expired.push(id);
            }
        }
        Ok(expired)
    }

    /// Makes this host the owner, unless a live one is, and runs `then` with it. Gives its name and the new epoch.
    async fn take(&self, id: &ConversationId, then: Option<Statement>) -> Result<(String, i64)> {
        let host = self.host.lease.name();
        let evict = sql!(
            "DELETE FROM hosts WHERE name = (SELECT owner FROM conversations WHERE id = $1) AND name <> $2
                AND NOT is_live(hosts) RETURNING name",
            id.as_str(),
            host.as_str(),
        );
        let claim = sql!(
            format!(
                "UPDATE conversations SET owner = $2, epoch = nextval('epochs'), commits = 0, touched = $3
                WHERE id = $1 AND (owner = $2 OR NOT {IS_OWNED}) AND EXISTS (SELECT FROM hosts WHERE name = $2)
                RETURNING epoch"
            ),
            id.as_str(),
            host.as_str(),
            now(),
        );
        let owner = sql!(format!("SELECT owner FROM conversations WHERE id = $1 AND {IS_OWNED}"), id.as_str());
        let statements = [lock(id), evict, claim, owner].into_iter().chain(then).collect();
        let [found, evicted, claimed, owner, ..] = &self.db().run(statements, Repeat::Safe).await?[..] else {
            unreachable!("each statement has its rows")
        };
        if !evicted.is_empty() {
            self.host.tell(Notice::HostGone);
        }
        match (claimed.first(), owner.first()) {
            (Some(claimed), _) => Ok((host, claimed.try_get(0)?)),
            _ if found.is_empty() => Err(JournalError::NoConversation(id.clone())),
            (_, Some(owner)) => Err(JournalError::InUse { id: id.clone(), process: owner.try_get(0)? }),
            // Another host found this one dead, which it learns when it next renews its lease.
            (None, None) => Err(JournalError::Lost(id.clone())),
        }
    }

    /// Also gives a new checkpoint, if one is due. A damaged fact is an error: without it the gate might ask less.
    async fn history(
        &self,
        id: &ConversationId,
        stored: Vec<Row>,
        mut facts: Vec<Row>,
    ) -> Result<(History, Option<Checkpoint>)> {
        let read = |row: &Row| Checkpoint { fact: row.get(0), checksum: row.get(1), body: row.get(2) };
        let (mut history, mut last) = Checkpoint::read(stored.first().map(read));
        if last == 0 && !stored.is_empty() {
            facts = self
                .db()
                .rows(sql!("SELECT id, body FROM facts WHERE conversation = $1 ORDER BY id", id.as_str()))
                .await?;
        }
        for row in &facts {
            let what = || "what the gate remembers of this conversation".into();
            history.apply(&from_bytes(row.try_get::<_, &str>(1)?.as_bytes(), what)?);
            last = row.try_get(0)?;
        }
        let due = (facts.len() >= checkpoint::FACTS).then(|| Checkpoint::of(&history, last));
        Ok((history, due))
    }

    /// A checkpoint is only a cache, so failing to save one fails nothing else.
    async fn save(&self, id: &ConversationId, checkpoint: Option<Checkpoint>) {
        let Some(Checkpoint { fact, checksum, body }) = checkpoint else { return };
        let save = sql!(
            "INSERT INTO checkpoints SELECT id, $3, $4, $5 FROM conversations WHERE id = $1 AND owner = $2 FOR UPDATE
            ON CONFLICT (conversation) DO UPDATE SET fact = $3, checksum = $4, body = $5",
            id.as_str(),
            self.host.lease.name(),
            fact,
            checksum,
            body,
        );
        self.db().rows(save).await.ok();
    }
}

fn lock(id: &ConversationId) -> Statement {
    sql!("SELECT FROM conversations WHERE id = $1 FOR UPDATE", id.as_str())
}

/// For its checkpoint, and the facts after that.
fn history_statements(id: &ConversationId) -> [Statement; 2] {
    let facts = "SELECT id, body FROM facts WHERE conversation = $1
        AND id > coalesce((SELECT fact FROM checkpoints WHERE conversation = $1), 0) ORDER BY id";
    [
        sql!("SELECT fact, checksum, body FROM checkpoints WHERE conversation = $1", id.as_str()),
        sql!(facts, id.as_str()),
    ]
}
