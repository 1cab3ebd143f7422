//! Deleting whole conversations, oldest first, by age and by the journal's size.

use rusqlite::{Connection, OptionalExtension, params};
use sluicegate_protocol::ConversationId;

use super::append::execute;
use super::change_sets;
use super::owner::Owner;
use crate::changes::hash;
use crate::{Expiry, Result};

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
    let query = "SELECT touched, owner, tainted, (SELECT max(at) FROM change_sets WHERE conversation = ?1),
        EXISTS (SELECT 1 FROM jobs WHERE conversation = ?1 AND last_seq IS NULL) FROM conversations WHERE id = ?1";
    let found =
        db.query_row(query, [id.as_str()], |row| <(i64, Option<String>, bool, Option<i64>, bool)>::try_from(row));
    let Some((touched, owner, tainted, changed, is_waiting)) = found.optional()? else { return Ok(Fate::Spared) };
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
    if tainted {
        execute(db, "INSERT OR IGNORE INTO tombstones VALUES (?)", params![hash(id.as_str().as_bytes())])?;
    }
    change_sets::forget(db, id)?;
    for table in ["replays", "undoable_calls", "verdicts"] {
        let delete = format!("DELETE FROM {table} WHERE job IN (SELECT id FROM jobs WHERE conversation = ?)");
        db.execute(&delete, [id.as_str()])?;
    }
    for table in ["events", "facts", "jobs", "plan_rows", "stored_values", "tokens"] {
        db.execute(&format!("DELETE FROM {table} WHERE conversation = ?"), [id.as_str()])?;
    }
    db.execute("DELETE FROM conversations WHERE id = ?", [id.as_str()])?;
    // Each row of this pragma gives one page back to the disk.
    db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<()>>()?;
    Ok(Fate::Expired)
}

pub fn has_tombstone(db: &Connection, id: &ConversationId) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM tombstones WHERE hash = ?")?.exists([hash(id.as_str().as_bytes())])
}

fn is_too_large(db: &Connection, expiry: &Expiry) -> rusqlite::Result<bool> {
    let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    db.query_row(used, [], |row| Ok(row.get::<_, i64>(0)? as u64 > expiry.max_bytes))
}
