//! Making, claiming and reading conversations.

use rusqlite::{Connection, OptionalExtension, Row, Rows, params};
use sluicegate_gate::{Fact, History};
use sluicegate_protocol::{ConversationId, PermissionId, RowList};

use super::append::{execute, insert_fact};
use super::json::from_bytes;
use super::owner::{Owner, process_of};
use super::{expiry, jobs};
use crate::checkpoint::{self, Checkpoint};
use crate::{Claimed, JournalError, Page, Result, StoredRecord, Tenure, now, rows};

pub fn create(db: &Connection, id: &ConversationId) -> Result<()> {
    let insert = "INSERT OR IGNORE INTO conversations (id, setup, touched) VALUES (?, '{}', ?)";
    let is_new = db.prepare_cached(insert)?.execute(params![id.as_str(), now() as i64])? > 0;
    let (tainted, secret) = if is_new { expiry::tombstone(db, id)? } else { (false, false) };
    let marks = [tainted.then(Fact::read_before_expiry), secret.then(Fact::secret_before_expiry)];
    Ok(marks.iter().flatten().try_for_each(|fact| insert_fact(db, id.as_str(), fact))?)
}

pub fn last_seq(db: &Connection, id: &ConversationId) -> Result<Option<u64>> {
    let query =
        "SELECT (SELECT coalesce(max(seq), 0) FROM events WHERE conversation = ?1) FROM conversations WHERE id = ?1";
    Ok(db.prepare_cached(query)?.query_row([id.as_str()], |row| row.get::<_, i64>(0)).optional()?.map(|seq| seq as u64))
}

pub fn claim(db: &Connection, id: &ConversationId, owner: &Owner) -> Result<()> {
    let mut query = db.prepare_cached("SELECT owner FROM conversations WHERE id = ?")?;
    match query.query_row([id.as_str()], |row| row.get::<_, Option<String>>(0)).optional()? {
        None => Err(JournalError::NoConversation(id.clone())),
        Some(Some(other)) if other != owner.name && owner.is_alive(&other) => {
            Err(JournalError::InUse { id: id.clone(), process: process_of(&other) })
        }
        Some(_) => {
            let claim = "UPDATE conversations SET owner = ?, touched = ? WHERE id = ?";
            Ok(execute(db, claim, params![owner.name, now() as i64, id.as_str()])?)
        }
    }
}

pub fn release(db: &Connection, id: &ConversationId, owner: &Owner) -> Result<()> {
    Ok(execute(
        db,
        "UPDATE conversations SET owner = NULL WHERE id = ? AND owner = ?",
        params![id.as_str(), owner.name],
    )?)
}

/// Also gives a new checkpoint, if one is due. A damaged fact is an error: without it the gate might ask less.
fn history(db: &Connection, id: &ConversationId) -> Result<(History, Option<Checkpoint>)> {
    let stored = |row: &Row| Ok(Checkpoint { fact: row.get(0)?, checksum: row.get(1)?, body: row.get(2)? });
    let mut query = db.prepare_cached("SELECT fact, checksum, body FROM checkpoints WHERE conversation = ?")?;
    let ((mut history, mut last), mut count) = (Checkpoint::read(query.query_row([id.as_str()], stored).ok()), 0);
    let mut facts = db.prepare_cached("SELECT body, id FROM facts WHERE conversation = ? AND id > ? ORDER BY id")?;
    let mut rows = facts.query(params![id.as_str(), last])?;
    while let Some(row) = rows.next()? {
        history.apply(&from_bytes(body(row)?, || "what the gate remembers of this conversation".into())?);
        (last, count) = (row.get(1)?, count + 1);
    }
    let due = (count >= checkpoint::FACTS).then(|| Checkpoint::of(&history, last));
    Ok((history, due))
}

pub fn due_checkpoint(db: &Connection, id: &ConversationId) -> Result<Option<Checkpoint>> {
    let query = "SELECT 1 FROM facts WHERE conversation = ?1
        AND id > coalesce((SELECT fact FROM checkpoints WHERE conversation = ?1), 0) LIMIT 1 OFFSET ?2";
    let is_due = db.prepare_cached(query)?.exists(params![id.as_str(), checkpoint::FACTS as i64 - 1])?;
    Ok(if is_due { history(db, id)?.1 } else { None })
}

pub fn save_checkpoint(db: &Connection, id: &ConversationId, checkpoint: &Checkpoint) -> Result<()> {
    let values = params![id.as_str(), checkpoint.fact, checkpoint.checksum, checkpoint.body];
    Ok(execute(db, "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", values)?)
}

pub fn load(db: &Connection, id: &ConversationId) -> Result<(Claimed, Option<Checkpoint>)> {
    let (history, checkpoint) = history(db, id)?;
    let mut setup = db.prepare_cached("SELECT setup FROM conversations WHERE id = ?")?;
    let setup = setup.query_row([id.as_str()], |row| body(row).map(<[u8]>::to_vec))?;
    let claimed = Claimed {
        tenure: Tenure::new(last_seq(db, id)?.unwrap_or(0), None).into(),
        setup: from_bytes(&setup, || "this conversation's settings".into())?,
        history,
        unfinished: jobs::unfinished(db, id)?,
    };
    Ok((claimed, checkpoint))
}

pub fn records(db: &Connection, id: &ConversationId, after: u64, page: Page) -> Result<Vec<StoredRecord>> {
    let mut query =
        db.prepare_cached("SELECT body, seq, at FROM events WHERE conversation = ? AND seq > ? ORDER BY seq")?;
    let rows = query.query(params![id.as_str(), i64::try_from(after).unwrap_or(i64::MAX)])?;
    let mut seq = after;
    let record = |row: &Row| {
        seq += 1;
        rows::record(seq, row.get(1)?, row.get(2)?, body(row)?)
    };
    Ok(read_page(rows, page, record)?.0)
}

pub fn plan_rows(
    db: &Connection,
    id: &ConversationId,
    question: &PermissionId,
    after: u32,
    page: Page,
) -> Result<RowList> {
    let query = "SELECT body FROM plan_rows WHERE conversation = ? AND question = ? AND number > ? ORDER BY number";
    let mut query = db.prepare_cached(query)?;
    let rows = query.query(params![id.as_str(), question.as_str(), after])?;
    let (rows, more) = read_page(rows, page, |row| from_bytes(body(row)?, || "a row of this plan".into()))?;
    Ok(RowList::new(rows, more))
}

fn read_page<T>(mut found: Rows, page: Page, mut read: impl FnMut(&Row) -> Result<T>) -> Result<(Vec<T>, bool)> {
    rows::page(page, || found.next()?.map(|row| Ok((body(row)?.len(), read(row)))).transpose())
}

/// The first column, which damage may have left as anything but UTF-8.
pub fn body<'a>(row: &'a Row) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(0)?.as_bytes()?)
}
