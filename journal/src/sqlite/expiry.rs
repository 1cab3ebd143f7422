//! Deleting whole conversations: on request, or oldest first by age and by the journal's size.

use rusqlite::{Connection, OptionalExtension, params};
use sluicegate_protocol::ConversationId;

use super::append::execute;
use super::change_sets;
use super::owner::Owner;
use crate::changes::hash;
use crate::{Expiry, JournalError, Result};

pub enum Fate {
    Expired,
    Spared,
    /// Nor is any newer one.
    NoneIsDue,
}

/// Oldest first.
pub fn candidates(db: &Connection, expiry: &Expiry) -> Result<Vec<ConversationId>> {
    let before = if is_too_large(db, expiry)? { expiry.spare_used_since } else { expiry.unused_since };
    let mut query = db.prepare("SELECT id FROM conversations WHERE touched < ? ORDER BY touched")?;
    let ids = query.query_map([before as i64], |row| row.get::<_, String>(0).map(ConversationId::from))?;
    let spare: std::collections::HashSet<_> = expiry.spare.iter().collect();
    Ok(ids.filter(|id| !id.as_ref().is_ok_and(|id| spare.contains(id))).collect::<rusqlite::Result<_>>()?)
}

pub fn expire(db: &Connection, id: &ConversationId, expiry: &Expiry, us: &Owner) -> Result<Fate> {
    let query = "SELECT touched, owner, (SELECT max(at) FROM (
            SELECT at FROM change_sets WHERE conversation = ?1
            UNION ALL SELECT at FROM activity WHERE conversation = ?1 AND call IN (SELECT call FROM undoable_calls))),
        EXISTS (SELECT 1 FROM jobs WHERE conversation = ?1 AND last_seq IS NULL) FROM conversations WHERE id = ?1";
    let found = db.query_row(query, [id.as_str()], |row| <(i64, Option<String>, Option<i64>, bool)>::try_from(row));
    let Some((touched, owner, changed, is_waiting)) = found.optional()? else { return Ok(Fate::Spared) };
    let touched = touched as u64;
    if touched >= expiry.spare_used_since
        || owner.is_some_and(|owner| us.is_alive(&owner))
        || changed.is_some_and(|at| at as u64 >= expiry.spare_changed_since)
        || is_waiting && touched >= expiry.spare_waiting_since
    {
        return Ok(Fate::Spared);
    }
    if touched >= expiry.unused_since && !is_too_large(db, expiry)? {
        return Ok(Fate::NoneIsDue);
    }
    delete(db, id).map(|()| Fate::Expired)
}

pub fn delete(db: &Connection, id: &ConversationId) -> Result<()> {
    let bury = "INSERT OR REPLACE INTO tombstones SELECT ?, tainted, secret FROM conversations WHERE id = ? AND (tainted OR secret)";
    execute(db, bury, params![hash(id.as_str().as_bytes()), id.as_str()])?;
    change_sets::forget(db, id)?;
    for table in ["replays", "undoable_calls", "verdicts"] {
        let delete = format!("DELETE FROM {table} WHERE job IN (SELECT id FROM jobs WHERE conversation = ?)");
        db.execute(&delete, [id.as_str()])?;
    }
    for table in
        ["activity", "checkpoints", "open_questions", "events", "facts", "jobs", "plan_rows", "stored_values", "tokens"]
    {
        db.execute(&format!("DELETE FROM {table} WHERE conversation = ?"), [id.as_str()])?;
    }
    db.execute("DELETE FROM conversations WHERE id = ?", [id.as_str()])?;
    // Each row of this pragma gives one page back to the disk.
    db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<()>>()?;
    Ok(())
}

/// `secure_delete` misses the copies that a row leaves when it moves to another page, so the file is written anew.
pub fn scrub(db: &Connection) -> Result<()> {
    db.execute_batch("VACUUM")?;
    let is_blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_blocked { Err(JournalError::NotScrubbed) } else { Ok(()) }
}

/// Whether this id was tainted when it was last deleted, and whether it had read secrets.
pub fn tombstone(db: &Connection, id: &ConversationId) -> rusqlite::Result<(bool, bool)> {
    let mut query = db.prepare_cached("SELECT tainted, secret FROM tombstones WHERE hash = ?")?;
    Ok(query.query_row([hash(id.as_str().as_bytes())], |row| row.try_into()).optional()?.unwrap_or_default())
}

fn is_too_large(db: &Connection, expiry: &Expiry) -> rusqlite::Result<bool> {
    let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    db.query_row(used, [], |row| Ok(row.get::<_, i64>(0)? as u64 > expiry.max_bytes))
}
